"""The transforms and graphs that tours and vehicles share, and pictures of routes."""

import itertools
import pickle

import numpy as np
import pytest
from plain import as_lists
from twins import routes as twin

import feedline as fl
from feedline import tsp, vrp

SMALL = {"points": [[[0, 0], [3, 4], [0, 4], [3, 0]]], "demand": [[0, 5, 5, 6]], "capacity": [10]}


@pytest.fixture(scope="module")
def labelled():
    return vrp.generate(9, (1, 12), seed=3, capacity=15, effort=0.002)


def test_all_symmetries_follow_each_row(labelled):
    outputs = {name: name for name in labelled.schema} | {"row": fl.row_numbers()}
    loader = fl.Loader(labelled, 5, transform=vrp.augment(all=True), outputs=outputs, tail="pad")
    first, last = pickle.loads(pickle.dumps(loader))
    assert first["row"].tolist() == np.repeat(range(5), 8).tolist()
    assert last["valid"].tolist() == [True] * 32 + [False] * 8
    points = as_lists(first["points"])
    assert points[::8] == as_lists(labelled[:5]["points"]) and len(set(map(str, points))) == 40
    np.testing.assert_allclose(vrp.gap(first, first["routes"]), 0)
    routes = fl.pad("routes")(first | {}).values.reshape(5, 8, -1)
    assert vrp.gap(labelled[:5], routes).tolist() == [[0] * 8] * 5


def test_random_transforms_work_after_all_symmetries(labelled):
    def batch():
        return next(iter(fl.Loader(labelled, 9, transform=[vrp.augment(all=True), vrp.augment()])))

    assert len(batch()["length"]) == 72
    assert as_lists(batch()["points"]) == as_lists(batch()["points"])


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda depots: depots[:, None]])
@pytest.mark.parametrize(
    ("transform", "scale"),
    [(tsp.augment(), 1), (tsp.augment(all=True), 1), ([tsp.normalize(), tsp.augment()], 600)],
)
def test_a_depot_moves_with_its_points(transform, scale, form):
    nodes = np.random.default_rng(0).random((30, 5, 2)) * scale
    data = fl.Dataset.from_arrays({"depot": form(nodes[:, 0]), "points": nodes[:, 1:]})
    outputs = {"depot": "depot", "points": "points", "row": fl.row_numbers()}
    [batch] = fl.Loader(data, 30, transform=transform, outputs=outputs)
    depots = np.reshape(as_lists(batch["depot"]), (-1, 1, 2))
    moved, before = np.concatenate([depots, batch["points"]], axis=1), nodes[batch["row"]]
    unit = np.ptp(before, axis=1).max(axis=1, keepdims=True) if scale > 1 else 1
    found, wanted = (np.linalg.norm(xy - xy[:, :1], axis=2) for xy in (moved, before))
    np.testing.assert_allclose(found, wanted / unit)
    assert not np.allclose(moved, before) and 0 <= moved.min() <= moved.max() <= 1


@pytest.mark.parametrize("outside", [[565, 575], [0.5, -0.01], [np.nan, 0]])
def test_augment_refuses_points_outside_the_unit_square(outside):
    data = fl.Dataset.from_arrays({"points": [[[0.5, 0.5]], [outside]]})
    for transform in tsp.augment(), tsp.augment(all=True):
        with pytest.raises(ValueError, match=r"row 1 .* normalize\(\)"):
            list(fl.Loader(data, 2, transform=transform))


def test_normalize_keeps_every_verdict():
    rng = np.random.default_rng(0)
    rows = [twin.random_row(rng, 4, "timed") for _ in range(20)]
    data = fl.Dataset.from_arrays({name: [row[name] for row in rows] for name in rows[0]})
    routes = np.tile(list(itertools.permutations([0, 1, 2, 3, 4])), (20, 1, 1))
    full = data.with_columns(metric=["EUC_2D"] * 20, length=np.ones(20))
    [batch] = fl.Loader(full, 20, transform=vrp.normalize())
    assert batch.keys() == data.schema.keys()
    points = batch["points"]
    assert not points.min(axis=1).any() and (points.max(axis=(1, 2)) == 1).all()
    wanted = vrp.feasible(data, routes)
    assert np.array_equal(vrp.feasible(batch, routes), wanted) and 0 < wanted.mean() < 0.5
    with pytest.raises(ValueError, match='no column "length"'):
        fl.Loader(full, 20, transform=vrp.normalize(), outputs={"y": "length"})


def test_normalize_scales_limits_in_the_unit_of_the_metric():
    """The trip is 6,000 long, which ATT counts as 1,898."""
    rows = {"points": [[[0, 0], [3000, 0]]] * 3, "demand": [[0, 1]] * 3, "capacity": [1] * 3}
    limits = {"metric": ["ATT", "ATT", "EUC_2D"], "max_length": [1890, 1900, 1900]}
    data = fl.Dataset.from_arrays(rows | limits)
    [batch] = fl.Loader(data, 3, transform=vrp.normalize())
    [alone] = fl.Loader(data, 3, transform=vrp.normalize(), outputs={"limit": "max_length"})
    assert vrp.feasible(data, [[1]] * 3).tolist() == [False, True, False]
    assert vrp.feasible(batch, [[1]] * 3).tolist() == [False, True, False]
    assert alone["limit"].tolist() == batch["max_length"].tolist()


def test_normalize_takes_one_spot_and_refuses_no_points():
    data = fl.Dataset.from_arrays({"points": np.float32([[[7, 7]] * 2, [[0, 0], [np.inf, 1]]])})
    [batch] = fl.Loader(data[:1], 1, transform=tsp.normalize())
    assert batch["points"].dtype == np.float32 and not batch["points"].any()
    empty = fl.Dataset.from_arrays({"points": fl.Ragged.from_lengths(np.ones((1, 2)), [1, 0])})
    for unsound in data, empty:
        with pytest.raises(ValueError, match="row 1 has no points"):
            list(fl.Loader(unsound, 2, transform=tsp.normalize()))


def test_knn_labels_the_legs_of_the_routes_both_ways(labelled):
    graph, legs = labelled.batch({"g": vrp.knn(5)})["g"], set()
    for depot, routes in zip(graph.ptr, as_lists(labelled["routes"]), strict=False):
        legs |= set(map(frozenset, itertools.pairwise(depot + np.array([0, *routes, 0]))))
    wanted = [frozenset(edge) in legs for edge in graph.edge_index.T]
    assert graph.edge_label.tolist() == wanted and any(wanted) and not all(wanted)
    with pytest.raises(ValueError, match=r"routes of row 0 .* leaves out"):
        fl.Dataset.from_arrays(SMALL | {"routes": [[1, 0, 2]]}).batch({"g": vrp.knn(2)})


def test_pictures():
    data = fl.Dataset.from_arrays(SMALL)
    figure = vrp.plot(data, [1, 2, 0, 3], [[0, 1, 0, 2, 0, 3, 0]])
    titles = [axes.get_title() for axes in figure.axes]
    assert titles == ["length 18, 2 vehicles", "length 24, 3 vehicles"]
    _, *lines, _ = figure.axes[0].collections
    assert [len(one.get_segments()) for one in lines] == [2, 1, 1, 0]
    assert vrp.plot(data).axes[0].get_title() == "3 customers"
    with pytest.raises(ValueError, match="capacity"):
        vrp.plot(data, [1, 2, 3])
    with pytest.raises(ValueError, match="one instance"):
        vrp.plot(fl.concat([data, data]))
