"""Rows copied out of chunks by the gather kernel."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._native import gather as native
from feedline.columns.chunks import Chunk, chunk_rows, offset_groups, schema_of
from feedline.columns.column import (
    Array,
    Column,
    Int64Array,
    Ragged,
    expand_ranges,
    offsets_from,
    row_bytes,
    row_count,
    text_bytes,
)
from feedline.tables.budget import UNLIMITED, bytes_left, spend

DamagedOffsets = native.DamagedOffsets

_last = operator.itemgetter(-1)
_ragged = partial(tuple.__new__, Ragged)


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
        self._dense_bytes = sum(row_bytes(self._schema[name]) or 0 for name in self._dense)
        self._dtypes = [first[name].dtype for name in self._dense]
        for name in self._dense:
            self._kernel.add_dense(_items([chunk[name] for chunk in self._chunks]))
        for group in self._groups:
            self._dtypes += [np.dtype(np.int64), *(first[name].values.dtype for name in group)]
            self._kernel.add_ragged(
                [chunk[group[0]].offsets for chunk in self._chunks],
                [_items([chunk[name].values for chunk in self._chunks]) for name in group],
            )

    def take(self, rows: Int64Array) -> Chunk:
        return self.take_batches(rows, (0, len(rows)))[0]

    def take_batches(self, rows: Int64Array, cuts: Sequence[int]) -> list[Chunk]:
        """A chunk with memory of its own for the rows between each two of `cuts`."""
        first = self._chunks[0]
        outputs = iter(_run(self._kernel, rows, cuts, self._dtypes, self._dense_bytes))
        # For each column, its part of each batch. `map` keeps the loops over batches in C.
        taken: dict[str, Iterable[Column]] = dict.fromkeys(self._schema, ())
        for name in self._dense:
            taken[name] = _shaped(next(outputs), first[name], map(operator.sub, cuts[1:], cuts))
        for group in self._groups:
            offsets = next(outputs)
            for name in group:
                values = _shaped(next(outputs), first[name].values, map(_last, offsets))
                taken[name] = map(_ragged, zip(values, offsets, strict=True))
        for name in self._text:
            taken[name] = map(bytes_text, taken[name])
        for name, nested in self._nested.items():
            taken[name] = [nested.take(rows[start:stop]) for start, stop in pairwise(cuts)]
        return list(map(dict, map(zip, repeat(tuple(taken)), zip(*taken.values(), strict=True))))


class SpanGather:
    """Takes rows that are spans of `arrays`: row r reaches from `spans[2r]` to `spans[2r + 1]`."""

    def __init__(self, spans: Array, arrays: Sequence[Array]) -> None:
        self._spans, self._arrays = spans, arrays  # The kernel points into these.
        self._dtypes = [np.dtype(np.int64), *(array.dtype for array in arrays)]
        self._kernel = native.Gather([0, len(spans) // 2])
        self._kernel.add_spans(spans, [_items([array]) for array in arrays])

    def take_batches(self, rows: Int64Array, cuts: Sequence[int]) -> Iterator[tuple[Array, ...]]:
        """For the rows between each two of `cuts`, their offsets and each array's values."""
        offsets, *flat = _run(self._kernel, rows, cuts, self._dtypes, 0)
        values = [
            _shaped(parts, array, map(_last, offsets))
            for parts, array in zip(flat, self._arrays, strict=True)
        ]
        return zip(offsets, *values, strict=True)


class _NestedGather:
    """Takes rows whose entries are ragged or text, by taking the entries as rows of their own."""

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
        spend(8 * int((end - first).sum()))
        entries, offsets = expand_ranges(base + first, end - first)
        return Ragged(self._entries.take(entries)["entries"], offsets)


def _run(
    kernel: native.Gather,
    rows: Int64Array,
    cuts: Sequence[int],
    dtypes: Sequence[np.dtype[Any]],
    dense_bytes: int,
) -> list[list[Array]]:
    """Each of the kernel's outputs for each batch, within the caller's budget."""
    if bytes_left() == UNLIMITED:
        return kernel.take(rows, cuts, dtypes, UNLIMITED)
    spend(dense := len(rows) * dense_bytes)
    outputs = kernel.take(rows, cuts, dtypes, bytes_left())
    spend(sum(array.nbytes for arrays in outputs for array in arrays) - dense)
    return outputs


def bytes_text(text: Ragged) -> Column:
    characters, offsets = map(pa.py_buffer, text)
    return pa.LargeStringArray.from_buffers(row_count(text), offsets, characters)


def _items(arrays: Sequence[Array]) -> tuple[list[Array], int]:
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("the arrays of a chunk must be contiguous")
    item_bytes = arrays[0].itemsize * math.prod(arrays[0].shape[1:])
    return [array.reshape(-1).view(np.uint8) for array in arrays], item_bytes


def _shaped(flat: list[Array], like: Array, counts: Iterable[int]) -> list[Array]:
    if like.ndim == 1:
        return flat
    shape = like.shape[1:]
    return [array.reshape(count, *shape) for array, count in zip(flat, counts, strict=True)]
