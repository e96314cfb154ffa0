"""Columns of another table, looked up by key for each batch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from feedline.columns.chunks import Chunk, offset_groups, share_offsets
from feedline.columns.column import (
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    blank_column,
    flat_values,
    row_bytes,
)
from feedline.tables import keys
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.gather import Gather

# The most that the columns of `other` may take when they are laid out by key.
BY_KEY_BYTES = 32 << 20


class Joined(Table):
    """The columns of `source`, and those of the row of `other` whose `key` equals `on`.

    `origins` has the name in `other` of each added column. An absent key gives the row `filling`.
    """

    def __init__(
        self,
        source: Table,
        on: str,
        other: Table,
        key: str,
        origins: dict[str, str],
        filling: Chunk | None,
    ) -> None:
        self.source, self.on, self.other, self.key = source, on, other, key
        self.origins = origins
        self.filling = filling
        self.key_type = source.schema[on]
        axes = source.schema[on].shape
        self.schema = dict(source.schema) | {
            name: _with_axes(other.schema[origin], axes) for name, origin in origins.items()
        }
        self.rows = source.rows
        self.depth = max(source.depth, other.depth) + 1

    @cached_property
    def numbers(self) -> keys.KeyNumbers:
        return rows_by_key(self.other, self.key)

    @cached_property
    def _by_key(self) -> Table:
        """Narrow columns with each value at its key's place, so that a key needs no lookup."""
        kinds = self.source.schema[self.on], self.other.schema[self.key]
        whole = all(kind.dtype.kind in "iu" for kind in kinds)
        if self.filling is not None or not (whole and 0 < self.other.rows <= BY_KEY_BYTES // 8):
            return Chunked([{}])
        places = self.other.single_values(self.key, "join")
        count, room, spread = int(places.max()) + 1, BY_KEY_BYTES, {}
        for name in self.origins.values() if places.min() >= 0 else ():
            size = row_bytes(kind := self.other.schema[name])
            if size and size <= 8 and count * size <= room:
                room -= count * size
                spread[name] = blank_column(kind, count)
                spread[name][places] = self.other.column(name)
        return Chunked([spread])

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        added = {name: self.origins[name] for name in names if name in self.origins}
        if not added:
            return self.source.take_batches(rows, cuts, names)
        own = tuple(dict.fromkeys([*(name for name in names if name not in added), self.on]))
        batches = []
        for batch in self.source.take_batches(rows, cuts, own):
            on = batch[self.on]
            found = self._look_up(flat_values(on), tuple(added.values()))
            batch |= {name: _shaped_like(on, found[origin]) for name, origin in added.items()}
            batches.append({name: batch[name] for name in names})
        return batches

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        if self.origins.keys().isdisjoint(names):
            return self.source.read(start, stop, names)
        return super().read(start, stop, names)

    def expect(self, start: int, stop: int) -> None:
        self.source.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        self.source.release(start, stop)

    def _look_up(self, wanted: Column, names: Sequence[str]) -> Chunk:
        if all(name in self._by_key.schema for name in names):
            return self._by_key.take(wanted.astype(np.int64, copy=False), names)
        rows, absent = self.numbers.find(wanted, self.on, self.key_type)
        if not absent:
            return self.other.take(rows, names)
        assert self.filling is not None
        present = rows >= 0
        found = self.other.take(rows[present], names)
        filling = {name: self.filling[name] for name in names}
        share_offsets(filling, offset_groups([found], names))
        return Gather([filling, found]).take(np.cumsum(present, dtype=np.int64) * present)

    def __getstate__(self) -> dict[str, object]:
        return {n: value for n, value in self.__dict__.items() if n not in ("numbers", "_by_key")}


def rows_by_key(other: Table, key: str) -> keys.KeyNumbers:
    """The row of `other` for each key."""
    numbers = keys.KeyNumbers(other.schema[key], other.rows)
    for rows, piece in keys.pieces_of(other, key, "join"):
        found = np.empty(len(piece), np.uint32)
        numbers.add(piece, found)
        if len(numbers) < rows.stop:
            repeat = int((found != np.arange(rows.start, rows.stop)).argmax())
            raise ValueError(
                f"join needs one row a key, but the other data has {shown(piece, repeat)} in "
                f'"{key}" more than once. Keep one such row, or gather them with '
                f'other.group_by("{key}").'
            )
    return numbers


def filling_for(kind: ColumnType) -> Column | None:
    """One row that stands for an absent one, or None if the type has no such value."""
    if kind.ragged or kind.text:
        return blank_column(kind, 1)
    value = {"f": np.nan, "i": -1, "M": "NaT", "m": "NaT"}.get(kind.dtype.kind)
    return None if value is None else np.full((1, *kind.shape), value, kind.dtype)


def shown(values: Column, place: int) -> str:
    return str(values[place]) if isinstance(values, np.ndarray) else repr(values[place].as_py())


def _with_axes(kind: ColumnType, axes: tuple[int | None, ...]) -> ColumnType:
    # Only an array can lie under a fixed axis.
    outer = axes if row_bytes(kind) is not None else (None,) * len(axes)
    return replace(kind, shape=(*outer, *kind.shape))


def _shaped_like(on: Column, found: Column) -> Column:
    """`found`, which has one row for each of `on`'s values, under the axes of `on`."""
    if isinstance(on, Ragged):
        return Ragged(_shaped_like(on.values, found), on.offsets)
    if not isinstance(on, np.ndarray) or on.ndim == 1:
        return found
    if isinstance(found, np.ndarray):
        return found.reshape(*on.shape, *found.shape[1:])
    for axis in range(on.ndim - 1, 0, -1):
        found = Ragged.from_lengths(found, np.full(on.shape[:axis], on.shape[axis]).ravel())
    return found
