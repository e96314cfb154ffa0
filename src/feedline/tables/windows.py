"""Each row of a table as the windows that cover one of its ragged columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import (
    Array,
    Int64Array,
    Ragged,
    as_ragged,
    expand_ranges,
    offsets_from,
)
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import printable
from feedline.tables.base import Table
from feedline.tables.budget import spend
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Beside
from feedline.tables.flattening import SOURCE_DEPTH, flattened, owner_of
from feedline.tables.grouped import Grouped
from feedline.tables.keys import missing_keys, value_numbers
from feedline.tables.lineage import whole_groups, with_lineage
from feedline.tables.views import View
from feedline.tables.writes import with_writes, writes_of


class RaggedEntries(NamedTuple):
    """The entries of a ragged column as the rows of `table`, and where each row's lie there."""

    table: Table
    firsts: Int64Array
    lengths: Int64Array


class Repeated(View):
    """A view in which each row of the parent stands `counts` times."""

    def __init__(self, parent: Table, counts: Int64Array) -> None:
        self.starts = offsets_from(counts)
        super().__init__(parent, int(self.starts[-1]))

    def locate(self, positions: Int64Array) -> Int64Array:
        return self.starts.searchsorted(positions, side="right") - 1

    def choice(self) -> list[Array]:
        return [self.starts]


class Windows(Table):
    """The columns `names`, whose rows have equal lengths, cut into the windows of `repeated`."""

    def __init__(self, repeated: Repeated, names: Sequence[str], length: int, stride: int) -> None:
        self._repeated, self._length, self._stride = repeated, length, stride
        kinds = {name: repeated.schema[name] for name in names}
        self.schema = {n: replace(kind, shape=(None, *kind.shape[1:])) for n, kind in kinds.items()}
        self.rows = repeated.rows
        self.appended_at, self.mixed_writes = repeated.appended_at, repeated.mixed_writes
        self.depth = repeated.depth + 1
        self._entries: dict[str, RaggedEntries] = {}

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        owners, taken, shared = self._repeated.locate(rows), {}, None
        later_windows = self._repeated.starts[owners + 1] - 1 - rows
        for name in names:
            if name not in self._entries:
                self._entries[name] = _entries_of(self._repeated.parent, name)
            entries = self._entries[name]
            ends = entries.lengths[owners] - later_windows * self._stride
            sizes = np.minimum(ends, self._length)
            spend(8 * int(sizes.sum()))
            places, offsets = expand_ranges(entries.firsts[owners] + ends - sizes, sizes)
            shared = offsets if shared is None else shared
            taken[name] = Ragged(entries.table.take(places, [name])[name], shared)
        return taken

    def entering_writes(self, entries: RaggedEntries) -> Array:
        """The write with which each window came: an append gives old groups more `entries`."""
        places, offsets = expand_ranges(entries.firsts, entries.lengths)
        writes = writes_of(entries.table)[places]
        groups = np.repeat(np.arange(len(entries.lengths)), entries.lengths)
        in_order = writes[np.lexsort([writes, groups])]
        owners = self._repeated.locate(np.arange(self.rows))
        earlier = np.arange(self.rows) - self._repeated.starts[owners]
        # A window is needed from the first entry that the earlier ones cannot cover.
        covered = np.where(earlier, self._length + (earlier - 1) * self._stride, 0)
        own = np.maximum(writes_of(self._repeated), in_order[offsets[owners] + covered])
        return own + self.mixed_writes() % 1 if self.mixed_writes else own

    def expect(self, start: int, stop: int) -> None:
        self._repeated.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        self._repeated.release(start, stop)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_entries": {}}


def windowed(table: Table, column: str, length: int, stride: int | None) -> Table:
    length = whole_number("length", length, least=1, most=2**62)
    stride = length if stride is None else whole_number("stride", stride, least=1, most=length)
    table.known([column])
    if not (kind := table.schema[column]).shape:
        raise ValueError(
            f'windows needs a ragged column, but "{printable(column)}" is {kind!r}. Gather a log '
            "into sequences with group_by."
        )
    table, lengths = flattened(table, SOURCE_DEPTH), _lengths(table, column)
    counts = (lengths > 0) - np.minimum(length - lengths, 0) // stride
    repeated = Repeated(table, counts)
    # Lists that happen to have one length have a fixed axis, and so have the lists beside them.
    lists = (n for n, own in table.schema.items() if own.shape[:1] in [(None,), kind.shape[:1]])
    alike = [n for n in lists if n == column or np.array_equal(_lengths(table, n), lengths)]
    cut = Windows(repeated, alike, length, stride)
    schema = {**repeated.schema, **cut.schema}
    tied = [n for n in schema if schema[n].meaning.linked or (stride < length and n in alike)]
    if tied and counts.max(initial=0) > 1:
        together = whole_groups(_keys_of_rows(table))
        for name in tied:
            schema[name] = with_lineage(schema[name], [*schema[name].meaning.lineage, together])
    result = Beside(dict.fromkeys(schema, repeated) | dict.fromkeys(alike, cut), cut.rows, schema)
    entries = _entries_at_hand(table, column) if table.has_grown else None
    if entries and entries.table.has_grown:
        return with_writes(result, partial(cut.entering_writes, entries))
    return result


def _keys_of_rows(table: Table) -> list[str]:
    """Columns that tell the rows apart: one if one will do, and otherwise all that can be keys."""
    names = []
    for name, kind in table.schema.items():
        if not kind.shape and not missing_keys(table.column(name), kind).any():
            if value_numbers(table, [name], "windows")[1] == table.rows:
                return [name]
            names.append(name)
    return names


def _lengths(table: Table, name: str) -> Int64Array:
    if entries := _entries_at_hand(table, name):
        return entries.lengths
    return np.concatenate([[], *(as_ragged(c[name]).lengths for c in table.chunks([name]))]).astype(
        np.int64
    )


def _entries_of(table: Table, name: str) -> RaggedEntries:
    """Entries are taken by themselves, or each window of a long row would gather all of it."""
    return _entries_at_hand(table, name) or _entries_in(table, name)


def _entries_at_hand(table: Table, name: str) -> RaggedEntries | None:
    """The entries, where they can be had without a copy."""
    owner = owner_of(table, name)
    if isinstance(owner, Grouped):
        return RaggedEntries(owner.members, owner.offsets[:-1], np.diff(owner.offsets))
    if owner.flat_chunks() is not None:
        return _entries_in(owner, name)
    if isinstance(owner, View) and (below := _entries_at_hand(owner.parent, name)):
        rows = owner.locate(np.arange(owner.rows))
        return RaggedEntries(below.table, below.firsts[rows], below.lengths[rows])
    return None


def _entries_in(table: Table, name: str) -> RaggedEntries:
    parts = [chunk[name] for chunk in table.chunks([name])] or [table.column(name)]
    columns = list(map(as_ragged, parts))
    lengths = np.concatenate([column.lengths for column in columns])
    values = Chunked([{name: column.values} for column in columns])
    return RaggedEntries(values, offsets_from(lengths)[:-1], lengths)
