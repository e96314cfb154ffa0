"""The eight symmetries of the unit square, as a Loader's transform."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Column, ColumnType, Ragged
from feedline.layouts.base import numeric_type
from feedline.routing.inputs import instance_columns, points_in
from feedline.sampling.base import BuiltInTransform


def augment() -> BuiltInTransform:
    """A transform that gives each row's "points" one of the unit square's eight symmetries.

    Distances do not change, so tours and lengths stay true. In a Loader, the choice follows the
    seed, the epoch and the row's place in it. TSPLIB's GEO rows lie on a globe, and are left alone.

    >>> import feedline as fl
    >>> data = fl.Dataset.from_arrays({"points": np.full((200, 1, 2), [0.25, 0.125])})
    >>> [batch] = fl.Loader(data, 200, transform=augment())
    >>> len(np.unique(batch["points"], axis=0))
    8
    """
    return _RandomSymmetry()


class _RandomSymmetry(BuiltInTransform):
    """The transform that `augment` returns."""

    reads = ("points", "metric")

    def adds(self, schema: Schema) -> Schema:
        instance_columns({"points": (kind := numeric_type(schema, "points"))})
        return {} if kind.dtype.kind == "f" else {"points": ColumnType(np.dtype(float), kind.shape)}

    def __call__(self, columns: Mapping[str, Column], rng: Any) -> Chunk:
        given = columns["points"]
        points, offsets = cities = points_in(given)
        if getattr(seeds := getattr(rng, "row_seeds", rng), "rows", None) is None:
            drawn = rng.integers(0, 8, len(offsets) - 1)
        else:
            key, drawn = seeds.next_stream(fixed=False)
            native.draw(drawn, 8, key)
        if "metric" in columns:
            drawn[[metric == "GEO" for metric in columns["metric"].tolist()]] = 0
        choice = np.repeat(drawn.astype(np.uint8), cities.lengths)
        x, y = points.astype(points.dtype if points.dtype.kind == "f" else float, copy=False).T
        x, y = np.where(choice & 1, y, x), np.where(choice & 1, x, y)
        moved = np.stack([np.where(choice & 2, 1 - x, x), np.where(choice & 4, 1 - y, y)], axis=1)
        shaped = moved.reshape(given.shape) if hasattr(given, "shape") else Ragged(moved, offsets)
        return {**columns, "points": shaped}
