"""A full shuffle of more rows than memory holds.

Each run of rows is shuffled by itself into a scratch store. The output then draws the run of each
next row from one permutation of all rows, and takes that run's next row. Such a riffle of shuffled
runs makes every order equally likely, and it reads each run from front to back.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, empty_chunk
from feedline.columns.column import Int64Array, offsets_from
from feedline.runtime.progress import progress
from feedline.store.cache import cached_store
from feedline.store.opening import Skipped, Store
from feedline.store.writer import StoreWriter

RUN_BYTES = 64 << 20
SHUFFLE_STREAM = int.from_bytes(b"on disk")


def add_shuffled(writer: StoreWriter, source: Store, seed: int, scratch: Path) -> None:
    """Add the rows of `source` in an order fixed by `seed`, from the writer's bookmark on."""
    key = native.derive(seed, SHUFFLE_STREAM)
    size = sum(
        shard.bytes - shard.head_bytes - shard.tail_bytes for shard in source.manifest.shards
    )
    # A power of two, so that the order hardly ever depends on how the rows lie in shards.
    run_rows = 1 << max(source.rows * RUN_BYTES // max(size, 1), 1).bit_length() - 1

    def shuffle_runs(runs: StoreWriter) -> None:
        runs.add(empty_chunk(source.schema), bookmark=runs.bookmark)
        for start, stop in _runs("Shuffling runs", runs.bookmark or 0, source.rows, run_rows):
            source.expect(start, stop)
            rows = _permuted(0, stop - start, stop - start, native.derive(key, start)) + start
            runs.add(source.take(rows, tuple(source.schema)), bookmark=stop)
            source.release(start, stop)

    origin = [key, run_rows, [shard.file for shard in source.manifest.shards]]
    shuffled_runs = cached_store(scratch, origin, shuffle_runs)
    done = writer.bookmark
    if done is None:
        writer.add(empty_chunk(source.schema), skipped=list(Skipped(source)))
    for chunk, stop in _riffle(shuffled_runs, run_rows, key, done or 0):
        writer.add(chunk, bookmark=stop)


def _riffle(runs: Store, run_rows: int, key: int, done: int) -> Iterator[tuple[Chunk, int]]:
    next_rows = np.arange(0, runs.rows, run_rows, dtype=np.int64)
    for start, stop in _runs("Merging runs", 0, runs.rows, max(run_rows // 4, 1)):
        drawn = _permuted(start, stop, runs.rows, key) // run_rows
        counts = np.bincount(drawn, minlength=len(next_rows))
        if stop > done:
            rows = np.empty(len(drawn), np.int64)
            firsts = np.repeat(next_rows - offsets_from(counts)[:-1], counts)
            rows[np.argsort(drawn, kind="stable")] = firsts + np.arange(len(drawn))
            yield runs.take(rows, tuple(runs.schema)), stop
            runs.release(0, runs.rows)
        next_rows += counts


def _runs(description: str, first: int, rows: int, step: int) -> Iterator[tuple[int, int]]:
    with progress(description, rows - first) as advance:
        for start in range(first, rows, step):
            yield start, min(start + step, rows)
            advance(step)


def _permuted(start: int, stop: int, size: int, key: int) -> Int64Array:
    positions = np.arange(start, stop, dtype=np.int64)
    native.permute(positions, size, key)
    return positions
