"""A scan of CSV files, in which the types widen as late rows demand.

A value cannot be turned back into its text ("007", "0.1"), so rows are never cast to a wider type:
they are read again. A caller that keeps all rows gets one pass, and a second over the blocks that
came before a widening. For one that passes rows on, the first pass keeps nothing but the types.
"""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from feedline.columns.chunks import empty_chunk
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.blocks import BlockPlan, BlockReader, CsvBlock, Settings
from feedline.formats.csv.doubts import Doubts
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.rules import CellRule, Tally
from feedline.formats.csv.spellings import is_plainly_text
from feedline.formats.text.driver import BlockScan, LinePosition


class ColumnTypes:
    """The rule of each wanted column, by the cells that any thread has seen so far.

    `given` holds the rules that no cell changes, but for the unit of times and the width of a
    `*rest` in `sized`.
    """

    def __init__(
        self,
        names: list[str],
        given: dict[str, CellRule],
        sized: str | None,
        choose: Callable[[Tally], CellRule],
    ) -> None:
        self.given, self._sized, self._choose = given, sized, choose
        self.tallies = dict.fromkeys(names, Tally())
        # The columns whose type more cells can change.
        self._open = {name for name in names if name not in given or given[name].may_get_finer}
        self._lock = threading.Lock()
        self.learn({})

    def learn(self, found: dict[str, Tally]) -> BlockPlan:
        with self._lock:
            for name, tally in found.items():
                self.tallies[name] = self.tallies[name].plus(tally)
            rules = {
                name: self.given[name].refined(tally) if name in self.given else self._choose(tally)
                for name, tally in self.tallies.items()
            }
            self._open = {name for name in self._open if not is_plainly_text(self.tallies[name])}
            watched = set(self._open)
            if self._sized:
                rule = rules[self._sized]
                rules[self._sized] = rule._replace(width=self.tallies[self._sized].width(rule))
                watched |= {self._sized} if rule.cells != "text" else set()
            self.plan = BlockPlan(rules, frozenset(watched))
            return self.plan

    def undecided(self) -> BlockPlan:
        rules, watched = self.plan
        return BlockPlan({name: rule for name, rule in rules.items() if name in watched}, watched)


class CsvScan:
    """One scan of CSV files."""

    def __init__(
        self,
        files: CsvFiles,
        settings: Settings,
        options: ScanOptions,
        types: ColumnTypes,
        doubts: Doubts,
    ) -> None:
        self._files, self._options, self._types = files, options, types
        self._settings = settings._replace(rest=files.names[-1] if settings.stated.rest else None)
        self._doubts = doubts

    def pieces(self, after: Bookmark, path: str) -> Generator[Piece, None, None]:
        """The rows past `after`. If there are none, one empty piece bears `path`."""
        options, types, kept, stale = self._options, self._types, [], None
        if after:
            rules = {name: CellRule(*rule) for name, *rule in after["rules"]}
        else:
            self._learn_from_sample()
            if options.kept_whole:
                kept = self._find_types(options)
                # The blocks up to the last that was read with narrower types are read again.
                numbers = (n for n, block in enumerate(kept, 1) if block.rules != types.plan.rules)
                del kept[: (stale := max(numbers, default=0))]
                options = replace(options, advance=lambda count: None)
            elif types.plan.watched:
                options = replace(options, advance=lambda count: self._options.advance(count // 2))
                self._find_types(options)
            rules = self._rules()
        plan, empty = BlockPlan(rules), not after
        reader = BlockReader(self._settings, options.kept_whole, lambda: plan, lambda tallies: plan)
        first = LinePosition(*after["place"]) if after else LinePosition()
        with closing(self._blocks(reader, options, first)) as blocks:
            for block in chain(islice(blocks, stale), kept):
                if block.rows or block.faults:
                    empty = False
                    yield self._piece(block, rules)
        if not options.kept_whole:  # for the columns that needed no first pass
            self._doubts.refuse_numbers(rules)
        if empty:
            ragged = {*self._settings.lists, self._settings.rest}
            yield Piece(empty_chunk({n: rules[n].column_type(n in ragged) for n in rules}), path)

    def _rules(self) -> dict[str, CellRule]:
        """The rules of all columns, but for those that have neither a name nor any cell."""
        types, unnamed = self._types, self._files.unnamed - self._types.given.keys()
        blank = {n for n, tally in types.tallies.items() if n in unnamed and tally.all_empty}
        return {n: r for n, r in types.plan.rules.items() if n not in blank} or types.plan.rules

    def _learn_from_sample(self) -> None:
        files, types = self._files, self._types
        if files.first and files.sample:
            reader = BlockReader(self._settings, False, lambda: types.plan, types.learn)
            found = reader.sample(files.sample, files.first)  # its cells will be counted again
            types.learn({n: tally._replace(numbers=0) for n, tally in found.items()})

    def _find_types(self, options: ScanOptions) -> list[CsvBlock]:
        """The first pass. It gives the blocks with their rows if the caller keeps all rows."""
        types, wanted, keep = self._types, options.wanted_rows, options.kept_whole

        def learn(tallies: dict[str, Tally]) -> BlockPlan | None:
            plan = types.learn(tallies)
            return plan if keep else None

        planned = (lambda: types.plan) if keep else types.undecided
        reader = BlockReader(self._settings, keep, planned, learn)
        # Threads would read on past the wanted rows, by a distance that differs from run to run.
        options = options if wanted is None else replace(options, threads=1)
        kept, seen = [], 0
        with closing(self._blocks(reader, options, LinePosition())) as blocks:
            for block in blocks:
                kept += [block] * keep
                seen += block.rows
                # A record that ended the block's scan. A bad cell may yet fit a wider type.
                if block.faults and block.faults[-1].line == block.lines:
                    return kept
                if not (keep or types.plan.watched) or (wanted is not None and seen >= wanted):
                    break
        self._doubts.refuse_numbers(types.plan.rules)
        found = {name: tally for name, tally in types.tallies.items() if name not in types.given}
        self._doubts.refuse_other_header(found, self._files.names)
        self._doubts.refuse_text(found)
        return kept

    def _blocks(
        self, reader: BlockReader, options: ScanOptions, first: LinePosition
    ) -> Generator[CsvBlock, None, None]:
        """One pass, which notes the kinds of cells and where they first stand."""
        files, limit = self._files, self._settings.max_line_bytes
        scan = BlockScan(files.files, options, limit, files.start, reader.read, first)
        with closing(scan.blocks()) as blocks:
            for block in blocks:
                self._doubts.note(block)
                yield block

    def _piece(self, block: CsvBlock, rules: dict[str, CellRule]) -> Piece:
        bookmark = {"place": list(block.after), "rules": [[n, *rule] for n, rule in rules.items()]}
        chunk, meanings = {n: block.chunk[n] for n in rules}, self._doubts.meanings(rules)
        return block.piece()._replace(chunk=chunk, bookmark=bookmark, meanings=meanings)
