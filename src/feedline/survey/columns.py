"""What one pass finds in a column: its range, and how often each value and length occurs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Ragged,
    flat_values,
    row_count,
    text_bytes,
)
from feedline.survey.counting import Frequencies, ValueCounter

# A column [rows, k] has k fields that are counted apart. A wider one is a vector or a picture.
MOST_FIELDS = 64


class Counted(NamedTuple):
    """The frequencies of a field's values or of a column's lengths, under a `title` for people."""

    title: str
    frequencies: Frequencies


class ColumnSummary:
    """The counts and the range of one column. Later rows may widen the dtype of its `kind`."""

    def __init__(self, name: str, kind: ColumnType) -> None:
        self.name, self.kind = name, kind
        width = kind.shape[0] if len(kind.shape) == 1 else None
        self._has_fields = bool(width and width <= MOST_FIELDS)
        self.counter = ValueCounter(width if width and self._has_fields else 1)
        self._extremes: Array = np.empty(0, kind.dtype)
        self.longest_row = 0 if kind.ragged else None
        self._lengths = ValueCounter() if kind.ragged or kind.text else None

    def add(self, column: Column, times: int = 1, threads: int = 1) -> None:
        """Count the rows of `column`, `times` times each."""
        values = flat_values(column)
        self.counter.add(values, times, threads)
        if self._lengths:
            lengths = (column if isinstance(column, Ragged) else text_bytes(column)).lengths
            self._lengths.add(lengths, times)
            if self.longest_row is not None:
                self.longest_row = max(self.longest_row, int(lengths.max(initial=0)))
        if len(values) and not isinstance(values, pa.Array):
            found = np.append(self._extremes, [np.fmin.reduce(values), np.fmax.reduce(values)])
            found = found[found == found]
            self._extremes = np.sort(found)[[0, -1]] if len(found) else found

    @cached_property
    def fields(self) -> list[Counted]:
        """The values of each field, or of the whole column. Nothing may be added afterwards."""
        return [
            Counted(
                f"{self.name}[{number}]" if self._has_fields else self.name,
                found._replace(values=self._in_dtype(found.values)),
            )
            for number, found in enumerate(self.counter.frequencies())
        ]

    @cached_property
    def lengths(self) -> Counted | None:
        """The lengths of ragged rows, or of texts in bytes."""
        unit = "bytes" if self.longest_row is None else "length"
        if self._lengths is None:
            return None
        return Counted(f"{self.name} ({unit})", self._lengths.frequencies()[0])

    @property
    def missing(self) -> int:
        return sum(field.frequencies.gaps for field in self.fields)

    @property
    def extremes(self) -> Array:
        """The least and the greatest value. Empty for text, and if there are only gaps."""
        return self._in_dtype(self._extremes)

    def _in_dtype(self, values: Column) -> Column:
        return values if self.kind.text else values.astype(self.kind.dtype, copy=False)


def plain_values(column: Column) -> list[object]:
    """Python values, with each real in the shortest form that its dtype reads back."""
    if isinstance(column, Ragged):
        return [plain_values(column.row(i)) for i in range(row_count(column))]
    if isinstance(column, np.ndarray) and column.dtype.kind in "fMm":
        spelled = column.astype(str)
        column = spelled.astype(np.float64) if column.dtype.kind == "f" else spelled
    return column.tolist()
