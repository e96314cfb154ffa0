"""Proved tours against dynamic programming and HiGHS, and short ones against LKH; one thread."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import OURS, Row, in_fresh_process, seconds
from feedline import tsp
from feedline.dataset import table_of
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tsp.auditing import label_lengths

# The peers are the tests' oracles.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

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

        peer = "dynamic program in Python" if cities <= 10 else "HiGHS with a subtour loop"
        taken = seconds({OURS: partial(tsp.label, data, threads=1), peer: by_peer})
        labelled = tsp.label(data)
        assert labelled["proved"].all() and all(map(math.isclose, lengths, labelled["length"]))
        ours, theirs = count / taken[OURS], sample / taken[peer]
        yield Row(f"prove tours of {cities} cities", "tours/s", ours, peer, theirs, target)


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
