"""Masks as one bit a row, packed a piece at a time so that no whole mask need exist."""

from collections.abc import Callable
from functools import partial

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Array
from feedline.runtime.scratch import allocate

PACKED_AT_ONCE = 1 << 17
# Bits come in blocks of this size, for each of which a filter keeps a count.
BLOCK_BYTES = 8 * native.WORDS_PER_COUNT


def packed(mask: Array) -> Array:
    return packed_pieces(len(mask), mask.__getitem__)


def packed_parts(part_of: Array, parts: int) -> dict[str, Array]:
    """The bits of each part, from the number of each row's part."""
    return {
        str(part): packed_pieces(len(part_of), partial(_equals, part_of, part))
        for part in range(parts)
    }


def _equals(numbers: Array, wanted: int, rows: slice) -> Array:
    return numbers[rows] == wanted


def packed_pieces(rows: int, mask_of: Callable[[slice], Array]) -> Array:
    """One bit a row, in whole blocks, from a mask that `mask_of` gives for one piece at a time."""
    bits = allocate(-(-rows // (8 * BLOCK_BYTES)) * BLOCK_BYTES, np.uint8)
    bits[rows // 8 :] = 0
    for first in range(0, rows, PACKED_AT_ONCE):
        own = np.packbits(
            mask_of(slice(first, min(first + PACKED_AT_ONCE, rows))), bitorder="little"
        )
        bits[first // 8 :][: len(own)] = own
    return bits


def unpacked(bits: Array, start: int, stop: int) -> Array:
    own = bits.view(np.uint8)[start // 8 : -(-stop // 8)]
    return np.unpackbits(own, bitorder="little").view(bool)[start % 8 :][: stop - start]
