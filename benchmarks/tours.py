"""Proved tours against dynamic programming and HiGHS, on uniform points and one thread."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import OURS, Row, seconds
from feedline import tsp

# The peers are the tests' oracles.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

# cities: how many instances feedline solves, how many of those the peer does, and the target
RACES = {10: (20_000, 100, 500), 20: (10_000, 100, 200), 50: (1000, 20, 60), 100: (300, 8, 12)}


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
