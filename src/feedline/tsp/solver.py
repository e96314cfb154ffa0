"""The shortest tour of one instance, and of many on several threads."""

from __future__ import annotations

import math
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from feedline._native import tsp as native
from feedline.columns.chunks import Chunk, join_chunks
from feedline.columns.column import Array, ColumnType, Int64Array, Ragged
from feedline.dataset import Dataset, table_of
from feedline.formats.remembered import Json
from feedline.layouts.numeric import as_numbers, as_rows
from feedline.routing.inputs import (
    EXPLICIT,
    Instances,
    from_matrix,
    from_points,
    instance_columns,
    instances_in,
    instances_of,
)
from feedline.routing.labelling import Solver, on_threads, solve_table
from feedline.runtime.arguments import is_finite
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

TIME_LIMIT = 60.0
SOLVED = {
    "tour": ColumnType(np.dtype(np.int64), (None,)),
    "length": ColumnType(np.dtype(np.float64), ()),
    "lower_bound": ColumnType(np.dtype(np.float64), ()),
    "proved": ColumnType(np.dtype(bool), ()),
}


class Solution(NamedTuple):
    """A solution is the best tour found for one instance, with a bound that may prove it.

    Args:
        tour: A new int64 [cities] that starts at city 1 and is not closed. For symmetric distances
            it goes to the smaller of that city's two neighbours.
        length: The length of the tour, with the way back to city 1.
        lower_bound: No tour is shorter than this.
        proved: Whether the bound meets the length: exactly for whole distances, and else within a
            relative 1e-9.

    Examples:
        >>> tour, length, lower_bound, proved = solve(distances=[[0, 9, 1], [1, 0, 9], [9, 1, 0]])
        >>> tour.tolist(), length, lower_bound, proved
        ([1, 3, 2], 3.0, 3.0, True)
    """

    tour: Int64Array
    length: float
    lower_bound: float
    proved: bool


class Budget(NamedTuple):
    """The time and work that the solver may spend on an instance. Without `effort` it proves."""

    seconds: float
    effort: float | None

    @classmethod
    def checked(cls, time_limit: float | None = None, effort: float | None = None) -> Budget:
        if effort is not None and not _is_positive(effort):
            raise WrongArgument(f"effort must be a finite number above 0, not {effort!r}")
        if time_limit is None:
            time_limit = TIME_LIMIT if effort is None else math.inf
        if not (_is_positive(time_limit) or time_limit == math.inf):
            raise WrongArgument(f"time_limit must be seconds above 0, not {time_limit!r}")
        return cls(float(time_limit), effort and float(effort))

    @property
    def limits(self) -> str:
        """The end of a message that says why tours were not proved."""
        late = f"in {self.seconds:g} s, or " if self.seconds < math.inf else ""
        return f"{late}because they have over 1,000 cities"


def solve(
    points: npt.ArrayLike | Dataset | None = None,
    *,
    distances: npt.ArrayLike | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
) -> Solution:
    """Finds the shortest tour of one instance, and proves that it is shortest.

    Proofs are quick up to about 300 cities, and rare beyond 1,000. Ctrl-C stops the search at once.

    Args:
        points: The cities, [cities, 2], whose distances are Euclidean, in float64 and not rounded.
            Or a dataset of one row, such as a TSPLIB file, which is solved in its own metric.
        distances: A matrix [from, to] in place of `points`, symmetric or not. Entries are finite
            and at least 0, and the diagonal is ignored. To forbid an edge, make it longer than any
            tour. If only rounding makes reals asymmetric, as in `torch.cdist(x, x)`, the mean of
            both directions counts. One filled triangle beside zeros is refused.
        time_limit: The seconds after which the best tour so far is given, with `proved=False`. By
            default 60, or with `effort` no limit, as for `math.inf`. A search that the limit ends
            is not repeatable.
        effort: A real above 0, to search for a short tour without waiting for a proof. It counts
            work, so a release gives the same tour on every machine. At 1 tours are about as short
            as LKH's, and 2 is twice the work. 0.1 gives tours about half a percent longer at 1,000
            cities. `lower_bound` may be weak, and `proved` is true only where it happens to meet
            the length.

    Returns:
        The `Solution`.

    Examples:
        >>> found = solve([[0.1, 0.1], [0.4, 0.4], [0.1, 0.4], [0.4, 0.1], [0.25, 0.05]])
        >>> found.tour.tolist(), round(found.length, 7), found.proved
        ([1, 3, 2, 4, 5], 1.2162278, True)
    """
    budget = Budget.checked(time_limit, effort)
    if (points is None) == (distances is None):
        raise WrongArgument("pass either points or distances")
    if points is None:
        instance = from_matrix(distances)
    elif isinstance(points, Dataset):
        instance = _lone_row(points)
    else:
        return _solve_points(as_numbers("points", points), budget)
    tour, length, lower_bound, proved = _solve(instance, budget, None)
    return Solution(tour, float(length[0]), float(lower_bound[0]), bool(proved[0]))


def group_size(cities: int) -> int:
    """How many instances of this size take about a tenth of a second."""
    return max(1, min(8192, 4_000_000 // max(cities, 1) ** 3))


def solve_chunk(chunk: Chunk, first_row: int, budget: Budget, stop: Event | None) -> Chunk:
    """Solve one or more rows, and return the columns that SOLVED lists."""
    parts = []
    for instances in instances_in(chunk, first_row):
        tours, *others = _solve(instances, budget, stop)
        parts.append(dict(zip(SOLVED, [Ragged(tours, instances.offsets), *others], strict=True)))
    return parts[0] if len(parts) == 1 else join_chunks(parts)


@dataclass(frozen=True)
class TourSolver(Solver):
    """The solver of tours, as the labelling loop calls it."""

    schema = SOLVED
    labels = ("tour", "length", "proved")

    budget: Budget

    def solve(self, chunk: Chunk, first_row: int, stop: Event | None) -> Chunk:
        return solve_chunk(chunk, first_row, self.budget, stop)

    def group_size(self, nodes: int) -> int:
        return group_size(nodes)

    def recipe(self) -> dict[str, Json]:
        # Effort appears only where it is used, so that older stores are still known.
        seconds, effort = self.budget
        return {"time_limit": str(seconds)} | ({} if effort is None else {"effort": str(effort)})


def solve_rows(table: Table, threads: int | None, budget: Budget) -> Chunk:
    """Solve all rows on threads, and return the columns that SOLVED lists."""
    ordered_map = on_threads(threads)
    refuse_vehicles(table)
    for _ in instances_of(table):  # A bad row should not show only after hours of solving.
        pass
    return solve_table(table, instance_columns(table.schema), TourSolver(budget), ordered_map)


def refuse_vehicles(table: Table) -> None:
    if "demand" in table.schema and "capacity" in table.schema:
        raise ValueError(
            'rows with "demand" and "capacity" are for vehicles: use vrp.label, vrp.gap or the '
            "command feedline vrp. For one tour through their points, leave those out with select."
        )


def _is_positive(number: float) -> bool:
    return is_finite(number) and not isinstance(number, bool) and number > 0


def _lone_row(data: Dataset) -> Instances:
    if len(data) != 1:
        raise ValueError(f"solve takes one instance, not {len(data)}. Use label for many.")
    refuse_vehicles(table_of(data))
    return next(instances_of(table_of(data)))[2]


def _solve_points(points: Array, budget: Budget) -> Solution:
    if points.shape != (0,) and points.shape[1:] != (2,):
        raise WrongArgument(
            f"points must have the shape [cities, 2], not {list(points.shape)}. Pass a matrix as "
            "distances=, and many instances to label."
        )
    xy = np.ascontiguousarray(points, np.float64).ravel()
    try:
        return Solution(*native.solve_lone(xy, budget.effort or 0, budget.seconds))
    except ValueError:
        # NumPy's checks take as long as a small proof, so they only explain the kernel's.
        from_points(as_rows(xy.reshape(1, len(points), 2)))
        raise


def _solve(instances: Instances, budget: Budget, stop: Event | None) -> tuple[Array, ...]:
    def poll() -> None:
        if stop and stop.is_set():
            raise CancelledError

    poll()
    metric, values, offsets = instances
    limits = (budget.effort or 0, budget.seconds)
    if metric == EXPLICIT:
        return native.solve_matrix(values.ravel(), len(values), *limits, poll)
    return native.solve_points(values.ravel(), offsets, native.Metric[metric], *limits, poll)
