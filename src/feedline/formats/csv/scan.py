"""A scan of CSV files, in which the types widen as late rows demand.

A value cannot be turned back into its text ("007", "0.1"), so rows are never cast to a wider type:
they are read again. A caller that keeps all rows gets one pass, and a second over the blocks that
came before a widening. For one that passes rows on, the first pass keeps nothing but the types.
"""

import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import islice

from feedline._native.scan import Kind
from feedline.columns.chunks import chunk_rows, empty_chunk
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.blocks import BlockPlan, BlockReader, ReadBlock, Settings
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.rules import COMMAS, CellRule, Tally
from feedline.formats.text.first_lines import shown
from feedline.formats.text.lines import LinePosition
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order

Located = tuple[ReadBlock, int]  # with the lines of its file before it
_GROUPS = Kind.point_group | Kind.comma_group | Kind.grouped


class ColumnTypes:
    """The rule of each wanted column, by the cells that any thread has seen so far.

    `given` holds the rules that no cell changes, but for the width of a `*rest` in `sized`.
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
        self._lock = threading.Lock()
        self.learn({})

    def learn(self, found: dict[str, Tally]) -> BlockPlan:
        with self._lock:
            for name, tally in found.items():
                self.tallies[name] = self.tallies[name].plus(tally)
            rules = {n: self.given.get(n) or self._choose(t) for n, t in self.tallies.items()}
            watched = {
                n for n, t in self.tallies.items() if not (n in self.given or t.plainly_text)
            }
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
    """One scan of CSV files. The user has chosen the types of the columns in `chosen`."""

    def __init__(
        self,
        files: CsvFiles,
        settings: Settings,
        options: ScanOptions,
        types: ColumnTypes,
        chosen: Iterable[str],
    ) -> None:
        self._files, self._settings, self._options = files, settings, options
        self._types, self._chosen = types, set(chosen)
        self._reader = BlockReader(files, settings, options.kept_whole)
        # The file and line of each column's first text, and of its first group of digits.
        self._first_text: dict[str, tuple[str, int]] = {}
        self._first_group: dict[str, tuple[str, int]] = {}

    def pieces(self, after: Bookmark, path: str) -> Generator[Piece, None, None]:
        """Without rows, one empty piece that bears `path`."""
        advance, types = self._options.advance, self._types
        start, kept = LinePosition(), None
        if after:
            start = LinePosition(*after["place"])
            rules = {name: CellRule(*rule) for name, *rule in after["rules"]}
        else:
            sample = self._reader.sample(types.plan)  # its cells will be counted once more
            types.learn({n: tally._replace(numbers=0, texts=0) for n, tally in sample.items()})
            if self._options.kept_whole:
                kept = self._find_types(advance, keep=True)
            elif types.plan.watched:
                advance = partial(_by_half, advance)
                self._find_types(advance, keep=False)
            rules = {
                name: rule
                for name, rule in types.plan.rules.items()
                if name in types.given
                or not (name in self._files.unnamed and types.tallies[name].all_empty)
            } or types.plan.rules
        empty = not after
        blocks = self._again(kept, rules) if kept is not None else self._read(rules, start, advance)
        with closing(blocks):
            for located in blocks:
                piece = self._piece(*located, rules)
                if chunk_rows(piece.chunk) or piece.skipped:
                    empty = False
                    yield piece
        if kept is None:
            self._refuse_doubtful_groups()  # in the columns that needed no first pass
        if empty:
            ragged = {*self._settings.lists, self._reader.rest}
            yield Piece(empty_chunk({n: rules[n].column_type(n in ragged) for n in rules}), path)

    def _find_types(self, advance: Callable[[int], None], keep: bool) -> list[Located]:
        types, wanted, seen = self._types, self._options.wanted_rows, 0
        planned = (lambda: types.plan) if keep else types.undecided
        work = partial(self._reader.read, planned, types.learn, keep)
        # Threads would read on past the wanted rows, by a distance that differs from run to run.
        threads = self._options.threads if wanted is None else 1
        kept, damaged = [], False
        with closing(self._located(work, LinePosition(), advance, threads)) as blocks:
            for block, before in blocks:
                kept += [(block, before)] * keep
                seen += block.rows
                # A record that ended the block's scan. A bad cell may yet fit a wider type.
                damaged = bool(block.faults) and block.faults[-1][0] == block.lines
                enough = not (keep or types.plan.watched) or (wanted is not None and seen >= wanted)
                if damaged or enough:
                    break
        if not damaged:
            self._refuse_doubtful_groups()
            for name, (path, line) in self._first_text.items():
                if name not in types.given and (doubt := types.tallies[name].doubt(name)):
                    warnings.warn(f"{path}:{line}: {doubt}", stacklevel=2)
        return kept

    def _again(
        self, kept: list[Located], rules: dict[str, CellRule]
    ) -> Generator[Located, None, None]:
        """The kept blocks, read again up to the last that was read with narrower types."""
        stale = [n for n, (b, _) in enumerate(kept, 1) if b.rules != self._types.plan.rules]
        count = max(stale, default=0)
        del kept[:count]
        if count:
            with closing(self._read(rules, LinePosition(), None)) as blocks:
                yield from islice(blocks, count)
        yield from kept

    def _read(
        self, rules: dict[str, CellRule], start: LinePosition, advance: Callable[[int], None] | None
    ) -> Generator[Located, None, None]:
        plan = BlockPlan(rules)

        def learn(found: dict[str, Tally]) -> BlockPlan:
            if doubtful := {n: t for n, t in found.items() if t.kinds & ~self._kinds(n)}:
                self._types.learn(doubtful)
            return plan

        work = partial(self._reader.read, lambda: plan, learn, True)
        return self._located(work, start, advance, self._options.threads)

    def _kinds(self, name: str) -> int:
        return self._types.tallies[name].kinds

    def _located(
        self,
        work: Callable[..., ReadBlock],
        start: LinePosition,
        advance: Callable[[int], None] | None,
        threads: int,
    ) -> Generator[Located, None, None]:
        """Counts the lines in order, which gives faults and bookmarks their numbers."""
        stop = threading.Event()
        lines = self._files.lines(start, advance, stop)
        blocks = map_in_order(work, lines, threads, stop=stop if threads > 1 else None)
        with closing(lines), closing(blocks):
            file, before = None, 0
            for block in blocks:
                if block.first.file != file:
                    file, before = block.first.file, block.first.lines
                for name, tally in block.tallies.items():
                    if tally.texts and name not in self._first_text:
                        line = before + block.line_of(tally.first_text) + 1
                        self._first_text[name] = block.path, line
                    if tally.kinds & _GROUPS and name not in self._first_group:
                        line = before + block.line_of(tally.first_group) + 1
                        self._first_group[name] = block.path, line
                yield block, before
                before += block.lines

    def _piece(self, block: ReadBlock, before: int, rules: dict[str, CellRule]) -> Piece:
        skipped = []
        for line, reason, fatal in block.faults:
            skipped.append(FormatError(reason, block.path, before + line + 1))
            if fatal or not self._settings.skip_errors:
                raise skipped[-1]
        assert block.chunk is not None
        place = [block.first.file, block.end, before + block.lines]
        bookmark = {"place": place, "rules": [[name, *rule] for name, rule in rules.items()]}
        return Piece({name: block.chunk[name] for name in rules}, block.path, skipped, bookmark)

    def _refuse_doubtful_groups(self) -> None:
        """Where a file has decimal commas, 1.200 may be twelve hundred; and the reverse."""
        rules, thousands = self._types.plan.rules, self._settings.thousands
        numeric = {name: self._kinds(name) for name in rules if rules[name].cells != "text"}
        marks = set(self._files.decimal_marks)
        marks.update("," for kinds in numeric.values() if kinds & COMMAS)
        marks.update("." for kinds in numeric.values() if kinds & Kind.point_real)
        plain_commas = any(kinds & Kind.comma_real for kinds in numeric.values())
        for name, where in self._first_group.items():
            kinds, column = numeric.get(name, 0), shown(name)
            mixed = {".": Kind.point_real, ",": Kind.comma_real}.get(thousands, 0)
            if kinds & Kind.grouped and kinds & mixed:
                reason = (
                    f'in column {column}, "{thousands}" marks thousands here but decimals '
                    'elsewhere. Write the numbers alike, or pass "text" for it in types=.'
                )
                raise FormatError(reason, *where)
            if thousands or name in self._chosen:
                continue
            if kinds & Kind.point_group and not kinds & Kind.point_real and "," in marks:
                mark, other = ".", "commas"
            elif kinds & Kind.comma_group and not plain_commas and "." in marks:
                mark, other = ",", "points"
            else:
                continue
            raise FormatError(
                f'column {column} has "{mark}" before three digits, and the file has decimal '
                f'{other}. Pass fl.Csv(thousands="{mark}") if it marks thousands, or '
                f'fl.Csv(types={{{column}: "float64"}}) if it marks decimals too.',
                *where,
            )


def _by_half(advance: Callable[[int], None], count: int) -> None:
    advance(count // 2)
