"""The lengths of given tours."""

from typing import Any

import numpy as np

from feedline._native import tsp as native
from feedline.columns.column import Array, Ragged, row_count
from feedline.formats.tsplib.distances import distances
from feedline.layouts.numeric import as_batch, as_numbers, as_rows, keep_entries, permutation_fault
from feedline.tsp.inputs import EXACT, EXPLICIT, Instances, from_points, points_in


def tour_length(points: Any, tour: Any) -> Any:
    """The closed length of a tour, whose cities count from 1; or a new float64 [rows] of them.

    One instance is `points` [cities, 2] and `tour` [cities]. In a batch, each is a Ragged, a
    Padded or an array with one more axis. Zeros in a tour are padding, and its first city may
    be repeated at its end. A tour that does not name each city once is a ValueError.

    >>> float(tour_length([[0, 0], [3, 0], [3, 4]], [1, 2, 3]))
    12.0
    >>> tour_length([[[0, 0], [3, 0], [3, 4]], [[0, 0], [1, 0], [0, 0]]], [[1, 2, 3], [2, 1, 0]])
    array([12.,  2.])
    """
    points = as_batch("points", points)
    if lone := isinstance(points, np.ndarray) and points.ndim < 3:
        points, tour = np.expand_dims(points, 0), as_numbers("tour", tour)[None]
    cities, tours = points_in(points), plain_tours(_tours_in(tour))
    if row_count(cities) != row_count(tours):
        raise ValueError(f"there are {row_count(tours)} tours for {row_count(cities)} instances")
    if isinstance(points, np.ndarray) and not lone:
        cities = _without_filling(points, tours.lengths)
    lengths = measure(from_points(cities, EXACT, None if lone else 0), tours)
    for row in np.flatnonzero(np.isnan(lengths))[:1]:
        raise ValueError(
            f"the tour{'' if lone else f' of row {row}'} must name each city from 1 to "
            f"{cities.lengths[row]} once, but {fault_of(tours.row(row), cities.lengths[row])}"
        )
    return lengths[0] if lone else lengths


def plain_tours(tours: Ragged) -> Ragged:
    """Tours as int64, without zeros and without a closing repeat of the first city."""
    if tours.values.dtype.kind not in "iu" and tours.values.size:
        raise ValueError(f"a tour must be whole numbers, not {tours.values.dtype}")
    values, offsets = keep_entries(
        Ragged(tours.values.astype(np.int64), tours.offsets), tours.values != 0
    )
    long = offsets[1:] - offsets[:-1] > 1
    firsts, lasts = offsets[:-1][long], offsets[1:][long] - 1
    keep = np.ones(len(values), bool)
    keep[lasts] = values[firsts] != values[lasts]
    return keep_entries(Ragged(values, offsets), keep)


def measure(instances: Instances, tours: Ragged) -> Array:
    """The length of each of the plain `tours`, and NaN for what is no tour of its instance."""
    metric, values, offsets = instances
    if metric == EXACT:
        return native.measure(values.ravel(), offsets, tours.values, tours.offsets)
    order = tours.values - 1
    if not np.array_equal(np.sort(order), np.arange(len(values))):
        return np.array([np.nan])
    following = np.roll(order, -1)
    if metric == EXPLICIT:
        return values[order, following].sum(keepdims=True)
    return distances(metric, values[order], values[following]).sum(keepdims=True, dtype=float)


def fault_of(tour: Array, cities: int) -> str:
    """Say why `tour` does not name each city once."""
    from_zero = np.array_equal(np.sort(tour), np.arange(1, cities))
    hint = " (0 is padding: add 1 to cities that count from 0)" if from_zero else ""
    return f"it {permutation_fault(tour, cities, 'city')}{hint}"


def _tours_in(given: Any) -> Ragged:
    batch = as_batch("tour", given)
    if batch.values.ndim != 1 if isinstance(batch, Ragged) else batch.ndim != 2:
        raise ValueError("each instance's tour must have the shape [cities]")
    return as_rows(batch)


def _without_filling(points: Array, named: Array) -> Ragged:
    """Padded points as a Ragged, cut where each tour ends if only one fill value follows.

    A positive value is not taken for fill: it may be a grid's corner, whose tour counts from 0.
    """
    past = np.arange(points.shape[1]) >= named[:, None]
    last = points[:, -1:, -1:]
    filling = ((points == last) & (last <= 0) | (points != points)).all(axis=2)
    cut = (filling | ~past).all(axis=1, keepdims=True) & (named[:, None] > 0)
    return keep_entries(as_rows(points), ~(past & cut).ravel())
