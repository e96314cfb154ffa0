"""Columns as Arrow arrays and back, without a copy wherever the two layouts agree."""

from collections import Counter
from collections.abc import Container, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, share_equal_offsets
from feedline.columns.column import (
    TEXT,
    Column,
    ColumnType,
    Ragged,
    blank_column,
    text_bytes,
    to_numpy,
)
from feedline.columns.meaning import NO_ZONE, Meaning, Meanings
from feedline.columns.structs import is_list, is_ragged_list, leaf_types, leaves, list_offsets

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_MOST_REPEATED_BYTES = 32 << 20

Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)


def to_arrow_array(column: Column, zone: str | None = None) -> pa.Array:
    """Ragged axes become large lists, and fixed axes lists of a fixed size."""
    if isinstance(column, Ragged):
        values = to_arrow_array(column.values, zone)
        return pa.LargeListArray.from_arrays(to_arrow_array(column.offsets), values)
    if isinstance(column, pa.Array):
        return column
    if column.ndim == 1 and column.dtype.kind in "iuf":  # pa.array would import pandas
        buffer = pa.py_buffer(np.ascontiguousarray(column))
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, buffer])
    if column.ndim == 1:
        array = pa.array(column)
        return array.view(pa.timestamp(array.type.unit, zone)) if zone else array
    rows, width, *inner = column.shape
    values = to_arrow_array(column.reshape(rows * width, *inner), zone)
    return pa.Array.from_buffers(pa.list_(values.type, width), rows, [None], children=[values])


def to_record_batch(chunk: Chunk, meanings: Meanings | None = None) -> pa.RecordBatch:
    """`chunk` as Arrow holds it. Times get the zones that `meanings` has for them."""
    zones = {name: meaning.zone for name, meaning in (meanings or {}).items()}
    arrays = {name: to_arrow_array(column, zones.get(name)) for name, column in chunk.items()}
    return pa.RecordBatch.from_pydict(arrays)


def from_arrow_array(
    name: str, array: pa.Array, *, nullable: bool = False, like: ColumnType | None = None
) -> Column:
    """A column from an Arrow array, whose memory it may share.

    A null is NaN, NaT, empty text or an empty row. Integers and booleans with nulls become
    float64, as they do with `nullable`, which says that another part of the column has some.
    Where the array holds only nulls, `like` gives the type of the column's other parts.
    """
    kind, types = array.type, pa.types
    convert = partial(from_arrow_array, name, nullable=nullable, like=like)
    if like and (types.is_null(kind) or array.null_count == len(array) > 0):
        if like.ragged or like.text or not len(array):
            return blank_column(like, len(array))
        if like.dtype.kind in "fMm" and not like.shape:
            return np.full(len(array), "nan" if like.dtype.kind == "f" else "NaT", like.dtype)
    if isinstance(kind, pa.FixedShapeTensorType):
        return _as_tensors(convert(array.storage), kind)
    if isinstance(kind, pa.BaseExtensionType):
        return convert(array.storage)
    if types.is_dictionary(kind):
        entries = array.dictionary
        if types.is_string_view(entries.type):  # as Polars writes them; Arrow cannot take from it
            entries = entries.cast(pa.large_string())
        return convert(entries.take(array.indices))
    if kind in _TEXT_TYPES:
        text = array.cast(pa.large_string())
        return text.fill_null(blank_column(ColumnType(TEXT, ()), 1)[0]) if text.null_count else text
    if is_ragged_list(kind):
        inner = like and ColumnType(like.dtype, like.shape[1:])
        return Ragged(convert(array.flatten(), like=inner), list_offsets(array))
    if types.is_fixed_size_list(kind):
        return _from_fixed_lists(name, array, nullable)
    if types.is_decimal(kind) and kind.scale <= 0:  # the ids of Spark and of many databases
        return convert(_as_integers(name, array))
    if types.is_date(kind):
        array = array.cast(pa.timestamp("s"))
    elif types.is_decimal(kind):
        return _as_nearest_reals(name, array)
    elif types.is_null(kind):
        array = array.cast(pa.float64())
    elif types.is_integer(kind) or types.is_boolean(kind):
        if nullable or array.null_count:
            array = _as_exact_reals(name, array)
    elif not (types.is_floating(kind) or types.is_timestamp(kind) or types.is_duration(kind)):
        raise ValueError(
            f'column "{name}" is of the Arrow type {kind}, but a column holds numbers, times, '
            "text or lists of them. Convert it, or give fl.read the others as columns=."
        )
    return to_numpy(array)


def arrow_meanings(arrays: Iterable[tuple[str, pa.Array]]) -> dict[str, Meaning]:
    """The zone of each of the named arrays that holds timestamps. Dates fit any zone."""
    kinds = {name: _innermost_type(array.type) for name, array in arrays}
    return {
        name: Meaning(zone=kind.tz or NO_ZONE)
        for name, kind in kinds.items()
        if pa.types.is_timestamp(kind)
    }


def _innermost_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return _innermost_type(kind.storage_type)
    nested = is_list(kind) or pa.types.is_dictionary(kind)
    return _innermost_type(kind.value_type) if nested else kind


def has_nulls(array: pa.Array) -> bool:
    """Whether the innermost values of an array hold a null."""
    if isinstance(array.type, pa.BaseExtensionType):
        return has_nulls(array.storage)
    return has_nulls(array.flatten()) if is_list(array.type) else array.null_count > 0


def from_arrow_leaves(
    arrays: Iterable[tuple[str, pa.Array]],
    like: Schema | None = None,
    nullable: Container[str] = (),
) -> Chunk:
    """A chunk from named flat arrays. `like` and `nullable` speak of the columns' other parts."""
    named = list(arrays)
    check_distinct([name for name, _ in named])
    kinds = like or {}
    return share_equal_offsets(
        {
            name: from_arrow_array(name, array, nullable=name in nullable, like=kinds.get(name))
            for name, array in named
        }
    )


def data_columns(schema: pa.Schema, kept: Container[str] = ()) -> list[str] | None:
    """The flat columns other than pandas' unnamed row numbers, or None if that is all of them."""
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    names = dict(leaf_types(schema))
    numbers = {
        name
        for name, kind in names.items()
        if name in index and name.startswith("__index_level_") and pa.types.is_integer(kind)
    }
    return [name for name in names if name in kept or name not in numbers] if numbers else None


class RangeIndex(NamedTuple):
    """A named pandas index of evenly spaced numbers, which Arrow keeps only in its metadata."""

    name: str
    values: range

    @classmethod
    def of(cls, schema: pa.Schema, stored: Schema | None = None) -> "RangeIndex | None":
        """The index that `schema` notes, unless the rows go to a store that has no such column."""
        match (schema.pandas_metadata or {}).get("index_columns"):
            case [{"name": str(name), "start": int(start), "stop": int(stop), "step": int(step)}]:
                if step and name not in schema.names and (stored is None or name in stored):
                    return cls(name, range(start, stop, step))
        return None

    def added_to(self, rows: Rows, first: int = 0) -> Rows:
        """A table or batch with this column. Its rows are the frame's from `first` on."""
        own = self.values[first : first + rows.num_rows]
        numbers = own.start + own.step * np.arange(len(own))
        return rows.append_column(self.name, to_arrow_array(numbers))


def with_range_index(table: pa.Table, index: RangeIndex | None) -> pa.Table:
    """`table` with its `index` as a column, unless it is no longer the whole frame."""
    return index.added_to(table) if index and len(index.values) == table.num_rows else table


def is_frame(source: object) -> bool:
    """Only a frame's RangeIndex is trusted: an Arrow table keeps it through a sort."""
    return hasattr(type(source), "reset_index")


def rows_that_fit(arrays: Iterable[tuple[str, pa.Array]], rows: int) -> int:
    """How many rows of such arrays to convert at once: each row copies its dictionaries' text."""
    longest = 0.0
    for _, array in arrays:
        while is_list(array.type):
            array = array.flatten()
        if pa.types.is_dictionary(array.type) and array.type.value_type in _TEXT_TYPES:
            lengths = text_bytes(array.dictionary.cast(pa.large_string())).lengths
            longest += lengths.max(initial=0) * max(len(array) / max(rows, 1), 1)
    return max(int(_MOST_REPEATED_BYTES / max(longest, 1)), 1)


def from_arrow_table(table: pa.Table) -> list[Chunk]:
    """The chunks of a user's Arrow table, at least one, all of one schema."""
    wanted, whole = data_columns(table.schema), table.to_batches() or [empty_batch(table.schema)]
    batches = [list(leaves(batch, wanted)) for batch in whole]
    nullable = {name for batch in batches for name, array in batch if has_nulls(array)}
    return [
        from_arrow_leaves(((name, unshared(array)) for name, array in batch), nullable=nullable)
        for batch in batches
    ]


def table_meanings(table: pa.Table) -> dict[str, Meaning]:
    """The meanings of the columns that `from_arrow_table` gives."""
    return arrow_meanings(leaves(empty_batch(table.schema)))


def unshared(array: pa.Array) -> pa.Array:
    """A user's array, or a copy: Arrow wraps memory of NumPy and pandas, which they may change."""
    decoded_later = pa.types.is_dictionary(array.type)
    return array if decoded_later or is_frozen(array) else pa.concat_arrays([array])


def is_frozen(array: pa.Array) -> bool:
    """Whether the array lies in parts of a read-only buffer, such as a mapped file."""
    buffers = filter(None, array.buffers())
    return all(not buffer.is_mutable and buffer.parent is not None for buffer in buffers)


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def check_distinct(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'two columns are named "{repeated[0]}". Give each its own name.')


def _as_integers(name: str, array: pa.Array) -> pa.Array:
    if array.type.bit_width < 128:  # Arrow cannot cast the narrow ones
        array = array.cast(pa.decimal128(38, array.type.scale))
    try:
        return array.cast(pa.int64())
    except pa.ArrowInvalid:
        raise ValueError(
            f'column "{name}" holds decimals too large for int64. Cast it with pyarrow, and pass '
            "the table to fl.Dataset.from_arrow."
        ) from None


def _as_nearest_reals(name: str, decimals: pa.Array) -> Column:
    # Arrow's own cast misses the nearest real of one price in seven.
    reals = to_numpy(decimals.cast(pa.large_string()).cast(pa.float64()))
    if (np.abs(reals) >= 2**53).any():
        raise ValueError(
            f'column "{name}" holds decimals whose whole part float64 would round. Cast it to '
            "int64, float64 or text with pyarrow, and pass the table to fl.read."
        )
    return reals


def _from_fixed_lists(name: str, array: pa.Array, nullable: bool) -> Column:
    if array.null_count:
        raise ValueError(
            f'column "{name}" has a null in place of a list of {array.type.list_size}. '
            "Fill or drop those rows."
        )
    values = from_arrow_array(name, array.flatten(), nullable=nullable)
    if isinstance(values, np.ndarray):
        return values.reshape(len(array), array.type.list_size, *values.shape[1:])
    return Ragged(values, np.arange(len(array) + 1, dtype=np.int64) * array.type.list_size)


def _as_tensors(rows: Column, kind: pa.DataType) -> Column:
    if not isinstance(rows, np.ndarray):
        return rows
    axes = [1 + axis for axis in kind.permutation or range(len(kind.shape))]
    return np.ascontiguousarray(rows.reshape(len(rows), *kind.shape).transpose(0, *axes))


def _as_exact_reals(name: str, array: pa.Array) -> pa.Array:
    try:
        return array.cast(pa.float64())
    except pa.ArrowInvalid:
        raise ValueError(
            f'column "{name}" has nulls or reals beside integers too large for float64 to hold '
            "exactly. Fill the nulls first, or read such files apart."
        ) from None
