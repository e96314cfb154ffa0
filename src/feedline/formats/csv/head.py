"""A table's first lines, and the separator that cuts them into the most regular rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import dropwhile, islice
from typing import NamedTuple

from feedline.formats.csv.evidence import words_over_values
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


class Layout(NamedTuple):
    """What a file's first lines say about the rest of it. Lines count from 1."""

    delimiter: str
    names: list[str]  # in the file's order; empty where the header has none, and without a star
    line: int  # of the header, or else of the first record
    has_header: bool
    skipped_lines: int
    passed_over: list[tuple[int, str]]  # the titles, each with its line
    cells: int  # the most that a record may have, with empty ones after the named
    sample: list[Row]  # the first records
    repeated: Sequence[str] = ()  # the header's cells, if no record could have the same


class Stated(NamedTuple):
    """What the user or the format says of a table, as in `Csv`'s options.

    `numeric` says that the records are numbers, and that a header is optional. `naming` then
    takes the layout that was found and the file's path, and gives the columns the format's names.
    """

    delimiter: str | None = None
    names: Sequence[str] | None = None
    header: bool | None = None
    quoted: bool | None = None
    list_separators: Collection[str] = ()
    numeric: bool = False
    naming: Callable[[Layout, str], Layout] | None = None

    @property
    def rest(self) -> bool:
        """True if the last name has a star, and so takes the remaining cells."""
        return bool(self.names and self.names[-1].startswith("*"))


class Head:
    """The start of a file, whose lines end in LF.

    `given` is the separator that the user or Excel's `sep=` line states. `preamble` has that line
    and any opening comments, with their numbers: they take no part in the search.
    """

    def __init__(self, text: str, stated: Stated) -> None:
        start = text.rfind("\n", 0, len(text) - len(text.lstrip(" \t\n"))) + 1
        self._before, self.text = text.count("\n", 0, start), text[start:]
        self._stated, self.given = stated, stated.delimiter
        self._quoting = stated.quoted is not False
        self._ragged = stated.rest or stated.numeric
        self.preamble: list[tuple[int, str]] = []
        if hint := _EXCEL_HINT.match(self.text):
            self.preamble, self.text = [(self._before + 1, hint[0])], self.text[hint.end() :]
            self.given = self.given or hint[1]
        if comments := _PREAMBLE.match(self.text):  # all but the last, which may be the header
            lines = comments[0].split("\n")[:-1]
            self.preamble += [(n, line) for n, line in enumerate(lines, self._before + 1) if line]
            self._before, self.text = self._before + len(lines), self.text[comments.end() :]
        self._lines = self.text.split("\n")
        self.split = cache(self._split)

    def line(self, number: int) -> str:
        return self._lines[number - self._before - 1]

    def _split(self, delimiter: str, count: int = ROWS) -> list[Row]:
        """The first rows that are not empty. Blanks that align a table are one separator."""
        found = split_rows(self.text, delimiter, self._quoting)
        numbered = (Row(row.line + self._before, row.cells) for row in found)
        rows = list(islice(filter(self._is_filled, numbered), count))
        if delimiter != " ":
            return rows
        aligned = [Row(line, list(filter(None, cells)) or [""]) for line, cells in rows]
        return rows if self._regular(rows) > self._regular(aligned) else aligned

    def _is_filled(self, row: Row) -> bool:
        """False for an empty line or a row of separators. pandas writes a lone gap as `""`."""
        return any(row.cells) or (self.line(row.line) == '""' and not self._ragged)

    def separator(self) -> str:
        """The best separator, or a comma for a table of one column."""
        stated, width = self._stated, len(self._stated.names or ())
        if width == 1 and not stated.rest:
            return ","
        if self._quoting and _QUOTED_BETWEEN_BLANKS.match(self.text):
            return " "  # as R's write.table has it
        rare = [s for s in RARE_SEPARATORS if s not in stated.list_separators]
        tables = {s: self.split(s) for s in (*SEPARATORS, *rare) if s in self.text}
        candidates = [
            s
            for s, rows in tables.items()
            if self._regular(rows) and (s in SEPARATORS or width or _starts_table(rows, s))
        ]
        best = max(candidates, key=lambda s: self._merit(s, tables[s]), default=",")
        regular = self._regular(tables.get(best, []))
        if (width or stated.numeric) and not 2 * regular >= len(tables.get(best, ())) > 0:
            rows = self.split(" ")
            fits = _numbers(rows) if stated.numeric else stated.rest or usual_width(rows) == width
            if fits and self._regular(rows) > regular:
                return " "
        return best

    def _merit(self, separator: str, rows: list[Row]) -> tuple[int, ...]:
        """How well a separator fits. Cells seldom hold tabs, so those win a tie."""
        tabs = separator == "\t" and 2 * sum(any(row.cells[1:]) for row in rows) > len(rows)
        if self._ragged:
            return tabs, _numbers(rows), sum(len(row.cells) for row in rows)
        as_named = usual_width(rows) == len(self._stated.names or ())
        return self._regular(rows), as_named, tabs, _numbers(rows)

    def _regular(self, rows: list[Row]) -> int:
        """The number of rows with the usual number of cells, none of them cut within quotes."""
        if self._quoting and '"' in self.text:
            rows = [row for row in rows if not any(cell.startswith('"') for cell in row.cells)]
        if self._ragged:
            return sum(len(row.cells) >= max(len(self._stated.names or ()), 2) for row in rows)
        width = usual_width(rows)
        return sum(len(row.cells) == width for row in rows) if width > 1 else 0


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells, from the first row on that has several."""
    widths = Counter(len(row.cells) for row in dropwhile(lambda row: len(row.cells) == 1, rows))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _numbers(rows: list[Row]) -> int:
    return sum(is_number(cell) for row in rows[:20] for cell in row.cells[:100])


def _starts_table(rows: list[Row], separator: str) -> bool:
    """True if the first line has the separator, or the lines above a table are plainly titles."""
    first, *below = dropwhile(lambda row: len(row.cells) == 1, rows)
    titles = rows[: -1 - len(below)]
    if all(map(is_comment, titles)):
        return True
    if not below or any(len(row.cells) != len(first.cells) for row in below):
        return False
    set_apart = first.line - titles[-1].line > below[0].line - first.line
    return set_apart or separator == "::" or words_over_values(first.cells, below) > 0
