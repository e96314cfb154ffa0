"""From an interaction log to its leave-last-two-out parts with histories."""

from __future__ import annotations

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import feedline as fl
from benchmarks.harness import Row, race, seconds
from benchmarks.workloads import workload

LEAST, LENGTH = 5, 50
# The narrowest types that hold the file are the fastest for Polars.
TYPES = {"user": pl.Int32, "item": pl.Int32, "rating": pl.Float32, "time": pl.Int32}


def _views(log: fl.Dataset) -> list[fl.Dataset]:
    log = log.k_core({"user": LEAST, "item": LEAST})
    log = log.with_history("item", by="user", time="time", length=LENGTH)
    return log.split_last([1, 1], by="user", time="time")


def _polars(log: pl.DataFrame) -> tuple[pl.Series, list[pl.DataFrame]]:
    """The items by user and time, and the parts, whose rows have a span of those items."""
    while True:
        rare = [
            log.lazy().group_by(c).len().filter(pl.col("len") < LEAST) for c in ("user", "item")
        ]
        users, items = (found.to_series() for found in pl.collect_all(rare, engine="streaming"))
        if users.is_empty() and items.is_empty():
            break
        log = log.remove(
            pl.col("user").is_in(users.implode()) | pl.col("item").is_in(items.implode())
        )
    # In a sorted frame, running extremes find the ends of runs faster than windows do.
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    new_user = pl.col("user").ne_missing(pl.col("user").shift())
    new_time = new_user | pl.col("time").ne_missing(pl.col("time").shift())
    first = pl.when(new_user).then(row).forward_fill()
    end = pl.when(new_time).then(row).forward_fill()
    last = pl.when(new_user.shift(-1, fill_value=True)).then(row).backward_fill()
    log = (
        log.lazy()
        .sort(["user"] if log["time"].is_sorted() else ["user", "time"], maintain_order=True)
        .with_columns(start=pl.max_horizontal(first, end - LENGTH), end=end, later=last - row)
        .collect()
    )
    later = pl.col("later")
    return log["item"], [log.filter(part) for part in (later >= 2, later == 1, later == 0)]


def _check(parts: list[fl.Dataset], items: pl.Series, frames: list[pl.DataFrame]) -> None:
    assert [len(part) for part in parts] == [len(frame) for frame in frames]
    spans = frames[-1].select("start", "end").iter_rows()
    flat = items.to_numpy()
    wanted = np.concatenate([flat[start:end] for start, end in spans])
    assert np.array_equal(parts[-1].sort_by("user")["history_item"].values, wanted)


def bench_prepare(folder: Path) -> Iterator[Row]:
    path = workload(folder, "log.csv")
    log, frame = fl.read(path, cache=False), pl.read_csv(path, schema=TYPES)
    _check(_views(log), *_polars(frame))
    steps = f"{LEAST}-core, histories of {LENGTH}, leave-last-two-out"
    peer = "Polars, histories as spans"
    yield from race(
        f"read log.csv, {steps}",
        "M rows/s",
        len(log) / 1e6,
        lambda: _views(fl.read(path, cache=False)),
        {peer: lambda: _polars(pl.read_csv(path, schema=TYPES))},
        {peer: 1.5},
    )
    peers = {peer: lambda: _polars(frame)}
    yield from race(f"{steps}, in memory", "M rows/s", len(log) / 1e6, lambda: _views(log), peers)


def bench_memory(folder: Path) -> Iterator[Row]:
    """NumPy owns all that a history keeps, so tracemalloc sees it."""
    log = fl.read(workload(folder, "log.csv"), cache=False)
    for length in (LENGTH, None):
        tracemalloc.start()
        view = log.with_history("item", by="user", time="time", length=length)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        task = f"histories of {length or 'any length'}"
        yield Row(f"{task}, kept", "bytes a row", kept / len(view), limit=32)
        yield Row(f"{task}, while they are found", "bytes a row", peak / len(view), limit=32)


def bench_growth(folder: Path) -> Iterator[Row]:
    """The larger log has each event ten times, by ten times as many users."""
    log = fl.read(workload(folder, "log.csv"), cache=False)
    small = {name: log[name] for name in log.schema}
    large = {name: column.repeat(10) for name, column in small.items()}
    large["user"] += np.tile(np.arange(10) * (small["user"].max() + 1), len(log))
    once, tenfold = fl.Dataset.from_arrays(small), fl.Dataset.from_arrays(large)
    del log, small, large
    taken = seconds({"once": lambda: _views(once), "tenfold": lambda: _views(tenfold)}, patience=12)
    task = "the views of ten times the rows"
    yield Row(task, "times the time", taken["tenfold"] / taken["once"], limit=13)


def bench_sequences(folder: Path) -> Iterator[Row]:
    """The file is in order of time, which spares Polars a sort."""
    path = workload(folder, "log.csv")
    log, frame = fl.read(path, cache=False), pl.read_csv(path, schema=TYPES)
    begins = (pl.col("time").diff() > 1800).fill_null(True).cum_sum().over("user")
    pair = pl.col("user").cast(pl.Int64) * 2**32

    def sessions() -> np.ndarray:
        return log.with_sessions(by="user", time="time", gap=1800)["session"]

    def their_sessions() -> pl.Series:
        return frame.select(pair + begins).to_series()

    def firsts() -> fl.Dataset:
        return log.drop_repeats("item", by="user", time="time")

    def their_firsts() -> pl.Series:
        return frame.select((pair + pl.col("item")).is_first_distinct()).to_series()

    assert len(np.unique(sessions())) == their_sessions().n_unique()
    assert np.array_equal(firsts()["item"], log["item"][their_firsts().to_numpy()])
    for task, ours, theirs in (
        ("sessions", sessions, their_sessions),
        ("repeats", firsts, their_firsts),
    ):
        peers = {"Polars": theirs}
        yield from race(
            f"{task} of log.csv", "M rows/s", len(log) / 1e6, ours, peers, {"Polars": 2}
        )
