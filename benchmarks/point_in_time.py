"""Features as they were at the time: aggregates, as-of joins, and one request's figures."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import feedline as fl
from benchmarks.harness import Row, race, seconds
from benchmarks.workloads import workload

DAY, WEEK = 86_400, 7 * 86_400
WINDOWS = [DAY, WEEK, None]
REQUESTS, CANDIDATES = 200, 100
Arrays = dict[str, np.ndarray]


def _suffix(window: int | None) -> str:
    return "" if window is None else f"_{window}"


def _figures(rows: fl.Dataset, events: fl.Dataset | None = None, windows=WINDOWS) -> Arrays:
    rows = rows.with_aggregates(
        {"rating": "mean"}, by="item", time="time", windows=windows, events=events, prefix="_"
    )
    return {name[1:]: rows[name] for name in rows.schema if name.startswith("_")}


def _polars(log: pl.DataFrame) -> Arrays:
    """One sort by item and time as a single key, running sums, and binary searches.

    The lazy engine takes twice as long for this.
    """
    key = pl.col("item").cast(pl.Int64) * 2**32 + pl.col("time")
    events = log.with_row_index().select("index", "rating", key=key).sort("key")
    sums = pl.concat([pl.Series([0.0]), events["rating"].cast(pl.Float64).cum_sum()])
    key, row = pl.col("key"), pl.int_range(pl.len(), dtype=pl.UInt32)

    def run_start(of: pl.Expr) -> pl.Expr:
        return pl.when(of.ne_missing(of.shift())).then(row).forward_fill()

    firsts = {
        _suffix(w): run_start(key // 2**32) if w is None else key.search_sorted(key - w, "left")
        for w in WINDOWS
    }
    places = events.select(
        **{f"first{s}": first for s, first in firsts.items()}, end=run_start(key)
    )
    upto, figures = sums.gather(places["end"]), {}
    for suffix in firsts:
        first = places[f"first{suffix}"]
        figures[f"count{suffix}"] = count = places["end"] - first
        figures[f"rating_mean{suffix}"] = ((upto - sums.gather(first)) / count).cast(pl.Float32)
    back = np.empty(len(log), np.uint32)
    back[events["index"].to_numpy()] = np.arange(len(log), dtype=np.uint32)
    found = pl.DataFrame(figures)[pl.Series(back)]
    return {name: found[name].to_numpy() for name in figures}


def _check(ours: Arrays, theirs: Arrays) -> None:
    for name, wanted in theirs.items():
        np.testing.assert_allclose(ours[name], wanted, rtol=1e-5, err_msg=name)


def _log(folder: Path) -> Arrays:
    log = fl.read(workload(folder, "log.csv"), cache=False)
    return {name: log[name] for name in ("item", "rating", "time")}


def _tenfold(log: Arrays) -> Arrays:
    """Each event ten times, on ten times as many items."""
    large = {name: column.repeat(10) for name, column in log.items()}
    large["item"] += np.tile(np.arange(10) * (log["item"].max() + 1), len(log["item"]))
    return large


def bench_aggregates(folder: Path) -> Iterator[Row]:
    columns = _log(folder)
    log = fl.Dataset.from_arrays(columns)
    frame = pl.DataFrame(columns).cast({"item": pl.Int32, "time": pl.Int32})
    _check(_figures(log), _polars(frame))
    task, peer = "count and mean by item over a day, a week and all time", "Polars, running sums"
    peers = {peer: lambda: _polars(frame)}
    yield from race(task, "M rows/s", len(log) / 1e6, lambda: _figures(log), peers, {peer: 3})
    jobs = {str(w): lambda w=w: _figures(log, windows=[w]) for w in (DAY, 1000 * DAY)}
    short, long = seconds(jobs).values()
    yield Row("a window a thousand times as long", "times the time", long / short, limit=1.5)


def bench_growth(folder: Path) -> Iterator[Row]:
    columns = _log(folder)
    once, tenfold = fl.Dataset.from_arrays(columns), fl.Dataset.from_arrays(_tenfold(columns))
    jobs = {"once": lambda: _figures(once), "tenfold": lambda: _figures(tenfold)}
    short, long = seconds(jobs, patience=8).values()
    yield Row("aggregates of ten times the rows", "times the time", long / short, limit=13)


def bench_as_of(folder: Path) -> Iterator[Row]:
    columns, rng = _log(folder), np.random.default_rng(0)
    changes = np.sort(rng.choice(len(columns["time"]), 400_000, replace=False))
    prices = {name: columns[name][changes] for name in ("item", "time")}
    prices["price"] = rng.random(len(changes), np.float32)
    log, narrow = fl.Dataset.from_arrays(columns), {"item": pl.Int32, "time": pl.Int32}
    frames = [pl.DataFrame(side).cast(narrow).set_sorted("time") for side in (columns, prices)]

    def ours() -> np.ndarray:
        fresh = fl.Dataset.from_arrays(prices)  # so that its index is made again
        return log.join(fresh, "item", as_of="time", missing="fill")["price"]

    def polars() -> np.ndarray:
        joined = frames[0].join_asof(frames[1], on="time", by="item", check_sortedness=False)
        return joined["price"].to_numpy()

    np.testing.assert_array_equal(ours(), polars())
    task, peer = "an as-of join to 400,000 prices", "Polars join_asof"
    yield from race(task, "M rows/s", len(log) / 1e6, ours, {peer: polars}, {peer: 1.5})


def bench_request(folder: Path) -> Iterator[Row]:
    columns, rng = _log(folder), np.random.default_rng(0)
    now = np.full(CANDIDATES, np.median(columns["time"]), np.int64)
    requests = [
        {"item": rng.choice(columns["item"], CANDIDATES), "time": now} for _ in range(REQUESTS)
    ]
    keys = columns["item"] << 32 | columns["time"]
    order = np.argsort(keys)
    keys, sums = keys[order], np.r_[0, np.cumsum(columns["rating"][order], dtype=np.float64)]

    def numpy() -> list[Arrays]:
        answers = []
        for request in requests:
            items = request["item"] << 32
            now, figures = items | request["time"], {}
            ends = keys.searchsorted(now)
            for window in WINDOWS:
                firsts = keys.searchsorted(items if window is None else now - window)
                counts = figures[f"count{_suffix(window)}"] = ends - firsts
                with np.errstate(invalid="ignore"):
                    figures[f"rating_mean{_suffix(window)}"] = (sums[ends] - sums[firsts]) / counts
            answers.append(figures)
        return answers

    def served(events: fl.Dataset) -> list[Arrays]:
        return [_figures(fl.Dataset.from_arrays(request), events) for request in requests]

    log = fl.Dataset.from_arrays(columns)
    _check(served(log)[0], numpy()[0])
    task, peer = f"those figures for a request of {CANDIDATES} items", "NumPy, sorted beforehand"
    yield from race(task, "requests/s", REQUESTS, lambda: served(log), {peer: numpy}, {peer: 0.4})
    large = fl.Dataset.from_arrays(_tenfold(columns))
    served(large)
    short, long = seconds({"once": lambda: served(log), "tenfold": lambda: served(large)}).values()
    yield Row("a request on ten times the log", "times the time", long / short, limit=2)
