"""Generated instances, and labels from PyVRP."""

import os
import signal
import sys
import threading

import numpy as np
import pytest
from plain import as_dict, as_lists, assert_same
from twins import routes as twin

import feedline as fl
from feedline import tsp, vrp

QUICK = {"effort": 0.004}
SMALL = {"points": [[0, 0], [3, 4], [0, 4], [3, 0]], "demand": [0, 5, 5, 6], "capacity": 10}


def dataset(*rows):
    return fl.Dataset.from_arrays({name: [row[name] for row in rows] for name in rows[0]})


@pytest.mark.parametrize("kind", ["plain", "reals", "limited", "matrix", "EUC_2D", "EUC_2D_1"])
def test_small_labels_equal_brute_force(kind):
    rng = np.random.default_rng(len(kind))
    rows = [twin.random_row(rng, customers, kind) for customers in (0, 1, 2, 5, 6, 6, 6, 6)]
    data = vrp.label(dataset(*rows), effort=0.06)
    np.testing.assert_allclose(data["length"], [twin.shortest(row) for row in rows])
    for row, routes, length in zip(rows, as_lists(data["routes"]), data["length"], strict=True):
        assert twin.route_length(row, routes) == pytest.approx(length)
        assert 0 not in routes[:1] + routes[-1:]


@pytest.mark.parametrize(("span", "load"), [(1e-7, 1), (1e7, 1), (1, 1e-5), (1e3, 1e8)])
def test_labels_do_not_depend_on_units(span, load):
    row = twin.random_row(np.random.default_rng(1), 6, "timed")
    scaled = {
        name: np.multiply(row[name], load if name in ("demand", "capacity") else span)
        for name in row
    }
    assert vrp.label(dataset(scaled), effort=0.06)["length"][0] == pytest.approx(
        span * twin.shortest(row)
    )


def test_forbidden_edges_and_endless_limits_leave_labels_short():
    row = twin.random_row(np.random.default_rng(2), 6, "matrix")
    row["distances"][2][3] = row["distances"][5][1] = 10**14
    endless = row | {"window": [[0, np.inf]] * 7, "capacity": np.inf, "max_length": np.inf}
    rows = [row, endless, endless | {"max_length": 1e15}]
    found = vrp.label(dataset(*rows), effort=0.06)["length"]
    assert found.tolist() == [twin.shortest(one) for one in rows]


def test_rows_get_the_same_routes_in_any_company_and_on_any_threads():
    data = vrp.generate(12, (5, 30), seed=1, capacity=25, threads=1, **QUICK)
    assert_same(vrp.generate(12, (5, 30), seed=1, capacity=25, threads=3, **QUICK), data)
    bare = vrp.instances(10**9, (5, 30), seed=1, capacity=25)
    assert_same(vrp.label(bare[7:12], **QUICK), data[7:])
    assert np.array_equal(vrp.route_length(data, data["routes"]), data["length"])
    assert_same(vrp.generate(0, 10, seed=1), data[:0])


def test_instances_are_pinned_and_evenly_drawn():
    data = vrp.instances(2000, 20, seed=0)
    demand = data["demand"].values.reshape(2000, 21)
    assert demand[0].tolist() == [0, 7, 1, 4, 2, 9, 1, 5, 7, 7, 7, 3, 3, 7, 2, 3, 1, 9, 6, 3, 8]
    assert data["points"].row(0)[0].tolist() == pytest.approx([0.5560234, 0.6340384])
    assert not demand[:, 0].any() and len(np.unique(demand, axis=0)) == 2000
    assert np.bincount(demand[:, 1:].ravel())[1:] == pytest.approx([40_000 / 9] * 9, rel=0.06)
    assert not np.isin(data["points"].row(0), tsp.instances(1, 21, seed=0)["points"].values).any()
    assert [vrp.instances(1, n, seed=0)["capacity"][0] for n in (10, 20, 50, 100)] == [
        20,
        30,
        40,
        50,
    ]


def test_load_keeps_each_set_apart_and_solves_once(monkeypatch):
    train, test = (vrp.load(10, split, count=3, **QUICK) for split in ("train", "test"))
    assert_same(train, vrp.generate(3, 10, seed=0, **QUICK))
    assert not np.isin(test["points"].values, train["points"].values).any()
    monkeypatch.setitem(sys.modules, "pyvrp", None)
    assert_same(vrp.load(10, "test", count=3, **QUICK), test)
    for other in {"effort": 0.005}, {"capacity": 21, **QUICK}, {"published": "kool", **QUICK}:
        with pytest.raises(ModuleNotFoundError, match=r"feedline\[vrp]"):
            vrp.load(10, "test", count=3, **other)
    assert not vrp.gap(test, test["routes"]).any()


def test_a_training_set_needs_a_count():
    with pytest.raises(ValueError, match="needs count="):
        vrp.load(10, "train")


@pytest.mark.parametrize(("split", "seed"), [("test", 1234), ("valid", 4321)])
def test_kools_sets_are_drawn_as_in_his_code(split, seed):
    random = np.random.RandomState(seed)
    depots, points = random.uniform(size=(10_000, 2)), random.uniform(size=(10_000, 20, 2))
    demand = random.randint(1, 10, size=(10_000, 20))
    found = as_dict(vrp.load(20, split, published="kool", count=5, **QUICK))
    assert found["points"] == np.concatenate([depots[:5, None], points[:5]], axis=1).tolist()
    assert found["demand"] == [[0, *row] for row in demand[:5].tolist()]
    assert found["capacity"] == [30] * 5

    tours = tsp.load(9, split, published="kool")
    assert (
        as_lists(tours["points"])
        == np.random.RandomState(seed).uniform(size=(10_000, 9, 2)).tolist()
    )
    assert tours["proved"].all()
    assert_same(tsp.load(9, split, published="kool", count=7), tours[:7])


@pytest.mark.parametrize("load", [tsp.load, vrp.load])
@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((20, "train"), {}, '"test", "valid"'),
        (((10, 20), "test"), {}, "one size"),
        ((20, "test"), {"seed": 1}, "leave seed"),
        ((20, "test"), {"count": 10_001}, "0 to 10000"),
        ((20, "test"), {"published": "cool"}, '"kool"'),
    ],
)
def test_a_published_set_has_its_own_settings(load, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        load(*arguments, **{"published": "kool"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"customers": 30}, "capacity="),
        ({"customers": (10, 20)}, "capacity="),
        ({"customers": 0}, "customers must"),
        ({"capacity": 8}, "capacity must .* from 9"),
        ({"effort": 0}, "effort"),
        ({"effort": None}, "effort"),
    ],
)
def test_generate_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        vrp.generate(**{"count": 1, "customers": 10, "seed": 0} | options)


def test_rows_that_cannot_be_served_are_refused_before_solving(monkeypatch):
    detour = {"distances": [[0, 1, 9], [1, 0, 1], [1, 1, 0]], "demand": [0, 1, 1], "capacity": 2}
    assert vrp.label(dataset(detour | {"max_length": 3}), **QUICK)["length"] == 3
    with pytest.raises(ValueError, match="row 0: PyVRP found no feasible routes"):
        vrp.label(dataset(detour | {"max_length": 2}), **QUICK)
    monkeypatch.setitem(sys.modules, "pyvrp", None)
    with pytest.raises(ValueError, match=r"row 1 has no feasible .* load of 6 at customer 3"):
        vrp.label(dataset(SMALL, SMALL | {"capacity": 5}))
    with pytest.raises(ValueError, match="max_length of 9"):
        vrp.label(dataset(SMALL | {"max_length": 9}))
    with pytest.raises(ValueError, match="at most 5,000"):
        vrp.label(dataset({"points": np.zeros((5002, 2)), "demand": [0] * 5002, "capacity": 1}))


def test_an_audit_keeps_good_labels_and_mends_the_others():
    labels = [[0, 3, 0, 0, 2, 1, 0], [1, 0, 2, 0, 3], [1, 2, 3], []]
    data = dataset(*[SMALL | {"routes": routes} for routes in labels])
    found = vrp.audit(data, **QUICK)
    np.testing.assert_allclose(found.gaps, [0, 1 / 3, np.nan, np.nan])
    assert found.invalid.tolist() == [2, 3] and found.lengths[:2].tolist() == [18, 24]
    assert (found.mean_gap, found.worst_gap) == pytest.approx((1 / 6, 1 / 3))
    assert found.relabelled["routes"].row(0).tolist() == [3, 0, 2, 1]
    assert vrp.route_length(data, found.relabelled["routes"]).tolist() == [18] * 4
    assert_same(vrp.label(data, **QUICK), found.relabelled)


def test_ctrl_c_stops_a_search():
    vrp.label(dataset(SMALL), **QUICK)  # so that no import is under way
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        vrp.generate(2, 50, seed=0, effort=1e6)


def test_the_solver_of_tours_refuses_vehicles():
    for solve in tsp.label, tsp.solve:
        with pytest.raises(ValueError, match=r"vrp\.label"):
            solve(dataset(SMALL))
    assert tsp.label(dataset(SMALL).select("points"))["length"] == 14


@pytest.mark.parametrize("name", ["A-n32-k5.vrp", "E-n13-k4.vrp", "CMT6.vrp", "C101.txt"])
def test_real_labels_come_close_to_the_best_known(real_data, name):
    format = fl.Solomon if name.endswith(".txt") else fl.Tsplib
    options = format(tour_file="{stem}.sol", rounded=name != "CMT6.vrp")
    best = fl.read(real_data / "routing" / name, options)
    found = vrp.label(best.select(n for n in best.schema if n != "routes"), effort=0.2)
    assert -1e-9 < vrp.gap(best, found["routes"])[0] < 0.01
