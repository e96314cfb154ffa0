"""Transforms for a Loader that move points: into the unit square, and by its symmetries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, Schema, map_rows
from feedline.columns.column import Array, Column, ColumnType, Int64Array, Ragged, take_column
from feedline.layouts.base import Columns, numeric_type
from feedline.layouts.numeric import as_batch
from feedline.routing.inputs import UNITS, instance_columns, points_in
from feedline.runtime.arguments import boolean
from feedline.sampling.base import BuiltInTransform, with_new

SYMMETRIES = 8
# The columns that hold coordinates, and those that are measured in their unit.
PLACES = ("points", "depot")
SPANS = ("distances", "window", "service", "max_length")


def augment(*, all: bool = False) -> BuiltInTransform:
    """Makes a Loader's transform that mirrors or turns each row by a symmetry of the unit square.

    "points" move, and so does a column "depot". Distances do not change, so tours, routes and
    lengths stay true. Points outside the unit square are a ValueError: put `normalize()` first.
    TSPLIB's GEO rows lie on a globe, and are left alone.

    Args:
        all: If false, each row gets one of the eight symmetries. The choice follows the seed, the
            epoch and the row's place in it, so it is the same after a resume. If true, a batch has
            each row eight times in a row: as it is, and then under each other symmetry. Reshape a
            model's results to [rows, 8, ...] for `gap`.

    Returns:
        A transform, for `fl.Loader(transform=...)`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"points": [[[0.25, 0.125]]]})
        >>> [batch] = fl.Loader(data, 1, transform=augment(all=True))
        >>> batch["points"][:3, 0].tolist()
        [[0.25, 0.125], [0.125, 0.25], [0.75, 0.125]]
    """
    return _Symmetries(boolean("all", all))


def normalize() -> BuiltInTransform:
    """Makes a Loader's transform that moves and scales each row's "points" into the unit square.

    Both axes get one factor, so shapes stay. A column "depot" moves along, and "distances",
    "window", "service" and "max_length" are scaled. "demand" and "capacity" stay as they are.
    "metric" and "length" no longer hold and are left out, so score tours and routes on the dataset.

    Returns:
        A transform, for `fl.Loader(transform=...)`. Whole numbers become float64.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"points": [[[10, 20], [50, 30]]], "max_length": [100]})
        >>> [batch] = fl.Loader(data, 1, transform=normalize())
        >>> batch["points"][0].tolist(), batch["max_length"].tolist()
        ([[0.0, 0.0], [1.0, 0.25]], [2.5])
    """
    return _IntoUnitSquare()


@dataclass(frozen=True)
class _Symmetries(BuiltInTransform):
    """The transform that `augment` returns."""

    reads = (*PLACES, "metric")

    all: bool

    def adds(self, schema: Schema) -> Schema:
        return _real_types(schema, PLACES)

    def __call__(self, columns: Mapping[str, Column], rng: Any) -> Chunk:
        rows, result = _row_numbers(columns), {}
        if self.all:
            copied = np.repeat(np.arange(len(rows)), SYMMETRIES)
            rows = rows[copied]
            columns = Columns(map_rows(lambda one: take_column(one, copied), dict(columns)), rows)
        choices = np.arange(len(rows)) % SYMMETRIES if self.all else _drawn(rng, len(rows))
        on_globe = _has_metric(columns, "GEO", len(rows))
        for name, (points, offsets) in _places(columns).items():
            owners = np.repeat(np.arange(len(rows)), np.diff(offsets))
            if not (points.min(initial=0) >= 0 and points.max(initial=0) <= 1):
                outside = ~((points >= 0) & (points <= 1)).all(axis=1) & ~on_globe[owners]
                for entry in np.flatnonzero(outside)[:1]:
                    raise ValueError(
                        f'augment needs the unit square, but "{name}" of row {rows[owners[entry]]} '
                        f"has {tuple(points[entry].tolist())}. Put normalize() before it, as in "
                        "transform=[normalize(), augment()]."
                    )
            choice = np.where(on_globe, 0, choices).astype(np.uint8)[owners]
            x, y = points.astype(_real(points.dtype), copy=False).T
            x, y = np.where(choice & 1, y, x), np.where(choice & 1, x, y)
            moved = np.stack([np.where(choice & 2, 1 - x, x), np.where(choice & 4, 1 - y, y)], 1)
            result[name] = _shaped_like(columns[name], Ragged(moved, offsets))
        return with_new(columns, result)


class _IntoUnitSquare(BuiltInTransform):
    """The transform that `normalize` returns."""

    reads = (*PLACES, "metric")
    drops = ("metric", "length")

    def adds(self, schema: Schema) -> Schema:
        return _real_types(schema, (*PLACES, *SPANS))

    def __call__(self, columns: Mapping[str, Column], rng: Any) -> Chunk:
        rows, places = _row_numbers(columns), _places(columns)
        low, high = np.full((len(rows), 2), np.inf), np.full((len(rows), 2), -np.inf)
        for points, offsets in places.values():
            filled = np.diff(offsets) > 0
            low[filled] = np.minimum(low[filled], np.minimum.reduceat(points, offsets[:-1][filled]))
            high[filled] = np.maximum(
                high[filled], np.maximum.reduceat(points, offsets[:-1][filled])
            )
        with np.errstate(over="ignore", invalid="ignore"):
            sides = (high - low).max(axis=1)
        for row in rows[~np.isfinite(sides)][:1]:
            raise ValueError(
                f"normalize needs points with finite coordinates, but row {row} has no points, or "
                "others. Leave such rows out with filter."
            )
        sides[sides == 0] = 1
        # ATT's distances are shorter than those between its points, and its limits with them.
        spans = np.where(_has_metric(columns, "ATT", len(rows)), sides / UNITS["ATT"], sides)
        result = with_new(columns, {n: _divided(columns[n], spans) for n in SPANS if n in columns})
        for name, cities in places.items():
            shifted = Ragged(cities.values - np.repeat(low, cities.lengths, axis=0), cities.offsets)
            result[name] = _shaped_like(
                columns[name], _divided(shifted, sides, cities.values.dtype)
            )
        for name in result.keys() & self.drops:
            del result[name]
        return result


def _drawn(rng: Any, rows: int) -> Int64Array:
    """A random symmetry for each row."""
    if getattr(seeds := getattr(rng, "row_seeds", rng), "rows", None) is None:
        return rng.integers(0, SYMMETRIES, rows)
    key, drawn = seeds.next_stream(fixed=False)
    native.draw(drawn, SYMMETRIES, key)
    return drawn


def _has_metric(columns: Mapping[str, Column], metric: str, rows: int) -> Array:
    metrics = columns["metric"].tolist() if "metric" in columns else [""] * rows
    return np.array([own == metric for own in metrics], bool)


def _places(columns: Mapping[str, Column]) -> dict[str, Ragged]:
    """The columns of coordinates, each with rows [points, 2]. A lone depot is a row of one."""
    found = {"points": points_in(columns["points"])}
    if "depot" in columns:
        depot = as_batch("depot", columns["depot"])
        if isinstance(depot, Ragged) and depot.values.ndim == 1 and (depot.lengths == 2).all():
            depot = depot.values.reshape(-1, 2)
        found["depot"] = points_in(depot[:, None] if getattr(depot, "ndim", 0) == 2 else depot)
    return found


def _shaped_like(given: Column, points: Ragged) -> Column:
    if not isinstance(given, Ragged):
        return points.values.reshape(given.shape)
    is_flat = getattr(given.values, "ndim", 2) == 1
    return Ragged(points.values.reshape(-1), given.offsets) if is_flat else points


def _divided(column: Column, divisors: Array, dtype: np.dtype[Any] | None = None) -> Column:
    """Each row over its divisor, as reals of the column's `dtype`."""
    if isinstance(column, Ragged):
        values = _divided(column.values, np.repeat(divisors, column.lengths), dtype)
        return Ragged(values, column.offsets)
    return (column.T / divisors).T.astype(_real(dtype or column.dtype), order="C")


def _real(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def _real_types(schema: Schema, names: tuple[str, ...]) -> Schema:
    """The types of those columns among `names` that change from whole numbers to reals."""
    instance_columns({"points": numeric_type(schema, "points")})
    kinds = {name: numeric_type(schema, name) for name in names if name in schema}
    return {
        name: ColumnType(_real(kind.dtype), kind.shape)
        for name, kind in kinds.items()
        if kind.dtype.kind != "f"
    }


def _row_numbers(columns: Mapping[str, Column]) -> Int64Array:
    if isinstance(columns, Columns):
        return columns.rows
    return np.arange(len(points_in(columns["points"]).lengths))
