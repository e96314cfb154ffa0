"""A full shuffle of more rows than memory holds.

Each run of rows is shuffled by itself into a scratch store. The output then draws the run of each
next row from one permutation of all rows, and takes that run's next row. Such a riffle of shuffled
runs makes every order equally likely, and it reads each run from front to back.
"""

import shutil
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, empty_chunk
from feedline.columns.column import Int64Array, offsets_from
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.progress import progress
from feedline.store.cache import cached_store, entry_path
from feedline.store.location import Folder, LocalFolder
from feedline.store.opening import Skipped, Store
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter

RUN_BYTES = 64 << 20
SHUFFLE_STREAM = int.from_bytes(b"on disk")


class ShuffledRows(RowSource):
    """The rows of `source` in an order fixed by `seed`, on their way into the store `dest`.

    Two scratch copies lie in the store's folder meanwhile, or in the cache for a URL.
    """

    def __init__(self, source: RowSource, seed: int, dest: Folder) -> None:
        self._source, self._seed = source, seed
        self.format, self.bookmark_kind = source.format, source.bookmark_kind
        if isinstance(dest, LocalFolder):
            self._scratch = dest.path / ".shuffling"
        else:
            self._scratch = entry_path("shuffling", dest.location)

    def origin(self, earlier: Iterable[Any] = ()) -> Any:
        return (self._source.origin(earlier) or {}) | {"shuffle": self._seed}

    @property
    def repeatable(self) -> bool:
        return self._source.repeatable

    def fill(self, writer: StoreWriter) -> None:
        keep = False
        try:
            super().fill(writer)
        except (KeyboardInterrupt, OSError):
            keep = self.repeatable
            raise
        finally:
            if not keep:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        if not isinstance(in_order := self._source.table, Store):
            in_order = cached_store(self._scratch / "rows", self._source)
        runs = _ShuffledRuns(in_order, native.derive(self._seed, SHUFFLE_STREAM))
        files = [shard.file for shard in in_order.manifest.shards]
        stored = cached_store(self._scratch / "runs", runs, [runs.key, runs.run_rows, files])
        if after is None:
            yield Piece(empty_chunk(in_order.schema), "", list(Skipped(in_order)))
        for chunk, stop in _riffle(stored, runs.run_rows, runs.key, after or 0):
            yield Piece(chunk, "", (), stop)


class _ShuffledRuns(RowSource):
    """The rows of a store, shuffled within runs that each fit in memory."""

    def __init__(self, store: Store, key: int) -> None:
        self._store, self.key = store, key
        size = sum(s.bytes - s.head_bytes - s.tail_bytes for s in store.manifest.shards)
        # A power of two, so that the order hardly ever depends on how the rows lie in shards.
        self.run_rows = 1 << max(store.rows * RUN_BYTES // max(size, 1), 1).bit_length() - 1

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        store = self._store
        yield Piece(empty_chunk(store.schema), "", (), after)
        for start, stop in _runs("Shuffling runs", after or 0, store.rows, self.run_rows):
            store.expect(start, stop)
            rows = _permuted(0, stop - start, stop - start, native.derive(self.key, start)) + start
            yield Piece(store.take(rows, tuple(store.schema)), "", (), stop)
            store.release(start, stop)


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
