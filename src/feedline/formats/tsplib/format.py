"""TSPLIB and CVRPLIB: one instance of tours or of vehicle routing a file."""

from dataclasses import dataclass
from typing import BinaryIO, ClassVar

import numpy as np

from feedline.columns.column import Array, Int64Array
from feedline.formats.base import ScanOptions
from feedline.formats.tsplib.distances import METRICS, VEHICLE_METRICS
from feedline.formats.tsplib.instance_files import STEM, Instance, InstanceFiles, tour_in
from feedline.formats.tsplib.sections import OTHER_LIMITS, Document, finite_numbers
from feedline.formats.tsplib.writer import write_instance
from feedline.runtime.errors import WrongArgument
from feedline.sources.files import File
from feedline.tables.base import Table

_TOUR_TYPES = ("TSP", "STSP", "ATSP")
_VEHICLE_TYPES = ("CVRP", "ACVRP", "DCVRP", "CVRPTW", "VRPTW")
_SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION")
_TOUR_SECTIONS = (*_SECTIONS, "TOUR_SECTION")
_VEHICLE_SECTIONS = (
    *_SECTIONS,
    *("DEMAND_SECTION", "DEPOT_SECTION", "TIME_WINDOW_SECTION", "SERVICE_TIME_SECTION"),
)
# For each EDGE_WEIGHT_FORMAT: whether it lists the upper triangle by rows, and the diagonal too.
# In a symmetric matrix, one triangle by columns is the other by rows.
_TRIANGLES = {
    f"{side}_{diagonal}{axis}": ((side == "UPPER") == (axis == "ROW"), bool(diagonal))
    for axis in ("ROW", "COL")
    for diagonal in ("", "DIAG_")
    for side in ("UPPER", "LOWER")
}


@dataclass(frozen=True, kw_only=True)
class Tsplib(InstanceFiles):
    """The format of TSPLIB and CVRPLIB has one instance a file: `.tsp`, `.atsp` or `.vrp`.

    A file gives one row. Its "metric" is EUC_2D, CEIL_2D, ATT or GEO beside ragged float64 "points"
    [cities, 2], in the order of the cities' numbers. Or it is EXPLICIT beside "distances": the full
    matrix [from, to], flat and int64, with 0 on its diagonal. A TOUR_SECTION gives "tour", from 1
    and not closed. A `.vrp` adds the columns of `feedline.vrp`.

    Args:
        tour_file: The instance's `.opt.tour`, which gives "tour", or its `.sol`, which gives
            "routes" and "length". "{stem}.opt.tour" finds each instance's own beside it. A pattern
            with a folder, such as "tours/{stem}.tour", is relative to the working directory. It
            does not look inside a zip archive. An instance without such a file gets an empty row.
            `fl.write` puts the tour or the routes there.
        named: Whether to add "name", the file's name without its endings.
        rounded: If false there is no "metric", so that distances are plain Euclidean ones.
        max_line_bytes: A longer line is refused.

    Examples:
        >>> import io, feedline as fl
        >>> head = b"DIMENSION: 2\\nEDGE_WEIGHT_TYPE: EUC_2D\\nNODE_COORD_SECTION\\n"
        >>> data = fl.read(io.BytesIO(head + b"1 0 0\\n2 3 4\\n"), fl.Tsplib())
        >>> data["metric"].tolist(), data["points"].row(0).tolist()
        (['EUC_2D'], [[0.0, 0.0], [3.0, 4.0]])
    """

    name: ClassVar[str] = "tsplib"

    def _instance(self, file: File, options: ScanOptions) -> Instance | None:
        document = Document(file, options, self.max_line_bytes)
        if document.blank:
            return None
        kind = _problem(document)
        has_vehicles = kind in _VEHICLE_TYPES
        metric = document.choice("EDGE_WEIGHT_TYPE", VEHICLE_METRICS if has_vehicles else METRICS)
        nodes = _dimension(document)
        if metric == "EXPLICIT":
            columns = {"distances": _matrix(document, nodes, has_vehicles or kind == "ATSP")}
        else:
            columns = {"points": document.by_node("NODE_COORD_SECTION", nodes, 2)}
        if has_vehicles:
            columns = _with_vehicles(document, nodes, columns)
        elif "TOUR_SECTION" in document.sections and not self._tour_file_of(file):
            columns["tour"] = tour_in(document, nodes)
        return Instance(metric, columns)

    def _write(self, table: Table, out: BinaryIO) -> None:
        if STEM in str(self.tour_file):
            raise WrongArgument("to write a tour, name its file without {stem}")
        write_instance(table, out, self.tour_file, self.rounded)


def _problem(document: Document) -> str:
    """The file's TYPE, which must be one that is read, and allow all of its sections."""
    usual = "CVRP" if "DEMAND_SECTION" in document.sections else "TSP"
    kind, line = document.settings.get("TYPE", (usual, None))
    if kind == "TOUR" or (line is None and list(document.sections) in ([], ["TOUR_SECTION"])):
        raise document.error(
            "this is no instance. If it is a tour or a solution, pass it as "
            'fl.Tsplib(tour_file=...), and read a folder as "*.tsp" or "*.vrp".',
            line,
        )
    if kind not in (*_TOUR_TYPES, *_VEHICLE_TYPES):
        raise document.error(f'TYPE must be TSP, ATSP, CVRP or CVRPTW, not "{kind}"', line)
    allowed = _TOUR_SECTIONS if kind in _TOUR_TYPES else _VEHICLE_SECTIONS
    further = {name: part.line for name, part in document.sections.items() if name not in allowed}
    further |= {name: s.line for name, s in document.settings.items() if name in OTHER_LIMITS}
    for name, line in further.items():
        raise document.error(f"{name} makes this more than a plain {kind}", line)
    return kind


def _dimension(document: Document) -> int:
    word, line = document.settings.get("DIMENSION", ("", None))
    if not (word.isdigit() and len(word) < 19 and int(word)):
        raise document.error(f'DIMENSION must be the number of cities, but it is "{word}"', line)
    return int(word)


def _matrix(document: Document, cities: int, directed: bool) -> Int64Array:
    arrangement = document.choice("EDGE_WEIGHT_FORMAT", ("FULL_MATRIX", *_TRIANGLES))
    upper, diagonal = _TRIANGLES.get(arrangement, (None, True))
    count = cities**2 if upper is None else cities * (cities - 1) // 2 + cities * diagonal
    numbers = document.numbers("EDGE_WEIGHT_SECTION", count, cities)
    line = document.sections["EDGE_WEIGHT_SECTION"].line
    if numbers.dtype.kind == "f":
        if len(odd := numbers[(numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**53)]):
            raise document.error(f"distances must be exact whole numbers, not {odd[0]}", line)
        numbers = numbers.astype(np.int64)
    if upper is None:
        matrix = numbers.reshape(cities, cities)
        if not directed and (unequal := matrix != matrix.T).any():
            a, b = divmod(int(unequal.argmax()), cities)
            raise document.error(
                f"the matrix is not symmetric: from city {a + 1} to {b + 1} it is {matrix[a, b]}, "
                f"and back {matrix[b, a]}. If that is meant, write TYPE : ATSP.",
                line,
            )
    else:
        lower = np.tri(cities, k=-1 if upper == diagonal else 0, dtype=bool)
        listed = ~lower if upper else lower
        matrix = np.empty((cities, cities), np.int64)
        matrix[listed] = matrix.T[listed] = numbers
    np.fill_diagonal(matrix, 0)  # some files put a large number there
    return matrix


def _with_vehicles(document: Document, nodes: int, places: dict[str, Array]) -> dict[str, Array]:
    """`places` and the columns of vehicle routing, all with the depot first."""
    depot = _depot(document, nodes)
    columns = places | {"demand": document.by_node("DEMAND_SECTION", nodes, 1)[:, 0]}
    if "TIME_WINDOW_SECTION" in document.sections:
        columns["window"] = document.by_node("TIME_WINDOW_SECTION", nodes, 2)
    if "SERVICE_TIME_SECTION" in document.sections:
        columns["service"] = document.by_node("SERVICE_TIME_SECTION", nodes, 1)[:, 0]
    elif "SERVICE_TIME" in document.settings:
        columns["service"] = _amount(document, "SERVICE_TIME") * (np.arange(nodes) != depot)
    order = np.argsort(np.arange(nodes) != depot, kind="stable")
    columns = {name: values[order] for name, values in columns.items()}
    if "distances" in columns:
        columns["distances"] = columns["distances"][:, order]
    columns["capacity"] = _amount(document, "CAPACITY")
    if "DISTANCE" in document.settings and (limit := _amount(document, "DISTANCE")):
        columns["max_length"] = limit
    return columns


def _depot(document: Document, nodes: int) -> int:
    """The depot's place among the nodes, from 0."""
    if (section := document.sections.get("DEPOT_SECTION")) is None:
        return 0
    first = document.section("DEMAND_SECTION").numbers()[::2].min(initial=1)
    listed = section.numbers()[section.numbers() != -1]
    if len(listed) != 1 or listed[0] - first not in range(nodes):
        reason = f"DEPOT_SECTION must name one of the nodes, but holds {listed[:9].tolist()}"
        raise document.error(reason, section.line)
    return int(listed[0] - first)


def _amount(document: Document, keyword: str) -> Array:
    word, line = document.settings.get(keyword, ("", None))
    numbers = finite_numbers(word.encode())
    if numbers is None or len(numbers) != 1 or numbers[0] < 0:
        found = f'it is "{word}"' if line else "it is missing"
        raise document.error(f"{keyword} must be a number such as 1200 or 2.5, but {found}", line)
    return np.array(numbers[0], np.float64)
