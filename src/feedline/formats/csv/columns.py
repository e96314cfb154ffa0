"""A CSV column's text as numbers, and the cells that stand in the way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import scan as native
from feedline._native.scan import Kind, Reading
from feedline.columns.column import Array, Column
from feedline.formats.csv.records import buffers_of
from feedline.formats.text.first_lines import shown
from feedline.sources.blocks import NAME_THE_ENCODING

GAPS = (Kind.empty, Kind.missing)
INTEGERS = (Kind.negative, Kind.integer, Kind.unsigned, Kind.huge)
REALS = (Kind.bare_real, Kind.point_real, Kind.comma_real, Kind.overflow)
_EXACT = 2**53


class CellRule(NamedTuple):
    """How a column is read.

    `cells` is "text", "integers", "hex", "gapped" (integers with empty cells), "reals" or
    "commas" (reals with decimal commas). A rule that was `guessed` from the first cells
    takes no cell that would have led to another.
    """

    cells: str
    dtype: str = "text"
    guessed: bool = False

    @classmethod
    def of_type(cls, dtype: str) -> CellRule:
        return cls("text" if dtype == "text" else "integers" if "int" in dtype else "reals", dtype)


class BadCell(NamedTuple):
    """A cell that its column cannot hold. With `fatal`, the type is to blame and not the line."""

    row: int
    reason: str
    fatal: bool = False


def convert(
    name: str, cells: Any, rule: CellRule, decimal_comma: bool
) -> tuple[Column, list[BadCell]]:
    """The column, with some value in place of each problem."""
    if rule.cells == "text":
        return cells, list(_not_utf8(name, cells))
    if rule.cells in ("reals", "commas"):
        values, checks = _reals(cells, rule, decimal_comma)
    elif rule.cells == "gapped":
        values, checks = _gapped(cells)
    else:
        values, checks = _integers(cells, rule, decimal_comma)
    as_bytes = cells.view(pa.large_binary())
    problems = []
    for wrong, complaint in checks:
        for row in np.flatnonzero(wrong).tolist():
            cell = shown(as_bytes[row].as_py().decode(errors="backslashreplace"))
            reason = f"{cell} in column {shown(name)} {complaint}"
            if rule.cells == "gapped" or rule.guessed:
                return values, [BadCell(row, reason, fatal=True)]
            problems.append(BadCell(row, reason))
    return values, problems


Checks = list[tuple[Array, str]]


def read_cells(cells: Any, reading: Reading, decimal_comma: bool = False) -> tuple[Array, Array]:
    kinds, bits = np.empty(len(cells), np.uint8), np.empty(len(cells), np.uint64)
    native.read_cells(*buffers_of(cells), reading, decimal_comma, kinds, bits)
    return kinds, bits


def among(kinds: Array, *wanted: Kind) -> Array:
    return (np.uint16(sum(1 << kind for kind in wanted)) >> kinds.astype(np.uint16)) & 1 == 1


def _reals(cells: Any, rule: CellRule, decimal_comma: bool) -> tuple[Array, Checks]:
    kinds, bits = read_cells(cells, Reading.reals, decimal_comma)
    reals = bits.view(np.float64)
    with np.errstate(over="ignore"):
        values = reals.astype(rule.dtype, copy=False)
    too_large = (kinds == int(Kind.overflow)) | (np.isinf(values) & ~np.isinf(reals))
    checks = [
        (kinds == int(Kind.text), "is not a number"),
        (too_large, f"is too large for {rule.dtype}. Pass a wider dtype, or its type in types."),
    ]
    if rule.cells == "commas":
        complaint = "has a point, but others have a decimal comma. Remove any marks of thousands."
        checks.append((kinds == int(Kind.point_real), complaint))
    elif rule.guessed:
        checks.append((kinds == int(Kind.comma_real), "has a decimal comma"))
    return values, checks


def _gapped(cells: Any) -> tuple[Array, Checks]:
    kinds, bits = read_cells(cells, Reading.integers)
    gaps, negative = among(kinds, *GAPS), kinds == int(Kind.negative)
    sizes = np.where(negative, np.uint64(0) - bits, bits)
    values = sizes.astype(np.float64)
    inexact = np.minimum(values, np.nextafter(2.0**64, 0)).astype(np.uint64) != sizes
    values[negative] *= -1
    values[gaps] = np.nan
    complaint = (
        "is too large for float64 to hold exactly, as integers with empty cells need. "
        'Pass "text" for it in types=, or "float64" to round.'
    )
    return values, [(~gaps & (inexact | ~among(kinds, *INTEGERS[:-1])), complaint)]


def _integers(cells: Any, rule: CellRule, decimal_comma: bool) -> tuple[Array, Checks]:
    is_hex = rule.cells == "hex"
    kinds, bits = read_cells(cells, Reading.hex if is_hex else Reading.integers, decimal_comma)
    signed, limits = bits.view(np.int64), np.iinfo(rule.dtype)
    checks: Checks = []
    if not (integral := among(kinds, *INTEGERS)).all():
        if rule.guessed:
            return signed, [(~integral, "is not an integer")]
        reals = bits.view(np.float64)
        with np.errstate(invalid="ignore"):
            whole = among(kinds, *REALS) & (np.abs(reals) < _EXACT) & (reals == np.trunc(reals))
        absent = (kinds == int(Kind.empty)) & is_hex
        signed[whole], signed[absent] = reals[whole], -1
        taken = whole | absent
        kinds[taken] = np.where(signed[taken] < 0, int(Kind.negative), int(Kind.integer))
        expected = "a token of at most 16 hex digits" if is_hex else "an integer"
        checks.append((~among(kinds, *INTEGERS), f"is not {expected}"))
    outside = (
        (kinds == int(Kind.huge))
        | ((kinds == int(Kind.negative)) & (signed < limits.min))
        | (among(kinds, Kind.integer, Kind.unsigned) & (bits > np.uint64(limits.max)))
    )
    checks.append(
        (outside, f"does not fit {rule.dtype}. Pass another id_dtype, or its type in types.")
    )
    same_size = np.dtype(rule.dtype).itemsize == bits.itemsize
    return bits.view(rule.dtype) if same_size else signed.astype(rule.dtype), checks


def _not_utf8(name: str, cells: Any) -> Iterator[BadCell]:
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        for row, cell in enumerate(cells.view(pa.large_binary()).to_pylist()):
            if cell.decode(errors="ignore").encode() != cell:
                yield BadCell(row, f"in column {shown(name)}, {NAME_THE_ENCODING}")
