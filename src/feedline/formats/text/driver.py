"""The driver of all text formats: files are cut into blocks of lines, which threads scan."""

import codecs
import math
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from feedline._native.scan import PADDING, BlockTooWide
from feedline.columns.chunks import Chunk, chunk_bytes, chunk_rows, empty_chunk, schema_of
from feedline.formats.base import Piece, ScanOptions
from feedline.runtime.errors import FormatError
from feedline.runtime.lanes import chain_ahead
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import HEAD_BYTES, Block, Text
from feedline.sources.files import File, Stream, resolve

MOST_BAD_LINES = 1_000_000
# The most rows, in bytes, that wait for each compressed file whose turn has not come.
AHEAD_BYTES = 64 << 20
_FAULT_BYTES = 300


class Start(NamedTuple):
    """What a file's first lines say about the rest of it."""

    # Whatever the format needs to know to scan this file.
    dialect: Any = None
    # The lines of title and header, which are not scanned.
    skip_lines: int = 0
    # How many records follow, where the header says so.
    records: int | None = None
    least_block_bytes: int = 0

    def header_bytes(self, head: bytes) -> int:
        return self.skip_lines and sum(map(len, head.splitlines(keepends=True)[: self.skip_lines]))


class LinePosition(NamedTuple):
    """A position between two lines, with the counts before it. Its dict is a bookmark."""

    file: int = 0
    offset: int = 0
    lines: int = 0
    records: int = 0


class OpenFile(NamedTuple):
    """A file, what its header says, and the position at which its scan begins."""

    file: File
    start: Start
    first: LinePosition


class Fault(NamedTuple):
    """A bad line of a block, after `row` rows. Lines count from 0. A fatal one is not skipped."""

    line: int
    reason: str
    fatal: bool
    row: int = 0


class BadRecord(FormatError):
    """A line that was skipped. `row` rows of its piece come before it."""

    row = 0


@dataclass
class ScannedBlock:
    """The rows and faults of one block. A format's subclass may add what else it has found."""

    opened: OpenFile
    chunk: Chunk
    lines: int
    faults: list[Fault]
    end: int
    last: bool
    # The driver sets this, once the lines of all earlier blocks are counted.
    before: LinePosition = field(init=False)

    @property
    def size(self) -> int:
        """The bytes that its values take."""
        return chunk_bytes(self.chunk)

    @property
    def after(self) -> LinePosition:
        file, _, lines, records = self.before
        records += chunk_rows(self.chunk) + len(self.faults)
        return LinePosition(file, self.end, lines + self.lines, records)

    def where(self, line: int) -> tuple[str, int]:
        """The file and line, as an error gives them, of one of the block's lines."""
        return self.opened.file.name, self.before.lines + line + 1

    def piece(self) -> Piece:
        """The rows, with the skipped lines and a bookmark. Raises at a fatal fault."""
        path, start, skipped = self.opened.file.name, self.opened.start, []
        for line, reason, fatal, row in self.faults:
            if fatal:
                raise FormatError(reason, *self.where(line))
            skipped.append(BadRecord(reason, *self.where(line)))
            skipped[-1].row = row
        if self.last and start.records not in (None, records := self.after.records):
            reason = f"the header states {start.records} rows, but {records} follow"
            raise FormatError(reason, path, start.skip_lines)
        return Piece(self.chunk, path, skipped, self.after._asdict())


Scanned = TypeVar("Scanned", bound=ScannedBlock)
# Looks at a file's head. It gives None for a file that has nothing to scan.
StartOf = Callable[[Text], Start | None]


class _UnreadBlock(NamedTuple):
    """A block that has been cut. Any thread may call `read`."""

    opened: OpenFile
    read: Callable[[], Block]


@dataclass
class BlockScan(Generic[Scanned]):
    """One pass over text files from `first` on, or over one file up to the offset `stop`.

    Each file has a thread that cuts or unpacks it, and workers call `scan`. That must not keep the
    block's buffer. If it raises BlockTooWide, it gets the block in halves.
    """

    files: Sequence[File]
    options: ScanOptions
    max_line_bytes: int
    start_of: StartOf
    scan: Callable[[OpenFile, Block], Scanned]
    first: LinePosition = field(default_factory=LinePosition)
    stop: int | None = None
    # The lines of the last file so far.
    lines: int = field(init=False, default=0)
    _spare: deque[bytearray] = field(init=False, default_factory=deque)

    def blocks(self) -> Generator[Scanned, None, None]:
        """The scanned blocks in order, each with the position before it."""
        with (
            closing(self._jobs()) as jobs,
            closing(map_in_order(self._done, jobs, self.options.threads)) as scanned,
        ):
            place = None
            for block in chain.from_iterable(scanned):
                first = block.opened.first
                block.before = place if place and place.file == first.file else first
                place = block.after
                self.lines = place.lines
                yield block

    def _jobs(self) -> Generator[_UnreadBlock | list[Scanned], None, None]:
        options, files = self.options, self.files[self.first.file :]
        of_files = map(self._jobs_of, range(self.first.file, len(self.files)))
        # Ctrl-C cannot end another thread's wait for a pipe.
        piped = any(isinstance(file, Stream) for file in files)
        if options.threads == 1 or piped or (len(files) == 1 and files[0].seekable):
            for jobs in of_files:
                yield from jobs
            return
        # Rows that are all kept take no more memory for being early.
        room = math.inf if options.kept_whole else AHEAD_BYTES if options.wanted_rows is None else 1
        yield from chain_ahead(of_files, min(options.threads, len(files)), self._done_early, room)

    def _jobs_of(self, number: int) -> Generator[_UnreadBlock | list[Scanned], None, None]:
        file, first = self.files[number], self.first
        with closing(Text(file, self.options.encoding, self.options.advance)) as text:
            if (start := self.start_of(text)) is None:
                return
            if number != first.file or not first.offset:
                first = LinePosition(number, start.header_bytes(text.head), start.skip_lines)
            opened, text.spare = OpenFile(file, start, first), self._spare
            least = start.least_block_bytes
            for read in text.cuts(self.max_line_bytes, first.offset, self.stop, least):
                yield _UnreadBlock(opened, read)

    def _done(self, job: _UnreadBlock | list[Scanned]) -> Iterable[Scanned]:
        return job if isinstance(job, list) else self._in_parts(job.opened, job.read())

    def _done_early(self, job: _UnreadBlock | list[Scanned]) -> tuple[list[Scanned], int] | None:
        """Scans a block of a later file, unless all threads can share that file in its turn."""
        assert isinstance(job, _UnreadBlock)
        if job.opened.file.seekable:
            return None
        try:
            block = self._whole(job.opened, job.read())
        except BlockTooWide:
            return None
        return [block], block.size + _FAULT_BYTES * (1 + len(block.faults))

    def _in_parts(self, opened: OpenFile, block: Block) -> Iterable[Scanned]:
        try:
            return [self._whole(opened, block)]
        except BlockTooWide:
            # Lazily, so that only one part at a time takes memory.
            return chain.from_iterable(self._in_parts(opened, half) for half in _halves(block))

    def _whole(self, opened: OpenFile, block: Block) -> Scanned:
        scanned = self.scan(opened, block)
        self._spare.append(block.buffer)
        return scanned


def with_rows(pieces: Iterable[Piece], from_start: bool) -> Iterator[Piece]:
    """Joins leading pieces without rows to the next, since they say nothing about the columns."""
    skipped: list[FormatError] = []
    filled = waiting = None  # the last chunk with rows, and a piece without
    for piece in pieces:
        skipped += piece.skipped
        waiting = piece._replace(skipped=skipped)
        many = from_start and filled is None and len(skipped) >= MOST_BAD_LINES
        if many and not getattr(skipped[MOST_BAD_LINES - 1], "row", 0):
            raise skipped[0]  # the format is wrong, and its faults would fill the memory
        if chunk_rows(piece.chunk):
            filled = piece.chunk
            yield waiting
        elif filled is None:
            continue
        elif skipped:
            yield waiting._replace(chunk=empty_chunk(schema_of(filled)))
        skipped, waiting = [], None
    if waiting:
        yield waiting


def line_cuts(file: File, encoding: str, every: int, start_of: StartOf) -> list[int]:
    """Offsets, about `every` bytes apart, from which a plain file can be scanned in parts."""
    size = file.size or 0
    if size <= every or not file.seekable:
        return []
    try:
        with closing(Text(file, encoding)) as text:
            start = start_of(text)
    except ValueError:  # the scan raises this again, after any fault of an earlier file
        return []
    if text.recoded or start is None or start.records is not None:
        return []

    def cut_after(place: int) -> int:
        rest = file.between(place, min(place + HEAD_BYTES, size)).find(b"\n") + 1
        return rest and place + rest - text.bom_bytes

    places = range(text.bom_bytes + start.header_bytes(text.head) + every, size, every)
    requests = 1 if file.local_path else 16
    return sorted(set(map_in_order(cut_after, places, requests)) - {0})


def rereadable(file: File, encoding: str, max_line_bytes: int, copies: ExitStack) -> File:
    """`file`, or for a stream a copy that lasts as long as `copies`, for a second pass."""
    if not isinstance(file, Stream):
        return file
    copy = copies.enter_context(tempfile.NamedTemporaryFile(prefix="feedline-"))  # noqa: SIM115
    copy.write(codecs.BOM_UTF8)  # which tells it from the files in `encoding`
    with closing(Text(file, encoding)) as text:
        for block in text.blocks(max_line_bytes):
            copy.write(memoryview(block.buffer)[: block.size])
    copy.flush()
    [copied] = resolve(copy.name)
    copied.name = file.name
    return copied


def _halves(block: Block) -> tuple[Block, Block]:
    """A block of several lines as two, in buffers of their own."""
    text = bytes(block.buffer[: block.size])
    lines = text.splitlines(keepends=True)
    cut = sum(map(len, lines[: len(lines) // 2]))
    end = block.end - (block.size - block.completed - cut)
    first, second = (bytearray(half + bytes(PADDING)) for half in (text[:cut], text[cut:]))
    return Block(first, cut, end), block._replace(buffer=second, size=block.size - cut)
