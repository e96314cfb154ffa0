"""The boundaries of a split by time, as people write them, compared exactly with a column."""

import datetime
import math
import numbers
import re
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from feedline.columns.column import Array, ColumnType
from feedline.columns.meaning import NO_ZONE
from feedline.runtime.errors import WrongArgument
from feedline.tables.times import NANOSECONDS

PLAIN_TIME = re.compile(r"\d{4}(-\d\d(-\d\d([T ][\d:.]+)?)?)?")
SPLIT_SECOND = re.compile(r"(.*[T ]\d\d:?\d\d:?\d\d)[.,](\d+)(.*)")


class Boundaries:
    """Rising boundaries among the values of the column `name`, whose type is `kind`."""

    def __init__(self, boundaries: object, name: str, kind: ColumnType) -> None:
        self._name, self._dtype, self._zone = name, kind.dtype, kind.meaning.zone
        self.values = [self._exactly(_scalar(boundary)) for boundary in _listed(boundaries)]
        if self.values != sorted(self.values):
            raise WrongArgument(f"boundaries must be in rising order, not {boundaries!r}")
        self._edges, self._passed = _edges(self.values, kind.dtype)

    def parts_of(self, times: Array) -> Array:
        """For each of `times`, the number of boundaries at or before it."""
        values = times.view(np.int64) if times.dtype.kind in "Mm" else times
        comparable = values.astype(self._edges.dtype, copy=False)
        return self._passed + self._edges.searchsorted(comparable, side="right")

    def _exactly(self, boundary: Any) -> Fraction | float:
        """A boundary as a number in the column's own unit."""
        dtype = self._dtype
        if dtype.kind in "Mm":
            return Fraction(
                self._nanoseconds(boundary), NANOSECONDS[np.datetime_data(dtype.str)[0]]
            )
        if isinstance(boundary, numbers.Integral) and not isinstance(boundary, np.timedelta64):
            return Fraction(int(boundary))
        if not isinstance(boundary, float | np.floating) or math.isnan(boundary):
            raise self._unfit(boundary)
        # The 0.7 of a float32 column is less than Python's, yet it is at that boundary.
        # A boundary where the column has only whole numbers is not rounded.
        fine = dtype.kind == "f" and abs(boundary) < 2 ** np.finfo(dtype.str).nmant
        return float(np.array(boundary, dtype) if fine else boundary)

    def _nanoseconds(self, boundary: Any) -> int | Fraction:
        # With many decimals NumPy's years wrap around, and Python keeps only six.
        if isinstance(boundary, str) and (parts := SPLIT_SECOND.fullmatch(boundary)):
            return self._nanoseconds(parts[1] + parts[3]) + Fraction(f"0.{parts[2]}") * 10**9
        try:
            clock, offset = _clock_and_offset(boundary, self._dtype)
        except (ValueError, TypeError):
            raise self._unfit(boundary) from None
        if offset is not None and self._zone == NO_ZONE:
            raise ValueError(
                f'the boundary {boundary!r} has a zone, but the times of "{self._name}" have none. '
                "Give the boundary without an offset."
            )
        if offset is None and self._zone and not isinstance(boundary, np.datetime64):
            offset = self._offset_in_zone(clock, boundary)
        unit = np.datetime_data(clock.dtype)[0]
        ahead = (offset or datetime.timedelta()) // datetime.timedelta(microseconds=1) * 1000
        return int(clock.astype(np.int64)) * NANOSECONDS[unit] - ahead

    def _offset_in_zone(self, clock: Array, boundary: object) -> datetime.timedelta | None:
        assert self._zone
        if self._zone[0] in "+-":
            return datetime.datetime.strptime(self._zone, "%z").utcoffset()
        local = clock.astype("M8[s]").item().replace(tzinfo=ZoneInfo(self._zone))
        if local.utcoffset() > local.replace(fold=1).utcoffset():
            raise ValueError(
                f"the boundary {boundary!r} happens twice in {self._zone}, where the clocks go "
                f'back then. Give it an offset, as in "{local.isoformat()}".'
            )
        return local.utcoffset()

    def _unfit(self, boundary: object) -> ValueError:
        wanted = {"M": 'a time such as "2024-03-01"', "m": "a timedelta"}
        return ValueError(
            f'"{self._name}" is {self._dtype}, so a boundary must be '
            f"{wanted.get(self._dtype.kind, 'a number')}, not {boundary!r}"
        )


def _listed(boundaries: object) -> Iterable[object]:
    single = isinstance(boundaries, str) or getattr(boundaries, "shape", None) == ()
    return boundaries if isinstance(boundaries, Iterable) and not single else [boundaries]


def _scalar(boundary: object) -> object:
    if isinstance(boundary, pa.Scalar):
        return boundary.as_py()
    return np.asarray(boundary)[()] if getattr(boundary, "shape", None) == () else boundary


def _clock_and_offset(
    boundary: Any, dtype: np.dtype[np.generic]
) -> tuple[Array, datetime.timedelta | None]:
    """What the clock shows at `boundary`, in seconds or finer, and the offset that it states."""
    # NumPy would take "20240301" for a year, and warns of an offset.
    if isinstance(boundary, str) and dtype.kind == "M" and not PLAIN_TIME.fullmatch(boundary):
        if boundary.isdigit() and len(boundary) != len("20240301"):
            raise ValueError
        boundary = datetime.datetime.fromisoformat(boundary.strip())
    offset = None
    if isinstance(boundary, datetime.datetime):
        boundary, offset = boundary.replace(tzinfo=None), boundary.utcoffset()
    clock = np.array(dtype.type(boundary.to_numpy() if hasattr(boundary, "to_numpy") else boundary))
    unit = np.datetime_data(clock.dtype)[0]
    if unit == "generic" or np.isnat(clock):
        raise ValueError
    return clock if unit in NANOSECONDS else clock.astype(f"{dtype.kind}8[s]"), offset


def _edges(bounds: list[Fraction | float], dtype: np.dtype[np.generic]) -> tuple[Array, int]:
    """The bounds in a type that compares exactly with the column's, and how many lie below it."""
    if dtype.kind == "f":
        return np.array([_real_ceiling(bound) for bound in bounds]), 0
    limits = np.iinfo(np.uint64 if dtype == np.uint64 else np.int64)
    within = [math.ceil(bound) for bound in bounds if limits.min <= bound <= limits.max]
    return np.array(within, limits.dtype), sum(bound < limits.min for bound in bounds)


def _real_ceiling(bound: Fraction | float) -> float:
    """The least float64 that is not below `bound`."""
    if isinstance(bound, float):
        return bound
    largest = Fraction(sys.float_info.max)
    nearest = float(min(max(bound, -largest), largest))
    return nearest if nearest >= bound else math.nextafter(nearest, math.inf)
