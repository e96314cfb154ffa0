import pickle

import numpy as np
import pytest
from plain import as_dict, as_lists, assert_same
from twins.tours import dynamic_programs, matrix_of

import feedline as fl
from feedline import tsp
from feedline.routing.drawing import InstanceSettings
from feedline.routing.generation import Generation
from feedline.tsp import datasets
from feedline.tsp.solver import Budget, TourSolver


def test_generated_rows_are_labelled_with_their_optimum():
    data = tsp.generate(600, (1, 9), seed=4)
    points, sizes = data["points"], data["points"].lengths
    assert set(sizes) == set(range(1, 10))
    assert points.values.dtype == np.float32
    assert 0 <= points.values.min() < points.values.max() <= 1
    assert data["proved"].all()
    np.testing.assert_array_equal(tsp.tour_length(points, data["tour"]), data["length"])
    for n in range(1, 10):
        rows = np.flatnonzero(sizes == n)
        optima = dynamic_programs([matrix_of(points.row(row)) for row in rows])
        np.testing.assert_allclose(data["length"][rows], optima, rtol=1e-9)


def test_an_instance_depends_on_the_seed_and_its_number_alone():
    data = tsp.generate(1100, (5, 20), seed=1, threads=1)
    assert_same(tsp.generate(700, (5, 20), seed=1, threads=5), data[:700])
    settings = Generation(InstanceSettings.checked(10**9, (5, 20), 1), TourSolver(Budget.checked()))
    some = pickle.loads(pickle.dumps(settings.make))(range(1003, 1010))
    assert as_dict(some) == as_dict(data[1003:1010])
    assert not np.isin(tsp.generate(50, (5, 20), seed=2)["length"], data["length"]).any()


def test_the_stream_is_pinned():
    data = tsp.generate(2, (2, 3), seed=1)
    assert as_lists(data["points"]) == [
        [[0.8126958608627319, 0.7761294841766357], [0.13569872081279755, 0.5562439560890198]],
        [
            [0.4784022569656372, 0.6085619330406189],
            [0.9492589831352234, 0.09886940568685532],
            [0.3365139365196228, 0.9125276803970337],
        ],
    ]


@pytest.mark.parametrize(
    ("cities", "count", "mean"),
    [(5, 3000, 2.12), (10, 3000, 2.87), (20, 2000, 3.83), (50, 300, 5.70), (100, 60, 7.76)],
)
def test_published_mean_lengths(cities, count, mean):
    lengths = tsp.generate(count, cities, seed=0)["length"]
    assert abs(lengths.mean() - mean) < 0.005 + 3.5 * lengths.std() / count**0.5


def test_no_rows():
    assert tsp.generate(0, 5, seed=0).schema == tsp.generate(1, 5, seed=0).schema
    assert len(tsp.load(5, "test", count=0)) == 0
    assert list(tsp.label(tsp.generate(0, 5, seed=0).select("points")).schema)[1:] == [
        "tour", "length", "proved",
    ]  # fmt: skip


def test_label_replaces_labels_and_keeps_other_columns():
    data = tsp.generate(700, (3, 25), seed=0)
    spoilt = data.with_columns(length=np.zeros(700, int), name=np.arange(700))
    view = np.random.default_rng(0).permutation(700)
    labelled = tsp.label(spoilt.take(view), threads=3)
    assert_same(labelled, data.with_columns(name=np.arange(700)).take(view))


def test_label_takes_rectangles_and_matrices():
    points = np.random.default_rng(0).random((20, 9, 2))
    matrices = np.array([matrix_of(row) for row in points])
    optima = dynamic_programs(matrices)
    for columns in (
        {"points": points},
        {"distances": matrices},
        {"distances": matrices.reshape(20, -1)},
        {"distances": fl.Ragged.from_lengths(matrices.ravel(), [81] * 20)},
    ):
        np.testing.assert_allclose(tsp.label(fl.Dataset.from_arrays(columns))["length"], optima)
    nested = fl.Dataset.from_arrays({"distances": [[[0]], [[0, 4], [4, 0]]]})
    assert tsp.label(nested)["length"].tolist() == [0, 8]


def test_label_counts_what_it_could_not_prove():
    data = fl.Dataset.from_arrays({"points": np.random.default_rng(0).random((2, 300, 2))})
    with pytest.warns(UserWarning, match="2 of 2 tours were not proved"):
        assert not tsp.label(data, time_limit=1e-6)["proved"].any()


@pytest.mark.filterwarnings("ignore:.*not proved")
@pytest.mark.parametrize("hurry", [{"time_limit": 1e-9}, {"effort": 0.01}])
def test_label_never_makes_a_valid_tour_longer(hurry):
    data = tsp.generate(4, 150, seed=0, effort=1)
    best = np.array(as_lists(data["tour"]))
    tours = [best[0], np.roll(best[1][::-1], 5), best[2][:-1], np.arange(1, 151)]
    hasty = tsp.label(data.select("points"), **hurry)
    assert (hasty["length"] > data["length"]).all()
    labelled = tsp.label(data.with_columns(tour=tours, length=np.zeros(4)), **hurry)
    wanted = fl.concat([data[:2], hasty[2:]])
    assert as_lists(labelled["tour"]) == as_lists(wanted["tour"])
    np.testing.assert_allclose(labelled["length"], wanted["length"], rtol=1e-14)
    for other in ["a"] * 4, np.zeros(4), np.zeros((4, 150)):
        assert_same(tsp.label(data.with_columns(tour=other), **hurry), hasty)


def test_generate_and_load_take_a_time_limit():
    with pytest.warns(UserWarning, match="2 of 2 tours were not proved"):
        tsp.generate(2, 60, seed=0, time_limit=1e-9)
    with pytest.warns(UserWarning, match="2 of 2 tours were not proved"):
        tsp.load(60, "test", count=2, time_limit=1e-9, threads=1)
    assert tsp.load(60, "test", count=2)["proved"].all()


def test_load_looks_where_the_first_release_put_its_sets(monkeypatch, tmp_path):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path))
    tsp.load((5, 7), "test", count=3)
    assert (tmp_path / "tsp_5_7_test-c4f4a56670d98da55ec587fe").is_dir()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1]}, 'need a column "points"'),
        ({"points": np.zeros((1, 4, 3))}, r"\[cities, 2\]"),
        ({"points": [np.zeros((2, 2)), np.zeros((0, 2))]}, "row 1: .* not 0"),
        ({"points": [np.zeros((2, 2)), np.full((1, 2), np.nan)]}, "row 1: city 1"),
        ({"distances": [[[0, 1], [1, 0]], [[0, 1], [-2, 0]]]}, "row 1: .* is -2"),
        ({"distances": [[0, 1, 1]]}, "row 0: .* square"),
        ({"metric": ["MAN_2D"], "points": np.zeros((1, 4, 2))}, "the metric of row 0"),
        ({"metric": ["EXPLICIT"], "points": np.zeros((1, 4, 2))}, 'needs a column "distances"'),
    ],
)
def test_label_names_the_bad_row(columns, message):
    with pytest.raises(ValueError, match=message):
        tsp.label(fl.Dataset.from_arrays(columns))


@pytest.mark.parametrize("cities", [0, (0, 5), (6, 5), (1, 2, 3), 2.5, "5-20", 10**6])
def test_wrong_sizes(cities):
    with pytest.raises(ValueError, match="cities must"):
        tsp.generate(1, cities, seed=0)


def test_load_generates_once(monkeypatch):
    train, test = tsp.load((5, 8), "train", count=300), tsp.load((5, 8), "test")
    assert_same(train, tsp.generate(300, (5, 8), seed=0))
    assert len(test) == 1000
    assert not np.isin(test["length"], train["length"]).any()
    assert len(tsp.load((5, 8), "train", count=301)) == 301
    assert tsp.load((5, 8), "test", seed=1)["length"][0] != test["length"][0]
    monkeypatch.delattr(Generation, "make")
    assert_same(tsp.load((5, 8), "test"), test)
    with pytest.raises(ValueError, match='"train", "test"'):
        tsp.load(5, "valid")


def test_load_reads_the_published_file(monkeypatch, tmp_path):
    path = tmp_path / "tsp20_test.txt"
    wanted = tsp.generate(7, 20, seed=0).select("points", "tour")
    fl.write(wanted, path, "pointer")
    monkeypatch.setattr("feedline.sources.published.fetch", lambda name: tmp_path / name)
    assert_same(datasets.load(20, "test", published=True), wanted)
    assert_same(datasets.load(20, "test", published=True, count=3), wanted[:3])
    with pytest.raises(ValueError, match="has 7 rows"):
        tsp.load(20, "test", published=True, count=8)
    with pytest.raises(ValueError, match="no test set is published"):
        tsp.load(21, "test", published=True)
