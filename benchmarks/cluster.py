"""`convert` on two Ray nodes of one core each, against two threads of one process."""

from __future__ import annotations

import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import feedline as fl
import feedline.ray
from benchmarks.harness import Row, race
from benchmarks.workloads import workload
from tests.local_ray import local_cluster
from tests.plain import assert_same

PEER = "feedline on two threads"


def bench_convert(folder: Path) -> Iterator[Row]:
    path = workload(folder, "clicks.libsvm", times=10)
    with local_cluster() as cluster, tempfile.TemporaryDirectory(dir=folder) as scratch:
        import ray

        def on_ray() -> fl.Dataset:
            shutil.rmtree(Path(scratch, "ray"), ignore_errors=True)
            return feedline.ray.convert(path, Path(scratch, "ray"))

        def on_threads() -> fl.Dataset:
            shutil.rmtree(Path(scratch, "threads"), ignore_errors=True)
            return fl.convert(path, Path(scratch, "threads"), threads=2)

        with ray.init(cluster.address, logging_level=logging.ERROR):
            import ray.data

            logging.getLogger("ray.data").setLevel(logging.ERROR)
            found, wanted = on_ray(), on_threads()  # which also starts the workers
            for start in range(0, max(len(found), len(wanted)), 500_000):
                assert_same(found[start : start + 500_000], wanted[start : start + 500_000])
            del found, wanted
            task, megabytes = (
                "convert on two Ray workers, 10x clicks.libsvm",
                path.stat().st_size / 1e6,
            )
            rows = list(race(task, "MB/s", megabytes, on_ray, {PEER: on_threads}, {PEER: 0.6}))
    yield from rows
