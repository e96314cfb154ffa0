"""Proved tours against dynamic programming and HiGHS, on uniform points and one thread."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row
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
        start = time.process_time()
        labelled = tsp.label(data, threads=1)
        ours = count / (time.process_time() - start)
        assert labelled["proved"].all()

        start = time.process_time()
        if cities <= 10:
            peer = "dynamic program in Python"
            lengths = [dynamic_program(row) for row in points[:sample].tolist()]
        else:
            peer = "HiGHS with a subtour loop"
            lengths = [integer_program(matrix_of(row)) for row in points[:sample]]
        theirs = sample / (time.process_time() - start)
        assert all(map(math.isclose, lengths, labelled["length"]))
        yield Row(f"prove tours of {cities} cities", "tours/CPU s", ours, peer, theirs, target)


def bench_slowest_tour(files: Path) -> Iterator[Row]:
    for cities in RACES:
        slowest = 0.0
        for points in _points(1000, cities):
            start = time.process_time()
            assert tsp.solve(points, time_limit=math.inf).proved
            slowest = max(slowest, time.process_time() - start)
        yield Row(f"slowest of 1,000 tours of {cities} cities", "CPU ms", 1000 * slowest)
