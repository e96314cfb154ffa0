"""Users' arrays and lists as checked columns."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import arrow_meanings, from_arrow_array, is_frozen, unshared
from feedline.columns.chunks import Chunk, share_equal_offsets
from feedline.columns.column import Array, Column, Ragged, offsets_fit, row_count, type_of
from feedline.columns.meaning import Meaning


def to_chunk(arrays: Mapping[str, Any]) -> Chunk:
    """Check users' arrays and lists, and give columns of equal length that they cannot change."""
    chunk: Chunk = {}
    for name, given in arrays.items():
        if not isinstance(name, str):
            raise ValueError(f"a column's name must be text, not {name!r}")
        chunk[name] = _to_column(name, given)
    if len({row_count(column) for column in chunk.values()}) > 1:
        counts = ", ".join(f'"{name}" has {row_count(column)}' for name, column in chunk.items())
        raise ValueError(f"all columns must have the same number of rows, but {counts}")
    return share_equal_offsets(chunk)


def stated_zones(arrays: Mapping[str, Any], chunk: Chunk) -> dict[str, Meaning]:
    """The zones that users' `arrays`, from which `chunk` was made, state for their times."""
    zones: dict[str, Meaning] = {}
    for name, given in arrays.items():
        if type_of(chunk[name]).dtype.kind != "M":
            continue
        while isinstance(given, Ragged):
            given = given.values
        if hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__"):
            zones |= arrow_meanings([(name, pa.chunked_array(given))])
        elif hasattr(given, "tz") or _holds_datetime(given):
            zones |= arrow_meanings([(name, pa.array(given))])
    return zones


def _holds_datetime(rows: Any) -> bool:
    if isinstance(rows, list | tuple) or getattr(rows, "dtype", None) == np.dtype(object):
        return any(map(_holds_datetime, rows))
    return isinstance(rows, datetime)


def _to_column(name: str, given: Any) -> Column:
    if isinstance(given, Ragged):
        return _to_ragged(name, given)
    if isinstance(given, pa.ChunkedArray):
        given = given.combine_chunks()
    if isinstance(given, pa.Array):
        return from_arrow_array(name, unshared(given))
    if isinstance(given, list | tuple):
        return _from_list(name, given)
    if hasattr(given, "filled") and np.ma.is_masked(given):
        raise ValueError(f'column "{name}" has masked entries. Give them a value with filled().')
    array = np.asarray(given)
    if array.dtype.kind == "f" and "int" in str(getattr(given, "dtype", "")).lower():
        # A Series of pandas or Polars with nulls, whose integers NumPy has rounded.
        return _to_column(name, given.to_arrow() if hasattr(given, "to_arrow") else pa.array(given))
    if array.ndim == 0:
        raise ValueError(
            f'column "{name}" must have one entry a row, not be {type(given)}. '
            "Put a single row in a list."
        )
    if array.dtype.kind in "OUT":
        return _from_objects(name, array.tolist())
    if array.dtype.kind not in "biufMm" or array.dtype.itemsize > 8:
        raise ValueError(f'column "{name}" is {array.dtype}, not numbers, times or text')
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] not in ("ms", "us", "ns"):
        array = array.astype(f"{array.dtype.kind}8[s]")  # Arrow has no coarser unit
    return _unshared(array, array.dtype.newbyteorder("="))


def _from_list(name: str, rows: Any) -> Column:
    try:
        array = np.array(rows)
    except ValueError:  # rows of different lengths
        if all(isinstance(row, np.ndarray) and row.ndim for row in rows):
            filled = [row for row in rows if len(row)]
            entries: Any = np.concatenate(filled)
            if entries.dtype.kind == "f" and all(row.dtype.kind in "iu" for row in filled):
                entries = np.concatenate(filled, dtype=object).tolist()  # int64 beside uint64
        elif all(isinstance(row, list | tuple | np.ndarray) for row in rows):
            entries = [entry for row in rows for entry in row]
        else:
            return _from_objects(name, rows)
        return Ragged.from_lengths(_to_column(name, entries), [len(row) for row in rows])
    if array.dtype.kind == "f" and np.abs(array).max(initial=0) >= 2**53:
        exact = np.array(rows, object)  # NumPy makes reals of small and large ids together
        if all(isinstance(number, int | np.integer) for number in exact.flat):
            exact = np.frompyfunc(int, 1, 1)(exact)
            if exact.max() < 2**63:
                return exact.astype(np.int64)
            return (
                _from_objects(name, exact.tolist()) if exact.min() < 0 else exact.astype(np.uint64)
            )
    return _from_objects(name, rows) if array.dtype.kind in "OU" else _to_column(name, array)


def _from_objects(name: str, rows: Any) -> Column:
    try:
        array = pa.array(rows)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f'column "{name}" does not hold values of one type: {error}') from None
    return from_arrow_array(name, array) if isinstance(array, pa.Array) else _to_column(name, array)


def _to_ragged(name: str, given: Ragged) -> Ragged:
    values, offsets = _to_column(name, given.values), np.asarray(given.offsets)
    entries = row_count(values)
    if not (
        offsets.ndim == 1
        and offsets.size
        and offsets.dtype.kind in "iu"
        and (offsets[0], offsets[-1]) == (0, entries)
        and offsets_fit(offsets, entries)
    ):
        raise ValueError(
            f'the offsets of "{name}" must be whole numbers that rise from 0 to {entries}, '
            "the number of its values"
        )
    return Ragged(values, _unshared(offsets, np.dtype(np.int64)))


def _can_change(array: Any) -> bool:
    """A read-only view, such as pandas hands out, changes with the array that it shows."""
    if isinstance(array, np.ndarray):
        return array.flags.writeable or _can_change(array.base)
    if isinstance(array, memoryview):
        return not array.readonly or _can_change(array.obj)
    if isinstance(array, pa.Array):
        return not is_frozen(array)
    return isinstance(array, bytearray) or getattr(array, "is_mutable", False)


def _unshared(array: Array, dtype: np.dtype[Any]) -> Array:
    """A contiguous array, copied unless its memory is read-only, as a mapped file's is."""
    if _can_change(array) or not array.flags.aligned:
        return np.array(array, dtype, order="C")
    return np.ascontiguousarray(array, dtype)
