"""A batch's ids and values in the one form that the kernels take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._native import layouts as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Column, Int64Array, Ragged
from feedline.layouts.base import BuiltInLayout, Columns, numeric_type
from feedline.runtime.errors import WrongArgument

MAX_WIDTH = 2**63 - 1


class Entries(NamedTuple):
    """A batch's sparse rows as flat, contiguous arrays. `values` is float32 or float64."""

    ids: Int64Array
    values: Array
    offsets: Int64Array

    def canonical(self) -> Entries:
        """These entries with each row sorted by id, and the values of a repeated id added up."""
        if native.ids_rise(self.ids, self.offsets):
            return self
        ids, values, offsets = map(np.empty_like, self)
        native.sum_repeats(*self, ids, values, offsets)
        return Entries(ids[: offsets[-1]], values[: offsets[-1]], offsets)


@dataclass(frozen=True, kw_only=True)
class SparseLayout(BuiltInLayout):
    """A layout that reads a column of ids and, optionally, a column of their values."""

    ids: str
    values: str | None

    def __post_init__(self) -> None:
        if not isinstance(self.ids, str) or not isinstance(self.values, str | None):
            raise WrongArgument(
                f"expected the names of columns, found {self.ids!r}, {self.values!r}"
            )

    def reads(self, schema: Schema) -> list[str]:
        names = [self.ids]
        if self.values is not None and (self.values != "values" or "values" in schema):
            names.append(self.values)
        for name in names:
            kind = numeric_type(schema, name)
            if len(kind.shape) > 1 or kind.dtype.kind in "Mm":
                raise ValueError(
                    f'this layout takes a list of numbers a row, but "{name}" is {kind!r}. '
                    "On grouped data, pad it: fl.pad(fl.dense(width))."
                )
        return names

    def entries(self, columns: Columns) -> Entries:
        """The batch's entries. An id that int64 does not hold, or a fraction, comes as -1."""
        ids, offsets = self._flat(columns, self.ids)
        if self.values is None or (self.values == "values" and "values" not in columns):
            return Entries(_as_int64(ids), np.ones(len(ids), np.float32), offsets)
        values, value_offsets = self._flat(columns, self.values)
        if value_offsets is not offsets and not np.array_equal(value_offsets, offsets):
            raise ValueError(
                f'"{self.ids}" and "{self.values}" differ in length in row '
                f"{columns.rows[np.argmax(np.diff(offsets) != np.diff(value_offsets))]}. Name the "
                "ids' own values with values=, or pass values=None for ones."
            )
        reals = np.ascontiguousarray(values, np.promote_types(values.dtype, np.float32))
        return Entries(_as_int64(ids), reals, offsets)

    def describe(self, columns: Columns, entry: int, noun: str = "id") -> str:
        """The start of a message about one entry, with its row and its id as written."""
        ids, offsets = self._flat(columns, self.ids)
        row = columns.rows[np.searchsorted(offsets, entry, side="right") - 1]
        return f'row {row} of "{self.ids}" has the {noun} {ids[entry]}'

    def _flat(self, columns: Columns, name: str) -> tuple[Array, Int64Array]:
        values, offsets = as_ragged(columns._column(name), len(columns.rows))
        if not isinstance(values, np.ndarray) or values.ndim != 1 or values.dtype.kind in "Mm":
            self.reads(columns._schema)
        return values, offsets


def as_ragged(column: Column, rows: int) -> tuple[Column, Int64Array]:
    """The values and offsets of any column: the rows of an array are all of one length."""
    if isinstance(column, Ragged):
        values, offsets = column.values, np.ascontiguousarray(column.offsets, np.int64)
    else:
        count, length, *inner = column.shape if getattr(column, "ndim", 1) > 1 else (len(column), 1)
        values = column.reshape(count * length, *inner) if hasattr(column, "shape") else column
        offsets = np.arange(count + 1, dtype=np.int64) * length
    if len(offsets) != rows + 1:
        raise ValueError(f"a column has {len(offsets) - 1} rows in a batch of {rows}")
    return values, offsets


def _as_int64(ids: Array) -> Int64Array:
    if ids.dtype.kind == "f":
        ids = ids.astype(np.float64)
        ids = np.where((ids == np.floor(ids)) & (np.abs(ids) < 2.0**63), ids, -1)
    elif ids.dtype.kind == "u" and ids.itemsize == 8:
        return np.maximum(ids.astype(np.int64), -1)
    return np.ascontiguousarray(ids, np.int64)
