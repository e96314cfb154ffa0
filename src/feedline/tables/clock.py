"""Spans of time, and the exact comparison of rows' times with those of events."""

import math
import numbers
import re
from fractions import Fraction

import numpy as np

from feedline.columns.column import Array, ColumnType, Int64Array
from feedline.runtime.arguments import is_finite
from feedline.runtime.errors import WrongArgument
from feedline.tables.times import NANOSECONDS, SIGN, ticks

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
MOST = 2**63 - 1


def span_of(given: object, argument: str, time: str, kind: ColumnType) -> Fraction:
    """A span in seconds where the column `time` is a datetime64, and otherwise in its own unit."""
    text = SPAN.fullmatch(given) if isinstance(given, str) else None
    if text and kind.dtype.kind in "Mm":
        return Fraction(text[1]) * SECONDS[text[2]]
    if text:
        raise ValueError(
            f'{argument} is "{given}", but "{time}" is {kind!r}, whose unit is unknown. Give a '
            f'number in that unit, or read it as a time with fl.Csv(times={{"{time}": "s"}}).'
        )
    if isinstance(given, bool) or not (is_finite(given) and given >= 0):  # type: ignore[operator]
        raise WrongArgument(
            f'{argument} must be a span of time such as "30m" or "7d" (s, m, h, d, w), or a number '
            f"of at least 0, not {given!r}"
        )
    if kind.dtype.kind in "Mm":
        raise ValueError(
            f'"{time}" is {kind!r}, so {argument} needs a unit (s, m, h, d, w), as in "{given}s"'
        )
    return Fraction(int(given) if isinstance(given, numbers.Integral) else float(given))  # type: ignore[arg-type]


class Clock:
    """Turns the times of rows, of the dtype `own`, into ticks of events of the dtype `events`."""

    def __init__(self, own: np.dtype[np.generic], events: np.dtype[np.generic]) -> None:
        self._events = events
        self._real = "f" in (own.kind, events.kind)
        # Whole times are compared in the finer of the two units.
        self._own_step = self.event_step = self._per_second = 1
        if events.kind in "Mm":
            steps = [NANOSECONDS[np.datetime_data(dtype.str)[0]] for dtype in (own, events)]
            self._own_step, self.event_step, self._per_second = (
                nanoseconds // min(steps) for nanoseconds in (*steps, 10**9)
            )

    def at(self, times: Array, *earlier_by: Fraction) -> Int64Array:
        """The first tick that is not before `times`, less each of the spans `earlier_by`."""
        if self._real:
            reals = times.astype(np.float64)
            for span in earlier_by:
                reals -= float(span)
            return ticks(reals) if self._events.kind == "f" else self._whole_ticks(np.ceil(reals))
        wholes = self._wholes(times)
        if back := min(math.floor(sum(earlier_by) * self._per_second), MOST):
            wholes = np.maximum(wholes, back - MOST - 1) - back
        if self.event_step == 1:
            return wholes
        return wholes // self.event_step + (wholes % self.event_step > 0)

    def after(self, times: Array) -> Int64Array:
        """The first tick that is later than `times`."""
        if not self._real:
            last = self._wholes(times) // self.event_step
        elif self._events.kind == "f":
            last = ticks(times.astype(np.float64))
        else:
            last = self._whole_ticks(np.floor(times.astype(np.float64)))
        return np.minimum(last, MOST - 1) + 1

    def elapsed(self, times: Array, since: Int64Array) -> Array:
        """The time from the ticks `since` to the later `times`; in seconds, for a datetime64."""
        if self._real:
            return times.astype(np.float64) - self.times_at(since)
        earlier = since if self.event_step == 1 else since * self.event_step
        passed = (self._wholes(times) - earlier).view(np.uint64)
        return passed if self._per_second == 1 else passed / self._per_second

    def times_at(self, marks: Int64Array) -> Array:
        """The times of events, as numbers, from their ticks."""
        if self._events.kind == "f":
            return np.where(marks < 0, -marks ^ SIGN, marks).view(np.float64)
        return (marks ^ SIGN).view(np.uint64) if self._events == np.uint64 else marks

    def _wholes(self, times: Array) -> Int64Array:
        """Whole `times` on the scale of the events' ticks, but in the finer unit."""
        if (times.dtype == np.uint64) == (self._events == np.uint64):
            wholes = ticks(times)
        elif times.dtype == np.uint64:
            wholes = np.minimum(times, MOST).astype(np.int64)
        else:
            wholes = np.maximum(ticks(times), 0) ^ SIGN
        if self._own_step == 1:
            return wholes
        return wholes.clip(-(MOST // self._own_step), MOST // self._own_step) * self._own_step

    def _whole_ticks(self, reals: Array) -> Int64Array:
        limits = np.iinfo(np.uint64 if self._events == np.uint64 else np.int64)
        return ticks(reals.clip(limits.min, np.nextafter(limits.max, 0)).astype(limits.dtype))
