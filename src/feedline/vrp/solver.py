"""Short routes from PyVRP, which is given each instance in whole numbers."""

from __future__ import annotations

import itertools
import math
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import ColumnType, Int64Array, Ragged, offsets_from
from feedline.formats.remembered import Json
from feedline.routing.inputs import EXPLICIT
from feedline.routing.labelling import Solver, on_threads, solve_table
from feedline.runtime.arguments import is_finite
from feedline.runtime.errors import WrongArgument
from feedline.runtime.extras import import_extra
from feedline.tables.base import Table
from feedline.vrp.lengths import broken_rule, measure, measure_one
from feedline.vrp.problems import Problems, problem_columns, problems_in, problems_of
from feedline.vrp.whole_numbers import pyvrp_data

ITERATIONS = 5000
# PyVRP keeps matrices of all distances and durations.
MOST_CUSTOMERS = 5000
# It rises whenever the same instance would get other routes, as with a new release of PyVRP.
VERSION = 1
SOLVED = {
    "routes": ColumnType(np.dtype(np.int64), (None,)),
    "length": ColumnType(np.dtype(np.float64), ()),
}


@dataclass(frozen=True)
class RouteSolver(Solver):
    """The solver of vehicle routing, as the labelling loop calls it."""

    schema = SOLVED
    labels = tuple(SOLVED)

    iterations: int

    @classmethod
    def checked(cls, effort: float) -> RouteSolver:
        if isinstance(effort, bool) or not (is_finite(effort) and 0 < effort <= 1e9):
            raise WrongArgument(f"effort must be a number above 0, up to 1e9, not {effort!r}")
        return cls(max(1, round(ITERATIONS * float(effort))))

    def solve(self, chunk: Chunk, first_row: int, stop: Event | None) -> Chunk:
        found, lengths = [], []
        for first, problems in problems_in(chunk, first_row):
            for row, problem in enumerate(map(problems.row, range(problems.rows)), first):
                routes, is_solved = _search(problem, self.iterations, stop)
                [length] = measure_one(problem, routes).lengths
                if math.isnan(length) or not is_solved:
                    raise ValueError(
                        f"row {row}: PyVRP found no feasible routes. Check the row's windows and "
                        "max_length, or raise effort."
                    )
                found.append(routes)
                lengths.append(length)
        offsets = offsets_from([len(routes) for routes in found])
        return {"routes": Ragged(np.concatenate(found), offsets), "length": np.array(lengths)}

    def group_size(self, nodes: int) -> int:
        return max(1, 20_000 // ((self.iterations + 20) * (nodes + 10)))

    def recipe(self) -> dict[str, Json]:
        return {"solver": VERSION, "iterations": self.iterations}


def solve_rows(table: Table, threads: int | None, solver: RouteSolver) -> Chunk:
    """Solve all rows on threads, and return their "routes" and "length"."""
    ordered_map = on_threads(threads)
    # A bad row should not show only after hours of solving.
    for first_row, problems in problems_of(table):
        _check_solvable(problems, first_row)
    return solve_table(table, problem_columns(table.schema), solver, ordered_map)


def _check_solvable(problems: Problems, first_row: int) -> None:
    """Refuse an instance that is too large, or that a vehicle for each customer cannot serve."""
    metric, _, offsets = problems.instances
    nodes = np.diff(offsets)
    for row in np.flatnonzero(nodes > MOST_CUSTOMERS + 1)[:1]:
        raise ValueError(
            f"row {first_row + row} has {nodes[row] - 1:,} customers, but at most "
            f"{MOST_CUSTOMERS:,} can be labelled"
        )
    numbers = np.arange(offsets[-1]) - np.repeat(offsets[:-1], nodes)
    alone = Ragged(np.stack([numbers, 0 * numbers], axis=1).ravel(), 2 * offsets)
    if metric == EXPLICIT:  # A detour may then be quicker than the direct way.
        problems = problems._replace(window=np.empty((0, 2)), max_length=np.empty(0))
    for row in np.flatnonzero(np.isnan(measure(problems, alone).lengths))[:1]:
        raise ValueError(
            f"row {first_row + row} has no feasible routes: even those with a vehicle for each "
            f"customer {broken_rule(problems.row(row), alone.row(row))}"
        )


def _search(problem: Problems, iterations: int, stop: Event | None) -> tuple[Int64Array, bool]:
    """The best routes, in the order of their first customers, and whether PyVRP accepts them."""
    pyvrp, counter = import_extra("pyvrp", "vrp"), itertools.count()

    def is_done(_best_cost: int) -> bool:
        if stop and stop.is_set():
            raise CancelledError
        return next(counter) >= iterations

    best = pyvrp.solve(pyvrp_data(problem), is_done, seed=0, collect_stats=False).best
    routes = sorted([visit.idx + 1 for visit in one if visit.is_client()] for one in best.routes())
    nodes = [node for route in routes for node in (0, *route)]
    return np.array(nodes[1:], np.int64), best.is_feasible()
