"""Tours from the scores that a model gives to the edges of a graph."""

import numpy as np
from numpy.typing import ArrayLike

from feedline._native import graphs as native
from feedline.columns.column import Ragged
from feedline.layouts.numeric import as_numbers
from feedline.routing.graphs import Graph
from feedline.runtime.arguments import boolean
from feedline.runtime.errors import WrongArgument


def decode(graph: Graph, scores: ArrayLike, *, two_opt: bool = True) -> Ragged:
    """Turns a score for each edge of a graph, such as a model's heatmap, into tours.

    Edges are taken greedily, the highest score first and of equal ones the earlier. The paths that
    result are joined by their nearest ends. Distances are Euclidean.

    Args:
        graph: What the layout `knn` gave, as arrays or tensors.
        scores: A number for each edge, [edges], as an array or a tensor.
        two_opt: Whether stretches are then reversed until no such move shortens the tour. These
            moves may use any edge, in the graph or not.

    Returns:
        A new ragged int64 tour for each instance. Cities count from 1, as `gap` takes them.

    Examples:
        >>> import feedline as fl
        >>> from feedline import tsp
        >>> square = fl.Dataset.from_arrays({"points": [[[0, 0], [3, 4], [0, 4], [3, 0]]]})
        >>> graph = square.batch({"graph": tsp.knn(2)})["graph"]
        >>> decode(graph, -graph.edge_length).row(0).tolist()
        [1, 3, 2, 4]
    """
    if not isinstance(graph, Graph):
        raise WrongArgument(f"graph must be what tsp.knn gives, not {type(graph).__name__}")
    two_opt = boolean("two_opt", two_opt)
    starts, ends = np.ascontiguousarray(as_numbers("edge_index", graph.edge_index, "iu"), np.int64)
    given = np.ascontiguousarray(as_numbers("scores", scores, "biuf"), np.float64)
    if given.shape != starts.shape:
        raise WrongArgument(
            f"scores must have the shape [{len(starts)}], one for each edge, not "
            f"{list(given.shape)}"
        )
    points = np.ascontiguousarray(as_numbers("points", graph.points), np.float64)
    offsets = np.array(as_numbers("ptr", graph.ptr, "iu"), np.int64)
    return Ragged(native.decode(points.ravel(), offsets, starts, ends, given, two_opt), offsets)
