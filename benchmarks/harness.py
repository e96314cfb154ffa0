"""Timing shared by all benchmarks."""

from __future__ import annotations

import gc
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

OURS = "feedline"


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


def race(
    task: str,
    unit: str,
    work: float,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    targets: Mapping[str, float] | None = None,
) -> Iterator[Row]:
    """A row for each peer, in `work` a second. Every job must do that same work."""
    taken = seconds({OURS: ours, **peers})
    for peer in peers:
        target = (targets or {}).get(peer)
        yield Row(task, unit, work / taken[OURS], peer, work / taken[peer], target)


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
