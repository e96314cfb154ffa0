"""Proved tours against dynamic programming and HiGHS, and short ones against LKH; one thread."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import OURS, Row, in_fresh_process, race, seconds, timed
from feedline import tsp
from feedline.dataset import table_of
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tsp.auditing import label_lengths

# The peers are the tests' oracles.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

HIGHS = "HiGHS with a subtour loop"
# cities: how many instances feedline solves, how many of those the peer does, and the target
RACES = {10: (20_000, 100, 500), 20: (10_000, 100, 200), 50: (1000, 20, 60), 100: (300, 8, 12)}
# cities and distribution: how many instances, and the targets for speed and for the % above LKH
SEARCHES = {
    (500, "uniform"): (16, 2, 0.01),
    (1000, "uniform"): (12, 2, 0.01),
    (1000, "clustered"): (2, 1, 0.05),
}


def _points(count: int, cities: int) -> np.ndarray:
    return np.random.RandomState(1234).uniform(size=(count, cities, 2))


def bench_tours(files: Path) -> Iterator[Row]:
    """The peer is too slow for all instances, so both sides' speeds are means of a sample."""
    from twins.tours import dynamic_program, integer_program, matrix_of

    for cities, (count, sample, target) in RACES.items():
        points = _points(count, cities)
        data = fl.Dataset.from_arrays({"points": points})
        lengths: list[float] = []

        def by_peer(instances=points[:sample], small=cities <= 10, lengths=lengths) -> None:
            lengths[:] = [
                dynamic_program(row.tolist()) if small else integer_program(matrix_of(row))
                for row in instances
            ]

        peer = "dynamic program in Python" if cities <= 10 else HIGHS
        taken = seconds({OURS: partial(tsp.label, data, threads=1), peer: by_peer})
        labelled = tsp.label(data)
        assert labelled["proved"].all() and all(map(math.isclose, lengths, labelled["length"]))
        ours, theirs = count / taken[OURS], sample / taken[peer]
        yield Row(f"prove tours of {cities} cities", "tours/s", ours, peer, theirs, target)


def bench_lone_tour(files: Path) -> Iterator[Row]:
    """Each instance is a call of its own, so all that surrounds the solver counts."""
    from twins.tours import integer_program, matrix_of

    points, sample = _points(5000, 20), 100
    taken = seconds(
        {
            OURS: lambda: [tsp.solve(row) for row in points],
            HIGHS: lambda: [integer_program(matrix_of(row)) for row in points[:sample]],
        }
    )
    ours, theirs = len(points) / taken[OURS], sample / taken[HIGHS]
    yield Row("one call of solve on 20 cities", "tours/s", ours, HIGHS, theirs, 200)


def bench_asymmetric_tours(files: Path) -> Iterator[Row]:
    """MatNet's distances obey the triangle inequality, and the random ones do not."""
    from twins.tours import MATRICES, integer_program

    for kind, name in ("matnet", "MatNet's"), ("random", "random"):
        rng = np.random.default_rng(0)
        matrices = [MATRICES[kind](rng, 100) for _ in range(3)]

        def solved(matrices=matrices) -> list[tsp.Solution]:
            return [tsp.solve(distances=matrix) for matrix in matrices]

        taken, optima = timed(partial(list, map(integer_program, matrices)))
        for found, optimum in zip(solved(), optima, strict=True):
            assert found.proved and math.isclose(found.length, optimum)
        task = f"prove asymmetric tours of 100 cities, {name}"
        yield from race(task, "tours/s", len(matrices), solved, {HIGHS: taken}, {HIGHS: 30})


def bench_asymmetric_effort(files: Path) -> Iterator[Row]:
    """LKH has one run. Both sides get the same whole distances."""
    import elkai
    from twins.tours import MATRICES

    rng, above, taken = np.random.default_rng(0), [], np.zeros(2)
    for kind, cities in product(("matnet", "random", "roads", "crane"), (100, 400)):
        matrix = np.rint(MATRICES[kind](rng, cities) * 1e5).astype(np.int64)
        np.fill_diagonal(matrix, 0)
        ours, found = timed(partial(tsp.solve, distances=matrix, effort=1))
        theirs, tour = timed(partial(elkai.DistanceMatrix(matrix.tolist()).solve_tsp, runs=1))
        above.append(100 * (found.length / matrix[tour[:-1], tour[1:]].sum() - 1))
        taken += ours, theirs
    ours, theirs = 60 * len(above) / taken
    yield Row("effort=1 on 100 and 400 asymmetric cities", "tours/min", ours, "LKH", theirs)
    yield Row("the worst of those tours", "% above LKH's", max(above), limit=0.5)


def bench_slowest_tour(files: Path) -> Iterator[Row]:
    for cities in RACES:
        slowest = 0.0
        for points in _points(1000, cities):
            start = time.process_time()
            assert tsp.solve(points, time_limit=math.inf).proved
            slowest = max(slowest, time.process_time() - start)
        yield Row(f"slowest of 1,000 tours of {cities} cities", "CPU ms", 1000 * slowest)


def _beside_lkh(name: str, data: fl.Dataset, scale: float, speed: float, excess: float):
    """`effort=1` and one run of LKH, which rounds each distance times `scale`."""
    import elkai

    start = time.process_time()
    ours = tsp.label(data, effort=1, threads=1)["length"]
    middle, points, tours = time.process_time(), data["points"], []
    for row in range(len(data)):
        cities = dict(enumerate((points.row(row).astype(float) * scale).tolist(), 1))
        tours.append(elkai.Coordinates2D(cities).solve_tsp(runs=1))
    end = time.process_time()
    theirs = label_lengths(table_of(data.with_columns(tour=tours)))
    rates = [60 * len(data) / taken for taken in (middle - start, end - middle)]
    yield Row(f"effort=1 on {name}", "tours/CPU min", rates[0], "LKH", rates[1], speed)
    above = 100 * (ours.mean() / theirs.mean() - 1)
    yield Row(f"mean length on {name}", "% above LKH's", above, limit=excess)


def bench_effort(files: Path) -> Iterator[Row]:
    """TSPLIB's dsj1000 takes part if FEEDLINE_TEST_DATA is set."""
    for (cities, distribution), (count, speed, excess) in SEARCHES.items():
        data = tsp.instances(count, cities, seed=1, distribution=distribution)
        yield from _beside_lkh(f"{cities:,} {distribution} cities", data, 1e6, speed, excess)
    if folder := os.environ.get("FEEDLINE_TEST_DATA"):
        data = fl.read(Path(folder) / "tsplib/dsj1000.tsp")
        yield from _beside_lkh("dsj1000", data, 1, 1, 0.05)


def bench_many_cities(files: Path) -> Iterator[Row]:
    """The solver's bound is at most Held and Karp's, so the true gap to that is no larger."""
    taken, megabytes, gap = in_fresh_process(
        "from feedline import tsp\n"
        "found = tsp.solve(tsp.instances(1, 10_000, seed=1), time_limit=58)\n"
        "print(100 * (found.length / found.lower_bound - 1))"
    )
    yield Row("a tour of 10,000 cities", "% above the Held-Karp bound", float(gap), limit=1.2)
    yield Row("that tour and its bound", "s", taken, limit=60)
    yield Row("that tour and its bound", "peak MB", megabytes)


def bench_proofs(files: Path) -> Iterator[Row]:
    """Each instance has one core to itself. Takes up to twenty minutes of CPU time."""
    points = tsp.instances(20, 500, seed=1)["points"]
    solve = partial(tsp.solve, time_limit=60)
    found = list(map_in_order(solve, map(points.row, range(20)), thread_count(None)))
    yield Row("20 tours of 500 cities, a minute each", "proved", sum(one.proved for one in found))
    widest = max(100 * (one.length / one.lower_bound - 1) for one in found)
    yield Row("the worst of those", "% above its lower bound", widest)
