"""A summary for quantiles, whose size is bounded and which does not depend on the rows' order."""

import threading

import numpy as np
import pyarrow as pa

from feedline.columns.column import Array, Column, Int64Array
from feedline.features.statistics import as_reals
from feedline.runtime.threads import map_in_order

# A field is rounded until it has no more distinct values than this.
MOST_VALUES = 1 << 16
# But it keeps 16 of a double's 52 fraction bits, which are about five digits.
MOST_DROPPED_BITS = 36


class Quantiles:
    """A summary of how often each finite real occurs in each field."""

    def __init__(self, fields: int) -> None:
        self._fields = [_RoundedCounts() for _ in range(fields)]

    def add(self, values: Column) -> None:
        for field, reals in zip(self._fields, as_reals(values, len(self._fields)).T, strict=True):
            dropped = field.dropped
            rounded = _rounded_down(reals[np.isfinite(reals)] + 0.0, dropped)
            field.add(*np.unique(rounded, return_counts=True), dropped)

    def export(self) -> pa.Table:
        values, counts = zip(*(field.merged() for field in self._fields), strict=True)
        dropped = [field.dropped for field in self._fields]
        return pa.table({"values": values, "counts": counts, "dropped": dropped})

    def merge(self, exported: pa.Table) -> None:
        for field, values, counts, dropped in zip(self._fields, *exported.columns, strict=True):
            field.add(values.values.to_numpy(), counts.values.to_numpy(), dropped.as_py())

    def boundaries(self, buckets: int, threads: int) -> list[list[float]]:
        """For each field, the rising values that cut it into `buckets` of equal counts."""
        found = []
        for values, counts in map_in_order(_RoundedCounts.merged, self._fields, threads):
            ranks = np.arange(1, buckets) * counts.sum() // buckets
            # If the smallest value fills a bucket, as 0 often does, it gets that bucket to itself.
            places = np.unique(np.maximum(np.searchsorted(np.cumsum(counts), ranks, "right"), 1))
            found.append(values[places[places < len(values)]].tolist())
        return found


class _RoundedCounts:
    """One field's values without their last `dropped` bits, and their counts.

    It drops as few bits as its values allow, so that values which lie close together, such as the
    timestamps of an hour, stay apart.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._parts: list[tuple[Array, Int64Array]] = [(np.empty(0), np.empty(0, np.int64))]
        self._unmerged = 0
        self._lock = threading.RLock()

    def add(self, values: Array, counts: Int64Array, dropped: int) -> None:
        with self._lock:
            self.dropped = max(self.dropped, dropped)
            self._parts.append((values, counts))
            self._unmerged += len(values) + 1
            if self._unmerged > len(self._parts[0][0]):
                self.merged()

    def merged(self) -> tuple[Array, Int64Array]:
        """The distinct values in rising order, and their counts."""
        with self._lock:
            values, counts = map(np.concatenate, zip(*self._parts, strict=True))
            order = np.argsort(values, kind="stable")  # which merges the sorted parts
            values, counts = values[order], counts[order]
            while True:
                values = _rounded_down(values, self.dropped)
                firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
                values, counts = values[firsts], np.add.reduceat(counts, firsts)
                if len(values) <= MOST_VALUES or self.dropped == MOST_DROPPED_BITS:
                    break
                self.dropped += 4
            self._parts, self._unmerged = [(values, counts)], 0
            return values, counts


def _rounded_down(reals: Array, dropped: int) -> Array:
    bits, mask = reals.view(np.int64), 2**dropped - 1
    return ((bits + (bits >> 63 & mask)) & ~mask).view(np.float64)
