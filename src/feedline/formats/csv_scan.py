"""Two passes over CSV files: the first finds each column's type, and the second gives the rows.

Numbers cannot be turned back into their text ("007", "1e5"), so no row is converted until the last
cell has shown whether its column is text.
"""

from __future__ import annotations

import shutil
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._native.scan import Kind
from feedline.chunks import Chunk, chunk_rows, empty_chunk, map_rows
from feedline.columns import TEXT, Array, ColumnType, Ragged, take_column
from feedline.errors import FormatError
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv_columns import Rule, convert, kinds_of, rule_for, split_lists
from feedline.formats.csv_header import Header, find_header
from feedline.formats.csv_records import Cells, Place, Records, record_blocks
from feedline.formats.first_lines import lines_of, shown
from feedline.formats.lines import Start
from feedline.sources.blocks import NAME_THE_ENCODING, Text
from feedline.sources.files import File, Stream, resolve
from feedline.threads import map_in_order

if TYPE_CHECKING:
    from feedline.formats.csv import Csv

# Text in so few cells of a column of numbers is more likely a slip than meant.
_STRAY_CELLS = 3


class CsvScan:
    def __init__(self, format: Csv, files: Sequence[File], options: ScanOptions) -> None:
        self._format = format
        self._files = files
        self._options = options
        self._names: list[str] = []
        self._unnamed: list[str] = []
        self._given: dict[str, Rule] = {}
        self._lists: dict[str, str] = {}
        self._headers: dict[File, Header | None] = {}

    def pieces(self, after: Bookmark) -> Generator[Piece, None, None]:
        with ExitStack() as copies:
            self._files = [_readable_twice(file, copies) for file in self._files]
            self._take_columns()
            advance = self._options.advance
            if after:
                place = Place(*after["place"])
                rules = {name: Rule(*rule) for name, *rule in after["rules"]}
            else:
                place = Place()
                if len(self._given) < len(self._names):
                    advance = _by_half(advance)
                rules = self._survey(advance)
            pieces = map_in_order(
                lambda records: self._piece(records, rules),
                self._blocks(place, advance),
                self._options.threads,
            )
            given = bool(after)
            with closing(pieces):
                for piece in pieces:
                    if chunk_rows(piece.chunk) or piece.skipped:
                        given = True
                        yield piece
            if not given:
                yield Piece(empty_chunk(self._schema(rules)), self._files[0].name)

    def _take_columns(self) -> None:
        """Note the columns of the first header, and what the options say of them."""
        for file in self._files:
            with closing(Text(file, self._options.encoding)) as text:
                if header := self._header_of(text):
                    break
        else:
            return
        self._names = _column_names(header)
        self._unnamed = [
            name for name, cell in zip(self._names, header.names, strict=True) if not cell
        ]

        def column(name: str) -> str:
            return _match(name, self._names, file.name, header.line)

        format = self._format
        self._lists = {column(name): separator for name, separator in format.lists.items()}
        types = {column(name): dtype for name, dtype in format.types.items()}
        for name, dtype in types.items():
            cells = "text" if dtype == "text" else "integers" if "int" in dtype else "reals"
            self._given[name] = Rule(cells, dtype)
        for name in map(column, format.hex):
            self._given[name] = Rule("hex", types.get(name, format.id_dtype))

    def _header_of(self, text: Text) -> Header | None:
        """None for an empty file."""
        if text.file not in self._headers:
            self._headers[text.file] = self._checked_header(text)
        return self._headers[text.file]

    def _checked_header(self, text: Text) -> Header | None:
        lines, path = lines_of(text.head), text.file.name
        first = next((n for n, line in enumerate(lines) if line.strip(' \t,;"')), None)
        if first is None:
            return None
        header = find_header(lines, self._format.delimiter)
        if header is None:
            raise FormatError(
                f"expected a header of column names, found {shown(lines[first])}. Add one, or "
                "read a table of numbers with fl.Ratings(names=[...]).",
                path,
                first + 1,
            )
        names = _column_names(header)
        try:
            "".join(names).encode()
        except UnicodeError:
            raise FormatError(NAME_THE_ENCODING, path, header.line) from None
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            reason = f"{count} columns are named {shown(name)}. Give each its own name."
            raise FormatError(reason, path, header.line)
        return header

    def _blocks(self, first: Place, advance: Callable[[int], None]) -> Iterator[Records]:
        """The records from `first` on. Their headers spell each name as the first header does."""
        for number, file in enumerate(self._files[first.file :], first.file):
            with closing(Text(file, self._options.encoding, advance)) as text:
                if (header := self._header_of(text)) is None:
                    continue
                names = _column_names(header)
                if names != self._names:
                    names = [_match(name, self._names, file.name, header.line) for name in names]
                if missing := set(self._names) - set(names):
                    reason = f"this file lacks the column {shown(min(missing))} of the first"
                    raise FormatError(reason, file.name, header.line)
                start = Start(skip_lines=header.skipped_lines)
                place = Place(number, start.header_bytes(text.head), start.skip_lines)
                if number == first.file and first.offset:
                    place = first
                limit = self._format.max_line_bytes
                yield from record_blocks(text, header._replace(names=names), place, limit)

    def _cells(self, records: Records, names: Sequence[str]) -> tuple[Cells, Chunk]:
        """Text, or a Ragged of text, for each of `names`."""
        places = {name: place for place, name in enumerate(records.header.names)}
        cells = Cells(records, {name: places[name] for name in names})
        return cells, {
            name: split_lists(column, self._lists[name]) if name in self._lists else column
            for name, column in cells.columns.items()
        }

    def _survey(self, advance: Callable[[int], None]) -> dict[str, Rule]:
        counts = {n: np.zeros(len(Kind), np.int64) for n in self._names if n not in self._given}
        strays: dict[str, FormatError] = {}
        undecided = list(counts)

        def count(records: Records) -> tuple[dict[str, Array], dict[str, FormatError], bool]:
            cells, columns = self._cells(records, undecided)
            found, first_texts = {}, {}
            for name, column in columns.items():
                kinds = kinds_of(_entries(column), records.header.delimiter == ";")
                found[name] = np.bincount(kinds, minlength=len(Kind))
                if 0 < found[name][Kind.text] <= _STRAY_CELLS:
                    row = _row_of(column, int(np.argmax(kinds == int(Kind.text))))
                    first_texts[name] = cells.fault_in(row, "this line has text")
            return found, first_texts, bool(cells.faults)

        blocks = self._blocks(Place(), advance) if undecided else iter(())
        with closing(map_in_order(count, blocks, self._options.threads)) as results:
            for found, first_texts, damaged in results:
                for name in found:
                    counts[name] += found[name]
                strays = first_texts | strays
                undecided = [name for name in counts if counts[name][Kind.text] <= _STRAY_CELLS]
                if not undecided or (damaged and not self._options.skip_errors):
                    break
        for name in undecided:
            numbers = counts[name][Kind.negative : Kind.text].sum()
            if name in strays and numbers > 2 * counts[name][Kind.text]:
                warnings.warn(
                    f"{strays[name]} in column {shown(name)}, so its numbers are read as text. "
                    "Pass its type in types= to say which is meant.",
                    stacklevel=2,
                )
        format = self._format
        return {
            name: self._given.get(name) or rule_for(counts[name], format.dtype, format.id_dtype)
            for name in self._names
            if name in self._given or name not in self._unnamed or counts[name][1:].any()
        }

    def _piece(self, records: Records, rules: dict[str, Rule]) -> Piece:
        cells, chunk = self._cells(records, list(rules))
        reasons: dict[int, tuple[str, bool]] = {}
        for name, column in chunk.items():
            comma = records.header.delimiter == ";"
            values, problems = convert(name, _entries(column), rules[name], comma)
            chunk[name] = Ragged(values, column.offsets) if name in self._lists else values
            for entry, reason, fatal in problems:
                row = _row_of(column, entry)
                if fatal or row not in reasons:
                    reasons[row] = reason, fatal
        faults = [(fault, False) for fault in cells.faults]
        faults += [(cells.fault_in(row, reason), fatal) for row, (reason, fatal) in reasons.items()]
        faults.sort(key=lambda fault: fault[0].line or 0)
        for fault, fatal in faults:
            if fatal or not self._options.skip_errors:
                raise fault
        if reasons:
            kept = np.delete(np.arange(chunk_rows(chunk)), list(reasons))
            chunk = map_rows(lambda column: take_column(column, kept), chunk)
        bookmark = {"place": list(records.end), "rules": [[n, *rule] for n, rule in rules.items()]}
        return Piece(chunk, records.path, [fault for fault, _ in faults], bookmark)

    def _schema(self, rules: dict[str, Rule]) -> dict[str, ColumnType]:
        return {
            name: ColumnType(
                TEXT if rule.cells == "text" else np.dtype(rule.dtype),
                (None,) if name in self._lists else (),
            )
            for name, rule in rules.items()
        }


def _readable_twice(file: File, copies: ExitStack) -> File:
    if not isinstance(file, Stream):
        return file
    copy = copies.enter_context(tempfile.NamedTemporaryFile(prefix="feedline-"))  # noqa: SIM115
    with file.open() as stream:
        shutil.copyfileobj(stream, copy)
    copy.flush()
    [copied] = resolve(copy.name)
    copied.name = file.name
    return copied


def _by_half(advance: Callable[[int], None]) -> Callable[[int], None]:
    return lambda count: advance(count // 2)


def _column_names(header: Header) -> list[str]:
    return [name or f"column_{place}" for place, name in enumerate(header.names, 1)]


def _match(name: str, columns: list[str], path: str, line: int) -> str:
    """The column that `name` means, in whatever letter case."""
    alike = [column for column in columns if column.casefold() == name.casefold()]
    if name not in alike and len(alike) != 1:
        listed = ", ".join(map(shown, columns[:50]))
        raise FormatError(
            f"{shown(name)} is not among the first header's columns: {listed}", path, line
        )
    return name if name in alike else alike[0]


def _entries(column: Any) -> Any:
    return column.values if isinstance(column, Ragged) else column


def _row_of(column: Any, entry: int) -> int:
    if isinstance(column, Ragged):
        return int(np.searchsorted(column.offsets, entry, "right")) - 1
    return entry
