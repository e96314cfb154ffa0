"""`feedline info` beside plain reading."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import feedline as fl
from benchmarks.harness import Row, in_fresh_process, megabytes, race
from benchmarks.workloads import workload
from feedline.ingest.scanning import Scan
from feedline.survey.report import BARS, as_tables
from feedline.survey.source import summarise


def with_info(path: Path) -> list:
    return list(as_tables(summarise(Scan.of(path)), None, BARS))


def bench_speed(folder: Path) -> Iterator[Row]:
    for name, target in ("criteo.tsv", {"fl.read": 0.5}), ("log.csv", None):
        path = workload(folder, name)
        yield from race(
            f"`info` of {name}",
            "MB/s",
            megabytes(path),
            lambda path=path: with_info(path),
            {"fl.read": lambda path=path: fl.read(path)},
            target,
        )


def bench_memory(folder: Path) -> Iterator[Row]:
    once, tenfold = (
        in_fresh_process(
            "from benchmarks.survey import with_info\n"
            f"with_info({str(workload(folder, 'criteo.tsv', times=times))!r})"
        )[1]
        for times in (1, 10)
    )
    task = "`info` of ten times criteo.tsv"
    yield Row(task, "peak MB", tenfold, "the file once", once, limit=1.1 * once)
