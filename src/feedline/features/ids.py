"""What the steps that give ids share: their dtype, and one table for all fields or one each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from feedline.columns.column import Array, Column, offsets_from
from feedline.features.base import Change, Step, StepState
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
        return self.shared and not self._one_table

    def _sizes(self, learned: StepState) -> Sequence[int]:
        raise NotImplementedError

    def _lookup(self, learned: StepState) -> Callable[[Column, Array], None]:
        """A function that writes the ids of values, from 0 in each field, to flat uint32."""
        raise NotImplementedError

    def _fields(self, learned: StepState) -> dict[str, Fields]:
        sizes = self._sizes(learned)
        return {output: self._named(output, learned, sizes) for _, output in self._routes}

    def _named(self, output: str, learned: StepState, sizes: Sequence[int]) -> Fields:
        names = [f"{output}_{field}" for field in range(len(sizes))] if learned.shape else [output]
        one_range = self.shared or self._one_table
        return (Fields if one_range else PositionalFields)(dict(zip(names, sizes, strict=True)))

    def _change(self, learned: StepState) -> Change:
        return self._as_ids(self._lookup(learned), self._sizes(learned))

    def _as_ids(self, lookup: Callable[[Column, Array], None], sizes: Sequence[int]) -> Change:
        self._check_sizes(sizes)
        offsets = offsets_from(sizes)[:-1].astype(self.dtype) if self.shared else None

        def change(values: Column) -> Array:
            found = np.empty(getattr(values, "shape", len(values)), np.uint32)
            lookup(values, found.reshape(-1))
            ids = found.view(np.int32) if self.dtype == "int32" else found.astype(np.int64)
            if offsets is not None:
                ids.reshape(-1, len(offsets))[...] += offsets
            return ids

        return change

    def _check_sizes(self, sizes: Sequence[int]) -> None:
        count = sum(sizes) if self.shared else max(sizes)
        if count - 1 > np.iinfo(self.dtype).max:
            raise ValueError(f'"{self._title}" gets {count:,} ids, too many for {self.dtype}')
