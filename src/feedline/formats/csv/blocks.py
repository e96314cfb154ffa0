"""What a worker does with a block of CSV: find its whole records, and read their columns."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import scan as native
from feedline._native.scan import PADDING, Misfit, Quotes
from feedline.columns.chunks import map_rows
from feedline.columns.column import Array, Column, Ragged, take_column
from feedline.formats.csv.advice import patterns_for
from feedline.formats.csv.head import Layout, Stated
from feedline.formats.csv.rules import CellRule, Tally
from feedline.formats.text.driver import Fault, OpenFile, ScannedBlock
from feedline.formats.text.first_lines import shown
from feedline.runtime.errors import printable
from feedline.runtime.threads import stop_if_given_up
from feedline.sources.blocks import NAME_THE_ENCODING, Block


class BlockPlan(NamedTuple):
    """The columns to read, each by its rule. Text is searched for numbers in those `watched`."""

    rules: dict[str, CellRule]
    watched: frozenset[str] = frozenset()


@dataclass
class CsvBlock(ScannedBlock):
    """The records of a block. Its chunk has columns only if values were read, by `rules`."""

    rows: int
    # The row and line of each record that does not start on the line after the last one's.
    jumps: list[tuple[int, int]]
    tallies: dict[str, Tally]
    rules: dict[str, CellRule] | None = None

    def line_of(self, row: int) -> int:
        before = bisect_right(self.jumps, row, key=lambda jump: jump[0])
        known_row, line = self.jumps[before - 1] if before else (0, 0)
        return line + row - known_row


class Settings(NamedTuple):
    """What holds for every block of a scan."""

    stated: Stated
    lists: Mapping[str, str]
    thousands: str
    missing: list[str]
    max_line_bytes: int
    skip_errors: bool
    stored: frozenset[str]  # the columns whose type is that of the store appended to
    rest: str | None = None  # the column that takes the remaining cells


class BlockReader:
    """Reads the blocks of one pass on any thread, each with a scanner of that thread's own.

    `plan` says how to scan a block. `learn` takes its tallies, and gives the plan by which its
    values are read, or None if they are not wanted.
    """

    def __init__(
        self,
        settings: Settings,
        kept_whole: bool,
        plan: Callable[[], BlockPlan],
        learn: Callable[[dict[str, Tally]], BlockPlan | None],
    ) -> None:
        self._settings, self._kept_whole = settings, kept_whole
        self._plan, self._learn = plan, learn
        self._of_thread = threading.local()
        self._quotes_line_ends = False
        # By file and offset, the start of a record whose quote the block up to there left open.
        self._left_open: dict[tuple[int, int], Future[bytes]] = {}

    def sample(self, lines: bytes, layout: Layout) -> dict[str, Tally]:
        """The tallies of a file's first few records."""
        text, plan = np.frombuffer(lines + bytes(PADDING), np.uint8), self._plan()
        return _tallies(plan, self._scan(text, False, layout, plan)[-1])

    def read(self, opened: OpenFile, block: Block) -> CsvBlock:
        """A block nearly always starts with a record, so it is scanned before that is known."""
        plan, layout, last = self._plan(), opened.start.dialect, block.last
        text = np.frombuffer(block.buffer, np.uint8, block.size + PADDING)
        scanned = None if self._quotes_line_ends else self._scan(text, last, layout, plan)
        if unfinished := self._unfinished(opened, block.end - block.size + block.completed):
            self._quotes_line_ends = True
            text, scanned = np.concatenate([np.frombuffer(unfinished, np.uint8), text]), None
        # The next block waits for this, so a scan without columns finds it.
        size = (scanned or self._scan(text, last, layout, BlockPlan({})))[0]
        rest = text[size:-PADDING].tobytes()
        if not last:
            self._left_open.setdefault((opened.first.file, block.end), Future()).set_result(rest)
        _, lines, rows, jumps, found, seen = scanned or self._scan(text, last, layout, plan)
        faults = [
            Fault(n, printable(why.decode(errors="backslashreplace")), f) for n, why, f in found
        ]
        end, tallies = block.end - len(rest), _tallies(plan, seen)
        read = CsvBlock(opened, {}, lines, faults, end, last, rows, jumps, tallies)
        if better := self._learn(tallies):
            if better.rules != plan.rules:
                self._scan(text, last, layout, better)
            self._add_values(read, text, better.rules)
        return read

    def _unfinished(self, opened: OpenFile, offset: int) -> bytes:
        """Waits for the start of the record that the block before `offset` left open."""
        if offset == opened.first.offset:
            return b""
        key = opened.first.file, offset
        while not wait([self._left_open.setdefault(key, Future())], timeout=0.1).done:
            stop_if_given_up()
        return self._left_open.pop(key).result()

    def _scan(self, text: Array, last: bool, layout: Layout, plan: BlockPlan) -> Any:
        if not hasattr(self._of_thread, "scanner"):
            self._of_thread.scanner = native.CsvScanner(self._kept_whole)
        settings, delimiter = self._settings, layout.delimiter
        quotes = Quotes.plain if settings.stated.quoted is False else Quotes.quoting
        if settings.stated.quoted is None and delimiter not in (",", ";"):
            quotes = Quotes.doubted
        commas = delimiter == ";" or settings.thousands not in ("", ",")
        dialect = native.CsvDialect(
            delimiter,
            quotes,
            len(layout.names) - settings.stated.rest,
            layout.cells,
            settings.stated.rest,
            native.Spelling(commas, settings.thousands, settings.missing),
            settings.max_line_bytes,
            settings.skip_errors,
            layout.repeated,
        )
        places = {name: place for place, name in enumerate(layout.names)}
        plans = [
            rule.plan(places[n], settings.lists.get(n, ""), n == settings.rest, n in plan.watched)
            for n, rule in plan.rules.items()
        ]
        return self._of_thread.scanner.scan(text, last, dialect, plans)

    def _add_values(self, block: CsvBlock, text: Array, rules: dict[str, CellRule]) -> None:
        chunk, rest, skip = block.chunk, self._settings.rest, self._settings.skip_errors
        bad_rows: dict[int, tuple[str, bool]] = {}
        taken = self._of_thread.scanner.take(text)
        for (name, rule), (values, ends, offsets, misfits) in zip(
            rules.items(), taken, strict=True
        ):
            entries = _entries(rule, values, ends)
            chunk[name] = entries if offsets is None else Ragged(entries, offsets.view(np.int64))
            for row, misfit, cell in misfits:
                # Then the type is to blame, and not the line.
                fatal = rule.cells == "gapped" and misfit == Misfit.inexact
                if row not in bad_rows or fatal:
                    spelled = cell.decode(errors="backslashreplace")
                    stored = name in self._settings.stored
                    reason = rule.complaint(name, misfit, spelled, stored)
                    if rule.cells == "times" and not skip:  # too slow for each of many lines
                        reason += patterns_for(name, spelled)
                    bad_rows[row] = reason, fatal
                if fatal or not skip:
                    break
            for row in _rows_not_utf8(chunk[name]) if rule.cells == "text" else ():
                bad_rows.setdefault(row, (f"in column {shown(name)}, {NAME_THE_ENCODING}", False))
        if bad_rows:
            kept = np.delete(np.arange(block.rows), list(bad_rows))
            chunk = map_rows(lambda column: take_column(column, kept), chunk)
        if rest in rules and (width := rules[rest].width):
            values = chunk[rest].values  # after a fault that ends the scan, rows may be uneven
            chunk[rest] = values[: len(values) // width * width].reshape(-1, width)
        bad = (Fault(block.line_of(row), why, f or not skip) for row, (why, f) in bad_rows.items())
        block.chunk, block.rules, block.faults = chunk, rules, sorted([*block.faults, *bad])


def _tallies(plan: BlockPlan, seen: list[tuple[Any, ...]]) -> dict[str, Tally]:
    return dict(zip(plan.rules, map(Tally._make, seen), strict=True))


def _entries(rule: CellRule, values: Array, ends: Array | None) -> Column:
    if ends is None:
        return values.view(rule.scanned_dtype).astype(rule.dtype, copy=False)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.large_string(), len(ends) // 8 - 1, buffers)


def _rows_not_utf8(column: Column) -> list[int]:
    cells = column.values if isinstance(column, Ragged) else column
    try:
        cells.validate(full=True)
        return []
    except pa.ArrowInvalid:
        texts = enumerate(cells.view(pa.large_binary()).to_pylist())
        bad = [n for n, cell in texts if cell.decode(errors="ignore").encode() != cell]
    if isinstance(column, Ragged):
        return list(map(int, np.searchsorted(column.offsets, bad, "right") - 1))
    return bad
