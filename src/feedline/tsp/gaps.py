"""How much longer a model's tours are than a dataset's labels."""

import math

import numpy as np
from numpy.typing import ArrayLike

from feedline.columns.column import Array, Ragged, take_column
from feedline.dataset import Dataset, table_of
from feedline.layouts.numeric import as_rows
from feedline.layouts.padding import Padded
from feedline.routing.gaps import check_stated, gaps_of, is_between, solutions_in
from feedline.routing.inputs import EXACT, EXPLICIT, UNITS, Instances, instances_of
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table
from feedline.tsp.auditing import label_lengths
from feedline.tsp.lengths import lengths_in
from feedline.tsp.solver import refuse_vehicles

UNLABELLED = " Leave such rows out with filter, or give them tours with tsp.label(data)."


def gap(data: Dataset, tours: ArrayLike | Ragged | Padded, *, base: int = 1) -> Array:
    """Gives the optimality gap of tours: their length over that of the dataset's label, minus 1.

    Nothing is solved, and each row is measured in its own metric. A tour that repeats or leaves out
    a city is a ValueError that names its row and sample. So is a "length" that differs from that of
    its "tour", or lies outside rough limits for any tour of its row.

    Args:
        data: Rows as for `label`, with a "tour" or a "length". A valid tour is measured anew.
        tours: One tour a row, as [rows, n], a Ragged, a Padded or a list. Or several, with any axes
            of samples: [rows, ..., n], or a list with [..., n] for each row. Tensors do too.
        base: The number of the first city, 1 or 0. `base` - 1 is padding.

    Returns:
        float64 [rows], or [rows, ...] with the axes of samples.

    Examples:
        >>> square = [[0, 0], [3, 0], [3, 4], [0, 4]]
        >>> data = Dataset.from_arrays({"points": [square], "length": [14.0]})
        >>> gap(data, [[[0, 1, 2, 3], [0, 2, 1, 3]]], base=0).round(3).tolist()
        [[0.0, 0.286]]
    """
    table, base = table_of(data), whole_number("base", base, most=1)
    refuse_vehicles(table)
    samples, sample_axes = _samples(tours, table.rows, base)
    labelled = _labelled_lengths(table)[:, None]
    advice = f" For cities from {1 - base}, pass base={1 - base}."
    lengths = lengths_in(table, samples, "the tour", advice, base)
    return gaps_of(lengths, labelled).reshape(table.rows, *sample_axes)


def _labelled_lengths(table: Table) -> Array:
    """The length of each row's valid "tour", or else its "length"."""
    if "length" not in table.schema:
        if "tour" not in table.schema:
            raise ValueError(
                'gap needs a column "length" or "tour". Add them with tsp.label(data).'
            )
        return lengths_in(table, [as_rows(table.column("tour"))], 'the "tour"', UNLABELLED)[:, 0]
    stated = np.asarray(table.single_values("length", "gap"), np.float64)
    measured = label_lengths(table) if "tour" in table.schema else np.full(table.rows, np.nan)
    check_stated(stated, measured, "tour")
    toured = ~np.isnan(measured)
    if not toured.all():
        _check_possible(table, stated, ~toured)
    return np.where(toured, measured, stated)


def _check_possible(table: Table, stated: Array, used: Array) -> None:
    """Refuse a `used` length that no tour of its row can have."""
    for start, stop, instances in instances_of(table):
        least, most = _length_range(instances)
        own = stated[start:stop]
        possible = is_between(own, least, most)
        for row in np.flatnonzero(used[start:stop] & ~possible)[:1]:
            raise ValueError(
                f'row {start + row} has the "length" {own[row]:.8g}, but each of its tours is from '
                f"{least[row]:.4g} to {most[row]:.4g} long. Give it the length for these "
                "distances, as tsp.label(data) does."
            )


def _length_range(instances: Instances) -> tuple[Array, Array]:
    """Rough limits on the length of any tour, for each instance."""
    metric, values, offsets = instances
    cities = np.diff(offsets)
    if metric == EXPLICIT:
        nearest = np.sort(values)[:, 1:2]  # after the diagonal's zero
        return nearest.sum().reshape(1), values.max(axis=1).sum(keepdims=True)
    sides = np.maximum.reduceat(values, offsets[:-1]) - np.minimum.reduceat(values, offsets[:-1])
    diagonal, unit = np.hypot(*sides.T), UNITS.get(metric, 1)
    rounding = 0 if metric == EXACT else cities
    return np.maximum(2 * diagonal / unit - rounding, 0), cities * diagonal / unit + rounding


def _samples(tours: object, rows: int, base: int) -> tuple[list[Ragged], tuple[int, ...]]:
    """Each sample's tours of all rows, with cities from 1, and the shape of the axes of samples."""
    (cities, offsets), shape = solutions_in("tours", tours)
    if not shape:
        raise WrongArgument("tours must have the shape [rows, cities] or [rows, samples, cities]")
    if shape[0] != rows:
        raise ValueError(
            f"there are {shape[0]} tours for {rows} instances. Samples go on a second axis, as in "
            "[rows, 8, cities] after augment(all=True), or in a list for each row."
        )
    every, count = Ragged(cities + (1 - base), offsets), math.prod(shape[1:])
    return [take_column(every, np.arange(rows) * count + i) for i in range(count)], shape[1:]
