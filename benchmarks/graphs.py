"""Batches of instances as graphs of nearest neighbours, and tours from their edges."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

import feedline as fl
from benchmarks.harness import Row, race
from feedline import tsp

# The decoder's peer is the tests' oracle.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

COUNT, CITIES, K, BATCH = 512, 500, 20, 32


def _nearest_by_numpy(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An instance at a time, whose matrix stays in the cache."""
    x, y = points.T
    squares = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
    np.fill_diagonal(squares, np.inf)
    nearest = np.argpartition(squares, K, axis=1)[:, :K]
    squares = np.take_along_axis(squares, nearest, 1)
    order = squares.argsort(1)
    return np.take_along_axis(nearest, order, 1), np.sqrt(np.take_along_axis(squares, order, 1))


def _nearest_by_tree(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths, nearest = cKDTree(points).query(points, K + 1)
    return nearest[:, 1:], lengths[:, 1:].astype(np.float32)


def _layout(nearest_of):
    def graph(columns):
        points, ptr = columns["points"]
        nearest, lengths = zip(*map(nearest_of, points.reshape(-1, CITIES, 2)), strict=True)
        ends = (np.stack(nearest) + ptr[:-1, None, None]).reshape(-1, K)
        tours = columns["tour"].values.reshape(-1, CITIES) - 1 + ptr[:-1, None]
        after, before = np.empty((2, len(points), 1), np.int64)
        after[tours, 0], before[tours, 0] = np.roll(tours, -1, 1), np.roll(tours, 1, 1)
        index = np.stack([np.repeat(np.arange(len(points)), K), ends.ravel()])
        labels = ((ends == after) | (ends == before)).ravel()
        batch = np.repeat(np.arange(len(ptr) - 1), CITIES)
        return index, np.concatenate(lengths).ravel(), labels, points, batch, ptr

    return graph


def bench_knn(folder: Path) -> Iterator[Row]:
    """Every layout runs in the same Loader, on its threads."""
    tours = np.random.default_rng(0).random((COUNT, CITIES)).argsort().ravel() + 1
    points = tsp.instances(COUNT, CITIES, seed=0)["points"]
    data = fl.Dataset.from_arrays({"points": points, "tour": fl.Ragged(tours, points.offsets)})
    peers = {"NumPy": _layout(_nearest_by_numpy), "SciPy's k-d tree": _layout(_nearest_by_tree)}
    ours = data[:BATCH].batch({"g": tsp.knn(K)})["g"]
    for layout in peers.values():
        index, lengths, labels, *_ = data[:BATCH].batch({"g": layout})["g"]
        assert np.allclose(lengths, ours.edge_length, atol=1e-6)
        # Squares in float32 may order near ties differently.
        assert min((index == ours.edge_index).mean(), (labels == ours.edge_label).mean()) > 0.9999

    def epoch(layout):
        return lambda: sum(1 for _ in fl.Loader(data, BATCH, shuffle=True, outputs={"g": layout}))

    task = f"knn({K}) on batches of {BATCH} instances of {CITIES} cities"
    jobs = {name: epoch(layout) for name, layout in peers.items()}
    yield from race(task, "instances/s", COUNT, epoch(tsp.knn(K)), jobs, {"NumPy": 10})


def bench_decode(folder: Path) -> Iterator[Row]:
    """The scores favour short edges, with noise. Both sides end where no 2-opt move gains."""
    from twins.tours import greedy_tour, two_opt

    count, cities = 8, 1000
    data = tsp.instances(count, cities, seed=0)
    graph = data.batch({"g": tsp.knn(K)})["g"]
    scores = -graph.edge_length * np.random.default_rng(0).uniform(0.5, 1.5, count * cities * K)

    def by_numpy() -> list[np.ndarray]:
        rows = zip(
            graph.points.reshape(count, cities, 2).astype(float),
            *graph.edge_index.reshape(2, count, -1) % cities,
            scores.reshape(count, -1),
            strict=True,
        )
        return [two_opt(points, greedy_tour(points, *edges)) + 1 for points, *edges in rows]

    ours, peer = partial(tsp.decode, graph, scores), "greedy and 2-opt in NumPy"
    assert tsp.tour_length(data, ours()).mean() < 1.01 * tsp.tour_length(data, by_numpy()).mean()
    yield from race("decode 1,000 cities", "tours/s", count, ours, {peer: by_numpy}, {peer: 50})
