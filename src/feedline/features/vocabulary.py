"""Ids for the values that were seen often enough."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import features as native
from feedline.columns.arrow import to_record_batch
from feedline.columns.chunks import Schema
from feedline.columns.column import (
    TEXT,
    Array,
    Column,
    ColumnType,
    Int64Array,
    blank_column,
    join_columns,
    offsets_from,
    text_bytes,
    type_of,
)
from feedline.columns.ids import FIRST_ID
from feedline.features.base import CATEGORIES, Change, StepState
from feedline.features.ids import IdStep
from feedline.features.tokens import Counts, bits_of, tokens_of, values_of
from feedline.runtime.arguments import whole_number
from feedline.runtime.threads import map_in_order

MISSING, UNKNOWN = 1, 2
# Fewer values than this are sorted sooner than threads start.
_WORTH_THREADS = 50_000


@dataclass(frozen=True, kw_only=True)
class Vocabulary(IdStep):
    """A step that replaces text or whole numbers by ids, with a vocabulary for each field.

    In each field 0 is padding, 1 missing and 2 unknown (out of vocabulary). The values follow by
    falling count, with ties by value, and text by its UTF-8 bytes. Each entry of a ragged column
    counts, so an event in ten histories counts ten times.

    NaN, empty text and -1 are missing, and 7 and 7.0 are one value. A real too large to tell whole
    numbers apart (past 2**24 as float32, 2**53 as float64) is an error.

    Args:
        column: The name of a column of text or whole numbers. A list of names gives equal values
            equal ids in all these columns, whatever their shapes. They hold all text or all
            numbers, and each then has one field.
        into: The name of a new column for the result. By default the result replaces `column`.
        shared: True adds each field's offset to its ids, for one embedding table. By default the
            ids count from 0 in each field.
        dtype: `"int64"`, or `"int32"`, which halves the size of a store.
        min_count: A value that the fit sees less often is unknown.
        max_size: The most ids of a field, the three reserved ones included. Rarer values are
            unknown.

    Examples:
        >>> import feedline as fl
        >>> from feedline.features import Pipeline
        >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
        >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
        >>> pipeline({"site": ["a", "b", "", "z"]})["site"].tolist()
        [4, 3, 1, 2]
    """

    min_count: int = 1
    max_size: int | None = None

    _takes = CATEGORIES
    _grows = _reserves = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("min_count", whole_number("min_count", self.min_count, least=1, most=2**62))
        if self.max_size is not None:
            self._set("max_size", whole_number("max_size", self.max_size, least=FIRST_ID))

    def _blank(self, schema: Schema) -> StepState:
        blank = super()._blank(schema)
        unsigned = any(schema[name].dtype == np.uint64 for name in self._inputs)
        dtype = TEXT if blank.first_input.text else np.dtype(np.uint64 if unsigned else np.int64)
        table = _table_of([blank_column(ColumnType(dtype, ()))], [np.zeros(0, np.int64)])
        zeros = [0] * self._field_count(blank)
        numbers = {"sizes": [FIRST_ID] * len(zeros), "missing": zeros, "unknown": zeros}
        return replace(blank, numbers=numbers, table=table)

    def _summary(self, state: StepState) -> Counts:
        return Counts(self._title, self._field_count(state), _value_dtype(state))

    def _learn(self, state: StepState, summary: Counts, threads: int) -> StepState:
        return self._grow(state, self._change(state), summary, threads)

    def _grow(self, state: StepState, change: IdLookup, summary: Counts, threads: int) -> StepState:
        most = min(self.max_size or 2**32, 2**32) - FIRST_ID
        before, known = entries_of(state), change.table

        def grown(field: int) -> tuple[Int64Array, FieldEntries]:
            """The counts of the old values, and the new entries."""
            old = before[field]
            counts, room = old.counts.copy(), most - len(old.counts)
            summary.withdraw(field, known, counts)
            missing, new = summary.totals(field)
            values, added = summary.ranked(field, self.min_count)
            unknown = old.unknown + new - int(added[:room].sum())
            return counts, FieldEntries(values[:room], added[:room], old.missing + missing, unknown)

        threads = threads if summary.distinct > _WORTH_THREADS else 1
        values, counts = [], []
        numbers: dict[str, list[int]] = {"sizes": [], "missing": [], "unknown": []}
        for old, (own, new) in zip(
            before, map_in_order(grown, range(len(before)), threads), strict=True
        ):
            values += [old.values, new.values]
            counts += [own, new.counts]
            numbers["sizes"].append(FIRST_ID + len(own) + len(new.counts))
            numbers["missing"].append(new.missing)
            numbers["unknown"].append(new.unknown)
        self._check_sizes(numbers["sizes"])
        return replace(state, numbers=numbers, table=_table_of(values, counts))

    def _hand_over(self, earlier: IdLookup, grown: IdLookup) -> None:
        grown.table.start_from(earlier.table)  # type: ignore[arg-type]

    def _learned_bytes(self, state: StepState) -> Iterator[bytes | memoryview]:
        for field in entries_of(state):
            yield from bytes_of(field.values)

    def _sizes(self, state: StepState) -> Sequence[int]:
        return state.numbers["sizes"]

    def _change(self, state: StepState) -> IdLookup:
        unsigned, title = _value_dtype(state) == np.uint64, self._title
        known, text = tokens_of(title, _stored(state, "value")), state.first_input.text
        starts = offsets_from(np.array(self._sizes(state)) - FIRST_ID)
        table = (native.TextIds if text else native.NumberIds)(known, starts, not unsigned)

        def lookup(values: Column, ids: Array) -> None:
            table.find(tokens_of(title, values), ids)
            if not text and unsigned != (values.dtype == np.uint64):
                # A negative number has the bits of a very large one.
                bits = bits_of(title, values)
                ids[bits < 0] = UNKNOWN
                ids[unsigned & (bits == -1)] = MISSING

        change = self._as_ids(lookup, self._sizes(state))
        takes_lists = not unsigned and not self._field_shape(state)
        return IdLookup(change, table, np.dtype(self.dtype), takes_lists)


@dataclass(frozen=True)
class IdLookup:
    """A vocabulary's change, and the native `table` behind it."""

    change: Change
    table: native.TextIds | native.NumberIds
    dtype: np.dtype[np.generic]
    # Whether `table.find_listed` gives the same ids from a request's list, with no column made.
    takes_lists: bool

    def __call__(self, values: Column) -> Array:
        return self.change(values)


class FieldEntries(NamedTuple):
    """One field's values and their counts in the order of their ids, and the other two counts."""

    values: Column
    counts: Int64Array
    missing: int
    unknown: int


def entries_of(state: StepState) -> list[FieldEntries]:
    """The entries of each field of a vocabulary, without a copy."""
    values, counts = _stored(state, "value"), _stored(state, "count")
    sizes = state.numbers["sizes"]
    bounds = pairwise(accumulate((size - FIRST_ID for size in sizes), initial=0))
    reserved = state.numbers["missing"], state.numbers["unknown"]
    return [
        FieldEntries(values[start:stop], counts[start:stop], missing, unknown)
        for (start, stop), missing, unknown in zip(bounds, *reserved, strict=True)
    ]


def bytes_of(values: Column) -> list[bytes | memoryview]:
    """The values of one field, for a hash."""
    count = len(values).to_bytes(8, "little")
    if not isinstance(values, pa.Array):
        return [count, values.data]
    characters, offsets = text_bytes(values)
    return [count, np.diff(offsets).data, characters[offsets[0] : offsets[-1]].data]


def saved_table(state: StepState) -> pa.Table:
    """The values and counts with their field and id, for other programs to read."""
    sizes = state.numbers["sizes"]
    columns = {
        "field": np.repeat(np.arange(len(sizes), dtype=np.int32), np.array(sizes) - FIRST_ID),
        **{name: _stored(state, name) for name in ("value", "count")},
        "id": np.concatenate([np.arange(FIRST_ID, size, dtype=np.int64) for size in sizes]),
    }
    return pa.Table.from_batches([to_record_batch(columns)])


def _table_of(values: list[Column], counts: list[Int64Array]) -> pa.Table:
    columns = {"value": join_columns(values), "count": np.concatenate(counts)}
    return pa.Table.from_batches([to_record_batch(columns)])


def _stored(state: StepState, name: str) -> Column:
    assert state.table is not None
    return values_of(state.table[name])


def _value_dtype(state: StepState) -> np.dtype[np.generic]:
    """Text, int64 or uint64."""
    return type_of(_stored(state, "value")).dtype
