"""A model's outputs (lists, tensors, ragged or padded batches) as checked NumPy arrays."""

from typing import Any

import numpy as np

from feedline.columns.coercion import to_chunk
from feedline.columns.column import Array, Ragged, offsets_fit, offsets_from
from feedline.layouts.entries import as_ragged
from feedline.layouts.padding import Padded


def as_numbers(name: str, given: Any, kinds: str = "iuf") -> Array:
    """A list or any framework's tensor as a NumPy array, whose dtype is of one of `kinds`."""
    if hasattr(given, "detach"):
        given = given.detach().cpu()
    if "bfloat16" in str(getattr(given, "dtype", "")):
        given = given.float() if hasattr(given, "float") else given.astype(np.float32)
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.size and array.dtype.kind not in kinds:
        raise ValueError(
            f"{name} must be {'whole ' * ('f' not in kinds)}numbers, not {array.dtype}"
        )
    return array


def as_batch(name: str, given: Any, kinds: str = "iuf") -> Ragged | Array:
    """`given` as a Ragged if it has lengths, a mask or uneven rows, and else as an array."""
    if isinstance(given, Padded):
        values = as_numbers(name, given.values, kinds)
        mask = as_numbers(f"the mask of {name}", given.mask, "biuf") != 0
        if mask.ndim != 2 or mask.shape != values.shape[:2]:
            raise ValueError(f"the mask of {name} is {mask.shape}, but the values {values.shape}")
        return Ragged(values[mask], offsets_from(mask.sum(axis=1)))
    if isinstance(given, Ragged):
        return _checked(name, given, kinds)
    try:
        return as_numbers(name, given, kinds)
    except ValueError:
        if not isinstance(given, list | tuple):
            raise
        rows = [as_numbers(name, row, kinds) for row in given]
        return _checked(name, to_chunk({name: rows})[name], kinds)


def as_rows(batch: Ragged | Array) -> Ragged:
    """A Ragged as it is, or an array as a Ragged whose rows all have one length."""
    return batch if isinstance(batch, Ragged) else Ragged(*as_ragged(batch, len(batch)))


def keep_entries(rows: Ragged, keep: Array) -> Ragged:
    return rows if keep.all() else Ragged(rows.values[keep], offsets_from(keep)[rows.offsets])


def permutation_fault(numbers: Array, count: int, noun: str) -> str | None:
    """None if `numbers` name each of 1 to `count` once, else what is wrong. 0 is padding."""
    named, times = np.unique(numbers[numbers != 0], return_counts=True)
    for fault, culprits in {
        "names": named[(named < 1) | (named > count)],
        "repeats": named[times > 1],
        "leaves out": np.setdiff1d(np.arange(1, count + 1), named),
    }.items():
        if culprits.size:
            return f"{fault} {noun} {culprits[0]}"
    return None


def _checked(name: str, given: Ragged, kinds: str) -> Ragged:
    values = as_batch(name, given.values, kinds)
    if isinstance(values, Ragged):  # as from nested lists, or Parquet's lists of lists
        sizes = np.unique(values.lengths)
        if len(sizes) > 1:
            raise ValueError(f"the entries of {name} differ in length: {sizes[0]} and {sizes[1]}")
        values = values.values.reshape(len(values.lengths), sizes.sum(), *values.values.shape[1:])
    offsets = as_numbers(f"the offsets of {name}", given.offsets, "iu").astype(np.int64)
    if not (
        values.ndim and offsets.ndim == 1 and offsets.size and offsets_fit(offsets, len(values))
    ):
        raise ValueError(f"the offsets of {name} must rise, and stay within its values")
    return Ragged(values[offsets[0] : offsets[-1]], offsets - offsets[0])
