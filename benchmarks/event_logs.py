"""A generated log of many events, and the private memory of a process that works on it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

EVENTS = int(os.environ.get("FEEDLINE_BENCH_EVENTS", 100_000_000))
USERS, ITEMS, GROUP_ROWS = 200_000, 1_000_000, 1_000_000
SAMPLED_SECONDS = 0.005


def event_log(folder: Path, events: int) -> Path:
    """A Parquet file of a year's events in no order. Some items are too rare for a 5-core."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from feedline.runtime.atomic import write_whole

    rng = np.random.default_rng(0)

    def group(rows: int) -> pa.Table:
        user = (USERS * rng.random(rows) ** 2).astype(np.int64)
        item = (ITEMS ** rng.random(rows)).astype(np.int64)
        when = 1_700_000_000 + rng.integers(365 * 86400, size=rows)
        rating = rng.integers(1, 6, rows).astype(np.float32)
        return pa.table({"user": user, "item": item, "time": when, "rating": rating})

    if not (path := folder / f"events-{events}.parquet").exists():
        with (
            write_whole(path) as out,
            pq.ParquetWriter(out, group(0).schema, use_dictionary=["rating"]) as writer,
        ):
            for start in range(0, events, GROUP_ROWS):
                writer.write_table(group(min(GROUP_ROWS, events - start)))
    return path


class Run(NamedTuple):
    """What a job cost, and what it returned."""

    seconds: float
    cpu_seconds: float
    private_mb: float
    result: Any


def alone(job: Callable[..., object], *arguments: object, cache: Path | None = None) -> Run:
    """Run a function of a module here in a new process (Linux). Its import is not timed.

    Private memory leaves out the pages of mapped files, which processes share and the system can
    take back. Linux keeps no peak of it, so it is sampled.
    """
    code = f"""
import json, sys, time
from {job.__module__} import {job.__name__} as job
start, cpu = time.perf_counter(), time.process_time()
result = job(*json.loads(sys.argv[1]))
print(json.dumps([time.perf_counter() - start, time.process_time() - cpu, result]))"""
    command = [sys.executable, "-c", code, json.dumps(arguments, default=os.path.abspath)]
    env = {**os.environ, **({"FEEDLINE_CACHE": os.path.abspath(cache)} if cache else {})}
    root, kilobytes = Path(__file__).parent.parent, 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root, env=env) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
            kilobytes = max(kilobytes, int((status or "0").split(maxsplit=1)[0]))
            time.sleep(SAMPLED_SECONDS)
        output = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, job.__name__)
    seconds, cpu_seconds, result = json.loads(output)
    return Run(seconds, cpu_seconds, kilobytes * 1024 / 1e6, result)
