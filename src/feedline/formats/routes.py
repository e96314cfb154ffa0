"""Vehicle routing with an instance a line, as ML4CO and LEHD write it."""

import math
import re
from dataclasses import asdict, dataclass
from functools import partial
from typing import BinaryIO, ClassVar

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Ragged, offsets_from
from feedline.formats.base import Format, in_order
from feedline.formats.text.driver import Start
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.formats.tsplib.columns import COLUMNS, with_absent_columns
from feedline.tables.base import Table


@dataclass(frozen=True, kw_only=True)
class Routes(LineFormat):
    """The format "routes" has an instance of vehicle routing a line, as ML4CO and LEHD write it.

    ML4CO's is `depots … points … demands … capacity … tw … service … output …`, where `tw` and
    `service` are optional and include the depot's. LEHD's has `node_flag` in place of `output`: the
    customers, and then for each a 1 if it is reached from the depot. Both give the columns of
    `feedline.vrp`. "length" is computed from the routes, whatever `cost` says.

    Args:
        dtype: The type of the reals, "float64" or "float32".
        id_dtype: The type of "routes": "int64", "int32" or "uint64".
        max_line_bytes: A longer line is refused.

    Examples:
        >>> import io, feedline as fl
        >>> data = fl.read(io.BytesIO(b"depots 0 0 points 3 4 demands 2 capacity 9 output 0 1 0"))
        >>> data["demand"].row(0).tolist(), data["routes"].row(0).tolist(), data["length"].tolist()
        ([0.0, 2.0], [1], [10.0])
    """

    name: ClassVar[str] = "routes"

    # Off in a subclass that reports invalid routes: they may then miss or repeat customers.
    _checks_routes: ClassVar[bool] = True

    # Time windows are met with little to spare, so all digits count.
    dtype: str | None = "float64"

    def _start(self, head: bytes, path: str) -> Start:
        """The dialect says whether the file has routes."""
        return Start(bool(re.search(rb"(?i)output|node_flag", head)))

    def _scanner(self, dialect: bool) -> native.Scanner:
        return native.routes_scanner(*self._types, self._checks_routes, dialect)

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        return in_order(COLUMNS, {**so_far, **found})

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        return with_absent_columns(chunk, schema)

    def _write(self, table: Table, out: BinaryIO) -> None:
        optional = ["window", "service", "routes", "length"]
        check_columns(self.name, table.schema, ["points", "demand", "capacity"], optional)
        write_lines(table, out, _parts, checker=partial(Routes()._scanner, False))


@dataclass(frozen=True, kw_only=True)
class _AnyRoutes(Routes):
    """Lines whose routes may miss or repeat customers."""

    _checks_routes: ClassVar[bool] = False


def keeping_invalid_routes(format: Format) -> Format:
    """Make a format of lines keep invalid routes, for an audit. Other formats stay as they are."""
    return _AnyRoutes(**asdict(format)) if isinstance(format, Routes) else format


def _parts(rows: RowSlice) -> list[LinePart]:
    """ML4CO's form of the rows."""
    points, demand = rows.entries("points", width=2), rows.entries("demand")
    rows.refuse(points.lengths < 2, "has no customers")
    rows.beside("demand", points)
    depots = points.offsets[:-1]
    rows.refuse(demand.values[depots] != 0, "has a demand at its depot")
    customers = points.offsets - np.arange(len(points.offsets))
    parts = [
        _part("depots", Ragged(points.values[depots], np.arange(len(depots) + 1))),
        _part(" points", Ragged(np.delete(points.values, depots, axis=0), customers)),
        _part(" demands", Ragged(np.delete(demand.values, depots), customers)),
        LinePart([(" capacity ", rows.numbers("capacity"), "")]),
    ]
    if "window" in rows.chunk:
        parts.append(_part(" tw", rows.entries("window", width=2)))
    if "service" in rows.chunk:
        parts.append(_part(" service", rows.entries("service")))
    if "routes" in rows.chunk:
        routes = rows.ids("routes")
        labelled = routes.lengths > 0
        parts.append(_part(" output 0", routes))
        parts.append(
            LinePart([(" ", np.zeros(labelled.sum(), np.int64), "")], offsets_from(labelled))
        )
    return parts


def _part(word: str, entries: Ragged) -> LinePart:
    """A word and its numbers, which a row without entries leaves out."""
    offsets = entries.offsets * math.prod(entries.values.shape[1:])
    return LinePart([(" ", entries.values.reshape(-1), "")], offsets, lead=f"{word} ")
