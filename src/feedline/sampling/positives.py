"""The entries that negatives are drawn for, or from, as checked flat arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    row_count,
    take_column,
    type_of,
)
from feedline.tables.keys import missing_key_error, missing_keys


class Positives:
    """Every entry of the column `name`, whatever its shape, with its user from the columns `by`.

    `rows` has the number by which a message calls each row.
    """

    def __init__(
        self, columns: Mapping[str, Column], name: str, by: Sequence[str], rows: Int64Array | None
    ) -> None:
        self._rows = rows
        values, self._offsets = _flat(columns[name])
        self.ids = self._whole_numbers(values, name)
        self.users = [self._checked_users(columns[key], key, name) for key in by]
        self._one_user_a_row = all(_is_single(columns[key]) for key in by)
        if not self._one_user_a_row:
            owners = self.for_entries(np.arange(row_count(columns[name])))
            self.users = [
                take_column(users, owners) if _is_single(columns[key]) else users
                for key, users in zip(by, self.users, strict=True)
            ]

    def for_entries(self, numbers: Array) -> Array:
        """`numbers`, one for each row, repeated for the row's entries."""
        return numbers if self._offsets is None else numbers.repeat(np.diff(self._offsets))

    def for_users(self, numbers: Array) -> Array:
        """`numbers`, one for each of `users`, repeated for that user's entries."""
        return self.for_entries(numbers) if self._one_user_a_row else numbers

    def within_rows(self) -> Int64Array:
        """Each entry's number within its row, or nothing if each row is one entry."""
        if self._offsets is None:
            return np.empty(0, np.int64)
        return np.arange(len(self.ids)) - self.for_entries(self._offsets[:-1])

    def row_of(self, entry: int) -> int:
        offsets = self._offsets
        row = entry if offsets is None else np.searchsorted(offsets, entry, side="right") - 1
        return self._row_number(int(row))

    def _row_number(self, row: int) -> int:
        return int(row if self._rows is None else self._rows[row])

    def _whole_numbers(self, values: Column, name: str) -> Int64Array:
        check_ids(name, type_of(values).dtype)
        if values.dtype.kind == "f" or values.dtype == np.uint64:
            wrong = ~(np.abs(values) < np.uint64(2**63)) | (values != np.floor(values))
            if wrong.any():
                raise ValueError(
                    f"negatives needs whole numbers that int64 holds, but row "
                    f'{self.row_of(int(wrong.argmax()))} of "{name}" has {values[wrong][0]}. '
                    "Turn the column into ids with a Vocabulary of feedline.features."
                )
        return np.ascontiguousarray(values, np.int64)

    def _checked_users(self, column: Column, by: str, name: str) -> Column:
        users, offsets = _flat(column)
        if not (
            _is_single(column) or np.array_equal(np.asarray(offsets), np.asarray(self._offsets))
        ):
            raise ValueError(
                f'unseen_by needs one value a row, or one for each entry of "{name}", but "{by}" '
                f"is {type_of(column)!r}. Add such a column with with_columns."
            )
        return users

    def refuse_missing_users(self, by: Schema) -> None:
        for users, (name, kind) in zip(self.users, by.items(), strict=True):
            if (missing := missing_keys(users, kind)).any():
                at = int(missing.argmax())
                row = self._row_number(at) if self._one_user_a_row else self.row_of(at)
                raise missing_key_error(users[at], row, name, "unseen_by")


def check_ids(name: str, dtype: np.dtype[np.generic]) -> None:
    if dtype.kind not in "biuf":
        raise ValueError(
            f'negatives needs whole numbers, but "{name}" is {ColumnType(dtype, ())!r}. Turn it '
            "into ids first, with a Vocabulary or a Hash of feedline.features."
        )


def shaped_like(column: Column, drawn: Array) -> Column:
    """`drawn` [entries, ...] in the shape of `column`, with its further axes."""
    if isinstance(column, Ragged):
        return Ragged(shaped_like(column.values, drawn), column.offsets.copy())
    return drawn.reshape(*column.shape, *drawn.shape[1:])


def _is_single(column: Column) -> bool:
    offsets = _flat(column)[1]
    return offsets is None or bool((np.diff(offsets) == 1).all())


def _flat(column: Column) -> tuple[Column, Int64Array | None]:
    """All entries, and the offsets of the rows among them unless each row is one entry."""
    if isinstance(column, Ragged):
        values, inner = _flat(column.values)
        return values, np.asarray(column.offsets) if inner is None else inner[column.offsets]
    if getattr(column, "ndim", 1) == 1:
        return column, None
    return column.reshape(-1), np.arange(row_count(column) + 1) * math.prod(column.shape[1:])
