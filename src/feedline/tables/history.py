"""For each row, the earlier values of its group, as a span of one sorted index."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from feedline._native import views as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, ColumnType, Int64Array, Ragged, row_bytes
from feedline.columns.meaning import Lineage
from feedline.runtime.arguments import whole_number
from feedline.tables import keys
from feedline.tables.base import Table
from feedline.tables.combined import with_added
from feedline.tables.flattening import shallow_source
from feedline.tables.gather import SpanGather
from feedline.tables.lineage import built_on, with_lineage
from feedline.tables.names import check_new_names, checked_prefix, column_names
from feedline.tables.times import check_data_order, times_of

# A row's span takes 8 bytes and its place in the index 4. Columns of up to this many bytes in all
# are also kept in the index's order, so that a history is one run of memory.
SORTED_BYTES = 20


class Histories(Table):
    """A table of ragged columns whose rows list rows of `source`: spans of an index."""

    def __init__(self, source: Table, prefix: str, places: Array, count: int, spans: Array) -> None:
        """`places` has each row's place among the `count` of the index, or else `count`."""
        self.source = source
        self.origins = {prefix + name: name for name in source.schema}
        self.schema = {
            prefix + name: replace(kind, shape=(None, *kind.shape))
            for name, kind in source.schema.items()
        }
        self.rows = source.rows
        self.depth = source.depth + 1
        self._spans = spans
        self._sorted: dict[str, Array] = {}
        room = SORTED_BYTES
        for name, origin in self.origins.items():
            if 0 < (size := row_bytes(source.schema[origin]) or 0) <= room:
                room -= size
                kind, chunks = source.schema[origin], source.chunks([origin])
                self._sorted[name] = _placed((c[origin] for c in chunks), kind, places, count)
        self._index = None
        if len(self._sorted) < len(self.schema):
            rows = np.arange(self.rows, dtype=np.uint32)
            self._index = _placed([rows], ColumnType(rows.dtype, ()), places, count)
        self._gathers: dict[tuple[str, ...], SpanGather] = {}

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        at_hand = [name for name in names if name in self._sorted]
        distant = {name: self.origins[name] for name in names if name not in self._sorted}
        if (key := tuple(names)) not in self._gathers:
            arrays: list[Any] = [self._sorted[name] for name in at_hand]
            self._gathers[key] = SpanGather(self._spans, arrays + [self._index] * bool(distant))
        batches = []
        for offsets, *arrays in self._gathers[key].take_batches(rows, cuts):
            values = dict(zip(at_hand, arrays, strict=False))
            if distant:
                taken = self.source.take(arrays[-1].astype(np.int64), tuple(distant.values()))
                values |= {name: taken[origin] for name, origin in distant.items()}
            batches.append({name: Ragged(values[name], offsets) for name in names})
        return batches

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_gathers": {}}


def with_history(
    table: Table,
    columns: str | Iterable[str],
    by: str,
    time: str | Literal[False] | None,
    length: int | None,
    where: str | npt.ArrayLike | None,
    prefix: str,
) -> Table:
    names = column_names(table, columns, "with_history")
    prefix = checked_prefix(prefix)
    check_new_names(table, (prefix + name for name in names), "with_history")
    most = keys.MOST_ROWS
    if length is not None:
        most = min(most, whole_number("length", length, least=1))
    enters = _entering(table, where)
    made = Lineage(column_names(table, by, "by="), time or None)
    # The kernel turns groups into places, and times into spans.
    places = keys.groups_of(table, made.by, "with_history")
    if time is None:
        check_data_order(table, made.by, places, "with_history")
    spans = times_of(table, time, "with_history") if time else np.empty(table.rows, np.int64)
    count = native.find_histories(places, spans, bool(time), enters, most)
    histories = Histories(
        shallow_source(table, names), prefix, places, count, spans.view(np.uint32)
    )
    choosers = (*made.columns, where) if isinstance(where, str) else made.columns
    written = {
        name: with_lineage(kind, built_on(made, table.schema, [histories.origins[name], *choosers]))
        for name, kind in histories.schema.items()
    }
    return with_added(table, histories, written)


def _entering(table: Table, where: Any) -> Array:
    """The mask that `where` stands for, or an empty one for all rows."""
    if where is None:
        return np.empty(0, bool)
    given = table.single_values(where, "where=") if isinstance(where, str) else where
    mask = np.asarray(np.ma.filled(given, False))
    if mask.shape != (table.rows,) or (mask.size and mask.dtype != bool):
        raise ValueError(
            f"where must be {table.rows} booleans, one a row, or the name of such a column, not "
            f'{mask.dtype} of shape {mask.shape}. Compare, as in where=data["label"] > 0.'
        )
    return np.ascontiguousarray(mask, bool)


def _placed(parts: Iterable[Any], kind: ColumnType, places: Array, count: int) -> Array:
    """A column that comes in `parts`, with each row at its place."""
    placed, start = np.empty((count + 1, *filter(None, kind.shape)), kind.dtype), 0
    for part in parts:
        for first in range(0, len(part), keys.PIECE_ROWS):  # NumPy would widen all places at once
            piece = part[first : first + keys.PIECE_ROWS]
            placed[places[start : (start := start + len(piece))].astype(np.intp)] = piece
    return placed[:count]
