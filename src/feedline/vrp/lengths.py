"""The lengths of given routes, and the rules that they break."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from feedline._native import vrp as native
from feedline.columns.column import Array, Int64Array, Ragged, slice_column
from feedline.layouts.numeric import as_rows
from feedline.layouts.padding import Padded
from feedline.routing.gaps import solutions_in
from feedline.tables.base import Table
from feedline.vrp.problems import Problems, Rows, as_table, problems_of

GivenRoutes: TypeAlias = ArrayLike | Ragged | Padded


def route_length(data: Rows, routes: GivenRoutes) -> Array:
    """Measures the distance that all vehicles drive on `routes`, and checks every constraint.

    Routes that miss or repeat a customer, or break a capacity, a window or `max_length`, are a
    ValueError that names the row and the reason. A limit may be passed by a millionth of itself,
    and at most by 0.01, which allows for the rounding of float32.

    Args:
        data: A dataset of instances, or a batch: a dict whose keys are the columns' names.
        routes: For each row the customers, from 1, with 0 for each return to the depot, as in
            `[3, 1, 0, 2]`. Zeros at the ends and repeated zeros mean nothing, so 0 is padding too.
            It is a Ragged, a Padded, a list of rows, or an array or tensor [rows, ..., steps] with
            any axes of samples. For one instance, [steps] will do.

    Returns:
        The lengths in each row's own metric, as float64 [rows, ...].

    Examples:
        >>> points = [[0, 0], [3, 4], [0, 4]]
        >>> batch = {"points": [points], "demand": [[0, 5, 5]], "capacity": [10]}
        >>> route_length(batch, [[[1, 2, 0], [1, 0, 2]]]).tolist()
        [[12.0, 18.0]]
    """
    return measure_rows(as_table(data), routes, refuse="the routes")


def feasible(data: Rows, routes: GivenRoutes) -> Array:
    """Tells which `routes` serve each customer once, within the capacity, windows and `max_length`.

    Args:
        data: A dataset of instances, or a batch, as for `route_length`.
        routes: The routes of each row, or several samples of them, as for `route_length`.

    Returns:
        Booleans [rows, ...], which are False where `route_length` would raise its error.

    Examples:
        >>> batch = {"points": [[[0, 0], [3, 4], [0, 4]]], "demand": [[0, 5, 6]], "capacity": [10]}
        >>> feasible(batch, [[[1, 2, 0], [1, 0, 2]]]).tolist()
        [[False, True]]
    """
    return ~np.isnan(measure_rows(as_table(data), routes))


class Measured(NamedTuple):
    """For each solution its length or NaN, and the first rule that it breaks with the node."""

    lengths: Array
    verdicts: Int64Array


def measure_rows(table: Table, routes: object, refuse: str = "", advice: str = "") -> Array:
    """The lengths [rows, ...]. Infeasible routes get NaN, or an error that calls them `refuse`."""
    solutions, shape = solutions_in("routes", routes)
    if shape[:1] != (table.rows,) and (shape or table.rows != 1):
        count = shape[0] if shape else 1
        raise ValueError(
            f"there are routes for {count:,} instances, but the data has {table.rows:,}. An "
            "instance's routes are one list with 0 between them, and samples go on a second axis."
        )
    samples, lengths = math.prod(shape[1:]), np.empty(math.prod(shape))
    for first_row, problems in problems_of(table):
        start, stop = first_row * samples, (first_row + problems.rows) * samples
        own = slice_column(solutions, start, stop)
        lengths[start:stop] = measure(problems, own).lengths
        for at in np.flatnonzero(np.isnan(lengths[start:stop]))[: bool(refuse)]:
            row, sample = divmod(int(at), samples)
            which = ", ".join(map(str, np.unravel_index(sample, shape[1:] or 1)))
            where = f"row {first_row + row}" + (f", sample {which}," if shape[1:] else "")
            raise ValueError(
                f"{refuse} of {where} {broken_rule(problems.row(row), own.row(at))}.{advice}"
            )
    return lengths.reshape(shape)[()]


def measure(problems: Problems, solutions: Ragged) -> Measured:
    """Measure int64 solutions, of which each instance in turn has the same number."""
    (metric, places, offsets), demand, window, service, capacity, max_length = problems
    count = len(solutions.offsets) - 1
    lengths, verdicts = np.empty(count), np.empty((count, 2), np.int64)
    instances = native.Legs[metric], places.ravel(), offsets, demand, window.ravel(), service
    native.measure(*instances, capacity, max_length, *solutions, lengths, verdicts.ravel())
    return Measured(lengths, verdicts)


def measure_one(problem: Problems, routes: ArrayLike) -> Measured:
    return measure(problem, as_rows(np.array([routes], np.int64)))


def broken_rule(problem: Problems, routes: Int64Array) -> str:
    """The end of a sentence about the infeasible routes of one instance."""
    breach, node = measure_one(problem, routes).verdicts[0].tolist()
    match native.Breach(breach):
        case native.Breach.unknown:
            customers = len(problem.demand) - 1
            return f"name node {node}, but customers are 1 to {customers}, and 0 is the depot"
        case native.Breach.repeated:
            return f"repeat customer {node}"
        case native.Breach.missed:
            return f"leave out customer {node}"
        case native.Breach.load:
            served = routes[: np.argmax(routes == node) + 1]
            load = problem.demand[served[np.flatnonzero(served == 0).max(initial=0) :]].sum()
            return (
                f"reach a load of {load:.8g} at customer {node}, but the capacity is "
                f"{problem.capacity[0]:.8g}"
            )
        case native.Breach.late:
            place = f"customer {node}" if node else "the depot"
            return f"reach {place} after its window closes at {problem.window[node, 1]:.8g}"
    return (
        f"exceed the max_length of {problem.max_length[0]:.8g}, with service, on the way back "
        f"from customer {node}"
    )
