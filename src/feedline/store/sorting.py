"""A stable sort of more rows than memory holds.

Runs that fit in memory are sorted into a scratch store, and then merged, many at a time. A merge
cuts its runs into small blocks, and orders these by their first rows. A step takes the next blocks
in that order, and the last earlier one of each run. These hold every row from the step's first
block up to the next step's, so each step is sorted by itself, on any thread and after any kill.
"""

import shutil
import warnings
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from feedline.columns.chunks import chunk_rows
from feedline.columns.column import ColumnType, Int64Array, expand_ranges
from feedline.columns.paging import drop_freed_pages
from feedline.formats.base import Bookmark, Piece
from feedline.formats.selection import may_lack
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.store.cache import cached_store
from feedline.store.location import Folder
from feedline.store.opening import Store
from feedline.store.origin import Origin
from feedline.store.reordering import Reordered, release_around, rows_within
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.sorting import column_key, sorted_rows
from feedline.tables.views import Sliced

RUN_BYTES = 32 << 20
# Sorting takes some bytes for each row, however narrow the rows are.
MOST_RUN_ROWS = 1 << 21
MERGED_RUNS = 256
# A step has so many blocks for each run, of which one is sorted again by the next step.
BLOCKS_A_RUN = 8
MOST_THREADS = 8


class SortedRows(Reordered):
    """The rows of `source` in the order of `Dataset.sort_by` for the columns `names`."""

    sorted = True

    def __init__(self, source: RowSource, dest: Folder, names: Sequence[str]) -> None:
        super().__init__(source, dest)
        self._names = tuple(names)

    def origin(self) -> Origin:
        return self._source.origin().with_recipe(sort_by=self._names)

    def fill(self, writer: StoreWriter) -> None:
        if self._source.table or self._source.repeatable:  # A wrong name fails before long work.
            with warnings.catch_warnings(action="ignore"):  # the scan that keeps the rows warns
                start = self._source.collect(0)[0]
            late = dict.fromkeys(self._names, ColumnType(np.dtype(np.float64), ()))
            if not may_lack(self.format, {**late, **start.schema}, start.schema):
                start.known(self._names)
        super().fill(writer)

    def _reordered(self, store: Store, done: int) -> Iterator[Piece]:
        runs = _SortedRuns(store, store.known(self._names), min(self.threads, MOST_THREADS))
        while runs.run_rows < store.rows:
            runs = _MergedRuns(runs, self._scratch)
        return runs.pieces(done)


class _SortedRuns(RowSource):
    """The rows of a store, sorted within runs of `run_rows`, which each fit in memory."""

    def __init__(self, store: Store, names: tuple[str, ...], workers: int) -> None:
        self.store, self.names, self.workers = store, names, workers
        self.run_rows = self.fitting_rows = min(rows_within(store, RUN_BYTES), MOST_RUN_ROWS)

    def origin(self) -> Origin:
        shards = [shard.file for shard in self.store.manifest.shards]
        return Origin().with_recipe(names=self.names, run_rows=self.run_rows, shards=shards)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        store, done = self.store, after or 0

        def sorted_run(start: int) -> Piece:
            stop = min(start + self.run_rows, store.rows)
            store.expect(start, stop)
            rows = _order_of(Sliced(store, range(start, stop)), self.names)[max(done - start, 0) :]
            rows += start
            piece = Piece(store.take(rows, tuple(store.schema)), "", (), stop)
            store.release(start, stop)
            return piece

        starts = range(done - done % self.run_rows, store.rows, self.run_rows)
        yield from self._counted(
            "Sorting runs", map_in_order(sorted_run, starts, self.workers), done
        )

    def _counted(
        self, title: str, pieces: Generator[Piece, None, None], done: int
    ) -> Iterator[Piece]:
        with progress(title, self.store.rows - done) as advance, closing(pieces):
            for piece in pieces:
                yield piece
                advance(chunk_rows(piece.chunk))
                drop_freed_pages()


class _MergedRuns(_SortedRuns):
    """The runs `shorter`, with each `MERGED_RUNS` of them merged into one."""

    def __init__(self, shorter: _SortedRuns, scratch: Path) -> None:
        super().__init__(shorter.store, shorter.names, shorter.workers)
        self._shorter, self._scratch = shorter, scratch
        self.run_rows = shorter.run_rows * MERGED_RUNS

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        done, length = after or 0, self._shorter.run_rows
        runs = cached_store(self._scratch / f"runs-{length}", self._shorter)
        shutil.rmtree(self._scratch / f"runs-{length // MERGED_RUNS}", ignore_errors=True)
        for start in range(done - done % self.run_rows, runs.rows, self.run_rows):
            rows = range(start, min(start + self.run_rows, runs.rows))
            merge = _Merge(runs, rows, length, self.names, max(self.fitting_rows // 2, 1))
            yield from self._counted("Merging runs", merge.pieces(done, self.workers), done)
            done = rows.stop


class _Merge:
    """One merge of the runs of `run_rows` that lie at `rows`, in steps of about `step_rows`."""

    def __init__(
        self, runs: Store, rows: range, run_rows: int, names: tuple[str, ...], step_rows: int
    ) -> None:
        self._runs, self._rows, self._names = runs, rows, names
        self._starts = np.arange(rows.start, rows.stop, run_rows)
        self._ends, count = np.minimum(self._starts + run_rows, rows.stop), len(self._starts)
        # As a power of two, a block's length divides a run's.
        block = 1 << max(step_rows // (BLOCKS_A_RUN * count), 1).bit_length() - 1
        firsts = _in_order(runs, np.arange(rows.start, rows.stop, block), names)
        runs.release(rows.start, rows.stop)
        blocks_a_step = max(step_rows // block, count)
        self._step_firsts = firsts[::blocks_a_step]
        cells = (np.arange(len(firsts)) // blocks_a_step + 1) * count
        cells += (firsts - rows.start) // run_rows
        taken = np.bincount(cells, minlength=(len(self._step_firsts) + 1) * count)
        # For each step and run, the end of the blocks that earlier steps have taken.
        self._reached = self._starts + block * taken.reshape(-1, count).cumsum(0)
        self._block = block

    def pieces(self, done: int, threads: int) -> Generator[Piece, None, None]:
        """The merged rows, but for those before the row `done` of the result."""

        def piece(step: int) -> Piece:
            start, rows = self._step(step)
            chunk = self._runs.take(rows[max(done - start, 0) :], tuple(self._runs.schema))
            release_around(self._runs, self._bounds(step), (self._starts, self._ends))
            return Piece(chunk, "", (), start + len(rows))

        steps, first = range(len(self._step_firsts)), 0
        if done > self._rows.start:
            first = bisect_right(steps, done, key=lambda step: self._step(step)[0]) - 1
        return map_in_order(piece, steps[first:], threads)

    def _bounds(self, step: int) -> tuple[Int64Array, Int64Array]:
        """Where the rows that a step reads begin and end in each run."""
        starts = np.maximum(self._reached[step] - self._block, self._starts)
        return starts, np.minimum(self._reached[step + 1], self._rows.stop)

    def _step(self, step: int) -> tuple[int, Int64Array]:
        """Where in the result a step begins, and its rows in order."""
        starts, stops = self._bounds(step)
        rows = expand_ranges(starts, stops - starts)[0]
        own_first, *next_first = self._step_firsts[step : step + 2]
        rows = np.insert(rows, rows.searchsorted(next_first), next_first)
        rows = _in_order(self._runs, rows, self._names)
        begin = int(np.argmax(rows == own_first))
        end = int(np.argmax(rows == next_first[0])) if next_first else len(rows)
        return self._rows.start + int((starts - self._starts).sum()) + begin, rows[begin:end]


def _in_order(store: Store, rows: Int64Array, names: Iterable[str]) -> Int64Array:
    """The rising `rows`, sorted by the columns `names`. Ties keep their order."""
    return rows.take(_order_of(Chunked([store.take(rows, tuple(names))]), names))


def _order_of(table: Table, names: Iterable[str]) -> Int64Array:
    return sorted_rows(table.rows, [column_key(table, name) for name in names], threaded=False)
