"""What routing models need around the labels: gaps, graphs, symmetries and pictures."""

import io
import pickle

import numpy as np
import pytest
from plain import as_dict, as_lists
from twins.tours import matrix_of

import feedline as fl
from feedline import packing, tsp

SQUARE = [[1, 0], [1, 1], [0, 1], [0, 0]]


@pytest.fixture(scope="module")
def labelled():
    return tsp.generate(40, (1, 12), seed=3)


def length_of(points, order):
    return matrix_of(points)[order, np.roll(order, 1)].sum()


def graph_twin(rows, k):
    """(city, neighbour, length) for each edge, by sorting all pairs."""
    edges, first = [], 0
    for points in rows:
        for city, (x, y) in enumerate(points):
            squares = [(a - x) * (a - x) + (b - y) * (b - y) for a, b in points]
            others = sorted((square, n) for n, square in enumerate(squares) if n != city)
            edges += [(first + city, first + n, square**0.5) for square, n in others[:k]]
        first += len(points)
    return edges


@pytest.mark.parametrize("k", [1, 4, 20, 140, 1000])
def test_knn_equals_a_sort_of_all_pairs(k):
    rng = np.random.default_rng(k)
    rows = [
        *(rng.random((n, 2)) for n in (1, 2, 5, 21, 180)),
        rng.integers(0, 6, (150, 2)).astype(float),  # ties, and cities on one spot
        np.zeros((140, 2)),
        np.stack([rng.random(60), np.zeros(60)], 1),
        np.append(rng.normal(0, 1e-7, (90, 2)), [[1e6, -1e9]], 0),
        np.append(np.zeros((400, 2)), rng.random((20, 2)), 0),  # too crowded for the grid
    ]
    graph = fl.Dataset.from_arrays({"points": rows}).batch({"g": tsp.knn(k)})["g"]
    starts, ends, lengths = zip(*graph_twin([row.tolist() for row in rows], k), strict=True)
    assert graph.edge_index.tolist() == [list(starts), list(ends)]
    np.testing.assert_allclose(graph.edge_length, lengths, rtol=1e-15)
    assert graph.edge_label is None
    assert np.diff(graph.ptr).tolist() == np.bincount(graph.batch).tolist() == list(map(len, rows))
    assert np.array_equal(graph.points, np.concatenate(rows))


@pytest.mark.parametrize("power", [-1000, -600, 600, 990])
def test_knn_at_any_scale(power):
    points = np.random.default_rng(0).random((1, 50, 2))
    plain, scaled = (tsp.knn(4)({"points": points * factor}) for factor in (1, 2.0**power))
    assert np.array_equal(scaled.edge_index, plain.edge_index)
    assert np.array_equal(scaled.edge_length, plain.edge_length * 2.0**power)


def test_knn_with_the_neighbour_as_the_source(labelled):
    outward, inward = labelled.batch(
        {"out": tsp.knn(3), "in": tsp.knn(3, flow="source_to_target")}
    ).values()
    assert np.array_equal(inward.edge_index, outward.edge_index[::-1])
    assert all(map(np.array_equal, inward[1:], outward[1:]))
    with pytest.raises(ValueError, match="flow"):
        tsp.knn(3, flow="inward")


def test_knn_labels_the_edges_of_the_tour_both_ways(labelled):
    [batch] = pickle.loads(pickle.dumps(fl.Loader(labelled, 40, outputs={"g": tsp.knn(5)})))
    graph, on_tour = batch["g"], set()
    for first, tour in zip(graph.ptr, as_lists(labelled["tour"]), strict=False):
        cities = [first + city - 1 for city in tour]
        on_tour |= {frozenset(edge) for edge in zip(cities, np.roll(cities, 1), strict=True)}
    wanted = [frozenset(edge) in on_tour for edge in graph.edge_index.T]
    assert graph.edge_label.tolist() == wanted and any(wanted) and not all(wanted)
    assert (graph.edge_length.dtype, graph.edge_label.dtype) == (np.float32, bool)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"points": [SQUARE, SQUARE], "tour": [[1, 2, 3, 4], [1, 2, 2, 4]]}, "row 1 .* repeats"),
        ({"points": [SQUARE, SQUARE], "tour": [[1, 2, 3, 4], []]}, "row 1 .* leaves out"),
        ({"points": [SQUARE], "tour": [[0, 1, 2, 3]]}, "add 1"),
        ({"points": [SQUARE, [[0, np.nan]] * 4]}, "finite coordinates, but row 1"),
        ({"points": [[[0, 0, 0]]]}, "cities, 2"),
        ({"x": [1]}, 'no column "points"'),
    ],
)
def test_knn_refuses(columns, message):
    with pytest.raises(ValueError, match=message):
        fl.Dataset.from_arrays(columns).batch({"g": tsp.knn(2)})


def test_knn_refuses_a_graph_past_the_limit():
    with pytest.raises(ValueError, match="Lower k"):
        tsp.knn(10**6)({"points": np.zeros((1, 20_000, 2))})


def test_gap_in_every_layout(labelled):
    rng, points = np.random.default_rng(0), as_lists(labelled["points"])
    orders = [[rng.permutation(len(row)) for _ in range(3)] for row in points]
    padded = np.array([[np.pad(o + 1, (0, 12 - len(o))) for o in row] for row in orders])
    wanted = [
        [length_of(np.array(row), order) / best - 1 if best else 0 for order in samples]
        for row, samples, best in zip(points, orders, labelled["length"], strict=True)
    ]
    for data in labelled, labelled.select("points", "tour"):
        np.testing.assert_allclose(tsp.gap(data, padded), wanted, atol=1e-12)
        np.testing.assert_allclose(tsp.gap(data, padded - 1, base=0), wanted, atol=1e-12)
        lists = [samples[1].tolist() for samples in orders]
        np.testing.assert_allclose(tsp.gap(data, lists, base=0), np.array(wanted)[:, 1], atol=1e-12)
        np.testing.assert_allclose(tsp.gap(data, labelled["tour"]), 0, atol=1e-12)


def test_gap_with_any_axes_of_samples():
    data = tsp.generate(3, 6, seed=0)
    orders = np.random.default_rng(0).random((3, 8, 2, 6)).argsort()
    gaps = tsp.gap(data, orders, base=0)
    assert gaps.shape == (3, 8, 2)
    for place in np.ndindex(gaps.shape):
        length = length_of(data["points"].row(place[0]), orders[place])
        assert gaps[place] == pytest.approx(length / data["length"][place[0]] - 1)
    assert np.array_equal(tsp.gap(data, orders.tolist(), base=0), gaps)


@pytest.mark.parametrize("length", [-4.0, 0.0, 2.0, 6.0, np.inf, np.nan])
def test_gap_refuses_a_length_that_no_tour_has(length):
    for instance in {"points": [SQUARE]}, {"distances": [matrix_of(SQUARE)]}:
        data = fl.Dataset.from_arrays({**instance, "length": [length]})
        with pytest.raises(ValueError, match=r'row 0 has the "length" .* tsp.label'):
            tsp.gap(data, [[1, 2, 3, 4]])
        assert tsp.gap(tsp.label(data), [[1, 2, 3, 4]]).tolist() == [0]


def test_gap_refuses_a_length_that_is_out_of_date():
    data = tsp.label(fl.Dataset.from_arrays({"points": [SQUARE]}))
    moved = data.with_columns(points=np.array([SQUARE]) * 1.1)
    with pytest.raises(ValueError, match='leave "length" out'):
        tsp.gap(moved, data["tour"])
    assert tsp.gap(moved.select("points", "tour"), data["tour"]).tolist() == [0]


def test_gap_takes_no_length_of_routes_for_that_of_a_tour():
    vehicles = {"points": [SQUARE], "demand": [[0, 1, 1, 1]], "capacity": [2], "length": [5.4]}
    with pytest.raises(ValueError, match=r"vrp\.gap"):
        tsp.gap(fl.Dataset.from_arrays(vehicles), [[1, 2, 3, 4]])


def test_gap_follows_the_stored_length_and_the_metric():
    data = fl.Dataset.from_arrays({"metric": ["CEIL_2D"], "points": [SQUARE], "length": [3.0]})
    assert tsp.gap(data, [[1, 3, 2, 4]]).tolist() == [1]


@pytest.mark.parametrize(
    ("tours", "options", "message"),
    [
        ([[0, 1, 2, 3]], {}, "pass base=0"),
        ([[[0, 1, 2, 3], [0, 1, 1, 3]]], {"base": 0}, "row 0, sample 1, .* repeats city 1"),
        ([[1, 2, 3, 4]] * 2, {}, "2 tours for 1 instances"),
        ([1, 2, 3, 4], {}, "shape"),
        ([[1, 2, 3, 4]], {"base": 2}, "base"),
    ],
)
def test_gap_refuses(tours, options, message):
    with pytest.raises(ValueError, match=message):
        tsp.gap(fl.Dataset.from_arrays({"points": [SQUARE], "length": [4.0]}), tours, **options)


def test_a_tour_from_zero_is_no_padded_tour():
    for tours in [[0, 1, 2, 3]], [[1, 2, 3, 0]], [[1, 2, 3, 4], [1, 0, 2, 3]]:
        with pytest.raises(ValueError, match="add 1 to cities that count from 0"):
            tsp.tour_length([SQUARE] * len(tours), tours)
    three = pytest.approx(2 + 2**0.5)
    assert tsp.tour_length([SQUARE] * 2, [[1, 2, 3, 4], [0, 1, 2, 3]]).tolist() == [4, three]
    own_lengths = fl.Ragged.from_lengths(np.array(SQUARE[:3]), [3])
    assert tsp.tour_length(own_lengths, [[0, 1, 2, 3]]).tolist() == [three]


@pytest.mark.parametrize("tour", [[0, 1, 2, 3, 0], [1, 2, 0, 3, 1], [1, 2, 3, 0, 1]])
def test_a_closed_tour_from_zero_is_no_padded_tour(tour):
    with pytest.raises(ValueError, match="add 1 to cities that count from 0"):
        tsp.tour_length([SQUARE], [tour])
    padded = tsp.tour_length([SQUARE] * 2, [[1, 2, 3, 1, 0], [1, 2, 3, 0, 0]])
    assert padded == pytest.approx(2 + 2**0.5)


def test_samples_of_instances_of_different_sizes():
    data = fl.Dataset.from_arrays({"points": [SQUARE, SQUARE[:2]], "length": [4.0, 2.0]})
    tours = [[[0, 1, 2, 3], [0, 2, 1, 3]], [[0, 1], [1, 0]]]
    for given in tours, list(map(np.array, tours)):
        assert np.allclose(tsp.gap(data, given, base=0), [[0, (2**0.5 - 1) / 2], [0, 0]])
    with pytest.raises(ValueError, match=r"from 0 to 3 once, but it names city 4\..*base=1"):
        tsp.gap(data, [[1, 2, 3, 4], [1, 2]], base=0)


def test_plot_takes_a_batch_of_one():
    pytest.importorskip("matplotlib")
    points = fl.Ragged.from_lengths(np.array(SQUARE), [4])
    assert tsp.plot(points, [[1, 2, 3, 4]]).axes[0].get_title() == "length 4"
    with pytest.raises(ValueError, match="tour has 2 rows"):
        tsp.plot(SQUARE, [[1, 2, 3, 4]] * 2)


def test_published_tours_by_a_glob_have_their_published_lengths(real_data):
    format = fl.Tsplib(named=True, tour_file="{stem}.opt.tour")
    data = fl.read(real_data / "tsplib" / "*.tsp", format)
    toured = data.filter(data["tour"].lengths > 0)
    found = dict(zip(toured["name"].tolist(), tsp.tour_length(toured, toured["tour"]), strict=True))
    assert (found["att48"], found["berlin52"], found["bays29"]) == (10628, 7542, 2020)
    assert "brazil58" in data["name"].tolist() and "brazil58" not in found
    assert not tsp.gap(toured, toured["tour"]).any()


def test_each_instance_finds_its_tour_and_the_cache_sees_a_new_one(tmp_path):
    one = fl.Dataset.from_arrays({"metric": ["EUC_2D"], "points": [SQUARE]})
    fl.write(one, tmp_path / "a.tsp.gz", "tsplib")
    fl.write(one, tmp_path / "b.tsp", "tsplib")
    format = fl.Tsplib(named=True, tour_file="{stem}.opt.tour")
    with pytest.raises(FileNotFoundError, match=r"a\.opt\.tour"):
        fl.read(tmp_path / "*.tsp*", format)
    for name, tours in ("b", [[], [1, 3, 2, 4]]), ("a", [[1, 3, 2, 4]] * 2):
        (tmp_path / f"{name}.opt.tour").write_text("TOUR_SECTION\n1 3 2 4 -1\n")
        data = fl.read(tmp_path / "*.tsp*", format, cache=True)
        assert as_dict(data.select("name", "tour")) == {"name": ["a", "b"], "tour": tours}
    fl.write(data[:1], out := io.BytesIO(), "tsplib")
    assert out.getvalue().startswith(b"NAME : a\n")


def unchanged(columns, rng):
    return columns


def test_augment_keeps_lengths_and_follows_the_place_in_the_epoch(labelled):
    def epoch(batch_size, number=0, before=()):
        transform = [*before, tsp.augment()]
        loader = fl.Loader(labelled, batch_size, shuffle=True, transform=transform)
        loader.set_epoch(number)
        rows = []
        for batch in pickle.loads(pickle.dumps(loader)):
            lengths = tsp.tour_length(batch["points"], batch["tour"])
            np.testing.assert_allclose(lengths, batch["length"], rtol=1e-6)
            assert 0 <= batch["points"].values.min() <= batch["points"].values.max() <= 1
            rows += as_lists(batch["points"])
        return rows

    assert epoch(7) == epoch(40) == epoch(3, before=[unchanged])
    assert sorted(epoch(40)) != sorted(epoch(40, 1))
    assert sum(row in as_lists(labelled["points"]) for row in epoch(40)) < 15


def test_augment_draws_the_eight_symmetries_alike_and_leaves_the_globe_alone():
    points = np.tile(np.float32([0.25, 0.125]), (4000, 1, 1))
    data = fl.Dataset.from_arrays({"points": points, "metric": ["EUC_2D", "GEO"] * 2000})
    [batch] = fl.Loader(data, 4000, transform=tsp.augment(), outputs={"x": "points"})
    images, counts = np.unique(batch["x"][::2, 0], axis=0, return_counts=True)
    pairs = [[x, y] for x in (0.25, 0.75) for y in (0.125, 0.875)]
    assert images.tolist() == sorted(pairs + [pair[::-1] for pair in pairs])
    assert counts.min() > 190
    assert np.array_equal(batch["x"][1::2], points[1::2])


def test_pictures():
    figure = tsp.plot(SQUARE, [1, 2, 3, 4], [1, 3, 2, 4, 1, 0])
    assert [axes.get_title() for axes in figure.axes] == ["length 4", "length 4.8284271"]
    _, shared, own = figure.axes[1].collections
    assert (len(shared.get_segments()), len(own.get_segments())) == (2, 2)
    row = fl.Dataset.from_arrays({"metric": ["CEIL_2D"], "points": [SQUARE]})
    assert tsp.plot(row, [1, 3, 2, 4]).axes[0].get_title() == "length 6"
    assert tsp.plot(row).axes[0].get_title() == "4 cities"
    with pytest.raises(ValueError, match="add 1"):
        tsp.plot(SQUARE, [0, 1, 2, 3])
    figure = packing.plot(packing.pack([[4, 4, 2], [4, 3, 1]]))
    assert "area 40" in figure.get_suptitle()
