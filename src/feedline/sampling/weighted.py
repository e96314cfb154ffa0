"""Rows drawn with replacement, in proportion to weights."""

import hashlib
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from feedline._native import order as native
from feedline.columns.column import Int64Array
from feedline.layouts.numeric import as_numbers
from feedline.order.base import Epoch, EpochOrder, Order
from feedline.runtime.arguments import whole_number
from feedline.tables.base import Table


def sample(weights: str | npt.ArrayLike, *, count: int | None = None) -> Order:
    """Draw rows with replacement, in proportion to their weights.

    The order keeps 8 bytes a row.

    Args:
        weights: A number of at least 0 for each row, or the name of such a column. They need not
            add up to 1, and a row of weight 0 is never drawn.
        count: The draws of an epoch. By default, as many as the data has rows.

    Returns:
        An order, for a Loader's `order=`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"x": [10, 11, 12]})
        >>> next(iter(fl.Loader(data, 4, order=fl.sample([0, 2.5, 0], count=4))))["x"].tolist()
        [11, 11, 11, 11]
    """
    if count is not None:
        count = whole_number("count", count, least=1, most=2**55)
    return Sample(weights if isinstance(weights, str) else _running_sums(weights), count)


@dataclass(frozen=True, eq=False)
class Sample(Order):
    """The options of `sample`. Weights given as an array are kept as their running sums."""

    column_or_sums: str | Int64Array
    count: int | None

    def arrange(self, table: Table) -> EpochOrder:
        sums = self.column_or_sums
        if isinstance(sums, str):
            sums = _running_sums(table.single_values(sums, "sample"))
        if len(sums) != table.rows:
            raise ValueError(f"there are {len(sums)} weights, but the data has {table.rows} rows")
        return _Sampled(sums, self.count or table.rows)


class _Sampled(EpochOrder):
    """An order that draws the row of each place independently, in proportion to its weight."""

    def __init__(self, sums: Int64Array, count: int) -> None:
        self.size = count
        self._sums = sums

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        native.draw(places, int(self._sums[-1]), epoch.key)
        return np.searchsorted(self._sums, places, side="right"), None

    def options(self) -> list[object]:
        return ["sample", self.size, hashlib.sha256(self._sums.data).hexdigest()]


def _running_sums(given: npt.ArrayLike) -> Int64Array:
    """Sums of the weights as whole numbers: sums of reals depend on the order of addition."""
    weights = as_numbers("weights", given, "biuf")
    if weights.ndim != 1:
        raise ValueError(
            f"weights must be one number a row, not {weights.dtype} of shape {weights.shape}"
        )
    wrong = ~np.isfinite(weights) | (weights < 0)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"weights must be finite and at least 0, but row {row} has {weights[row]}")
    if not weights.any():
        raise ValueError("at least one weight must be above 0")
    scaled = weights.astype(np.float64)
    scaled /= scaled.max()
    scaled *= 1 << (62 - len(weights).bit_length())
    return np.cumsum(np.ceil(scaled, out=scaled), dtype=np.int64)
