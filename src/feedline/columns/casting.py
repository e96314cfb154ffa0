"""Columns in the types of a store that they are appended to."""

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Ragged,
    blank_column,
    type_of,
)

# Past this, float32 has fewer than three decimals, and would merge prices or times.
LARGEST_ROUNDED = 2**14


class Misfit(ValueError):
    """A value that a stored column cannot hold. It stands in `column`, at the number `row`."""

    def __init__(self, reason: str, column: str, row: int) -> None:
        super().__init__(reason)
        self.column, self.row = column, row


def cast_chunk(chunk: Chunk, schema: Schema) -> Chunk:
    """`chunk` with the types that `schema` gives to its columns. Others stay as they are.

    So do times that need a finer unit than `schema` has, since the store then takes that unit.
    """
    return {
        name: column
        if schema.get(name) in (None, type_of(column))
        else _cast(name, column, schema[name])
        for name, column in chunk.items()
    }


def _cast(name: str, column: Column, kind: ColumnType) -> Column:
    def misfit(found: object, row: int) -> Misfit:
        return Misfit(
            f'cannot append {found} to "{name}", which the store has as {kind!r}. Mend the '
            "input, or write another store.",
            name,
            row,
        )

    own, values, levels = type_of(column), column, []
    while isinstance(values, Ragged):
        levels.append(values.offsets)
        values = values.values
    if not len(values) and kind.shape[: len(levels)] == own.shape[: len(levels)]:
        cast = blank_column(ColumnType(kind.dtype, kind.shape[len(levels) :]))
    elif own.shape != kind.shape or _family(own.dtype) != _family(kind.dtype):
        raise misfit(repr(own), _row_of(_first_value(values), levels) if len(values) else 0)
    else:
        with np.errstate(all="ignore"):
            cast = cast_values(values, kind.dtype)
            changed = _changed(values, cast)
        if changed.any():
            if kind.dtype.kind in "Mm" and not np.can_cast(own.dtype, kind.dtype):
                return column
            place = tuple(np.argwhere(changed)[0])
            gap = values[place] != values[place]
            raise misfit("a missing value" if gap else values[place], _row_of(place[0], levels))
    for offsets in reversed(levels):
        cast = Ragged(cast, offsets)
    return cast


def cast_values(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """`values` as `dtype`. A time too far for a finer unit is NaT, where NumPy wraps or raises."""
    if dtype.kind in "Mm" and np.can_cast(values.dtype, dtype):
        own, finer = (f"m8[{np.datetime_data(each.str)[0]}]" for each in (values.dtype, dtype))
        farthest = (2**63 - 1) // np.ones((), own).astype(finer).view(np.int64)
        gap = np.array("NaT", values.dtype)
        values = np.where(np.abs(values.view(np.int64)) > farthest, gap, values)
    return values.astype(dtype)


def _family(dtype: np.dtype) -> str:
    return "number" if dtype.kind in "biuf" else dtype.kind


def _changed(values: Array, cast: Array) -> Array:
    changed = cast.astype(values.dtype) != values
    if values.dtype.kind in "Mm":
        return changed & ~np.isnat(values)
    if values.dtype.kind == cast.dtype.kind == "f":
        # A small value may round. A larger one must keep its digits, and a whole one its value.
        lost = changed & (np.abs(values) > 2.0 ** (np.finfo(cast.dtype).nmant + 1))
        if not lost.any() and (large := changed & (np.abs(values) > LARGEST_ROUNDED)).any():
            lost[large] = cast[large].astype(str).astype(values.dtype) != values[large]
        return lost
    return changed | ((values < 0) != (cast < 0))


def _first_value(values: Column) -> int:
    """The place of the first entry that is no gap."""
    if isinstance(values, pa.Array):
        return next((place for place, text in enumerate(values) if text.as_py()), 0)
    return int(np.argmax(values == values)) if values.ndim == 1 else 0


def _row_of(entry: int, levels: list[Array]) -> int:
    for offsets in reversed(levels):
        entry = int(np.searchsorted(offsets, entry, "right")) - 1
    return int(entry)
