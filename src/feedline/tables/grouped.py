"""A table's rows in sorted order, and one row for each group of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk
from feedline.columns.column import Column, Int64Array, Ragged, expand_ranges, offsets_from
from feedline.tables.base import Table
from feedline.tables.budget import spend
from feedline.tables.keys import groups_of
from feedline.tables.lineage import after_grouping
from feedline.tables.views import Listed, run_around


class Grouped(Table):
    """A table with one row for each key, whose other columns list the group's members."""

    def __init__(self, parent: Table, keys: Sequence[str], sort_by: Sequence[str]) -> None:
        groups = groups_of(parent, keys, "group_by")
        self._parent = parent
        self._keys = keys
        self.offsets = offsets_from(np.bincount(groups))
        self._members = np.lexsort((*_sort_keys(parent, sort_by), groups))
        self.rows = len(self.offsets) - 1
        self.schema = {
            name: kind if name in keys else replace(kind, shape=(None, *kind.shape))
            for name, kind in after_grouping(parent.schema, keys).items()
        }
        self.depth = parent.depth + 1
        # Groups are listed as they first appear, so those that an append brought come last.
        if parent.appended_at:
            first_rows = np.minimum.reduceat(self._members, self.offsets[:-1])
            self.appended_at = tuple(np.searchsorted(first_rows, parent.appended_at).tolist())

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        starts = self.offsets[rows]
        taken: Chunk = {}
        if listed := [name for name in names if name not in self._keys]:
            sizes = self.offsets[rows + 1] - starts
            spend(8 * int(sizes.sum()))
            places, offsets = expand_ranges(starts, sizes)
            members = self._parent.take(self._members[places], listed)
            taken = {name: Ragged(column, offsets) for name, column in members.items()}
        if keys := [name for name in names if name in self._keys]:
            taken |= self._parent.take(self._members[starts], keys)
        return {name: taken[name] for name in names}

    def members(self) -> Table:
        """The parent's rows, one group after another."""
        return Listed(self._parent, self._members)

    def expect(self, start: int, stop: int) -> None:
        if rows := self._extent(start, stop):
            self._parent.expect(rows.start, rows.stop)

    def release(self, start: int, stop: int) -> None:
        if rows := self._extent(start, stop):
            self._parent.release(rows.start, rows.stop)

    def _extent(self, start: int, stop: int) -> range:
        return run_around(self._members[self.offsets[start] : self.offsets[stop]])


def sorted_rows(table: Table, names: Sequence[str]) -> Int64Array:
    """The rows in rising order of the columns `names`. Ties keep their order."""
    return np.lexsort(_sort_keys(table, names))


def _sort_keys(table: Table, names: Sequence[str]) -> list[Column]:
    return [_sortable(table.single_values(name, "sort_by")) for name in reversed(names)]


def _sortable(column: Column) -> Column:
    if not isinstance(column, pa.Array):
        return column
    import pyarrow.compute as pc

    return pc.rank(column, tiebreaker="dense").to_numpy()
