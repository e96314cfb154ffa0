"""Pointer Networks' tours and hulls: `x1 y1 ... xn yn output t1 ... tn t1`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, ClassVar

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema, chunk_rows
from feedline.columns.column import blank_column, offsets_from
from feedline.formats.base import in_order
from feedline.formats.text.driver import Start
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.runtime.arguments import one_of
from feedline.tables.base import Table


@dataclass(frozen=True, kw_only=True)
class Pointer(LineFormat):
    """The format of Pointer Networks' data has a line `x1 y1 ... xn yn output t1 ... tn t1` a row.

    It gives ragged "points" [cities, 2] and, where the file has any, a ragged "tour": cities from
    1, without the closing repeat. ML4CO's asymmetric instances, which have a matrix with one value
    down its diagonal in place of the points, give flat "distances".

    Args:
        task: With "tsp" a tour must visit every city once. "hull" reads the files of convex hulls,
            where it visits some.
        dtype: The type of the reals, "float32" or "float64".
        id_dtype: The type of "tour": "int64", "int32" or "uint64".
        max_line_bytes: A longer line is refused.

    Examples:
        >>> import io, feedline as fl
        >>> data = fl.read(io.BytesIO(b"0 0 1 0 0.5 1 output 1 3 2 1"), fl.Pointer())
        >>> data["points"].row(0).shape, data["tour"].row(0).tolist()
        ((3, 2), [1, 3, 2])
    """

    name: ClassVar[str] = "pointer"

    # Off in a subclass that reports invalid tours: a tour is then any integers.
    _checks_tours: ClassVar[bool] = True

    task: str = "tsp"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("task", self.task, ("tsp", "hull"))

    def _start(self, head: bytes, path: str) -> Start:
        """The dialect says whether the file has tours."""
        return Start(b"output" in head)

    def _scanner(self, dialect: bool) -> native.Scanner:
        tours = native.TourCheck[self.task if self._checks_tours else "unchecked"]
        return native.pointer_scanner(*self._types, tours, dialect)

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        return in_order(("points", "distances", "tour"), {**so_far, **found})

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        rows = chunk_rows(chunk)
        return {n: chunk[n] if n in chunk else blank_column(schema[n], rows) for n in schema}

    def _write(self, table: Table, out: BinaryIO) -> None:
        check_columns(self.name, table.schema, ["points"], ["tour"])
        checker = partial(replace(self, dtype="float64")._scanner, False)
        write_lines(table, out, _parts, checker=checker)


def _parts(rows: RowSlice) -> list[LinePart]:
    points = rows.entries("points", width=2)
    rows.refuse(points.lengths == 0, "has no points")
    parts = [LinePart([(" ", points.values.reshape(-1), "")], 2 * points.offsets)]
    if "tour" in rows.chunk:
        tours = rows.ids("tour")
        labelled = tours.lengths > 0
        firsts = np.ascontiguousarray(tours.values[tours.offsets[:-1][labelled]])
        parts.append(LinePart([(" ", tours.values, "")], tours.offsets, lead=" output "))
        parts.append(LinePart([(" ", firsts, "")], offsets_from(labelled)))
    return parts
