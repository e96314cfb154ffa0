"""A table's rows in sorted order, in little more memory than that order takes.

Each key becomes a whole number of few bits. As many of those bits as fit beside a row's number in
64 are sorted at once, in place, from the last key's lowest to the first key's highest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import join_chunks
from feedline.columns.column import Array, Column, Int64Array
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.events import row_dtype
from feedline.tables.keys import first_rows, value_numbers
from feedline.tables.pieces import in_threads, pieces_of, shares_of, slices_of
from feedline.tables.times import ticks

LAST = np.iinfo(np.int64).max


class SortKey(NamedTuple):
    """Gives new uint64 numbers below 2 ** `bits` that compare as the given rows do."""

    bits: int
    of_rows: Callable[[Int64Array | slice], Array]


def numbered_key(numbers: Array, count: int) -> SortKey:
    """The key that `numbers` below `count`, one a row, are."""
    return SortKey(max(count - 1, 0).bit_length(), lambda rows: numbers[rows].astype(np.uint64))


def column_key(table: Table, name: str) -> SortKey:
    if table.schema[name].text:
        return _text_key(table, name)
    least, most, ones = LAST, -LAST - 1, 0
    for _, (values,) in pieces_of(table, [name], "sort_by"):
        marks = gaps_last(values)
        least, most = min(least, int(marks.min())), max(most, int(marks.max()))
        ones |= int(np.bitwise_or.reduce(marks))
    unused = max((ones & -ones).bit_length() - 1, 0)  # Whole reals end in many zeros.

    def of_rows(rows: Int64Array | slice) -> Array:
        if isinstance(rows, slice):
            chunks = list(table.read(rows.start, rows.stop, [name]))
            chunk = chunks[0] if len(chunks) == 1 else join_chunks(chunks)
        else:
            chunk = table.take(rows, [name])
        numbers = (gaps_last(table.single(chunk[name], name, "sort_by")) - least).view(np.uint64)
        return np.right_shift(numbers, np.uint64(unused), out=numbers) if unused else numbers

    return SortKey((max(most - least, 0) >> unused).bit_length(), of_rows)


def gaps_last(values: Column) -> Int64Array:
    gaps = np.isnan(values) if values.dtype.kind in "fMm" else None
    return ticks(values) if gaps is None else np.where(gaps, LAST, ticks(values))


def _text_key(table: Table, name: str) -> SortKey:
    import pyarrow.compute as pc

    numbers, count = value_numbers(table, [name], "sort_by")
    texts = table.single(table.take(first_rows(numbers), [name])[name], name, "sort_by")
    ranks = (pc.rank(texts).to_numpy() - np.uint64(1)).astype(numbers.dtype)
    for rows in slices_of(range(len(numbers))):
        numbers[rows] = ranks.take(numbers[rows])
    return numbered_key(numbers, count)


def sorted_rows(rows: int, keys: Sequence[SortKey], *, threaded: bool = True) -> Int64Array:
    """The numbers below `rows` in rising order of `keys`. Ties keep their order."""
    packed, order = allocate(rows, np.uint64), None
    shares = shares_of(rows) if threaded else [range(rows)]
    for lowest in range(0, max(sum(key.bits for key in keys), 1), 64 - _row_bits(rows)):
        if lowest:
            order = allocate(rows, row_dtype(rows)) if order is None else order
            order[:] = packed.view(np.int64)
        _sort_by_digit(packed, order, keys, lowest, shares)
    return packed.view(np.int64)


def _row_bits(rows: int) -> int:
    return max(rows - 1, 1).bit_length()


def _sort_by_digit(
    packed: Array, order: Array | None, keys: Sequence[SortKey], lowest: int, shares: list[range]
) -> None:
    """Fill `packed` with the rows of `order`, sorted by the keys' bits from `lowest` on."""
    row_bits = _row_bits(len(packed))

    def pack(share: range) -> None:
        for at in slices_of(share):
            rows = at if order is None else order[at].astype(np.int64)
            packed[at], shift = np.arange(at.start, at.stop, dtype=np.uint64), row_bits - lowest
            for key in reversed(keys):
                if row_bits - key.bits < shift < 64 and key.bits:
                    own = key.of_rows(rows)
                    if shift < row_bits:  # An earlier round has sorted by its low bits.
                        own >>= np.uint64(row_bits - shift)
                    own <<= np.uint64(max(shift, row_bits))
                    packed[at] |= own
                shift += key.bits

    def unpack(share: range) -> None:
        for at in slices_of(share):
            packed[at] &= np.uint64((1 << row_bits) - 1)
            if order is not None:
                packed[at] = order[packed[at].view(np.int64)]

    in_threads(pack, shares)
    native.sort_words(packed)
    in_threads(unpack, shares)
