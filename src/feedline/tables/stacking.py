"""Tables put one after another, with the types and meanings that hold the rows of all."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from feedline.columns.casting import cast_values
from feedline.columns.chunks import (
    Chunk,
    Schema,
    describe_schema,
    meanings_of,
    merged_meanings,
    with_meanings,
)
from feedline.columns.column import Column, Int64Array, Ragged, flat_values
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Stacked
from feedline.tables.kept import kept_with
from feedline.tables.lineage import reordered
from feedline.tables.raw_keys import refuse_raw

# A look-up of events asks each segment of a concat, so there are at most twice this many.
MOST_SEGMENTS = 4
# Within each list, a later dtype holds the values of the earlier ones.
WIDENINGS: list[list[np.dtype[np.generic]]] = [
    [np.dtype(np.float32), np.dtype(np.float64)],
    *([np.dtype(f"{kind}8[{unit}]") for unit in ("s", "ms", "us", "ns")] for kind in "Mm"),
]


class Widened(Table):
    """A table that gives the columns of another in the wider dtypes of `schema`."""

    def __init__(self, parent: Table, schema: Schema) -> None:
        self._parent = parent
        self.schema = schema
        self.rows = parent.rows
        self.depth = parent.depth + 1
        for name, kind in schema.items():
            if kind.dtype.kind in "Mm" and kind != parent.schema[name]:
                _check_range(parent, name, kind.dtype)

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        taken = self._parent.take(rows, names)
        changed = (name for name in names if self.schema[name] != self._parent.schema[name])
        return taken | {name: _cast(taken[name], self.schema[name].dtype) for name in changed}

    def expect(self, start: int, stop: int) -> None:
        self._parent.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        self._parent.release(start, stop)


def _cast(column: Column, dtype: np.dtype[np.generic]) -> Column:
    if isinstance(column, Ragged):
        return Ragged(_cast(column.values, dtype), column.offsets)
    return column.astype(dtype)


def _check_range(table: Table, name: str, dtype: np.dtype[np.generic]) -> None:
    """A finer unit spans fewer years, and NumPy would wrap the others around."""
    for chunk in table.stream([name]):
        times = flat_values(chunk[name])
        if (beyond := times[np.isnat(cast_values(times, dtype)) & ~np.isnat(times)]).size:
            raise ValueError(
                f'"{name}" has {beyond[0]}, which the {dtype} of another dataset cannot hold. Give '
                "that one a coarser unit with with_columns."
            )


def _widened(tables: Sequence[Table]) -> list[Table]:
    found = {column for table in tables for column in table.schema.items()}

    def widest(table: Table) -> Table:
        schema = dict(table.schema)
        for name, kind in table.schema.items():
            for dtype in next((dtypes for dtypes in WIDENINGS if kind.dtype in dtypes), []):
                if (name, wider := replace(kind, dtype=dtype)) in found:
                    schema[name] = wider
        return table if schema == table.schema else Widened(table, schema)

    return [widest(table) for table in tables]


def stack(tables: Sequence[Table]) -> Table:
    """`tables` one after another. One without rows and columns fits any schema."""
    tables = [table for table in tables if table.rows or table.schema] or tables
    whole = _stacked(tables)
    first, *later = tables
    if len(first.segments) > MOST_SEGMENTS:  # A copy has the same rows, but no segments.
        first = kept_with(tables[0], "one segment", lambda: copy.copy(tables[0]))
    later = later if len(later) < MOST_SEGMENTS else [_stacked(later)]
    whole.segments = tuple(part for part in (*(first.segments or [first]), *later) if part.rows)
    return whole


def _stacked(tables: Sequence[Table]) -> Table:
    tables = _widened(tables)
    for number, table in enumerate(tables):
        if table.schema != tables[0].schema:
            raise ValueError(
                f"dataset {number} has ({describe_schema(table.schema)}), but the first has "
                f"({describe_schema(tables[0].schema)}). Make them agree with select or "
                "with_columns."
            )
    meanings = reduce(merged_meanings, (meanings_of(table.schema) for table in tables))
    for table, (name, meaning) in product(tables, meanings.items()):
        refuse_raw(table, name, meaning.ids)
    schema: Schema = with_meanings(tables[0].schema, meanings)
    if sum(table.rows > 0 for table in tables) > 1:
        schema = reordered(schema)
    if all(type(table) is Chunked for table in tables):
        chunks = [chunk for table in tables for chunk in table.flat_chunks() or ()]
        return Chunked(chunks, meanings_of(schema))
    return Stacked([p for t in tables for p in (t.parts if type(t) is Stacked else [t])], schema)
