"""A table's rows in sorted order, in little more memory than that order takes.

Each key becomes a whole number of few bits. As many of those bits as fit beside a row's number in
64 are sorted at once, in place, from the last key's lowest to the first key's highest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from feedline.columns.column import Array, Column, Int64Array
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.events import row_dtype
from feedline.tables.keys import first_rows, value_numbers
from feedline.tables.pieces import in_threads, pieces_of, shares_of, slices_of
from feedline.tables.times import ticks

LAST = np.iinfo(np.int64).max


class SortKey(NamedTuple):
    """Gives uint64 numbers below 2 ** `bits` that compare as the given rows do."""

    bits: int
    of_rows: Callable[[Int64Array], Array]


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

    def of_rows(rows: Int64Array) -> Array:
        marks = gaps_last(table.single(table.take(rows, [name])[name], name, "sort_by"))
        return (marks - least).view(np.uint64) >> np.uint64(unused)

    return SortKey((max(most - least, 0) >> unused).bit_length(), of_rows)


def gaps_last(values: Column) -> Int64Array:
    gaps = np.isnan(values) if values.dtype.kind in "fMm" else None
    return ticks(values) if gaps is None else np.where(gaps, LAST, ticks(values))


def _text_key(table: Table, name: str) -> SortKey:
    import pyarrow.compute as pc

    numbers, count = value_numbers(table, [name], "sort_by")
    texts = table.single(table.take(first_rows(numbers), [name])[name], name, "sort_by")
    ranks = pc.rank(texts).to_numpy() - np.uint64(1)
    return SortKey(max(count - 1, 0).bit_length(), lambda rows: ranks[numbers[rows]])


def sorted_rows(rows: int, keys: Sequence[SortKey]) -> Int64Array:
    """The numbers below `rows` in rising order of `keys`. Ties keep their order."""
    row_bits = max(rows - 1, 1).bit_length()
    packed, order = allocate(rows, np.uint64), None
    for lowest in range(0, max(sum(key.bits for key in keys), 1), 64 - row_bits):
        if lowest:
            order = allocate(rows, row_dtype(rows)) if order is None else order
            order[:] = packed.view(np.int64)
        _sort_by_digit(packed, order, keys, lowest, row_bits)
    return packed.view(np.int64)


def _sort_by_digit(
    packed: Array, order: Array | None, keys: Sequence[SortKey], lowest: int, row_bits: int
) -> None:
    """Fill `packed` with the rows of `order`, sorted by the keys' bits from `lowest` on."""

    def pack(share: range) -> None:
        for at in slices_of(share):
            places = np.arange(at.start, at.stop)
            rows = places if order is None else order[at].astype(np.int64)
            digits, shift = np.zeros(len(rows), np.uint64), -lowest
            for key in reversed(keys):
                if -key.bits < shift < 64 - row_bits and key.bits:
                    own, by = key.of_rows(rows), np.uint64(abs(shift))
                    digits |= own << by if shift > 0 else own >> by
                shift += key.bits
            packed[at] = digits << np.uint64(row_bits) | places.view(np.uint64)

    def unpack(share: range) -> None:
        for at in slices_of(share):
            places = packed[at].view(np.int64) & (1 << row_bits) - 1
            packed[at] = places if order is None else order[places]

    in_threads(pack, shares_of(len(packed)))
    packed.sort()
    in_threads(unpack, shares_of(len(packed)))
