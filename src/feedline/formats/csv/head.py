"""A table's first lines, and the separator that cuts them into the most regular rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import dropwhile, islice
from typing import NamedTuple

from feedline.formats.csv import evidence
from feedline.formats.text.first_lines import (
    RARE_SEPARATORS,
    SEPARATORS,
    Row,
    is_number,
    split_rows,
)

ROWS = 100
_PREAMBLE = re.compile(r"\n*+(#[# ].*+\n++(?=#[# ]))++")
_QUOTED_BETWEEN_BLANKS = re.compile(r'"[^"\n]++"( "[^"\n]++")++\n')
_EXCEL_HINT = re.compile(r'"?sep=([^\w\n"])?"?[\t;, ]*(?=\n|\Z)')


class Stated(NamedTuple):
    """What the user has said of the layout. A last name with a star takes the remaining cells."""

    delimiter: str | None = None
    names: Sequence[str] | None = None
    header: bool | None = None
    quoted: bool | None = None
    list_separators: Collection[str] = ()

    @property
    def rest(self) -> bool:
        return bool(self.names and self.names[-1].startswith("*"))


class Head:
    """The start of a file, whose lines end in LF. `given` is a separator that needs no search."""

    def __init__(self, text: str, stated: Stated) -> None:
        start = text.rfind("\n", 0, len(text) - len(text.lstrip(" \t\n"))) + 1
        self._before, self.text = text.count("\n", 0, start), text[start:]
        self._stated, self.given = stated, stated.delimiter
        self.hints: list[tuple[int, str]] = []
        if hint := _EXCEL_HINT.match(self.text):
            self.hints, self.text = [(self._before + 1, hint[0])], self.text[hint.end() :]
            self.given = self.given or hint[1]
        # A long preamble must not outvote the table. Its last line may be the header.
        if preamble := _PREAMBLE.match(self.text):
            lines = preamble[0].split("\n")[:-1]
            self.hints += [(n, line) for n, line in enumerate(lines, self._before + 1) if line]
            self._before, self.text = self._before + len(lines), self.text[preamble.end() :]

    def line(self, number: int) -> str:
        return self._lines[number - self._before - 1]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def split(self, delimiter: str, count: int = ROWS) -> list[Row]:
        """The first rows that are not empty."""
        found = split_rows(self.text, delimiter, self._stated.quoted is not False)
        filled = (Row(row.line + self._before, row.cells) for row in found if any(row.cells))
        rows = list(islice(filled, count))
        if delimiter != " ":
            return rows
        aligned = [Row(line, list(filter(None, cells))) for line, cells in rows]
        return rows if self._regular(rows) > self._regular(aligned) else aligned

    def _regular(self, rows: list[Row]) -> int:
        """How many rows are cut into equally many cells. Cuts within quotes are no good."""
        if self._stated.quoted is not False and '"' in self.text:
            rows = [row for row in rows if not any(map(_is_cut_in_quotes, row.cells))]
        if self._stated.rest:
            return sum(len(row.cells) >= max(len(self._stated.names or ()), 2) for row in rows)
        width = usual_width(rows)
        return sum(len(row.cells) == width for row in rows) if width > 1 else 0

    def separator(self) -> str:
        names = self._stated.names
        if names and len(names) == 1 and not self._stated.rest:
            return ","
        if self._stated.quoted is not False and _QUOTED_BETWEEN_BLANKS.match(self.text):
            return " "  # as R's write.table has it
        rare = [s for s in RARE_SEPARATORS if s not in self._stated.list_separators]
        tables = {s: self.split(s) for s in (*SEPARATORS, *rare) if s in self.text}

        def merit(separator: str) -> tuple[int, bool]:
            rows = tables[separator]
            return self._regular(rows), bool(names) and usual_width(rows) == len(names or ())

        best = max((s for s in SEPARATORS if s in tables), key=merit, default=None)
        for other in (s for s in rare if s in tables and (names or _starts_table(tables[s], s))):
            ours = (merit(best), _share_of_numbers(tables[best])) if best else ((0, False), 0.0)
            if (merit(other), _share_of_numbers(tables[other])) > ours:
                best = other
        regular = merit(best)[0] if best else 0
        if names and not (best and 2 * regular >= len(tables[best])):
            rows = self.split(" ")
            fitting = self._stated.rest or usual_width(rows) == len(names)
            if fitting and self._regular(rows) > regular:
                return " "
        return best if best and regular else ","


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells, from the first row on that has several."""
    widths = Counter(len(row.cells) for row in dropwhile(lambda row: len(row.cells) == 1, rows))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _is_cut_in_quotes(cell: str) -> bool:
    return cell.startswith('"')


def _share_of_numbers(rows: list[Row]) -> float:
    cells = [cell for row in rows[:10] for cell in row.cells[:100]]
    return sum(map(is_number, cells)) / max(len(cells), 1)


def _starts_table(rows: list[Row], separator: str) -> bool:
    """Whether the first line has the separator, or else what stands above it is plainly a title."""
    table = list(dropwhile(lambda row: len(row.cells) == 1, rows))
    titles = rows[: len(rows) - len(table)]
    if not table or all(map(is_comment, titles)):
        return bool(table)
    first, *below = table
    if not below or any(len(row.cells) != len(first.cells) for row in below):
        return False
    set_apart = first.line - titles[-1].line > below[0].line - first.line
    return set_apart or separator == "::" or evidence.has_word_over_values(first.cells, below)
