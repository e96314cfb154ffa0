"""Parquet, JSON Lines and Arrow streams."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

import feedline as fl
from benchmarks.harness import Row, in_fresh_process, race
from benchmarks.workloads import workload
from feedline.runtime.atomic import write_whole


def _parquet(folder: Path, name: str, times: int = 1) -> Path:
    """The clicks as feedline writes them, or the reviews in row groups of 20,000 rows."""
    path = folder / (f"{times}x." * (times > 1) + f"{name}.parquet")
    if not path.exists() and name == "clicks":
        fl.write(fl.concat([fl.read(workload(folder, "clicks.libsvm"))] * times), path, "parquet")
    elif not path.exists():
        table = pa.concat_tables(
            [pyarrow.json.read_json(workload(folder, "reviews.jsonl"))] * times
        )
        with write_whole(path) as out:
            pq.write_table(table, out, row_group_size=20_000)
    return path


def _beside_pyarrow(path: Path, read, target: float) -> Iterator[Row]:
    table, ours = read(path), fl.read(path).to_arrow()
    assert ours.equals(table.cast(ours.schema))
    rows = len(table)
    del table, ours
    peers = {"pyarrow": lambda: read(path)}
    task = f"read {path.name}"
    yield from race(task, "rows/s", rows, lambda: fl.read(path), peers, {"pyarrow": target})


def bench_parquet(folder: Path) -> Iterator[Row]:
    for name in ("clicks", "reviews"):
        yield from _beside_pyarrow(_parquet(folder, name), pq.read_table, 0.9)


def bench_jsonl(folder: Path) -> Iterator[Row]:
    import duckdb
    import polars as pl

    path = workload(folder, "reviews.jsonl")
    table = pyarrow.json.read_json(path)
    for names in (table.column_names, ["user", "item", "rating"]):
        wanted = table.select(names)
        ours = partial(fl.read, path, columns=None if names == table.column_names else names)
        found = ours().to_arrow()
        assert found.equals(wanted.cast(found.schema))
        # pyarrow and Polars are told the types, so that they need not look for them.
        parsing = pyarrow.json.ParseOptions(wanted.schema, unexpected_field_behavior="ignore")
        query = f"select {', '.join(names)} from read_ndjson('{path}')"
        peers = {
            "pyarrow": partial(pyarrow.json.read_json, path, parse_options=parsing),
            "Polars": partial(pl.read_ndjson, path, schema=pl.DataFrame(wanted[:1]).schema),
            "DuckDB": lambda query=query: duckdb.sql(query).to_arrow_table(),
        }
        task = f"read {path.name}" + (", three keys" if len(names) == 3 else "")
        yield from race(task, "rows/s", len(table), ours, peers, dict.fromkeys(peers, 2))


def bench_convert(folder: Path) -> Iterator[Row]:
    reviews = _parquet(folder, "reviews", 10)
    files = [workload(folder, "reviews.jsonl", times=10), _parquet(folder, "clicks", 10), reviews]
    sources = {f"{path.name.removeprefix('10x.')} x10": repr(str(path)) for path in files}
    sources["an Arrow stream of reviews x10"] = (
        f"pa.RecordBatchReader.from_batches(pq.read_schema({str(reviews)!r}), "
        f"pq.ParquetFile({str(reviews)!r}).iter_batches())"
    )
    for name, source in sources.items():
        with tempfile.TemporaryDirectory(dir=folder) as store:
            taken, peak, rows = in_fresh_process(
                "import feedline as fl, pyarrow as pa, pyarrow.parquet as pq\n"
                f"print(len(fl.convert({source}, {store!r})))"
            )
        yield Row(f"`convert` {name}", "rows/s", int(rows) / taken)
        yield Row(f"`convert` {name}", "peak MB", peak, limit=500)
