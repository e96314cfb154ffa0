"""Ids for ranges of numbers."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.columns.column import Array, Column
from feedline.features.base import StepState
from feedline.features.ids import IdStep
from feedline.features.quantiles import Quantiles
from feedline.features.scaling import finite_numbers
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument


@dataclass(frozen=True)
class Bucketize(IdStep):
    """A step that replaces each number by how many boundaries it reaches (binning).

    A missing value gets the id after the last bucket. Fitted quantiles are exact for up to 65,536
    distinct values. More are rounded until that few remain, but never to fewer than five digits.

    Args:
        column: The name of a column of numbers.
        boundaries: A rising list for all fields, or a number of buckets. Each field's quantiles are
            then fitted and repeated ones dropped, so a field may get fewer buckets.
        into: The name of a new column for the result. By default the result replaces `column`.
        shared: True adds each field's offset to its ids, for one embedding table. By default the
            ids count from 0 in each field.
        dtype: `"int64"`, or `"int32"`, which halves the size of a store.

    Examples:
        >>> from feedline.features import Pipeline
        >>> Pipeline([Bucketize("age", [18, 65])])({"age": [17, 18, 70, None]})["age"].tolist()
        [0, 1, 2, 3]
    """

    boundaries: int | Sequence[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.boundaries, numbers.Number):
            count = whole_number("a number of buckets", self.boundaries, least=1, most=2**20)
            return self._set("boundaries", count)
        self._set("boundaries", finite_numbers("boundaries", self.boundaries))
        if (np.diff(self.boundaries) <= 0).any():
            raise WrongArgument(f"boundaries must rise, but are {self.boundaries}")

    def _summary(self, state: StepState) -> Quantiles | None:
        if not isinstance(self.boundaries, int):
            return None
        return Quantiles(self._field_count(state))

    def _learn(self, state: StepState, summary: Quantiles, threads: int) -> StepState:
        if isinstance(self.boundaries, int):
            found = summary.boundaries(self.boundaries, threads)
        else:
            found = [list(self.boundaries)] * self._field_count(state)
        return replace(state, numbers={"boundaries": found})

    def _sizes(self, state: StepState) -> Sequence[int]:
        return [len(boundaries) + 2 for boundaries in state.numbers["boundaries"]]

    def _lookup(self, state: StepState) -> Callable[[Column, Array], None]:
        # NumPy sorts NaN last, so only a missing value reaches this last boundary.
        by_field = [np.array([*bounds, np.nan]) for bounds in state.numbers["boundaries"]]

        def lookup(values: Column, ids: Array) -> None:
            # In the narrower dtype of the column and the fit, float32(0.7) reaches 0.7.
            reals_of = (own for own in (values.dtype, state.first_input.dtype) if own.kind == "f")
            dtype = min(reals_of, default=np.dtype(np.float64))
            out = ids.reshape(-1, len(by_field))
            with np.errstate(over="ignore"):
                reals = values.astype(dtype, copy=False).reshape(out.shape)
                for field, bounds in enumerate(by_field):
                    out[:, field] = np.searchsorted(bounds.astype(dtype), reals[:, field], "right")

        return lookup
