"""Sums and extremes of a column over ranges of the index of events."""

from functools import cached_property

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array, Int64Array
from feedline.tables.events import EventIndex
from feedline.tables.pieces import group_shares, in_threads


class RangeTable:
    """Reduces any range of float64 `values` in constant time, from that range's values alone."""

    def __init__(self, reduction: native.Reduction, values: Array) -> None:
        self._reduction, self._values = reduction, values
        self._table = np.empty(native.range_table_size(len(values)))
        native.fill_range_table(reduction, values, self._table)

    def reduce_into(self, results: Array, firsts: Int64Array, ends: Int64Array) -> None:
        native.reduce_ranges(self._reduction, self._values, self._table, firsts, ends, results)


class RangeSums:
    """Sums ranges of float64 `values` that lie within the groups between `starts`."""

    def __init__(self, starts: Int64Array, values: Array) -> None:
        self._values, self._sums = values, np.empty_like(values)
        in_threads(lambda own: native.running_sums(own, values, self._sums), group_shares(starts))

    @cached_property
    def _exact(self) -> RangeTable:
        return RangeTable(native.Reduction.SUM, self._values)

    def add_to(
        self, totals: Array, group_starts: Int64Array, firsts: Int64Array, ends: Int64Array
    ) -> None:
        in_doubt = native.add_differences(self._sums, group_starts, firsts, ends, totals)
        if len(in_doubt):
            exact = totals[in_doubt]
            self._exact.reduce_into(exact, firsts[in_doubt], ends[in_doubt])
            totals[in_doubt] = exact


class ColumnRanges:
    """What `statistics` need to know of the ranges of a whole `column`. NaN is passed over.

    `maxima` holds the values negated, so that it finds minima too.
    """

    def __init__(self, index: EventIndex, column: Array, statistics: frozenset[str]) -> None:
        values = index.lined_up(column, np.dtype(np.float64))
        has_gaps = column.dtype.kind == "f" and len(column) and np.isnan(column.min())
        gaps = np.isnan(values) if has_gaps else None

        def filled(own: Array, neutral: float) -> Array:
            return own if gaps is None else np.where(gaps, neutral, own)

        self.gaps = None if gaps is None else RangeSums(index.starts, gaps.astype(np.float64))
        if statistics & {"sum", "mean"}:
            self.sums = RangeSums(index.starts, filled(values, 0))
        if "min" in statistics:
            self.minima = RangeTable(native.Reduction.MINIMUM, filled(values, np.inf))
        if "max" in statistics:
            self.maxima = RangeTable(native.Reduction.MINIMUM, filled(-values, np.inf))
