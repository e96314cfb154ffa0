"""Criteo's click logs: a label, 13 counts and 26 hex tokens a line."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from feedline._native import scan as native
from feedline.formats.csv.head import Layout
from feedline.formats.csv.layout import layout_of_numbers
from feedline.formats.text.delimited import Delimited
from feedline.formats.text.driver import Start
from feedline.formats.text.first_lines import is_number, plain_name
from feedline.formats.text.lines import LineFormat
from feedline.runtime.errors import FormatError, WrongArgument

_NAMES = ("label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27)))
_FIELDS = {name.lower(): field for field, name in enumerate(_NAMES)} | {"click": 0}
_IGNORED, _ID = -1, -2
_TOKEN = re.compile("[0-9a-fA-F]{8}")
_VOTES = 15


@dataclass(frozen=True, kw_only=True)
class Criteo(Delimited, LineFormat):
    """Reads Criteo's click logs, which have a label, 13 counts and 26 hex tokens a line.

    The columns are `label`, `dense` [rows, 13] with NaN for an empty count, and `sparse`
    [rows, 26] with -1 for an empty token.

    Args:
        labelled: Whether lines start with a label, which those of the test files do not. By default
            the header or the first records tell: a row of 40 cells has one, and a row with a token
            in cell 14 has none.
        delimiter: The text between two cells. By default it is found for each file.
        dtype: The type of reals, "float32" or "float64".
        id_dtype: The type of tokens, "int64" or "int32". "uint64" is refused, since it has no -1.
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> line = "1\\t-2" + "\\t" * 13 + "ffffffff" + "\\t" * 25
        >>> data = fl.read(io.BytesIO(line.encode()), fl.Criteo())
        >>> data["dense"][0, :2].tolist(), data["sparse"][0, :2].tolist()
        ([-2.0, nan], [4294967295, -1])
    """

    name: ClassVar[str] = "criteo"

    labelled: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labelled is not None:
            self._check_flags("labelled")
        if self.id_dtype == "uint64":
            raise WrongArgument('an empty token is -1, so id_dtype must be "int64" or "int32"')

    def _start(self, head: bytes, path: str) -> Start:
        layout = layout_of_numbers(head, path, self.delimiter)
        fields = self._fields_by_header(layout, path)
        if fields is None:
            labelled = _has_label(layout, path) if self.labelled is None else self.labelled
            fields = list(range(0 if labelled else 1, len(_NAMES)))
        return Start((layout.delimiter, fields), layout.skipped_lines)

    def _scanner(self, dialect: tuple[str, list[int]]) -> native.Scanner:
        return native.criteo_scanner(*self._types, *dialect)

    def _fields_by_header(self, layout: Layout, path: str) -> list[int] | None:
        """What each cell holds, or None if no line is a header."""
        if not layout.has_header or 2 * sum(map(bool, layout.names)) < len(_NAMES):
            return None
        fields = _named_fields([plain_name(cell) for cell in layout.names])
        for field, name in enumerate(_NAMES):
            count = fields.count(field)
            if count > 1 or (count == 0 and (field > 0 or self.labelled)):
                reason = f'the header {"repeats" if count else "lacks"} the column "{name}"'
                raise FormatError(f'{reason}. format="csv" reads any table.', path, layout.line)
        if self.labelled is False:
            return [field or _IGNORED for field in fields]
        return fields


def holds_criteo(rows: Sequence[Sequence[str]]) -> bool:
    """True if most of these rows are Criteo's records."""
    fitting = sum(
        all(is_number(cell) for cell in cells[1:13] if cell)  # a bad label is for the scan
        and all(_TOKEN.fullmatch(cell) for cell in cells[14:] if cell)
        and any(_TOKEN.fullmatch(cell) and not cell.isdigit() for cell in cells[13:])
        for cells in rows
    )
    return 2 * fitting >= sum(len(cells) > 13 and any(cells) for cells in rows) > 0


def _named_fields(names: list[str]) -> list[int]:
    """The field of each cell, by Criteo's names. Other names, such as dense_0, go by position."""
    fields = [_FIELDS.get(name, _IGNORED) for name in names]
    leading = names[0] in ("id", "")
    fields[:leading] = [_ID] * leading
    count = len(names) - leading
    by_place = [_ID] * leading + list(range(len(_NAMES) - count, len(_NAMES)))
    known = sum(field > 0 for field in fields)
    if count in (39, 40) and (known == 0 or ("c0" in names and "c26" not in names)):
        return by_place if 0 not in fields or by_place[fields.index(0)] == 0 else fields
    return fields


def _has_label(layout: Layout, path: str) -> bool:
    """Whether most of the first records start with a label. A damaged one is outvoted."""
    signs = (sign for row in layout.sample if (sign := _sign_of_label(row.cells)) is not None)
    votes = Counter(islice(signs, _VOTES))
    if not votes and layout.sample:
        raise FormatError(
            "the first records have neither 40 cells nor a token in cell 14, so they do not show "
            "whether they start with a label. Pass fl.Criteo(labelled=True) or labelled=False.",
            path,
            layout.sample[0].line,
        )
    return votes[True] >= votes[False]


def _sign_of_label(cells: list[str]) -> bool | None:
    token = len(cells) > 13 and _TOKEN.fullmatch(cells[13])
    if token and not token[0].isdigit() and not any(cells[39:]):
        return False
    if len(cells) >= len(_NAMES):
        return True
    return False if token else None
