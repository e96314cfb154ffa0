"""What the steps that give ids share: their dtype, and one table for all fields or one each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feedline.columns.column import Array, Column, offsets_from
from feedline.columns.ids import Ids
from feedline.features.base import Change, Route, StepState, ValueStep, shape_of
from feedline.runtime.arguments import boolean, one_of


@dataclass(frozen=True, kw_only=True)
class IdStep(ValueStep):
    """A step that gives ids: from 0 in each field, or with `shared` in one range for all."""

    shared: bool = False
    dtype: str = "int64"

    # Whether each field keeps its first ids for padding, missing and unknown.
    _reserves: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("shared", boolean("shared", self.shared))
        named = np.dtype(self.dtype).name if isinstance(self.dtype, np.dtype | type) else self.dtype
        self._set("dtype", one_of("dtype", named, ("int32", "int64")))

    @property
    def _tells_fields_apart(self) -> bool:
        """Whether a [rows, k] array gets other ids than ragged rows of the same k values."""
        return self.shared and not self._one_table

    def _sizes(self, state: StepState) -> Sequence[int]:
        raise NotImplementedError

    def _lookup(self, state: StepState) -> Callable[[Column, Array], None]:
        """A function that writes the ids of values, from 0 in each field, to flat uint32."""
        raise NotImplementedError

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        return self._ids_of(route.output, state, self._sizes(state))

    def _ids_of(self, output: str, state: StepState, sizes: Sequence[int]) -> Ids:
        numbered = bool(self._field_shape(state))
        fields = tuple((f"{output}_{n}" if numbered else output, s) for n, s in enumerate(sizes))
        return Ids((), fields, reserved=self._reserves, shared=self.shared or self._one_table)

    def _change(self, state: StepState) -> Change:
        return self._as_ids(self._lookup(state), self._sizes(state))

    def _as_ids(self, lookup: Callable[[Column, Array], None], sizes: Sequence[int]) -> Change:
        self._check_sizes(sizes)
        offsets = offsets_from(sizes)[:-1].astype(self.dtype) if self.shared else None

        def change(values: Column) -> Array:
            found = np.empty(shape_of(values), np.uint32)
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
