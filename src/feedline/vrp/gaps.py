"""How much longer a model's routes are than a dataset's labels."""

import numpy as np

from feedline.columns.column import Array, Ragged
from feedline.formats.tsplib.distances import real_distances
from feedline.layouts.numeric import as_rows
from feedline.routing.gaps import check_stated, gaps_of, is_between
from feedline.routing.inputs import EXACT, EXPLICIT
from feedline.tables.base import Table
from feedline.vrp.lengths import GivenRoutes, measure_rows
from feedline.vrp.problems import Problems, Rows, as_table, problem_columns, problems_of

UNLABELLED = " Leave such rows out with filter, or give them routes with vrp.label(data)."


def gap(data: Rows, routes: GivenRoutes) -> Array:
    """Compares `routes` with the labels in `data`: their length over the label's, minus 1.

    Nothing is solved. The label's length is that of the column "routes" in the row's own metric, or
    without that column its "length". Labels are not known to be optimal, so a gap may be negative.
    Infeasible routes or labels are a ValueError, and so is a "length" that does not fit its row.

    Args:
        data: A labelled dataset, or a batch, as for `route_length`.
        routes: The routes of each row, or several samples of them, as for `route_length`.

    Returns:
        The gaps as float64 [rows, ...], where 0.05 is 5% longer.

    Examples:
        >>> batch = {"points": [[[0, 0], [3, 4], [0, 4]]], "demand": [[0, 5, 5]], "capacity": [10]}
        >>> gap(batch | {"routes": [[1, 2]]}, [[1, 0, 2]]).tolist()
        [0.5]
    """
    table = as_table(data)
    labelled, lengths = _labelled_lengths(table), measure_rows(table, routes, "the routes")
    labelled = labelled.reshape(lengths.shape[:1] + (1,) * (lengths.ndim - 1))
    return gaps_of(lengths, labelled)[()]


def labels_of(table: Table) -> Ragged:
    """The column "routes", which must be there."""
    problem_columns(table.schema)
    if (kind := table.schema.get("routes")) is None:
        raise ValueError(
            'the data has no column "routes". Add it with vrp.label(data), or read a solution '
            'with tour_file="{stem}.sol".'
        )
    if kind.text or len(kind.shape) != 1 or kind.dtype.kind not in "iu":
        raise ValueError(f'each row of "routes" must be a list of whole numbers, not {kind!r}')
    return as_rows(table.column("routes"))


def _labelled_lengths(table: Table) -> Array:
    if "length" not in table.schema:
        return measure_rows(table, labels_of(table), 'the "routes"', UNLABELLED)
    stated = np.asarray(table.single_values("length", "gap"), np.float64)
    if "routes" not in table.schema:
        _check_possible(table, stated)
        return stated
    measured = measure_rows(table, labels_of(table), 'the "routes"', UNLABELLED)
    check_stated(stated, measured, "routes")
    return measured


def _check_possible(table: Table, stated: Array) -> None:
    """Refuse a length that no routes of its row can have."""
    for first_row, problems in problems_of(table):
        least, most = _length_range(problems)
        own = stated[first_row : first_row + problems.rows]
        possible = is_between(own, least, most)
        for row in np.flatnonzero(~possible)[:1]:
            raise ValueError(
                f'row {first_row + row} has the "length" {own[row]:.8g}, but its routes are from '
                f"{least[row]:.4g} to {most[row]:.4g} long.{UNLABELLED}"
            )


def _length_range(problems: Problems) -> tuple[Array, Array]:
    """Rough limits on the length of any feasible routes, for each instance."""
    metric, values, offsets = problems.instances
    starts, nodes = offsets[:-1], np.diff(offsets)
    if metric == EXPLICIT:
        most = values[0].sum() + values[1:].max(axis=1, initial=0).sum()
        return np.sort(values)[:, 1:2].sum().reshape(1), most.reshape(1)
    trips = 2 * real_distances(None, values, np.repeat(values[starts], nodes, axis=0))
    # A route is as long as the trip to its farthest customer, whose share of the load is at most 1.
    loaded = np.add.reduceat(trips * problems.demand, starts) / problems.capacity
    least = np.maximum(loaded, np.maximum.reduceat(trips, starts))
    rounding = 0 if metric == EXACT else 2 * nodes
    return np.maximum(least - rounding, 0), np.add.reduceat(trips, starts) + rounding
