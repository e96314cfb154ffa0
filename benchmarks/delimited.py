"""Reading Criteo, orders, ratings and CSV, from file to finished arrays."""

from __future__ import annotations

import binascii
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, by_feedline, in_fresh_process, megabytes, race, race_first_reads
from benchmarks.workloads import workload
from feedline.runtime.atomic import write_whole

_NUMBERS = ["label", *(f"I{n}" for n in range(1, 14))]
_TOKENS = [f"C{n}" for n in range(1, 27)]
_LOG = {"user": "int64", "item": "int64", "rating": "float32", "time": "int64"}
_RATINGS = ["userId", "movieId", "rating", "timestamp"]


def criteo_by_polars(path: Path) -> Callable:
    import polars as pl

    schema = dict.fromkeys(_NUMBERS, pl.Float32) | dict.fromkeys(_TOKENS, pl.String)
    query = pl.scan_csv(
        path, separator="\t", has_header=False, schema=schema, quote_char=None
    ).with_columns(pl.col(_TOKENS).str.to_integer(base=16, dtype=pl.UInt32))
    return lambda: query.collect(engine="streaming")


def criteo_by_duckdb(path: Path) -> Callable:
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    types = dict.fromkeys(_NUMBERS, "FLOAT") | dict.fromkeys(_TOKENS, "VARCHAR")
    columns = [*_NUMBERS, *(f"('0x' || {name})::UINTEGER AS {name}" for name in _TOKENS)]
    query = (
        f"SELECT {', '.join(columns)} FROM read_csv(?, delim='\t', header=false, quote='', "
        f"escape='', auto_detect=false, columns={types})"
    )
    return lambda: connection.sql(query, params=[str(path)]).to_arrow_table()


def criteo_by_pyarrow(path: Path) -> Callable:
    """The tokens of a chunk lie end to end, so one call decodes them, faster than a cast."""
    import pyarrow as pa
    from pyarrow import csv

    types = dict.fromkeys(_NUMBERS, pa.float32()) | dict.fromkeys(_TOKENS, pa.binary())

    def decoded(tokens: pa.Array) -> pa.Array:
        valid, offsets, text = tokens.buffers()
        starts = np.frombuffer(offsets, np.int32, len(tokens) + 1)
        ids = np.frombuffer(binascii.unhexlify(text[: starts[-1]]) or bytes(4), ">u4")
        ids = ids.astype(np.uint32)
        if tokens.null_count:
            ids = ids.take(starts[:-1] >> 3, mode="clip")
        return pa.Array.from_buffers(pa.uint32(), len(tokens), [valid, pa.py_buffer(ids)])

    def read() -> pa.Table:
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=list(types)),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )
        ids = {name: pa.chunked_array(map(decoded, table[name].chunks)) for name in _TOKENS}
        return pa.table({name: table[name] for name in _NUMBERS} | ids)

    return read


def bench_criteo(files: Path) -> Iterator[Row]:
    """The peers give the same numbers as columns, and are spared filling nulls and stacking."""
    import pyarrow as pa

    path = workload(files, "criteo.tsv")
    peers = {"Polars": criteo_by_polars, "DuckDB": criteo_by_duckdb, "pyarrow": criteo_by_pyarrow}
    data = fl.read(path)
    numbers, tokens = np.column_stack([data["label"], data["dense"]]), data["sparse"]
    for table in (pa.table(reader(path)()) for reader in peers.values()):
        for name, column in zip(_NUMBERS, numbers.T, strict=True):
            np.testing.assert_array_equal(column, table[name].to_numpy())
        for name, column in zip(_TOKENS, tokens.T, strict=True):
            np.testing.assert_array_equal(column, table[name].cast("int64").fill_null(-1))
    del data, numbers, tokens, table, column
    yield from race_first_reads(path, by_feedline, peers, {"Polars": 3}, rounds=3)
    warm = {name: reader(path) for name, reader in peers.items()}
    task = "read criteo.tsv, warm"
    yield from race(task, "MB/s", megabytes(path), lambda: fl.read(path, "criteo"), warm)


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
        race("read orders.csv", "MB/s", megabytes(path), ours, {peer: per_line}, {peer: 50})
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
    yield from race(task, "MB/s", megabytes(path), lambda: fl.read(path, options), peers)


def log_by_polars(path: Path) -> Callable:
    import polars as pl

    schema = {name: pl.Float32 if kind == "float32" else pl.Int64 for name, kind in _LOG.items()}
    return lambda: pl.read_csv(path, schema=schema, quote_char=None)


def log_by_pyarrow(path: Path) -> Callable:
    from pyarrow import csv

    return lambda: csv.read_csv(
        path,
        parse_options=csv.ParseOptions(quote_char=False),
        convert_options=csv.ConvertOptions(column_types=_LOG, null_values=[]),
    )


def bench_csv(files: Path) -> Iterator[Row]:
    """feedline finds the format and the types. The peers are told them, which is their fastest."""
    path = workload(files, "log.csv")
    peers = {"Polars": log_by_polars, "pyarrow": log_by_pyarrow}
    warm = {name: reader(path) for name, reader in peers.items()}
    data = fl.read(path)
    for table in (read() for read in warm.values()):
        for name in _LOG:
            np.testing.assert_array_equal(data[name], table[name].to_numpy(), strict=True)
    del data, table
    targets = {"Polars": 1.8, "pyarrow": 1.3}
    yield from race_first_reads(path, by_feedline, peers, targets, rounds=3)
    yield from race("read log.csv, warm", "MB/s", megabytes(path), by_feedline(path), warm, targets)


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
