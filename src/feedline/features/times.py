"""Ids for the hour, the weekday and other parts of a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from feedline.columns.column import Array, Column
from feedline.features.base import Change, StepState
from feedline.features.ids import IdStep
from feedline.fields import Fields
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
    """A step that adds the ids `column_part` for each of the `parts` of the times in `column`.

    The parts are "hour", "weekday" (Monday is 0), "day" and "month", in UTC and from 0. NaT gets
    the id after the last. `into` takes the place of `column` in the new names. `shared=True` adds
    each field's offset, for one embedding table. `dtype` is int64 or int32.

    >>> from datetime import datetime
    >>> from feedline.features import Pipeline
    >>> step = TimeParts("at", ["hour", "weekday"])
    >>> served = Pipeline([step])({"at": [datetime(2024, 3, 5, 14), None]})
    >>> served["at_hour"].tolist(), served["at_weekday"].tolist()
    ([14, 24], [1, 7])
    """

    parts: str | Sequence[str]

    _takes_times = True

    def __post_init__(self) -> None:
        super().__post_init__()
        listed = self.parts if isinstance(self.parts, list | tuple) else [self.parts]
        parts = tuple(one_of("a part", part, tuple(_PARTS)) for part in listed)
        if not parts or len(set(parts)) < len(parts):
            raise WrongArgument(f"parts must name at least one part, each once, not {self.parts!r}")
        self._set("parts", parts)

    @property
    def _routes(self) -> list[tuple[str, str]]:
        [name] = self._inputs
        return [(name, f"{self.into or name}_{part}") for part in self.parts]

    def _fields(self, learned: StepState) -> dict[str, Fields]:
        return {
            output: self._named(output, learned, _sizes_of(part, learned))
            for (_, output), part in zip(self._routes, self.parts, strict=True)
        }

    def _changes(self, learned: StepState) -> list[Change]:
        return [self._as_ids(partial(_look_up, p), _sizes_of(p, learned)) for p in self.parts]


def _sizes_of(part: str, learned: StepState) -> list[int]:
    return [_PARTS[part][0] + 1] * learned.field_count


def _look_up(part: str, values: Column, ids: Array) -> None:
    count, numbers_of = _PARTS[part]
    times = values.reshape(-1)
    ids[:] = np.where(np.isnat(times), count, numbers_of(times))
