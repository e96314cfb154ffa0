"""Sums and extremes of a column over ranges of the index of events."""

from collections.abc import Collection
from functools import partial

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array, Int64Array
from feedline.runtime.scratch import allocate
from feedline.tables.lookback import Segment
from feedline.tables.pieces import group_shares, in_threads, pieces_of
from feedline.tables.spilling import Arrays

# For each way to lay a column out, what stands for a value and what for NaN. Maxima are the minima
# of the negated values.
WAYS = {"sums": (1, 0.0), "minima": (1, np.inf), "maxima": (-1, np.inf), "gaps": (0, 1.0)}


class RangeTable:
    """Reduces any range of a column in constant time, from that range's values alone."""

    def __init__(self, reduction: native.Reduction, arrays: Arrays) -> None:
        self._reduction, self._values, self._table = reduction, arrays["values"], arrays["table"]

    def reduce_into(self, results: Array, firsts: Int64Array, ends: Int64Array) -> None:
        native.reduce_ranges(self._reduction, self._values, self._table, firsts, ends, results)


class RangeSums:
    """Sums ranges within groups by running sums, or where those could be off, by a table."""

    def __init__(self, arrays: Arrays) -> None:
        self._sums, self._exact = arrays["sums"], RangeTable(native.Reduction.SUM, arrays)

    def add_to(
        self, totals: Array, group_starts: Int64Array, firsts: Int64Array, ends: Int64Array
    ) -> None:
        in_doubt = native.add_differences(self._sums, group_starts, firsts, ends, totals)
        if len(in_doubt):
            exact = totals[in_doubt]
            self._exact.reduce_into(exact, firsts[in_doubt], ends[in_doubt])
            totals[in_doubt] = exact


class ColumnRanges:
    """What `statistics` need to know of the ranges of the column `name`. NaN is passed over."""

    def __init__(self, segment: Segment, name: str, statistics: Collection[str]) -> None:
        def laid_out(way: str) -> Arrays:
            make = partial(_laid_out, segment, name, way)
            return segment.events.laid_out(segment.table, name, way, make)

        self.gaps = RangeSums(gaps) if (gaps := laid_out("gaps")) else None
        if "sum" in statistics or "mean" in statistics:
            self.sums = RangeSums(laid_out("sums"))
        if "min" in statistics:
            self.minima = RangeTable(native.Reduction.MINIMUM, laid_out("minima"))
        if "max" in statistics:
            self.maxima = RangeTable(native.Reduction.MINIMUM, laid_out("maxima"))


def _laid_out(segment: Segment, name: str, way: str) -> Arrays:
    """The column's float64 values in the index's order, their table, and their running sums."""
    table, (factor, gap) = segment.table, WAYS[way]
    pieces = partial(pieces_of, table, [name], "with_aggregates")
    is_real = table.schema[name].dtype.kind == "f"
    if way == "gaps" and not (is_real and any(np.isnan(own).any() for _, (own,) in pieces())):
        return {}
    column = allocate(table.rows, np.result_type(table.schema[name].dtype, np.float32))
    for rows, (own,) in pieces():
        np.multiply(own if factor else 0, factor, out=column[rows], dtype=column.dtype)
        column[rows][np.isnan(own)] = gap
    values = segment.index.lined_up(column, np.dtype(np.float64))
    reduction = native.Reduction.MINIMUM if gap == np.inf else native.Reduction.SUM
    arrays = {"values": values, "table": allocate(native.range_table_size(len(values)), np.float64)}
    native.fill_range_table(reduction, values, arrays["table"])
    if reduction == native.Reduction.SUM:
        sums = arrays["sums"] = allocate(len(values), np.float64)
        in_threads(
            lambda own: native.running_sums(own, values, sums), group_shares(segment.index.starts)
        )
    return arrays
