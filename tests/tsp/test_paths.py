import pickle

import numpy as np
import pytest
from plain import as_lists

import feedline as fl
from feedline import tsp


@pytest.fixture(scope="module")
def labelled():
    return tsp.generate(60, (8, 12), seed=0)


def is_stretch(part, whole):
    return any((whole * 2)[start : start + len(part)] == part for start in range(len(whole)))


def test_a_path_is_a_stretch_of_the_tour_and_the_cities_keep_their_order(labelled):
    rows = zip(as_lists(labelled["points"]), as_lists(labelled["tour"]), strict=True)
    sizes, starts = set(), set()
    for batch in fl.Loader(labelled, 2, transform=tsp.subpaths(5)):
        assert sorted(batch) == ["path", "points"]
        sizes.add(batch["path"].shape[1])
        for kept, path in zip(batch["points"].tolist(), batch["path"], strict=True):
            points, tour = next(rows)
            cities = [points.index(point) + 1 for point in kept]
            assert cities == sorted(cities)
            assert is_stretch([cities[step - 1] for step in path], tour)
            starts.add(tour.index(cities[path[0] - 1]))
    assert min(sizes) == 5 and max(sizes) >= 8 and starts >= set(range(8))


def test_a_path_through_a_matrix_keeps_its_direction():
    matrix = np.arange(49).reshape(7, 7)
    tour = [3, 1, 7, 2, 6, 4, 5]
    data = fl.Dataset.from_arrays({"distances": [matrix.ravel()] * 12, "tour": [tour] * 12})
    outputs = {"distances": "distances", "path": "path"}
    for batch in fl.Loader(data, 3, transform=tsp.subpaths(), outputs=outputs):
        for kept, path in zip(batch["distances"], batch["path"], strict=True):
            cities = kept.diagonal() // 8
            assert np.array_equal(kept, matrix[np.ix_(cities, cities)])
            assert is_stretch((cities[path - 1] + 1).tolist(), tour)


def test_knn_labels_a_path_as_open(labelled):
    outputs = {"graph": tsp.knn(12), "path": "path", "points": fl.pad("points")}
    for batch in fl.Loader(labelled, 7, transform=[tsp.subpaths(), tsp.augment()], outputs=outputs):
        graph = batch["graph"]
        paths = batch["path"] - 1 + graph.ptr[:-1, None]
        steps = set(zip(paths[:, :-1].ravel(), paths[:, 1:].ravel(), strict=True))
        wanted = [(a, b) in steps or (b, a) in steps for a, b in graph.edge_index.T]
        assert graph.edge_label.tolist() == wanted
        assert np.array_equal(batch["points"].values.reshape(-1, 2), graph.points)


def test_the_draws_follow_seed_epoch_and_place(labelled):
    def paths(loader):
        return [batch["path"].tolist() for batch in loader]

    loader = fl.Loader(labelled, 10, transform=tsp.subpaths())
    twin, resumed = (pickle.loads(pickle.dumps(loader)) for _ in range(2))
    first = paths(loader)
    next(iter(twin))
    resumed.load_state_dict(twin.state_dict())
    assert paths(resumed) == first[1:]
    loader.set_epoch(1)
    assert paths(loader) != first


def test_clear_errors(labelled):
    for data, least, outputs, message in [
        (labelled, 9, None, r"row \d+ has 8 cities, but least=9"),
        (labelled, 1, None, "least"),
        (labelled, 4, {"length": "length"}, 'no column "length"'),
        (labelled.select("points"), 4, None, 'no column "tour"'),
        (labelled.with_columns(tour=[[1, 1]] * 60), 4, None, "row 0 .* repeats city|leaves out"),
    ]:
        with pytest.raises(ValueError, match=message):
            list(fl.Loader(data, 60, transform=tsp.subpaths(least), outputs=outputs))
