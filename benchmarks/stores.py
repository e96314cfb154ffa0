"""Converting to stores, opening them, and importing the package."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import feedline as fl
from benchmarks.harness import Row, in_fresh_process, seconds, uncached
from benchmarks.workloads import workload


def _convert(source: Path, options: str = "") -> tuple[float, float]:
    """MB a second, and peak MB, in a process of its own."""
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        _, peak, taken = in_fresh_process(
            "import time, feedline as fl\n"
            "start = time.perf_counter()\n"
            f"fl.convert({str(source)!r}, {scratch!r}, {options})\n"
            "print(time.perf_counter() - start)"
        )
    return source.stat().st_size / 1e6 / float(taken), peak


def bench_convert(folder: Path) -> Iterator[Row]:
    for name, times in (("clicks.libsvm", 1), ("clicks.libsvm", 10), ("criteo.tsv", 10)):
        runs = [_convert(workload(folder, name, times=times)) for _ in range(3)]
        task = f"`convert` {name}" + f" x{times}" * (times > 1)
        yield Row(task, "MB/s", statistics.median(speed for speed, _ in runs))
        yield Row(task, "peak MB", max(peak for _, peak in runs), limit=500)
    speed, peak = _convert(workload(folder, "criteo.tsv", times=10), "shuffle=True")
    yield Row("`convert` criteo.tsv x10, shuffled", "MB/s", speed)
    yield Row("`convert` criteo.tsv x10, shuffled", "peak MB", peak, limit=500)


def bench_ten_gigabytes(folder: Path) -> Iterator[Row]:
    """Both files are read from disk, since the larger may not stay in the page cache."""
    small, large = (workload(folder, "clicks.libsvm", times=times) for times in (10, 100))
    runs = [_convert(uncached(path)) for path in (small, large, small, small)]
    large.unlink()
    speed, peak = runs.pop(1)
    task, peer = "`convert` 10 GB, cold", "the same on 1 GB"
    yield Row(task, "MB/s", speed, peer, statistics.median(run[0] for run in runs), 0.85)
    yield Row(task, "peak MB", peak, peer, max(run[1] for run in runs), limit=500)


def bench_open(folder: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=folder) as store:
        fl.convert(workload(folder, "clicks.libsvm", times=10), store)
        taken = seconds({"open": lambda: fl.read(store)})["open"]
    yield Row("open the store of clicks.libsvm x10", "ms", 1000 * taken)


def bench_import(folder: Path) -> Iterator[Row]:
    timed = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    runs = [
        [1000 * float(in_fresh_process(timed.format(name))[2]) for name in ("feedline", "numpy")]
        for _ in range(9)
    ]
    ours, numpy = map(statistics.median, zip(*runs, strict=True))
    yield Row("`import feedline`", "ms", ours, "`import numpy`", numpy, limit=2 * numpy)


_SMALL_SHARDS = """
import os, time, numpy as np, feedline as fl
from feedline.sources import blocks
from feedline.store import shuffle, writer
writer.SHARD_BYTES = shuffle.RUN_BYTES = 1 << 17
blocks.BLOCK_BYTES, os.fsync = 1 << 15, lambda descriptor: None
os.chdir({folder!r})
with open("text", "w") as out:
    out.write(("1" + " 1:1" * 40 + "\\n") * 200 * {shards})
jobs = [
    lambda: fl.convert("text", "store"),
    lambda: fl.convert("store", "shuffled", shuffle=True),
    lambda: [fl.convert(day, "store", append=True) for _ in range(10)],
]
for job in jobs:
    start = time.process_time()
    job()
    print(time.process_time() - start)
    day = fl.read("store")[:10]
"""


def bench_growth(folder: Path) -> Iterator[Row]:
    """Shards and runs of 128 KiB stand for those of 64 MiB, and nothing is synced."""
    taken = []
    for shards in 400, 4000:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            output = in_fresh_process(_SMALL_SHARDS.format(folder=scratch, shards=shards))[2]
        taken.append(map(float, output.split()))
    tasks = "`convert` into", "a shuffle on disk of", "ten appends to"
    for task, few, many in zip(tasks, *taken, strict=True):
        yield Row(f"{task} 4,000 small shards", "CPU s", many, "400", few, limit=13 * few)
