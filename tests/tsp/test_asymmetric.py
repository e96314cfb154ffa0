"""Distances that differ by direction: solved, audited and scored."""

import numpy as np
import pytest
from plain import as_lists
from twins.tours import MATRICES, dynamic_programs, integer_program, length_of

import feedline as fl
from feedline import tsp

OPTIMA = {
    "br17": 39,
    "ftv33": 1286,
    "p43": 5620,
    "ft53": 6905,
    "kro124p": 36230,
    "ftv170": 2755,
    "rbg323": 1326,
}
# Going round by 1, 3, 2 takes 3, and the other way 27.
ONE_WAY = [[0, 9, 1], [1, 0, 9], [9, 1, 0]]


def drawn(kind, rng, n):
    matrix = MATRICES[kind](rng, n)
    np.fill_diagonal(matrix, 0)
    return matrix


def assert_optimal(found, matrix, optimum):
    assert found.proved
    assert found.length == pytest.approx(length_of(matrix, found.tour), rel=1e-13, abs=0)
    assert found.lower_bound <= optimum * (1 + 1e-15)
    assert found.length <= found.lower_bound * (1 + 1e-9)


@pytest.mark.parametrize("n", range(1, 13))
def test_equals_dynamic_programming(n):
    rng = np.random.default_rng(n)
    matrices = [drawn(kind, rng, n) for kind in MATRICES for _ in range(10 if n < 11 else 60)]
    for matrix, optimum in zip(matrices, dynamic_programs(matrices), strict=True):
        assert_optimal(tsp.solve(distances=matrix), matrix, optimum)


@pytest.mark.parametrize("kind", [kind for kind in MATRICES if kind != "forbidden"])
def test_equals_an_integer_program(kind):
    rng = np.random.default_rng(0)
    for n in 16, 25:
        matrix = drawn(kind, rng, n)
        assert_optimal(tsp.solve(distances=matrix), matrix, integer_program(matrix))


@pytest.mark.parametrize("kind", MATRICES)
def test_the_way_back_and_a_search_with_effort_are_as_short(kind):
    rng = np.random.default_rng(1)
    matrix, order = drawn(kind, rng, 70), rng.permutation(70)
    optimum = tsp.solve(distances=matrix.T[np.ix_(order, order)]).length
    assert_optimal(tsp.solve(distances=matrix), matrix, optimum)
    searched = tsp.solve(distances=matrix, effort=1)
    assert searched.length == pytest.approx(length_of(matrix, searched.tour))
    assert searched.lower_bound <= optimum * (1 + 1e-15) and searched.length <= 1.005 * optimum


def test_effort_finds_the_edges_between_groups_of_equal_cities():
    """Each city's nearest are all in its own group, and the population alone is 0.9% off."""
    rng = np.random.default_rng(1)
    group = rng.integers(0, 53, 320)
    matrix = rng.integers(1, 1000, (53, 53))[np.ix_(group, group)] * (group[:, None] != group)
    found = tsp.solve(distances=matrix, effort=1)
    assert found.length == length_of(matrix, found.tour) <= 1.005 * found.lower_bound


@pytest.mark.parametrize("seconds", [1e-9, 0.003, 0.03])
def test_past_the_limit_tour_and_bound_are_true(seconds):
    matrix = drawn("roads", np.random.default_rng(0), 90)
    found = tsp.solve(distances=matrix, time_limit=seconds)
    assert found.length == pytest.approx(length_of(matrix, found.tour))
    assert found.lower_bound <= tsp.solve(distances=matrix).length <= found.length * (1 + 1e-9)


@pytest.mark.parametrize(("name", "optimum"), OPTIMA.items())
def test_published_optima(real_data, name, optimum):
    data = fl.read(real_data / f"routing/{name}.atsp")
    found = tsp.solve(data)
    assert found[1:] == (optimum, optimum, True)
    assert tsp.tour_length(data, found.tour) == optimum
    assert tsp.solve(data, effort=1).length <= 1.005 * optimum


def test_published_labels_are_optimal(real_data):
    data = fl.read(real_data / "routing/atsp50_uniform_first4.txt")
    found = tsp.audit(data)
    assert found.lengths == pytest.approx([1.201155, 1.491696, 1.336054, 1.520384], abs=1e-6)
    assert found.optimal.all()
    assert tsp.gap(data, found.relabelled["tour"]) == pytest.approx(0, abs=1e-7)


def test_float32_breaks_no_tie_of_a_label():
    """Both ways round are 0.9 long as written."""
    matrix = [[0, 0.1, 0.3], [0.3, 0, 0.1], [0.7, 0.3, 0]]
    tours = [[1, 2, 3], [1, 3, 2]]
    rounded = fl.Dataset.from_arrays({"distances": np.float32([matrix] * 2), "tour": tours})
    found = tsp.audit(rounded)
    assert found.optimal.all() and found.lengths[0] != found.lengths[1]
    widened = rounded.with_columns(distances=rounded["distances"].astype(float))
    assert tsp.audit(widened).optimal.sum() == 1


def test_a_tour_keeps_its_direction():
    data = fl.Dataset.from_arrays({"distances": [ONE_WAY] * 2, "tour": [[3, 2, 1], [1, 2, 3]]})
    found = tsp.audit(data)
    assert (found.lengths.tolist(), found.gaps.tolist()) == ([3, 27], [0, 8])
    assert as_lists(found.relabelled["tour"]) == [[1, 3, 2]] * 2
    assert tsp.gap(tsp.label(data), data["tour"]).tolist() == [0, 8]


def test_a_label_that_beats_an_unproved_tour_keeps_its_direction():
    rng = np.random.default_rng(0)
    data = tsp.label(fl.Dataset.from_arrays({"distances": rng.random((6, 60, 60))}))
    assert any(tour[1] > tour[-1] for tour in as_lists(data["tour"]))
    again = tsp.audit(data, time_limit=1e-9).relabelled
    assert as_lists(again["tour"]) == as_lists(data["tour"])


@pytest.mark.parametrize("rounded", [True, False])
def test_a_matrix_is_written_without_a_metric(tmp_path, rounded):
    data = fl.Dataset.from_arrays({"distances": [ONE_WAY], "tour": [[1, 3, 2]]})
    fl.write(data, tmp_path / "a.atsp", fl.Tsplib(rounded=rounded))
    back = fl.read(tmp_path / "a.atsp")
    assert as_lists(back["distances"]) == [np.ravel(ONE_WAY).tolist()]
    assert tsp.gap(back, [[1, 2, 3]]).tolist() == [8]
