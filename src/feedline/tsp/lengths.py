"""The lengths of given tours."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline._native import tsp as native
from feedline.columns import Array, Ragged, offsets_from, row_count
from feedline.formats.tsplib_distances import distances
from feedline.layouts.padding import Padded
from feedline.tsp.instances import EXACT, EXPLICIT, Instances, as_ragged, as_reals, from_points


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
    lone = False
    if not isinstance(points, Ragged | Padded):
        points = as_reals("points", points)
        if lone := points.ndim < 3:
            points, tour = points[None], as_reals("tour", tour)[None]
    cities, tours = _rows("points", points, (2,)), plain_tours(_rows("tour", tour, ()))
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
    values, offsets = _keep(Ragged(tours.values.astype(np.int64), tours.offsets), tours.values != 0)
    long = offsets[1:] - offsets[:-1] > 1
    firsts, lasts = offsets[:-1][long], offsets[1:][long] - 1
    keep = np.ones(len(values), bool)
    keep[lasts] = values[firsts] != values[lasts]
    return _keep(Ragged(values, offsets), keep)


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
    """Why `tour` is no permutation."""
    named, times = np.unique(tour, return_counts=True)
    if len(unknown := named[(named < 1) | (named > cities)]):
        return f"it names city {unknown[0]}"
    if (times > 1).any():
        return f"it repeats city {named[times.argmax()]}"
    missing = np.setdiff1d(np.arange(1, cities + 1), named)
    hint = " (0 is padding: add 1 to cities that count from 0)" if [*missing] == [cities] else ""
    return f"it leaves out city {missing[0]}{hint}"


def _rows(name: str, batch: Any, entry_shape: tuple[int, ...]) -> Ragged:
    if isinstance(batch, Ragged):
        rows = Ragged(as_reals(name, batch.values), np.asarray(batch.offsets, np.int64))
        fits = rows.values.ndim and rows.values.shape[1:] == entry_shape
    else:
        array = as_reals(name, batch.values if isinstance(batch, Padded) else batch)
        if fits := array.ndim > 1 and array.shape[2:] == entry_shape:
            rows = as_ragged(array)
    if not fits:
        shape = ", ".join(["cities", *map(str, entry_shape)])
        raise ValueError(f"each instance's {name} must have the shape [{shape}]")
    return _keep(rows, np.asarray(batch.mask, bool).ravel()) if isinstance(batch, Padded) else rows


def _keep(rows: Ragged, keep: Array) -> Ragged:
    return rows if keep.all() else Ragged(rows.values[keep], offsets_from(keep)[rows.offsets])


def _without_filling(points: Array, named: Array) -> Ragged:
    """A rectangle's rows, cut where their tours end if only one filling value follows."""
    past = np.arange(points.shape[1]) >= named[:, None]
    last = points[:, -1:, -1:]
    filling = ((points == last) | (points != points)).all(axis=2)
    cut = (filling | ~past).all(axis=1, keepdims=True) & (named[:, None] > 0)
    return _keep(as_ragged(points), ~(past & cut).ravel())
