"""Users' points and matrices, and the rows of a dataset, as checked instances."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feedline._native.graphs import neighbours
from feedline._native.tsp import MOST_CITIES
from feedline.columns.chunks import Chunk, Schema, chunk_rows, describe_schema
from feedline.columns.column import Array, Column, Int64Array, Ragged, slice_column
from feedline.formats.tsplib.distances import METRICS, TENTHS, check_metric, distance_matrix
from feedline.layouts.numeric import as_batch, as_numbers, as_rows
from feedline.routing.symmetry import is_one_triangle, symmetric_but_for_rounding
from feedline.tables.base import Table

EXACT, EXPLICIT = "EXACT", "EXPLICIT"
LARGEST = 1e300
# Up to these, every sum of whole distances is exact in float64.
LARGEST_WHOLE_COORDINATE, LARGEST_WHOLE_LENGTH = 1e11, 2**53
MOST_GEO_CITIES = 5000
# The distance between points that is one step of each of these metrics.
UNITS = {"EUC_2D": 1, "CEIL_2D": 1, "ATT": math.sqrt(10), TENTHS: 0.1}


class Instances(NamedTuple):
    """A run of checked instances of one metric. For EXPLICIT, `values` is one matrix [n, n]."""

    metric: str
    values: Array  # contiguous float64 points [cities, 2], or the matrix
    offsets: Int64Array  # of cities

    @property
    def directed(self) -> bool:
        """True if a tour's length can depend on its direction."""
        return self.metric == EXPLICIT and not np.array_equal(self.values, self.values.T)


def points_in(column: Column) -> Ragged:
    """A batch of points in any form as a Ragged whose rows are [cities, 2]."""
    batch = as_batch("points", column)
    values = batch.values if isinstance(batch, Ragged) else batch
    entry = values.shape[1 if isinstance(batch, Ragged) else 2 :]
    if entry != (2,) and (values.size or values is batch):
        raise ValueError("each instance's points must have the shape [cities, 2]")
    rows = as_rows(batch)
    return Ragged(rows.values.reshape(-1, 2), rows.offsets)


def from_points(points: Ragged, metric: str = EXACT, first_row: int | None = None) -> Instances:
    """Check points. Errors count rows from `first_row`, or name no row if it is None."""
    values = np.ascontiguousarray(points.values, np.float64)
    offsets = np.ascontiguousarray(points.offsets, np.int64)
    sizes = offsets[1:] - offsets[:-1]
    for row in np.flatnonzero((sizes < 1) | (sizes > MOST_CITIES))[:1]:
        _check_size(sizes[row], _where(first_row, row))
    largest = LARGEST if metric == EXACT else LARGEST_WHOLE_COORDINATE
    for entry in np.flatnonzero(~(np.abs(values) <= largest))[:1] // 2:
        row = int(np.searchsorted(offsets, entry, "right")) - 1
        raise ValueError(
            f"{_where(first_row, row)}city {entry - offsets[row] + 1} lies at "
            f"{tuple(values[entry].tolist())}, but coordinates must be finite and within "
            f"\N{PLUS-MINUS SIGN}{largest:g}"
        )
    return Instances(metric, values, offsets)


def from_matrix(given: object, row: int | None = None) -> Instances:
    """Check a distance matrix. A row is from and a column is to; the diagonal is ignored."""
    where, matrix = _where(row, 0), as_numbers("distances", given)
    _check_size(len(matrix) if matrix.ndim else 1, where)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise ValueError(f"{where}distances must be square, not of shape {list(matrix.shape)}")
    values = np.array(matrix, np.float64, order="C")
    np.fill_diagonal(values, 0)
    largest = LARGEST if matrix.dtype.kind == "f" else (LARGEST_WHOLE_LENGTH - 1) // len(values)
    if not (values.min() >= 0 and values.max() <= largest):
        a, b = _first(~((values >= 0) & (values <= largest)))
        raise ValueError(
            f"{where}distances[{a}, {b}] is {matrix[a, b]}, but distances must be finite, from 0 "
            f"to {largest:.4g}. To forbid an edge, make it longer than any tour."
        )
    if (values != values.T).any():
        if is_one_triangle(values):
            raise ValueError(
                f"{where}distances has only zeros on one side of its diagonal. For symmetric "
                "distances pass d + d.T. If the zeros are meant, add 1 to all, which makes every "
                "tour longer by the number of cities."
            )
        if symmetric_but_for_rounding(values, matrix.dtype):
            values = (values + values.T) / 2
    return Instances(EXPLICIT, values, np.array([0, len(values)], np.int64))


def instance_columns(schema: Schema) -> list[str]:
    """The columns that say what a dataset's instances are."""
    names = [name for name in ("metric", "points", "distances") if name in schema]
    if not {"points", "distances"} & {*names}:
        raise ValueError(
            'tours need a column "points" [cities, 2] or "distances" [cities, cities], but the '
            f"data has {describe_schema(schema)}"
        )
    for name in names:
        kind = schema[name]
        numeric = kind.dtype.kind in "iuf"
        fits, wanted = {
            "metric": (kind.text and not kind.shape, "the name of a TSPLIB metric"),
            "points": (numeric and kind.shape[1:] in ((2,), (None,)), "[cities, 2] numbers"),
            "distances": (numeric and len(kind.shape) in (1, 2), "a matrix"),
        }[name]
        if not fits:
            raise ValueError(f'each row of "{name}" must be {wanted}, not {kind!r}')
    return names


def city_counts(chunk: Chunk) -> Int64Array:
    """Each row's number of cities. The rows are not checked yet, so a bad one's is a guess."""
    counts = np.zeros(chunk_rows(chunk), np.int64)
    if "points" in chunk:
        counts += as_rows(chunk["points"]).lengths
    if "distances" in chunk:
        entries = as_rows(chunk["distances"])
        flat = isinstance(entries.values, np.ndarray) and entries.values.ndim == 1
        counts = np.maximum(counts, np.sqrt(entries.lengths) if flat else entries.lengths)
    return counts.astype(np.int64)


def instances_of(table: Table) -> Iterator[tuple[int, int, Instances]]:
    """Yield a table's instances in runs, each with its first row and the row after its last."""
    stop = 0
    for chunk in table.stream(instance_columns(table.schema)):
        for instances in instances_in(chunk, stop):
            start, stop = stop, stop + len(instances.offsets) - 1
            yield start, stop, instances


def instances_in(
    chunk: Chunk, first_row: int, metrics: tuple[str, ...] = METRICS
) -> Iterator[Instances]:
    """Yield a chunk's instances: Euclidean ones at once, others one by one to bound memory."""
    if "metric" not in chunk and "distances" not in chunk:
        yield from_points(points_in(chunk["points"]), EXACT, first_row)
        return
    for row in range(chunk_rows(chunk)):
        number = first_row + row
        metric = chunk["metric"][row].as_py() if "metric" in chunk else EXPLICIT
        check_metric(metric, f"the metric of row {number}", metrics)
        name = "distances" if metric == EXPLICIT else "points"
        if name not in chunk:
            raise ValueError(f'row {number} is {metric}, which needs a column "{name}"')
        if metric == EXPLICIT:
            yield from_matrix(as_square(as_rows(chunk[name]).row(row)), number)
            continue
        points = from_points(points_in(slice_column(chunk[name], row, row + 1)), metric, number)
        if metric == "GEO":
            _check_size(len(points.values), _where(number, 0), MOST_GEO_CITIES)
            points = from_matrix(distance_matrix(metric, points.values), number)
        elif metric in UNITS:
            _check_rounding(points, _where(number, 0))
        yield points


def _check_rounding(points: Instances, where: str) -> None:
    """Refuse points that are so close together that their metric hides the distances."""
    metric, values, _ = points
    if (values == np.floor(values)).all():
        return
    places = np.unique(values.view(np.complex128)).view(np.float64)
    count = len(places) // 2
    if count < 2:
        return
    offsets, no_tour = np.array([0, count], np.int64), np.empty(0, np.int64)
    nearest = neighbours(places, offsets, no_tour, True, 1, count, True, False)[1].view(np.float64)
    hidden = UNITS[metric] / (1 if metric == TENTHS else 2)  # tenths are cut, not rounded
    if 2 * np.count_nonzero(nearest < hidden) > count:
        raise ValueError(
            f"{where}the metric {metric} rounds distances, but most cities are nearer than "
            f'{hidden:.2g} to another. If the points were scaled, leave the column "metric" out '
            "with select, for plain Euclidean distances."
        )


def as_square(entries: Column) -> Array | list[Array]:
    """One row of "distances", which may be flat or a list of lists, as the rows of a matrix."""
    if isinstance(entries, Ragged):
        return np.split(entries.values, entries.offsets[1:-1])
    side = math.isqrt(entries.size)
    return entries.reshape(side, side) if entries.shape == (side * side,) else entries


def _check_size(cities: int, where: str, most: int = MOST_CITIES) -> None:
    if not 1 <= cities <= most:
        raise ValueError(f"{where}an instance must have from 1 to {most:,} cities, not {cities:,}")


def _where(first_row: int | None, row: int) -> str:
    return "" if first_row is None else f"row {first_row + row}: "


def _first(mask: Array) -> tuple[int, int]:
    return divmod(int(mask.argmax()), len(mask))
