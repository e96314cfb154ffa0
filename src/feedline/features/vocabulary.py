"""Ids for the values that were seen often enough."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, cast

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
)
from feedline.features.base import Change, FittedStep, StepState
from feedline.features.ids import IdStep
from feedline.features.tokens import (
    Counts,
    bits_of,
    tokens_of,
    values_of,
)
from feedline.runtime.arguments import whole_number
from feedline.runtime.threads import map_in_order

MISSING, UNKNOWN, FIRST_ID = 1, 2, 3
# Fewer values than this are sorted sooner than threads start.
_WORTH_THREADS = 50_000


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

    def _blank(self, schema: Schema) -> StepState:
        blank = super()._blank(schema)
        unsigned = any(schema[name].dtype == np.uint64 for name in self._inputs)
        dtype = TEXT if blank.text else np.dtype(np.uint64 if unsigned else np.int64)
        table = _table_of([blank_column(ColumnType(dtype, ()))], [np.zeros(0, np.int64)])
        zeros = [0] * blank.field_count
        numbers = {"sizes": [FIRST_ID] * len(zeros), "missing": zeros, "unknown": zeros}
        return replace(blank, numbers=numbers, table=table)

    def _summary(self, start: StepState) -> Counts:
        return Counts(self._title, start.field_count, _value_dtype(start))

    def _learn(self, start: StepState, summary: Counts, threads: int) -> StepState:
        return self._grow(FittedStep(self, start), summary, threads)

    def _grow(self, earlier: FittedStep, summary: Counts, threads: int) -> StepState:
        most = min(self.max_size or 2**32, 2**32) - FIRST_ID
        before, known = entries_of(earlier.learned), cast(IdLookup, earlier.changes[0]).table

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
        return replace(earlier.learned, numbers=numbers, table=_table_of(values, counts))

    def _sizes(self, learned: StepState) -> Sequence[int]:
        return learned.numbers["sizes"]

    def _change(self, learned: StepState) -> Change:
        unsigned, title = _value_dtype(learned) == np.uint64, self._title
        known = tokens_of(title, values_of(learned.table["value"]))
        starts = offsets_from(np.array(self._sizes(learned)) - FIRST_ID)
        table = (native.TextIds if learned.text else native.NumberIds)(known, starts, not unsigned)

        def lookup(values: Column, ids: Array) -> None:
            table.find(tokens_of(title, values), ids)
            if not learned.text and unsigned != (values.dtype == np.uint64):
                # A negative number has the bits of a very large one.
                bits = bits_of(title, values)
                ids[bits < 0] = UNKNOWN
                ids[unsigned & (bits == -1)] = MISSING

        change = self._as_ids(lookup, self._sizes(learned))
        return IdLookup(change, table, np.dtype(self.dtype), not unsigned and not learned.shape)


@dataclass(frozen=True)
class IdLookup:
    """A vocabulary's change, and the native `table` behind it."""

    change: Change
    table: Any
    dtype: np.dtype[Any]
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


def entries_of(learned: StepState) -> list[FieldEntries]:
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


def saved_table(learned: StepState) -> Any:
    """The values and counts with their field and id, for other programs to read."""
    sizes = learned.numbers["sizes"]
    columns = {
        "field": np.repeat(np.arange(len(sizes), dtype=np.int32), np.array(sizes) - FIRST_ID),
        **{name: values_of(learned.table[name]) for name in ("value", "count")},
        "id": np.concatenate([np.arange(FIRST_ID, size, dtype=np.int64) for size in sizes]),
    }
    return pa.Table.from_batches([to_record_batch(columns)])


def _table_of(values: list[Column], counts: list[Int64Array]) -> Any:
    columns = {"value": join_columns(values), "count": np.concatenate(counts)}
    return pa.Table.from_batches([to_record_batch(columns)])


def _value_dtype(learned: StepState) -> np.dtype[Any]:
    unsigned = learned.table.schema.field("value").type == pa.uint64()
    return TEXT if learned.text else np.dtype(np.uint64 if unsigned else np.int64)
