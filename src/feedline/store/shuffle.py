"""A full shuffle of more rows than memory holds.

Each run of rows is shuffled by itself into a scratch store. The output then draws the run of each
next row from one permutation of all rows, and takes that run's next row. Such a riffle of shuffled
runs makes every order equally likely, and it reads each run from front to back.

Too many runs cannot be read side by side, so they are first merged in groups, each in just the
order in which the output will ask for its rows. That does not change the result.
"""

import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import chunk_bytes, empty_chunk
from feedline.columns.column import Array, Int64Array, offsets_from
from feedline.columns.paging import drop_freed_pages
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.progress import progress
from feedline.store.cache import cached_store
from feedline.store.location import Folder
from feedline.store.opening import Store
from feedline.store.origin import Origin
from feedline.store.reordering import Reordered, release_around, rows_within
from feedline.store.source import RowSource

RUN_BYTES = 64 << 20
# The most runs that are merged at once. A run's number within its group must fit a byte.
GROUP_RUNS = 256
# Pages that have been read leave resident memory after so many bytes.
RELEASED_BYTES = 32 << 20
DRAWS_A_STEP = 1 << 20
SHUFFLE_STREAM = int.from_bytes(b"on disk")


class ShuffledRows(Reordered):
    """The rows of `source` in an order fixed by `seed`."""

    def __init__(self, source: RowSource, dest: Folder, seed: int) -> None:
        super().__init__(source, dest)
        self._seed = seed

    def origin(self) -> Origin:
        return self._source.origin().with_recipe(shuffle=self._seed)

    def _reordered(self, store: Store, done: int) -> Iterator[Piece]:
        runs = _ShuffledRuns(store, native.derive(self._seed, SHUFFLE_STREAM))
        run_rows = runs.run_rows
        if store.rows <= GROUP_RUNS * run_rows:
            stored = cached_store(self._scratch / "runs", runs)
        else:
            stored = cached_store(self._scratch / "groups", _MergedGroups(runs, self._scratch))
            shutil.rmtree(self._scratch / "runs", ignore_errors=True)
            run_rows *= GROUP_RUNS
        steps = _steps("Merging runs", range(stored.rows), runs.step_rows)
        draws = (_permuted(*step, stored.rows, runs.key) // run_rows for step in steps)
        yield from _riffle(stored, range(stored.rows), run_rows, draws, done)


class _ShuffledRuns(RowSource):
    """The rows of a store, shuffled within runs that each fit in memory."""

    def __init__(self, store: Store, key: int) -> None:
        self._store, self.key = store, key
        self.run_rows = rows_within(store, RUN_BYTES)
        self.step_rows = max(self.run_rows // 4, 1)

    def origin(self) -> Origin:
        shards = [shard.file for shard in self._store.manifest.shards]
        return Origin().with_recipe(key=self.key, run_rows=self.run_rows, shards=shards)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        store = self._store
        yield Piece(empty_chunk(store.schema), "", (), after)
        for start, stop in _steps("Shuffling runs", range(after or 0, store.rows), self.run_rows):
            store.expect(start, stop)
            rows = _permuted(0, stop - start, stop - start, native.derive(self.key, start)) + start
            yield Piece(store.take(rows, tuple(store.schema)), "", (), stop)
            store.release(start, stop)
            drop_freed_pages()


class _MergedGroups(RowSource):
    """Shuffled runs, with each `GROUP_RUNS` of them merged into one."""

    def __init__(self, runs: _ShuffledRuns, scratch: Path) -> None:
        self._runs, self._scratch = runs, scratch

    def origin(self) -> Origin:
        return self._runs.origin().with_recipe(group_runs=GROUP_RUNS)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        runs, done = self._runs, after or 0
        stored = cached_store(self._scratch / "runs", runs)
        group_rows = GROUP_RUNS * runs.run_rows
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            self._write_draws(file, stored.rows)
            first = done - done % group_rows
            file.seek(first)
            for start, stop in _steps("Merging groups", range(first, stored.rows), group_rows):
                step = runs.step_rows
                sizes = (min(step, stop - at) for at in range(start, stop, step))
                draws = (np.frombuffer(file.read(size), np.uint8) for size in sizes)
                yield from _riffle(stored, range(start, stop), runs.run_rows, draws, done)

    def _write_draws(self, file: IO[bytes], rows: int) -> None:
        """For each row of each group, one byte that says from which of its runs it comes."""
        runs = self._runs
        ends = list(range(0, rows, GROUP_RUNS * runs.run_rows))
        for start, stop in _steps("Planning the merge", range(rows), DRAWS_A_STEP):
            drawn = _permuted(start, stop, rows, runs.key) // runs.run_rows
            groups, within = np.divmod(drawn, GROUP_RUNS)
            by_group = within.astype(np.uint8)[np.argsort(groups, kind="stable")]
            for group, own in enumerate(np.split(by_group, np.cumsum(np.bincount(groups))[:-1])):
                file.seek(ends[group])
                ends[group] += file.write(own.tobytes())


def _riffle(
    runs: Store, rows: range, run_rows: int, draws: Iterable[Array], done: int
) -> Iterator[Piece]:
    """The runs that lie at `rows`, merged: each draw takes the next row of the run it names."""
    next_rows = np.arange(rows.start, rows.stop, run_rows, dtype=np.int64)
    run_starts, released = next_rows.copy(), next_rows.copy()
    run_ends = np.minimum(run_starts + run_rows, rows.stop)
    reached, resident = rows.start, 0
    for drawn in draws:
        counts = np.bincount(drawn, minlength=len(next_rows))
        firsts = next_rows - offsets_from(counts)[:-1]
        next_rows += counts
        reached += len(drawn)
        if reached <= done:
            continue
        taken = np.empty(len(drawn), np.int64)
        taken[np.argsort(drawn, kind="stable")] = np.repeat(firsts, counts) + np.arange(len(drawn))
        chunk = runs.take(taken, tuple(runs.schema))
        resident += chunk_bytes(chunk)
        if reached == rows.stop:
            runs.release(rows.start, rows.stop)
        elif resident >= RELEASED_BYTES:
            release_around(runs, (released, next_rows), (run_starts, run_ends))
            drop_freed_pages()
            released, resident = next_rows.copy(), 0
        yield Piece(chunk, "", (), reached)


def _steps(description: str, rows: range, step: int) -> Iterator[tuple[int, int]]:
    with progress(description, len(rows)) as advance:
        for start in rows[::step]:
            yield start, min(start + step, rows.stop)
            advance(step)


def _permuted(start: int, stop: int, size: int, key: int) -> Int64Array:
    positions = np.arange(start, stop, dtype=np.int64)
    native.permute(positions, size, key)
    return positions
