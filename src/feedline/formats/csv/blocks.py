"""What a worker does with a block of CSV: find its whole records, and read their columns."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import scan as native
from feedline._native.scan import Misfit, Quotes
from feedline.columns.chunks import Chunk, map_rows
from feedline.columns.column import Array, Column, Ragged, take_column
from feedline.formats.csv.files import CsvFiles, CsvLines
from feedline.formats.csv.head import Stated
from feedline.formats.csv.layout import Layout
from feedline.formats.csv.rules import CellRule, Tally
from feedline.formats.text.first_lines import shown
from feedline.formats.text.lines import LinePosition
from feedline.runtime.errors import printable
from feedline.sources.blocks import NAME_THE_ENCODING

_PADDING = bytes(native.PADDING)


class BlockPlan(NamedTuple):
    """The columns to read, each by its rule. Text is searched for numbers in those `watched`."""

    rules: dict[str, CellRule]
    watched: frozenset[str] = frozenset()


class ReadBlock(NamedTuple):
    """The records of a block. Its lines count from 0, and the scan adds those before it."""

    path: str
    first: LinePosition
    end: int
    lines: int
    rows: int
    jumps: list[tuple[int, int]]
    tallies: dict[str, Tally]
    faults: list[tuple[int, str, bool]]  # line, reason, fatal
    # None where the values were not asked for.
    chunk: Chunk | None = None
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


class BlockReader:
    """Reads blocks on any thread, each with a scanner of that thread's own."""

    def __init__(self, files: CsvFiles, settings: Settings, kept_whole: bool) -> None:
        self._files, self._settings, self._kept_whole = files, settings, kept_whole
        self._of_thread = threading.local()
        self._quotes_line_ends = False
        self.rest = files.names[-1] if settings.stated.rest else None

    def sample(self, plan: BlockPlan) -> dict[str, Tally]:
        """The tallies of the first few records."""
        if not (self._files.first and self._files.sample):
            return {}
        text = np.frombuffer(self._files.sample + _PADDING, np.uint8)
        *_, tallies = self._scan(text, False, self._files.first, plan)
        return dict(zip(plan.rules, map(Tally._make, tallies), strict=True))

    def read(
        self,
        planned: Callable[[], BlockPlan],
        learn: Callable[[dict[str, Tally]], BlockPlan] | None,
        keep: bool,
        lines: CsvLines,
    ) -> ReadBlock:
        """`learn` takes the block's tallies, and gives the plan by which its values are kept."""
        try:
            plan, read = planned(), lines.read()
            text = np.frombuffer(read.buffer, np.uint8, read.size + native.PADDING)
            text, (size, count, rows, jumps, found, seen) = self._whole_records(text, lines, plan)
        except BaseException as error:
            if not lines.after.done():
                lines.after.set_exception(error)
            raise
        tallies = dict(zip(plan.rules, map(Tally._make, seen), strict=True))
        faults = [(n, printable(why.decode(errors="backslashreplace")), f) for n, why, f in found]
        end = lines.end - (len(text) - native.PADDING - size)
        block = ReadBlock(lines.path, lines.first, end, count, rows, jumps, tallies, faults)
        better = learn(tallies) if learn else plan
        if keep:
            if better.rules != plan.rules:
                self._scan(text, lines.last, lines.layout, better)
            block = self._with_values(block, text, better.rules)
        del text  # a buffer cannot grow while it has a view
        self._files.spare.append(read.buffer)
        return block

    def _whole_records(self, text: Array, lines: CsvLines, plan: BlockPlan) -> tuple[Array, Any]:
        """A block nearly always starts with a record, so it is scanned before that is known."""
        last, layout = lines.last, lines.layout

        def pass_on(text: Array, size: int) -> None:
            lines.after.set_result(text[size : -native.PADDING].tobytes())

        scanned = None if self._quotes_line_ends else self._scan(text, last, layout, plan)
        if unfinished := lines.unfinished():
            self._quotes_line_ends = True
            text, scanned = np.concatenate([np.frombuffer(unfinished, np.uint8), text]), None
        if scanned:
            pass_on(text, scanned[0])
            return text, scanned
        pass_on(
            text, self._scan(text, last, layout, BlockPlan({}))[0]
        )  # so that the next need not wait
        return text, self._scan(text, last, layout, plan)

    def _scan(self, text: Array, last: bool, layout: Layout, plan: BlockPlan) -> Any:
        if not hasattr(self._of_thread, "scanner"):
            self._of_thread.scanner = native.CsvScanner(self._kept_whole)
        settings, delimiter = self._settings, layout.delimiter
        quotes = Quotes.plain if settings.stated.quoted is False else Quotes.quoting
        if settings.stated.quoted is None and delimiter not in (",", ";"):
            quotes = Quotes.doubted
        commas = delimiter == ";" or settings.thousands == "."
        dialect = native.CsvDialect(
            delimiter,
            quotes,
            len(layout.names) - settings.stated.rest,
            layout.cells,
            settings.stated.rest,
            native.Spelling(commas, settings.thousands, settings.missing),
            settings.max_line_bytes,
            settings.skip_errors,
        )
        places = {name: place for place, name in enumerate(layout.names)}
        plans = [
            rule.plan(places[n], settings.lists.get(n, ""), n == self.rest, n in plan.watched)
            for n, rule in plan.rules.items()
        ]
        return self._of_thread.scanner.scan(text, last, dialect, plans)

    def _with_values(self, block: ReadBlock, text: Array, rules: dict[str, CellRule]) -> ReadBlock:
        chunk: Chunk = {}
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
                    bad_rows[row] = rule.complaint(name, misfit, spelled, stored), fatal
                if fatal or not self._settings.skip_errors:
                    break
            for row in _rows_not_utf8(chunk[name]) if rule.cells == "text" else ():
                bad_rows.setdefault(row, (f"in column {shown(name)}, {NAME_THE_ENCODING}", False))
        if bad_rows:
            kept = np.delete(np.arange(block.rows), list(bad_rows))
            chunk = map_rows(lambda column: take_column(column, kept), chunk)
        if self.rest in rules and (width := rules[self.rest].width):
            values = chunk[self.rest].values  # after a fault that ends the scan, rows may be uneven
            chunk[self.rest] = values[: len(values) // width * width].reshape(-1, width)
        faults = block.faults + [(block.line_of(row), *why) for row, why in bad_rows.items()]
        return block._replace(chunk=chunk, rules=rules, faults=sorted(faults))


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
