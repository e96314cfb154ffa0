"""Lengths, checks and gaps of given routes."""

import numpy as np
import pytest
from twins import routes as twin

import feedline as fl
from feedline import vrp

KINDS = ["plain", "reals", "limited", "matrix", "EUC_2D", "CEIL_2D", "EUC_2D_1", "ATT"]
SMALL = {"points": [[0, 0], [3, 4], [0, 4], [3, 0]], "demand": [0, 5, 5, 6], "capacity": 10}


def dataset(*rows):
    return fl.Dataset.from_arrays({name: [row[name] for row in rows] for name in rows[0]})


@pytest.mark.parametrize("samples", [2, 60])  # with many, the kernel keeps a matrix
@pytest.mark.parametrize("kind", KINDS)
def test_lengths_and_verdicts_equal_the_twin(kind, samples):
    rng = np.random.default_rng(len(kind))
    rows = [twin.random_row(rng, rng.integers(1, 8), kind) for _ in range(1200 // samples)]
    routes = np.zeros((len(rows), samples, 16), np.int32)
    for row, own in zip(rows, routes, strict=True):
        for sample in own:
            sample[1 : len(row["demand"])] = np.arange(1, len(row["demand"]))
            rng.shuffle(sample[: rng.integers(len(row["demand"]), 17)])
            if rng.random() < 0.2:
                sample[rng.integers(16)] = rng.integers(-1, 9)
    wanted = np.array(
        [
            [twin.route_length(row, s) for s in own]
            for row, own in zip(rows, routes.tolist(), strict=True)
        ]
    )
    data, sound = dataset(*rows), ~np.isnan(wanted)
    assert 0.2 < sound.mean() < 0.85
    assert np.array_equal(vrp.feasible(data, routes), sound)
    chosen, _ = np.nonzero(sound)
    np.testing.assert_allclose(vrp.route_length(data.take(chosen), routes[sound]), wanted[sound])


def test_many_samples_equal_numpy():
    data = vrp.instances(5, 50, seed=0)
    batch = data.batch({name: fl.pad(name) for name in ("points", "demand")})
    points, demand, capacity = batch["points"].values, batch["demand"].values, data["capacity"]
    routes = twin.random_routes(demand, capacity, 70, np.random.default_rng(0))
    wanted = twin.vectorised(points, demand, capacity, routes)
    np.testing.assert_allclose(vrp.route_length(data, routes), wanted)
    assert np.array_equal(
        vrp.route_length(data, routes)[:, 3], vrp.route_length(data, routes[:, 3])
    )


def test_every_form_of_routes_and_of_data():
    data = dataset(SMALL, {"points": [[0, 0], [0, 2]], "demand": [0, 1], "capacity": 1})
    lists, array = [[1, 2, 0, 3], [1]], np.array([[0, 1, 2, 0, 0, 3], [0, 1, 0, 0, 0, 0]])
    labelled = data.with_columns(routes=lists)
    outputs = {name: fl.pad(name) for name in ("points", "demand", "routes")}
    padded = labelled.batch(outputs | {"capacity": "capacity"})
    for rows in data, data.batch(), padded, fl.concat([data[:1], data[1:]]):
        for routes in lists, array, array.astype(np.uint8), labelled["routes"], padded["routes"]:
            assert vrp.route_length(rows, routes).tolist() == [18, 4]
    samples = [[[1, 2, 0, 3], [1, 0, 2, 0, 3]], [[1], [0, 1]]]
    assert vrp.route_length(data, samples).tolist() == [[18, 24], [4, 4]]
    assert vrp.gap(padded, samples).tolist() == [[0, 24 / 18 - 1], [0, 0]]
    assert vrp.gap(labelled, np.tile(array[:, None, None], (1, 8, 3, 1))).shape == (2, 8, 3)
    assert vrp.route_length(data[:1], lists[0]) == 18 and vrp.gap(labelled[:1], lists[0]) == 0
    assert vrp.feasible(data[:1], lists[0]) and not vrp.feasible(data[:1], [])
    assert vrp.route_length(data[:0], np.zeros((0, 3, 9), int)).shape == (0, 3)


@pytest.mark.parametrize(
    ("changed", "routes", "message"),
    [
        ({}, [1, 2, 0, 4], "row 1 name node 4, but customers are 1 to 3"),
        ({}, [1, 2, 0, 3, -1], "name node -1"),
        ({}, [1, 2, 0, 3, 2], "repeat customer 2"),
        ({}, [1, 0, 3], "leave out customer 2"),
        ({}, [2, 0, 1, 3], "load of 11 at customer 3, but the capacity is 10"),
        ({"window": [[0, 99], [0, 99], [0, 7], [0, 99]]}, [1, 2, 0, 3], "customer 2 after .* 7"),
        ({"window": [[0, 11], [0, 99], [0, 99], [0, 99]]}, [1, 2, 0, 3], "the depot after"),
        ({"max_length": 13, "service": [0, 1, 1, 1]}, [1, 2, 0, 3], "of 13, .* customer 2"),
    ],
)
def test_errors_name_row_and_reason(changed, routes, message):
    data, alone = dataset(SMALL | changed, SMALL | changed), [1, 0, 2, 0, 3]
    with pytest.raises(ValueError, match=message):
        vrp.route_length(data, [alone, routes])
    with pytest.raises(ValueError, match="row 1, sample 1,"):
        vrp.route_length(data, [[alone, alone], [alone, routes]])
    assert vrp.feasible(data, [alone, routes]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"demand": [5, 5, 6]}, r"row 0: .* shape \[4\], not \[3\]. The depot comes first"),
        ({"demand": [1, 5, 5, 6]}, "0 at the depot"),
        ({"demand": [0, 5, np.nan, 6]}, "node 2 .* finite"),
        ({"service": [0, -1, 0, 0]}, "node 1 .* at least 0"),
        ({"window": [0, 1, 2, 3]}, r"shape \[4, 2\]"),
        ({"window": [[0, 9], [5, 4], [0, 9], [0, 9]]}, "node 1 .* close no earlier"),
        ({"capacity": np.nan}, "above 0"),
        ({"capacity": [10, 20]}, "one number a row"),
        ({"capacity": "big"}, "capacity must be numbers"),
        ({"depot": [0, 0]}, "depot comes first"),
        ({"points": [[0, 0], [1, 1], [1e200, 0], [2, 2]]}, "row 0: coordinates must be within"),
        ({"metric": "EUC_2D_1", "points": np.divide(SMALL["points"], 50)}, "were scaled"),
        ({"metric": "MAN_2D"}, "must be one of"),
    ],
)
def test_unsound_instances_are_refused(changed, message):
    with pytest.raises(ValueError, match=message):
        vrp.feasible(dataset(SMALL | changed), [[1, 0, 2, 0, 3]])


def test_unsound_calls_are_refused():
    for routes, message in ([[1, 2], [3]], "2 instances"), ([[1.0]], "whole"), (3, "shape"):
        with pytest.raises(ValueError, match=message):
            vrp.feasible(dataset(SMALL), routes)
    with pytest.raises(ValueError, match=r"feedline\.tsp"):
        vrp.feasible(dataset(SMALL).select("points"), [[1, 2, 3]])


def test_a_whole_unit_is_never_slack_and_a_row_may_lack_windows():
    large = SMALL | {"demand": [0, 10**9, 10**9 + 1, 6], "capacity": 2 * 10**9}
    assert not vrp.feasible(dataset(large), [1, 2, 0, 3])
    windows = fl.Ragged.from_lengths(np.array([[0, 11.0]] * 4), [0, 4])
    data = dataset(SMALL, SMALL).with_columns(window=windows)
    assert vrp.feasible(data, [[1, 2, 0, 3]] * 2).tolist() == [True, False]


def test_gap_trusts_no_label():
    data, routes = dataset(SMALL | {"routes": [1, 2, 0, 3], "length": 18.0}), [[1, 0, 2, 0, 3]]
    bare = data.select("points", "demand", "capacity", "length")
    assert vrp.gap(data, routes) == vrp.gap(bare, routes) == 24 / 18 - 1
    quarter = {"points": [np.divide(SMALL["points"], 4)]}
    for unsound, message in [
        (data.with_columns(quarter), '"routes" is 4.5 long'),
        (bare.with_columns(quarter), "from .* to 6 long"),
        (bare.with_columns(length=[-18.0]), "from 12.6 to 24"),
        (bare.with_columns(length=[np.nan]), r"vrp\.label"),
        (data.with_columns(routes=[[1, 2, 3]]), 'the "routes" of row 0 reach a load'),
        (dataset(SMALL), 'no column "routes"'),
    ]:
        with pytest.raises(ValueError, match=message):
            vrp.gap(unsound, routes)


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        *[("A-n32-k5.vrp", 784), ("P-n16-k8.vrp", 450), ("X-n101-k25.vrp", 27591)],
        *[("E-n13-k4.vrp", 247), ("CMT6.vrp", 555.43), ("C101.txt", 827.3), ("R101.txt", 1637.7)],
    ],
)
def test_real_solutions_are_feasible_and_have_their_costs(real_data, name, cost):
    format = fl.Solomon if name.endswith(".txt") else fl.Tsplib
    data = fl.read(
        real_data / "routing" / name, format(tour_file="{stem}.sol", rounded=cost != 555.43)
    )
    assert vrp.route_length(data, data["routes"]).round(2).tolist() == [cost]
    bare = data.select(name for name in data.schema if name != "routes")
    assert vrp.gap(data, data["routes"]) == vrp.gap(bare, data["routes"]) == 0


def test_real_lines_are_feasible_and_have_their_lengths(real_data):
    for name, mean in ("cvrp50", 10.298896), ("cvrptw50", 15.845780):
        data = fl.read(real_data / "routing" / f"{name}_uniform_16ins.txt")
        assert vrp.route_length(data, data["routes"]).mean() == pytest.approx(mean, abs=1e-6)
    data = fl.read(real_data / "routing" / "vrp200_test_lkh_first4.txt")
    wanted = [20.252487, 22.254037, 16.730377, 21.799491]
    assert vrp.route_length(data, data["routes"]).round(6).tolist() == wanted
