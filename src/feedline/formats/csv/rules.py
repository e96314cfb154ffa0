"""How a column is read, and the rule that its cells ask for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from feedline._native import scan as native
from feedline._native.scan import Kind, Misfit, Reading
from feedline.columns.column import TEXT, ColumnType
from feedline.formats.text.first_lines import shown

_GAPS = Kind.empty | Kind.missing
_INTEGERS = Kind.negative | Kind.integer | Kind.unsigned | Kind.huge
POINTS = Kind.point_real | Kind.point_group
COMMAS = Kind.comma_real | Kind.comma_group
_REALS = Kind.bare_real | POINTS | COMMAS | Kind.overflow
_WHOLE = ("integers", "ids", "hex", "truths")
_TIME, _FINE_TIME = TIME_TYPES = "datetime64[us]", "datetime64[ns]"


class CellRule(NamedTuple):
    """How a column is read. Its fields are JSON values.

    `cells` is "text", "integers", "hex", "truths", "gapped" (integers with empty cells), "reals",
    "commas" (reals with decimal commas) or "times", which follow `pattern`. An `exact` rule takes
    no number that its type would round. `width` is the entries of each row of a `*rest`.
    "ids" are integers that are not negative. With `expected`, gaps and text are bad cells, and
    their error says that this was expected; "{}" in it stands for the column's name.
    """

    cells: str
    dtype: str = "text"
    width: int = 0
    exact: bool = False
    pattern: str = ""
    expected: str = ""

    @classmethod
    def of_type(cls, dtype: str) -> CellRule:
        if dtype.startswith("datetime64"):
            return cls("times", dtype, pattern="iso")
        numbers = "integers" if "int" in dtype else "reals"
        return cls({"text": "text", "bool": "truths"}.get(dtype, numbers), dtype)

    @classmethod
    def of_times(cls, pattern: str) -> CellRule:
        return cls("times", _FINE_TIME if pattern == "ns" else _TIME, pattern=pattern)

    @property
    def may_get_finer(self) -> bool:
        """True for microseconds whose cells may have further places."""
        has_places = "%f" in self.pattern or "%" not in self.pattern
        return self.dtype == _TIME and has_places and not self.exact

    def refined(self, tally: Tally) -> CellRule:
        """This rule, in nanoseconds if it is one of times that need them."""
        finer = self.may_get_finer and tally.kinds & Kind.past_microseconds
        return self._replace(dtype=_FINE_TIME) if finer else self

    @property
    def scanned_dtype(self) -> str:
        """That of the scanner's values, which are cast to `dtype`."""
        if self.cells in _WHOLE:
            return "uint64" if self.dtype == "uint64" else "int64"
        return self.dtype if self.cells == "times" else "f4" if self.dtype == "float32" else "f8"

    def plan(self, place: int, between: str, rest: bool, undecided: bool) -> native.ColumnPlan:
        least = most = 0
        if self.cells in ("reals", "commas"):
            reading = Reading.float32 if self.dtype == "float32" else Reading.float64
            most = int(np.finfo(np.float16).max) if self.dtype == "float16" else 0
        elif self.dtype == _FINE_TIME:
            reading = Reading.fine_times
        else:
            reading = Reading.integers if self.cells == "ids" else Reading[self.cells]
        if self.dtype == "bool":
            most = 1
        elif self.cells in _WHOLE:
            least, most = _range_of(self.dtype)
            least = 0 if self.cells == "ids" else least
        limits = least, most, self.exact, self.cells == "commas"
        return native.ColumnPlan(
            place,
            reading,
            between,
            rest,
            self.width,
            *limits,
            undecided,
            self.pattern,
            bool(self.expected),
        )

    def column_type(self, ragged: bool) -> ColumnType:
        shape = (self.width,) if self.width else (None,) if ragged else ()
        return ColumnType(TEXT if self.cells == "text" else np.dtype(self.dtype), shape)

    def complaint(self, name: str, misfit: Misfit, cell: str, stored: bool) -> str:
        """Why `cell` is refused. With `stored`, the type is that of the store appended to."""
        if misfit == Misfit.width:
            return f"column {shown(name)} needs {self.width} entries in each row, as in the store"
        found, advice = f"{shown(cell)} in column {shown(name)}", ""
        if self.expected and (misfit == Misfit.no_value or (self.cells, cell[0]) == ("ids", "-")):
            found = f"expected {self.expected.format(shown(name))}, "
            found += f"found {shown(cell)}" if cell.strip() else "but that cell is empty"
            advice = 'format="csv" reads gaps, text, and decimal commas beside any separator.'
        elif misfit == Misfit.no_value or self.cells == "truths":
            expected = {
                "truths": "true, false, 1 or 0",
                "integers": "an integer",
                "hex": "a token of at most 16 hex digits",
                "times": f"a time of the form {shown(self.pattern)}",
            }
            found += f" is not {expected.get(self.cells, 'a number')}"
        elif misfit == Misfit.point:
            found += " has a point, but others have a decimal comma"
            advice = 'If it marks thousands, pass thousands=".".'
        elif self.cells == "gapped":
            found += " is too large for float64 to hold exactly, as integers with empty cells need"
            advice = 'Pass "text" for it in types=, or "float64" to round.'
        elif self.cells in _WHOLE:
            found += f" does not fit {self.dtype}"
            advice = 'Pass another id_dtype, or its type in types, such as "text".'
        elif misfit == Misfit.inexact:
            found += f" does not fit {self.dtype}, which would round it"
        elif self.cells == "times":
            found += " lies outside the years 1678 to 2261, to which nanoseconds are limited"
            advice = 'Write the times with six places at most, or pass "text" for it in types=.'
        else:
            found += f" is too large for {self.dtype}"
            advice = "Pass a wider dtype, or its type in types."
        if stored:
            return f"{found}, and the store has the column as {self.dtype}"
        return f"{found}. {advice}" if advice else found


class Tally(NamedTuple):
    """What the cells of a column have shown so far. The scanner gives its fields for a block."""

    kinds: int = 0
    numbers: int = 0
    spellings: tuple[bytes, ...] = ()  # the first different ones of text
    first_rows: Sequence[tuple[int, int]] = ()  # kinds, and the row of a block that first has them
    # Of a `*rest`: its cells, and those up to the last that is not empty.
    least_cells: int = 2**64
    most_cells: int = 0
    least_filled: int = 2**64
    most_filled: int = 0

    def plus(self, other: Tally) -> Tally:
        return Tally(
            self.kinds | other.kinds,
            self.numbers + other.numbers,
            tuple(dict.fromkeys(self.spellings + other.spellings))[: native.MOST_SPELLINGS],
            (),
            min(self.least_cells, other.least_cells),
            max(self.most_cells, other.most_cells),
            min(self.least_filled, other.least_filled),
            max(self.most_filled, other.most_filled),
        )

    @property
    def all_empty(self) -> bool:
        return self.kinds in (0, Kind.empty) and not self.numbers

    def rule(self, dtype: str | None, id_dtype: str) -> CellRule:
        kinds = self.kinds
        if kinds & (Kind.text | Kind.leading_zero) or (
            kinds & Kind.missing and not kinds & (_INTEGERS | _REALS)
        ):
            return CellRule("text")
        if kinds & _REALS:
            dtype = dtype or ("float64" if kinds & Kind.past_float32 else "float32")
            return CellRule("commas" if kinds & COMMAS else "reals", dtype)
        if kinds & _GAPS:
            return CellRule("gapped", "float64", exact=True)
        if id_dtype == "uint64" and kinds & Kind.negative:
            return CellRule("integers", "int64")
        past_int64 = id_dtype == "int64" and kinds & Kind.unsigned
        return CellRule("integers", "uint64" if past_int64 else id_dtype)

    def width(self, rule: CellRule) -> int:
        """The entries of each row of a `*rest`, or 0 if it is ragged.

        Empty cells at the end of a row are padding, but gaps where reals fill a rectangle.
        """
        gapped = rule.dtype.startswith("float") and self.least_cells == self.most_cells
        even = self.least_filled == self.most_filled or gapped
        return self.most_filled if even and rule.cells != "text" else 0


@cache
def _range_of(dtype: str) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
