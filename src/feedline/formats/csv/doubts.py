"""What only a column's cells together show: that it has two readings, or times that do not mix."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping

from feedline._native.scan import Kind
from feedline.columns.meaning import NO_ZONE, UTC, Meaning, Meanings
from feedline.formats.csv.blocks import CsvBlock
from feedline.formats.csv.rules import COMMAS, CellRule, Tally
from feedline.formats.text.first_lines import shown
from feedline.runtime.errors import FormatError

_GROUPS = Kind.point_group | Kind.comma_group | Kind.grouped
_TIMES = Kind.zoned_time | Kind.local_time


class Doubts:
    """The kinds of cells in each column, and where each kind first stands.

    The user has chosen the types of the columns in `chosen`, and perhaps the mark of `thousands`.
    """

    def __init__(self, chosen: Collection[str], thousands: str) -> None:
        self._chosen, self._thousands = chosen, thousands
        self._kinds: dict[str, int] = defaultdict(int)
        self._firsts: dict[str, dict[int, tuple[str, int]]] = defaultdict(dict)

    def note(self, block: CsvBlock) -> None:
        """Takes the blocks in order. Raises where times with and without an offset meet."""
        for name, tally in block.tallies.items():
            self._kinds[name] |= tally.kinds
            for kinds, row in tally.first_rows:
                self._firsts[name].setdefault(kinds, block.where(block.line_of(row)))
            if self._kinds[name] & _TIMES == _TIMES:
                raise FormatError(
                    f"column {shown(name)} has times with an offset and times without, which "
                    "cannot be put in order. Give all of them an offset, or none.",
                    *self._places(name, _TIMES)[1],
                )

    def meanings(self, rules: Mapping[str, CellRule]) -> Meanings:
        """The zones of the columns of times."""
        return {
            name: Meaning(zone=UTC if self._kinds[name] & Kind.zoned_time else NO_ZONE)
            for name in rules
            if self._kinds[name] & _TIMES
        }

    def warn_of_text(self, tallies: Mapping[str, Tally]) -> None:
        for name, tally in tallies.items():
            if (places := self._places(name, Kind.text)) and (doubt := tally.doubt(name)):
                warnings.warn(f"{places[0][0]}:{places[0][1]}: {doubt}", stacklevel=2)

    def refuse_groups(self, rules: Mapping[str, CellRule], decimal_marks: Collection[str]) -> None:
        """Raises for 1.200 in a file with decimal commas, where it may be 1200; and the reverse."""
        thousands = self._thousands
        numeric = {name: self._kinds[name] for name in rules if rules[name].cells != "text"}
        marks = set(decimal_marks)
        marks.update("," for kinds in numeric.values() if kinds & COMMAS)
        marks.update("." for kinds in numeric.values() if kinds & Kind.point_real)
        plain_commas = any(kinds & Kind.comma_real for kinds in numeric.values())
        for name, kinds in numeric.items():
            if not (places := self._places(name, _GROUPS)):
                continue
            column = shown(name)
            mixed = {".": Kind.point_real, ",": Kind.comma_real}.get(thousands, 0)
            if kinds & Kind.grouped and kinds & mixed:
                reason = (
                    f'in column {column}, "{thousands}" marks thousands here but decimals '
                    'elsewhere. Write the numbers alike, or pass "text" for it in types=.'
                )
                raise FormatError(reason, *places[0])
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
                *places[0],
            )

    def _places(self, name: str, kinds: int) -> list[tuple[str, int]]:
        """The file and line of the first cell of each of `kinds`, in order."""
        return [place for found, place in self._firsts[name].items() if found & kinds]
