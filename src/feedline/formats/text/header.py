"""Finds the separator and the header of a delimited file, for every format with cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import NamedTuple

from feedline.formats.text.first_lines import (
    SEPARATORS,
    Row,
    is_number,
    separator_of,
    shown,
    split_cells,
    split_rows,
    without_padding,
)
from feedline.runtime.errors import FormatError

_ROWS = 100
_YEAR = re.compile("(19|20)[0-9][0-9]")
_OTHER_SEPARATOR = re.compile(r"[\s:|]+")


class Header(NamedTuple):
    """A file's separator, and the rows that stand above its first record."""

    delimiter: str
    above: list[Row]  # titles and column names, without the empty cells at their ends
    skipped_lines: int
    lines: Sequence[str]
    cells: int = 0  # of a row in a table with text, with the empty ones that follow the named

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
    is_value: Callable[[str], bool] | None = None,
) -> Header:
    """The header among a file's first `lines`. Its `names` are empty if there is none.

    With `is_value`, the records begin at the first line that starts with a value or consists
    mostly of values, so a damaged first record stays a record and the scanner reports it.
    Without it, any cell may be text, and the shape of the table decides.

    >>> find_header(["Sales", "", "shop;total", "north;1,5"], "sales.csv", None)[:3]
    (';', [Row(line=3, cells=['shop', 'total'])], 3)
    """
    if is_value is None:
        return _by_shape(lines, delimiter)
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
            f"found no tab, semicolon or comma in {shown(line)}. "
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


def _by_shape(lines: Sequence[str], delimiter: str | None) -> Header:
    text = "\n".join(lines)
    tables = {s: _filled_rows(text, s) for s in ([delimiter] if delimiter else SEPARATORS)}
    separator = max(tables, key=lambda s: _regular_rows(tables[s]))
    if not delimiter and not _regular_rows(tables[separator]):
        separator = ","
    rows = tables[separator]
    if rows and re.fullmatch("sep=.?", separator.join(without_padding(rows[0].cells))):
        del rows[0]
    if not rows:
        return Header(separator, [], 0, lines)
    width = _usual_width(rows)
    place = _place_of_header(rows, width)
    line, cells = rows[place]
    if not _are_names(cells, rows[place + 1 :]):
        return Header(separator, [], 0, lines)
    names = without_padding(cells)
    below = [row.cells for row in rows[place + 1 :] if len(row.cells) == width]
    padded = len(below) > 1 and not any(any(row[len(names) :]) for row in below)
    last_line = line + sum(name.count("\n") for name in names)
    return Header(separator, [Row(line, names)], last_line, lines, max(len(cells), width * padded))


def _filled_rows(text: str, delimiter: str) -> list[Row]:
    return list(islice((row for row in split_rows(text, delimiter) if any(row.cells)), _ROWS))


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells, from the first row on that has several."""
    table = list(dropwhile(lambda row: len(row.cells) == 1, rows))
    widths = Counter(len(row.cells) for row in table)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _regular_rows(rows: list[Row]) -> int:
    """How many rows a separator cuts into equally many cells. Cuts within quotes are no good."""
    width = _usual_width(rows)
    whole = (row for row in rows if not any(cell.startswith('"') for cell in row.cells))
    return sum(len(row.cells) == width for row in whole) if width > 1 else 0


def _place_of_header(rows: list[Row], width: int) -> int:
    span = max(
        len(without_padding(row.cells)) for row in rows if len(row.cells) == width or width == 1
    )

    def filled(row: Row) -> int:  # pandas leaves the name of its index empty
        return 1 + sum(map(bool, row.cells[1:]))

    broad = [place for place, row in enumerate(rows) if 2 * filled(row) > span] or [0]
    uncommented = [place for place in broad if not rows[place].cells[0].startswith("#")]
    # Where there are numbers, a full row of words above them is the header, whatever precedes it.
    header = None
    for place in uncommented:
        cells = rows[place].cells
        if header is not None and any(map(is_number, cells)):
            return header
        if any(map(is_number, cells)) and len(cells) == width:
            break
        if header is None and filled(rows[place]) == span == len(without_padding(cells)):
            header = place
    return broad[0] if width > 1 else 0


def _are_names(cells: list[str], below: list[Row]) -> bool:
    """Whether a row's numbers, if it has any, name columns and are no record's values."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers:
        return True
    columns = [
        (name, [row.cells[place] for row in below if any(row.cells[place : place + 1])])
        for place, name in enumerate(cells)
    ]
    if all(map(_YEAR.fullmatch, numbers)):
        years_below = (
            _YEAR.fullmatch(x) for name, column in columns if is_number(name) for x in column
        )
        if below and len(numbers) < len(cells) and not any(years_below):
            return True
    counting = any(numbers == [str(start + n) for n in range(len(numbers))] for start in (0, 1))
    if counting and not cells[0]:  # as pandas writes columns without names
        return True
    word_over_numbers = any(
        name and column and not is_number(name) and all(map(is_number, column))
        for name, column in columns
    )
    return word_over_numbers and (counting or 2 * len(numbers) <= len(without_padding(cells)))
