"""Users' arrays and tensors, as the metrics take them."""

from typing import Any, TypeAlias

import numpy as np

from feedline.columns.coercion import to_chunk
from feedline.columns.column import Array, Ragged, offsets_fit, offsets_from
from feedline.layouts.padding import Padded

# A NumPy array, a list, or a tensor of any framework.
Tensor: TypeAlias = Any


def on_host(given: Tensor) -> Array:
    """`given` as a NumPy array, which shares its memory where it can."""
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if "bfloat" in str(given.dtype) else given
    array = np.asarray(given)
    return array.astype(np.float32) if "float" in array.dtype.name and array.itemsize < 4 else array


def on_accelerator(given: Tensor) -> bool:
    device = getattr(given, "device", None)
    return getattr(device, "type", getattr(device, "platform", "cpu")) != "cpu"


def numbers(given: Tensor, name: str, rows: int | None = None) -> Array:
    """`given` as one number a row, none of which is NaN."""
    array = on_host(given)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or array.dtype.kind not in "biuf" or rows not in (None, len(array)):
        count = "one number a row" if rows is None else f"{rows} numbers, one a row"
        raise ValueError(f"{name} must be {count}, not {array.dtype} of shape {array.shape}")
    if array.dtype.kind == "f" and len(array) and np.isnan(array.min()):
        raise nan_error(name, int(np.isnan(array).argmax()))
    return array


def nan_error(name: str, row: int) -> ValueError:
    return ValueError(f"row {row} of {name} has NaN, which has no place in a ranking")


def ragged_if_uneven(given: Tensor, name: str) -> Tensor:
    """Python's lists as a column, which is a Ragged where they have different lengths."""
    return to_chunk({name: given})[name] if isinstance(given, list) else given


def item_lists(given: Tensor, name: str, rows: int) -> Ragged:
    """`given` as a list of int64 items for each row. It is [rows], [rows, k], Ragged or Padded."""
    given = ragged_if_uneven(given, name)
    if isinstance(given, Padded):
        mask = on_host(given.mask).astype(bool, copy=False)
        items, offsets = on_host(given.values)[mask], offsets_from(mask.sum(axis=1))
    elif isinstance(given, Ragged):
        items, offsets = on_host(given.values), on_host(given.offsets)
    else:
        table = np.atleast_1d(on_host(given))
        width = table.shape[1] if table.ndim == 2 else 1
        items = table.reshape(-1) if table.ndim == 2 else table
        offsets = np.arange(len(table) + 1) * width
    whole = items.ndim == 1 and (items.dtype.kind in "iu" or not items.size)
    if not (whole and len(offsets) == rows + 1 and offsets_fit(offsets, len(items))):
        raise ValueError(
            f"{name} must be whole numbers, the columns of the scores, for each of {rows} rows, "
            f"not {items.dtype} of shape {items.shape} for {len(offsets) - 1} rows"
        )
    items = items[offsets[0] : offsets[-1]]
    return Ragged(np.ascontiguousarray(items, np.int64), (offsets - offsets[0]).astype(np.int64))
