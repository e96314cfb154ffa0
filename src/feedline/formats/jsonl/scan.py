"""One scan of JSON Lines files.

Every piece has the same columns, so the keys of all records are learnt first. That pass keeps its
rows if the caller would keep them too, and a second pass parses only what it did not keep.
"""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, islice

from feedline.columns.arrow import from_arrow_leaves
from feedline.columns.casting import Misfit, cast_chunk
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import blamed_on
from feedline.formats.jsonl.keys import Kind
from feedline.formats.jsonl.parsing import BlockParser
from feedline.formats.text.driver import (
    BlockScan,
    Fault,
    LinePosition,
    OpenFile,
    ScannedBlock,
    Start,
    rereadable,
    with_rows,
)
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import Block, Text
from feedline.sources.files import File

MOST_LINE_BYTES = 64 << 20
# Of so much text the rows are kept from the first pass, even if the caller does not keep them.
KEPT_BYTES = 32 << 20
_SAMPLE_BYTES = 4 << 10
_DOCUMENT = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")


@dataclass
class _JsonBlock(ScannedBlock):
    """What `parser` made of a block. If that lacked some of the `keys`, there are no rows."""

    parser: BlockParser
    keys: Kind
    # A copy of the text, where the keys of earlier blocks could change what it gives.
    doubtful: Block | None = None


def start_of(text: Text) -> Start:
    """Refuses a file that is one JSON document."""
    if document := _DOCUMENT.match(text.head):
        path = "'.[]'" if document[1] == b"[" else "."
        raise FormatError(
            "this is one JSON document, but JSON Lines has one object a line. Convert it, as "
            f"with: jq -c {path}",
            text.file.name,
        )
    return Start()


class JsonScan:
    """The files from `first` on, or one file's lines from there to the offset `stop`."""

    def __init__(
        self,
        files: Sequence[File],
        options: ScanOptions,
        first: LinePosition,
        stop: int | None = None,
    ) -> None:
        self._files, self._options, self._first, self._stop = files, options, first, stop
        self._parser = BlockParser(options.json_keys or {}, options.columns, options.skip_errors)
        self._keeping = False

    def keys(self) -> Kind:
        """The keys of these lines, added to those of the options."""
        self._learn(self._first)
        return self._parser.keys

    def pieces(self) -> Generator[Piece, None, int]:
        """Yields the rows, and returns the count of the last file's lines."""
        options, kept, unkept = self._options, [], None
        from_start = self._first == LinePosition()
        with ExitStack() as stack:
            if options.json_keys is None:
                self._files = [
                    rereadable(f, options.encoding, MOST_LINE_BYTES, stack) for f in self._files
                ]
                self._keeping = options.stored_schema is None and from_start
                kept = self._learn(LinePosition())
            if self._keeping:  # blocks from before the last new key are parsed again
                stale = (n for n, block in enumerate(kept, 1) if block.parser is not self._parser)
                unkept = max(stale, default=0)
            if options.stored_schema is not None:
                stored = options.stored_schema.keys() & (options.columns or options.stored_schema)
                stored -= {key for keys in options.partitions.values() for key in keys}
                self._parser = self._parser.with_keys(self._parser.keys, tuple(sorted(stored)))
            self._keeping = True
            scan = self._pass(self._first, self._parse, last=True)
            again = islice(stack.enter_context(closing(scan.blocks())), unkept)
            yield from with_rows(map(self._piece, chain(again, kept[unkept:])), from_start)
        return scan.lines

    def _learn(self, first: LinePosition) -> list[_JsonBlock]:
        """The first pass. It gives each block's rows, unless it has stopped keeping them."""
        options, kept, size, rows = self._options, [], 0, 0
        with closing(self._pass(first, self._parse, last=False).blocks()) as blocks:
            for block in blocks:
                if block.doubtful and block.parser is not self._parser:
                    block, before = self._parse(block.opened, block.doubtful), block.before
                    block.before = before
                block.piece()  # raises at a line that is not skipped
                if block.keys is not block.parser.keys:
                    self._parser = self._parser.with_keys(block.keys)
                size += block.end - block.before.offset
                rows += block.lines - len(block.faults)
                self._keeping &= options.kept_whole or size <= KEPT_BYTES
                block.doubtful = None
                kept.append(block)
                if not self._keeping:
                    kept.clear()
                if options.wanted_rows is not None and rows > options.wanted_rows:
                    break
        return kept

    def _pass(
        self, first: LinePosition, parse: Callable[[OpenFile, Block], _JsonBlock], last: bool
    ) -> BlockScan[_JsonBlock]:
        """Each of two passes counts for half of the progress, unless the first keeps all rows."""
        options, advance = self._options, self._options.advance
        if options.json_keys is None:
            share = (0 if last else 2) if options.kept_whole else 1
            options = replace(options, advance=lambda count: advance((count * share + last) // 2))
        return BlockScan(
            self._files, options, MOST_LINE_BYTES, self._start, parse, first, self._stop
        )

    def _start(self, text: Text) -> Start:
        """Learns the first keys at once. Otherwise every block under way would have to."""
        start = start_of(text)
        if not self._parser.keys and text.file is self._files[0] and not self._first.offset:
            sample = bytearray(text.head[: text.head.find(b"\n", _SAMPLE_BYTES) + 1 or None])
            with blamed_on(text.file.name):
                self._parser = self._parser.with_keys(self._parser.parse(sample).keys)
        return start

    def _parse(self, opened: OpenFile, block: Block) -> _JsonBlock:
        parser, stored = self._parser, self._options.stored_schema
        found = _JsonBlock(opened, {}, 0, [], block.end, block.last, parser, parser.keys)
        text = block.buffer[: block.size - (block.completed and block.size == 1)]
        for number, line in enumerate(text.splitlines() if len(text) > MOST_LINE_BYTES else ()):
            if len(line) > MOST_LINE_BYTES:
                reason = f"this line is longer than {MOST_LINE_BYTES >> 20} MiB. Split the record."
                return replace(found, faults=[Fault(number, reason, True)])
        with blamed_on(opened.file.name):
            found.lines, faults, found.keys, arrays = parser.parse(text)
            found.faults = [Fault(n, why, not self._options.skip_errors) for n, why in faults]
            if faults or arrays is None:
                found.doubtful = block._replace(buffer=text)
            if arrays is not None and self._keeping:
                chunk = from_arrow_leaves(arrays.items(), stored)
                try:
                    found.chunk = cast_chunk(chunk, stored or {})
                except Misfit as error:
                    bad, lines = dict(faults), enumerate(text.splitlines())
                    numbers = [
                        number for number, line in lines if line.strip() and number not in bad
                    ]
                    found.faults.append(Fault(numbers[error.row], str(error), True))
        return found

    def _piece(self, block: _JsonBlock) -> Piece:
        piece = block.piece()
        if block.keys is not block.parser.keys:
            raise FormatError("the file changed while it was read. Read it again.", piece.path)
        nameless = self._options.columns is None and not self._parser.names
        return piece._replace(chunk={}) if nameless else piece
