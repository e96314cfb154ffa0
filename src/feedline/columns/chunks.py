"""Chunks: named columns of the same rows.

Ragged columns with equal rows, such as `ids` and `values`, hold the very same offsets object.
The functions here keep that, and gather uses it to read those offsets once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from feedline.columns.column import (
    Column,
    ColumnType,
    Ragged,
    blank_column,
    join_columns,
    row_count,
    slice_column,
    type_of,
)
from feedline.columns.meaning import PLAIN, Lineage, Meaning, Meanings, merged_meaning
from feedline.runtime.errors import printable

Chunk: TypeAlias = dict[str, Column]
Schema: TypeAlias = Mapping[str, ColumnType]


def schema_of(chunk: Chunk) -> dict[str, ColumnType]:
    return {name: type_of(column) for name, column in chunk.items()}


def meanings_of(schema: Schema) -> dict[str, Meaning]:
    """What each column of `schema` means, leaving out the plain ones."""
    return {name: kind.meaning for name, kind in schema.items() if kind.meaning != PLAIN}


def with_meanings(schema: Schema, meanings: Meanings) -> dict[str, ColumnType]:
    """`schema`, with the columns that `meanings` names given those meanings."""
    return {
        name: replace(kind, meaning=meanings[name]) if name in meanings else kind
        for name, kind in schema.items()
    }


def merged_meanings(first: Meanings, second: Meanings) -> dict[str, Meaning]:
    """What columns mean once they hold both sets of rows. Raises where the rows do not mix."""
    return {
        name: merged_meaning(name, first.get(name, PLAIN), second.get(name, PLAIN))
        for name in {**first, **second}
    }


def out_of_order(meanings: Meanings) -> dict[str, Meaning]:
    """`meanings` after rows were shuffled, or put behind others: the data's order says nothing."""
    return {
        name: replace(meaning, lineage=tuple(map(_out_of_order, meaning.lineage)))
        for name, meaning in meanings.items()
    }


def _out_of_order(lineage: Lineage) -> Lineage:
    return replace(lineage, in_order=False) if lineage.time is None else lineage


def with_written(schema: Schema, written: Schema) -> dict[str, ColumnType]:
    """`schema` with the columns `written` added or replaced.

    Whatever writes a column goes through here, so that a history notices the loss of its group or
    time column.
    """

    def after_write(lineage: Lineage) -> Lineage:
        lost = lineage.lost or next((name for name in lineage.columns if name in written), None)
        return replace(lineage, lost=lost)

    whole = {**schema, **written}
    meanings = {
        name: replace(kind.meaning, lineage=tuple(map(after_write, kind.meaning.lineage)))
        for name, kind in whole.items()
        if kind.meaning.lineage
    }
    return with_meanings(whole, meanings)


def describe_schema(schema: Schema) -> str:
    columns = (f"{printable(name)}: {kind!r}" for name, kind in schema.items())
    return ", ".join(columns) or "no columns"


def chunk_rows(chunk: Chunk) -> int:
    return row_count(next(iter(chunk.values()))) if chunk else 0


def chunk_bytes(chunk: Chunk) -> int:
    def size(column: Column) -> int:
        if isinstance(column, Ragged):
            return size(column.values) + column.offsets.nbytes
        return column.nbytes if not isinstance(column, pa.Array) or len(column) else 0

    return sum(map(size, chunk.values()))


def empty_chunk(schema: Schema) -> Chunk:
    return {name: blank_column(kind) for name, kind in schema.items()}


def offset_groups(chunks: Sequence[Chunk], names: Iterable[str]) -> list[list[str]]:
    """The ragged columns among `names`, grouped where they share their offsets in every chunk."""
    groups: dict[tuple[int, ...], list[str]] = {}
    for name in names:
        if isinstance(chunks[0][name], Ragged):
            groups.setdefault(tuple(id(chunk[name].offsets) for chunk in chunks), []).append(name)
    return list(groups.values())


def share_offsets(chunk: Chunk, groups: Iterable[Sequence[str]]) -> Chunk:
    """Give the columns of each group, whose offsets are equal, one offsets object. In place."""
    for first, *others in groups:
        for name in others:
            chunk[name] = Ragged(chunk[name].values, chunk[first].offsets)
    return chunk


def share_equal_offsets(chunk: Chunk) -> Chunk:
    """Give ragged columns whose rows have equal lengths one offsets object. In place."""
    ragged = [name for name, column in chunk.items() if isinstance(column, Ragged)]
    groups: dict[bytes, list[str]] = {}
    for name in ragged if len(ragged) > 1 else ():
        groups.setdefault(chunk[name].offsets.tobytes(), []).append(name)
    return share_offsets(chunk, groups.values())


def map_rows(change: Callable[[Column], Column], chunk: Chunk) -> Chunk:
    """Apply the same choice of rows to each column."""
    changed = {name: change(column) for name, column in chunk.items()}
    return share_offsets(changed, offset_groups([chunk], chunk))


def slice_chunk(chunk: Chunk, start: int, stop: int) -> Chunk:
    """Rows `start` to `stop`, sharing their values with `chunk`."""
    return map_rows(lambda column: slice_column(column, start, stop), chunk)


def join_chunks(chunks: Sequence[Chunk]) -> Chunk:
    """A copy of one or more chunks of one schema, one after another."""
    joined = {name: join_columns([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return share_offsets(joined, offset_groups(chunks, joined))
