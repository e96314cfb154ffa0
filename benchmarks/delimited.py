"""Reading Criteo, orders, ratings and CSV, from file to finished arrays."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, in_fresh_process, race
from benchmarks.workloads import workload
from feedline.runtime.atomic import write_whole

_NUMBERS = ["label", *(f"I{n}" for n in range(1, 14))]
_TOKENS = [f"C{n}" for n in range(1, 27)]
_RATINGS = ["userId", "movieId", "rating", "timestamp"]


def bench_criteo(files: Path) -> Iterator[Row]:
    import polars as pl

    path = workload(files, "criteo.tsv")
    # Polars is fastest with these types. It is spared filling its nulls and making matrices.
    schema = dict.fromkeys(_NUMBERS, pl.Float32) | dict.fromkeys(_TOKENS, pl.String)
    query = pl.scan_csv(
        path, separator="\t", has_header=False, schema=schema, quote_char=None
    ).with_columns(pl.col(_TOKENS).str.to_integer(base=16, dtype=pl.UInt32))

    def ours() -> fl.Dataset:
        return fl.read(path, "criteo")

    def polars() -> pl.DataFrame:
        return query.collect(engine="streaming")

    data, frame = ours(), polars()
    np.testing.assert_array_equal(data["label"], frame["label"].to_numpy())
    np.testing.assert_array_equal(data["dense"], frame.select(_NUMBERS[1:]).to_numpy())
    np.testing.assert_array_equal(
        data["sparse"], frame.select(_TOKENS).cast(pl.Int64).fill_null(-1).to_numpy()
    )
    del data, frame
    yield from race(
        "read criteo.tsv", "MB/s", _megabytes(path), ours, {"Polars": polars}, {"Polars": 3}
    )


def bench_orders(files: Path) -> Iterator[Row]:
    path = workload(files, "orders.csv")
    rows: list[tuple[int, np.ndarray, float]] = []

    def ours() -> fl.Dataset:
        return fl.read(path, "orders")

    def per_line() -> None:
        with path.open() as lines:
            for line in lines:
                order, *sizes, baseline = line.split(",")
                items = np.array(list(map(float, sizes)), np.float32).reshape(-1, 3)
                rows.append((int(order), items, float(baseline)))

    peer = "Python, per line"
    results = list(
        race("read orders.csv", "MB/s", _megabytes(path), ours, {peer: per_line}, {peer: 50})
    )
    data = ours()
    orders, items, baselines = zip(*rows[: len(data)], strict=True)
    np.testing.assert_array_equal(data["order"], orders)
    np.testing.assert_array_equal(data["items"].values, np.concatenate(items))
    np.testing.assert_array_equal(data["baseline"], baselines)
    yield from results


def bench_ratings(files: Path) -> Iterator[Row]:
    """A table of numbers whose columns the user names."""
    import polars as pl
    from pyarrow import csv

    path = _ratings(files / "ratings.csv")
    peers = {
        "Polars": lambda: pl.read_csv(path, schema_overrides={"rating": pl.Float32}),
        "pyarrow": lambda: csv.read_csv(
            path, convert_options=csv.ConvertOptions(column_types={"rating": "float32"})
        ),
    }
    options = fl.Ratings(names=_RATINGS)
    data = fl.read(path, options)
    for table in (peer() for peer in peers.values()):
        for name in _RATINGS:
            np.testing.assert_array_equal(data[name], table[name].to_numpy())
    task = "read ratings.csv as ratings"
    yield from race(task, "MB/s", _megabytes(path), lambda: fl.read(path, options), peers)


def bench_csv(files: Path) -> Iterator[Row]:
    """feedline finds the format and the types. The peers are told them, which is their fastest."""
    import polars as pl
    from pyarrow import csv

    path = workload(files, "log.csv")
    types = {"user": "int64", "item": "int64", "rating": "float32", "time": "int64"}
    schema = {name: pl.Float32 if kind == "float32" else pl.Int64 for name, kind in types.items()}
    peers = {
        "Polars": lambda: pl.read_csv(path, schema=schema, quote_char=None),
        "pyarrow": lambda: csv.read_csv(
            path,
            parse_options=csv.ParseOptions(quote_char=False),
            convert_options=csv.ConvertOptions(column_types=types, null_values=[]),
        ),
    }
    data = fl.read(path)
    for table in (peer() for peer in peers.values()):
        for name in types:
            np.testing.assert_array_equal(data[name], table[name].to_numpy(), strict=True)
    del data, table
    targets = dict.fromkeys(peers, 1.3)
    yield from race("read log.csv", "MB/s", _megabytes(path), lambda: fl.read(path), peers, targets)


def bench_csv_memory(files: Path) -> Iterator[Row]:
    """The peak memory of converting ten times log.csv, as one file."""
    path = workload(files, "log.csv")
    with tempfile.TemporaryDirectory(dir=files) as folder:
        with open(large := f"{folder}/log.csv", "wb") as out:
            for copy in range(10):
                with path.open("rb") as lines:
                    header = lines.readline()
                    out.write(b"" if copy else header)
                    shutil.copyfileobj(lines, out)
        code = f"import feedline as fl; print(len(fl.convert({large!r}, {folder + '/store'!r})))"
        _, peak, rows = in_fresh_process(code)
    assert int(rows) == 10 * len(fl.read(path, columns=["user"]))
    yield Row("convert ten times log.csv, peak memory", "MB", peak, limit=500)


def _ratings(path: Path) -> Path:
    """A file shaped like MovieLens's, written if need be."""
    if not path.exists():
        rng, rows = np.random.default_rng(0), 3_500_000
        columns = (
            np.sort(rng.integers(1, 200_000, rows)),
            rng.zipf(1.1, rows) % 200_000,
            rng.integers(1, 11, rows) / 2,
            rng.integers(800_000_000, 1_600_000_000, rows),
        )
        with write_whole(path) as out:
            np.savetxt(
                out,
                np.column_stack(columns),
                "%d,%d,%.1f,%d",
                header=",".join(_RATINGS),
                comments="",
            )
    return path


def _megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6
