"""A recommender's calls on a sorted store of many events, and the same kinds of call in memory."""

from __future__ import annotations

import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

import feedline as fl
from benchmarks.event_logs import EVENTS, USERS, Run, alone, event_log
from benchmarks.harness import Row, seconds, uncached

BY = {"by": "user", "time": "time"}
BATCH_ROWS, BATCHES = 1024, 300
# An epoch is timed on a tenth of the log, whose blocks are smaller to match.
BLOCK_ROWS, WINDOW_BLOCKS = 250_000, 8
IN_MEMORY_EVENTS = EVENTS // 10


def _loader(store: str, batch_rows: int, **order: object) -> fl.Loader:
    log = fl.read(store).k_core({"user": 5, "item": 5}).with_history("item", length=50, **BY)
    log = log.with_aggregates({"rating": "mean"}, **BY)
    train, _, _ = log.split_last([1, 1], **BY)
    unseen = fl.negatives(train, "item", 4, unseen_by="user")
    return fl.Loader(train, batch_rows, transform=unseen, **order)


def start(store: str) -> float:
    """Returns the seconds to the first batch."""
    begun = time.perf_counter()
    next(batches := iter(_loader(store, BATCH_ROWS, shuffle=True)))
    taken = time.perf_counter() - begun
    assert sum(1 for _ in islice(batches, BATCHES - 1)) == BATCHES - 1
    return taken


def _sorted_store(folder: Path, events: int, scratch: str) -> tuple[Path, Path]:
    """The store, and an empty cache."""
    store = Path(scratch, "store")
    fl.convert(event_log(folder, events), store, sort_by=["user", "time"])
    return store, Path(scratch, "cache")


def _starts(folder: Path, events: int) -> tuple[Run, Run, float]:
    """The first start, a further one, and the bytes that they keep in the cache."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        store, cache = _sorted_store(folder, events, scratch)
        first, further = (alone(start, store, cache=cache) for _ in range(2))
        return first, further, sum(path.stat().st_size for path in cache.rglob("*.npy"))


def bench_starts(folder: Path) -> Iterator[Row]:
    """5-core, histories, aggregates, leave-last-two-out, unseen negatives and shuffled batches."""
    (small, _, _), (first, further, cached) = (_starts(folder, n) for n in (EVENTS // 10, EVENTS))
    task, tenth = f"{EVENTS / 1e6:g} million events", "a tenth of them"
    yield Row(
        f"{task}: first start", "s", first.seconds, tenth, small.seconds, limit=13 * small.seconds
    )
    yield Row(f"{task}: first start", "CPU s", first.cpu_seconds, tenth, small.cpu_seconds)
    yield Row(
        f"{task}: first start", "private MB", first.private_mb, tenth, small.private_mb, limit=500
    )
    yield Row(f"{task}: further start", "private MB", further.private_mb, limit=300)
    yield Row(
        f"{task}: further start, to a batch",
        "s",
        further.result,
        "the first",
        first.result,
        limit=max(first.result / 5, 1),
    )
    yield Row(f"{task}: in the cache", "bytes an event", cached / EVENTS)


def _files(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in folder.rglob("*") if path.is_file()]


def epoch(store: str) -> float:
    """Returns its seconds, without those of the start."""
    order = fl.by_block(block_rows=BLOCK_ROWS, window_blocks=WINDOW_BLOCKS)
    loader, begun = _loader(store, BATCH_ROWS, order=order), time.perf_counter()
    for _ in loader:
        pass
    return time.perf_counter() - begun


def bench_cold_epoch(folder: Path) -> Iterator[Row]:
    """The disk's speed is that of reading the store and the cache once, in sequence."""
    events = EVENTS // 10
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        store, cache = _sorted_store(folder, events, scratch)
        warm = alone(epoch, store, cache=cache).result
        files, begun = list(map(uncached, _files(store, cache))), time.perf_counter()
        for path in files:
            with path.open("rb") as file, open("/dev/null", "wb") as nowhere:
                shutil.copyfileobj(file, nowhere, 1 << 22)
        disk = time.perf_counter() - begun
        for path in files:
            uncached(path)
        cold = alone(epoch, store, cache=cache).result
    slower = "warm" if warm > disk else "the disk"
    task = f"an epoch `by_block` of {events / 1e6:g} million events, cold"
    yield Row(task, "events/s", events / cold, slower, events / max(warm, disk), 0.7)


CALLS: dict[str, Callable[[fl.Dataset], object]] = {
    "sort_by": lambda log: log.sort_by("user", "time"),
    "group_by": lambda log: log.group_by("user"),
    "negatives": lambda log: fl.negatives(log, "item", 4, unseen_by="user"),
}


def _kept_and_peak_mb(call: Callable[[], object]) -> tuple[float, float]:
    """These count NumPy's arrays, and so all that has an entry for each row."""
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return kept / 1e6, peak / 1e6


def bench_in_memory(folder: Path) -> Iterator[Row]:
    log = fl.read(event_log(folder, IN_MEMORY_EVENTS))
    names = pa.array([f"U{user * 2654435761:016X}" for user in range(USERS)])
    texts = log.with_columns(user=names.take(np.asarray(log["user"])))
    for name, call in CALLS.items():
        jobs = {"numbers": partial(call, log), "text": partial(call, texts)}
        task = f"`{name}` of {IN_MEMORY_EVENTS / 1e6:g} million events in memory"
        kept, peak = _kept_and_peak_mb(jobs["numbers"])
        yield Row(task, "peak MB", peak, "kept", kept, limit=2 * kept)
        numbers, text = seconds(jobs, rounds=3).values()
        yield Row(f"{task}, text keys", "s", text, "numbers", numbers, limit=3 * numbers)
