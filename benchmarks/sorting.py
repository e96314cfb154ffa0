"""Sorting a log on disk, beside DuckDB's `order by` into a file within 1 GB."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline as fl
from benchmarks.harness import Row, in_fresh_process

EVENTS = int(os.environ.get("FEEDLINE_BENCH_EVENTS", 100_000_000))
USERS, ITEMS, GROUP_ROWS = 200_000, 1_000_000, 1_000_000

_TIMED = """
import os, time, {library}
os.chdir({folder!r})
start, cpu = time.perf_counter(), time.process_time()
{job}
print(time.perf_counter() - start, time.process_time() - cpu)
"""
_JOBS = {
    "feedline": 'feedline.convert("log.parquet", "sorted", sort_by=["user", "time"])',
    "duckdb": """duckdb.sql("set memory_limit = '1GB'; set enable_progress_bar = false; "
    "copy (from 'log.parquet' order by user, time) to 'sorted.parquet'")""",
}


def _write_log(path: Path) -> None:
    """Events of a year in no order, of users and items of whom a few have many."""
    rng = np.random.default_rng(0)

    def group(rows: int) -> pa.Table:
        user, item = ((count * rng.random(rows) ** 2).astype(np.int64) for count in (USERS, ITEMS))
        time = 1_700_000_000 + rng.integers(365 * 86400, size=rows)
        return pa.table({"user": user, "item": item, "time": time})

    with pq.ParquetWriter(path, group(0).schema) as writer:
        for start in range(0, EVENTS, GROUP_ROWS):
            writer.write_table(group(min(GROUP_ROWS, EVENTS - start)))


def _check(folder: Path) -> None:
    ours, start = fl.read(folder / "sorted"), 0
    for batch in pq.ParquetFile(folder / "sorted.parquet").iter_batches(GROUP_ROWS):
        rows = ours[start : (start := start + len(batch))]
        assert all(np.array_equal(rows[name], batch[name]) for name in ("user", "time"))
    assert start == len(ours) == EVENTS


def bench_on_disk(folder: Path) -> Iterator[Row]:
    """Each sorts once, in a process of its own. The peak counts mapped pages too."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        _write_log(Path(scratch, "log.parquet"))
        runs = []
        for library, job in _JOBS.items():
            _, peak, said = in_fresh_process(
                _TIMED.format(library=library, folder=scratch, job=job)
            )
            runs.append((*map(float, said.split()), peak))
        _check(Path(scratch))
    (wall, cpu, peak), (their_wall, their_cpu, their_peak) = runs
    task = f"`convert(sort_by=)` of {EVENTS / 1e6:g} million events"
    yield Row(task, "s", wall, "DuckDB", their_wall, limit=1.5 * their_wall)
    yield Row(task, "CPU s", cpu, "DuckDB", their_cpu)
    yield Row(task, "peak MB", peak, "DuckDB", their_peak, limit=1000)
