"""Classes in given shares throughout, each walked in a shuffled order across epochs."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Int64Array, expand_ranges, offsets_from
from feedline.order.base import Epoch, EpochOrder, Order, column_name
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.sampling.classes import Shares, checked_shares, no_such_class
from feedline.tables.base import Table

MIX_STREAM = int.from_bytes(b"mix")
WHOLE_WEIGHT = 2**48
# Where the endless sequence starts again, so that its places fit into 64 bits.
PERIOD = 2**62


def mix(column: str, shares: Mapping[Any, float], *, count: int | None = None) -> Order:
    """Give classes in fixed shares, to balance labels or to blend sources.

    Any 1,000 rows in a row are within 5 rows of the shares, so every batch has them too. Each class
    is walked in a shuffled order that goes on across epochs: no row repeats before its class is
    used up, and then the class is shuffled anew. The order keeps 8 bytes a row.

    Args:
        column: The name of the column of classes.
        shares: A mapping from a class to its share. They add up to 1, and other classes are left
            out.
        count: The rows of an epoch. By default, as many as the data has.

    Returns:
        An order, for a Loader's `order=`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"label": [0] * 14 + [1] * 2})
        >>> loader = fl.Loader(data, 8, order=fl.mix("label", {0: 0.75, 1: 0.25}))
        >>> [int(batch["label"].sum()) for batch in loader]
        [2, 2]
    """
    remedy = "Divide weights by their sum, and name only the classes that you want."
    classes = checked_shares(shares, "{0: 0.5, 1: 0.5}", remedy)
    if not math.isclose(total := math.fsum(share for _, share in classes), 1, abs_tol=1e-6):
        raise WrongArgument(
            f"shares must add up to 1, not to {total:.7g}. A class that they do not name is left "
            "out, so name all that you want."
        )
    if count is not None:
        count = whole_number("count", count, least=1, most=2**55)
    return Mix(column_name(column), classes, count)


@dataclass(frozen=True)
class Mix(Order):
    """The options of `mix`."""

    column: str
    shares: Shares
    count: int | None

    def arrange(self, table: Table) -> EpochOrder:
        return _Mixed(self, table)


class _Mixed(EpochOrder):
    """An order whose epochs are stretches of one endless sequence of the classes' rows."""

    def __init__(self, order: Mix, table: Table) -> None:
        self.size = order.count or table.rows
        self._order = order
        self._members, self._offsets = _rows_by_class(order, table)
        self._tree = _huffman_tree([math.ceil(share * WHOLE_WEIGHT) for _, share in order.shares])

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        key, first = native.derive(epoch.seed, MIX_STREAM), epoch.number * self.size % PERIOD
        native.mix_rows(*self._tree, self._offsets, self._members, key, first, places)
        return places, None

    def options(self) -> list[object]:
        return ["mix", self._order.column, self._order.shares, self.size, self._offsets.tolist()]


def _huffman_tree(weights: list[int]) -> tuple[Int64Array, Int64Array]:
    """The weight of each node, and the two children of each that is no class.

    A node deals its turns to its children with an error below one row in any stretch. An ancestor's
    error reaches a class scaled by their weights, which in this tree grow at least as Fibonacci's
    numbers do. So a class is off by less than 1 + 1 + 1/2 + 1/3 + 1/5 + ... < 3.4 rows.
    """
    waiting = sorted((weight, node) for node, weight in enumerate(weights))
    children = []
    while len(waiting) > 1:
        (first_weight, first), (second_weight, second) = (heapq.heappop(waiting) for _ in range(2))
        heapq.heappush(waiting, (first_weight + second_weight, len(weights)))
        weights.append(first_weight + second_weight)
        children += [first, second]
    return np.array(weights, np.int64), np.array(children, np.int64)


def _rows_by_class(order: Mix, table: Table) -> tuple[Int64Array, Int64Array]:
    """The rows of the named classes, one class after another, and the offsets between them."""
    column = table.single_values(order.column, "mix")
    if isinstance(column, np.ndarray):
        distinct = np.unique(column)
        numbers, classes = np.searchsorted(distinct, column), distinct.tolist()
    else:
        encoded = column.dictionary_encode()
        numbers, classes = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    for number, value in enumerate(classes):
        if value == "" or value != value:
            raise ValueError(
                f'row {np.argmax(numbers == number)} of "{order.column}" has no class: it is '
                f"{value!r}. Leave such rows out with filter, or give them a class."
            )
    number_of = {value: number for number, value in enumerate(classes)}
    dtype, named = table.schema[order.column].dtype, []
    for value, _ in order.shares:
        # 0.1 names the float32 that is nearest to it.
        held = dtype.type(value).item() if dtype.kind == "f" and type(value) is float else value
        if held not in number_of:
            raise no_such_class(order.column, value, classes)
        named.append(number_of.pop(held))
    sizes = np.bincount(numbers)
    rows = np.argsort(numbers.astype(np.min_scalar_type(len(classes))), kind="stable")
    places, offsets = expand_ranges(offsets_from(sizes)[named], sizes[named])
    return rows[places], offsets
