"""Timing shared by all benchmarks."""

from __future__ import annotations

import compileall
import gc
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import feedline

OURS = "feedline"
# A virtual machine's host takes back memory that is free this long, and its next use is slow.
IDLE_SECONDS = 3

# A function of a module here that imports a library, and gives the call with which it reads a path.
Reader = Callable[[Path], Callable[[], Any]]


class Row(NamedTuple):
    """One line of the table. `target` is the least wanted ratio of `ours` to `theirs`."""

    task: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: float | None = None
    # For figures such as memory: the most that `ours` may be.
    limit: float | None = None


def all_rows(bench: Callable[[Path], Iterator[Row]], folder: Path) -> list[Row]:
    return list(bench(folder))


def seconds(
    jobs: Mapping[str, Callable[[], object]], *, rounds: int = 7, patience: float = 4.0
) -> dict[str, float]:
    """Each job's median time. Jobs take turns, and one that has used `patience` seconds rests.

    A job of under a second runs once untimed before each turn but its first. Else it would pay for
    the memory that a virtual machine's host has taken back during a slow job's turn.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(times[name]) < patience:
                gc.collect()
                if times[name] and times[name][-1] < 1:
                    job()
                start = time.perf_counter()
                result = job()
                times[name].append(time.perf_counter() - start)
                del result
    return {name: statistics.median(taken) for name, taken in times.items()}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds and the result of a job so slow that one run serves to check and to time it."""
    gc.collect()
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def race(
    task: str,
    unit: str,
    work: float,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object] | float],
    targets: Mapping[str, float] | None = None,
) -> Iterator[Row]:
    """A row for each peer, in `work` a second. A peer is a job of that work, or its seconds."""
    jobs = {name: job for name, job in peers.items() if callable(job)}
    taken = {**peers, **seconds({OURS: ours, **jobs})}
    for peer in peers:
        target = (targets or {}).get(peer)
        yield Row(task, unit, work / taken[OURS], peer, work / taken[peer], target)


def race_first_reads(
    path: Path,
    ours: Reader,
    peers: Mapping[str, Reader],
    targets: Mapping[str, float],
    *,
    rounds: int = 5,
    patience: float = 3.0,
) -> Iterator[Row]:
    """A row for each peer, by the median of the first calls of new processes that take turns.

    The file is in the page cache. Importing the library is not timed, but what the call imports is.
    """
    # As pip does on installing, and as the peers have it.
    compileall.compile_dir(Path(feedline.__file__).parent, quiet=2)
    readers = {OURS: ours, **peers}
    times: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(rounds):
        for name, reader in readers.items():
            if sum(times[name]) < patience:
                times[name].append(_first_call(reader, path))
    speed = {name: megabytes(path) / statistics.median(taken) for name, taken in times.items()}
    for peer in peers:
        yield Row(f"read {path.name}", "MB/s", speed[OURS], peer, speed[peer], targets.get(peer))


def _first_call(reader: Reader, path: Path) -> float:
    code = f"""
import pathlib, sys, time
idle_until = time.monotonic() + {IDLE_SECONDS}
sys.path.insert(0, {str(Path(__file__).parent.parent)!r})
from {reader.__module__} import {reader.__name__} as reader
job = reader(pathlib.Path({str(path)!r}))
time.sleep(max(idle_until - time.monotonic(), 0))
start = time.perf_counter()
result = job()
print(time.perf_counter() - start)"""
    return float(in_fresh_process(code)[2])


def by_feedline(path: Path) -> Callable[[], feedline.Dataset]:
    """It is told nothing but the path."""
    return lambda: feedline.read(path)


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def in_fresh_process(code: str) -> tuple[float, float, str]:
    """Seconds, peak resident MB (Linux) and output of `code` in a new interpreter."""
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], check=True, stdout=subprocess.PIPE, text=True
    )
    output, _, kilobytes = done.stdout.rstrip().rpartition("\n")
    return time.perf_counter() - start, int(kilobytes) * 1024 / 1e6, output


def uncached(path: Path) -> Path:
    """`path`, with its pages dropped from the page cache (Linux)."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path
