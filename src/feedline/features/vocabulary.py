"""Ids for the values that were seen often enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from feedline.columns.column import Array, Column, ColumnType
from feedline.features.base import Learned
from feedline.features.ids import IdStep
from feedline.features.tokens import Counts, add_table, bits_of, new_dictionary, tokens_of
from feedline.runtime.arguments import whole_number

MISSING, UNKNOWN, FIRST_ID = 1, 2, 3


@dataclass(frozen=True, kw_only=True)
class Vocabulary(IdStep):
    """A step that replaces text or whole numbers in `column` by ids, with a vocabulary per field.

    0 is padding, 1 missing and 2 unknown. The values seen at least `min_count` times follow, by
    falling count with ties by value, until the field has `max_size` ids, those three included.
    `shared=True` adds each field's offset, for one embedding table. `dtype` is int64 or int32.

    >>> import feedline as fl
    >>> from feedline.features import Pipeline
    >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
    >>> Pipeline([Vocabulary("site")]).fit(train)({"site": ["a", "b", "", "z"]})["site"].tolist()
    [4, 3, 1, 2]
    """

    min_count: int = 1
    max_size: int | None = None

    _takes_text = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("min_count", whole_number("min_count", self.min_count, least=1, most=2**62))
        if self.max_size is not None:
            self._set("max_size", whole_number("max_size", self.max_size, least=FIRST_ID))

    def _summary(self, kind: ColumnType) -> Counts:
        return Counts(self.column, self._blank(kind).field_count, kind.dtype)

    def _learn(self, blank: Learned, summary: Counts, threads: int) -> Learned:
        most = min(self.max_size or 2**32, 2**32) - FIRST_ID
        batches = []
        for ranked in summary.ranked(self.min_count, threads):
            kept = ranked[:most]
            ids = np.arange(FIRST_ID, FIRST_ID + len(kept), dtype=np.int64)
            batches.append(kept.append_column("id", pa.array(ids)))
        sizes = [FIRST_ID + len(batch) for batch in batches]
        return replace(blank, numbers={"sizes": sizes}, table=pa.Table.from_batches(batches))

    def _sizes(self, learned: Learned) -> Sequence[int]:
        return learned.numbers["sizes"]

    def _lookup(self, learned: Learned) -> Callable[[Column, Array], None]:
        dictionary = new_dictionary(learned.field_count, learned.text)
        add_table(dictionary, learned.field_count, learned.table, "id")
        unsigned = learned.table.schema.field("value").type == pa.uint64()
        blank = pa.array([""], pa.large_string()) if learned.text else np.array([-1])
        for field in range(0 if unsigned else learned.field_count):
            dictionary.add(field, tokens_of(self.column, blank), np.array([MISSING], np.int64))

        def lookup(values: Column, ids: Array) -> None:
            dictionary.find(tokens_of(self.column, values), UNKNOWN, ids)
            if not learned.text and unsigned != (values.dtype == np.uint64):
                # A negative number has the bits of a very large one.
                bits = bits_of(self.column, values)
                ids[bits < 0] = UNKNOWN
                ids[unsigned & (bits == -1)] = MISSING

        return lookup
