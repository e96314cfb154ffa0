"""Categorical values as the kernels take them, and their counts."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._native import features as native
from feedline.columns.arrow import to_record_batch
from feedline.columns.column import (
    TEXT,
    Column,
    ColumnType,
    Int64Array,
    blank_column,
    text_bytes,
    to_numpy,
)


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
                "Use Bucketize for reals. (With feedline prepare, start again with --overwrite and "
                f"--counts {name}, or for a CSV --types {name}=float32.)"
            )
        if (wrong := np.abs(values) > 2.0 ** (np.finfo(dtype).nmant + 1)).any():
            raise ValueError(
                f'"{name}" holds {values[wrong][0]:.0f} as {dtype}, which rounds numbers so large, '
                "and would merge categories. Pass it as text, or as integers with -1 for missing."
            )
    return values.astype(np.int64, copy=False).ravel()


def values_of(array: pa.Array | pa.ChunkedArray) -> Column:
    """The column `value` of a table, as text or NumPy's integers."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array if array.type == pa.large_string() else to_numpy(array)


def _missing_value(dtype: np.dtype[np.generic]) -> Column:
    """A column of one gap."""
    return blank_column(ColumnType(TEXT, ()), 1) if dtype == TEXT else np.array([-1], np.int64)


class Counts:
    """A summary of how often each value of each field occurs.

    `dtype` is text, int64 or uint64, which has no missing value.
    """

    def __init__(self, name: str, fields: int, dtype: np.dtype[np.generic]) -> None:
        self.fields = fields
        self._name = name
        self._dtype = dtype
        self._signed = dtype != np.uint64
        self._dictionary: Any = (
            native.TextDictionary if dtype == TEXT else native.NumberDictionary
        )(fields)

    def add(self, values: Column) -> None:
        if self._dtype != TEXT and self._signed == (values.dtype == np.uint64):
            self._add_other_sign(bits_of(self._name, values).reshape(-1, self.fields))
        else:
            self._dictionary.count(tokens_of(self._name, values))

    def _add_other_sign(self, bits: Int64Array) -> None:
        """A negative number has the bits of a very large one, so no table can hold both."""
        if (bits < (0 if self._signed else -1)).any():
            raise ValueError(
                f'"{self._name}" mixes uint64 with signed integers, and has a number that only one '
                "of the two can hold. Read it with one type everywhere, or as text."
            )
        for field, own in enumerate(bits.T):
            known = own[own >= 0]
            self._dictionary.add(field, tokens_of(self._name, known), np.ones_like(known))

    def export(self) -> pa.Table:
        batches = []
        for field in range(self.fields):
            parts = [self.ranked(field)]
            if missing := self.totals(field)[0]:
                parts.append((_missing_value(self._dtype), np.array([missing], np.int64)))
            for values, counts in parts:
                fields = np.full(len(counts), field, np.int32)
                batches.append(to_record_batch({"field": fields, "value": values, "count": counts}))
        return pa.Table.from_batches(batches).combine_chunks()

    def merge(self, exported: pa.Table) -> None:
        for batch in exported.to_batches():
            starts = np.searchsorted(to_numpy(batch["field"]), np.arange(self.fields + 1)).tolist()
            values, counts = values_of(batch["value"]), to_numpy(batch["count"])
            for field, (start, stop) in enumerate(pairwise(starts)):
                tokens = tokens_of(self._name, values[start:stop])
                self._dictionary.add(field, tokens, counts[start:stop])

    @property
    def distinct(self) -> int:
        """How many values all fields have."""
        return len(self._dictionary)

    def withdraw(
        self, field: int, ids: native.TextIds | native.NumberIds, counts: Int64Array
    ) -> None:
        """Remove the values that the table `ids` knows, and add their counts to `counts`."""
        self._dictionary.withdraw(field, ids, counts)

    def totals(self, field: int) -> tuple[int, int]:
        """How many entries of a field were missing, and how many were not."""
        return self._dictionary.totals(field, self._signed)

    def ranked(self, field: int, least: int = 1) -> tuple[Column, Int64Array]:
        """A field's values that are not missing and their counts, by falling count, then value."""
        counts, values, text = self._dictionary.ranked(field, least, self._signed)
        if self._dtype != TEXT:
            return values.view(self._dtype), counts
        buffers = map(pa.py_buffer, (np.concatenate([[0], values]), text))
        return pa.LargeStringArray.from_buffers(len(counts), *buffers), counts
