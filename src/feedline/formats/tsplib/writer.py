"""One row as an instance of TSPLIB or CVRPLIB."""

import math
import os
from typing import BinaryIO

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Ragged, offsets_from
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.formats.tsplib.columns import COLUMNS
from feedline.formats.tsplib.distances import METRICS, VEHICLE_METRICS, check_metric
from feedline.formats.tsplib.instance_files import Instance
from feedline.formats.tsplib.solutions import write_solution
from feedline.runtime.errors import printable
from feedline.sources.destinations import open_destination
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked

_NUMBERS_AT_ONCE = 1 << 20
_OF_TOURS = ("name", "metric", "points", "distances", "tour")
# The columns of vehicle routing that have an entry for each node: its shape, and their section.
_BY_NODE = {
    "demand": ((), "DEMAND_SECTION"),
    "window": ((2,), "TIME_WINDOW_SECTION"),
    "service": ((), "SERVICE_TIME_SECTION"),
}
TourFile = str | os.PathLike[str] | None


def write_instance(table: Table, out: BinaryIO, tour_file: TourFile, rounded: bool) -> None:
    """Write a table's one row. Routes go into `tour_file`, and a tour there or into a section."""
    if table.rows != 1:
        raise ValueError(
            f"a TSPLIB file holds one instance, but the data has {table.rows} rows. "
            "Write data[i : i + 1] to a file for each."
        )
    row = next(table.chunks())
    has_vehicles = "demand" in row
    known = [name for name in COLUMNS if name != "tour"] if has_vehicles else _OF_TOURS
    check_columns("tsplib", table.schema, ["capacity"] * has_vehicles, known)
    metric = _metric(table, rounded)
    used, unused = ("distances", "points") if metric == "EXPLICIT" else ("points", "distances")
    instance = Instance(metric, {used: _matrix(row) if metric == "EXPLICIT" else _points(row)})
    if _has(row, unused):
        raise ValueError(f'{metric} has no place for "{unused}". Leave it out with select.')
    (_write_vehicles if has_vehicles else _write_tours)(out, row, instance, tour_file)


def _metric(table: Table, rounded: bool) -> str | None:
    if "distances" in table.schema and "metric" not in table.schema:
        return "EXPLICIT"
    if not rounded:
        if "metric" in table.schema:
            raise ValueError('rounded=False is for rows without a "metric"')
        return None
    if "metric" not in table.schema or not table.schema["metric"].text:
        raise ValueError(
            'TSPLIB needs the text column "metric", as from with_columns(metric=["EUC_2D"]). Its '
            "distances are whole numbers, so scale points of the unit square up first. Or write "
            "and read the file with fl.Tsplib(rounded=False)."
        )
    metric: str = table.column("metric")[0].as_py()
    check_metric(metric, "metric", VEHICLE_METRICS if "demand" in table.schema else METRICS)
    return metric


def _write_tours(out: BinaryIO, row: Chunk, instance: Instance, tour_file: TourFile) -> None:
    cities = instance.nodes
    tour = _entries(row, "tour") if "tour" in row or tour_file else np.empty(0)
    if (len(tour) or tour_file) and not np.array_equal(np.sort(tour), np.arange(cities) + 1):
        raise ValueError(f'"tour" must hold each of the cities 1 to {cities} once')
    _write_start(out, row, instance, "ATSP" if _is_directed(instance) else "TSP", {})
    if tour_file:
        with open_destination(tour_file) as beside:
            beside.write(f"NAME : tsp{cities}.tour\nTYPE : TOUR\nDIMENSION : {cities}\n".encode())
            _write_end(beside, tour)
    _write_end(out, tour[:0] if tour_file else tour)


def _write_vehicles(out: BinaryIO, row: Chunk, instance: Instance, tour_file: TourFile) -> None:
    nodes, sections = instance.nodes, {}
    for name, (shape, section) in _BY_NODE.items():
        if name == "demand" or _has(row, name):
            sections[section] = values = _entries(row, name).astype(np.float64)
            if values.shape != (nodes, *shape) or not np.isfinite(values).all():
                raise ValueError(f'"{name}" must be finite, and of the shape {[nodes, *shape]}')
    settings = {"CAPACITY": _amount(row, "capacity")}
    if "max_length" in row and row["max_length"][0] != np.inf:
        settings["DISTANCE"] = _amount(row, "max_length")
    routes = _routes(row, nodes) if tour_file else None
    if routes is None and _has(row, "routes"):
        raise ValueError(
            'routes go into a file of their own. Pass fl.Tsplib(tour_file="NAME.sol"), or leave '
            '"routes" out with select.'
        )
    _write_start(out, row, instance, "CVRPTW" if _has(row, "window") else "CVRP", settings)
    for section, values in sections.items():
        _write_by_node(out, section, values)
    out.write(b"DEPOT_SECTION\n1\n-1\nEOF\n")
    if tour_file and routes is not None:
        with open_destination(tour_file) as beside:
            write_solution(beside, routes, instance.length_of(routes))


def _write_start(
    out: BinaryIO, row: Chunk, instance: Instance, kind: str, settings: dict[str, str]
) -> None:
    """Write the settings, and the points or the matrix."""
    nodes = instance.nodes
    name = printable(str(row["name"].tolist()[0])) if "name" in row else f"{kind.lower()}{nodes}"
    usual = {"NAME": name, "TYPE": kind, "DIMENSION": nodes}
    for keyword, value in (
        usual | settings | {"EDGE_WEIGHT_TYPE": instance.metric or "EUC_2D"}
    ).items():
        out.write(f"{keyword} : {value}\n".encode())
    if instance.metric != "EXPLICIT":
        _write_by_node(out, "NODE_COORD_SECTION", instance.columns["points"])
        return
    matrix, full = instance.columns["distances"], _is_directed(instance)
    arrangement = "FULL_MATRIX" if full else "LOWER_DIAG_ROW"
    out.write(f"EDGE_WEIGHT_FORMAT : {arrangement}\nEDGE_WEIGHT_SECTION\n".encode())
    lengths = np.full(nodes, nodes) if full else np.arange(nodes) + 1
    step = max(_NUMBERS_AT_ONCE // nodes, 1)
    for part in (slice(first, first + step) for first in range(0, nodes, step)):
        listed = np.arange(nodes) < lengths[part, None]
        _write_rows(out, Ragged(matrix[part][listed], offsets_from(lengths[part])))


def _is_directed(instance: Instance) -> bool:
    matrix = instance.columns.get("distances")
    return matrix is not None and not np.array_equal(matrix, matrix.T)


def _write_by_node(out: BinaryIO, section: str, values: Array) -> None:
    out.write(f"{section}\n".encode())
    _write_rows(out, np.arange(len(values)) + 1, values)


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


def _has(row: Chunk, name: str) -> bool:
    return name in row and bool(_entries(row, name).size)


def _amount(row: Chunk, name: str) -> str:
    (number,) = RowSlice(row, 0).numbers(name)
    if not 0 < number < np.inf:
        raise ValueError(f'"{name}" must be a finite number above 0, not {number}')
    return np.format_float_positional(float(number), trim="-")


def _routes(row: Chunk, nodes: int) -> Array:
    routes = _entries(row, "routes")
    if not np.array_equal(np.sort(routes[routes != 0]), np.arange(1, nodes)):
        raise ValueError(f'"routes" must hold each of the customers 1 to {nodes - 1} once')
    return routes.astype(np.int64)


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
        if whole and not matrix.diagonal().any():
            return matrix
    raise ValueError('"distances" must be a square matrix of integers, with a diagonal of 0')


def _write_rows(out: BinaryIO, *columns: Array | Ragged) -> None:
    def parts(rows: RowSlice) -> list[LinePart]:
        entries = map(rows.entries, rows.chunk)
        return [LinePart([(" ", values, "")], offsets) for values, offsets in entries]

    write_lines(Chunked([{str(place): c for place, c in enumerate(columns)}]), out, parts)
