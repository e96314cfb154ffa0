import math
import warnings

import numpy as np
import pytest
from plain import assert_same
from twins.tours import SHAPES, length_of, matrix_of

import feedline as fl
from feedline import tsp
from feedline.formats.tsplib.distances import distance_matrix


@pytest.mark.parametrize("shape", SHAPES)
def test_tours_are_valid_and_close_to_the_proved_ones(shape):
    rng = np.random.default_rng(0)
    for n in (1, 2, 3, 10, 11, 12, 25, 40):
        points = SHAPES[shape](rng, n)
        matrix, optimum = matrix_of(points), tsp.solve(points).length
        for found in (tsp.solve(points, effort=2), tsp.solve(distances=matrix, effort=2)):
            assert sorted(found.tour) == list(range(1, n + 1))
            assert found.length == pytest.approx(length_of(matrix, found.tour), rel=1e-12)
            assert found.lower_bound <= optimum <= found.length * (1 + 1e-9)
            assert found.length <= optimum * (1 + 1e-9 if found.proved else 1.005)


@pytest.mark.parametrize("forbidden", [1e9, 1e30, 1e300])
def test_forbidden_edges_are_avoided(forbidden):
    rng = np.random.default_rng(1)
    for _ in range(10):
        upper = np.triu(np.where(rng.random((40, 40)) < 0.6, forbidden, rng.random((40, 40))), 1)
        optimum = tsp.solve(distances=upper + upper.T).length
        assert tsp.solve(distances=upper + upper.T, effort=3).length < 1.05 * optimum


@pytest.mark.parametrize("metric", ["EUC_2D", "CEIL_2D", "ATT", "GEO"])
def test_rounded_metrics_equal_their_matrices(metric):
    points = np.random.default_rng(0).integers(0, 60, (90, 2)) / 2
    found = tsp.solve(fl.Dataset.from_arrays({"metric": [metric], "points": [points]}), effort=1)
    other = tsp.solve(distances=distance_matrix(metric, points), effort=1)
    assert (found.tour.tolist(), found.length) == (other.tour.tolist(), other.length)


def test_published_optima(real_data):
    for name, optimum in ("dsj1000", 18660188), ("si175", 21407), ("a280", 2579), ("gr96", 55209):
        found = tsp.solve(fl.read(real_data / f"tsplib/{name}.tsp"), effort=1)
        assert optimum <= found.length <= 1.0005 * optimum, name


@pytest.mark.parametrize(
    ("distribution", "effort", "start", "length"),
    [
        ("uniform", 0.03, [1, 275, 186, 113, 215, 311], 15.2646982610631),
        ("clustered", 0.08, [1, 253, 84, 286, 293, 203], 5.879381488098721),
        ("gaussian", 0.15, [1, 73, 123, 285, 227, 190], 10.676353973602856),
    ],
)
def test_tours_are_pinned(distribution, effort, start, length):
    """Small efforts end far from the optimum, so every step of the search shows."""
    data = tsp.generate(1, 400, seed=0, distribution=distribution, effort=effort)
    assert (data["tour"].values[:6].tolist(), data["length"][0]) == (start, length)


def test_more_effort_gives_shorter_tours():
    means = [tsp.generate(3, 200, seed=0, effort=e)["length"].mean() for e in (5e-324, 0.1, 1)]
    assert means[0] > means[1] > means[2]


def test_every_way_gives_the_same_tours_without_a_warning():
    with warnings.catch_warnings(action="error"):
        data = tsp.generate(6, (150, 180), seed=0, effort=0.1, threads=1)
        assert not data["proved"].any()
        assert_same(tsp.generate(4, (150, 180), seed=0, effort=0.1, threads=3), data[:4])
        assert_same(tsp.label(data.select("points")[::-1], effort=0.1), data[::-1])
        assert_same(tsp.load((150, 180), "train", count=6, effort=0.1, threads=2), data)
        other = tsp.load((150, 180), "train", count=6, effort=0.03)
    assert other["length"].sum() > data["length"].sum()
    assert tsp.solve(data[2:3], effort=0.1).tour.tolist() == data["tour"].row(2).tolist()


def test_only_a_given_time_limit_ends_the_search(monkeypatch):
    points = np.random.default_rng(0).random((100, 2))
    whole = tsp.solve(points, effort=1).length
    monkeypatch.setattr("feedline.tsp.solver.TIME_LIMIT", 1e-9)
    assert tsp.solve(points, effort=1).length == whole < tsp.solve(points).length
    assert tsp.solve(points, effort=1e300, time_limit=1e-9).length > whole


@pytest.mark.parametrize("effort", [0, -1, math.inf, math.nan, True, "1"])
def test_wrong_efforts(effort):
    with pytest.raises(ValueError, match="effort must be a finite number above 0"):
        tsp.generate(1, 5, seed=0, effort=effort)
