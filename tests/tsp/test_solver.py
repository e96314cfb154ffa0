import json
import math
import os
import signal
import threading
import time

import numpy as np
import pytest
from twins.tours import (
    SHAPES,
    dynamic_program,
    dynamic_programs,
    integer_program,
    length_of,
    matrix_of,
)

import feedline as fl
from feedline import tsp
from feedline._native import tsp as native
from feedline.formats.tsplib.distances import distance_matrix
from feedline.routing.inputs import from_matrix

FIVE = [[0.1, 0.1], [0.4, 0.4], [0.1, 0.4], [0.4, 0.1], [0.25, 0.05]]


def assert_optimal(found, matrix, optimum):
    assert found.proved
    assert found.length == pytest.approx(length_of(matrix, found.tour), rel=1e-13, abs=0)
    assert found.lower_bound <= optimum
    assert found.length <= found.lower_bound * (1 + 1e-9)


def random_matrices(rng, count, n, highest):
    upper = np.triu(rng.integers(0, highest, (count, n, n)), 1)
    return upper + upper.transpose(0, 2, 1)


def test_five_cities():
    found = tsp.solve(FIVE)
    assert found.tour.tolist() == [1, 3, 2, 4, 5]
    assert found.length == pytest.approx(1.2162278)
    assert found.length == pytest.approx(dynamic_program(FIVE), rel=1e-15)


@pytest.mark.parametrize("n", range(1, 13))
def test_equals_dynamic_programming(n):
    rng = np.random.default_rng(n)
    instances = [make(rng, n) for make in SHAPES.values() for _ in range(30 if n < 11 else 125)]
    matrices = [matrix_of(points) for points in instances]
    for points, matrix, optimum in zip(
        instances, matrices, dynamic_programs(matrices), strict=True
    ):
        assert_optimal(tsp.solve(points), matrix, optimum)
        assert_optimal(tsp.solve(distances=matrix), matrix, optimum)


@pytest.mark.parametrize("highest", [1, 2, 5, 1000, 10**11, 8 * 10**14])
def test_whole_distances_are_exact(highest):
    matrices = random_matrices(np.random.default_rng(highest), 200, 11, highest)
    for matrix, optimum in zip(matrices, dynamic_programs(matrices), strict=True):
        found = tsp.solve(distances=matrix)
        assert (found.length, found.lower_bound, found.proved) == (optimum, optimum, True)
        assert length_of(matrix, found.tour) == optimum


def test_a_difference_of_one_counts_in_long_tours():
    matrices = random_matrices(np.random.default_rng(0), 200, 11, 4) + 10**10
    for matrix, optimum in zip(matrices, dynamic_programs(matrices), strict=True):
        assert tsp.solve(distances=matrix)[1:] == (optimum, optimum, True)


def test_the_largest_whole_distances_never_get_a_false_proof():
    matrices = random_matrices(np.random.default_rng(0), 100, 11, 50) + 8 * 10**14
    for matrix, optimum in zip(matrices, dynamic_programs(matrices), strict=True):
        found = tsp.solve(distances=matrix, time_limit=0.005)
        assert found.lower_bound <= optimum <= found.length
        assert found.proved == (found.lower_bound == found.length)


@pytest.mark.parametrize("forbidden", [1e9, 1e30, 1e300])
def test_forbidden_edges(forbidden):
    rng = np.random.default_rng(1)
    matrices = random_matrices(rng, 150, 11, 1000) / 7
    matrices[random_matrices(rng, 150, 11, 10) > 3] = forbidden
    for matrix, optimum in zip(matrices, dynamic_programs(matrices), strict=True):
        assert_optimal(tsp.solve(distances=matrix), matrix, optimum)


@pytest.mark.parametrize("shape", ["uniform", "grid", "lattice", "clusters", "rows"])
def test_equals_an_integer_program(shape):
    rng = np.random.default_rng(5)
    for n in (17, 25, 30, 50) if shape in ("uniform", "lattice") else (16, 21, 25):
        points = SHAPES[shape](rng, n)
        assert_optimal(tsp.solve(points), matrix_of(points), integer_program(matrix_of(points)))


def test_equals_an_integer_program_where_it_must_branch():
    """Rows that lie far apart give the linear program a wide gap."""
    rng = np.random.default_rng(2)
    for width, height in [(5, 5), (5, 5), (6, 3), (7, 3), (7, 3)]:
        points = np.indices((width, height)).reshape(2, -1).T * [1, 1.5]
        points += rng.normal(0, 0.02, points.shape)
        assert_optimal(tsp.solve(points), matrix_of(points), integer_program(matrix_of(points)))


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "rows"])
def test_a_hundred_cities_in_any_order_give_one_length(shape):
    rng = np.random.default_rng(3)
    for _ in range(3):
        points = SHAPES[shape](rng, 100)
        order = rng.permutation(100)
        found = tsp.solve(points)
        other = tsp.solve(distances=matrix_of(points[order]))
        assert_optimal(found, matrix_of(points), other.length)
        assert_optimal(other, matrix_of(points[order]), found.length)


def test_instances_whose_cuts_pile_up_are_proved():
    """In these of Kool's test set, new edges lower the objective far below its earlier peak."""
    instances = np.random.RandomState(1234).uniform(size=(10_000, 100, 2))
    for points in instances[[1436, 2588, 2716, 2986, 9579]]:
        matrix, found = matrix_of(points), tsp.solve(points)
        assert_optimal(found, matrix, tsp.solve(distances=matrix).length)
    assert round(found.length, 6) == 7.549121


def test_rows_are_proved_and_lose_nothing_with_the_edges_that_skip_a_city():
    rng = np.random.default_rng(3)
    for _ in range(10):
        points = SHAPES["rows"](rng, 40)[:, rng.permutation(2)]
        matrix = matrix_of(points)
        assert_optimal(tsp.solve(points), matrix, tsp.solve(distances=matrix).length)
    assert all(tsp.solve(SHAPES["rows"](rng, 100)).proved for _ in range(5))


@pytest.mark.parametrize("side", [7, 9, 10, 13])
def test_square_grids(side):
    found = tsp.solve(np.indices((side, side)).reshape(2, -1).T)
    assert found.proved
    assert found.length == pytest.approx(side**2 + side % 2 * (2**0.5 - 1), rel=1e-12)


@pytest.mark.parametrize("power", [-1000, -600, -40, 40, 600, 990])
def test_any_scale(power):
    points = np.random.default_rng(0).random((40, 2))
    plain = tsp.solve(points)
    for found in (
        tsp.solve(points * 2.0**power),
        tsp.solve(distances=matrix_of(points) * 2.0**power),
    ):
        assert found.proved
        assert found.tour.tolist() == plain.tour.tolist()
        assert found.length == pytest.approx(plain.length * 2.0**power, rel=1e-13, abs=0)


def test_published_optima(real_data):
    optima = json.loads((real_data / "tsplib/optima.json").read_text())
    del optima["dsj1000"]
    for name, optimum in optima.items():
        found = tsp.solve(fl.read(real_data / f"tsplib/{name}.tsp"))
        assert found[1:] == (optimum, optimum, True), name


@pytest.mark.parametrize("metric", ["EUC_2D", "CEIL_2D", "ATT", "GEO"])
def test_rounded_metrics_equal_their_matrices(metric):
    for points in np.random.default_rng(0).integers(0, 60, (30, 12, 2)) / 2:
        found = tsp.solve(fl.Dataset.from_arrays({"metric": [metric], "points": points[None]}))
        matrix = distance_matrix(metric, points)
        assert found[1:] == tsp.solve(distances=matrix)[1:]
        assert length_of(matrix, found.tour) == found.length


@pytest.mark.parametrize("metric", ["EUC_2D", "CEIL_2D", "ATT"])
def test_a_metric_that_rounds_the_distances_away_is_refused(metric):
    points = np.random.default_rng(0).random((52, 2))
    data = fl.Dataset.from_arrays({"metric": [metric], "points": [points], "tour": [range(1, 53)]})
    for call in tsp.solve, tsp.label, tsp.audit, lambda rows: tsp.gap(rows, rows["tour"]):
        with pytest.raises(ValueError, match=r'row 0: .* leave the column "metric" out'):
            call(data)
    assert tsp.solve(data.select("points")).length == tsp.solve(points).length


@pytest.mark.parametrize("seconds", [1e-9, 0.003, 0.03, 0.3])
def test_past_the_limit_the_bound_is_true(real_data, seconds):
    for name, optimum in ("dsj1000", 18660188), ("si175", 21407), ("a280", 2579):
        found = tsp.solve(fl.read(real_data / f"tsplib/{name}.tsp"), time_limit=seconds)
        assert 0.7 * optimum < found.lower_bound <= optimum <= found.length < 1.4 * optimum
        assert found.proved == (found.lower_bound == found.length)


def test_a_bound_is_true_wherever_the_search_stops():
    points = np.indices((7, 5)).reshape(2, -1).T * [1, 1.5]
    optimum = tsp.solve(points).length
    stopped = [tsp.solve(points, time_limit=seconds) for seconds in np.geomspace(1e-6, 0.02, 40)]
    assert not stopped[0].proved
    for found in stopped:
        assert found.lower_bound <= optimum <= found.length * (1 + 1e-9)
        assert found.length == pytest.approx(length_of(matrix_of(points), found.tour))
        assert not found.proved or found.length == pytest.approx(optimum, rel=1e-9)


def test_thousands_of_cities():
    """On a circle the optimum is known: the cities by their angle."""
    angles = np.random.default_rng(0).random(3000) * 2 * np.pi
    points = np.c_[np.cos(angles), np.sin(angles)]
    optimum = tsp.tour_length(points, np.argsort(angles) + 1)
    found = tsp.solve(points, time_limit=0.5)
    assert 0.5 * optimum < found.lower_bound <= optimum <= found.length * (1 + 1e-12)
    assert found.length == tsp.tour_length(points, found.tour)


def test_the_bound_without_cuts_is_true_and_close():
    points = np.random.default_rng(0).random((1001, 2))
    found = tsp.solve(points, time_limit=math.inf)
    assert 0.98 * found.length < found.lower_bound < 0.995 * found.length


@pytest.mark.parametrize(("cities", "effort"), [(900, None), (20_000, None), (900, 50)])
@pytest.mark.parametrize("threads", [None, 1, 3])
def test_ctrl_c_stops_a_long_solve(cities, effort, threads):
    points = np.random.default_rng(0).random((8, cities, 2))
    data, before = fl.Dataset.from_arrays({"points": points}), threading.active_count()
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        if threads:
            tsp.label(data, threads=threads, effort=effort)
        else:
            tsp.solve(points[0], effort=effort)
    assert time.process_time() - started < 1.2 * (threads or 1)
    timer.join()
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [[0, 0], [np.nan, 1]]}, r"city 2 lies at \(nan, 1.0\).* finite"),
        ({"points": [[0, np.inf]]}, "city 1 lies at"),
        ({"points": [[0, 0], [1e308, -1e308]]}, "within"),
        ({"points": []}, "from 1 to 20,000 cities, not 0"),
        ({"points": np.zeros((0, 2))}, "not 0"),
        ({"points": np.zeros((20_001, 2))}, "not 20,001"),
        ({"points": np.zeros((4, 3))}, r"\[cities, 2\], not \[4, 3\]"),
        ({"points": [[0, 0], [1]]}, "differ in length"),
        ({"points": "berlin52.tsp"}, "must be numbers"),
        ({"distances": np.triu(matrix_of(FIVE))}, r"zeros on one side .* d \+ d.T"),
        ({"distances": [[0, -1], [-1, 0]]}, r"distances\[0, 1\] is -1"),
        ({"distances": [[0, np.nan], [np.nan, 0]]}, "finite"),
        ({"distances": [[0, 2**60], [2**60, 0]]}, "from 0 to 4.504e"),
        ({"distances": np.zeros((2, 3))}, "square"),
        ({"distances": np.zeros((0, 0))}, "not 0"),
        ({}, "either points or distances"),
        ({"points": FIVE, "distances": [[0]]}, "either"),
        ({"points": FIVE, "time_limit": 0}, "time_limit"),
        ({"points": FIVE, "time_limit": np.nan}, "time_limit"),
        ({"points": FIVE, "time_limit": 10**400}, "time_limit"),
        ({"points": FIVE, "effort": 10**400}, "effort"),
        ({"points": fl.Dataset.from_arrays({"points": [FIVE, FIVE]})}, "one instance, not 2"),
    ],
)
def test_clear_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        tsp.solve(**arguments)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_matrix_that_is_symmetric_but_for_rounding(dtype, scale):
    """Distances as torch.cdist makes them, whose errors are largest between close cities."""
    points = np.random.default_rng(0).random((40, 2)) * scale
    points[1] = points[0] + 1e-3 * scale
    x = points.astype(np.promote_types(dtype, np.float32))
    squares = (x * x).sum(axis=1)
    matrix = np.sqrt(np.maximum(squares[:, None] - 2 * x @ x.T + squares, 0)).astype(dtype)
    matrix[2, 3] = np.nextafter(matrix[3, 2], dtype(0))
    wanted = tsp.solve(points).length
    for given in [matrix] if dtype == np.float16 else [matrix, matrix.tolist()]:
        found = tsp.solve(distances=given)
        assert found.proved and found.length == pytest.approx(wanted, rel=1e-3)
    matrix[4, 5] *= 1.01
    for forbidden in (matrix[6, 7], np.finfo(dtype).max ** 0.9):
        matrix[6, 7] = matrix[7, 6] = forbidden
        assert from_matrix(matrix).directed


@pytest.mark.parametrize(("dtype", "penalty"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_forbidden_edges_of_several_lengths_hide_no_asymmetry(dtype, penalty):
    matrix = np.random.default_rng(0).random((8, 8)).astype(dtype)
    for city in range(4):
        matrix[city, city + 4] = matrix[city + 4, city] = penalty + city
    assert_optimal(tsp.solve(distances=matrix), matrix.astype(float), dynamic_programs([matrix])[0])


def test_the_diagonal_is_ignored_and_left_alone():
    matrix = matrix_of(FIVE)
    np.fill_diagonal(matrix, np.inf)
    assert tsp.solve(distances=matrix).tour.tolist() == [1, 3, 2, 4, 5]
    assert np.isinf(matrix[0, 0])


@pytest.mark.parametrize("offsets", [[0, 6], [-1, 2], [3, 1], [0, 2**62]])
def test_kernels_check_offsets(offsets):
    xy, offsets = np.zeros(10), np.array(offsets)
    with pytest.raises(ValueError, match="offsets"):
        native.solve_points(xy, offsets, native.Metric.EXACT, 0, 1, lambda: None)
    with pytest.raises(ValueError, match="offsets"):
        native.measure(xy, np.array([0, 5]), np.arange(5), offsets)
