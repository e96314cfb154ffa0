"""Keys: 64 bits that stand for a value or a row. Equal ones have equal keys, whatever their dtype.

NaN, NaT and empty text have the key 0, which is not counted as a value.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from feedline._native import survey as native
from feedline.columns.column import Array, Column, Ragged, as_ragged, text_bytes

Keys: TypeAlias = npt.NDArray[np.uint64]


def value_keys(values: Column, fields: int = 1) -> Keys:
    """A key for each value of text or of a flat array. Those of each field lie together."""
    if isinstance(values, pa.Array):
        return native.text_keys(*text_bytes(values))
    if values.dtype.kind in "Mm":
        values = _nanoseconds(values)
    dtype = np.promote_types(values.dtype, "f4") if values.dtype.kind == "f" else np.int64
    return native.number_keys(np.ascontiguousarray(values, dtype), fields)


def row_keys(columns: Sequence[Column]) -> Keys:
    """A key for each row of these columns together."""
    return _entry_keys(np.stack([_entry_keys(column) for column in columns], axis=1), keyed=True)


def _entry_keys(column: Column, keyed: bool = False) -> Keys:
    """A key for each entry along the first axis. If `keyed`, the innermost values are keys."""
    if isinstance(column, Ragged) or getattr(column, "ndim", 1) > 1:
        entries, offsets = as_ragged(column)
        return native.list_keys(_entry_keys(entries, keyed), offsets)
    return column if keyed else value_keys(column)


def _nanoseconds(times: Array) -> Array:
    """Times of any unit as int64. Far ones wrap around, which does no harm to a key."""
    times = times.astype(np.promote_types(times.dtype, f"{times.dtype.kind}8[s]"), copy=False)
    tick = np.ones(1, times.dtype.str.replace("M", "m")).astype("m8[ns]").view(np.int64)
    ticks = times.view(np.int64)
    nanoseconds = ticks * np.maximum(tick, 1)
    return np.where(np.isnat(times), ticks, nanoseconds)
