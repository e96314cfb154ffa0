"""A share of each frequent class, chosen anew each epoch, with the weights that correct for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Array, Column, Int64Array, offsets_from
from feedline.order.base import Epoch, EpochOrder, Order, column_name
from feedline.sampling.classes import Class, Shares, checked_shares, no_such_class
from feedline.tables.base import Table
from feedline.tables.bits import packed
from feedline.tables.views import Filtered


def downsample(column: str, shares: Mapping[Any, float]) -> Order:
    """Shuffle the rows, and keep only a share of each frequent class, chosen anew each epoch.

    Each batch gains `"sample_weight"`, float32 [rows]: the rows of the class over the rows kept. So
    a weighted loss estimates that of all the data. The order keeps one bit a row for each class.

    Args:
        column: The name of the column of classes.
        shares: A mapping from a class to a number above 0 and at most 1. A share is rounded to
            whole rows, and at least one. Other classes are kept whole. A class that no row has is
            an error, since `{0: 0.1}` on labels of -1 and 1 would otherwise do nothing.

    Returns:
        An order, for a Loader's `order=`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"label": [0] * 20 + [1]})
        >>> batch = next(iter(fl.Loader(data, 8, order=fl.downsample("label", {0: 0.1}))))
        >>> sorted(zip(batch["label"].tolist(), batch["sample_weight"].tolist()))
        [(0, 10.0), (0, 10.0), (1, 1.0)]
    """
    classes = checked_shares(shares, "{0: 0.1}", "To leave a class out, use filter.")
    return Downsample(column_name(column), classes)


@dataclass(frozen=True)
class Downsample(Order):
    """The options of `downsample`."""

    column: str
    shares: Shares

    def arrange(self, table: Table) -> EpochOrder:
        return _Downsampled(self, table)


class _Downsampled(EpochOrder):
    """An order that shuffles the rows kept of each named class together with all other rows."""

    weighted = True

    def __init__(self, order: Downsample, table: Table) -> None:
        self._order = order
        column = table.single_values(order.column, "downsample")
        others = np.ones(table.rows, bool)
        self._classes = []
        kept = []
        for value, share in order.shares:
            members = _equals(column, value) & others
            if not members.any():
                raise no_such_class(order.column, value, np.unique(column[:1000]).tolist())
            others &= ~members
            self._classes.append(Filtered(table, packed(members)))
            kept.append(max(1, round(share * self._classes[-1].rows)))
        self._classes.append(Filtered(table, packed(others)))
        self._edges = offsets_from([*kept, self._classes[-1].rows])
        self.size = int(self._edges[-1])

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, Array]:
        native.permute(places, self.size, epoch.key)
        rows, weights = np.empty_like(places), np.empty(len(places), np.float32)
        for number, members in enumerate(self._classes):
            first, end = self._edges[number : number + 2]
            own = np.flatnonzero((places >= first) & (places < end))
            if len(own):
                chosen = places[own] - first
                native.permute(chosen, members.rows, native.derive(epoch.key, number))
                rows[own] = members.locate(chosen)
                weights[own] = members.rows / (end - first)
        return rows, weights

    def options(self) -> list[object]:
        return ["downsample", self._order.column, self._order.shares, self._edges.tolist()]


def _equals(column: Column, value: Class) -> Array:
    if isinstance(column, np.ndarray) == isinstance(value, str):
        return np.zeros(len(column), bool)
    if isinstance(column, np.ndarray):
        return column == value
    import pyarrow.compute as pc

    return pc.equal(column, value).to_numpy(zero_copy_only=False)
