"""Which format a file's content shows. What is ambiguous is an error that says what to pass."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from feedline.formats import arrow
from feedline.formats.text.first_lines import REAL
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES, NAME_THE_ENCODING, head_text
from feedline.sources.files import File

_RECORDS = 200
_TOKENS = 200
_PARQUET = b"PAR1"  # its own module is slow to import

# Any other zip has been unpacked by now.
_MAGIC = {
    _PARQUET + b"\x15": "parquet",
    arrow.FILE_MAGIC + b"\0": "arrow",
    arrow.STREAM_MAGIC: "arrow",
    b"PK\x03\x04": "npz",
    b"\x93NUMPY": "npz",
}
_FOREIGN = {
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it, or pass tarfile's extractfile(name)",
    rb"\x80[\x02-\x05]": "a pickle, which feedline never loads",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "a web page or XML. Did a download fail?",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook, or the like. Save it as CSV",
    rb"\x89HDF": "HDF5. Pass the arrays that h5py reads to fl.Dataset.from_arrays",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\x1f\x8b": "packed in another way. Unpack it first",
    rb"%%MatrixMarket": "Matrix Market. Convert it with scipy.io.mmread and scipy.sparse.save_npz",
    rb"(?s)(?!\0{3}).{3}\0{5}(.{4}\n|..(?!\0\0))": "a TFRecord file. Save its examples as Parquet",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
}

_NUMBER = re.compile(REAL, re.I)
_LABELS = re.compile(rf"{REAL}(?:,{REAL})*+", re.I)
_ENTRY = re.compile(r"(?:qid|[-+]?\d+):", re.I)
_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+["}]')
_CLOCK_CELL = re.compile(r"\d\d?(:\d\d){1,2}[,;]")
# Those that few files need are compiled on first use, which a first read would feel.
_FRAME = r'\{("[^"]*+": ?\{"\d+":|"columns": ?\[[^]]*+\], ?"index": ?\[|"schema": ?\{"fields":)'
_NUMBERS_ONLY = rf'(?i)[\s,;|:"]*+(?:{REAL}(?:[\s,;|:"]++|\Z))++'
_POINTER = rf'(?i)"?{REAL}[\s,;"].*?\d[.\s,;"]++output(?![^\s,;"])'
_TSPLIB = (
    r"(?i)\s*(EDGE_WEIGHT_TYPE\s*[:\s]\s*[A-Z]+(_[23]D)?\s*\Z"
    r"|(NODE_COORD|EDGE_WEIGHT|EDGE_DATA|TOUR)_SECTION\b)"
)
_ROUTES = rf'(?i)"?depots?(?:[\s,;"]++{REAL}){{2,}}[\s,;"]++(points|customer)\b'
_FEATINDEX = r"truncate\t0\s++\d++:"
_SOLOMON = r"(?im)^\s*+NUMBER\s++CAPACITY\s[^a-z]*+CUSTOMER\b"

# Kinds of line that settle nothing.
_BARE_NUMBERS, _NUMERIC_PAIRS, _OTHER = "numbers", "pairs", "other"


def recognise(files: Sequence[File], encoding: str) -> str:
    """The name of the format of the first file that holds a record."""
    for file in files:
        if name := _by_magic(file):
            return name
        blank, lines = _first_lines(file, encoding)
        if _JSON.match("\n".join(lines[:_RECORDS])):
            if _is_frame(lines):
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


def _is_frame(lines: Sequence[str]) -> bool:
    """Whether the only line is what pandas' `to_json` makes of a whole frame."""
    if any(lines[1:]):
        return False
    has_no_end = len(lines) == 1
    return bool(re.match(_FRAME, lines[0])) or (has_no_end and _has_text_index(lines[0]))


def _has_text_index(line: str) -> bool:
    """In a frame with an index of text, each column has the same keys."""
    with suppress(ValueError, RecursionError):
        columns = json.loads(line)
        if isinstance(columns, dict) and len(columns) > 1:
            keys = {tuple(cells) if isinstance(cells, dict) else () for cells in columns.values()}
            return len(keys) == 1 and len(keys.pop()) > 1
    return False


def _by_magic(file: File) -> str | None:
    start = file.head(512)
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start):
            raise FormatError(f"this is {what}{'' if what.endswith('?') else '.'}", file.name)
    if start.startswith(_PARQUET) and 0 in start:  # without rows, it starts with its footer
        return "parquet"
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)


def _first_lines(file: File, encoding: str) -> tuple[int, list[str]]:
    """The count of leading blank lines, and the whole lines after them or a long one's start."""
    for size in (HEAD_BYTES, 16 * HEAD_BYTES):
        text = head_text(file, encoding, size)
        first = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        blank, lines = text.count("\n", 0, first), text[first:].split("\n")
        if "\0" in next(filter(None, lines), ""):
            raise FormatError(f"this is no known format, or {NAME_THE_ENCODING}", file.name, 1)
        if len(file.head(size)) < size:
            break
        if any(map(_without_comment, lines[:-1])):
            return blank, lines[:-1]
    return blank, lines


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _by_lines(lines: list[str], path: str) -> str:
    if any("_" in line and re.match(_TSPLIB, line) for line in lines[:_RECORDS]):
        return "tsplib"
    if re.match(r"(?i)\s*Route\s*#1\s*:", lines[0]):  # a solution, which that reader will explain
        return "tsplib"
    if re.search(_SOLOMON, "\n".join(line[:99] for line in lines[:20])):
        return "solomon"
    if re.match(_FEATINDEX, "\n".join(lines[:2])):
        reason = (
            "this is iPinYou's featindex, which lists ids and holds no rows. Read it with "
            'fl.Fields.from_featindex, or as a table with fl.Csv(names=["feature", "id"]).'
        )
        raise FormatError(reason, path, 1)
    numbered = ((n, line) for n, line in enumerate(lines, 1) if _without_comment(line))
    numbers, records = zip(*islice(numbered, _RECORDS), strict=True)
    objects = sum(bool(_JSON.match(line)) and line.rstrip().endswith("}") for line in records)
    if 2 * objects > len(records):  # below a stray first line, which its reader will name
        return "jsonl"
    kinds = [_kind_of(_without_comment(record)) for record in records]
    # The lines vote, so that a damaged one is reported by the reader of the right format.
    votes = Counter(kinds)
    if re.fullmatch(r"\s*\d+\s+\d+\s*", records[0]) and set(kinds[1:]) == {_NUMERIC_PAIRS}:
        return "libsvm"  # a matrix below its shape
    others, pairs = votes.pop(_OTHER, 0), votes.pop(_NUMERIC_PAIRS, 0)
    del votes[_BARE_NUMBERS]
    if votes.total() + pairs >= max(others, 1) and not (kinds[0] == _OTHER and _is_table(lines)):
        if votes:
            return votes.most_common(1)[0][0]
        first = kinds.index(_NUMERIC_PAIRS)
        calls = "fl.Libsvm(multilabel=True) for id:value without labels"
        if not records[first][0].isspace():  # which is where a label would stand
            calls += (
                ', format="slots" for slot:value, fl.Slots(value_first=True) for value:slot, or '
                'format="libsvm" for label:weight before id:value'
            )
        reason = f"these lines hold only pairs of numbers. Pass {calls}."
        raise FormatError(reason, path, numbers[first])
    from feedline.formats.table_recognition import kind_of_table

    return kind_of_table(lines, records, numbers[0], path)


def _is_table(lines: list[str]) -> bool:
    """True if lines such as `7<tab>12:30` stand under a header of as many cells."""
    from feedline.formats.csv.head import Stated
    from feedline.formats.csv.layout import find_layout

    with suppress(FormatError):
        if layout := find_layout("\n".join(lines[:_RECORDS]), "", Stated()):
            return {len(row.cells) for row in layout.sample[:3]} == {max(len(layout.names), 2)}
    return False


def _kind_of(record: str) -> str:
    if "output" in record.lower() and re.match(_POINTER, record):
        return "pointer"
    if "depot" in record[:6].lower() and re.match(_ROUTES, record):
        return "routes"
    if _CLOCK_CELL.match(record):
        return _OTHER
    tokens = record.split(maxsplit=_TOKENS)[:_TOKENS]
    bare = next((place for place, token in enumerate(tokens) if ":" in token), len(tokens))
    if bare == len(tokens) or "::" in tokens[0]:
        return _BARE_NUMBERS if re.fullmatch(_NUMBERS_ONLY, " ".join(tokens)) else _OTHER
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
