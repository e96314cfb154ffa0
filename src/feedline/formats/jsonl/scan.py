"""One scan of JSON Lines files.

Every piece has the same columns, so the keys of all records are learnt first. That pass keeps its
rows if the caller would keep them too, and a second pass parses only what it did not keep.
"""

import re
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from feedline.columns.arrow import from_arrow_leaves
from feedline.columns.casting import Misfit, cast_chunk
from feedline.columns.chunks import Chunk, chunk_rows
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import blamed_on
from feedline.formats.jsonl.keys import Kind
from feedline.formats.jsonl.parsing import BlockParser, ParsedBlock
from feedline.formats.text.lines import MOST_BAD_LINES
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import Text
from feedline.sources.files import File, Stream

MOST_LINE_BYTES = 64 << 20
# Of so much text the rows are kept from the first pass, even if the caller does not keep them.
KEPT_BYTES = 32 << 20
_SAMPLE_BYTES = 4 << 10
_DOCUMENT = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")


class JsonPlace(NamedTuple):
    """A position between two lines, with the lines of its file before it. It is a bookmark."""

    file: int = 0
    offset: int = 0
    lines: int = 0


class _Lines(NamedTuple):
    """A block of text, its file's number, and the offset after it."""

    text: bytearray
    file: int
    end: int
    too_long: bool


class _Rows(NamedTuple):
    """What a parser made of a block. There is a chunk if it was wanted and the keys sufficed."""

    block: _Lines
    parser: BlockParser
    parsed: ParsedBlock
    chunk: Chunk | None = None
    # A line that ends the scan even where bad lines are skipped, and why.
    fatal: tuple[int, str] | None = None


class JsonScan:
    """The files from `first` on, or one file's lines from there to the offset `stop`."""

    def __init__(
        self, files: Sequence[File], options: ScanOptions, first: JsonPlace, stop: int | None = None
    ) -> None:
        self._files, self._options, self._first, self._stop = files, options, first, stop
        self.place = first
        self._parser = BlockParser(options.json_keys or {}, options.columns, options.skip_errors)
        self._keeping = False
        # What streams gave in the first pass: all the text, and each block's size and place.
        self._spool: IO[bytes] | None = None
        self._spooled: dict[int, list[tuple[int, _Lines]]] = {}

    def keys(self) -> Kind:
        """The keys of these lines, added to those of the options."""
        self._learn(self._first)
        return self._parser.keys

    def pieces(self) -> Generator[Piece, None, None]:
        options, kept, unkept = self._options, [], None
        with ExitStack() as stack:
            if options.json_keys is None:
                if any(isinstance(file, Stream) for file in self._files):
                    self._spool = stack.enter_context(tempfile.SpooledTemporaryFile(KEPT_BYTES))
                self._keeping = options.stored_schema is None and self._first == JsonPlace()
                kept = self._learn(JsonPlace())
            if self._keeping:  # blocks from before the last new key are parsed again
                stale = (n for n, rows in enumerate(kept, 1) if rows.parser is not self._parser)
                unkept = max(stale, default=0)
                del kept[:unkept]
            if options.stored_schema is not None:
                stored = options.stored_schema.keys() & (options.columns or options.stored_schema)
                stored -= {key for keys in options.partitions.values() for key in keys}
                self._parser = self._parser.with_keys(self._parser.keys, tuple(sorted(stored)))
            advance = None if options.kept_whole else self._advance(last=True)
            blocks = stack.enter_context(closing(self._blocks(self._first, advance)))
            work = partial(self._parse, self._parser, True)
            again = map_in_order(work, islice(blocks, unkept), options.threads)
            yield from self._located(stack.enter_context(closing(again)), kept)

    def _learn(self, first: JsonPlace) -> list[_Rows]:
        """The first pass. It gives each block's rows, unless it has stopped keeping them."""
        options, kept, size, rows_so_far = self._options, [], 0, 0
        place = first

        def jobs() -> Iterator[tuple[BlockParser, bool, _Lines]]:
            for block in blocks:
                if not self._parser.keys:  # else every block under way would have to learn them
                    sample = block.text[: block.text.find(b"\n", _SAMPLE_BYTES) + 1 or None]
                    self._adopt(self._parse(self._parser, False, block._replace(text=sample)))
                yield self._parser, self._keeping, block

        with (
            closing(self._blocks(first, self._advance(last=False))) as blocks,
            closing(map_in_order(lambda job: self._parse(*job), jobs(), options.threads)) as found,
        ):
            for rows in found:
                news = rows.parsed.faults or rows.parsed.arrays is None
                if news and rows.parser is not self._parser:  # earlier blocks decide what is bad
                    rows = self._parse(self._parser, self._keeping, rows.block)
                self._adopt(rows)
                place, _ = self._past(place, rows)
                size += len(rows.block.text)
                rows_so_far += rows.parsed.lines - len(rows.parsed.faults)
                self._keeping &= options.kept_whole or size <= KEPT_BYTES
                if self._keeping:
                    kept.append(rows._replace(block=rows.block._replace(text=bytearray())))
                else:
                    kept.clear()
                if options.wanted_rows is not None and rows_so_far > options.wanted_rows:
                    break
        return kept

    def _adopt(self, rows: _Rows) -> None:
        if rows.parsed.arrays is None and not rows.fatal:
            self._parser = self._parser.with_keys(rows.parsed.keys)

    def _parse(self, parser: BlockParser, converting: bool, block: _Lines) -> _Rows:
        if block.too_long:
            reason = f"this line is longer than {MOST_LINE_BYTES >> 20} MiB. Split the record."
            return _Rows(block, parser, ParsedBlock(0, [], None, None), None, (0, reason))
        stored = self._options.stored_schema
        with blamed_on(self._files[block.file].name):
            parsed = parser.parse(block.text)
            if parsed.arrays is None:
                return _Rows(block, parser, parsed)
            rows = _Rows(block, parser, parsed._replace(arrays={}))
            if not converting:
                return rows
            chunk = from_arrow_leaves(parsed.arrays.items(), stored)
            try:
                return rows._replace(chunk=cast_chunk(chunk, stored or {}))
            except Misfit as error:
                bad = dict(parsed.faults)
                lines = enumerate(block.text.splitlines())
                numbers = [number for number, line in lines if line.strip() and number not in bad]
                return rows._replace(fatal=(numbers[error.row], str(error)))

    def _located(self, parsed_again: Iterator[_Rows], kept: list[_Rows]) -> Iterator[Piece]:
        def in_order() -> Iterator[_Rows]:
            yield from parsed_again
            while kept:
                yield kept.pop(0)

        found, waiting = self._first != JsonPlace(), list[FormatError]()
        chunk: Chunk = {}
        for rows in in_order():
            path = self._files[rows.block.file].name
            self.place, skipped = self._past(self.place, rows)
            if rows.chunk is None:
                raise FormatError("the file changed while it was read. Read it again.", path)
            waiting += skipped
            chunk = rows.chunk
            if self._options.columns is None and not self._parser.names:
                chunk = {name: column for name, column in chunk.items() if name}
            if not found and len(waiting) >= MOST_BAD_LINES:
                raise waiting[0]  # the format is wrong, and its faults would fill the memory
            if chunk_rows(chunk) or (found and waiting):
                yield Piece(chunk, path, waiting, list(self.place))
                found, waiting = True, []
        if not found:
            yield Piece(chunk, self._files[0].name, waiting)

    def _past(self, place: JsonPlace, rows: _Rows) -> tuple[JsonPlace, list[FormatError]]:
        """The place after a block, and its skipped lines. Raises for a line that is not skipped."""
        path = self._files[rows.block.file].name
        before = place.lines if place.file == rows.block.file else 0
        faults = [FormatError(why, path, before + line + 1) for line, why in rows.parsed.faults]
        if faults and not self._options.skip_errors:
            raise faults[0]
        if rows.fatal:
            raise FormatError(rows.fatal[1], path, before + rows.fatal[0] + 1)
        return JsonPlace(rows.block.file, rows.block.end, before + rows.parsed.lines), faults

    def _advance(self, last: bool) -> Callable[[int], None]:
        """Each of two passes counts for half."""
        options = self._options
        if options.kept_whole or options.json_keys is not None:
            return options.advance
        return lambda count: options.advance((count + last) // 2)

    def _blocks(
        self, first: JsonPlace, advance: Callable[[int], None] | None
    ) -> Generator[_Lines, None, None]:
        if self._spool and self._spooled:
            self._spool.seek(0)
        for number, file in enumerate(self._files[first.file :], first.file):
            if self._spool and number in self._spooled:
                for size, lines in self._spooled[number]:
                    yield lines._replace(text=bytearray(self._spool.read(size)))
                continue
            start = first.offset if number == first.file else 0
            with closing(Text(file, self._options.encoding, advance)) as text:
                if document := _DOCUMENT.match(text.head):
                    path = "'.[]'" if document[1] == b"[" else "."
                    raise FormatError(
                        "this is one JSON document, but JSON Lines has one object a line. Convert "
                        f"it, as with: jq -c {path}",
                        file.name,
                    )
                for block in text.blocks(MOST_LINE_BYTES, start, self._stop):
                    del block.buffer[block.size - (block.completed and block.size == 1) :]
                    lines = _Lines(block.buffer, number, block.end, block.too_long)
                    if self._spool and isinstance(file, Stream):
                        spooled = self._spool.write(lines.text), lines._replace(text=bytearray())
                        self._spooled.setdefault(number, []).append(spooled)
                    yield lines
