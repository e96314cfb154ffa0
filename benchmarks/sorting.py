"""Sorting a log on disk, beside DuckDB's `order by` into a file within 1 GB."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import feedline as fl
from benchmarks.event_logs import EVENTS, GROUP_ROWS, alone, event_log
from benchmarks.harness import Row


def by_feedline(log: str, dest: str) -> None:
    fl.convert(log, dest, sort_by=["user", "time"])


def by_duckdb(log: str, dest: str) -> None:
    import duckdb

    os.chdir(Path(dest).parent)  # It spills there.
    duckdb.sql("set memory_limit = '1GB'; set enable_progress_bar = false")
    duckdb.read_parquet(log).order("user, time").to_parquet(dest)


def _check(store: Path, parquet: Path) -> None:
    ours, start = fl.read(store), 0
    for batch in pq.ParquetFile(parquet).iter_batches(GROUP_ROWS, columns=["user", "time"]):
        rows = ours[start : (start := start + len(batch))]
        assert all(np.array_equal(rows[name], batch[name]) for name in ("user", "time"))
    assert start == len(ours) == EVENTS


def bench_on_disk(folder: Path) -> Iterator[Row]:
    """Each sorts once, in a process of its own."""
    log, small_log = event_log(folder, EVENTS), event_log(folder, EVENTS // 10)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        store, parquet = Path(scratch, "store"), Path(scratch, "sorted.parquet")
        small = alone(by_feedline, small_log, Path(scratch, "small"))
        ours, theirs = alone(by_feedline, log, store), alone(by_duckdb, log, parquet)
        _check(store, parquet)
    task = f"`convert(sort_by=)` of {EVENTS / 1e6:g} million events"
    yield Row(task, "events/s", EVENTS / ours.seconds, "DuckDB", EVENTS / theirs.seconds, 1.5)
    yield Row(task, "private MB", ours.private_mb, "DuckDB", theirs.private_mb, limit=1000)
    yield Row(task, "s", ours.seconds, "a tenth of them", small.seconds, limit=13 * small.seconds)
    yield Row(task, "private MB", ours.private_mb, "a tenth of them", small.private_mb)
