"""The separator and the header of a table whose cells may be text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, islice
from typing import NamedTuple

from feedline.formats.text.first_lines import (
    SEPARATORS,
    Row,
    is_number,
    split_rows,
    without_padding,
)

_ROWS = 100
_YEAR = re.compile("(19|20)[0-9][0-9]")


class Header(NamedTuple):
    delimiter: str
    names: list[str]  # up to the last that is not empty
    cells: int  # of a row, with the empty ones that follow the named
    line: int
    skipped_lines: int


def find_header(lines: Sequence[str], delimiter: str | None) -> Header | None:
    """The header among a file's first `lines`, or None if they start with a record.

    >>> find_header(["Sales", "", "shop;total", "north;1,5"], None)
    Header(delimiter=';', names=['shop', 'total'], cells=2, line=3, skipped_lines=3)
    """
    text = "\n".join(lines)
    tables = {s: _filled_rows(text, s) for s in ([delimiter] if delimiter else SEPARATORS)}
    separator = max(tables, key=lambda s: _regular_rows(tables[s]))
    if not delimiter and not _regular_rows(tables[separator]):
        separator = ","
    rows = tables[separator]
    if rows and re.fullmatch("sep=.?", separator.join(without_padding(rows[0].cells))):
        del rows[0]
    if not rows:
        return None
    width = _usual_width(rows)
    place = _place_of_header(rows, width)
    line, cells = rows[place]
    if not _are_names(cells, rows[place + 1 :]):
        return None
    names = without_padding(cells)
    below = [row.cells for row in rows[place + 1 :] if len(row.cells) == width]
    padded = len(below) > 1 and not any(any(row[len(names) :]) for row in below)
    last_line = line + sum(name.count("\n") for name in names)
    return Header(separator, names, max(len(cells), width if padded else 0), line, last_line)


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
