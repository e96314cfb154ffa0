"""Summaries of reals that do not depend on the order of the rows. Only finite values count."""

import math
import threading
from fractions import Fraction

import numpy as np
import pyarrow as pa

from feedline._native import features as native
from feedline.columns.column import Array, Column

_SMALLEST_DOUBLE = Fraction(1, 2**1074)


def as_reals(values: Column, fields: int) -> Array:
    """Contiguous float64 [entries, fields]."""
    return np.ascontiguousarray(values, np.float64).reshape(-1, fields)


class Extremes:
    """A summary of each field's least and greatest value, which are infinite until it has one."""

    def __init__(self, fields: int) -> None:
        self.least, self.greatest = np.full(fields, np.inf), np.full(fields, -np.inf)
        self._lock = threading.Lock()

    def add(self, values: Column) -> None:
        reals = as_reals(values, len(self.least))
        finite = np.isfinite(reals)
        least = np.where(finite, reals, np.inf).min(axis=0, initial=np.inf)
        greatest = np.where(finite, reals, -np.inf).max(axis=0, initial=-np.inf)
        self.merge({"least": least, "greatest": greatest})

    def export(self) -> pa.Table:
        return pa.table({"least": self.least, "greatest": self.greatest})

    def merge(self, exported: pa.Table) -> None:
        with self._lock:  # adding 0 turns -0.0, which either order could pick, into 0.0
            self.least = np.minimum(self.least, np.asarray(exported["least"])) + 0.0
            self.greatest = np.maximum(self.greatest, np.asarray(exported["greatest"])) + 0.0


class Moments:
    """A summary of each field's count, sum and sum of squares, without any rounding."""

    def __init__(self, fields: int) -> None:
        self._counts = np.zeros(fields, np.int64)
        self._digits = np.zeros((fields, 2, native.DIGITS), np.int64)
        self._lock = threading.Lock()

    def add(self, values: Column) -> None:
        reals, digits = as_reals(values, len(self._counts)), np.zeros_like(self._digits)
        native.add_exactly(reals.reshape(-1), digits.reshape(-1))
        self._add(np.isfinite(reals).sum(axis=0), digits)

    def export(self) -> pa.Table:
        digits = pa.FixedSizeListArray.from_arrays(self._digits.flatten(), 2 * native.DIGITS)
        return pa.table({"count": self._counts.copy(), "digits": digits})

    def merge(self, exported: pa.Table) -> None:
        digits = exported["digits"].combine_chunks().flatten().to_numpy()
        self._add(exported["count"].to_numpy(), digits.reshape(self._digits.shape))

    def mean_and_deviation(self, field: int) -> tuple[float, float]:
        count = max(int(self._counts[field]), 1)
        total, squares = (
            sum(digit << 32 * place for place, digit in enumerate(digits))
            for digits in self._digits[field].tolist()
        )
        deviation = math.isqrt(squares * count - total**2) * _SMALLEST_DOUBLE / count
        return float(total * _SMALLEST_DOUBLE / count), float(deviation)

    def _add(self, counts: Array, digits: Array) -> None:
        with self._lock:
            self._counts += counts
            self._digits += digits
            carry = self._digits[..., :-1] >> 32
            self._digits[..., :-1] &= 2**32 - 1
            self._digits[..., 1:] += carry
