"""Which format a file's content shows. What is ambiguous is an error that says what to pass."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, islice

from feedline.formats import arrow, parquet
from feedline.formats.criteo import holds_criteo
from feedline.formats.csv.evidence import is_codes
from feedline.formats.csv.head import Stated
from feedline.formats.csv.layout import Layout, find_layout
from feedline.formats.text.first_lines import (
    RARE_SEPARATORS,
    is_number,
    separator_of,
    split_cells,
    without_padding,
)
from feedline.formats.text.header import find_header
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES, NAME_THE_ENCODING
from feedline.sources.files import File

_RECORDS = 200
_TOKENS = 200

# Any other zip has been unpacked by now.
_MAGIC = {
    parquet.MAGIC + b"\x15": "parquet",
    arrow.FILE_MAGIC + b"\0": "arrow",
    arrow.STREAM_MAGIC: "arrow",
    b"PK\x03\x04": "npz",
}
_FOREIGN = {
    rb"\x93NUMPY": "one NumPy array. Pass numpy.load(path) to fl.Dataset.from_arrays",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it, or pass tarfile's extractfile(name)",
    rb"\x80[\x02-\x05]": "a pickle, which feedline never loads",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "a web page or XML. Did a download fail?",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook, or the like. Save it as CSV",
    rb"\x89HDF": "HDF5. Pass the arrays that h5py reads to fl.Dataset.from_arrays",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f\x8b": "packed in another way. Unpack it first",
    rb"%%MatrixMarket": "Matrix Market. Convert it with scipy.io.mmread and scipy.sparse.save_npz",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
}

_REAL = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)"
_NUMBER = re.compile(_REAL, re.I)
_LABELS = re.compile(rf"{_REAL}(?:,{_REAL})*+", re.I)
_ENTRY = re.compile(r"(?:qid|[-+]?\d+):", re.I)
_NUMBERS_ONLY = re.compile(rf'[\s,;|:"]*+(?:{_REAL}(?:[\s,;|:"]++|\Z))++', re.I)
_VOWPAL = re.compile(
    rf"\s*+{_REAL}([^|]{{0,80}}?[ ']\w*+\|[^\s|]++ ++[^\s|]| \| [^|]*?[^\s|]:[-.\d])", re.I
)
_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+["}]')
_FRAME = re.compile(r'\{("[^"]*+": ?\{"0":|"columns": ?\[[^]]*+\], ?"index": ?\[)')
_PYTHON_DICT = re.compile(r"\{'[^']*+': ")
_JSON_LIST = re.compile(r'\[\s*+(?:(?:"(?:[^"\\]|\\.)*+"|[-+.\w]++)\s*+(?:,\s*+|\]\Z)){2,}+(?<=\])')
_CLOCK_CELL = re.compile(r"\d\d?(:\d\d){1,2}[,;]")
_POINTER = re.compile(rf'"?{_REAL}[\s,;"].*?\d[.\s,;"]++output(?![^\s,;"])', re.I)
_TSPLIB = re.compile(
    r"\s*(EDGE_WEIGHT_TYPE\s*[:\s]\s*[A-Z]+(_[23]D)?\s*\Z"
    r"|(NODE_COORD|EDGE_WEIGHT|EDGE_DATA|TOUR)_SECTION\b)",
    re.I,
)

# Kinds of line that settle nothing.
_BARE_NUMBERS, _NUMERIC_PAIRS, _OTHER = "numbers", "pairs", "other"


def recognise(files: Sequence[File], encoding: str) -> str:
    """The name of the format of the first file that holds a record."""
    for file in files:
        if name := _by_magic(file):
            return name
        blank, lines = _first_lines(file, encoding)
        if _JSON.match("\n".join(lines[:_RECORDS])):
            if _FRAME.match(lines[0]) and not any(lines[1:]):
                raise FormatError(
                    "this is a whole data frame as one JSON object. Write it with "
                    'to_json(orient="records", lines=True), or pass format="jsonl" for one row.',
                    file.name,
                    blank + 1,
                )
            return "jsonl"
        if any(map(_without_comment, lines)):
            try:
                return _by_lines(lines, file.name)
            except FormatError as error:
                raise FormatError(error.reason, file.name, blank + (error.line or 1)) from None
    return "libsvm"


def holds_ratings(file: File, encoding: str, names: Sequence[str], delimiter: str | None) -> bool:
    """Whether most of the first records are a number for each of `names`."""
    try:
        header = find_header(_first_lines(file, encoding)[1], file.name, delimiter, is_number)
    except FormatError:
        return False
    rows = [without_padding(cells) for cells in islice(header.records(), _RECORDS)]
    fitting = sum(len(cells) == len(names) and all(map(is_number, cells)) for cells in rows)
    return not names[-1].startswith("*") and 2 * fitting >= len(rows) > 0


def _by_magic(file: File) -> str | None:
    start = file.head(512)
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start):
            raise FormatError(f"this is {what}{'' if what.endswith('?') else '.'}", file.name)
    if start.startswith(parquet.MAGIC) and 0 in start:  # without rows, it starts with its footer
        return "parquet"
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)


def _first_lines(file: File, encoding: str) -> tuple[int, list[str]]:
    """The count of leading blank lines, and the whole lines after them or a long one's start."""
    for size in (HEAD_BYTES, 16 * HEAD_BYTES):
        start = file.head(size)
        try:
            text = codecs.getincrementaldecoder(encoding)("replace").decode(start)
        except UnicodeError as error:
            reason = f'the text does not fit encoding="{encoding}" ({error})'
            raise FormatError(reason, file.name) from None
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        first = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        blank, lines = text.count("\n", 0, first), text[first:].split("\n")
        if "\0" in next(filter(None, lines), ""):
            raise FormatError(f"this is no known format, or {NAME_THE_ENCODING}", file.name, 1)
        if len(start) < size:
            break
        if any(map(_without_comment, lines[:-1])):
            return blank, lines[:-1]
    return blank, lines


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _by_lines(lines: list[str], path: str) -> str:
    if any(map(_TSPLIB.match, lines[:_RECORDS])):
        return "tsplib"
    numbered = ((n, line) for n, line in enumerate(lines, 1) if _without_comment(line))
    numbers, records = zip(*islice(numbered, _RECORDS), strict=True)
    objects = sum(bool(_JSON.match(line)) and line.rstrip().endswith("}") for line in records)
    if 2 * objects > len(records):  # below a stray first line, which its reader will name
        return "jsonl"
    kinds = [_kind_of(_without_comment(record)) for record in records]
    # The lines vote, so that a damaged one is reported by the reader of the right format.
    votes = Counter(kinds)
    others, pairs = votes.pop(_OTHER, 0), votes.pop(_NUMERIC_PAIRS, 0)
    del votes[_BARE_NUMBERS]
    if votes.total() + pairs >= max(others, 1) and not _under_header(records, kinds):
        if votes:
            return votes.most_common(1)[0][0]
        raise FormatError(
            'these lines hold only pairs of numbers. Pass format="slots" for slot:value, '
            'fl.Slots(value_first=True) for value:slot, or format="libsvm" for label:weight '
            "before id:value.",
            path,
            numbers[kinds.index(_NUMERIC_PAIRS)],
        )
    lines = [line[:HEAD_BYTES] for line in lines]  # an endless one must not hold up its refusal
    _refuse_other_tools(records, numbers, path)
    if holds_criteo(lines) and not _has_header_of_criteo(lines, path):
        return "criteo"
    layout = find_layout("\n".join(lines), path, Stated())
    if layout and len(layout.names) == 1:
        _check_one_column(layout, path)
    return "csv"


def _kind_of(record: str) -> str:
    if _POINTER.match(record):
        return "pointer"
    if _CLOCK_CELL.match(record):
        return _OTHER
    tokens = record.split(maxsplit=_TOKENS)[:_TOKENS]
    bare = next((place for place, token in enumerate(tokens) if ":" in token), len(tokens))
    if bare == len(tokens) or "::" in tokens[0]:
        return _BARE_NUMBERS if _NUMBERS_ONLY.fullmatch(" ".join(tokens)) else _OTHER
    if bare == 0:
        return _kind_of_pairs(tokens)
    if not _ENTRY.match(tokens[bare]):
        return _OTHER
    if bare == 2 and all(map(_NUMBER.fullmatch, tokens[:2])):
        return "ipinyou"
    values = (token.rpartition(":")[2] for token in tokens[bare:])
    if bare == 1 and (
        _LABELS.fullmatch(tokens[0]) or (tokens[0].isalpha() and all(map(_NUMBER.match, values)))
    ):
        return "libffm" if tokens[1].count(":") == 2 else "libsvm"
    return _OTHER


def _kind_of_pairs(tokens: list[str]) -> str:
    names, _, values = zip(*(token.rpartition(":") for token in tokens), strict=True)
    plain = [bool(name) and not re.search('[,;"]', name) for name in names]
    numeric = [any(map(_NUMBER.fullmatch, pair)) for pair in zip(names, values, strict=True)]
    sound = list(map(min, plain, numeric))
    if 2 * sum(sound) + sound[0] <= len(tokens):  # the first token breaks a tie
        return _OTHER
    if all(re.fullmatch(r"\d+:\d+", name) for name in names):
        return "libffm"
    if names[1:2] == ("qid",) and _LABELS.fullmatch(names[0]):
        return "libsvm"
    return _NUMERIC_PAIRS if all(map(_LABELS.fullmatch, filter(None, names))) else "slots"


def _under_header(records: Sequence[str], kinds: list[str]) -> bool:
    """Whether lines such as `7<tab>12:30` are rows of a table, whose header stands above them."""
    first = next((place for place, kind in enumerate(kinds) if kind != _OTHER), 0)
    for line in records[:first]:
        separator = separator_of(line)
        if separator and not re.search(r":[-+.]?\d", line):
            rows = (line, *records[first : first + 3])
            if len({len(split_cells(row, separator)) for row in rows}) == 1:
                return True
    return False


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
    """As opposed to a title, or a first record that only resembles a header."""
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
