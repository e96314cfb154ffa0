"""Categorical values as the kernels take them, and their counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._native import features as native
from feedline.columns.column import Column, Int64Array, text_bytes
from feedline.runtime.threads import map_in_order


def tokens_of(name: str, values: Column) -> Any:
    """Text, or integers in which -1 is missing unless they are uint64. NaN becomes -1."""
    if isinstance(values, pa.Array):
        return native.Texts(*text_bytes(values))
    return native.Numbers(bits_of(name, values), values.dtype != np.uint64)


def bits_of(name: str, values: Column) -> Int64Array:
    if values.dtype.kind == "f":
        dtype = values.dtype
        values = np.where(np.isnan(values), -1, values.astype(np.float64))
        if (wrong := (values != np.floor(values)) | np.isinf(values)).any():
            raise ValueError(
                f'"{name}" holds {values[wrong][0]}, but a category is text or a whole number. '
                "Use Bucketize for reals."
            )
        if (wrong := np.abs(values) > 2.0 ** (np.finfo(dtype).nmant + 1)).any():
            raise ValueError(
                f'"{name}" holds {values[wrong][0]:.0f} as {dtype}, which rounds numbers so large, '
                "and would merge categories. Pass it as text, or as integers with -1 for missing."
            )
    return values.astype(np.int64, copy=False).ravel()


def new_dictionary(fields: int, text: bool) -> Any:
    return native.TextDictionary(fields) if text else native.NumberDictionary(fields)


def add_table(dictionary: Any, fields: int, table: Any, numbers: str) -> None:
    """Add the rows of a table of `field`, `value` and `numbers`, which is sorted by field."""
    for batch in table.to_batches():
        starts = np.searchsorted(batch["field"].to_numpy(), np.arange(fields + 1)).tolist()
        for field in range(fields):
            part = batch[starts[field] : starts[field + 1]]
            values = part["value"]
            values = values if values.type == pa.large_string() else values.to_numpy()
            dictionary.add(field, tokens_of("value", values), part[numbers].to_numpy())


class Counts:
    """A summary of how often each value of each field occurs. Missing values are not counted."""

    def __init__(self, name: str, fields: int, dtype: np.dtype[Any]) -> None:
        self._name = name
        self._fields = fields
        self._dtype = dtype
        self._dictionary = new_dictionary(fields, dtype.kind == "U")

    def add(self, values: Column) -> None:
        self._dictionary.count(tokens_of(self._name, values))

    def export(self) -> Any:
        return pa.Table.from_batches(self.ranked(1, 1))

    def merge(self, exported: Any) -> None:
        add_table(self._dictionary, self._fields, exported, "count")

    def ranked(self, least: int, threads: int) -> Iterator[Any]:
        """For each field, a batch of `field`, `value` and `count`, by falling count, then value."""

        def rank(field: int) -> Any:
            counts, values, text = self._dictionary.ranked(field, least, self._dtype != np.uint64)
            if self._dtype.kind == "U":
                buffers = map(pa.py_buffer, (np.concatenate([[0], values]), text))
                values = pa.LargeStringArray.from_buffers(len(counts), *buffers)
            elif self._dtype == np.uint64:
                values = values.view(np.uint64)
            fields = np.full(len(counts), field, np.int32)
            return pa.record_batch({"field": fields, "value": values, "count": counts})

        return map_in_order(rank, range(self._fields), threads)
