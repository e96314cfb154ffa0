"""Checked lengths of routes against NumPy, and labels against PyVRP alone."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, race, timed
from feedline import vrp
from feedline.runtime.threads import thread_count
from feedline.vrp.solver import ITERATIONS

# The peer in NumPy is one of the tests' oracles.
sys.path.append(str(Path(__file__).parents[1] / "tests"))


def _arrays(data: fl.Dataset) -> tuple[np.ndarray, ...]:
    rows = len(data)
    points, demand = data["points"].values, data["demand"].values
    return points.reshape(rows, -1, 2), demand.reshape(rows, -1), data["capacity"]


def bench_lengths(files: Path) -> Iterator[Row]:
    """Both sides check that each customer is served once, and each vehicle's load. One thread."""
    from twins.routes import random_routes, vectorised

    data = vrp.instances(64, 100, seed=0)
    points, demand, capacity = _arrays(data)
    routes = random_routes(demand, capacity, 800, np.random.default_rng(0))
    ours = partial(vrp.route_length, data, routes)
    theirs = partial(vectorised, points, demand, capacity, routes)
    assert np.allclose(ours(), theirs())
    task = "lengths and checks, 64 instances of 100 customers with 800 samples"
    yield from race(task, "solutions/s", 64 * 800, ours, {"NumPy": theirs}, {"NumPy": 5})


def _by_pyvrp(points: np.ndarray, demand: np.ndarray, capacity: int, iterations: int) -> float:
    """The length that PyVRP finds with its defaults, for distances in ten-thousandths."""
    import pyvrp
    from pyvrp.stop import MaxIterations

    matrix = np.rint(1e4 * np.linalg.norm(points[:, None] - points, axis=2)).astype(np.int64)
    data = pyvrp.ProblemData(
        [pyvrp.Location(x, y) for x, y in points],
        [pyvrp.Client(node, [demand[node]]) for node in range(1, len(points))],
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType(len(points) - 1, [capacity])],
        [matrix],
        [0 * matrix],
    )
    return pyvrp.solve(data, MaxIterations(iterations), collect_stats=False).cost() / 1e4


def bench_labels(files: Path) -> Iterator[Row]:
    """PyVRP has a running process for each core. X-n101-k25 needs FEEDLINE_TEST_DATA."""
    cores = thread_count(None)
    with ProcessPoolExecutor(cores, get_context("spawn")) as processes:
        for customers, each in (20, 8), (100, 3):
            data = vrp.instances(each * cores, customers, seed=0)

            def by_peer(iterations: int, data: fl.Dataset = data) -> list[float]:
                return list(
                    processes.map(partial(_by_pyvrp, iterations=iterations), *_arrays(data))
                )

            by_peer(1), vrp.label(data, effort=1e-3)  # imports
            ours, labelled = timed(partial(vrp.label, data))
            theirs, lengths = timed(partial(by_peer, ITERATIONS))
            task, rates = (
                f"label {customers} customers",
                [60 * len(data) / t for t in (ours, theirs)],
            )
            yield Row(task, "instances/min", rates[0], "PyVRP alone", rates[1], 0.95)
            above = 100 * (labelled["length"].mean() / np.mean(lengths) - 1)
            yield Row(f"mean length at {customers} customers", "% above PyVRP's alone", above)
    if folder := os.environ.get("FEEDLINE_TEST_DATA"):
        [length] = vrp.label(fl.read(Path(folder) / "routing/X-n101-k25.vrp"))["length"]
        yield Row("label X-n101-k25", "% above the optimum", 100 * (length / 27591 - 1), limit=0.5)
