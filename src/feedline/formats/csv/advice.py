"""The calls that an error offers for a table whose first row, or whose times, are in doubt."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product

from feedline.formats.csv.evidence import is_gap, is_value
from feedline.formats.text.first_lines import Row, is_number, without_padding

_MOST_NAMES = 8
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%b/%Y", "%d/%b/%y")
_NAMED_DAYS = ("%b %d, %Y", "%B %d, %Y", "%d %B %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# The digits of a count since 1970 in each unit, for the years 1973 to 2286.
_UNITS = {9: "s", 10: "s", 12: "ms", 13: "ms", 15: "us", 16: "us", 18: "ns", 19: "ns"}


def csv_call(**options: object) -> str:
    """The call as a user would type it. Options that are None are left out.

    >>> csv_call(names=["a"], header=True, delimiter=None)
    'fl.Csv(names=["a"], header=True)'
    """
    spelled = (
        f"{name}={value if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
        if value is not None
    )
    return f"fl.Csv({', '.join(spelled)})"


def calls_without_header(records: Sequence[Row], delimiter: str, given: str | None) -> list[str]:
    """The calls that read `records`, each with its purpose. `given` is the user's delimiter."""
    rows = [without_padding(row.cells) for row in records]
    width = max(map(len, rows))
    ragged = len({len(row.cells) for row in records}) > 1 and len(set(map(len, rows))) > 1
    if (delimiter == " " or width == 1) and not given and _has_mixed_column(rows, ragged):
        return []  # any text has blanks, so they alone do not make it a table
    if ragged:
        return [
            f"{csv_call(names=['id', '*items'], delimiter=given)} for a first cell and the rest"
        ]
    if width <= _MOST_NAMES:
        call = csv_call(names=list("abcdefgh"[:width]), delimiter=given)
        calls = [f"{call} with a name for each cell"]
    else:
        call = csv_call(header=False, delimiter=" " if delimiter == " " else given)
        calls = [f"{call} for column_1 to column_{width}, or names= with a name for each"]
    if width > 2 and all(is_number(cell) for cells in rows for cell in cells if cell):
        call = csv_call(names=["label", "*features"], delimiter=given)
        calls.append(f"{call} for a label and its features")
    return calls


def patterns_for(name: str, cell: str) -> str:
    """A sentence with the options for `times` that read `cell`, or nothing if none is known."""
    cell = cell.strip()
    mark = next((mark for mark in "/.-" if mark in cell[:5]), " ")
    days = [day.replace("/", mark) for day in _DAYS] + list(_NAMED_DAYS)
    patterns = []
    for pattern in map("".join, product(days, _CLOCKS)):
        with suppress(ValueError):
            datetime.strptime(cell, pattern)
            patterns.append(pattern)
    if (whole := cell.partition(".")[0]).isdecimal() and len(whole) in _UNITS:
        patterns.append(_UNITS[len(whole)])
    options = (f"times={json.dumps({name: pattern}, ensure_ascii=False)}" for pattern in patterns)
    return f". Pass {' or '.join(options)}." if patterns else ""


def _has_mixed_column(rows: list[list[str]], ragged: bool) -> bool:
    """True if numbers and words share a column. Ragged rows have a first column and the rest."""
    if ragged:
        columns = [[cells[0] for cells in rows], [cell for cells in rows for cell in cells[1:]]]
    else:
        columns = [list(column) for column in zip(*rows, strict=False)]
    return any(len({is_value(c) for c in column if not is_gap(c)}) > 1 for column in columns)
