"""The type that a CSV column's cells ask for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from feedline._native.scan import Kind, Reading
from feedline.columns.column import Array
from feedline.formats.csv.columns import GAPS, INTEGERS, REALS, CellRule, among, read_cells

# Text in so few cells of a column of numbers is more likely a slip than meant.
_STRAY_CELLS = 3


@dataclass
class Tally:
    """Counts of the kinds of cell in one column, from which its type is chosen."""

    counts: Array = field(default_factory=lambda: np.zeros(len(Kind), np.int64))
    first_text: str = ""  # its file and line, while there is little text
    fractions: bool = False
    past_float32: bool = False  # a whole number that float32 would round

    @classmethod
    def of(cls, cells: Any, decimal_comma: bool, where: Callable[[int], str]) -> Tally:
        kinds, bits = read_cells(cells, Reading.reals, decimal_comma)
        tally = cls(np.bincount(kinds, minlength=len(Kind)))
        if 0 < tally.counts[Kind.text] <= _STRAY_CELLS:
            tally.first_text = where(int(np.argmax(kinds == int(Kind.text))))
        numbers = bits.view(np.float64)
        if tally._has(*REALS):
            tally.fractions = bool((np.floor(numbers) < numbers).any())
        if not tally.fractions:
            large = numbers[(np.abs(numbers) > 2**24) & among(kinds, *INTEGERS, Kind.point_real)]
            with np.errstate(over="ignore"):
                tally.past_float32 = bool((large.astype(np.float32) != large).any())
        return tally

    def add(self, later: Tally) -> None:
        self.counts += later.counts
        self.first_text = self.first_text or later.first_text
        self.fractions |= later.fractions
        self.past_float32 |= later.past_float32

    @property
    def plainly_text(self) -> bool:
        """Whether more cells can change nothing."""
        return bool(self.counts[Kind.text] > _STRAY_CELLS)

    def settled(self, dtype: str) -> bool:
        """Whether more cells that fit the rule can change neither it nor the `doubt`."""
        if self._has(Kind.text):
            return self.plainly_text
        if self._has(*REALS):
            return self.fractions or dtype != "float32"
        return self._has(*INTEGERS)

    @property
    def all_empty(self) -> bool:
        return bool(self.counts[Kind.empty] == self.counts.sum())

    def rule(self, dtype: str, id_dtype: str) -> CellRule:
        has = self._has
        if has(Kind.text) or (has(Kind.missing) and not has(*INTEGERS, *REALS)):
            return CellRule("text")
        if has(*REALS):
            return CellRule("commas" if has(Kind.comma_real) else "reals", dtype)
        if has(*GAPS):
            return CellRule("gapped", "float64")
        if id_dtype == "uint64" and has(Kind.negative):
            return CellRule("integers", "int64")
        past_int64 = id_dtype == "int64" and has(Kind.unsigned)
        return CellRule("integers", "uint64" if past_int64 else id_dtype)

    def doubt(self, name: str, dtype: str) -> str | None:
        """A warning, where the rule is likely not what was meant."""
        texts, numbers = self.counts[Kind.text], self.counts[[*INTEGERS, *REALS]].sum()
        if self.first_text and not self.plainly_text and numbers > 2 * texts:
            return (
                f"{self.first_text}: this line has text in column {name}, so the column's numbers "
                "are read as text too. Pass its type in types= to say which is meant."
            )
        rounded = dtype == "float32" and self.past_float32 and self._has(*REALS) and not texts
        if rounded and not self.fractions:
            return (
                f'column {name} holds whole numbers written as reals, such as "7.0", and float32 '
                'rounds the larger ones. If they are ids, pass "int64" or "float64" in types=.'
            )
        return None

    def without_doubts(self) -> Tally:
        return replace(self, first_text="", past_float32=False)

    def _has(self, *kinds: Kind) -> bool:
        return bool(self.counts[list(kinds)].any())
