"""Which format a file's content shows. What is ambiguous is an error that says what to pass."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise

from feedline.formats import arrow, parquet
from feedline.formats.criteo import holds_criteo
from feedline.formats.text.first_lines import separator_of, split_cells
from feedline.formats.text.header import Header, find_header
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
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"': "JSON. Pass what pyarrow.json reads to fl.Dataset.from_arrow",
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
_PAIRS = re.compile(rf"({_REAL}\s++(\S++\s++)*?)?[^\s:]++:{_REAL}(\s.*)?", re.I)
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
        lines = _first_lines(file, encoding)
        if any(map(_without_comment, lines)):
            return _by_lines(lines, file.name)
    return "libsvm"


def _by_magic(file: File) -> str | None:
    start = file.head(512)
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start):
            raise FormatError(f"this is {what}{'' if what.endswith('?') else '.'}", file.name)
    if start.startswith(parquet.MAGIC) and 0 in start:  # without rows, it starts with its footer
        return "parquet"
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)


def _first_lines(file: File, encoding: str) -> list[str]:
    """Whole lines, or the start of a very long one."""
    for size in (HEAD_BYTES, 16 * HEAD_BYTES):
        start = file.head(size)
        try:
            text = codecs.getincrementaldecoder(encoding)("replace").decode(start)
        except UnicodeError as error:
            reason = f'the text does not fit encoding="{encoding}" ({error})'
            raise FormatError(reason, file.name) from None
        lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
        if "\0" in next(filter(None, lines), ""):
            raise FormatError(f"this is no known format, or {NAME_THE_ENCODING}", file.name, 1)
        if len(start) < size:
            break
        if any(map(_without_comment, lines[:-1])):
            return lines[:-1]
    return lines


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _by_lines(lines: list[str], path: str) -> str:
    if any(map(_TSPLIB.match, lines[:_RECORDS])):
        return "tsplib"
    numbered = ((n, line) for n, line in enumerate(lines, 1) if _without_comment(line))
    numbers, records = zip(*islice(numbered, _RECORDS), strict=True)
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
    header = find_header(lines, path, None)
    if holds_criteo(lines) and (not header.names or _is_no_header_of_criteo(header, lines)):
        return "criteo"
    if header.names and not _looks_like_a_record(header.names):
        _check_separator(header, lines, path)
        return "csv"
    first = kinds.index(_BARE_NUMBERS) if _BARE_NUMBERS in kinds else 0
    raise FormatError(_what_to_pass(records[first].strip(), kinds[first]), path, numbers[first])


def _kind_of(record: str) -> str:
    if _POINTER.match(record):
        return "pointer"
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


def _is_no_header_of_criteo(header: Header, lines: list[str]) -> bool:
    """Whether it is a title, or a first record that only resembles a header."""
    return len(header.names) < 14 or holds_criteo([lines[header.line - 1]])


def _looks_like_a_record(names: list[str]) -> bool:
    """Taken for a header, a damaged or unknown first record would be lost silently."""
    if numbers := [name for name in names if _NUMBER.fullmatch(name)]:
        counting = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
        steps = [float(after) - float(before) for before, after in pairwise(numbers)]
        in_order = all(step > 0 for step in steps) or all(step == -1 for step in steps)  # as years
        return not counting if names[0] in numbers else names[1:] == numbers and not in_order
    return all(_NUMBERS_ONLY.fullmatch(name) or _PAIRS.fullmatch(name) for name in names)


def _check_separator(header: Header, lines: list[str], path: str) -> None:
    """Refuse one column of text that is a table of numbers with another separator."""
    row = next(filter(str.strip, lines[header.skipped_lines :]), "").strip()
    if len(header.names) == 1 and (other := re.search(r"\||::| ", header.names[0])):
        names, cells = (list(filter(None, t.split(other[0]))) for t in (header.names[0], row))
        if len(names) == len(cells) > 1 and any(map(_NUMBER.fullmatch, cells)):
            raise FormatError(
                f'found no tab, semicolon or comma. Pass fl.Csv(delimiter="{other[0]}") if that '
                'separates the cells, or format="csv" for one column.',
                path,
                header.line,
            )


def _what_to_pass(record: str, kind: str) -> str:
    if kind != _BARE_NUMBERS:
        return (
            f"found {record[:60]!r}, which is neither a header nor a record of a known format. "
            "A table with text needs a header line. For another format, pass format=."
        )
    if separator_of(record):
        choices = (
            'format="ratings" for ids and a rating, format="orders" for boxes to pack, or '
            'format="csv" if its first line names the columns'
        )
    elif other := re.search(r"[|:]+", record):
        choices = f'fl.Ratings(delimiter="{other[0]}") for ids and a rating'
    else:
        choices = (
            'format="pointer" for cities without tours, fl.Libsvm(binary=True) for a label and '
            'bare ids, fl.Ratings(delimiter=" ") for ids and a rating, or fl.Slots(counted=True)'
        )
    return f"this is a table of numbers without a header. Pass {choices}."
