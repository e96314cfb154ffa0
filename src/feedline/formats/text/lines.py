"""What the formats with one record a line share: blocks of lines, scanned side by side."""

import math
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
from feedline.columns.chunks import Chunk, chunk_bytes, chunk_rows, empty_chunk, schema_of
from feedline.columns.column import Ragged
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.formats.text.reals import with_fitting_reals
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import FormatError, printable
from feedline.runtime.lanes import chain_ahead
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import NAME_THE_ENCODING, Block, Cut, Text
from feedline.sources.files import File, Stream

MOST_BAD_LINES = 1_000_000
# The most rows, in bytes, that wait for each compressed file whose turn has not come.
AHEAD_BYTES = 64 << 20
_FAULT_BYTES = 300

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
    """A file, what its header says, and the position at which its scan begins."""

    file: File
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


# A block to scan, or one that has been scanned ahead of its turn.
_Job = tuple[_OpenFile, Cut] | list[_ScannedBlock]


class LineScan:
    """One scan of line files. Each file has a thread that cuts or unpacks it, and workers parse."""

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
        self._spare: deque[bytearray] = deque()
        self._of_thread = threading.local()

    def pieces(self) -> Generator[Piece, None, None]:
        with (
            closing(self._jobs()) as jobs,
            closing(map_in_order(self._done, jobs, self._options.threads)) as blocks,
        ):
            pieces = self._with_rows(self._located(chain.from_iterable(blocks)))
            if self._format.dtype is None:
                pieces = with_fitting_reals(pieces, self._options)
            yield from pieces

    def _jobs(self) -> Generator[_Job, None, None]:
        options, files = self._options, self._files[self._first.file :]
        of_files = map(self._jobs_of, range(self._first.file, len(self._files)))
        # Ctrl-C cannot end another thread's wait for a pipe.
        piped = any(isinstance(file, Stream) for file in files)
        if options.threads == 1 or piped or (len(files) == 1 and files[0].seekable):
            for jobs in of_files:
                yield from jobs
            return
        # Rows that are all kept take no more memory for being early.
        room = math.inf if options.kept_whole else AHEAD_BYTES if options.wanted_rows is None else 1
        yield from chain_ahead(of_files, min(options.threads, len(files)), self._done_early, room)

    def _jobs_of(self, number: int) -> Generator[_Job, None, None]:
        file, limit = self._files[number], self._format.max_line_bytes
        with closing(Text(file, self._options.encoding, self._options.advance)) as text:
            start, first = self._format._start(text.head, file.name), self._first
            if number != first.file or not first.offset:
                first = LinePosition(number, start.header_bytes(text.head), start.skip_lines)
            opened = _OpenFile(file, start, first)
            for cut in text.cuts(limit, first.offset, self._stop, self._spare):
                yield opened, cut

    def _done(self, job: _Job) -> Iterable[_ScannedBlock]:
        return job if isinstance(job, list) else self._scan(job[0], job[1].read())

    def _done_early(self, job: _Job) -> tuple[_Job, int] | None:
        """Scan a block of a later file, unless all threads can share that file in its turn."""
        assert isinstance(job, tuple)
        opened, cut = job
        if opened.file.seekable:
            return None
        try:
            block = self._scan_whole(opened, cut.read())
        except native.BlockTooWide:
            return None
        return [block], chunk_bytes(block.chunk) + _FAULT_BYTES * (1 + len(block.faults))

    def _scan(self, opened: _OpenFile, block: Block) -> Iterable[_ScannedBlock]:
        try:
            return [self._scan_whole(opened, block)]
        except native.BlockTooWide:
            # Lazily, so that only one part at a time takes memory.
            return chain.from_iterable(self._scan(opened, half) for half in _halves(block))

    def _scan_whole(self, opened: _OpenFile, block: Block) -> _ScannedBlock:
        own, dialect = self._of_thread, opened.start.dialect
        if not hasattr(own, "scanner") or own.dialect != dialect:
            own.scanner, own.dialect = self._format._scanner(dialect), dialect
            if not self._options.kept_whole:
                own.scanner.keep_blocks_apart()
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
            path, skipped = opened.file.name, []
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
