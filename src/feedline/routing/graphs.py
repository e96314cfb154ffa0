"""A batch of instances as one graph of nearest neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._native import graphs as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Int64Array
from feedline.layouts.base import BuiltInLayout, Columns, Layout, numeric_type
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.layouts.numeric import as_rows
from feedline.routing.inputs import LARGEST, instance_columns, points_in
from feedline.routing.routes import on_routes
from feedline.routing.tours import checked_tours
from feedline.runtime.arguments import one_of, whole_number

FLOWS = ("target_to_source", "source_to_target")


class Graph(NamedTuple):
    """The instances of a batch as one graph, numbered as PyTorch Geometric numbers a batch."""

    edge_index: Int64Array
    edge_length: Array
    edge_label: Array | None
    points: Array
    batch: Int64Array
    ptr: Int64Array


def knn(k: int, *, flow: str = "target_to_source") -> Layout:
    """Makes a layout that joins each city to its nearest others, as one graph for the batch.

    Cities count from 0 through the whole batch, as in PyTorch Geometric. The neighbours are exact
    by Euclidean distance: the nearest first, and of two equally near the lower number. An edge of
    the label whose ends are not among each other's `k` nearest is not in the graph.

    The layout gives a named tuple of new arrays:

    - `edge_index`, int64 [2, edges].
    - `edge_length` [edges]: float32 if the points are, and else float64.
    - `edge_label`, bool [edges]: whether "tour", an open "path" or "routes" has the edge, in either
      direction. It is None without such a column.
    - `points` [cities, 2].
    - `batch` [cities], each city's row, and `ptr` [rows + 1], each row's first city and the end.

    Args:
        k: The neighbours of each city. An instance with fewer gets all.
        flow: "target_to_source" has the city in row 0 of `edge_index` and its neighbour in row 1.
            "source_to_target" swaps them, as PyTorch Geometric's layers want.

    Returns:
        A layout, for `outputs`.

    Examples:
        >>> import feedline as fl
        >>> line = fl.Dataset.from_arrays({"points": [[[0.0, 0.0], [3.0, 0.0], [1.0, 0.0]]]})
        >>> graph = line.batch({"graph": knn(1)})["graph"]
        >>> graph.edge_index.tolist(), graph.edge_length.tolist()
        ([[0, 1, 2], [2, 2, 0]], [1.0, 2.0, 1.0])
    """
    return _NeighbourLayout(whole_number("k", k, least=1, most=2**31), one_of("flow", flow, FLOWS))


@dataclass(frozen=True)
class _NeighbourLayout(BuiltInLayout):
    """The layout that `knn` returns."""

    k: int
    flow: str

    def reads(self, schema: Schema) -> list[str]:
        instance_columns({"points": numeric_type(schema, "points")})
        return [name for name in ("points", "tour", "path", "routes") if name in schema]

    def lay_out(self, columns: Columns) -> Graph:
        points, ptr = cities = points_in(columns["points"])
        sizes = cities.lengths
        batch = np.repeat(np.arange(len(sizes)), sizes)
        xy = np.ascontiguousarray(points, np.float64).reshape(-1)
        if not (sizes.all() and np.abs(xy).max(initial=0) <= LARGEST):
            finite = (np.abs(xy) <= LARGEST).reshape(-1, 2).all(1)
            faulty = np.append(batch[~finite], sizes.argmin())
            raise ValueError(
                f"knn needs points with finite coordinates, but row {columns.rows[faulty[0]]} has "
                "no points, or infinite or huge ones. Leave such rows out with filter."
            )
        edges = int((sizes * np.minimum(sizes - 1, self.k)).sum())
        if 16 * edges > MAX_OUTPUT_BYTES:
            raise too_large(f"k={self.k} is too many", (2, edges), 16 * edges, "Lower k")
        label = next((name for name in ("tour", "path") if name in columns), None)
        tours = np.empty(0, np.int64)
        if label:
            tours = checked_tours(label, columns[label], sizes, columns.rows).values
        wide, inward = points.dtype != np.float32, self.flow == "source_to_target"
        ends, lengths, on_tour = native.neighbours(
            xy, ptr, tours, label == "tour", self.k, edges, wide, inward
        )
        lengths = lengths.view(np.float64 if wide else np.float32)
        labels = on_tour.view(bool) if label else None
        if "routes" in columns and not label:
            checked_tours("routes", columns["routes"], sizes - 1, columns.rows)
            labels = on_routes(ends.reshape(2, edges), as_rows(columns["routes"]), ptr)
        return Graph(ends.reshape(2, edges), lengths, labels, points, batch, ptr)
