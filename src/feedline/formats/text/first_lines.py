"""Splits the first lines of a delimited file into cells."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from feedline.runtime.errors import printable

SEPARATORS = ("\t", ";", ",")
# Text and lists hold these too, so they count only where those above do not fit.
RARE_SEPARATORS = ("::", "|")
# A real as the sparse formats spell it, to be matched in any letter case.
REAL = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)"

_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")


class Row(NamedTuple):
    """The cells of the record that starts on `line`, which counts from 1."""

    line: int
    cells: list[str]


def shown(text: str) -> str:
    """`text` in quotes and cut short, for a message."""
    return f'"{printable(text[:60])}{"..." * (len(text) > 60)}"'


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_rows(text: str, delimiter: str, quoting: bool = True) -> Iterator[Row]:
    """Every record of `text`, without quotes and blanks around its cells.

    >>> next(split_rows('1, "Heat, The" ,', ",")).cells
    ['1', 'Heat, The', '']
    """
    if not (quoting and '"' in text):
        for number, whole in enumerate(re.finditer("(?m)^.*", text), 1):
            yield Row(number, [cell.strip(" \t") for cell in whole[0].split(delimiter)])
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


def without_padding(cells: Sequence[str]) -> list[str]:
    """`cells` without the empty ones at the end."""
    return list(cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)])


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()
