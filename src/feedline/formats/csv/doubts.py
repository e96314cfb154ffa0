"""What only a column's cells together show: that it has two readings, or times that do not mix."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping

from feedline._native.scan import Kind
from feedline.columns.meaning import NO_ZONE, UTC, Meaning, Meanings
from feedline.formats.csv.blocks import CsvBlock
from feedline.formats.csv.rules import CellRule, Tally
from feedline.formats.csv.spellings import RESPELL, NumberReading, readings_of
from feedline.formats.text.first_lines import shown
from feedline.runtime.errors import FormatError

# For each mark, the kinds of numbers in which it surely marks decimals, and perhaps thousands.
_MARKS = {".": (Kind.point_real, Kind.point_group), ",": (Kind.comma_real, Kind.comma_group)}
_TIMES = Kind.zoned_time | Kind.local_time


class Doubts:
    """The kinds of cells in each column, and where each kind first stands.

    The user has chosen the types of the columns in `chosen`, and perhaps the mark of `thousands`.
    Those in `ragged` are lists already. `call` spells the user's call with further options.
    """

    def __init__(
        self,
        chosen: Collection[str],
        ragged: Collection[str | None],
        thousands: str,
        call: Callable[..., str],
    ) -> None:
        self._ragged = ragged
        self._chosen, self._thousands, self._call = chosen, thousands, call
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

    def refuse_other_header(self, tallies: Mapping[str, Tally], names: Collection[str]) -> None:
        """Raises if the first text in several columns of numbers is one row of the `names`."""
        known = {name.casefold() for name in names}
        places = Counter(
            place
            for name, tally in tallies.items()
            if tally.numbers and len(tally.spellings) == 1
            if tally.spellings[0].decode(errors="replace").casefold() in known
            for place in self._places(name, Kind.text)
        )
        for place, count in places.items():
            if count > 1:
                raise FormatError(
                    "this is the header again, in another order or letter case. If files were "
                    "joined here, pass them as a list, which matches their columns by name.",
                    *place,
                )

    def refuse_text(self, tallies: Mapping[str, Tally]) -> None:
        """Raises if columns are text only because of how their numbers are spelled."""
        doubtful = {}
        for name, tally in tallies.items():
            readings = [
                reading
                for reading in readings_of(tally)
                if not (reading.thousands and self._thousands)
                if not (reading.between and name in self._ragged)
            ]
            if readings and self._places(name, Kind.text):
                doubtful[name] = readings
        if not doubtful:
            return
        # The column with the fewest readings says most about the others.
        name = min(doubtful, key=lambda n: (doubtful[n][0].purpose != RESPELL, len(doubtful[n])))
        readings = [reading for reading in doubtful[name] if reading.purpose != RESPELL]
        calls = [f"{self._call_for(reading, doubtful)} {reading.purpose}" for reading in readings]
        calls.append(f"{self._call(types=dict.fromkeys(doubtful, 'text'))} for text")
        cell = shown(tallies[name].spellings[0].decode(errors="backslashreplace"))
        reason = f"column {shown(name)} would be text because of cells such as {cell}"
        place = self._places(name, Kind.text)[0]
        advice = "Pass" if readings else f"{RESPELL}, or pass"
        raise FormatError(f"{reason}. {advice} {', or '.join(calls)}.", *place)

    def _call_for(self, wanted: NumberReading, doubtful: Mapping[str, list[NumberReading]]) -> str:
        """The call that reads all doubtful columns, each in the `wanted` way if it can be."""
        chosen = {
            name: next((r for r in readings if r.purpose == wanted.purpose), readings[0])
            for name, readings in doubtful.items()
        }
        marks = (reading.thousands for reading in [wanted, *chosen.values()])
        return self._call(
            thousands=next(filter(None, marks), None),
            lists={name: reading.between for name, reading in chosen.items() if reading.between},
            missing=[word for reading in chosen.values() for word in reading.words],
        )

    def refuse_numbers(self, rules: Mapping[str, CellRule]) -> None:
        """Raises for numbers that may mean something else, as 1.200 may beside semicolons."""
        numeric = {name: self._kinds[name] for name in rules if rules[name].cells != "text"}
        decimals = {m for m in _MARKS if any(kinds & _MARKS[m][0] for kinds in numeric.values())}
        for name, kinds in numeric.items():
            column = shown(name)
            if (signs := kinds & -Kind.currency).bit_count() > 1:
                call = self._call(types={name: "text"})
                reason = f"column {column} has several currencies. Pass {call} for text."
                raise FormatError(reason, *self._places(name, signs)[-1])
            for mark, (decimal, group) in _MARKS.items():
                if mark == self._thousands and kinds & Kind.grouped and kinds & decimal:
                    call = self._call(types={name: "text"})
                    reason = (
                        f'in column {column}, "{mark}" marks thousands here but decimals '
                        f"elsewhere. Write the numbers alike, or pass {call}."
                    )
                    raise FormatError(reason, *self._places(name, Kind.grouped)[0])
                settled = self._thousands or name in self._chosen or decimals == {mark}
                if kinds & group and not kinds & decimal and not settled:
                    raise FormatError(
                        f'each "{mark}" in column {column} stands before three digits. Pass '
                        f"{self._call(thousands=mark)} if it marks thousands, or "
                        f"{self._call(types={name: 'float64'})} if it marks decimals.",
                        *self._places(name, group)[0],
                    )

    def _places(self, name: str, kinds: int) -> list[tuple[str, int]]:
        """The file and line of the first cell of each of `kinds`, in order."""
        return [place for found, place in self._firsts[name].items() if found & kinds]
