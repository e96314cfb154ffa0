"""Batches of rows of similar length.

Rows are sorted by length once. An epoch shuffles them within narrow classes of length, cuts that
list into batches and shuffles the batches, all as functions of the place: it sorts nothing.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Int64Array, offsets_from
from feedline.order.base import Epoch, EpochOrder, Order, column_name
from feedline.runtime.arguments import whole_number
from feedline.runtime.memory import refuse_past_memory
from feedline.tables.base import Table

# The lengths of a class agree in this many leading bits, so they differ by 3% at most.
CLASS_BITS = 6
# The peak while the lengths are read and sorted.
BYTES_PER_ROW = 24
WITHIN_CLASSES, BETWEEN_BATCHES, LEFT_OVER = range(3)


def by_length(column: str, *, budget: int | None = None) -> Order:
    """Batch together rows of similar length (bucketing), so that little padding is needed.

    Rows are lined up by length. Each epoch shuffles those whose lengths are within 3% of each
    other, cuts the line into steps and shuffles the steps. All ranks of a step get like lengths.
    The rows that fill no step are drawn from all lengths, so `tail="drop"` favours none.

    The column is read when the loader is made, which takes 24 bytes a row; 8 are kept. More rows
    than the machine's memory can sort are refused.

    Args:
        column: The name of a ragged column.
        budget: The most that a batch's rows times its longest row may be, with `batch_size=None`.
            It counts the column's entries, not a terminal symbol or the rounding of `multiple`. A
            longer row is an error.

    Returns:
        An order, for a Loader's `order=`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"x": [[1, 2], [0] * 8, [3, 4]]})
        >>> loader = fl.Loader(data, None, order=fl.by_length("x", budget=12))
        >>> sorted(batch["x"].lengths.tolist() for batch in loader)
        [[2, 2], [8]]
    """
    if budget is not None:
        budget = whole_number("budget", budget, least=1, most=2**62)
    return ByLength(column_name(column), budget)


@dataclass(frozen=True)
class ByLength(Order):
    """The options of `by_length`."""

    column: str
    budget: int | None

    def arrange(self, table: Table) -> EpochOrder:
        lengths = _lengths(table, self.column)
        if self.budget is None:
            return _Bucketed(self, lengths)
        if lengths.max() > self.budget:
            row = int(lengths.argmax())
            raise ValueError(
                f'row {row} of "{self.column}" has {lengths[row]} entries, but '
                f"budget={self.budget}. Raise budget, or leave the long rows out with filter."
            )
        return _Budgeted(self, lengths, self.budget)


class _Sorted(EpochOrder):
    """An order that sorts the rows by class of length and shuffles them within each class."""

    def __init__(self, order: ByLength, lengths: Int64Array) -> None:
        self.size = len(lengths)
        self._order = order
        self._rows = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")
        distinct, counts = np.unique(lengths, return_counts=True)
        classes = [self._class_of(length) for length in distinct.tolist()]
        last = np.flatnonzero([a != b for a, b in zip(classes, [*classes[1:], None], strict=True)])
        self._class_edges = np.append(0, np.cumsum(counts)[last])
        self._class_longest = distinct[last]

    def _class_of(self, length: int) -> tuple[int, int]:
        """The class of a length. All its lengths fit a budget equally often, so none is wasted."""
        ignored_bits = max(length.bit_length() - CLASS_BITS, 0)
        return length >> ignored_bits << ignored_bits, (self._order.budget or 0) // max(length, 1)

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        native.permute_between(self._class_edges, native.derive(epoch.key, WITHIN_CLASSES), places)
        return self._rows[places], None

    def options(self) -> list[object]:
        return ["by_length", self._order.column, self._order.budget]


class _Bucketed(_Sorted):
    """A length order with a fixed batch size: shuffled steps, then the rows that fill no step.

    The left-over rows are drawn from all lengths, so `tail="drop"` favours no length.
    """

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        full_steps = self.size // epoch.global_batch
        left_over = _left_over(self.size, epoch)
        steps, within = np.divmod(places, epoch.global_batch)
        last = steps == full_steps
        places[last] = left_over[within[last]]
        steps, within = steps[~last], within[~last]
        native.permute(steps, full_steps, native.derive(epoch.key, BETWEEN_BATCHES))
        among_rest = steps * epoch.global_batch + within
        rest_before = left_over - np.arange(len(left_over))
        places[~last] = among_rest + np.searchsorted(rest_before, among_rest, side="right")
        return super().choose(places, epoch)


class _Budgeted(_Sorted):
    """A length order that fills each batch up to a budget, with the same cuts in every epoch."""

    def __init__(self, order: ByLength, lengths: Int64Array, budget: int) -> None:
        super().__init__(order, lengths)
        sizes: list[Int64Array] = []
        waiting = 0
        for rows, longest in zip(np.diff(self._class_edges), self._class_longest, strict=True):
            fit = budget // max(longest, 1)
            if waiting >= fit:
                sizes.append(np.array([waiting]))
                waiting = 0
            full, waiting = divmod(waiting + rows, fit)
            sizes.append(np.full(full, fit))
        self.batch_edges = offsets_from(np.concatenate([*sizes, [waiting] if waiting else []]))


@lru_cache(maxsize=4)
def _left_over(rows: int, epoch: Epoch) -> Int64Array:
    places = np.arange(rows % epoch.global_batch, dtype=np.int64)
    native.permute(places, rows, native.derive(epoch.key, LEFT_OVER))
    return np.sort(places)


def _lengths(table: Table, name: str) -> Int64Array:
    table.known([name])
    if not table.schema[name].ragged:
        raise ValueError(
            f'by_length needs a ragged column, but "{name}" is {table.schema[name]!r} in every '
            "row. Pass shuffle=True in place of the order."
        )
    work = f"sorting {table.rows:,} rows for by_length"
    refuse_past_memory(table.rows * BYTES_PER_ROW, work, "Take fewer rows, or use shuffle=True.")
    return np.concatenate([chunk[name].lengths for chunk in table.stream([name])])
