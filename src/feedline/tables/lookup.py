"""Columns of another table, looked up by key for each batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from feedline.columns.chunks import Chunk, offset_groups, share_offsets
from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    blank_column,
    flat_values,
    row_bytes,
    take_column,
)
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.gather import Gather
from feedline.tables.kept import kept_with
from feedline.tables.keys import KeyNumbers, missing_keys
from feedline.tables.names import as_argument

# The most that the columns of `other` may take when they are laid out by key.
BY_KEY_BYTES = 32 << 20


class KeyedRows:
    """The row of a table for each value of its column `key`. It is kept with that table."""

    def __init__(self, table: Table, key: str) -> None:
        keys, kind = table.single_values(key, "join"), table.schema[key]
        has_key = ~missing_keys(keys, kind)
        self._rows = None if has_key.all() else np.flatnonzero(has_key)
        keys = keys if self._rows is None else take_column(keys, self._rows)
        self._numbers, numbers = KeyNumbers(kind, len(keys)), np.empty(len(keys), np.uint32)
        self._numbers.add(keys, numbers)
        if len(self._numbers) < len(keys):
            repeat = (numbers != np.arange(len(keys))).argmax()
            raise repeated_key(table, [key], int(np.flatnonzero(has_key)[repeat]))
        small = (
            kind.dtype.kind in "iu" and len(keys) and 0 <= keys.min() <= keys.max() < BY_KEY_BYTES
        )
        self._small_keys = keys if small else None

    @staticmethod
    def of(table: Table, key: str) -> KeyedRows:
        return kept_with(table, ("keys", key), lambda: KeyedRows(table, key))

    def find(self, keys: Column, name: str, kind: ColumnType) -> tuple[Int64Array, int]:
        """The row for each of `keys`, or -1, and how many have none."""
        rows, absent = self._numbers.find(keys, name, kind)
        if self._rows is not None and len(self._rows):
            rows = np.where(rows < 0, -1, self._rows[rows])
        return rows, absent

    def by_key(self, table: Table, names: Iterable[str]) -> Table:
        """Narrow columns with each value at its key's place, so that a key needs no look-up."""
        if self._small_keys is None:
            return Chunked([{}])
        count, room, spread = int(self._small_keys.max()) + 1, BY_KEY_BYTES, {}
        for name in names:
            size = row_bytes(kind := table.schema[name])
            if size and size <= 8 and count * size <= room:
                room -= count * size
                values = table.column(name)
                spread[name] = blank_column(kind, count)
                spread[name][self._small_keys] = (
                    values if self._rows is None else values[self._rows]
                )
        return Chunked([spread])


class OtherColumns:
    """The columns that a join adds. `names` has the name in `table` of each.

    An absent key gives the row `filling`, and cannot occur without one.
    """

    def __init__(self, table: Table, names: dict[str, str], filling: Chunk | None) -> None:
        self.table, self.names, self.filling = table, names, filling

    def take(self, rows: Int64Array, names: Sequence[str], *, all_found: bool) -> Chunk:
        """The columns `names` of `table` at `rows`, where -1 stands for an absent key."""
        if all_found:
            return self.table.take(rows, names)
        assert self.filling is not None
        filling = {name: self.filling[name] for name in names}
        if self.table.rows and all(isinstance(row, np.ndarray) for row in filling.values()):
            found, absent = self.table.take(np.maximum(rows, 0), names), np.flatnonzero(rows < 0)
            for name in names:
                found[name][absent] = filling[name]
            return found
        present = rows >= 0
        found = self.table.take(rows[present], names)
        share_offsets(filling, offset_groups([found], names))
        return Gather([filling, found]).take(np.cumsum(present, dtype=np.int64) * present)


class Matched(Table):
    """The other side's columns at `matches["rows"]`: one of its rows, or -1, for each row."""

    def __init__(self, other: OtherColumns, matches: dict[str, Array]) -> None:
        self._other, self._matches = other, matches
        self.schema = {name: other.table.schema[own] for name, own in other.names.items()}
        self.rows = len(matches["rows"])
        self.depth = other.table.depth + 1

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        matches, theirs = self._matches["rows"].take(rows).astype(np.int64), self._other.names
        if self._other.filling is None:  # A filter above drops such rows, but may read them first.
            matches = matches.clip(0)
        all_found = matches.min(initial=0) >= 0
        found = self._other.take(matches, [theirs[name] for name in names], all_found=all_found)
        return {name: found[theirs[name]] for name in names}


class Joined(Table):
    """The columns of `source`, and those of the row of `other` whose `key` equals `on`.

    `on_type` is the type of `on`, with what it means.
    """

    def __init__(
        self, source: Table, on: str, on_type: ColumnType, other: OtherColumns, key: str
    ) -> None:
        self.source, self.on, self.other, self.key = source, on, other, key
        self._on_type = on_type
        self.schema = dict(source.schema) | {
            name: _with_axes(other.table.schema[own], on_type.shape)
            for name, own in other.names.items()
        }
        self.rows = source.rows
        self.depth = max(source.depth, other.table.depth) + 1
        self.from_sorted_store = source.from_sorted_store

    def find(self, keys: Column) -> tuple[Int64Array, int]:
        return KeyedRows.of(self.other.table, self.key).find(keys, self.on, self._on_type)

    @cached_property
    def _by_key(self) -> Table:
        if self.other.filling is not None or self._on_type.dtype.kind not in "iu":
            return Chunked([{}])
        table, names = self.other.table, self.other.names.values()
        keyed = KeyedRows.of(table, self.key)
        return kept_with(table, ("by key", self.key), lambda: keyed.by_key(table, names))

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        added = {name: self.other.names[name] for name in names if name in self.other.names}
        if not added:
            return self.source.take_batches(rows, cuts, names)
        own = tuple(dict.fromkeys([*(name for name in names if name not in added), self.on]))
        batches = []
        for batch in self.source.take_batches(rows, cuts, own):
            on = batch[self.on]
            found = self._look_up(flat_values(on), tuple(added.values()))
            batch |= {name: _shaped_like(on, found[theirs]) for name, theirs in added.items()}
            batches.append({name: batch[name] for name in names})
        return batches

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        if self.other.names.keys().isdisjoint(names):
            return self.source.read(start, stop, names)
        return super().read(start, stop, names)

    def expect(self, start: int, stop: int) -> None:
        self.source.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        self.source.release(start, stop)

    def _look_up(self, wanted: Column, names: Sequence[str]) -> Chunk:
        if all(name in self._by_key.schema for name in names):
            return self._by_key.take(wanted.astype(np.int64, copy=False), names)
        rows, absent = self.find(wanted)
        return self.other.take(rows, names, all_found=not absent)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in self.__dict__.items() if name != "_by_key"}


def repeated_key(table: Table, keys: Sequence[str], row: int) -> ValueError:
    return ValueError(
        f"join needs one row a key, but the other data has {shown_row(table, keys, row)} in "
        f"{as_argument(keys)} more than once. Keep one such row, choose one by time with as_of=, "
        f"or gather them with other.group_by({as_argument(keys)})."
    )


def shown_row(table: Table, names: Sequence[str], row: int) -> str:
    columns = table.take(np.array([row], np.int64), names).values()
    return ", ".join(shown(flat_values(column), 0) for column in columns)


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
