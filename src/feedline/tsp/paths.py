"""Stretches of labelled tours, as a Loader's transform."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, Column, ColumnType, Int64Array, Ragged
from feedline.layouts.base import Columns, numeric_type
from feedline.layouts.numeric import as_rows
from feedline.routing.inputs import as_square, instance_columns, points_in
from feedline.routing.tours import checked_tours
from feedline.runtime.arguments import whole_number
from feedline.sampling.base import BuiltInTransform, RowSeeds

SUBPATH_STREAM = int.from_bytes(b"subpath")
# Remainders of draws below this are as good as uniform.
DRAW_BOUND = 2**62


def subpaths(least: int = 4) -> BuiltInTransform:
    """Makes a Loader's transform that keeps a stretch of each "tour", as LEHD and BQ-NCO train.

    A batch draws one size, up to the cities of its smallest row, and each row draws a start. The
    draws follow the seed, the epoch and the batch's place in it, so they are the same after a
    resume.

    "points" becomes [rows, size, 2], or "distances" [rows, size, size], with the cities in the
    order that they had. "path" is int64 [rows, size]: the way through them, from 1, which `knn`
    labels as open. "tour", "length" and "proved" are left out. Other columns stay whole, also
    those with an entry for each city.

    Args:
        least: The smallest size, at least 2. A row with fewer cities is a ValueError.

    Returns:
        A transform, for `fl.Loader(transform=...)`.

    Examples:
        >>> import feedline as fl
        >>> line = {"points": [[[0, 0], [2, 0], [1, 0]]], "tour": [[1, 3, 2]]}
        >>> [batch] = fl.Loader(fl.Dataset.from_arrays(line), 1, transform=subpaths(least=3))
        >>> sorted(batch), batch["path"].shape
        (['path', 'points'], (1, 3))
    """
    return _RandomStretch(whole_number("least", least, least=2))


@dataclass(frozen=True)
class _RandomStretch(BuiltInTransform):
    """The transform that `subpaths` returns."""

    reads = ("points", "distances", "tour")
    drops = ("tour", "length", "proved")

    least: int

    def adds(self, schema: Schema) -> Schema:
        numeric_type(schema, "tour")
        shapes = {"points": (None, 2), "distances": (None, None)}
        names = shapes.keys() & instance_columns(schema)
        cut = {name: ColumnType(schema[name].dtype, shapes[name]) for name in names}
        return {**cut, "path": ColumnType(np.dtype(np.int64), (None,))}

    def __call__(self, columns: Mapping[str, Column], rng: object) -> Chunk:
        points = points_in(columns["points"]) if "points" in columns else None
        matrices = _matrices(columns["distances"]) if "distances" in columns else []
        sizes = np.array([len(m) for m in matrices]) if points is None else points.lengths
        if matrices and [len(m) for m in matrices] != sizes.tolist():
            raise ValueError(
                'subpaths needs "points" and "distances" of the same cities in each row. Keep one '
                "of the two with select."
            )
        rows = columns.rows if isinstance(columns, Columns) else np.arange(len(sizes))
        if sizes.min() < self.least:
            raise ValueError(
                f"row {rows[sizes.argmin()]} has {sizes.min()} cities, but least={self.least}. "
                "Lower least, or leave such rows out with filter."
            )
        visited = self._stretches(checked_tours("tour", columns["tour"], sizes, rows), rng)
        kept = np.sort(visited)
        result = {name: column for name, column in columns.items() if name not in self.drops}
        if points is not None:
            result["points"] = points.values[points.offsets[:-1, None] + kept]
        if matrices:
            pairs = zip(matrices, kept, strict=True)
            result["distances"] = np.stack([m[np.ix_(cities, cities)] for m, cities in pairs])
        return {**result, "path": visited.argsort().argsort() + 1}

    def _stretches(self, tours: Ragged, rng: object) -> Int64Array:
        """The cities [rows, size] of a stretch of each tour, counted from 0."""
        sizes = tours.lengths[:, None]
        drawn = np.arange(len(sizes) + 1)
        native.draw(drawn, DRAW_BOUND, _batch_key(rng))
        size = self.least + drawn[0] % (sizes.min() - self.least + 1)
        places = (drawn[1:, None] + np.arange(size)) % sizes
        return np.asarray(tours.values[tours.offsets[:-1, None] + places] - 1)


def _matrices(column: Column) -> list[Array]:
    rows = as_rows(column)
    return [np.asarray(as_square(rows.row(row))) for row in range(len(rows.lengths))]


def _batch_key(rng: object) -> int:
    """A key that follows the epoch and the batch's place in it, or else a NumPy generator."""
    seeds = getattr(rng, "row_seeds", rng)
    if isinstance(seeds, RowSeeds):
        return native.derive(native.derive(seeds.epoch.key, SUBPATH_STREAM), seeds.first_place)
    return int(cast("np.random.Generator", rng).integers(DRAW_BOUND))
