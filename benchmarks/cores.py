"""How the jobs on Criteo scale with threads. Linux only; no peer library is needed.

Each figure is the first run in a new process, on files in the page cache. Speeds count the bytes
of the plain text, whatever the input. `python -m benchmarks.cores` prints rows as they come.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

import feedline as fl
from benchmarks.harness import Row, in_fresh_process
from benchmarks.workloads import workload
from feedline.features import Log1p, Pipeline, Vocabulary
from feedline.ingest.scanning import Scan
from feedline.prepare.job import prepare
from feedline.prepare.plan import Plan
from feedline.runtime.threads import thread_count
from feedline.sources.on_disk import COARSE_SECONDS

JOBS = {
    "read": "read of one plain file",
    "fit": "fit on a store",
    "convert": "convert",
    "transform": "transform from a store to a store",
    "prepare": "prepare",
    "gzip": "convert of 24 gzip files",
    "parquet-read": "read of Parquet",
    "parquet-convert": "convert of Parquet",
}
GZIP_FILES = 24
GROUP_ROWS = 100_000


def inputs(folder: Path, copies: int) -> Path:
    """A folder with criteo.tsv `copies` times over: plain, as gzip, as Parquet and as a store."""
    made = folder / f"cores-{copies}"
    if (made / "pipeline").exists():
        return made
    shutil.rmtree(made, ignore_errors=True)
    (made / "days").mkdir(parents=True)
    once = workload(folder, "criteo.tsv")
    text = once.read_bytes()
    with (made / "criteo.tsv").open("wb") as out:
        out.writelines([text] * copies)
    day = text * -(-copies // GZIP_FILES)
    packed = igzip.compress(day[: day.rindex(b"\n", 0, len(text) * copies // GZIP_FILES) + 1])
    for number in range(GZIP_FILES):
        (made / "days" / f"day_{number}.gz").write_bytes(packed)
    data = fl.read(once, "criteo")
    columns = {"label": data["label"]}
    for letter, name in ("I", "dense"), ("C", "sparse"):
        columns |= {f"{letter}{n + 1}": own for n, own in enumerate(data[name].T.copy())}
    table = pa.table(columns)
    with pq.ParquetWriter(made / "criteo.parquet", table.schema, use_dictionary=False) as writer:
        for _ in range(copies):
            writer.write_table(table, GROUP_ROWS)
    os.sync()
    time.sleep(COARSE_SECONDS)  # a file that has only just changed would be hashed
    new_pipeline().fit(fl.concat([data] * copies).save(made / "store")).save(made / "pipeline")
    return made


def new_pipeline() -> Pipeline:
    return Pipeline([Log1p("dense"), Vocabulary("sparse", min_count=2, dtype="int32")])


def job_of(name: str, made: Path, out: Path, threads: int) -> Callable[[], object]:
    text, parquet, days = made / "criteo.tsv", made / "criteo.parquet", made / "days"
    store = fl.read(made / "store") if name in ("fit", "transform") else None
    pipeline = Pipeline.load(made / "pipeline") if name == "transform" else new_pipeline()
    return {
        "read": lambda: fl.read(text, "criteo", threads=threads),
        "fit": lambda: pipeline.fit(store, threads=threads),
        "convert": lambda: fl.convert(text, out, "criteo", threads=threads),
        "transform": lambda: pipeline.transform(store, dest=out, threads=threads),
        "prepare": lambda: prepare(
            Scan.of(text, "criteo", threads=threads), None, out, Plan(min_count=2), threads=threads
        ),
        "gzip": lambda: fl.convert(days, out, "criteo", threads=threads),
        "parquet-read": lambda: fl.read(parquet, threads=threads),
        "parquet-convert": lambda: fl.convert(parquet, out, threads=threads),
    }[name]


@contextmanager
def thread_times() -> Iterator[dict[int, float]]:
    """Each thread's CPU seconds within the block, also of those that end in it."""

    def of_living() -> dict[int, float]:
        tasks = (task for task in Path("/proc/self/task").iterdir() if int(task.name) not in times)
        # Linux numbers the CPU clock of a thread in this way.
        return {int(task.name): time.clock_gettime(~int(task.name) << 3 | 6) for task in tasks}

    def timed(thread: threading.Thread) -> None:
        run(thread)
        times[threading.get_native_id()] = time.thread_time()

    times: dict[int, float] = {}
    before, run = of_living(), threading.Thread.run
    threading.Thread.run = timed
    yield times
    threading.Thread.run = run
    times |= of_living()
    for thread in times.keys() & before.keys():
        times[thread] -= before[thread]


def measure(name: str, made: str, out: str, threads: int, sampler: str | None) -> None:
    """Run one job, and print its figures."""
    job = job_of(name, Path(made), Path(out), threads)
    if gil := sampler and ctypes.PyDLL(sampler):
        gil.listen_for_samples()
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    with thread_times() as times:
        start, cpu = time.perf_counter(), time.process_time()
        _kept = job()
        figures = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    signal.setitimer(signal.ITIMER_PROF, 0)
    figures["gil"] = gil.held_microseconds() / 1e6 if gil else 0
    figures |= {"busiest": max(times.values()), "caller": times[threading.get_native_id()]}
    print(json.dumps(figures))


def measured(name: str, made: Path, threads: int, sampler: str | None = None) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=made.parent) as scratch:
        arguments = name, str(made), f"{scratch}/out", threads, sampler
        _, peak, said = in_fresh_process(f"import benchmarks.cores as c; c.measure{arguments}")
    return json.loads(said) | {"peak": peak}


def bench_ceiling(folder: Path, copies: int = 15, jobs: Sequence[str] = (*JOBS,)) -> Iterator[Row]:
    """With 16 threads on any number of cores. The GIL's sampler needs a C compiler."""
    made = inputs(folder, copies)
    sampler = str(made.resolve() / "gil.so")
    source = Path(__file__).with_name("gil.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", sampler, source], check=True)
    for name in jobs:
        got, task = measured(name, made, 16, sampler), f"{JOBS[name]}, 16 threads"
        yield Row(task, "CPU seconds", got["cpu"], "its busiest thread", got["busiest"], 10)
        yield Row(f"{task}: GIL held", "% of CPU time", 100 * got["gil"] / got["cpu"], limit=8)
        yield Row(f"{task}: peak memory", "MB", got["peak"])


def bench_scaling(folder: Path, copies: int = 15, jobs: Sequence[str] = (*JOBS,)) -> Iterator[Row]:
    """Real speeds, with as many threads as this machine has cores for."""
    made = inputs(folder, copies)
    megabytes, cores = (made / "criteo.tsv").stat().st_size / 1e6, thread_count(None)
    for name in jobs:
        measured(name, made, 1)  # or one thread alone would pay for the memory that all runs reuse
        alone = megabytes / measured(name, made, 1)["seconds"]
        yield Row(f"{JOBS[name]}, 1 thread", "MB/s", alone)
        for threads in sorted({min(count, cores) for count in (2, 4, 8, 16, cores)} - {1}):
            speed = megabytes / measured(name, made, threads)["seconds"]
            yield Row(f"{JOBS[name]}, {threads} threads", "MB/s", speed, "1 thread", alone)


def main() -> None:
    from benchmarks.__main__ import line

    benches = {"ceiling": bench_ceiling, "scaling": bench_scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--files", type=Path, default=Path("build/workloads"))
    parser.add_argument("--copies", type=int, default=15, help="of the 100 MB in criteo.tsv")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    for row in benches[given.bench](given.files, given.copies, given.jobs):
        print(line(row), flush=True)


if __name__ == "__main__":
    main()
