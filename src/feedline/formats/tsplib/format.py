"""TSPLIB: one symmetric travelling-salesman instance a file."""

import errno
import os
import re
from collections.abc import Collection, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO, ClassVar

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, chunk_rows, empty_chunk
from feedline.columns.column import TEXT, Array, ColumnType, Int64Array, Ragged, blank_column
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.filewise import Filewise
from feedline.formats.tsplib.distances import METRICS
from feedline.formats.tsplib.sections import Document, Section
from feedline.formats.tsplib.writer import write_instance
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.sources.files import File, resolve
from feedline.tables.base import Table

_STEM = "{stem}"
_ORDER = ("name", "metric", "points", "distances", "tour")
_SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "TOUR_SECTION")
# For each EDGE_WEIGHT_FORMAT: whether it lists the upper triangle by rows, and the diagonal too.
# In a symmetric matrix, one triangle by columns is the other by rows.
_TRIANGLES = {
    f"{side}_{diagonal}{axis}": ((side == "UPPER") == (axis == "ROW"), bool(diagonal))
    for axis in ("ROW", "COL")
    for diagonal in ("", "DIAG_")
    for side in ("UPPER", "LOWER")
}


@dataclass(frozen=True, kw_only=True)
class Tsplib(Filewise):
    """The TSPLIB format, with one symmetric travelling-salesman instance a file.

    Gives a row a file: `metric`, and ragged `points` [·, 2] or `distances`, flat and int64.
    `named` adds `name`, the file's name without its endings. `tour_file` names the instance's
    `.opt.tour`, or each one's, as in "{stem}.opt.tour". It or a TOUR_SECTION gives `tour`, from 1.
    A line longer than `max_line_bytes` is refused.
    """

    name: ClassVar[str] = "tsplib"

    tour_file: str | os.PathLike[str] | None = None
    named: bool = False
    max_line_bytes: int = 64 << 20

    def __post_init__(self) -> None:
        limit = whole_number("max_line_bytes", self.max_line_bytes, least=1, most=2**62)
        self._set("max_line_bytes", limit)
        self._check_path("tour_file")
        self._check_flags("named")

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        if self.tour_file is not None and _STEM not in str(self.tour_file) and len(files) > 1:
            raise WrongArgument(
                f"tour_file is the tour of one instance, but {len(files)} are read. For each one's "
                'own, pass tour_file="{stem}.opt.tour".'
            )
        return super()._scan(files, options, after)

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        try:
            document = Document(file, options, self.max_line_bytes)
            if not document.blank:
                yield Piece(self._instance(document, file, options), file.name)
        except FormatError as error:
            if not options.skip_errors:
                raise
            texts = dict.fromkeys(["name"] * self.named + ["metric"], ColumnType(TEXT, ()))
            yield Piece(empty_chunk(texts), file.name, [error])

    def _instance(self, document: Document, file: File, options: ScanOptions) -> Chunk:
        _check_problem(document)
        metric = _choice(document, "EDGE_WEIGHT_TYPE", METRICS)
        cities = _dimension(document)
        texts = {"name": _stem(file), "metric": metric} if self.named else {"metric": metric}
        chunk = {name: pa.array([text], pa.large_string()) for name, text in texts.items()}
        if metric == "EXPLICIT":
            chunk["distances"] = _one_row(_matrix(document, cities).reshape(-1))
        else:
            chunk["points"] = _one_row(_points(document, cities))
        if tour_file := self._tour_file_of(file):
            options = replace(options, advance=lambda count: None)
            document = Document(resolve(tour_file)[0], options, self.max_line_bytes)
        if tour_file or "TOUR_SECTION" in document.sections:
            chunk["tour"] = _one_row(_tour(document, cities))
        return chunk

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        both = {**so_far, **found}
        return {name: both[name] for name in _ORDER if name in both}

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        rows = chunk_rows(chunk)
        return {name: chunk.get(name, blank_column(kind, rows)) for name, kind in schema.items()}

    def _side_files(self, files: Sequence[File]) -> list[str]:
        found = list(dict.fromkeys(filter(None, map(self._tour_file_of, files))))
        if self.tour_file is not None and files and not found:
            reason = "No instance has its tour file, which must not be inside an archive"
            raise FileNotFoundError(errno.ENOENT, reason, self._tour_path(files[0]))
        return found

    def _tour_path(self, file: File) -> str:
        """The path of an instance's tour. A pattern without a folder looks beside the instance."""
        pattern = os.fspath(self.tour_file or "")
        if _STEM in pattern and "/" not in pattern:
            return os.path.join(os.path.dirname(file.name), pattern.replace(_STEM, _stem(file)))
        return pattern.replace(_STEM, _stem(file))

    def _tour_file_of(self, file: File) -> str | None:
        """An instance's tour file, or None. TSPLIB publishes tours for only some instances."""
        path = self._tour_path(file)
        with suppress(FileNotFoundError):
            if _STEM not in str(self.tour_file) or resolve(path):
                return path or None
        return None

    def _write(self, table: Table, out: BinaryIO) -> None:
        if _STEM in str(self.tour_file):
            raise WrongArgument("to write a tour, name its file without {stem}")
        write_instance(table, out, self.tour_file)


def _stem(file: File) -> str:
    name = re.split(r"/|::", file.name)[-1]
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", name, flags=re.I))[0]


def _one_row(values: Array) -> Ragged:
    return Ragged(values, np.array([0, len(values)], np.int64))


def _check_problem(document: Document) -> None:
    kind, line = document.settings.get("TYPE", ("TSP", None))
    if kind == "TOUR" or (line is None and list(document.sections) == ["TOUR_SECTION"]):
        raise document.error(
            "this is a tour, not an instance. Pass it as fl.Tsplib(tour_file=...), and read a "
            'folder as "*.tsp".',
            line,
        )
    if kind not in ("TSP", "STSP", "ATSP"):
        raise document.error(f'TYPE must be TSP or ATSP, not "{kind}"', line)
    for name, section in document.sections.items():
        if name not in _SECTIONS:
            raise document.error(f"{name} makes this more than a plain TSP", section.line)


def _choice(document: Document, keyword: str, choices: Collection[str]) -> str:
    word, line = document.settings.get(keyword, (None, None))
    if word is None or word not in choices:
        found = "it is missing" if word is None else f'it is "{word}"'
        raise document.error(f"{keyword} must be one of {', '.join(choices)}, but {found}", line)
    return word


def _dimension(document: Document) -> int:
    word, line = document.settings.get("DIMENSION", ("", None))
    if not (word.isdigit() and len(word) < 19 and int(word)):
        raise document.error(f'DIMENSION must be the number of cities, but it is "{word}"', line)
    return int(word)


def _section(document: Document, name: str) -> Section:
    if name not in document.sections:
        raise document.error(f"{name} is missing")
    return document.sections[name]


def _numbers(document: Document, name: str, count: int, cities: int) -> Array:
    """A section's numbers, which must be `count`. So a false DIMENSION allocates nothing."""
    section = _section(document, name)
    if len(numbers := section.numbers()) != count:
        raise document.error(
            f"{name} holds {len(numbers)} numbers, but DIMENSION {cities} calls for {count}",
            section.line,
        )
    return numbers


def _points(document: Document, cities: int) -> Array:
    rows = _numbers(document, "NODE_COORD_SECTION", 3 * cities, cities).reshape(cities, 3)
    first = 0 if rows[:, 0].min() == 0 else 1
    _check_each_once(document, "NODE_COORD_SECTION", rows[:, 0], range(first, first + cities))
    return np.ascontiguousarray(rows[np.argsort(rows[:, 0]), 1:], np.float64)


def _check_each_once(document: Document, name: str, found: Array, wanted: range) -> None:
    missing = np.setdiff1d(np.arange(wanted.start, wanted.stop), found)
    if len(missing) or len(found) != len(wanted):
        fault = f"lacks city {missing[0]}" if len(missing) else f"has {len(found)} cities"
        raise document.error(
            f"{name} must hold each of the cities {wanted[0]} to {wanted[-1]} once, but {fault}",
            document.sections[name].line,
        )


def _matrix(document: Document, cities: int) -> Int64Array:
    arrangement = _choice(document, "EDGE_WEIGHT_FORMAT", ("FULL_MATRIX", *_TRIANGLES))
    upper, diagonal = _TRIANGLES.get(arrangement, (None, True))
    count = cities**2 if upper is None else cities * (cities - 1) // 2 + cities * diagonal
    numbers = _numbers(document, "EDGE_WEIGHT_SECTION", count, cities)
    line = document.sections["EDGE_WEIGHT_SECTION"].line
    if numbers.dtype.kind == "f":
        if len(odd := numbers[(numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**53)]):
            raise document.error(f"distances must be exact whole numbers, not {odd[0]}", line)
        numbers = numbers.astype(np.int64)
    if upper is None:
        matrix = numbers.reshape(cities, cities)
        directed = document.settings.get("TYPE", ("",))[0] == "ATSP"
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


def _tour(document: Document, cities: int) -> Int64Array:
    """The first tour of the section, which ends at -1."""
    numbers = _section(document, "TOUR_SECTION").numbers()
    tour = numbers[: np.append(numbers, -1).tolist().index(-1)]
    if len(tour) == cities + 1 and tour[0] == tour[-1]:
        tour = tour[:-1]
    _check_each_once(document, "TOUR_SECTION", tour, range(1, cities + 1))
    return tour.astype(np.int64)
