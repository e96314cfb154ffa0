"""A batch of instances as one graph of nearest neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._native import graphs as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Int64Array, Ragged
from feedline.layouts.base import BuiltInLayout, Columns, Layout, numeric_type
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.layouts.numeric import as_rows
from feedline.routing.inputs import instance_columns, points_in
from feedline.routing.tours import broken_rule, plain_tours
from feedline.runtime.arguments import whole_number

# Squares of distances must not overflow.
LARGEST_COORDINATE = 1e150


class Graph(NamedTuple):
    """The instances of a batch as one graph, numbered as PyTorch Geometric numbers a batch."""

    edge_index: Int64Array
    edge_length: Array
    edge_label: Array | None
    points: Array
    batch: Int64Array
    ptr: Int64Array


def knn(k: int) -> Layout:
    """A layout that joins each city to its `k` nearest others, or to all if there are fewer.

    Gives a named tuple. `edge_index` is int64 [2, edges]: row 0 is the city and row 1 its
    neighbour, nearest first, counted from 0 through the whole batch. `edge_length` is Euclidean.
    `edge_label` is True for an edge of "tour" in either direction, or None without that column.
    `points` is [cities, 2], `batch` each city's row, and `ptr` each row's first city and the end.

    >>> import feedline as fl
    >>> line = fl.Dataset.from_arrays({"points": [[[0.0, 0.0], [3.0, 0.0], [1.0, 0.0]]]})
    >>> graph = line.batch({"graph": knn(1)})["graph"]
    >>> graph.edge_index.tolist(), graph.edge_length.tolist()
    ([[0, 1, 2], [2, 2, 0]], [1.0, 2.0, 1.0])
    """
    return _NeighbourLayout(whole_number("k", k, least=1, most=2**31))


@dataclass(frozen=True)
class _NeighbourLayout(BuiltInLayout):
    """The layout that `knn` returns."""

    k: int

    def reads(self, schema: Schema) -> list[str]:
        instance_columns({"points": numeric_type(schema, "points")})
        return ["points", "tour"] if "tour" in schema else ["points"]

    def lay_out(self, columns: Columns) -> Graph:
        points, ptr = cities = points_in(columns["points"])
        sizes = cities.lengths
        batch = np.repeat(np.arange(len(sizes)), sizes)
        xy = np.ascontiguousarray(points, np.float64).reshape(-1)
        if not (sizes.all() and np.abs(xy).max(initial=0) <= LARGEST_COORDINATE):
            finite = (np.abs(xy) <= LARGEST_COORDINATE).reshape(-1, 2).all(1)
            faulty = np.append(batch[~finite], sizes.argmin())
            raise ValueError(
                f"knn needs points with finite coordinates, but row {columns.rows[faulty[0]]} has "
                "no points, or infinite or huge ones. Leave such rows out with filter."
            )
        edges = int((sizes * np.minimum(sizes - 1, self.k)).sum())
        if 16 * edges > MAX_OUTPUT_BYTES:
            raise too_large(f"k={self.k} is too many", (2, edges), 16 * edges, "Lower k")
        labelled = "tour" in columns
        tours = _tours(columns, cities, batch) if labelled else np.empty(0, np.int64)
        wide = points.dtype != np.float32
        ends, lengths, on_tour = native.neighbours(xy, ptr, tours, self.k, edges, wide)
        lengths = lengths.view(np.float64 if wide else np.float32)
        labels = on_tour.view(bool) if labelled else None
        return Graph(ends.reshape(2, edges), lengths, labels, points, batch, ptr)


def _tours(columns: Columns, cities: Ragged, batch: Int64Array) -> Int64Array:
    """All tours of a batch in one flat array, or an error for the first invalid one."""
    tours, sizes = plain_tours(as_rows(columns["tour"])), cities.lengths
    wrong = np.flatnonzero(tours.lengths != sizes)
    if not len(wrong):
        seen = np.zeros(len(batch), bool)
        within = (tours.values >= 1) & (tours.values <= sizes[batch])
        seen[(tours.values - 1 + cities.offsets[batch])[within]] = True
        wrong = batch[~seen]
    for row in wrong[:1]:
        rule = broken_rule(tours.row(row), sizes[row])
        raise ValueError(f'the tour of row {columns.rows[row]} {rule}. Leave it or "tour" out.')
    return tours.values
