"""Rows copied out of chunks by the gather kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from feedline._native import gather as native
from feedline.chunks import Chunk, chunk_rows, offset_groups, schema_of
from feedline.columns import (
    Array,
    Int64Array,
    Ragged,
    expand_ranges,
    offsets_from,
    row_count,
    text_bytes,
)

DamagedOffsets = native.DamagedOffsets


class Gather:
    """Takes rows from one or more chunks of one schema, all flat columns in one native call."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._schema = schema_of(chunks[0])
        self._text = [name for name, kind in self._schema.items() if kind.text and not kind.shape]
        # The kernel points into these arrays.
        self._chunks: list[Chunk] = [
            chunk | {name: text_bytes(chunk[name]) for name in self._text} for chunk in chunks
        ]
        starts = offsets_from([chunk_rows(chunk) for chunk in chunks])
        first = self._chunks[0]
        self._dense = [name for name in first if not isinstance(first[name], Ragged)]
        self._nested = {
            name: _NestedGather([chunk[name] for chunk in chunks], starts)
            for name, column in first.items()
            if isinstance(column, Ragged) and not isinstance(column.values, np.ndarray)
        }
        self._groups = offset_groups(self._chunks, (n for n in first if n not in self._nested))
        self._kernel = native.Gather(starts.tolist())
        for name in self._dense:
            self._kernel.add_dense(_items([chunk[name] for chunk in self._chunks]))
        for group in self._groups:
            self._kernel.add_ragged(
                [chunk[group[0]].offsets for chunk in self._chunks],
                [_items([chunk[name].values for chunk in self._chunks]) for name in group],
            )

    def take(self, rows: Int64Array) -> Chunk:
        first = self._chunks[0]
        outputs = iter(self._kernel.take(rows))
        taken: Chunk = dict.fromkeys(self._schema)
        for name in self._dense:
            taken[name] = _typed(next(outputs), len(rows), first[name])
        for group in self._groups:
            offsets = next(outputs).view(np.int64)
            for name in group:
                taken[name] = Ragged(
                    _typed(next(outputs), offsets[-1], first[name].values), offsets
                )
        for name in self._text:
            characters, offsets = map(pa.py_buffer, taken[name])
            taken[name] = pa.LargeStringArray.from_buffers(len(rows), offsets, characters)
        for name, nested in self._nested.items():
            taken[name] = nested.take(rows)
        return taken


class _NestedGather:
    """For rows whose entries are themselves ragged or text: the entries are rows one level down."""

    def __init__(self, columns: Sequence[Ragged], starts: Int64Array) -> None:
        self._starts = starts
        self._entry_starts = offsets_from([row_count(column.values) for column in columns])
        self._bounds = Gather([{"first": c.offsets[:-1], "end": c.offsets[1:]} for c in columns])
        self._entries = Gather([{"entries": column.values} for column in columns])

    def take(self, rows: Int64Array) -> Ragged:
        first, end = self._bounds.take(rows).values()
        chunk = np.searchsorted(self._starts, rows, side="right") - 1
        base = self._entry_starts[chunk]
        if ((first < 0) | (end < first) | (end > self._entry_starts[chunk + 1] - base)).any():
            raise DamagedOffsets("a row's offsets lie outside its values")
        entries, offsets = expand_ranges(base + first, end - first)
        return Ragged(self._entries.take(entries)["entries"], offsets)


def _items(arrays: Sequence[Array]) -> tuple[list[Array], int]:
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("the arrays of a chunk must be contiguous")
    item_bytes = arrays[0].itemsize * math.prod(arrays[0].shape[1:])
    return [array.reshape(-1).view(np.uint8) for array in arrays], item_bytes


def _typed(raw: Array, count: int, like: Array) -> Array:
    values = raw.view(like.dtype)
    return values if like.ndim == 1 else values.reshape(count, *like.shape[1:])
