"""Tours by methods that share nothing with the solver and the decoder."""

import math
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components


def matrix_of(points):
    points = np.asarray(points, np.float64)
    return np.hypot(*(points[:, None] - points[None]).transpose(2, 0, 1))


def length_of(matrix, tour):
    """Also checks that `tour` is a permutation from city 1, in the usual direction if it may."""
    matrix, tour = np.asarray(matrix), np.asarray(tour)
    assert sorted(tour) == list(range(1, len(matrix) + 1))
    assert tour[0] == 1
    assert len(tour) < 3 or tour[1] < tour[-1] or (matrix != matrix.T).any()
    return math.fsum(matrix[tour - 1, np.roll(tour, -1) - 1])


def dynamic_program(points):
    """Bellman, Held and Karp's recursion in plain Python."""
    d = [[math.dist(a, b) for b in points] for a in points]
    others = range(1, len(points))
    paths = {(1 << last, last): d[0][last] for last in others}
    for size in range(2, len(points)):
        longer = {}
        for cities in combinations(others, size):
            visited = sum(1 << city for city in cities)
            for last in cities:
                before = visited ^ (1 << last)
                longer[visited, last] = min(
                    paths[before, city] + d[city][last] for city in cities if city != last
                )
        paths = longer
    return min((length + d[last][0] for (_, last), length in paths.items()), default=0.0)


def dynamic_programs(matrices):
    """The same recursion for [instances, n, n] at once."""
    d = np.moveaxis(np.asarray(matrices, np.float64), 0, -1)
    others = len(d) - 1
    if not others:
        return np.zeros(d.shape[-1])
    paths = np.full((1 << others, others, d.shape[-1]), np.inf)
    for visited in range(1, 1 << others):
        for last in (city for city in range(others) if visited >> city & 1):
            before = visited ^ (1 << last)
            steps = paths[before] + d[1:, last + 1] if before else d[:1, last + 1]
            paths[visited, last] = steps.min(axis=0)
    return (paths[-1] + d[1:, 0]).min(axis=0)


def integer_program(matrix):
    """HiGHS on the degree equations, with the subtours of each answer forbidden in the next."""
    matrix, n = np.asarray(matrix, np.float64), len(matrix)
    directed = (matrix != matrix.T).any()
    a, b = np.nonzero(~np.eye(n, dtype=bool)) if directed else np.triu_indices(n, 1)
    costs, edges = matrix[a, b], np.arange(len(a))
    ends, degree = (np.r_[a, b + n], 1) if directed else (np.r_[a, b], 2)
    degrees = sparse.csr_matrix((np.ones(2 * len(a)), (ends, np.r_[edges, edges])))
    rules = [LinearConstraint(degrees, degree, degree)]
    while True:
        # HiGHS stops at an absolute gap of 1e-6, which the factor makes negligible.
        found = milp(
            costs * (1e5 / costs.max()),
            constraints=rules,
            integrality=1,
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0},
        )
        used = found.x > 0.5
        graph = sparse.csr_matrix((np.ones(n), (a[used], b[used])), (n, n))
        count, part = connected_components(graph, directed=False)
        if count == 1:
            return math.fsum(costs[used])
        within = [(part[a] == k) & (part[b] == k) for k in range(count)]
        rules.append(
            LinearConstraint(sparse.csr_matrix(within, dtype=float), 0, np.bincount(part) - 1)
        )


def greedy_tour(points, starts, ends, scores):
    """One instance's edges by falling score, then the paths by their nearest ends. From 0."""
    links, far_end = [[] for _ in points], list(range(len(points)))
    order = np.argsort(-scores, kind="stable")
    for a, b in zip(starts[order].tolist(), ends[order].tolist(), strict=True):
        if len(links[a]) < 2 and len(links[b]) < 2 and far_end[a] != b:
            links[a].append(b), links[b].append(a)
            first, last = far_end[a], far_end[b]
            far_end[first], far_end[last] = last, first
    loose, tour = np.flatnonzero([len(near) < 2 for near in links]), []
    while len(loose):
        away = ((points[loose] - points[tour[-1] if tour else loose[0]]) ** 2).sum(axis=1)
        before, city = None, int(loose[away.argmin()])
        loose = loose[(loose != city) & (loose != far_end[city])]
        while city is not None:
            tour.append(city)
            before, city = city, next((near for near in links[city] if near != before), None)
    return np.array(tour)


def two_opt(points, tour):
    """Makes each edge's best exchange in turn, until none shortens the tour. From 0."""
    tour = np.append(tour, tour[0])
    places = (points[:, 0] + 1j * points[:, 1])[tour]
    legs, improved = np.abs(np.diff(places)), True
    while improved:
        improved = False
        for i in range(len(tour) - 3):
            added = np.abs(places[i + 2 : -1] - places[i]) + np.abs(places[i + 3 :] - places[i + 1])
            changes = added - legs[i + 2 :]
            if changes[best := changes.argmin()] < legs[i] - 1e-12:
                turned = slice(i + 1, i + 3 + best)
                tour[turned], places[turned] = tour[turned][::-1], places[turned][::-1]
                legs, improved = np.abs(np.diff(places)), True
    return tour[:-1]


def _clusters(rng, n, spread):
    return rng.random((4, 2))[rng.integers(0, 4, n)] + spread * rng.random((n, 2))


def _grid(rng, n):
    width = math.isqrt(n) + rng.integers(0, 2)
    return rng.permutation(np.stack(np.divmod(np.arange(n), width), axis=1)) * 0.1


# Each gives n points.
SHAPES = {
    "uniform": lambda rng, n: rng.random((n, 2)),
    "grid": _grid,
    "lattice": lambda rng, n: rng.integers(0, math.isqrt(n) + 2, (n, 2)) * 1.0,
    "repeats": lambda rng, n: rng.random((n // 2 + 1, 2))[rng.integers(0, n // 2 + 1, n)],
    "clusters": lambda rng, n: _clusters(rng, n, 0.05),
    "tight clusters": lambda rng, n: _clusters(rng, n, 10.0 ** -rng.integers(3, 12)),
    "collinear": lambda rng, n: rng.random((n, 1)) * rng.normal(size=2) + rng.random(2),
    "rows": lambda rng, n: np.c_[rng.random(n), rng.integers(0, 3, n) * 0.3],
}


def _closed_under_detours(matrix):
    np.fill_diagonal(matrix, 0)
    for via in range(len(matrix)):
        np.minimum(matrix, matrix[:, via, None] + matrix[via], out=matrix)
    return matrix


def _jobs_on_a_crane(rng, n):
    starts = rng.random((n, 2))
    return np.linalg.norm((starts + rng.normal(0, 0.1, (n, 2)))[:, None] - starts, axis=2)


# Each gives an asymmetric matrix of n cities. MatNet's is that of Kwon et al. (2021).
MATRICES = {
    "random": lambda rng, n: rng.random((n, n)),
    "matnet": lambda rng, n: _closed_under_detours(rng.integers(0, 10**6, (n, n))) / 1e6,
    "ties": lambda rng, n: rng.integers(1, 4, (n, n)),
    "roads": lambda rng, n: matrix_of(rng.random((n, 2))) * rng.uniform(1, 1.2, (n, n)),
    "crane": _jobs_on_a_crane,
    "forbidden": lambda rng, n: np.where(rng.random((n, n)) < 0.6, 1e12, rng.random((n, n))),
}
