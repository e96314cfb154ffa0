"""Ids for the values that were seen often enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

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
)
from feedline.features.base import Change, Learned
from feedline.features.ids import IdStep
from feedline.features.tokens import (
    Counts,
    add_table,
    bits_of,
    missing_value,
    new_dictionary,
    tokens_of,
    values_of,
)
from feedline.runtime.arguments import whole_number
from feedline.runtime.threads import map_in_order

MISSING, UNKNOWN, FIRST_ID = 1, 2, 3


@dataclass(frozen=True, kw_only=True)
class Vocabulary(IdStep):
    """A step that replaces text or whole numbers in `column` by ids, with a vocabulary per field.

    0 is padding, 1 missing and 2 unknown. The values seen at least `min_count` times follow, by
    falling count with ties by value, until the field has `max_size` ids, those three included.
    `shared=True` adds each field's offset, for one embedding table. `dtype` is int64 or int32.
    `into` names a new column for the ids. A list of columns is one field, whatever their shapes:
    equal values get equal ids in all of them.

    >>> import feedline as fl
    >>> from feedline.features import Pipeline
    >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
    >>> Pipeline([Vocabulary("site")]).fit(train)({"site": ["a", "b", "", "z"]})["site"].tolist()
    [4, 3, 1, 2]
    """

    min_count: int = 1
    max_size: int | None = None

    _takes_tokens = _grows = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("min_count", whole_number("min_count", self.min_count, least=1, most=2**62))
        if self.max_size is not None:
            self._set("max_size", whole_number("max_size", self.max_size, least=FIRST_ID))

    def _blank(self, schema: Schema) -> Learned:
        blank = super()._blank(schema)
        unsigned = any(schema[name].dtype == np.uint64 for name in self._inputs)
        dtype = TEXT if blank.text else np.dtype(np.uint64 if unsigned else np.int64)
        nothing = blank_column(ColumnType(dtype, ())), np.zeros(0, np.int64)
        return _with_entries(blank, [FieldEntries(*nothing, 0, 0)] * blank.field_count)

    def _summary(self, start: Learned) -> Counts:
        return Counts(self._title, start.field_count, _value_dtype(start))

    def _learn(self, start: Learned, summary: Counts, threads: int) -> Learned:
        most = min(self.max_size or 2**32, 2**32) - FIRST_ID
        before = entries_of(start)

        def grown(field: int) -> FieldEntries:
            old = before[field]
            counts = old.counts.copy()
            summary.withdraw(field, old.values, counts)
            missing, new = summary.totals(field)
            values, added = (a[: most - len(counts)] for a in summary.ranked(field, self.min_count))
            return FieldEntries(
                join_columns([old.values, values]),
                np.concatenate([counts, added]),
                old.missing + missing,
                old.unknown + new - int(added.sum()),
            )

        learned = _with_entries(start, list(map_in_order(grown, range(len(before)), threads)))
        self._check_sizes(self._sizes(learned))
        return learned

    def _sizes(self, learned: Learned) -> Sequence[int]:
        return learned.numbers["sizes"]

    def _change(self, learned: Learned) -> Change:
        dictionary = new_dictionary(learned.field_count, learned.text)
        add_table(dictionary, learned.field_count, learned.table, "id")
        dtype = _value_dtype(learned)
        unsigned, title = dtype == np.uint64, self._title
        gap = tokens_of(title, missing_value(dtype)), np.array([MISSING], np.int64)
        for field in range(0 if unsigned else learned.field_count):
            dictionary.add(field, *gap)

        def lookup(values: Column, ids: Array) -> None:
            dictionary.find(tokens_of(title, values), UNKNOWN, ids)
            if not learned.text and unsigned != (values.dtype == np.uint64):
                # A negative number has the bits of a very large one.
                bits = bits_of(title, values)
                ids[bits < 0] = UNKNOWN
                ids[unsigned & (bits == -1)] = MISSING

        plain = not unsigned and not learned.shape
        change = self._as_ids(lookup, self._sizes(learned))
        return ListLookup(change, dictionary.find_listed, np.dtype(self.dtype)) if plain else change


@dataclass(frozen=True)
class ListLookup:
    """A vocabulary's change, which can also take a request's list with no column made of it."""

    change: Change
    # Takes the list, UNKNOWN and an array of `dtype`, and says whether it could fill that.
    find_listed: Callable[[list[Any], int, Array], bool]
    dtype: np.dtype[Any]

    def __call__(self, values: Column) -> Array:
        return self.change(values)


class FieldEntries(NamedTuple):
    """One field's values and their counts in the order of their ids, and the other two counts."""

    values: Column
    counts: Int64Array
    missing: int
    unknown: int


def entries_of(learned: Learned) -> list[FieldEntries]:
    """Those of each field, without a copy."""
    values, counts = values_of(learned.table["value"]), values_of(learned.table["count"])
    sizes = learned.numbers["sizes"]
    bounds = pairwise(accumulate((size - FIRST_ID for size in sizes), initial=0))
    # Version 1 of the saved form did not count these.
    reserved = (learned.numbers.get(key, [0] * len(sizes)) for key in ("missing", "unknown"))
    return [
        FieldEntries(values[start:stop], counts[start:stop], missing, unknown)
        for (start, stop), missing, unknown in zip(bounds, *reserved, strict=True)
    ]


def _with_entries(learned: Learned, fields: list[FieldEntries]) -> Learned:
    values, counts, missing, unknown = map(list, zip(*fields, strict=True))
    sizes = [FIRST_ID + len(own) for own in counts]
    table = {
        "field": np.repeat(np.arange(len(sizes), dtype=np.int32), list(map(len, counts))),
        "value": join_columns(values),
        "count": np.concatenate(counts),
        "id": np.concatenate([np.arange(FIRST_ID, size, dtype=np.int64) for size in sizes]),
    }
    numbers = {"sizes": sizes, "missing": missing, "unknown": unknown}
    return replace(learned, numbers=numbers, table=pa.Table.from_batches([to_record_batch(table)]))


def _value_dtype(learned: Learned) -> np.dtype[Any]:
    unsigned = learned.table.schema.field("value").type == pa.uint64()
    return TEXT if learned.text else np.dtype(np.uint64 if unsigned else np.int64)
