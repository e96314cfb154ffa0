"""The lengths of given tours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from feedline._native import tsp as native
from feedline.columns.column import Array, Int64Array, Ragged, row_count, slice_column
from feedline.dataset import Dataset, table_of
from feedline.formats.tsplib.distances import distances
from feedline.layouts.numeric import as_batch, as_numbers, as_rows, keep_entries
from feedline.layouts.padding import Padded
from feedline.routing.inputs import (
    EXACT,
    EXPLICIT,
    Instances,
    from_points,
    instances_of,
    points_in,
)
from feedline.routing.tours import broken_rule, plain_tours
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table


def tour_length(
    points: ArrayLike | Ragged | Padded | Dataset, tour: ArrayLike | Ragged | Padded
) -> Array:
    """Measures a closed tour, or each tour of a batch.

    In a batch, points and tours may each be a Ragged, a Padded, a list of rows, or an array or
    tensor with one more axis. A tour that does not name each city once is a ValueError.

    A plain array of points has no lengths, so a row may end early only where one filling value (0,
    a negative one or NaN) follows its last city. A last city at the origin looks like that, so a
    batch whose tours all name 0 to n - 1 is refused as counting from 0. If that is padding, pass
    what `fl.pad` gives.

    Args:
        points: The cities, [cities, 2], or a batch of them. Or a dataset, whose rows are measured
            in their own metric.
        tour: The cities from 1, [cities], or a batch of tours. Zeros are padding, and the first
            city may be repeated at the end.

    Returns:
        A float64, or [rows] of them for a batch.

    Examples:
        >>> float(tour_length([[0, 0], [3, 0], [3, 4]], [1, 2, 3]))
        12.0
        >>> padded = [[[0, 0], [3, 0], [3, 4]], [[0, 0], [1, 0], [0, 0]]]
        >>> tour_length(padded, [[1, 2, 3], [2, 1, 0]])
        array([12.,  2.])
    """
    if isinstance(points, Dataset):
        batch = as_batch("tour", tour)
        lone = isinstance(batch, np.ndarray) and batch.ndim == 1
        lengths = lengths_in(table_of(points), [_tours_in(batch[None] if lone else batch)])[:, 0]
        return lengths[0] if lone else lengths
    points = as_batch("points", points)
    if lone := isinstance(points, np.ndarray) and points.ndim < 3:
        points, tour = np.expand_dims(points, 0), as_numbers("tour", tour)[None]
    cities, given = points_in(points), _tours_in(tour)
    tours = plain_tours(given)
    if row_count(cities) != row_count(tours):
        raise ValueError(f"there are {row_count(tours)} tours for {row_count(cities)} instances")
    if isinstance(points, np.ndarray) and not lone and not _count_from_zero(given, points.shape[1]):
        cities = _without_filling(points, tours.lengths)
    lengths = measure(from_points(cities, EXACT, None if lone else 0), tours)
    for row in np.flatnonzero(np.isnan(lengths))[:1]:
        subject = "the tour" if lone else f"the tour of row {row}"
        raise ValueError(f"{subject} {broken_rule(tours.row(row), cities.lengths[row])}")
    return lengths[0] if lone else lengths


def lengths_in(
    table: Table, samples: Sequence[Ragged], noun: str = "the tour", advice: str = "", base: int = 1
) -> Array:
    """The lengths that `measure_rows` gives, or an error for the first invalid tour.

    The tours count from 1, but the error counts cities from `base`, as the user did.
    """
    samples = list(map(plain_tours, samples))
    lengths, cities = measure_rows(table, samples)
    for row, sample in np.argwhere(np.isnan(lengths))[:1]:
        which = f", sample {sample}," if len(samples) > 1 else ""
        rule = broken_rule(samples[sample].row(row), cities[row], base)
        raise ValueError(f"{noun} of row {row}{which} {rule}.{advice}")
    return lengths


def measure_rows(table: Table, samples: Sequence[Ragged]) -> tuple[Array, Int64Array]:
    """The lengths [rows, samples] of plain tours in each row's metric, and each row's city count.

    Each sample has a tour for every row. An invalid tour has the length NaN.
    """
    for count in {row_count(tours) for tours in samples} - {table.rows}:
        raise ValueError(f"there are {count} tours for {table.rows} instances")
    lengths, cities = np.empty((table.rows, len(samples))), np.empty(table.rows, np.int64)
    for start, stop, instances in instances_of(table):
        cities[start:stop] = np.diff(instances.offsets)
        for sample, tours in enumerate(samples):
            lengths[start:stop, sample] = measure(instances, slice_column(tours, start, stop))
    return lengths, cities


def measure(instances: Instances, tours: Ragged) -> Array:
    """The length of each of the plain `tours`, or NaN for an invalid one."""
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


def _tours_in(given: object) -> Ragged:
    batch = as_batch("tour", given)
    if batch.values.ndim != 1 if isinstance(batch, Ragged) else batch.ndim != 2:
        raise WrongArgument("each instance's tour must have the shape [cities]")
    return as_rows(batch)


def _count_from_zero(tours: Ragged, cities: int) -> bool:
    """True if the tours count their cities from 0, which must not be taken for padding.

    One tour that is complete from 1 rules that out, unless another has a zero in its middle.
    """
    width = tours.lengths.max(initial=0)
    if not (cities and width in (cities, cities + 1) and (tours.lengths == width).all()):
        return False
    rows = tours.values.reshape(-1, width)
    if width > cities and (rows[:, 0] != rows[:, -1]).any():
        return False
    rows = rows[:, :cities]
    from_zero = (np.sort(rows) == np.arange(cities)).all(axis=1)
    return bool(from_zero.all() or (rows[from_zero, 1:-1] == 0).any())


def _without_filling(points: Array, tour_lengths: Array) -> Ragged:
    """Padded points as a Ragged. A row ends after its tour's cities, if only fill follows them.

    Fill is NaN or one value of at most 0. A positive value may be a real city, left out by mistake.
    """
    past = np.arange(points.shape[1]) >= tour_lengths[:, None]
    last = points[:, -1:, -1:]
    filling = ((points == last) & (last <= 0) | (points != points)).all(axis=2)
    cut = (filling | ~past).all(axis=1, keepdims=True) & (tour_lengths[:, None] > 0)
    return keep_entries(as_rows(points), ~(past & cut).ravel())
