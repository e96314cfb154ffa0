"""Raw Criteo to ids on disk, a vocabulary's update, and requests at serving time."""

from __future__ import annotations

import copy
import json
import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, in_fresh_process, race, seconds
from benchmarks.workloads import workload
from feedline.features import Log1p, Pipeline, Vocabulary
from feedline.ingest.scanning import Scan
from feedline.prepare.job import prepare
from feedline.prepare.plan import Plan

MIN_COUNT = 2
COUNTS = [f"I{i}" for i in range(1, 14)]
TOKENS = [f"C{i}" for i in range(1, 27)]


def with_feedline(path: Path, out: Path) -> fl.Dataset:
    shutil.rmtree(out, ignore_errors=True)
    return prepare(Scan.of(path, "criteo"), None, out, Plan(min_count=MIN_COUNT)).train


def with_polars(path: Path, out: Path) -> None:
    """Reads the file once and holds it in memory, which is faster than streaming it twice."""
    import polars as pl

    schema = dict.fromkeys(["label", *COUNTS], pl.Float32) | dict.fromkeys(TOKENS, pl.String)
    frame = pl.scan_csv(path, separator="\t", has_header=False, quote_char=None, schema=schema)
    raw = frame.with_columns(pl.col(TOKENS).str.to_integer(base=16, dtype=pl.UInt32)).collect()
    vocabularies = pl.collect_all(
        raw.lazy()
        .group_by(name)
        .len()
        .drop_nulls()
        .filter(pl.col("len") >= MIN_COUNT)
        .sort(["len", name], descending=[True, False])
        .with_columns(id=pl.int_range(3, pl.len() + 3, dtype=pl.Int32))
        for name in TOKENS
    )
    ids = (
        pl.when(pl.col(name).is_null())
        .then(pl.lit(1, pl.Int32))
        .otherwise(pl.col(name).replace_strict(known[name], known["id"], default=2))
        .cast(pl.Int32)
        .alias(name)
        for name, known in zip(TOKENS, vocabularies, strict=True)
    )
    logs = pl.col(COUNTS).fill_null(0).clip(lower_bound=0).log1p()
    raw.lazy().with_columns(logs, *ids).sink_ipc(
        out, compression="uncompressed", sync_on_close="data"
    )
    for name, known in zip(TOKENS, vocabularies, strict=True):
        known.write_ipc(out.with_suffix(f".{name}"))


def with_dicts(path: Path, out: Path) -> None:
    counters = [Counter() for _ in TOKENS]
    with path.open() as lines:
        for line in lines:
            for counter, token in zip(counters, line[:-1].split("\t")[14:], strict=True):
                counter[token] += 1
    vocabularies = []
    for counter in counters:
        kept = sorted((-n, token) for token, n in counter.items() if token and n >= MIN_COUNT)
        vocabularies.append({token: 3 + rank for rank, (_, token) in enumerate(kept)} | {"": 1})
    labels, logs, ids = [], [], []
    with path.open() as lines:
        for line in lines:
            cells = line[:-1].split("\t")
            labels.append(float(cells[0]))
            logs += [math.log1p(max(int(cell), 0)) if cell else 0.0 for cell in cells[1:14]]
            ids += [v.get(token, 2) for v, token in zip(vocabularies, cells[14:], strict=True)]
    np.savez(out, label=np.float32(labels), dense=np.float32(logs), sparse=np.int32(ids))


def bench_prepare(folder: Path) -> Iterator[Row]:
    import polars as pl

    path = workload(folder, "criteo.tsv")
    with tempfile.TemporaryDirectory(dir=folder) as name:
        ours, arrow, npz = (Path(name, file) for file in ("ours", "polars.arrow", "dicts.npz"))
        yield from race(
            "criteo.tsv to log-scaled counts and vocabulary ids, on disk",
            "MB/s",
            path.stat().st_size / 1e6,
            lambda: with_feedline(path, ours),
            {"Polars": lambda: with_polars(path, arrow), "dicts": lambda: with_dicts(path, npz)},
            {"Polars": 3, "dicts": 20},
        )
        data, frame, arrays = fl.read(ours / "train"), pl.read_ipc(arrow), np.load(npz)
        for column, names in ("dense", COUNTS), ("sparse", TOKENS):
            for theirs in frame[names].to_numpy(), arrays[column].reshape(len(data), -1):
                np.testing.assert_allclose(data[column], theirs, rtol=1e-6)


def bench_scale(folder: Path) -> Iterator[Row]:
    speeds = []
    for times in 1, 10:
        path = workload(folder, "criteo.tsv", times=times)
        with tempfile.TemporaryDirectory(dir=folder) as out:
            _, peak, taken = in_fresh_process(
                "import time, pathlib; from benchmarks.features import with_feedline\n"
                "start = time.perf_counter()\n"
                f"with_feedline(pathlib.Path({str(path)!r}), pathlib.Path({out!r}, 'out'))\n"
                "print(time.perf_counter() - start)"
            )
        speeds.append(path.stat().st_size / 1e6 / float(taken))
    yield Row("prepare, ten times criteo.tsv", "MB/s", speeds[1], "the file once", speeds[0], 0.9)
    yield Row("prepare, ten times criteo.tsv: peak memory", "MB", peak, limit=1000)


def bench_update(folder: Path) -> Iterator[Row]:
    """Both end with a pipeline that has answered a request, so no work is put off."""
    data = fl.read(workload(folder, "criteo.tsv"), "criteo")
    cut = len(data) * 99 // 100
    request = {name: data[:1][name] for name in ("dense", "sparse")}

    def fitted(rows: fl.Dataset) -> Pipeline:
        return Pipeline([Log1p("dense"), Vocabulary("sparse", min_count=MIN_COUNT)]).fit(rows)

    earlier = fitted(data[:cut])
    taken = seconds(
        {
            "update": lambda: copy.copy(earlier).update(data[cut:])(request),
            "fit": lambda: fitted(data)(request),
        }
    )
    task = "update with the last 1% of criteo.tsv, beside a new fit"
    yield Row(task, "% of its time", 100 * taken["update"] / taken["fit"], limit=5)


def bench_requests(folder: Path) -> Iterator[Row]:
    """Criteo's last 23 fields, every other one as text, in requests as JSON gives them."""
    tokens = fl.read(workload(folder, "criteo.tsv"), "criteo")[:60_000]["sparse"].T.tolist()
    columns = {
        name: [f"{n:08x}" if n >= 0 else "" for n in own] if place % 2 else own
        for place, (name, own) in enumerate(zip(TOKENS[3:], tokens[3:], strict=True))
    }
    train = fl.Dataset.from_arrays({name: own[:50_000] for name, own in columns.items()})
    pipeline = Pipeline([Vocabulary(name) for name in columns]).fit(train)
    getters = {}
    for name in columns:
        values = pipeline.decode(name, np.arange(3, pipeline.fields[name].width)).to_pylist()
        getters[name] = ({value: 3 + i for i, value in enumerate(values)} | {"": 1, -1: 1}).get

    def with_lists(request: dict) -> dict:
        return {
            n: np.array([get(v, 2) for v in request[n]], np.int64) for n, get in getters.items()
        }

    def with_fromiter(request: dict) -> dict:
        return {
            n: np.fromiter(map(get, request[n], repeat(2)), np.int64, len(request[n]))
            for n, get in getters.items()
        }

    for rows, count, target in (1, 2000, 0.5), (100, 100, 1.2):
        starts = range(50_000, 50_000 + rows * count, rows)
        requests = [{n: own[at : at + rows] for n, own in columns.items()} for at in starts]
        requests = json.loads(json.dumps(requests))
        ways = {"ours": pipeline, "lists": with_lists, "fromiter": with_fromiter}
        for way in with_lists, with_fromiter:
            np.testing.assert_equal(way(requests[0]), pipeline(requests[0]))
        taken = seconds(
            {name: lambda way=way, own=requests: list(map(way, own)) for name, way in ways.items()}
        )
        ours = count / taken.pop("ours")
        task = f"a request of {rows} row{'s' * (rows > 1)} and 23 vocabulary columns"
        yield Row(task, "requests/s", ours, "dicts", count / min(taken.values()), target)
