"""Keys and times of a table's rows, checked and in the form that the kernels take."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._native import views as native
from feedline.columns.column import Array, Column, ColumnType, Int64Array, text_bytes
from feedline.runtime.errors import printable
from feedline.tables.base import Table

# The kernels keep row numbers in 32 bits.
MOST_ROWS = 2**32 - 1
# Small enough for a processor's cache.
PIECE_ROWS = 1 << 16
SIGN = np.int64(-(2**63))


class KeyNumbers:
    """Numbers the keys of one column from 0, in order of first appearance, and looks keys up."""

    def __init__(self, kind: ColumnType, rows: int) -> None:
        self._unsigned = kind.dtype == np.uint64
        self._index: Any = (
            native.TextKeys() if kind.text else native.WholeKeys(max(1 << 20, 2 * rows))
        )

    def __len__(self) -> int:
        return self._index.count

    def add(self, keys: Column, name: str, numbers: Array) -> None:
        """Write the numbers of `keys`, of which none is missing, into `numbers`."""
        self._index.add(*_kernel_keys(keys, name), numbers)

    def find(self, keys: Column, name: str) -> tuple[Int64Array, int]:
        """The number of each of `keys`, or -1, and how many are absent or missing."""
        if isinstance(keys, pa.Array):
            return self._index.find(*text_bytes(keys))
        absent = None
        if keys.dtype.kind == "f":
            absent = np.isnan(keys)
            keys = np.where(absent, 0, keys)
        (wholes,) = _kernel_keys(keys, name)
        if (keys.dtype == np.uint64) != self._unsigned:  # -1 has the bits of the largest uint64
            absent = wholes < 0 if absent is None else absent | (wholes < 0)
        numbers, count = self._index.find(wholes)
        if absent is not None and absent.any():
            numbers[absent] = -1
            count = np.count_nonzero(numbers < 0)
        return numbers, count


def _kernel_keys(keys: Column, name: str) -> tuple[Array, ...]:
    if isinstance(keys, pa.Array):
        return text_bytes(keys)
    if keys.dtype.kind == "f":
        reals = keys.astype(np.float64, copy=False)
        if (wrong := (reals != np.floor(reals)) | (np.abs(reals) >= 2.0**63)).any():
            raise ValueError(
                f'keys are whole numbers of 64 bits or text, but "{name}" has {keys[wrong][0]}. '
                "Name another column, or round this one and put it back with with_columns."
            )
    return (np.ascontiguousarray(keys, np.int64),)


def missing_keys(keys: Column) -> Array:
    """Where flat `keys` are NaN or empty text."""
    if isinstance(keys, pa.Array):
        return text_bytes(keys).lengths == 0
    return np.isnan(keys) if keys.dtype.kind == "f" else np.zeros(len(keys), bool)


def key_type(table: Table, name: str, purpose: str) -> ColumnType:
    table.known([name])
    kind = table.schema[name]
    if kind.dtype.kind in "Mm":
        raise ValueError(
            f'{purpose} needs whole numbers or text, but "{name}" is {kind!r}. Add '
            f'data["{name}"].astype("int64") with with_columns, and name that column.'
        )
    return kind


def check_row_count(table: Table, purpose: str) -> None:
    if table.rows > MOST_ROWS:
        raise ValueError(
            f"{purpose} takes at most {MOST_ROWS:,} rows, not {table.rows:,}. Work on parts."
        )


def pieces_of(table: Table, name: str, purpose: str) -> Iterator[tuple[slice, Column]]:
    """A column of one value a row in small pieces, each with its rows."""
    start = 0
    for column in table.single_value_chunks(name, purpose):
        for first in range(0, len(column), PIECE_ROWS):
            piece = column[first : first + PIECE_ROWS]
            yield slice(start, start := start + len(piece)), piece


def groups_of(table: Table, name: str, purpose: str) -> Array:
    """For each row the uint32 number of its key, which must not be missing."""
    check_row_count(table, purpose)
    numbering = KeyNumbers(key_type(table, name, purpose), table.rows)
    groups = np.empty(table.rows, np.uint32)
    for rows, keys in pieces_of(table, name, purpose):
        if (missing := missing_keys(keys)).any():
            found = "empty text" if isinstance(keys, pa.Array) else "NaN"
            raise ValueError(
                f'row {rows.start + missing.argmax()} of "{name}" is {found}, and {purpose} would '
                "take all such rows for one group. Leave them out with filter, or give them keys."
            )
        numbering.add(keys, name, groups[rows])
    return groups


def time_pieces(table: Table, name: str, purpose: str) -> Iterator[tuple[slice, Array]]:
    """`pieces_of` a column of numbers or times, of which none is missing."""
    table.known([name])
    if table.schema[name].text:
        raise ValueError(
            f'{purpose} needs numbers or a datetime64, but "{name}" is text. Read it as a time '
            f'with fl.Csv(times={{"{name}": "iso"}}), or convert it and put it back with '
            "with_columns."
        )
    for rows, times in pieces_of(table, name, purpose):
        if times.dtype.kind in "fMm" and (missing := np.isnan(times)).any():
            found = "NaN" if times.dtype.kind == "f" else "NaT"
            raise ValueError(
                f'row {rows.start + missing.argmax()} of "{name}" is {found}, so {purpose} cannot '
                "tell where it belongs. Leave such rows out with filter, or fill them."
            )
        yield rows, times


def times_of(table: Table, name: str | None, purpose: str) -> Int64Array:
    """Whole numbers that compare as the column does. Without a column, there are none."""
    if name is None:
        return np.empty(0, np.int64)
    ranks = np.empty(table.rows, np.int64)
    for rows, times in time_pieces(table, name, purpose):
        if times.dtype.kind == "f":
            bits = times.astype(np.float64).view(np.int64)
            ranks[rows] = np.where(bits < 0, -(bits ^ SIGN), bits)
        elif times.dtype == np.uint64:
            ranks[rows] = times.view(np.int64) ^ SIGN
        else:
            ranks[rows] = times.view(np.int64) if times.dtype.kind in "Mm" else times
    return ranks


def never_falls(table: Table, name: str, purpose: str) -> bool:
    """Whether the data's order is that of these times."""
    last: Any = None
    for _, times in time_pieces(table, name, purpose):
        if (times[1:] < times[:-1]).any() or (last is not None and times[0] < last):
            return False
        last = times[-1]
    return True


def column_names(table: Table, given: str | Iterable[str], purpose: str) -> tuple[str, ...]:
    """An argument that is a column's name, or a list of at least one."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    if not (names := table.known(given if several else [given])):  # type: ignore[list-item]
        raise ValueError(f"{purpose} needs the name of at least one column")
    return names


def check_new_names(table: Table, names: Iterable[str], purpose: str) -> None:
    for name in names:
        if name in table.schema:
            raise ValueError(
                f'{purpose} would add "{printable(name)}", but there is such a column already. '
                "Pass another prefix=, or leave one of them out with select."
            )


def checked_prefix(prefix: object) -> str:
    if not isinstance(prefix, str):
        raise ValueError(f"prefix must be text, not {prefix!r}")
    return prefix
