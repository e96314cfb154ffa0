"""One row as a TSPLIB instance."""

import math
import os
from typing import BinaryIO

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Ragged, offsets_from
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.formats.tsplib.distances import check_metric
from feedline.runtime.errors import printable
from feedline.sources.destinations import open_destination
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked

_NUMBERS_AT_ONCE = 1 << 20


def write_instance(table: Table, out: BinaryIO, tour_file: str | os.PathLike[str] | None) -> None:
    """Write a table's one row. Its tour goes into `tour_file`, or else into a TOUR_SECTION."""
    if table.rows != 1:
        raise ValueError(
            f"a TSPLIB file holds one instance, but the data has {table.rows} rows. "
            "Write data[i : i + 1] to a file for each."
        )
    row = next(table.chunks())
    if "metric" not in row or not table.schema["metric"].text:
        raise ValueError(
            'TSPLIB needs the text column "metric", as from with_columns(metric=["EUC_2D"]). Its '
            "distances are whole numbers, so scale points of the unit square up first."
        )
    check_columns("tsplib", table.schema, ["metric"], ["name", "points", "distances", "tour"])
    check_metric(metric := row["metric"][0].as_py(), "metric")
    cities = _matrix(row) if metric == "EXPLICIT" else _points(row)
    unused = "points" if metric == "EXPLICIT" else "distances"
    if unused in row and _entries(row, unused).size:
        raise ValueError(f'{metric} has no place for "{unused}". Leave it out with select.')
    tour = _entries(row, "tour") if "tour" in row or tour_file else np.empty(0)
    if (len(tour) or tour_file) and not np.array_equal(np.sort(tour), np.arange(len(cities)) + 1):
        raise ValueError(f'"tour" must hold each of the cities 1 to {len(cities)} once')

    size = f"DIMENSION : {len(cities)}\n"
    name = printable(str(row["name"].tolist()[0])) if "name" in row else f"tsp{len(cities)}"
    out.write(f"NAME : {name}\nTYPE : TSP\n{size}EDGE_WEIGHT_TYPE : {metric}\n".encode())
    if metric == "EXPLICIT":
        out.write(b"EDGE_WEIGHT_FORMAT : LOWER_DIAG_ROW\nEDGE_WEIGHT_SECTION\n")
        step = max(_NUMBERS_AT_ONCE // len(cities), 1)
        for first in range(0, len(cities), step):
            lengths = np.arange(first, min(first + step, len(cities))) + 1
            listed = np.arange(len(cities)) < lengths[:, None]
            _write_rows(out, Ragged(cities[first : first + step][listed], offsets_from(lengths)))
    else:
        out.write(b"NODE_COORD_SECTION\n")
        _write_rows(out, np.arange(len(cities)) + 1, cities)
    if tour_file:
        with open_destination(tour_file) as beside:
            beside.write(f"NAME : tsp{len(cities)}.tour\nTYPE : TOUR\n{size}".encode())
            _write_end(beside, tour)
    _write_end(out, tour[:0] if tour_file else tour)


def _write_end(out: BinaryIO, tour: Array) -> None:
    if len(tour):
        out.write(b"TOUR_SECTION\n")
        _write_rows(out, np.append(tour.astype(np.int64), -1))
    out.write(b"EOF\n")


def _entries(row: Chunk, name: str) -> Array:
    values = row[name].values if isinstance(row.get(name), Ragged) else row.get(name, [None])[0]
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "iuf"):
        raise ValueError(f'this TSPLIB instance needs a column "{name}" with a list of numbers')
    return values


def _points(row: Chunk) -> Array:
    points = _entries(row, "points")
    if points.shape[1:] != (2,) or not len(points) or not np.isfinite(points).all():
        raise ValueError('"points" must hold at least one city, of two finite coordinates')
    return points.astype(np.float64)


def _matrix(row: Chunk) -> Array:
    numbers = _entries(row, "distances")
    cities = math.isqrt(numbers.size)
    if cities and cities**2 == numbers.size:
        with np.errstate(invalid="ignore"):
            matrix = numbers.astype(np.int64).reshape(cities, cities)
        whole = np.array_equal(matrix.reshape(numbers.shape), numbers)
        if whole and np.array_equal(matrix, matrix.T) and not matrix.diagonal().any():
            return matrix
    raise ValueError('"distances" must be a symmetric matrix of integers, with a diagonal of 0')


def _write_rows(out: BinaryIO, *columns: Array | Ragged) -> None:
    def parts(rows: RowSlice) -> list[LinePart]:
        entries = map(rows.entries, rows.chunk)
        return [LinePart([(" ", values, "")], offsets) for values, offsets in entries]

    write_lines(Chunked([{str(place): c for place, c in enumerate(columns)}]), out, parts)
