"""Writes rows as lines of text, formatted natively on all cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import BinaryIO, NamedTuple, NoReturn

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema, chunk_bytes, chunk_rows, slice_chunk
from feedline.columns.column import Array, Int64Array, Ragged, type_of
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tables.base import Table

SLICE_BYTES = 1 << 20


class LinePart(NamedTuple):
    """One section of every written line, such as the label or the `id:value` entries.

    A cell is (text before, flat numbers, text after). Without `offsets` a row has one entry.
    `lead` replaces the text before a row's first number.
    """

    cells: list[tuple[str, Array, str]]
    offsets: Int64Array | None = None
    lead: str | None = None


class RowSlice(NamedTuple):
    """Consecutive rows to be written. Each method returns a checked column or raises ValueError."""

    chunk: Chunk
    first: int

    def numbers(self, name: str) -> Array:
        """The column as one number a row."""
        entries = self.entries(name)
        self.refuse(entries.lengths != 1, f'must have one number in "{name}"')
        return entries.values

    def integers(self, name: str) -> Array:
        """The column as one integer a row, within int64."""
        numbers = self.numbers(name)
        if numbers.dtype.kind == "f":
            self._fail(name, "integers")
        self.refuse(numbers >= 2**63, f'has a "{name}" past int64')
        return numbers

    def entries(self, name: str, width: int | None = None) -> Ragged:
        """The column as ragged rows of numbers or, with `width`, of groups of that many."""
        column = self.chunk[name]
        kind = type_of(column)
        dtype, shape = kind.dtype, kind.shape
        if dtype.kind not in "biuf" or dtype.itemsize > 8 or shape[1:] != (width,) * bool(width):
            self._fail(name, f"rows of shape [*, {width}]" if width else "numbers")
        if not isinstance(column, Ragged):
            offsets = np.arange(len(column) + 1) * (column.shape[1] if shape else 1)
            column = Ragged(column.reshape(-1, *column.shape[2:]), offsets)
        wide = np.promote_types(dtype, np.float32 if dtype.kind == "f" else np.int32)
        values = np.ascontiguousarray(column.values, np.uint64 if dtype == np.uint64 else wide)
        return Ragged(values, column.offsets)

    def ids(self, name: str) -> Ragged:
        """The column as ragged rows of integers, none of them negative."""
        entries = self.entries(name)
        if entries.values.dtype.kind == "f" and len(entries.values):
            self._fail(name, "integers")
        self.refuse(entries.values < 0, f'has a negative number in "{name}"', entries.offsets)
        return entries

    def beside(self, name: str, ids: Ragged) -> Array:
        """The column as one number for each entry of `ids`."""
        entries = self.entries(name)
        self.refuse(entries.lengths != ids.lengths, f'has not as many "{name}" as ids')
        return entries.values

    def refuse(self, wrong: Array, reason: str, offsets: Int64Array | None = None) -> None:
        """Raises for the first `wrong` row. With `offsets`, `wrong` marks entries and not rows."""
        if wrong.any():
            row = wrong.argmax()
            if offsets is not None:
                row = np.searchsorted(offsets, row, side="right") - 1
            raise ValueError(f"row {self.first + row} cannot be written: it {reason}")

    def _fail(self, name: str, wanted: str) -> NoReturn:
        raise ValueError(f'"{name}" must hold {wanted}, but is {type_of(self.chunk[name])!r}')


def check_columns(
    format: str, schema: Schema, needed: Sequence[str], optional: Sequence[str] = ()
) -> None:
    """Raises ValueError if a needed column is missing, or if one would be left out silently."""
    for name in needed:
        if name not in schema:
            raise ValueError(f'{format} needs the column "{name}". Add it with with_columns.')
    for name in schema:
        if name not in needed and name not in optional:
            raise ValueError(
                f'{format} has no place for the column "{name}". Leave it out with select.'
            )


def write_lines(
    table: Table,
    out: BinaryIO,
    parts_of: Callable[[RowSlice], list[LinePart]],
    *,
    indent: bool = False,
    mark_reals: bool = False,
    checker: Callable[[], native.Scanner] | None = None,
) -> None:
    """Write a line a row. Reals get the shortest form that is exact in their column's dtype.

    With `indent` a line may start with a blank, and with `mark_reals` a whole real is "1.0".
    A scanner from `checker` must take every line.
    """

    def text_of(rows: RowSlice) -> tuple[Array, int]:
        count = chunk_rows(rows.chunk)
        padded = native.write_lines(parts_of(rows), count, indent, mark_reals)
        for line, _, _, reason, _ in checker().scan(padded, 2**62, False)[2] if checker else ():
            raise ValueError(f"row {rows.first + line} cannot be written: {reason.decode()}")
        return padded[: -native.PADDING], count

    with (
        progress("writing", table.rows) as advance,
        closing(map_in_order(text_of, _slices(table), thread_count(None))) as texts,
    ):
        for text, count in texts:
            out.write(text.data)
            advance(count)


def _slices(table: Table) -> Iterator[RowSlice]:
    first = 0
    for chunk in table.chunks():
        rows = chunk_rows(chunk)
        step = max(1, rows * SLICE_BYTES // max(chunk_bytes(chunk), 1))
        for start in range(0, rows, step):
            yield RowSlice(slice_chunk(chunk, start, min(start + step, rows)), first + start)
        first += rows
