"""Ids for the hour, the weekday and other parts of a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from feedline.columns.column import Array, Column
from feedline.columns.ids import Ids
from feedline.features.base import TIMES, Change, Route, StepState
from feedline.features.ids import IdStep
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument

# How many values each part has, and how to get them. 1 January 1970 was a Thursday.
_PARTS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "hour": (24, lambda times: times.astype("M8[h]").view(np.int64) % 24),
    "weekday": (7, lambda times: (times.astype("M8[D]").view(np.int64) + 3) % 7),
    "day": (31, lambda times: (times.astype("M8[D]") - times.astype("M8[M]")).view(np.int64)),
    "month": (12, lambda times: times.astype("M8[M]").view(np.int64) % 12),
}


@dataclass(frozen=True)
class TimeParts(IdStep):
    """A step that adds a column of ids for each part of a time, such as `at_hour` for `at`.

    The parts are in UTC and count from 0. NaT gets the id after the last.

    Args:
        column: The name of a `datetime64` column, which stays.
        parts: One or more of `"hour"`, `"weekday"` (Monday is 0), `"day"` and `"month"`.
        into: What the new names start with, in place of `column`.
        shared: True adds each field's offset to its ids, for one embedding table. By default the
            ids count from 0 in each field.
        dtype: `"int64"`, or `"int32"`, which halves the size of a store.

    Examples:
        >>> from datetime import datetime
        >>> from feedline.features import Pipeline
        >>> step = TimeParts("at", ["hour", "weekday"])
        >>> served = Pipeline([step])({"at": [datetime(2024, 3, 5, 14), None]})
        >>> served["at_hour"].tolist(), served["at_weekday"].tolist()
        ([14, 24], [1, 7])
    """

    parts: str | Sequence[str]

    _takes = TIMES

    def __post_init__(self) -> None:
        super().__post_init__()
        listed = self.parts if isinstance(self.parts, list | tuple) else [self.parts]
        parts = tuple(one_of("a part", part, tuple(_PARTS)) for part in listed)
        if not parts or len(set(parts)) < len(parts):
            raise WrongArgument(f"parts must name at least one part, each once, not {self.parts!r}")
        self._set("parts", parts)

    @property
    def _routes(self) -> list[Route]:
        [(inputs, stem)] = super()._routes
        return [Route(inputs, f"{stem}_{part}") for part in self.parts]

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        part = self.parts[self._routes.index(route)]
        return self._ids_of(route.output, state, self._sizes_of(part, state))

    def _changes(self, state: StepState) -> list[Change]:
        return [self._as_ids(partial(_look_up, p), self._sizes_of(p, state)) for p in self.parts]

    def _sizes_of(self, part: str, state: StepState) -> list[int]:
        return [_PARTS[part][0] + 1] * self._field_count(state)


def _look_up(part: str, values: Column, ids: Array) -> None:
    count, numbers_of = _PARTS[part]
    times = values.reshape(-1)
    ids[:] = np.where(np.isnat(times), count, numbers_of(times))
