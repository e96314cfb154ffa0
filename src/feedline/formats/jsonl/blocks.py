"""What a worker does with a block of JSON Lines, and how its values become columns."""

import threading
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, share_equal_offsets
from feedline.columns.column import TEXT, Column, Int64Array, Ragged
from feedline.formats.base import ScanOptions
from feedline.formats.jsonl.keys import (
    JsonColumn,
    KeyPath,
    Keys,
    KeyTally,
    fit_together,
    has_new_kinds,
    with_parents,
)
from feedline.formats.text.driver import OpenFile, ScannedBlock
from feedline.formats.text.lines import scan_lines
from feedline.sources.blocks import Block

MOST_LINE_BYTES = 64 << 20


@dataclass
class JsonBlock(ScannedBlock):
    """The records of a block. Until `to_chunk`, their values lie in `arrays`, key by key."""

    keys: Keys
    # A key's values, or its lists' offsets. A key that has only nulls here has none.
    arrays: dict[KeyPath, Column]
    blank_lines: list[int]
    # A copy of the text, if the blocks before it could still make some of its lines bad.
    text: Block | None = None

    @property
    def rows(self) -> int:
        return self.keys[()].entries

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def line_of(self, row: int) -> int:
        without_rows = [*self.blank_lines, *(fault.line for fault in self.faults)]
        return int(np.delete(np.arange(self.lines + 1), without_rows)[row])

    def to_chunk(self, columns: list[JsonColumn]) -> Chunk:
        """Hands the values over as `columns`. Those that the block lacks share their blanks."""
        arrays, self.arrays, chunk = self.arrays, {}, {}

        @cache
        def no_entries(slots: int) -> Int64Array:
            return np.zeros(slots + 1, np.int64)

        @cache
        def no_values(slots: int, text: bool) -> Column:
            return _as_text(None, no_entries(slots)) if text else np.full(slots, np.nan)

        for name, path, lists, dtype in columns:
            slots, levels = self.rows, []
            for outer in lists:
                levels.append(arrays[outer] if outer in arrays else no_entries(slots))
                slots = int(levels[-1][-1])
            column = arrays[path] if path in arrays else no_values(slots, dtype == TEXT)
            if isinstance(column, np.ndarray):
                column = column.astype(dtype, copy=False)
            for offsets in reversed(levels):
                column = Ragged(column, offsets)
            chunk[name] = column
        return share_equal_offsets(chunk)


class JsonReader:
    """Reads blocks on any thread. `known` has the keys of earlier blocks, and may grow."""

    def __init__(self, known: Keys, options: ScanOptions, keep_values: bool) -> None:
        self._known, self._options, self._keep_values = known, options, keep_values
        self._wanted = None if options.columns is None else with_parents(options.columns)
        self._of_thread = threading.local()

    def read(self, opened: OpenFile, text: Block) -> JsonBlock:
        may_halve = text.has_several_lines()
        block = self._scan(opened, text, {}, may_halve)
        if not fit_together(self._known, block.keys):
            block = self._scan(opened, text, self._known.copy(), may_halve)
        if has_new_kinds(self._known, block.keys):
            block.text = text._replace(buffer=text.buffer[: text.size + native.PADDING])
        return block

    def in_turn(self, block: JsonBlock) -> JsonBlock:
        """`block`, read again if it does not fit the keys of all the blocks before it."""
        text, block.text, before = block.text, None, block.before
        if text and not fit_together(self._known, block.keys):
            block = self._scan(block.opened, text, self._known, may_halve=False)
            block.before = before
        return block

    def _scan(self, opened: OpenFile, text: Block, known: Keys, may_halve: bool) -> JsonBlock:
        own, skip = self._of_thread, self._options.skip_errors
        if not hasattr(own, "scanner"):
            kept_whole = self._options.kept_whole
            own.scanner = native.JsonScanner(self._wanted, self._keep_values, skip, kept_whole)
        own.scanner.prepare([(path, tally.kinds) for path, tally in known.items()], may_halve)
        _, lines, faults = scan_lines(own.scanner, text, MOST_LINE_BYTES, skip)
        blank = own.scanner.blank_lines()
        block = JsonBlock(opened, {}, lines, faults, text.end, text.last, {}, {}, blank)
        stopped = bool(faults) and faults[-1].fatal
        for path, kinds, count, entries, reals, values, ends in own.scanner.take():
            block.keys[path] = KeyTally(kinds, count, entries)
            if stopped or not (count and self._keep_values) or kinds & native.JsonKind.object:
                continue
            if ends is None:
                block.arrays[path] = values.view(np.float64 if reals else np.int64)
            elif kinds & native.JsonKind.text:
                block.arrays[path] = _as_text(values, ends.view(np.int64))
            else:
                block.arrays[path] = ends.view(np.int64)
        return block


def _as_text(characters: np.ndarray | None, offsets: Int64Array) -> pa.Array:
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"" if characters is None else characters)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
