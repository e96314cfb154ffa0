"""One scan of JSON Lines files.

Every piece has the same columns, so the keys of all records must be known before the first. A
caller that keeps its rows gets them from one pass. For any other, a first pass finds the keys.
"""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from feedline.columns.casting import Misfit, cast_chunk
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import blamed_on
from feedline.formats.jsonl import blocks as json_blocks
from feedline.formats.jsonl.blocks import JsonBlock, JsonReader
from feedline.formats.jsonl.keys import (
    Keys,
    add_keys,
    columns_of,
    has_new_kinds,
    refuse_ids_as_keys,
)
from feedline.formats.text import driver
from feedline.formats.text.driver import BlockScan, LinePosition, Start, rereadable, with_rows
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import Text
from feedline.sources.files import File

_DOCUMENT = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")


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
        self.keys: Keys = dict(options.json_keys or {})

    def find_keys(self) -> None:
        """Adds the keys of these lines to `keys`, without reading their values."""
        deque(self._learn(self._options, self._first, keep_values=False), maxlen=0)

    def pieces(self) -> Generator[Piece, None, int]:
        """Yields the rows. For a part of a file, it returns the count of lines."""
        options, whole = self._options, LinePosition()
        if options.json_keys is None and (options.kept_whole or options.wanted_rows is not None):
            kept = deque(self._learn(options, whole, keep_values=True))
            yield from self._pieces(kept.popleft() for _ in range(len(kept)))
            return 0
        with ExitStack() as copies:
            if options.json_keys is None:
                limit = json_blocks.MOST_LINE_BYTES
                self._files = [rereadable(f, options.encoding, limit, copies) for f in self._files]
                options = replace(options, advance=lambda count: self._options.advance(count // 2))
                deque(self._learn(options, whole, keep_values=False), maxlen=0)
            scan = self._pass(JsonReader(self.keys, options, True), options, self._first)
            with closing(scan.blocks()) as blocks:
                yield from self._pieces(blocks)
        return scan.lines

    def _pass(
        self, reader: JsonReader, options: ScanOptions, first: LinePosition
    ) -> BlockScan[JsonBlock]:
        limit = json_blocks.MOST_LINE_BYTES
        return BlockScan(self._files, options, limit, start_of, reader.read, first, self._stop)

    def _learn(
        self, options: ScanOptions, first: LinePosition, keep_values: bool
    ) -> Iterator[JsonBlock]:
        """Yields each block once its keys are added, up to the wanted rows."""
        reader, bad_lines = JsonReader(self.keys, options, keep_values), 0
        with closing(self._pass(reader, options, first).blocks()) as blocks:
            for block in map(reader.in_turn, blocks):
                with blamed_on(block.opened.file.name):
                    add_keys(self.keys, block.keys)
                if block.faults and block.faults[-1].fatal:
                    block.piece()  # which raises
                yield block
                rows, bad_lines = self.keys[()].entries, bad_lines + len(block.faults)
                if options.wanted_rows is not None and rows >= max(options.wanted_rows, 1):
                    return
                if keep_values and not rows and bad_lines >= driver.MOST_BAD_LINES:
                    return  # the format is wrong, which `with_rows` will say

    def _pieces(self, blocks: Iterable[JsonBlock]) -> Iterator[Piece]:
        options, stored = self._options, dict(self._options.stored_schema or {})
        for name in {key for keys in options.partitions.values() for key in keys}:
            stored.pop(name, None)
        with blamed_on(self._files[0].name):
            if not (stored or options.columns):
                refuse_ids_as_keys(self.keys)
            columns = [] if stored else columns_of(self.keys)

        def piece_of(block: JsonBlock) -> Piece:
            piece = block.piece()
            if has_new_kinds(self.keys, block.keys):
                raise FormatError("the file changed while it was read. Read it again.", piece.path)
            # In an append each block has its own types, so that a misfit is found on its own line.
            with blamed_on(piece.path):
                chunk = block.to_chunk(columns_of(block.keys, stored) if stored else columns)
            if options.columns and not chunk:  # it counts the rows for the partition keys
                chunk = {"": np.zeros(block.rows, bool)}
            try:
                return piece._replace(chunk=cast_chunk(chunk, stored) if stored else chunk)
            except Misfit as error:
                raise FormatError(str(error), *block.where(block.line_of(error.row))) from None

        return with_rows(map(piece_of, blocks), self._first == LinePosition())
