"""What the formats with one record a line share: blocks of lines, scanned side by side."""

import re
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, chunk_rows, empty_chunk, schema_of
from feedline.columns.column import Ragged
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.formats.text.reals import with_fitting_reals
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import FormatError, printable
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import NAME_THE_ENCODING, Block, Text
from feedline.sources.files import File

MOST_BAD_LINES = 1_000_000

_LINE_END = re.compile(rb"[\r\n]")


class Start(NamedTuple):
    """What a file's first lines say about the rest of it."""

    # Whatever `_scanner` needs to know. Files whose dialects are equal share their scanners.
    dialect: Any = None
    # The lines of title and header, which are not scanned.
    skip_lines: int = 0
    # How many records follow, where the header says so.
    records: int | None = None

    def header_bytes(self, head: bytes) -> int:
        return self.skip_lines and sum(map(len, head.splitlines(keepends=True)[: self.skip_lines]))


class BadRecord(FormatError):
    """A line that does not scan. If it is skipped, `row` rows of its piece come before it."""

    row = 0


@dataclass(frozen=True, kw_only=True)
class TextFormat(Format):
    """The options that all text formats have."""

    dtype: str | None = "float32"
    id_dtype: str = "int64"
    max_line_bytes: int = 64 << 20

    def __post_init__(self) -> None:
        # A subclass whose default is None chooses the type by the values.
        if self.dtype is not None or type(self).dtype is not None:
            self._set("dtype", _dtype_name("dtype", self.dtype, ("float32", "float64")))
        self._set("id_dtype", _dtype_name("id_dtype", self.id_dtype, ("int32", "int64", "uint64")))
        limit = whole_number("max_line_bytes", self.max_line_bytes, least=1, most=2**62)
        self._set("max_line_bytes", limit)

    @property
    def _types(self) -> tuple[native.Type, native.Type]:
        """Of reals and of ids, as scanners take them."""
        return native.Type[self.dtype or "float64"], native.Type[self.id_dtype]


@dataclass(frozen=True, kw_only=True)
class LineFormat(TextFormat):
    """A format with one record a line. A subclass implements `_scanner`, and maybe `_start`."""

    def _start(self, head: bytes, path: str) -> Start:
        """Look at a file's first 256 KB of whole lines, in UTF-8. `head` may be empty."""
        return Start()

    def _scanner(self, dialect: Any) -> native.Scanner:
        """A new scanner, which one thread will use for many blocks."""
        raise NotImplementedError

    def _finish(self, chunk: Chunk, dialect: Any) -> Chunk:
        """The last step for a scanned block, on the scanning thread."""
        return chunk

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        return LineScan(self, files, options, LinePosition(**after or {})).pieces()


class LinePosition(NamedTuple):
    """A position between two lines, with the counts before it. Its dict is a bookmark."""

    file: int = 0
    offset: int = 0
    lines: int = 0
    records: int = 0


class _OpenFile(NamedTuple):
    """An open file, what its header says, and the position at which its scan begins."""

    text: Text
    start: Start
    first: LinePosition


class _ScannedBlock(NamedTuple):
    """The rows and faults of one block, with line numbers that count from the block's start."""

    opened: _OpenFile
    chunk: Chunk
    lines: int
    faults: list[tuple[int, int, str, bool]]  # line, row, reason, fatal
    end: int
    last: bool


class LineScan:
    """One scan of line files. The caller's thread reads, and others open files and parse."""

    def __init__(
        self,
        format: LineFormat,
        files: Sequence[File],
        options: ScanOptions,
        first: LinePosition,
        stop: int | None = None,
    ) -> None:
        self._format = format
        self._files = files
        self._options = options
        self._first = first
        self.place = first
        self._stop = stop
        self._open_texts: set[Text] = set()
        self._spare: deque[bytearray] = deque()
        self._of_thread = threading.local()

    def pieces(self) -> Generator[Piece, None, None]:
        numbers = range(self._first.file, len(self._files))
        threads = self._options.threads
        try:
            with (
                closing(map_in_order(self._open, numbers, min(threads, len(numbers)))) as files,
                closing(map_in_order(self._scan, self._blocks(files), threads)) as blocks,
            ):
                pieces = self._with_rows(self._located(chain.from_iterable(blocks)))
                if self._format.dtype is None:
                    pieces = with_fitting_reals(pieces, self._options)
                yield from pieces
        finally:
            for text in self._open_texts:
                text.close()

    def _open(self, number: int) -> _OpenFile:
        text = Text(self._files[number], self._options.encoding, self._options.advance)
        self._open_texts.add(text)
        start = self._format._start(text.head, text.file.name)
        if number == self._first.file and self._first.offset:
            return _OpenFile(text, start, self._first)
        return _OpenFile(
            text, start, LinePosition(number, start.header_bytes(text.head), start.skip_lines)
        )

    def _blocks(self, files: Iterator[_OpenFile]) -> Iterator[tuple[_OpenFile, Block]]:
        limit = self._format.max_line_bytes
        for opened in files:
            for block in opened.text.blocks(limit, opened.first.offset, self._stop, self._spare):
                yield opened, block
            opened.text.close()
            self._open_texts.remove(opened.text)

    def _scan(self, job: tuple[_OpenFile, Block]) -> Iterable[_ScannedBlock]:
        opened, block = job
        try:
            return [self._scan_whole(opened, block)]
        except native.BlockTooWide:
            # Lazily, so that only one part at a time takes memory.
            return chain.from_iterable(self._scan((opened, half)) for half in _halves(block))

    def _scan_whole(self, opened: _OpenFile, block: Block) -> _ScannedBlock:
        own, dialect = self._of_thread, opened.start.dialect
        if not hasattr(own, "scanner") or own.dialect != dialect:
            own.scanner, own.dialect = self._format._scanner(dialect), dialect
        columns, lines, found = own.scanner.scan(
            np.frombuffer(block.buffer, np.uint8, block.size + native.PADDING),
            self._format.max_line_bytes,
            self._options.skip_errors,
            block.completed,
        )
        text = b"\n" if block.too_long else block.buffer
        faults = [(n, row, _explained(why, text, at), fatal) for n, row, at, why, fatal in found]
        self._spare.append(block.buffer)
        lines -= block.completed and block.size == 1  # nothing was left to read
        chunk = {
            name: values if offsets is None else Ragged(values, offsets)
            for name, values, offsets in columns
        }
        if not (faults and faults[-1][-1]):
            chunk = self._format._finish(chunk, dialect)
        return _ScannedBlock(opened, chunk, lines, faults, block.end, block.last)

    def _located(self, blocks: Iterator[_ScannedBlock]) -> Iterator[Piece]:
        """Count lines and records in order, which gives faults and bookmarks their numbers."""
        place = None
        for opened, chunk, lines, faults, end, last in blocks:
            if place is None or place.file != opened.first.file:
                place = opened.first
            path, skipped = opened.text.file.name, []
            for line, row, reason, fatal in faults:
                skipped.append(BadRecord(reason, path, place.lines + line + 1))
                skipped[-1].row = row
                if fatal:
                    raise skipped[-1]
            records = place.records + chunk_rows(chunk) + len(skipped)
            if last and opened.start.records not in (None, records):
                reason = f"the header states {opened.start.records} rows, but {records} follow"
                raise FormatError(reason, path, opened.start.skip_lines)
            self.place = place = LinePosition(place.file, end, place.lines + lines, records)
            yield Piece(chunk, path, skipped, place._asdict())

    def _with_rows(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Pieces without rows say nothing about the columns, so the first ones join the next."""
        skipped: list[BadRecord] = []
        schema = waiting = None
        for piece in pieces:
            skipped += piece.skipped  # type: ignore[arg-type]
            waiting = piece._replace(skipped=skipped)
            at_start = schema is None and self._first == LinePosition()
            if at_start and len(skipped) >= MOST_BAD_LINES and not skipped[MOST_BAD_LINES - 1].row:
                raise skipped[0]  # the format is wrong, and its faults would fill the memory
            if chunk_rows(piece.chunk):
                schema = schema_of(piece.chunk)
                yield waiting
            elif schema is None:
                continue
            elif skipped:
                yield waiting._replace(chunk=empty_chunk(schema))
            skipped, waiting = [], None
        if waiting:
            yield waiting


def _halves(block: Block) -> tuple[Block, Block]:
    """A block of several lines as two, in buffers of their own."""
    text = bytes(block.buffer[: block.size])
    lines = text.splitlines(keepends=True)
    cut = sum(map(len, lines[: len(lines) // 2]))
    end = block.end - (block.size - block.completed - cut)
    first, second = (bytearray(half + bytes(native.PADDING)) for half in (text[:cut], text[cut:]))
    return Block(first, cut, end), block._replace(buffer=second, size=block.size - cut)


def _dtype_name(option: str, value: Any, choices: Sequence[str]) -> str:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number)):
        value = np.dtype(value).name
    return one_of(option, value, choices)


def _explained(reason: bytes, text: bytes | bytearray, line_start: int) -> str:
    """A scanner's reason as printable text, and a hint if the encoding may be to blame."""
    shown = printable(reason.decode(errors="backslashreplace"))
    try:
        text[line_start : next(_LINE_END.finditer(text, line_start)).start()].decode()
    except UnicodeDecodeError:
        return f"{shown.removesuffix('.')}; {NAME_THE_ENCODING}"
    return shown
