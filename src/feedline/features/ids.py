"""What the steps that give ids share: their dtype, and one table for all fields or one each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from feedline.columns.column import Array, Column
from feedline.features.base import Change, Learned, Step
from feedline.fields import Fields, PositionalFields
from feedline.runtime.arguments import boolean, one_of


@dataclass(frozen=True, kw_only=True)
class IdStep(Step):
    """A step that gives ids: from 0 in each field, or with `shared` in one range for all."""

    shared: bool = False
    dtype: str = "int64"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("shared", boolean("shared", self.shared))
        named = np.dtype(self.dtype).name if isinstance(self.dtype, np.dtype | type) else self.dtype
        self._set("dtype", one_of("dtype", named, ("int32", "int64")))

    @property
    def _tells_fields_apart(self) -> bool:
        return self.shared

    def _sizes(self, learned: Learned) -> Sequence[int]:
        raise NotImplementedError

    def _lookup(self, learned: Learned) -> Callable[[Column, Array], None]:
        """A function that writes the ids of values, from 0 in each field, to flat uint32."""
        raise NotImplementedError

    def _fields(self, learned: Learned) -> Fields:
        names = [f"{self.column}_{field}" for field in range(learned.field_count)]
        sizes = zip(names if learned.shape else [self.column], self._sizes(learned), strict=True)
        return (Fields if self.shared else PositionalFields)(dict(sizes))

    def _change(self, learned: Learned) -> Change:
        lookup, fields = self._lookup(learned), self._fields(learned)
        count = fields.width if self.shared else max(fields.sizes)
        if count - 1 > np.iinfo(self.dtype).max:
            raise ValueError(f'"{self.column}" gets {count:,} ids, too many for {self.dtype}')
        offsets = np.array(fields.offsets, self.dtype) if self.shared else None

        def change(values: Column) -> Array:
            found = np.empty(getattr(values, "shape", len(values)), np.uint32)
            lookup(values, found.reshape(-1))
            ids = found.view(np.int32) if self.dtype == "int32" else found.astype(np.int64)
            if offsets is not None:
                ids.reshape(-1, len(offsets))[...] += offsets
            return ids

        return change
