"""One row for each group of another table's rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk
from feedline.columns.column import (
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    expand_ranges,
    offsets_from,
)
from feedline.tables.base import Table
from feedline.tables.views import run_around


class Grouped(Table):
    """A table with one row for each key, whose other columns list the group's members."""

    def __init__(self, parent: Table, key: str, sort_by: str | None) -> None:
        groups = group_numbers(parent, key)
        self._parent = parent
        self._key = key
        self._offsets = offsets_from(np.bincount(groups))
        if sort_by is None:
            self._members = np.argsort(groups, kind="stable")
        else:
            self._members = np.lexsort(
                (_sortable(parent.single_values(sort_by, "sort_by")), groups)
            )
        self.rows = len(self._offsets) - 1
        self.schema = {
            name: kind if name == key else ColumnType(kind.dtype, (None, *kind.shape))
            for name, kind in parent.schema.items()
        }

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        starts = self._offsets[rows]
        places, offsets = expand_ranges(starts, self._offsets[rows + 1] - starts)
        members = self._parent.take(self._members[places], [n for n in names if n != self._key])
        taken = {name: Ragged(column, offsets) for name, column in members.items()}
        if self._key in names:
            taken |= self._parent.take(self._members[starts], [self._key])
        return {name: taken[name] for name in names}

    def expect(self, start: int, stop: int) -> None:
        if rows := self._extent(start, stop):
            self._parent.expect(rows.start, rows.stop)

    def release(self, start: int, stop: int) -> None:
        if rows := self._extent(start, stop):
            self._parent.release(rows.start, rows.stop)

    def _extent(self, start: int, stop: int) -> range:
        return run_around(self._members[self._offsets[start] : self._offsets[stop]])


def group_numbers(table: Table, key: str) -> Int64Array:
    """For each row, its group's number, counted in order of first appearance."""
    column = table.single_values(key, "grouping")
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        # Arrow compares bits, which tell -0.0 from 0.0 and one NaN from another.
        column = np.where(np.isnan(column), np.nan, column.astype(np.float64) + 0.0)
    elif isinstance(column, np.ndarray) and column.dtype.kind in "Mm":
        column = column.view(np.int64)
    keys = column if isinstance(column, pa.Array) else pa.array(column)
    return keys.dictionary_encode().indices.to_numpy().astype(np.int64)


def _sortable(column: Column) -> Column:
    if not isinstance(column, pa.Array):
        return column
    import pyarrow.compute as pc

    return pc.rank(column, tiebreaker="dense").to_numpy()
