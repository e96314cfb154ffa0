"""The base classes of text formats, and of those that have one record a line."""

import re
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import Ragged
from feedline.formats.base import Bookmark, Format, Part, Piece, ScanOptions
from feedline.formats.text.driver import (
    BlockScan,
    Fault,
    LinePosition,
    OpenFile,
    ScannedBlock,
    Start,
    line_cuts,
    with_rows,
)
from feedline.formats.text.reals import with_fitting_reals
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import printable
from feedline.sources.blocks import NAME_THE_ENCODING, Block, Text
from feedline.sources.files import File

_LINE_END = re.compile(rb"[\r\n]")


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
        """The types of reals and of ids, as scanners take them."""
        return native.Type[self.dtype or "float64"], native.Type[self.id_dtype]


@dataclass(frozen=True, kw_only=True)
class LineFormat(TextFormat):
    """A format with one record a line. A subclass implements `_scanner`, and maybe `_start`."""

    _scans_apart = True
    # Without a dtype, the one column that may become float64. None allows any.
    _only_wide_column: ClassVar[str | None] = None

    def _start(self, head: bytes, path: str) -> Start:
        """Reads a file's header from `head`: its first 256 KB of whole lines, in UTF-8."""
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
        yield from self._scan_between(files, options, LinePosition(**after or {}), None)

    def _cuts(self, file: File, encoding: str, every: int) -> list[int]:
        return line_cuts(file, encoding, every, self._start_of)

    def _scan_part(self, part: Part, options: ScanOptions) -> Generator[Piece, None, int]:
        return self._scan_between(part.files, options, LinePosition(offset=part.start), part.stop)

    def _start_of(self, text: Text) -> Start:
        return self._start(text.head, text.file.name)

    def _scan_between(
        self, files: Sequence[File], options: ScanOptions, first: LinePosition, stop: int | None
    ) -> Generator[Piece, None, int]:
        work = partial(self._scan_block, options, threading.local())
        scan = BlockScan(files, options, self.max_line_bytes, self._start_of, work, first, stop)
        with closing(scan.blocks()) as blocks:
            pieces = with_rows(map(ScannedBlock.piece, blocks), first == LinePosition())
            if self.dtype is None:
                pieces = with_fitting_reals(pieces, options, self._only_wide_column)
            yield from pieces
        return scan.lines

    def _scan_block(
        self, options: ScanOptions, own: threading.local, opened: OpenFile, block: Block
    ) -> ScannedBlock:
        """Scans with the calling thread's `own` scanner, which files of one dialect share."""
        dialect = opened.start.dialect
        if not hasattr(own, "scanner") or own.dialect != dialect:
            own.scanner, own.dialect = self._scanner(dialect), dialect
            if not options.kept_whole:
                own.scanner.keep_blocks_apart()
        limit, skip = self.max_line_bytes, options.skip_errors
        chunk, lines, faults = scan_lines(own.scanner, block, limit, skip)
        if not (faults and faults[-1].fatal):
            chunk = self._finish(chunk, dialect)
        return ScannedBlock(opened, chunk, lines, faults, block.end, block.last)


def scan_lines(
    scanner: native.Scanner, block: Block, max_line_bytes: int, skip_errors: bool
) -> tuple[Chunk, int, list[Fault]]:
    """The columns that `scanner` makes of a block, its count of lines, and its bad lines."""
    padded = np.frombuffer(block.buffer, np.uint8, block.size + native.PADDING)
    columns, lines, found = scanner.scan(padded, max_line_bytes, skip_errors, block.completed)
    chunk = {
        name: values if offsets is None else Ragged(values, offsets)
        for name, values, offsets in columns
    }
    faults = [Fault(n, _explained(why, block, at), fatal, row) for n, row, at, why, fatal in found]
    return chunk, lines - (block.completed and block.size == 1), faults  # that line was added


def _dtype_name(option: str, value: object, choices: Sequence[str]) -> str:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number)):
        value = np.dtype(value).name
    return one_of(option, value, choices)


def _explained(reason: bytes, block: Block, line_start: int) -> str:
    """A scanner's reason as printable text, and a hint if the encoding may be to blame."""
    shown = printable(reason.decode(errors="backslashreplace"))
    if block.too_long:
        return shown
    text = block.buffer
    try:
        text[line_start : next(_LINE_END.finditer(text, line_start)).start()].decode()
    except UnicodeDecodeError:
        return f"{shown.removesuffix('.')}; {NAME_THE_ENCODING}"
    return shown
