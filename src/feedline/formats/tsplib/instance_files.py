"""What formats share whose files each hold one instance, with its label in a file beside it."""

import errno
import os
import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, empty_chunk
from feedline.columns.column import TEXT, Array, ColumnType, Int64Array, Ragged
from feedline.formats.base import Bookmark, Piece, ScanOptions, in_order
from feedline.formats.filewise import Filewise
from feedline.formats.tsplib.columns import COLUMNS, with_absent_columns
from feedline.formats.tsplib.distances import TENTHS, real_distances
from feedline.formats.tsplib.sections import Document, numbered_lines
from feedline.formats.tsplib.solutions import read_solution
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.sources.files import File, resolve

STEM = "{stem}"
# The metrics that round the plain Euclidean distance.
ROUNDINGS = ("EUC_2D", "CEIL_2D", TENTHS)


class Instance(NamedTuple):
    """One instance: its metric, and its value of each other column. `distances` is square."""

    metric: str | None
    columns: dict[str, Array]

    @property
    def nodes(self) -> int:
        return len(self.columns["distances" if self.metric == "EXPLICIT" else "points"])

    def length_of(self, routes: Int64Array) -> float:
        """The distance along `routes`, from the depot and back to it."""
        path = np.concatenate([[0], routes, [0]])
        moves = path[:-1] != path[1:]
        starts, ends = path[:-1][moves], path[1:][moves]
        if self.metric == "EXPLICIT":
            legs = self.columns["distances"][starts, ends]
        else:
            legs = real_distances(self.metric, *self.columns["points"][[starts, ends],])
        total = float(np.cumsum([0.0, *legs])[-1])  # in order, as the kernel adds them
        return round(total, 1) if self.metric == TENTHS else total


@dataclass(frozen=True, kw_only=True)
class InstanceFiles(Filewise):
    """A format with one routing instance a file. A subclass implements `_instance`."""

    tour_file: str | os.PathLike[str] | None = None
    named: bool = False
    rounded: bool = True
    max_line_bytes: int = 64 << 20

    def __post_init__(self) -> None:
        limit = whole_number("max_line_bytes", self.max_line_bytes, least=1, most=2**62)
        self._set("max_line_bytes", limit)
        self._check_path("tour_file")
        self._check_flags("named", "rounded")

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        if self.tour_file is not None and STEM not in str(self.tour_file) and len(files) > 1:
            raise WrongArgument(
                f"tour_file is the tour of one instance, but {len(files)} are read. For each one's "
                'own, pass tour_file="{stem}.opt.tour" or "{stem}.sol".'
            )
        return super()._scan(files, options, after)

    def _instance(self, file: File, options: ScanOptions) -> Instance | None:
        """The instance in its file's own metric, or None if the file is blank."""
        raise NotImplementedError

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        try:
            if instance := self._instance(file, options):
                yield Piece(self._row(instance, file, options), file.name)
        except FormatError as error:
            if not options.skip_errors:
                raise
            names = ["name"] * self.named + ["metric"] * self.rounded
            texts = dict.fromkeys(names, ColumnType(TEXT, ()))
            yield Piece(empty_chunk(texts), file.name, [error])

    def _row(self, instance: Instance, file: File, options: ScanOptions) -> Chunk:
        if not self.rounded and instance.metric not in ROUNDINGS:
            reason = f"rounded=False is for Euclidean distances, but these are {instance.metric}"
            raise FormatError(reason, file.name)
        columns = instance.columns
        if path := self._tour_file_of(file):
            quiet = replace(options, advance=lambda count: None)
            columns = columns | self._label(instance, resolve(path)[0], quiet)
        chunk = {name: _one_row(name, values) for name, values in columns.items()}
        if self.named:
            chunk["name"] = pa.array([_stem(file)], pa.large_string())
        if self.rounded:
            chunk["metric"] = pa.array([instance.metric], pa.large_string())
        return {name: chunk[name] for name in COLUMNS if name in chunk}

    def _label(self, instance: Instance, file: File, options: ScanOptions) -> dict[str, Array]:
        """The columns that the file of an instance's tour or routes gives."""
        if "demand" not in instance.columns:
            return {"tour": tour_in(Document(file, options, self.max_line_bytes), instance.nodes)}
        lines = numbered_lines(file, options, self.max_line_bytes)
        routes, cost = read_solution(lines, file.name, instance.nodes - 1)
        exact = instance._replace(metric=None) if instance.metric in ROUNDINGS else instance
        chosen, other = (instance, exact) if self.rounded else (exact, instance)
        length = chosen.length_of(routes)
        if cost and not cost.agrees_with(length):
            advice = "Is this the solution of another instance?"
            if cost.agrees_with(other.length_of(routes)):
                advice = f"That is their length with rounded={not self.rounded}: pass that option."
            reason = f"the routes are {length:.10g} long, but the stated cost is {cost.text}"
            raise FormatError(f"{reason}. {advice}", file.name, cost.line)
        return {"routes": routes, "length": np.array(length)}

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        return in_order(COLUMNS, {**so_far, **found})

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        return with_absent_columns(chunk, schema)

    def _side_files(self, files: Sequence[File]) -> list[str]:
        found = list(dict.fromkeys(filter(None, map(self._tour_file_of, files))))
        if self.tour_file is not None and files and not found:
            reason = "No instance has its tour file, which must not be inside an archive"
            raise FileNotFoundError(errno.ENOENT, reason, self._tour_path(files[0]))
        return found

    def _tour_path(self, file: File) -> str:
        """The path of an instance's tour. A pattern without a folder looks beside the instance."""
        pattern = os.fspath(self.tour_file or "")
        if STEM in pattern and "/" not in pattern:
            return os.path.join(os.path.dirname(file.name), pattern.replace(STEM, _stem(file)))
        return pattern.replace(STEM, _stem(file))

    def _tour_file_of(self, file: File) -> str | None:
        """An instance's tour file, or None. TSPLIB publishes tours for only some instances."""
        path = self._tour_path(file)
        with suppress(FileNotFoundError):
            if STEM not in str(self.tour_file) or resolve(path):
                return path or None
        return None


def tour_in(document: Document, cities: int) -> Int64Array:
    """The first tour of the TOUR_SECTION, which ends at -1."""
    numbers = document.section("TOUR_SECTION").numbers()
    tour = numbers[: np.append(numbers, -1).tolist().index(-1)]
    if len(tour) == cities + 1 and tour[0] == tour[-1]:
        tour = tour[:-1]
    document.check_each_once("TOUR_SECTION", tour, range(1, cities + 1))
    return tour.astype(np.int64)


def _stem(file: File) -> str:
    name = re.split(r"/|::", file.name)[-1]
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", name, flags=re.I))[0]


def _one_row(name: str, values: Array) -> Ragged | Array:
    if not values.ndim:
        return values.reshape(1)
    values = np.ascontiguousarray(values.reshape(-1) if name == "distances" else values)
    return Ragged(values, np.array([0, len(values)], np.int64))
