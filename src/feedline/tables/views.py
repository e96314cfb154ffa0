"""Tables that choose rows of another table."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from feedline._native import order as native
from feedline._native import views as native_views
from feedline.columns.chunks import Chunk, chunk_rows
from feedline.columns.column import Array, Int64Array, offsets_from, row_bytes
from feedline.tables.base import STREAMED_BYTES, FindWrites, Table
from feedline.tables.bits import BLOCK_BYTES, packed, packed_pieces, unpacked
from feedline.tables.chunked import by_part
from feedline.tables.lineage import after_take, reordered

# A filter that keeps at least one row in this many, of at most so many, marks every 64th.
MARKED_SHARE = 8
MOST_MARKED_ROWS = 1 << 28


class View(Table):
    """A table whose rows are chosen from a parent table, without copying them."""

    def __init__(self, parent: Table, rows: int) -> None:
        self.parent = parent
        self.schema = parent.schema
        self.rows = rows
        self.depth = parent.depth + 1
        self.from_sorted_store = parent.from_sorted_store

    @cached_property
    def appended_at(self) -> tuple[int, ...]:  # type: ignore[override]
        if not (self.parent.appended_at and self.keeps_writes_apart()):
            return ()
        return tuple(
            bisect_left(range(self.rows), first, key=lambda at: self.locate(np.array([at]))[0])
            for first in self.parent.appended_at
        )

    def keeps_writes_apart(self) -> bool:
        """Whether the rows of each append to the parent still follow all that it had before."""
        return True

    @property
    def mixed_writes(self) -> FindWrites | None:  # type: ignore[override]
        mixes = self.parent.appended_at and not self.appended_at
        return self._find_writes if mixes or self.parent.mixed_writes else None

    def _find_writes(self) -> Array:
        rows = self.locate(np.arange(self.rows))
        if not (find := self.parent.mixed_writes):
            return np.searchsorted(self.parent.appended_at, rows, side="right")
        # The fractions tell of an earlier order, which a view with an order of its own replaces.
        keeps_order = (rows[1:] >= rows[:-1]).all()
        return find()[rows] if keeps_order else find()[rows].astype(np.int64)

    @abstractmethod
    def choice(self) -> list[Array]:
        """Arrays that say which rows this view has. They differ for views of other rows."""

    @abstractmethod
    def locate(self, positions: Int64Array) -> Int64Array:
        """The parent's rows that stand at `positions` here, as a new array."""

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.parent.take(self.locate(rows), names)

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        return self.parent.take_batches(self.locate(rows), cuts, names)

    def expect(self, start: int, stop: int) -> None:
        if start < stop and (rows := self.extent(start, stop)):
            self.parent.expect(rows.start, rows.stop)

    def release(self, start: int, stop: int) -> None:
        if start < stop and (rows := self.extent(start, stop)):
            self.parent.release(rows.start, rows.stop)

    def extent(self, start: int, stop: int) -> range:
        """The run of the parent's rows that holds those from `start` to `stop`, if there is one."""
        ends = self.locate(np.array([start, stop - 1], np.int64))
        return range(ends.min(), ends.max() + 1)


class Sliced(View):
    """A view of a range of the parent's rows."""

    def __init__(self, parent: Table, rows: range) -> None:
        schema = parent.schema if rows.step > 0 else reordered(parent.schema)
        if isinstance(parent, Sliced):
            outer = parent.range
            first, step = outer.start + rows.start * outer.step, outer.step * rows.step
            parent, rows = parent.parent, range(first, first + len(rows) * step, step)
        super().__init__(parent, len(rows))
        self.schema = schema
        self.range: range = rows

    def keeps_writes_apart(self) -> bool:
        return self.range.step > 0

    def choice(self) -> list[Array]:
        return [np.array([self.range.start, self.range.step, self.rows])]

    def locate(self, positions: Int64Array) -> Int64Array:
        return positions * self.range.step + self.range.start

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        if self.range.step != 1:
            return super().read(start, stop, names)
        return self.parent.read(self.range.start + start, self.range.start + stop, names)


class Listed(View):
    """A view of the parent's rows that an array of row numbers lists."""

    def __init__(self, parent: Table, index: Int64Array) -> None:
        while isinstance(parent, View):
            index, parent = parent.locate(index), parent.parent
        super().__init__(parent, len(index))
        self._index = index

    def keeps_writes_apart(self) -> bool:
        writes = np.searchsorted(self.parent.appended_at, self._index, side="right")
        return bool((writes[1:] >= writes[:-1]).all())

    def locate(self, positions: Int64Array) -> Int64Array:
        return self._index[positions]

    def choice(self) -> list[Array]:
        return [self._index]

    def extent(self, start: int, stop: int) -> range:
        return run_around(self._index[start:stop])


class Filtered(View):
    """A view of the rows whose bit is set in `bits`, which `packed` makes of a mask."""

    def __init__(self, parent: Table, bits: Array) -> None:
        self._words: Array = bits.view(np.uint64)
        self._counts = np.empty(len(bits) // BLOCK_BYTES + 1, np.int64)
        native.count_bits(self._words, self._counts)
        super().__init__(parent, int(self._counts[-1]))

    def choice(self) -> list[Array]:
        return [self._words]

    def locate(self, positions: Int64Array) -> Int64Array:
        rows = positions.copy()
        if len(positions) > 2 and self._marks is not None:
            native_views.select_marked(
                self._words, self._marks, np.ascontiguousarray(positions), rows
            )
        else:
            native.select_bits(self._words, self._counts, rows)
        return rows

    @cached_property
    def _marks(self) -> Int64Array | None:
        """Every 64th kept row, from which a row is found several times faster than by search."""
        if not self.parent.rows / MARKED_SHARE <= self.rows <= MOST_MARKED_ROWS:
            return None
        marks = np.empty(-(-self.rows // native_views.BITS_PER_MARK), np.int64)
        native_views.mark_bits(self._words, marks)
        return marks

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        sizes = [row_bytes(self.schema[name]) for name in names]
        run = self.extent(start, stop) if start < stop else range(0)
        if None in sizes or not sizes or len(run) > 2 * (stop - start):
            yield from super().read(start, stop, names)
            return
        # Where most rows are kept, masking the parent's is faster than finding each.
        step = max(1, STREAMED_BYTES // 8 // max(sum(filter(None, sizes)), 1))
        for first in range(run.start, run.stop, step):
            for chunk in self.parent.read(first, min(first + step, run.stop), names):
                mask = unpacked(self._words, first, first := first + chunk_rows(chunk))
                if mask.all():
                    yield chunk
                elif mask.any():
                    yield {name: column[mask] for name, column in chunk.items()}

    def narrowed(self, inner: Array) -> Filtered:
        """This view filtered by the bits `inner`, as a view of its parent, to build no chain."""
        seen = 0

        def mask_of(rows: slice) -> Array:
            nonlocal seen
            mask = unpacked(self._words, rows.start, rows.stop)
            kept = np.flatnonzero(mask)
            mask[kept] = unpacked(inner, seen, seen := seen + len(kept))
            return mask

        return Filtered(self.parent, packed_pieces(self.parent.rows, mask_of))


class SplitPart(View):
    """A view of one part of a seeded split. Its rows are computed, so it stores no index.

    Each write to the parent is dealt out with one of `keys`, into parts of `sizes` [writes, parts].
    """

    def __init__(self, parent: Table, sizes: Int64Array, part: int, keys: Sequence[int]) -> None:
        self._starts = offsets_from(sizes[:, part])
        super().__init__(parent, int(self._starts[-1]))
        self.schema = reordered(parent.schema)
        self._write_starts = offsets_from(sizes.sum(axis=1))
        self._sizes = sizes
        self._part = part
        self._keys = keys

    def locate(self, positions: Int64Array) -> Int64Array:
        if len(self._keys) == 1:
            return self._within_write(0, positions)
        rows = np.empty_like(positions)
        for write, own, places in by_part(self._starts, positions):
            rows[places] = self._write_starts[write] + self._within_write(write, own)
        return rows

    def choice(self) -> list[Array]:
        return [self._sizes, np.array([self._part, *self._keys], np.uint64)]

    def _within_write(self, write: int, positions: Int64Array) -> Int64Array:
        rows = positions.copy()
        native.select_share(self._sizes[write], self._part, self._keys[write], rows)
        return rows

    def extent(self, start: int, stop: int) -> range:
        rows = super().extent(start, stop)  # Either end may lie anywhere in its shuffled run.
        margin = native.RUN_ROWS - 1
        return range(max(rows.start - margin, 0), min(rows.stop + margin, self.parent.rows))


def taken(table: Table, rows: Int64Array) -> Table:
    """The given `rows` of `table`, whose histories learn whether their order still holds."""
    view = Listed(table, rows)
    view.schema = after_take(table, rows)
    return view


def filtered(table: Table, mask: Array) -> Table:
    """The rows of `table` where `mask` is true."""
    return marked(table, packed(mask))


def marked(table: Table, bits: Array) -> Table:
    """The rows of `table` whose bit is set."""
    view = table.narrowed(bits) if isinstance(table, Filtered) else Filtered(table, bits)
    return table if view.rows == table.rows else view


def run_around(rows: Int64Array) -> range:
    """The range that spans `rows`, or an empty one if they are too sparse to be read in one go."""
    run = range(rows.min(), rows.max() + 1) if len(rows) else range(0)
    return run if len(run) <= 16 * len(rows) else range(0)
