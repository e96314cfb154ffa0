"""Recognises tables. It is imported only for lines that fit no sparse format."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile

from feedline.formats.base import Format, ScanOptions
from feedline.formats.criteo import holds_criteo
from feedline.formats.csv.advice import csv_call
from feedline.formats.csv.evidence import is_codes, is_word, mostly
from feedline.formats.csv.head import Head, Layout, Stated
from feedline.formats.csv.layout import MissingHeader, find_layout
from feedline.formats.text.first_lines import RARE_SEPARATORS, REAL, is_number
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES
from feedline.sources.files import resolve

_TRIED_LINES = 100
_HEADER_WITHIN = 20
_VOWPAL = rf"(?i)\s*+{REAL}([^|]{{0,80}}?[ ']\w*+\|[^\s|]++ ++[^\s|]| \| [^|]*?[^\s|]:[-.\d])"
_JSON_LIST = r'\[\s*+(?:(?:"(?:[^"\\]|\\.)*+"|[-+.\w]++)\s*+(?:,\s*+|\]\Z)){2,}+(?<=\])'
_ARFF = r"(?i)(%.*\n|\s)*+(?=@relation\s)"
# What most records of another tool's file look like.
_FOREIGN_RECORDS = {
    _VOWPAL: "this is Vowpal Wabbit's format, which feedline does not read. Save it as libsvm.",
    r"\{'[^']*+': ": "these are Python dicts. Make JSON Lines of them, with "
    "json.dumps(ast.literal_eval(line)).",
    _JSON_LIST: "these are JSON lists, but JSON Lines needs one object a line. Name their "
    "entries, as with: jq -c '{user: .[0], item: .[1]}'",
}


def kind_of_table(lines: list[str], records: Sequence[str], first: int, path: str) -> str:
    """Gives "criteo" or "csv". `records` are the lines that are no comments, from line `first`."""
    text = "\n".join(lines)[: 2 * HEAD_BYTES]  # so that an endless line is refused quickly
    if arff := re.match(_ARFF, text):
        advice = 'name its attributes with fl.Csv(names=[...], missing=["?"])'
        reason = f"this is ARFF. Remove the lines up to @data, and {advice}."
        raise FormatError(reason, path, arff[0].count("\n") + 1)
    for pattern, reason in _FOREIGN_RECORDS.items():
        if re.match(pattern, records[0]) and mostly(bool(re.match(pattern, r)) for r in records):
            raise FormatError(reason, path, first)
    head = Head("\n".join(records)[:HEAD_BYTES], Stated(numeric=True))
    rows = [row.cells for row in head.split(head.separator())]
    named = (len(row) > 13 and mostly(map(is_word, row)) for row in rows[:_HEADER_WITHIN])
    if holds_criteo(rows) and not any(named):
        return "criteo"
    try:
        layout = find_layout(text, path, Stated())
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

    widths = {len(re.findall(REAL, line)) for line in lines} - {0}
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


def _check_one_column(layout: Layout, path: str) -> None:
    """Refuses one column of text that is a table with another separator, or a column of lists."""
    name, cells = layout.names[0], [row.cells[0] for row in layout.sample]
    for other in (*RARE_SEPARATORS, " "):
        names, *rows = (cell.split(other.strip() or None) for cell in [name, *cells])
        if other == " ":
            numbered = (len(r) == len(names) > 1 and any(map(is_number, r)) for r in rows)
            is_table = mostly(numbered) or mostly(map(is_codes, cells))
        else:
            widths = list(dropwhile(lambda width: width < 2, map(len, rows)))  # below more titles
            is_table = len(widths) > 1 and len(set(widths)) == 1
        if is_table:
            calls = f"{csv_call(lists={name: other})} for a column of lists"
            named = len(names) > 1 and len(names) in map(len, rows)
            if named or (other != " " and len(names) == 1):
                calls = f"{csv_call(delimiter=other)} if these are columns, or {calls}"
            reason = f"found one column, whose cells have several parts. Pass {calls}"
            text = f"{csv_call(types={name: 'text'})} for a column of text"
            raise FormatError(f"{reason}, or {text}.", path, layout.line)
