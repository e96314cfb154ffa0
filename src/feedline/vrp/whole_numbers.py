"""An instance in the whole numbers that PyVRP takes.

Amounts are rounded up and limits down, so routes that are feasible there are feasible here.
"""

import math
from typing import Any

import numpy as np

from feedline._native import vrp as native
from feedline.columns.column import Array
from feedline.runtime.extras import import_extra
from feedline.vrp.problems import Problems

# Loads and distances both get this many bits. Then PyVRP's one range of penalties suits every
# instance, and a sum of violations times the highest penalty fits int64.
BITS = 30


class _Unit:
    """A power of two, in which amounts up to `extent` have BITS bits. Whole ones stay exact."""

    def __init__(self, extent: float) -> None:
        self._exponent = BITS - math.frexp(extent)[1]

    def amount(self, amounts: Array) -> Array:
        return np.ceil(np.ldexp(amounts, self._exponent)).astype(np.int64)

    def limit(self, limits: Array | float) -> Array:
        """With half of the check's slack, so that amounts which just fill a limit still fit."""
        slack = np.minimum(native.RELATIVE_SLACK * limits, native.MOST_SLACK) / 2
        return np.floor(np.ldexp(limits + slack, self._exponent)).astype(np.int64)


def pyvrp_data(problem: Problems) -> Any:
    """One instance as PyVRP's ProblemData, with a vehicle for each customer."""
    pyvrp, nodes = import_extra("pyvrp", "vrp"), len(problem.demand)
    service = np.append(0, problem.service[1:]) if len(problem.service) else np.zeros(nodes)
    distances, max_length = problem.distances(), problem.max_length.min(initial=np.inf)
    costs = _costs(distances, service, max_length)
    longest_route = costs.max(axis=1).sum() + service.sum()
    opens, closes = _windows(problem, longest_route)
    capacity = min(problem.capacity[0], problem.demand.sum())

    load, span = _Unit(capacity), _Unit(max(costs.max(), closes[0]))
    late = span.limit(closes)
    early = np.minimum(span.amount(opens), late)
    timed = len(problem.window) > 0
    durations = span.amount(np.minimum(distances, 2 * closes[0]))
    visits = [
        {"tw_early": a, "tw_late": b, "service_duration": c} if timed else {}
        for a, b, c in zip(early, late, span.amount(service), strict=True)
    ]
    demand = load.amount(problem.demand)
    reach = {"max_distance": span.limit(max_length)} if max_length < longest_route else {}
    return pyvrp.ProblemData(
        [pyvrp.Location(0, 0)] * nodes,
        [pyvrp.Client(node, [demand[node]], **visits[node]) for node in range(1, nodes)],
        [pyvrp.Depot(0, **visits[0])],
        [pyvrp.VehicleType(max(nodes - 1, 1), [load.limit(capacity)], **reach)],
        [span.amount(costs)],
        [durations],
    )


def _costs(distances: Array, service: Array, max_length: float) -> Array:
    """What each leg costs. Those that mark forbidden edges are cut, so others keep their digits."""
    each_alone = distances[0].sum() + distances[:, 0].sum()
    costs = np.minimum(distances, 2 * each_alone or np.inf)
    if max_length < np.inf:
        # PyVRP then limits distance plus service. All solutions have the same service in total.
        costs = np.minimum(costs + service, 2 * max_length)
        np.fill_diagonal(costs, 0)
    return costs


def _windows(problem: Problems, longest_route: float) -> Array:
    """The windows [2, nodes] since the depot opens, cut where no vehicle can be later."""
    if not len(problem.window):
        return np.zeros((2, len(problem.demand)))
    opens, closes = windows = (problem.window - problem.window[0, 0]).T
    return np.clip(windows, 0, min(closes[0], opens.max() + longest_route))
