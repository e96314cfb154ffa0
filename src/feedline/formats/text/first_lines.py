"""What the first lines of a delimited file show: its separator, title, header and records."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from feedline.runtime.errors import FormatError, printable

SEPARATORS = ("\t", ";", ",")

_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_QUOTED = re.compile(r'"[^"]*"')
_OTHER_SEPARATOR = re.compile(r"[\s:|]+")
_TITLE_LINES = 100
_LINES = 2000


class Row(NamedTuple):
    """The cells of the record that starts on `line`, which counts from 1."""

    line: int
    cells: list[str]


class Heading(NamedTuple):
    """How a file of numbers starts."""

    delimiter: str
    above: list[Row]  # titles and headers, without the empty cells at their ends
    skipped_lines: int
    lines: Sequence[str]

    def records(self) -> Iterator[list[str]]:
        """The cells of the first records."""
        rows = (split_cells(line, self.delimiter) for line in self.lines[self.skipped_lines :])
        return filter(any, rows)


def lines_of(head: bytes) -> list[str]:
    """The first lines as text. Bytes that are no UTF-8 are left for the scan to report."""
    lines = head.splitlines()
    del lines[len(head[: len(head) - len(head.lstrip())].splitlines()) + _LINES :]
    return [line.decode(errors="surrogateescape") for line in lines]


def shown(text: str) -> str:
    """`text` in quotes and cut short, for a message."""
    return f'"{printable(text[:60])}{"..." * (len(text) > 60)}"'


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def separator_of(line: str) -> str | None:
    """The first of tab, semicolon and comma that stands between the cells of `line`."""
    bare = _QUOTED.sub("x", line)
    return next((s for text in (bare.strip(), bare) for s in SEPARATORS if s in text), None)


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Every record of `text`, without quotes and blanks around its cells."""
    if '"' not in text:
        yield from (
            Row(n, split_cells(line, delimiter)) for n, line in enumerate(text.split("\n"), 1)
        )
        return
    between = re.escape(delimiter)
    blanks = rf"(?:(?!{between})[ \t])*+"
    cell = re.compile(rf'(?:{blanks}"((?:[^"]++|"")*+)"{blanks}|(.*?))({between}|\n|\Z)')
    row = Row(1, [])
    line = 1
    for found in cell.finditer(text):
        quoted, plain, ending = found.groups()
        row.cells.append(plain.strip(" \t") if quoted is None else quoted.replace('""', '"'))
        line += found[0].count("\n")
        if ending != delimiter:
            yield row
            row = Row(line, [])
        if not ending:
            return


def split_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line.

    >>> split_cells('1, "Heat, The" ,', ",")
    ['1', 'Heat, The', '']
    """
    if '"' in line:
        return next(split_rows(line, delimiter)).cells
    return [cell.strip(" \t") for cell in line.split(delimiter)]


def without_padding(cells: Sequence[str]) -> list[str]:
    """`cells` without the empty ones at the end."""
    return list(cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)])


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def find_heading(
    lines: Sequence[str],
    path: str,
    delimiter: str | None,
    is_value: Callable[[str], bool] = is_number,
) -> Heading:
    """Find the first record among a file's first `lines`.

    It is the first line that starts with a value or is made of values for the most part. So a
    damaged first record stays a record, and the scanner reports it like any other.
    """
    above: list[Row] = []
    for number, line in enumerate(lines, 1):
        separator = delimiter or separator_of(line) or "\t"
        cells = without_padding(split_cells(line, separator))
        if _is_record(cells, is_value):
            return _heading_from(number, lines, path, delimiter, above, is_value)
        if cells:
            above.append(Row(number, cells))
        if len(above) > _TITLE_LINES:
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
    return Heading(delimiter or "\t", above, filled, lines)


def _is_record(cells: list[str], is_value: Callable[[str], bool]) -> bool:
    filled = [cell.strip() for cell in cells if cell]
    if len(filled) == 1:  # perhaps a record with another separator, or with none left
        return all(map(is_value, _OTHER_SEPARATOR.split(filled[0].strip('"'))))
    return bool(filled) and (is_value(cells[0]) or 2 * sum(map(is_value, filled)) > len(filled))


def _is_bare_header(rows: list[Row], is_value: Callable[[str], bool]) -> bool:
    """Whether a file without records holds a header, and at most a title beside it."""
    names = rows[-1].cells
    alike = sum(len(row.cells) == len(names) for row in rows)
    return len(rows) <= _TITLE_LINES and len(names) > 1 and alike == 1 and not is_value(names[-1])


def _heading_from(
    first: int,
    lines: Sequence[str],
    path: str,
    delimiter: str | None,
    above: list[Row],
    is_value: Callable[[str], bool],
) -> Heading:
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
            return Heading(separator, above[:place], row.line - 1, lines)
    return Heading(separator, above, first - 1, lines)
