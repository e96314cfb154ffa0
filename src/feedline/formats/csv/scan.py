"""Two passes over CSV files: the first finds each column's type, and the second gives the rows.

Numbers cannot be turned back into their text ("007", "1e5"), so no row is converted until the last
cell has shown whether its column is text. Only where all rows are kept anyway can the first block's
types be tried on the rest, and the attempt be dropped at the first cell that does not fit.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from feedline.columns.chunks import Chunk, chunk_rows, empty_chunk, map_rows
from feedline.columns.column import TEXT, ColumnType, Ragged, take_column
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.columns import CellRule, convert
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.records import Cells, Records, split_lists
from feedline.formats.csv.types import Tally
from feedline.formats.text.first_lines import shown
from feedline.formats.text.lines import LinePosition, TextFormat
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order


class CsvScan:
    """One scan of CSV files. `given` holds the rules of the columns whose type the user chose."""

    def __init__(
        self,
        format: TextFormat,
        files: CsvFiles,
        options: ScanOptions,
        given: dict[str, CellRule],
        lists: dict[str, str],
    ) -> None:
        self._format = format
        self._files = files
        self._options = options
        self._given = given
        self._lists = lists

    def pieces(self, after: Bookmark, path: str) -> Generator[Piece, None, None]:
        """Without rows, one empty piece that bears `path`."""
        advance = self._options.advance
        if after:
            place = LinePosition(*after["place"])
            rules = {name: CellRule(*rule) for name, *rule in after["rules"]}
        elif self._options.kept_whole and (kept := self._in_one_pass()):
            yield from kept
            return
        else:
            if self._given.keys() < set(self._files.names):
                advance = partial(_by_half, advance)
            place, rules = LinePosition(), self._survey(advance)
        blocks = self._files.blocks(place, advance)
        pieces = map_in_order(partial(self._piece, rules), blocks, self._options.threads)
        empty = not after
        with closing(blocks), closing(pieces):
            for piece in pieces:
                if chunk_rows(piece.chunk) or piece.skipped:
                    empty = False
                    yield piece
        if empty:
            yield Piece(empty_chunk({name: self._type(name, rules[name]) for name in rules}), path)

    def _in_one_pass(self) -> list[Piece] | None:
        """The pieces that two passes would give, or None where it takes two to tell."""
        format, files = self._format, self._files
        undecided = [name for name in files.names if name not in self._given]
        blocks = files.blocks(LinePosition(), self._options.advance)
        with closing(blocks), suppress(FormatError):  # two passes report what is really wrong
            if not undecided or (first := next(blocks, None)) is None:
                return None
            tallies, _, _ = self._count(first, undecided)
            if not all(tally.settled(format.dtype) for tally in tallies.values()):
                return None
            rules = {
                name: self._given.get(name)
                or tallies[name].rule(format.dtype, format.id_dtype)._replace(guessed=True)
                for name in files.names
            }
            work = partial(self._piece, rules)
            return list(map_in_order(work, chain([first], blocks), self._options.threads))
        return None

    def _count(self, records: Records, names: Sequence[str]) -> tuple[dict[str, Tally], int, bool]:
        """A tally for each of `names`, the number of rows, and whether some record is damaged."""
        cells, columns = self._cells(records, names)
        found = {
            name: Tally.of(_entries(column), cells.decimal_comma, partial(_where, cells, column))
            for name, column in columns.items()
        }
        return found, chunk_rows(columns), bool(cells.faults)

    def _survey(self, advance: Callable[[int], None]) -> dict[str, CellRule]:
        format, files = self._format, self._files
        tallies = {name: Tally() for name in files.names if name not in self._given}
        undecided = list(tallies)

        def count(records: Records) -> tuple[dict[str, Tally], int, bool]:
            return self._count(records, undecided)

        blocks = files.blocks(LinePosition(), advance)
        results = map_in_order(count, blocks if undecided else (), self._options.threads)
        with closing(blocks), closing(results):
            seen, wanted = 0, self._options.wanted_rows
            for found, rows, damaged in results:
                seen += rows
                for name, tally in found.items():
                    tallies[name].add(tally)
                undecided = [name for name in tallies if not tallies[name].plainly_text]
                if damaged and not self._options.skip_errors:
                    tallies = {name: tally.without_doubts() for name, tally in tallies.items()}
                    break  # the second pass ends there too
                if not undecided or (wanted is not None and seen >= wanted):
                    break
        for name, tally in tallies.items():
            if doubt := tally.doubt(shown(name), format.dtype):
                warnings.warn(doubt, stacklevel=2)
        return {
            name: self._given.get(name) or tallies[name].rule(format.dtype, format.id_dtype)
            for name in files.names
            if name in self._given or name not in files.unnamed or not tallies[name].all_empty
        }

    def _piece(self, rules: dict[str, CellRule], records: Records) -> Piece:
        cells, chunk = self._cells(records, list(rules))
        bad_rows: dict[int, tuple[str, bool]] = {}
        for name, column in chunk.items():
            values, problems = convert(name, _entries(column), rules[name], cells.decimal_comma)
            chunk[name] = Ragged(values, column.offsets) if name in self._lists else values
            for entry, reason, fatal in problems:
                if (row := _row_of(column, entry)) not in bad_rows or fatal:
                    bad_rows[row] = reason, fatal
        faults = [(fault, False) for fault in cells.faults]
        faults += [(cells.fault_in(row, why), fatal) for row, (why, fatal) in bad_rows.items()]
        faults.sort(key=lambda fault: fault[0].line or 0)
        for fault, fatal in faults:
            if fatal or not self._options.skip_errors:
                raise fault
        if bad_rows:
            kept = np.delete(np.arange(chunk_rows(chunk)), list(bad_rows))
            chunk = map_rows(lambda column: take_column(column, kept), chunk)
        bookmark = {"place": [*records.end[:3]], "rules": [[n, *rule] for n, rule in rules.items()]}
        return Piece(chunk, records.path, [fault for fault, _ in faults], bookmark)

    def _cells(self, records: Records, names: Sequence[str]) -> tuple[Cells, Chunk]:
        """Text, or a Ragged of text, for each of `names`."""
        cells = Cells(records, names)
        return cells, {
            name: split_lists(column, self._lists[name]) if name in self._lists else column
            for name, column in cells.columns.items()
        }

    def _type(self, name: str, rule: CellRule) -> ColumnType:
        dtype = TEXT if rule.cells == "text" else np.dtype(rule.dtype)
        return ColumnType(dtype, (None,) if name in self._lists else ())


def _by_half(advance: Callable[[int], None], count: int) -> None:
    advance(count // 2)


def _entries(column: Any) -> Any:
    return column.values if isinstance(column, Ragged) else column


def _row_of(column: Any, entry: int) -> int:
    if isinstance(column, Ragged):
        return int(np.searchsorted(column.offsets, entry, "right")) - 1
    return entry


def _where(cells: Cells, column: Any, entry: int) -> str:
    fault = cells.fault_in(_row_of(column, entry), "")
    return f"{fault.path}:{fault.line}"
