"""Choices of a log's rows: its k-core, and its splits by time."""

import datetime
import math
import numbers
import re
import sys
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._native import views as native
from feedline.columns.column import Array
from feedline.runtime.arguments import whole_number
from feedline.tables import keys
from feedline.tables.base import Table
from feedline.tables.views import filtered

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
PLAIN_TIME = re.compile(r"\d{4}(-\d\d(-\d\d([T ][\d:.]+)?)?)?")
SPLIT_SECOND = re.compile(r"(.*[T ]\d\d:?\d\d:?\d\d)[.,](\d+)(.*)")


def k_core(table: Table, least: Mapping[str, int]) -> Table:
    if not (isinstance(least, Mapping) and least):
        raise ValueError(
            f'k_core needs a count for each column, such as {{"user": 5, "item": 5}}, not {least!r}'
        )
    counts = [whole_number(f'the count for "{name}"', least[name]) for name in table.known(least)]
    groups = [keys.groups_of(table, name, "k_core") for name in least]
    kept = np.empty(table.rows, bool)
    native.k_core(groups, [min(count, keys.MOST_ROWS) for count in counts], kept)
    return filtered(table, kept)


def split_last(table: Table, counts: Iterable[int], by: str, time: str | None) -> list[Table]:
    if isinstance(counts, str) or not isinstance(counts, Iterable):
        raise ValueError(
            "counts must list the rows that each later part takes from a group, such as [1] or "
            f"[1, 1], not {counts!r}"
        )
    backwards = [whole_number("each count", count) for count in counts][::-1]
    edges = [min(edge, keys.MOST_ROWS) for edge in accumulate(backwards, initial=0)]
    later = keys.groups_of(table, by, "split_last")  # The kernel turns groups into counts.
    if time is not None and keys.never_falls(table, time, "split_last"):
        time = None
    native.count_later(later, keys.times_of(table, time, "split_last"), edges[-1])
    held_out = [filtered(table, (low <= later) & (later < high)) for low, high in pairwise(edges)]
    return [filtered(table, later >= edges[-1]), *reversed(held_out)]


def split_at(table: Table, column: str, boundaries: Any) -> list[Table]:
    table.known([column])
    several = np.iterable(boundaries) and not isinstance(boundaries, str)
    given = list(map(_scalar, boundaries if several else [boundaries]))
    pieces = keys.time_pieces(table, column, "split_at")
    dtype = table.schema[column].dtype
    if table.schema[column].text:
        next(pieces)  # raises
    bounds = [_exactly(boundary, dtype, column) for boundary in given]
    if bounds != sorted(bounds):
        raise ValueError(f"boundaries must be in rising order, not {boundaries!r}")
    edges, passed = _edges(bounds, dtype)
    part_of = np.empty(table.rows, np.min_scalar_type(len(bounds)))
    for rows, times in pieces:
        values = times.view(np.int64) if dtype.kind in "Mm" else times
        part_of[rows] = passed + edges.searchsorted(values.astype(edges.dtype), side="right")
    return [filtered(table, part_of == part) for part in range(len(bounds) + 1)]


def _scalar(boundary: Any) -> Any:
    if isinstance(boundary, pa.Scalar):
        return boundary.as_py()
    return np.asarray(boundary)[()] if getattr(boundary, "shape", None) == () else boundary


def _exactly(boundary: Any, dtype: np.dtype[Any], column: str) -> Fraction | float:
    """A boundary as a number in the column's own unit."""
    try:
        if dtype.kind in "Mm":
            return Fraction(_nanoseconds(boundary, dtype), NANOSECONDS[np.datetime_data(dtype)[0]])
        if isinstance(boundary, numbers.Integral) and not isinstance(boundary, np.timedelta64):
            return Fraction(int(boundary))
        if isinstance(boundary, float | np.floating) and not math.isnan(boundary):
            # The 0.7 of a float32 column is less than Python's, yet it is at that boundary.
            # A boundary where the column has only whole numbers is not rounded.
            fine = dtype.kind == "f" and abs(boundary) < 2 ** np.finfo(dtype).nmant
            return float(dtype.type(boundary) if fine else boundary)
    except (ValueError, TypeError):
        pass
    wanted = {"M": 'a time such as "2024-03-01"', "m": "a timedelta"}.get(dtype.kind, "a number")
    raise ValueError(f'"{column}" is {dtype}, so a boundary must be {wanted}, not {boundary!r}')


def _nanoseconds(boundary: Any, dtype: np.dtype[Any]) -> int | Fraction:
    # With many decimals NumPy's years wrap around, and Python keeps only six.
    if isinstance(boundary, str) and (parts := SPLIT_SECOND.fullmatch(boundary)):
        return _nanoseconds(parts[1] + parts[3], dtype) + Fraction(f"0.{parts[2]}") * 10**9
    # NumPy would take "20240301" for a year, and warns of an offset.
    if isinstance(boundary, str) and dtype.kind == "M" and not PLAIN_TIME.fullmatch(boundary):
        if boundary.isdigit() and len(boundary) != len("20240301"):
            raise ValueError
        boundary = datetime.datetime.fromisoformat(boundary.strip())
    if isinstance(boundary, datetime.datetime) and boundary.tzinfo is not None:
        boundary = boundary.astimezone(datetime.UTC).replace(tzinfo=None)
    time = dtype.type(boundary.to_numpy() if hasattr(boundary, "to_numpy") else boundary)
    unit = np.datetime_data(time.dtype)[0]
    if unit == "generic" or np.isnat(time):
        raise ValueError
    unit = unit if unit in NANOSECONDS else "s"
    return int(time.astype(f"{dtype.kind}8[{unit}]").astype(np.int64)) * NANOSECONDS[unit]


def _edges(bounds: list[Fraction | float], dtype: np.dtype[Any]) -> tuple[Array, int]:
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
