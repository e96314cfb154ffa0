import numpy as np
import pytest
from plain import as_lists
from twins.tours import SHAPES, greedy_tour, length_of, matrix_of, two_opt

import feedline as fl
from feedline import tsp


def graph_of(rows, k=5, **options):
    return fl.Dataset.from_arrays({"points": rows}).batch({"g": tsp.knn(k, **options)})["g"]


def edges_of(tour):
    return {frozenset(edge) for edge in zip(tour, np.roll(tour, 1), strict=True)}


@pytest.mark.parametrize("flow", ["target_to_source", "source_to_target"])
def test_the_greedy_tours_equal_a_plain_loop(flow):
    rng = np.random.default_rng(0)
    rows = [rng.random((n, 2)) for n in (1, 2, 3, 4, 30, 200)]
    graph = graph_of(rows, flow=flow)
    scores = rng.integers(0, 50, len(graph.edge_length))  # with ties
    tours = tsp.decode(graph, scores, two_opt=False)
    for row, points in enumerate(rows):
        own = graph.batch[graph.edge_index[0]] == row
        wanted = greedy_tour(points, *(graph.edge_index[:, own] - graph.ptr[row]), scores[own])
        assert edges_of(tours.row(row) - 1) == edges_of(wanted)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_exchange_of_two_edges_shortens_a_tour(shape):
    rng = np.random.default_rng(1)
    rows = [SHAPES[shape](rng, n) for n in (1, 2, 3, 4, 5, 13, 60, 150)]
    graph = graph_of(rows)
    scores = rng.random(len(graph.edge_length))
    greedy, improved = (as_lists(tsp.decode(graph, scores, two_opt=on)) for on in (False, True))
    for points, before, tour in zip(rows, greedy, improved, strict=True):
        matrix, order = matrix_of(points), np.array(tour) - 1
        assert length_of(matrix, tour) <= length_of(matrix, before)
        assert np.array_equal(two_opt(points, order), order)


def test_the_labels_as_scores_give_the_shortest_tours():
    data = tsp.generate(30, (5, 40), seed=0)
    graph = data.batch({"g": tsp.knn(40)})["g"]
    assert as_lists(tsp.decode(graph, graph.edge_label, two_opt=False)) == as_lists(data["tour"])
    assert not tsp.gap(data, tsp.decode(graph, graph.edge_label)).any()


@pytest.mark.frameworks
def test_tensors_that_have_gradients():
    import torch

    data = tsp.generate(4, 20, seed=0)
    [batch] = fl.Loader(data, 4, outputs={"g": tsp.knn(19)}, to="torch")
    scores = batch["g"].edge_label * torch.ones(1, requires_grad=True)
    assert as_lists(tsp.decode(batch["g"], scores)) == as_lists(data["tour"])


def test_clear_errors():
    graph = graph_of(np.random.default_rng(0).random((2, 3, 2)))
    scores = np.zeros(12)
    for arguments, message in [
        ((graph, scores[:, None]), r"shape \[12\], one for each edge, not \[12, 1\]"),
        ((graph, scores + np.nan), "NaN"),
        ((graph.edge_index, scores), "what tsp.knn gives"),
        ((graph._replace(edge_index=graph.edge_index + 1), scores), "two cities of one instance"),
        ((graph._replace(ptr=graph.ptr * 2), scores), "offsets"),
    ]:
        with pytest.raises(ValueError, match=message):
            tsp.decode(*arguments)
