"""Columns: an array with one entry a row, Arrow text, or a Ragged of either."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from feedline.columns.meaning import PLAIN, Meaning

Array: TypeAlias = npt.NDArray[Any]
Int64Array: TypeAlias = npt.NDArray[np.int64]

TEXT = np.dtype(str)


class Ragged(NamedTuple):
    """A Ragged is a column whose rows differ in length, held as flat values and offsets.

    Row *i* is `values[offsets[i]:offsets[i + 1]]`. A Ragged is a named tuple, so that it unpacks
    and frameworks can move it: `len` is 2, and 0 and 1 index its two parts. An array or a list, of
    row numbers or booleans, gives a copy of those rows.

    Args:
        values: The entries of all rows: an array [entries, ...], Arrow text, or another Ragged.
        offsets: int64 [rows + 1], starting at 0.

    Examples:
        >>> tours = Ragged(np.array([1, 3, 2, 1, 2]), np.array([0, 3, 5]))
        >>> tours.lengths.tolist(), tours[[1]].values.tolist()
        ([3, 2], [1, 2])
    """

    values: Any
    offsets: Any

    @classmethod
    def from_lengths(cls, values: Any, lengths: npt.ArrayLike) -> Ragged:
        """Cut flat values into rows.

        Args:
            values: The entries of all rows, which are not copied.
            lengths: Each row's number of entries. They add up to all of `values`.

        Returns:
            The Ragged.

        Examples:
            >>> Ragged.from_lengths([1, 3, 2, 1, 2], [3, 2]).offsets.tolist()
            [0, 3, 5]
        """
        if not isinstance(values, Ragged | pa.Array):
            values = np.asarray(values)
        counts = np.asarray(lengths)
        if counts.ndim != 1 or (
            counts.size and (counts.dtype.kind not in "iu" or counts.min() < 0)
        ):
            raise ValueError("lengths must be one whole number of at least 0 a row")
        offsets = offsets_from(counts)
        if offsets[-1] != row_count(values):
            raise ValueError(
                f"the lengths add up to {offsets[-1]}, but there are {row_count(values)} values"
            )
        return cls(values, offsets)

    @property
    def lengths(self) -> Any:
        """This array [rows] has the number of entries of each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def __getitem__(self, key: Any) -> Any:
        if not (isinstance(key, list) or (isinstance(key, np.ndarray) and key.ndim)):
            return tuple.__getitem__(self, key)
        if (index := np.asarray(key)).ndim != 1:
            raise IndexError(f"rows are chosen by a flat array, not by one of shape {index.shape}")
        rows = np.arange(len(self.offsets) - 1, dtype=np.int64)[key]
        return take_column(self, rows)

    def row(self, i: int) -> Any:
        """Give the entries of one row.

        Args:
            i: The row's number. A negative one counts from the end.

        Returns:
            That part of `values`, without a copy.

        Examples:
            >>> Ragged.from_lengths([1, 3, 2, 1, 2], [3, 2]).row(-1).tolist()
            [1, 2]
        """
        rows = len(self.offsets) - 1
        if not -rows <= operator.index(i) < rows:
            raise IndexError(f"there is no row {i} among {rows}")
        i %= rows
        return slice_column(self.values, int(self.offsets[i]), int(self.offsets[i + 1]))

    def slice(self, start: int | None = None, stop: int | None = None) -> Ragged:
        """Cut each row as `row[start:stop]` does, as for a sequence's inputs and targets.

        Args:
            start: The first entry to keep. A negative one counts from the row's end.
            stop: The entry to stop before. A negative one counts from the row's end.

        Returns:
            A new Ragged with as many rows.

        Examples:
            >>> Ragged.from_lengths([1, 3, 2, 1, 2], [3, 2]).slice(None, -1).values.tolist()
            [1, 3, 1]
        """
        lengths = np.asarray(self.lengths)

        def within_rows(index: int) -> Int64Array:
            return np.maximum(lengths + index, 0) if index < 0 else np.minimum(lengths, index)

        first = within_rows(operator.index(start or 0))
        end = lengths if stop is None else within_rows(operator.index(stop))
        starts = np.asarray(self.offsets[:-1]) + first
        entries, offsets = expand_ranges(starts, np.maximum(end - first, 0))
        return Ragged(take_column(self.values, entries), offsets)


# An Array, a Ragged, or a `pyarrow.LargeStringArray` without nulls.
Column: TypeAlias = Any


@dataclass(frozen=True, slots=True)
class ColumnType:
    """The dtype and shape of one row of a column. In `shape`, None stands for a ragged axis.

    `meaning` is what the column remembers of how it was made. Arrays are plain, so two types are
    equal if their arrays are alike, whatever they mean.
    """

    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]
    meaning: Meaning = field(default=PLAIN, compare=False)

    @property
    def ragged(self) -> bool:
        return self.shape[:1] == (None,)

    @property
    def text(self) -> bool:
        return self.dtype == TEXT

    def __repr__(self) -> str:
        name = "text" if self.text else self.dtype.name
        axes = ", ".join("*" if size is None else str(size) for size in self.shape)
        return f"{name}[{axes}]" if axes else name


def type_of(column: Column) -> ColumnType:
    if isinstance(column, Ragged):
        entries = type_of(column.values)
        return ColumnType(entries.dtype, (None, *entries.shape))
    if isinstance(column, pa.Array):
        return ColumnType(TEXT, ())
    return ColumnType(column.dtype, column.shape[1:])


def row_count(column: Column) -> int:
    return len(column.offsets) - 1 if isinstance(column, Ragged) else len(column)


def row_bytes(kind: ColumnType) -> int | None:
    """The size of one row, or None where rows differ in size."""
    if kind.text or kind.ragged:
        return None
    return kind.dtype.itemsize * math.prod(size or 0 for size in kind.shape)


def flat_values(column: Column) -> Column:
    """All values of a column, whatever its axes, as a flat array or as text."""
    while isinstance(column, Ragged):
        column = column.values
    return column.reshape(-1) if isinstance(column, np.ndarray) else column


def as_ragged(column: Column) -> Ragged:
    """A ragged column as it is, or an array [rows, k, ...] as rows of k entries."""
    if isinstance(column, Ragged):
        return column
    rows, width, *inner = column.shape
    return Ragged(column.reshape(rows * width, *inner), np.arange(rows + 1, dtype=np.int64) * width)


def blank_column(kind: ColumnType, rows: int = 0) -> Column:
    """A column of zeros, empty texts or empty rows."""
    if kind.ragged:
        values = blank_column(ColumnType(kind.dtype, kind.shape[1:]))
        return Ragged(values, np.zeros(rows + 1, np.int64))
    if kind.text:
        offsets = pa.py_buffer(np.zeros(rows + 1, np.int64))  # pa.scalar would import pandas
        return pa.LargeStringArray.from_buffers(rows, offsets, pa.py_buffer(b""))
    return np.zeros((rows, *(size or 0 for size in kind.shape)), kind.dtype)


def to_numpy(array: Any) -> Array:
    """An Arrow array's numbers. Its own method imports pandas, which takes 0.3 s and 50 MB."""
    reals = pa.types.is_floating(array.type)
    if not (reals or (pa.types.is_integer(array.type) and not array.null_count)):
        return cast(Array, array.to_numpy(zero_copy_only=False))
    letter = "f" if reals else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{letter}{array.type.bit_width // 8}")
    if not len(array):
        return np.empty(0, dtype)
    (valid, content), end = array.buffers(), array.offset + len(array)
    values = np.frombuffer(content, dtype, end)[array.offset :]
    if array.null_count:
        known = np.unpackbits(np.frombuffer(valid, np.uint8), count=end, bitorder="little")
        return np.where(known[array.offset :].view(bool), values, dtype.type("nan"))
    values.flags.writeable = False
    return values


def offsets_from(lengths: npt.ArrayLike) -> Int64Array:
    counts = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def expand_ranges(starts: Int64Array, lengths: Int64Array) -> tuple[Int64Array, Int64Array]:
    """All numbers of the given ranges, one range after another, and the offsets between them."""
    offsets = offsets_from(lengths)
    numbers = np.repeat(starts - offsets[:-1], lengths)
    numbers += np.arange(len(numbers))
    return numbers, offsets


def slice_column(column: Column, start: int, stop: int) -> Column:
    """Rows `start` to `stop`, sharing their values with `column`."""
    if not isinstance(column, Ragged):
        return column[start:stop]
    offsets = column.offsets[start : stop + 1]
    first = int(offsets[0])
    values = slice_column(column.values, first, int(offsets[-1]))
    return Ragged(values, offsets - first if first else offsets)


def take_column(column: Column, rows: Int64Array) -> Column:
    """A copy of the given rows of one column in memory."""
    if isinstance(column, Ragged):
        starts = column.offsets[rows]
        entries, offsets = expand_ranges(starts, column.offsets[rows + 1] - starts)
        return Ragged(take_column(column.values, entries), offsets)
    return column.take(rows) if isinstance(column, pa.Array) else column[rows]


def join_columns(parts: list[Column]) -> Column:
    """A copy of columns of one type, one after another."""
    if isinstance(parts[0], Ragged):
        offsets = offsets_from(np.concatenate([part.lengths for part in parts]))
        return Ragged(join_columns([part.values for part in parts]), offsets)
    return pa.concat_arrays(parts) if isinstance(parts[0], pa.Array) else np.concatenate(parts)


def text_bytes(text: Column) -> Ragged:
    """The UTF-8 bytes under a text column. These offsets need not start at 0."""
    if len(text) == 0:
        return Ragged(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, offsets, characters = text.buffers()
    return Ragged(
        np.frombuffer(characters or b"", np.uint8),
        np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset),
    )


def read_only(column: Column) -> Column:
    if isinstance(column, Ragged):
        return Ragged(read_only(column.values), read_only(column.offsets))
    if isinstance(column, np.ndarray):
        column = column.view()
        column.flags.writeable = False
    return column


def offsets_fit(offsets: Int64Array, entries: int) -> bool:
    """Whether offsets never fall and stay within `entries` values."""
    return bool(offsets[0] >= 0 and offsets[-1] <= entries and (offsets[1:] >= offsets[:-1]).all())
