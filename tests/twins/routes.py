"""Vehicle routing in plain Python and in NumPy: what the kernel and the labels must agree with."""

import itertools
import math

import numpy as np

ROUNDINGS = {
    None: lambda exact: exact,
    "EUC_2D": lambda exact: math.floor(exact + 0.5),
    "CEIL_2D": math.ceil,
    "EUC_2D_1": lambda exact: math.floor(10 * exact) / 10,
    "ATT": lambda exact: math.ceil(exact / math.sqrt(10)),
}


def leg(row, a, b):
    if "distances" in row:
        return row["distances"][a][b] * (a != b)
    return ROUNDINGS[row.get("metric")](math.dist(row["points"][a], row["points"][b]))


def exceeds(amount, limit):
    return amount > limit + min(1e-6 * limit, 0.01)


def one_vehicle(row, customers):
    """The distance of one route, or NaN if it breaks a constraint."""
    nodes = len(row["demand"])
    window, service = (
        row.get("window") or [(0, math.inf)] * nodes,
        row.get("service") or [0] * nodes,
    )
    distance, time = 0, window[0][0]
    for a, b in itertools.pairwise([0, *customers, 0]):
        distance += leg(row, a, b)
        time = max(time + (service[a] if a else 0) + leg(row, a, b), window[b][0])
        if exceeds(time, window[b][1]):
            return math.nan
    load, work = (sum(column[node] for node in customers) for column in (row["demand"], service))
    if exceeds(load, row["capacity"]) or exceeds(distance + work, row.get("max_length", math.inf)):
        return math.nan
    return distance


def route_length(row, routes):
    if sorted(filter(None, routes)) != list(range(1, len(row["demand"]))):
        return math.nan
    vehicles = [list(nodes) for served, nodes in itertools.groupby(routes, bool) if served]
    return sum(one_vehicle(row, customers) for customers in vehicles)


def shortest(row):
    """The least length of feasible routes, by trying every route and every partition."""
    customers, best = range(1, len(row["demand"])), {(): 0}
    for size in customers:
        for chosen in itertools.combinations(customers, size):
            options = [one_vehicle(row, order) for order in itertools.permutations(chosen)]
            for part in (p for n in range(1, size) for p in itertools.combinations(chosen, n)):
                options.append(best[part] + best[tuple(c for c in chosen if c not in part)])
            best[chosen] = min(math.inf if math.isnan(length) else length for length in options)
    return best[tuple(customers)]


def vectorised(points, demand, capacity, routes):
    """Lengths [rows, samples] with the checks of visits and loads, for `routes` that end in 0.

    Instances take turns, so that each one's arrays stay in the processor's cache.
    """
    (rows, samples, _), nodes = routes.shape, demand.shape[1]
    lengths = np.empty((rows, samples))
    assert routes.min() >= 0 and routes.max() < nodes
    for row, steps in enumerate(routes):
        seen = np.zeros(samples * nodes, bool)
        seen[steps + np.arange(0, len(seen), nodes)[:, None]] = True
        at_depot = steps == 0
        assert seen.all() and at_depot.size - np.count_nonzero(at_depot) == samples * (nodes - 1)
        carried = demand[row].take(steps).cumsum(axis=None)
        assert np.diff(carried[at_depot.ravel()], prepend=0).max() <= capacity[row]
        x, y = points[row].astype(np.float64).T
        matrix = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        legs = matrix.take(steps[:, :-1] * nodes + steps[:, 1:])
        lengths[row] = matrix[0, steps[:, 0]] + legs.sum(axis=1)
    return lengths


def random_routes(demand, capacity, samples, rng):
    """Feasible routes [rows, samples, steps] that return to the depot when the vehicle is full."""
    rows, customers = len(demand), demand.shape[1] - 1
    order = rng.random((rows, samples, customers)).argsort() + 1
    amounts = np.take_along_axis(demand[:, None], order, axis=2)
    load, returns = np.zeros((rows, samples), int), np.zeros(order.shape, int)
    for step in range(customers):
        returns[..., step] = full = load + amounts[..., step] > capacity[:, None]
        load = load * ~full + amounts[..., step]
    places = np.arange(customers) + returns.cumsum(axis=2)
    routes = np.zeros((rows, samples, places.max() + 2), np.int64)
    np.put_along_axis(routes, places, order, axis=2)
    return routes


def random_row(rng, customers, kind):
    """An instance whose limits bind, but which a vehicle for each customer can serve."""
    nodes = customers + 1
    row = {"demand": [0, *rng.integers(1, 10, customers).tolist()], "capacity": 15}
    if kind == "matrix":
        row["distances"] = rng.integers(1, 60, (nodes, nodes)).tolist()
    else:
        row["points"] = (rng.random((nodes, 2)) * 60).tolist()
    if kind in ROUNDINGS:
        row["metric"] = kind
    if kind == "reals":
        row |= {"demand": (np.float32(row["demand"]) / np.float32(15)).tolist(), "capacity": 1}
    if kind != "plain":
        service = [0, *rng.uniform(0, 9, customers).tolist()]
        out, back = ([leg(row, *(0, n)[::way]) for n in range(nodes)] for way in (1, -1))
        opens = [3, *rng.uniform(0, 90, customers).tolist()]
        closes = [max(a, 3 + b) + rng.uniform(0, 90) for a, b in zip(opens, out, strict=True)]
        closes[0] = max(map(sum, zip(closes, service, back, strict=True)))
        longest = max(map(sum, zip(out, service, back, strict=True)))
        row |= {"service": service, "max_length": 1.2 * longest + 1}
        row |= (
            {"window": list(map(list, zip(opens, closes, strict=True)))}
            if kind != "limited"
            else {}
        )
    return row
