"""Recognises tables. It is imported only for lines that fit no sparse format."""

import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile

from feedline.formats.base import Format, ScanOptions
from feedline.formats.criteo import holds_criteo
from feedline.formats.csv.evidence import is_codes
from feedline.formats.csv.head import Layout, Stated
from feedline.formats.csv.layout import MissingHeader, find_layout
from feedline.formats.text.first_lines import RARE_SEPARATORS, REAL, split_cells
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES
from feedline.sources.files import resolve

_TRIED_LINES = 100
_NUMBER = re.compile(REAL, re.I)
_VOWPAL = re.compile(
    rf"\s*+{REAL}([^|]{{0,80}}?[ ']\w*+\|[^\s|]++ ++[^\s|]| \| [^|]*?[^\s|]:[-.\d])", re.I
)
_PYTHON_DICT = re.compile(r"\{'[^']*+': ")
_JSON_LIST = re.compile(r'\[\s*+(?:(?:"(?:[^"\\]|\\.)*+"|[-+.\w]++)\s*+(?:,\s*+|\]\Z)){2,}+(?<=\])')


def kind_of_table(
    lines: list[str], records: Sequence[str], numbers: Sequence[int], path: str
) -> str:
    """Gives "criteo" or "csv". `records` are the lines that are no comments, with `numbers`."""
    lines = [line[:HEAD_BYTES] for line in lines]  # an endless one must not hold up its refusal
    _refuse_other_tools(records, numbers, path)
    if holds_criteo(lines) and not _has_header_of_criteo(lines, path):
        return "criteo"
    try:
        layout = find_layout("\n".join(lines), path, Stated())
    except MissingHeader as error:
        if calls := _formats_that_read(lines[:_TRIED_LINES]):
            reason = f"{error.reason} Or pass {', or '.join(calls)}."
            raise MissingHeader(reason, path, error.line) from None
        raise
    if layout and len(layout.names) == 1:
        _check_one_column(layout, path)
    return "csv"


def _formats_that_read(lines: list[str]) -> list[str]:
    """The calls for those formats of bare numbers whose own readers accept `lines`."""
    from feedline.formats.libsvm import Libsvm
    from feedline.formats.orders import Orders
    from feedline.formats.pointer import Pointer
    from feedline.formats.ratings import Ratings

    widths = {len(_NUMBER.findall(line)) for line in lines} - {0}
    if max(widths, default=0) < 3:
        return []
    candidates: dict[str, Format] = {
        'format="ratings" for ids and a rating': Ratings(),
        'format="orders" for boxes to pack': Orders(),
    }
    if any("." in line for line in lines):
        candidates['format="pointer" for cities without tours'] = Pointer()
    if len(widths) > 1:
        candidates["fl.Libsvm(binary=True) for a label and bare ids"] = Libsvm(binary=True)
    text, calls = "\n".join(lines).encode(errors="replace"), []
    for call, format in candidates.items():
        with suppress(FormatError):
            list(format._scan(resolve(io.BytesIO(text)), ScanOptions()))
            calls.append(call)
    return calls


def _refuse_other_tools(records: Sequence[str], numbers: Sequence[int], path: str) -> None:
    first = next((n for n, record in enumerate(records) if not record.startswith("%")), 0)
    if re.match(r"\s*@relation\s", records[first], re.I):
        reason = (
            "this is ARFF. Remove the lines up to @data, and name its attributes with "
            'fl.Csv(names=[...], missing=["?"]).'
        )
        raise FormatError(reason, path, numbers[first])
    reasons = {
        _VOWPAL: "this is Vowpal Wabbit's format, which feedline does not read. Save it as libsvm.",
        _PYTHON_DICT: "these are Python dicts. Make JSON Lines of them, with "
        "json.dumps(ast.literal_eval(line)).",
        _JSON_LIST: "these are JSON lists, but JSON Lines needs one object a line. Name their "
        "entries, as with: jq -c '{user: .[0], item: .[1]}'",
    }
    for pattern, reason in reasons.items():
        fitting = [bool(pattern.match(record)) for record in records]
        if fitting[0] and 2 * sum(fitting) > len(records):
            raise FormatError(reason, path, numbers[0])


def _has_header_of_criteo(lines: list[str], path: str) -> bool:
    """True for a real header, and not for a title or a first record that resembles one."""
    try:
        layout = find_layout("\n".join(lines), path, Stated())
    except FormatError:
        return False
    return bool(layout and len(layout.names) >= 14 and not holds_criteo([lines[layout.line - 1]]))


def _check_one_column(layout: Layout, path: str) -> None:
    """Refuse one column of text that is a table with another separator, or a column of lists."""
    name, cells = layout.names[0], [row.cells[0] for row in layout.sample]
    for other in (*RARE_SEPARATORS, " "):
        widths = [len(_parts(cell, other)) for cell in cells]
        names = len(_parts(name, other))
        if other != " ":
            table = list(dropwhile(lambda width: width < 2, widths))  # below further titles
            is_table = len(table) > 1 and len(set(table)) == 1
        else:
            alike = [c for c, width in zip(cells, widths, strict=True) if width == names > 1]
            numbered = sum(any(map(_NUMBER.fullmatch, cell.split())) for cell in alike)
            is_table = 2 * max(numbered, sum(map(is_codes, cells))) > len(cells)
        if is_table:
            column = json.dumps(name, ensure_ascii=False)
            calls = [f'fl.Csv(lists={{{column}: "{other}"}}) for a column of lists']
            if names in widths or (other != " " and names == 1):
                calls.insert(0, f'fl.Csv(delimiter="{other}") if these are columns')
            else:
                calls[0] += " (delimiter= needs a name for each part)"
            raise FormatError(
                f"found one column, whose cells have several parts. Pass {', or '.join(calls)}, or "
                'format="csv" for a column of text.',
                path,
                layout.line,
            )


def _parts(cell: str, separator: str) -> list[str]:
    return cell.split() if separator == " " else split_cells(cell, separator)
