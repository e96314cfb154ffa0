"""Packings of one order, and the areas of many."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feedline._native import packing as native
from feedline.columns.column import Array, Int64Array, Ragged, slice_column
from feedline.layouts.numeric import as_numbers
from feedline.layouts.padding import Padded
from feedline.packing.inputs import fault_of, flat_sequences, many_orders, one_order
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument
from feedline.runtime.threads import map_in_order, thread_count

RULES = ("surface", "least_waste", "search")

# Packing n items costs n squared units of work, each about a tenth of a microsecond.
WORK_A_CALL = 50_000
WORK_A_SEARCH = 1_000_000
TRIES_AN_ITEM = 50


class Packing(NamedTuple):
    """A Packing says where an order's items go. The caller owns its arrays.

    Attributes:
        sequence: int64 [n], the items' numbers from 1, as they were placed.
        positions: float64 [n, 3], each item's lowest corner, in the order of the items.
        sizes: float64 [n, 3], each item's sides as it is turned, in the order of the items.
        bin: float64 [3], the sides L, W and H of the bin around them.
        area: LW + LH + WH.
    """

    sequence: Int64Array
    positions: Array
    sizes: Array
    bin: Array
    area: float


def pack(items: ArrayLike, *, sequence: ArrayLike | str = "surface") -> Packing:
    """Pack one order, turning and placing each item for the least area so far.

    Args:
        items: The sides of up to 200 boxes, [n, 3].
        sequence: The items' numbers from 1, in the order in which to place them, or a rule.
            "surface" goes by falling surface. "least_waste" is the baseline of Hu et al. (2017):
            the largest surface first, then always the item that wastes the least volume. "search"
            starts from "surface", swaps or moves items, and keeps each change that does no harm;
            it makes 50 tries an item, and fewer above 27 items.

    Returns:
        The `Packing`, which is valid but need not be optimal.

    Examples:
        >>> packing = pack([[1, 2, 1], [2, 1, 2], [1, 1, 2]])
        >>> packing.sequence.tolist(), packing.bin.tolist(), packing.area
        ([2, 1, 3], [4.0, 2.0, 1.0], 14.0)
    """
    order = one_order(items)
    if isinstance(sequence, str):
        numbers = _sequences_by(one_of("sequence", sequence, RULES), order)
    else:
        numbers = as_numbers("sequence", sequence, "iu").astype(np.int64)
        if numbers.ndim != 1:
            raise WrongArgument(f"sequence must be a rule or a list of numbers, not {sequence!r}")
        if fault := fault_of(numbers, len(order.values)):
            raise ValueError(f"the sequence {fault}")
        numbers = numbers[numbers != 0]
    places = native.places(order.values, numbers).reshape(-1, 3, 3)
    positions, sizes, bins = places.transpose(1, 0, 2).copy()
    length, width, height = outer = bins.max(axis=0, initial=0)
    area = float(length * width + length * height + width * height)
    return Packing(numbers, positions, sizes, outer, area)


def score(
    items: ArrayLike | Ragged | Padded,
    sequences: ArrayLike | Ragged | Padded,
    *,
    threads: int | None = None,
) -> Array:
    """Give the area of each proposed sequence, as a reward for a policy.

    A sequence that repeats an item or leaves one out is an error that names its row.

    Args:
        items: A `Ragged` or a list of orders, what `fl.pad("items")` gives, or [rows, n, 3] padded
            with zeros. Arrays may be NumPy's or torch tensors, here and in `sequences`.
        sequences: [rows, n], [rows, samples, n], a `Ragged`, a `Padded` or a list of rows. Items
            count from 1, and 0 is padding anywhere.
        threads: How many threads to use, by default all cores. The result is the same on any.

    Returns:
        A new float64 NumPy array [rows] or [rows, samples].

    Examples:
        >>> score([[[3, 1, 1], [2, 2, 2], [1, 1, 1]]], [[[1, 2, 3], [3, 1, 2]]]).tolist()
        [[21.0, 26.0]]
    """
    orders = many_orders(items)
    flat, shape = flat_sequences(sequences, len(orders.lengths))
    rows = np.repeat(np.arange(shape[0], dtype=np.int64), shape[1] if len(shape) == 2 else 1)

    def areas_of(span: tuple[int, int]) -> Array:
        start, stop = span
        return native.score(*orders, rows[start:stop], flat.values, flat.offsets[start : stop + 1])

    spans = _spans(orders.lengths[rows] ** 2)
    parts = map_in_order(areas_of, spans, min(thread_count(threads), len(spans)))
    areas = np.concatenate(list(parts))
    for wrong in np.flatnonzero(np.isnan(areas))[:1]:
        where = ", sample ".join(map(str, np.unravel_index(wrong, shape)))
        fault = fault_of(flat.row(wrong), orders.lengths[rows[wrong]])
        raise ValueError(f"the sequence of row {where} {fault}")
    return areas.reshape(shape)


def in_short_runs(orders: Ragged, rule: str) -> Iterator[Ragged]:
    """Cut checked orders into runs of little work each, so that Ctrl-C is noticed soon."""
    counts = orders.lengths
    packings = 1 + _tries(rule, counts) + (counts // 8 if rule == "least_waste" else 0)
    for start, stop in _spans(packings * counts**2):
        yield slice_column(orders, start, stop)


def areas_by(rule: str, orders: Ragged) -> Array:
    rows = np.arange(len(orders.lengths), dtype=np.int64)
    return native.score(*orders, rows, _sequences_by(rule, orders), orders.offsets)


def _sequences_by(rule: str, orders: Ragged) -> Int64Array:
    return native.choose_sequences(*orders, native.Rule[rule], _tries(rule, orders.lengths))


def _tries(rule: str, counts: Int64Array) -> Int64Array:
    if rule != "search":
        return np.zeros_like(counts)
    return np.minimum(TRIES_AN_ITEM * counts, WORK_A_SEARCH // np.maximum(counts, 1) ** 2)


def _spans(work: Int64Array) -> list[tuple[int, int]]:
    calls = np.cumsum(work + 1) // WORK_A_CALL
    return list(pairwise([0, *(np.flatnonzero(np.diff(calls)) + 1).tolist(), len(work)]))
