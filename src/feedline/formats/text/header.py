"""Finds the separator and the header of a table whose records are numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from feedline.formats.text.first_lines import (
    Row,
    separator_of,
    shown,
    split_cells,
    without_padding,
)
from feedline.runtime.errors import FormatError

_ROWS = 100
_OTHER_SEPARATOR = re.compile(r"[\s:|]+")


class Header(NamedTuple):
    """A file's separator, and the rows that stand above its first record."""

    delimiter: str
    above: list[Row]  # titles and column names, without the empty cells at their ends
    skipped_lines: int
    lines: Sequence[str]

    @property
    def names(self) -> list[str]:
        return self.above[-1].cells if self.above else []

    @property
    def line(self) -> int:
        return self.above[-1].line

    def records(self) -> Iterator[list[str]]:
        """The cells of the first records."""
        rows = (split_cells(line, self.delimiter) for line in self.lines[self.skipped_lines :])
        return filter(any, rows)


def find_header(
    lines: Sequence[str],
    path: str,
    delimiter: str | None,
    is_value: Callable[[str], bool],
) -> Header:
    """The header among a file's first `lines`. Its `names` are empty if there is none.

    The records begin at the first line that starts with a value or consists mostly of values, so a
    damaged first record stays a record and the scanner reports it.

    >>> find_header(["Sales", "", "shop;total", "7;15"], "sales.csv", None, str.isdigit)[:3]
    (';', [Row(line=1, cells=['Sales']), Row(line=3, cells=['shop', 'total'])], 3)
    """
    above: list[Row] = []
    for number, line in enumerate(lines, 1):
        separator = delimiter or separator_of(line) or "\t"
        cells = without_padding(split_cells(line, separator))
        if _is_record(cells, is_value):
            return _header_above(number, lines, path, delimiter, above, is_value)
        if cells:
            above.append(Row(number, cells))
        if len(above) > _ROWS:
            break
    if above and not _is_bare_header(above, is_value):
        last = min(above, key=lambda row: not any(map(is_value, row.cells[1:])))
        raise FormatError(
            f"expected records that start with a number, found {shown(lines[last.line - 1])}. "
            'Pass delimiter= for another separator, or format="csv" for a table with text.',
            path,
            last.line,
        )
    # Blanks are left to the scanner: the last of `lines` may be the start of an endless one.
    filled = max((number for number, line in enumerate(lines, 1) if line.strip(" ")), default=0)
    return Header(delimiter or "\t", above, filled, lines)


def _is_record(cells: list[str], is_value: Callable[[str], bool]) -> bool:
    filled = [cell.strip() for cell in cells if cell]
    if len(filled) == 1:  # perhaps a record with another separator, or with none left
        return all(map(is_value, _OTHER_SEPARATOR.split(filled[0].strip('"'))))
    return bool(filled) and (is_value(cells[0]) or 2 * sum(map(is_value, filled)) > len(filled))


def _is_bare_header(rows: list[Row], is_value: Callable[[str], bool]) -> bool:
    """Whether a file without records holds a header, and at most a title beside it."""
    names = rows[-1].cells
    alike = sum(len(row.cells) == len(names) for row in rows)
    return len(rows) <= _ROWS and len(names) > 1 and alike == 1 and not is_value(names[-1])


def _header_above(
    first: int,
    lines: Sequence[str],
    path: str,
    delimiter: str | None,
    above: list[Row],
    is_value: Callable[[str], bool],
) -> Header:
    line = lines[first - 1]
    separator = delimiter or next(filter(None, map(separator_of, lines[first - 1 :])), None)
    if separator is None and (other := _OTHER_SEPARATOR.search(line.strip())):
        raise FormatError(
            f"found no tab, semicolon, comma, :: or | in {shown(line)}. "
            f"Pass the separator, as in delimiter={shown(other[0])}.",
            path,
            first,
        )
    separator = separator or "\t"
    width = len(without_padding(split_cells(line, separator)))
    for place, row in enumerate(above):
        if len(row.cells) == width and is_value(row.cells[-1]):  # a record, badly damaged
            return Header(separator, above[:place], row.line - 1, lines)
    return Header(separator, above, first - 1, lines)
