"""How far a dataset's routes are from the best that a search finds."""

from dataclasses import dataclass

import numpy as np

from feedline.columns.column import join_columns, take_column
from feedline.dataset import Dataset, table_of
from feedline.routing.audits import LabelGaps
from feedline.routing.gaps import gaps_of
from feedline.routing.routes import plain_routes
from feedline.vrp.gaps import labels_of
from feedline.vrp.lengths import measure_rows
from feedline.vrp.solver import RouteSolver, solve_rows

# The same routes in another order may add up to other last digits.
TOLERANCE = 1e-12


@dataclass(frozen=True, repr=False, eq=False)
class RouteAudit(LabelGaps):
    """The result of `audit`."""

    relabelled: Dataset

    def __repr__(self) -> str:
        return (
            f"RouteAudit({len(self.gaps):,} checked, {len(self.invalid):,} invalid, "
            f"{np.count_nonzero(self.gaps > 0):,} improved, mean gap {self.mean_gap:.2%}, "
            f"worst gap {self.worst_gap:.2%})"
        )


def audit(data: Dataset, *, effort: float = 1, threads: int | None = None) -> RouteAudit:
    """Checks the labels in the column "routes", and compares them with a search of its own.

    The search is that of `label`, and needs the extra `vrp`. It proves nothing: a gap of 0 says
    only that no shorter routes were found.

    Args:
        data: A dataset of instances with "routes", which may be infeasible.
        effort: The work for each row, as for `label`.
        threads: How many rows are solved at once. By default, all cores.

    Returns:
        An object whose `lengths` are those of the labels, and whose `gaps` are those over the best
        known lengths, minus 1. Both are float64 [rows], with NaN for an infeasible label. `invalid`
        lists such rows, and `mean_gap` and `worst_gap` are over the others. `relabelled` is `data`
        with the best known "routes" and "length".

    Examples:
        >>> rows = {"points": [[[0, 0], [3, 4], [0, 4]]], "demand": [[0, 5, 5]], "capacity": [10]}
        >>> audit(Dataset.from_arrays(rows | {"routes": [[1, 0, 2]]}), effort=0.01)
        RouteAudit(1 checked, 0 invalid, 1 improved, mean gap 50.00%, worst gap 50.00%)
    """
    table, solver = table_of(data), RouteSolver.checked(effort)
    labels = labels_of(table)
    lengths, solved = measure_rows(table, labels), solve_rows(table, threads, solver)
    kept = lengths <= solved["length"] * (1 + TOLERANCE)
    best = np.where(kept, lengths, solved["length"])
    both = join_columns([solved["routes"], plain_routes(labels)])
    routes = take_column(both, np.arange(table.rows) + table.rows * kept)
    gaps = gaps_of(lengths, best)
    return RouteAudit(lengths, gaps, data.with_columns(routes=routes, length=best))
