"""Columns as Arrow arrays and back, without a copy wherever the two layouts agree."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, share_equal_offsets
from feedline.columns.column import Column, Ragged, offsets_from


def to_arrow_array(column: Column) -> Any:
    """Ragged axes become large lists, and fixed axes lists of a fixed size."""
    if isinstance(column, Ragged):
        return pa.LargeListArray.from_arrays(*map(to_arrow_array, (column.offsets, column.values)))
    if isinstance(column, pa.Array):
        return column
    if column.ndim == 1 and column.dtype.kind in "iuf":  # pa.array would import pandas
        buffer = pa.py_buffer(np.ascontiguousarray(column))
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, buffer])
    if column.ndim == 1:
        return pa.array(column)
    rows, width, *inner = column.shape
    values = to_arrow_array(column.reshape(rows * width, *inner))
    return pa.Array.from_buffers(pa.list_(values.type, width), rows, [None], children=[values])


def to_record_batch(chunk: Chunk) -> Any:
    return pa.RecordBatch.from_pydict({name: to_arrow_array(c) for name, c in chunk.items()})


def from_arrow_array(name: str, array: Any, *, nullable: bool = False) -> Column:
    """A column from an Arrow array.

    A null is NaN, NaT, empty text or an empty row. Integers and booleans with nulls become
    float64, as they do with `nullable`, which says that another part of the column has some.
    """
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return from_arrow_array(name, array.storage, nullable=nullable)
    if types.is_dictionary(kind):
        entries = array.dictionary
        if types.is_string_view(entries.type):  # as Polars writes them; Arrow cannot take from it
            entries = entries.cast(pa.large_string())
        return from_arrow_array(name, entries.take(array.indices), nullable=nullable)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        text = array.cast(pa.large_string())
        return text.fill_null("") if text.null_count else text
    if types.is_list(kind) or types.is_large_list(kind):
        offsets = offsets_from(array.value_lengths().fill_null(0).to_numpy())
        return Ragged(from_arrow_array(name, array.flatten(), nullable=nullable), offsets)
    if types.is_fixed_size_list(kind):
        return _from_fixed_lists(name, array, nullable)
    if types.is_decimal(kind) and kind.scale <= 0:  # the ids of Spark and of many databases
        return from_arrow_array(name, _as_integers(name, array), nullable=nullable)
    if types.is_date(kind):
        array = array.cast(pa.timestamp("s"))
    elif types.is_decimal(kind) or types.is_null(kind):
        array = array.cast(pa.float64())
    elif types.is_integer(kind) or types.is_boolean(kind):
        if nullable or array.null_count:
            array = _as_exact_reals(name, array)
    elif not (types.is_floating(kind) or types.is_timestamp(kind) or types.is_duration(kind)):
        raise ValueError(
            f'column "{name}" is of the Arrow type {kind}, but a column holds numbers, times, '
            "text or lists of them. Convert it or leave it out."
        )
    return array.to_numpy(zero_copy_only=False)


def has_nulls(array: Any) -> bool:
    """Whether the innermost values of an array, or of a chunked one, hold a null."""
    if isinstance(array, pa.ChunkedArray):
        return any(map(has_nulls, array.chunks))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return has_nulls(array.flatten())
    return array.null_count > 0


def from_arrow_table(table: Any) -> list[Chunk]:
    """The chunks of an Arrow table, at least one, all of one schema."""
    names = table.column_names
    check_distinct(names)
    nullable = [has_nulls(column) for column in table.columns]
    batches = table.to_batches() or [empty_batch(table.schema)]
    return [
        share_equal_offsets(
            {
                name: from_arrow_array(name, array, nullable=nulls)
                for name, array, nulls in zip(names, batch.columns, nullable, strict=True)
            }
        )
        for batch in batches
    ]


def empty_batch(schema: Any) -> Any:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def check_distinct(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'two columns are named "{repeated[0]}". Give each its own name.')


def _as_integers(name: str, array: Any) -> Any:
    try:
        return array.cast(pa.int64())
    except pa.ArrowInvalid:
        raise ValueError(
            f'column "{name}" holds decimals too large for int64. Cast it with pyarrow, and pass '
            "the table to fl.Dataset.from_arrow."
        ) from None


def _from_fixed_lists(name: str, array: Any, nullable: bool) -> Column:
    if array.null_count:
        raise ValueError(
            f'column "{name}" has a null in place of a list of {array.type.list_size}. '
            "Fill or drop those rows."
        )
    values = from_arrow_array(name, array.flatten(), nullable=nullable)
    if isinstance(values, np.ndarray):
        return values.reshape(len(array), array.type.list_size, *values.shape[1:])
    return Ragged(values, np.arange(len(array) + 1, dtype=np.int64) * array.type.list_size)


def _as_exact_reals(name: str, array: Any) -> Any:
    try:
        return array.cast(pa.float64())
    except pa.ArrowInvalid:
        raise ValueError(
            f'column "{name}" has nulls or reals beside integers too large for float64 to hold '
            "exactly. Fill the nulls first, or read such files apart."
        ) from None
