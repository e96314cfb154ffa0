"""A table's titles and header, each taken only on evidence. Doubt is a refusal."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from feedline.formats.csv import evidence
from feedline.formats.csv.advice import calls_for
from feedline.formats.csv.head import ROWS, Head, Stated, is_comment, usual_width
from feedline.formats.text.first_lines import (
    Row,
    is_number,
    shown,
    without_padding,
)
from feedline.runtime.errors import FormatError

_CELLS_FOR_REPEATS = 10_000


class Layout(NamedTuple):
    """What a file's first lines say about the rest of it. Lines count from 1."""

    delimiter: str
    names: list[str]  # in the file's order; empty where the header has none, and without a star
    line: int  # of the header, or else of the first record
    has_header: bool
    skipped_lines: int
    passed_over: list[tuple[int, str]]  # the titles, each with its line
    cells: int  # of a record, with the empty ones that follow the named
    sample: list[Row]  # the first records


def find_layout(text: str, path: str, stated: Stated, known: Sequence[str] = ()) -> Layout | None:
    """The layout of a file that starts with `text`, or None if that has only empty cells.

    Lines end in LF. A row that spells the `known` names, an earlier file's, is a header.

    >>> find_layout("Sales\\n\\nshop;total\\nnorth;1,5", "sales.csv", Stated())[:6]
    (';', ['shop', 'total'], 3, True, 3, [(1, 'Sales')])
    """
    table = _FirstRows(text, path, stated)
    return table.layout(known) if table.rows else None


class _FirstRows:
    """The first rows of a file that are not empty, split at its separator."""

    def __init__(self, text: str, path: str, stated: Stated) -> None:
        self._path, self._stated = path, stated
        self._head = Head(text, stated)
        self.delimiter = self._head.given or self._head.separator()
        self.rows = self._head.split(self.delimiter)
        self.width = usual_width(self.rows)

    def layout(self, known: Sequence[str]) -> Layout:
        names, header = self._stated.names, self._stated.header
        spelled = None if header is False else self._place_of_names(names or known)
        evident = self._place_of_evident_header() if spelled is None else spelled
        if spelled is not None or (header and evident is not None):
            return self._with_header(evident or 0, spelled is not None)
        if header is False or (names and not header):
            place = self._titles_over_records()
            if header is None and names:
                self._refuse_other_header(place if evident is None else evident, evident)
            return self._without_header(place)
        found = self._titles_over_text() if evident is None else evident
        place = found or 0
        if found is None:  # one column, of which a few cells hold some separator
            self.delimiter = self._head.given or ","
            self.rows, self.width = self._head.split(self.delimiter), 1
        if not header:
            self._refuse_record(place)
        if not names:
            self._refuse_missing_name(place)
        return self._with_header(place, spelled=False)

    def _could_be_titles(self, place: int) -> bool:
        """Whether each row above is a comment, or narrower, or prose, and none is a record."""
        header = self.rows[place]
        return all(
            is_comment(row)
            or (
                not any(map(is_number, row.cells[:1]))
                and sum(map(evidence.is_value, row.cells)) <= 1
                and (_filled(row) < _filled(header) or self._is_prose(row) > self._is_prose(header))
            )
            for row in self.rows[:place]
        )

    def _place_of_names(self, names: Sequence[str]) -> int | None:
        rest = self._stated.rest
        wanted = [name.casefold() for name in names[: len(names) - rest]]
        for place, row in enumerate(self.rows if names else ()):
            cells = [cell.casefold() for cell in without_padding(row.cells)]
            if rest:
                last = names[-1].casefold()
                spells = cells[: len(wanted)] == wanted if wanted else cells in ([last], [last[1:]])
            else:
                spells = sorted(cells) == sorted(wanted)
            if spells:
                return place if self._could_be_titles(place) else None
        return None

    def _place_of_evident_header(self) -> int | None:
        rows = self.rows
        for place, (_, cells) in enumerate(rows[:-1]):
            below = rows[place + 1 :]
            if not self._could_be_header(place):
                continue
            if evidence.has_word_over_values(cells, below) and _is_broad(rows[place], below):
                named = self._stated.header or evidence.numbers_are_names(cells, below)
                return place if named and self._could_be_titles(place) else None
            if any(map(is_number, cells)) and len(cells) == self.width and _filled(rows[place]) > 2:
                break
        return None

    def _could_be_header(self, place: int) -> bool:
        """Not if it is too narrow for the row below, or a sentence that stands apart from it."""
        row, below = self.rows[place : place + 2]
        if self.width == 1:
            return not place or self._is_set_apart(place)
        if len(row.cells) < len(without_padding(below.cells)) and not self._stated.rest:
            return False
        return not (self._is_prose(row) > self._is_prose(below) and self._is_set_apart(place + 1))

    def _titles_over_records(self) -> int:
        """Without a header, a title must be unlike a record even if that were damaged."""
        rows = self.rows
        place = next((n for n, row in enumerate(rows) if not self._is_lone_text(row)), 0)
        if place and all(is_number(row.cells[0]) for row in rows[place : place + 5]):
            return place if self.width > 1 or self._is_set_apart(place) else 0
        narrow = all(len(row.cells) < self.width or self._is_prose(row) for row in rows[:place])
        return place if place and narrow and self._is_set_apart(place) else 0

    def _titles_over_text(self) -> int | None:
        """Where no header is evident, titles are lone cells above a table that is regular."""
        rows = self.rows
        if self._head.hints and all(map(is_comment, rows)):
            raise self._doubt(0, "No table follows the comments within the file's first 256 KiB")
        if self.width == 1:
            place = next((n for n, row in enumerate(rows) if not row.cells[0].startswith("# ")), 0)
            if not (place or self._stated.header) and len(rows) > 3 and self._is_set_apart(1):
                raise self._doubt(0, "Remove it if it is a title, or pass fl.Csv(header=True)")
            return place
        place = next((n for n, row in enumerate(rows) if not self._is_lone_text(row)), 0)
        table = rows[place:]
        if not place or self._stated.rest or all(map(is_comment, rows[:place])):
            return place
        if all(len(row.cells) == self.width for row in rows[:place]):  # as a spreadsheet pads them
            return place if self.width > 2 or self._is_set_apart(place) else 0
        regular = sum(len(row.cells) > 1 for row in table)
        if self._is_set_apart(place) and 2 * regular > len(table):
            return place
        if regular == len(table) > place and not all(map(self._is_prose, table)):
            return place
        if 2 * regular < len(rows):
            return None
        other = next((s for s in ("\t", ";", "|") if s not in self._head.text), "\t")
        advice = f"fl.Csv(delimiter={_literal(other)}) if it names the only column"
        raise self._doubt(0, f"Remove it if it is a title, or pass {advice}")

    def _is_lone_text(self, row: Row) -> bool:
        if is_comment(row) and len(row.cells) != self.width:
            return True
        first, lone = row.cells[0], not any(row.cells[1:]) or self._is_prose(row)
        if self._is_prose(row) and self._is_prose(self.rows[-1]):
            return False
        return lone and evidence.is_word(first) and not evidence.is_codes(first)

    def _is_prose(self, row: Row) -> bool:
        """Whether a blank follows each comma, as in a sentence."""
        line = self._head.line(row.line)
        return self.delimiter == "," and line.count(", ") == len(row.cells) - 1 > 0

    def _is_set_apart(self, place: int) -> bool:
        """Whether an empty line or comments stand above this row, and no empty line below it."""
        above, row, *below = self.rows[place - 1 : place + 3]
        together = not below or below[-1].line - row.line == len(below)
        return is_comment(above) or (row.line > above.line + 1 and together)

    def _doubt(self, place: int, advice: str) -> FormatError:
        line = self.rows[place].line
        reason = f"cannot tell whether {shown(self._head.line(line))} is a title or a header"
        return FormatError(f"{reason}. {advice}.", self._path, line)

    def _refuse_record(self, place: int) -> None:
        """Taken for a header, a first record would be lost without a word."""
        (line, cells), below = self.rows[place], self.rows[place + 1 :]
        delimiter, records = self.delimiter, self.rows[place:]
        blanks = self.width == 1 and not self._head.given and evidence.is_codes(cells[0])
        if blanks:
            delimiter, records = " ", [row for row in self._head.split(" ") if row.line >= line]
        elif evidence.numbers_are_names(cells, below):
            if evidence.has_word_over_values(cells, below) or any(map(is_number, cells)):
                return
            further = self._head.split(delimiter, max(ROWS, _CELLS_FOR_REPEATS // len(cells)))
            if not evidence.is_like_its_columns(cells, further[place + 1 :]):
                return
        advice = calls_for([row.cells for row in records], delimiter, self._stated.delimiter)
        if place == 1 and delimiter == "," and all(_is_cut_real(row.cells) for row in records):
            advice += ', or fl.Csv(delimiter=";") for one column with decimal commas'
        first = records[0].cells
        named = list(filter(None, first))
        usable = len(set(named)) == len(named) and len({len(row.cells) for row in records}) == 1
        if usable and (not all(map(is_number, named)) or evidence.counts_up(first)):
            stated = " " if blanks else self._stated.delimiter
            option = f", delimiter={_literal(stated)}" if stated else ""
            advice += f". If this line does name the columns, pass fl.Csv(header=True{option})"
        reason = f"expected a header, but {shown(self._head.line(line))} looks like a record"
        raise FormatError(f"{reason}. Pass {advice}.", self._path, line)

    def _refuse_missing_name(self, place: int) -> None:
        """R gives its row names no name, and a spreadsheet pads a title to two cells."""
        (line, cells), below = self.rows[place], self.rows[place + 1 :]
        names = without_padding(cells)
        if len(below) < 2 or any(len(row.cells) != len(names) + 1 for row in below):
            return
        if not below[0].cells[-1]:
            return
        given = self._stated.delimiter
        option = f", delimiter={_literal(given)}" if given else ""

        def call(wanted: list[str], header: str = "") -> str:
            return f"fl.Csv(names={json.dumps(wanted, ensure_ascii=False)}{option}{header})"

        if len(cells) == len(names):
            advice = f"{call(['row', *names], ', header=True')} if the first cell names the row"
        else:
            advice = f"{call([*names, f'column_{len(cells)}'], ', header=True')} to name the last"
            if len(names) == 1:
                advice += f", or {call(below[0].cells)} if this line is a title"
        raise FormatError(
            f"the header has a name for {len(names)} of the {len(names) + 1} cells of each record. "
            f"Pass {advice}.",
            self._path,
            line,
        )

    def _refuse_other_header(self, place: int, evident: int | None) -> None:
        line, cells = self.rows[place]
        pairs = zip(cells, self._stated.names or (), strict=False)
        same = [cell for cell, name in pairs if cell.casefold() == name.casefold()]
        if evident is not None or (same and not any(map(is_number, cells)) and len(same) > 1):
            raise FormatError(
                f"{shown(self._head.line(line))} looks like a header, but does not spell names=. "
                "Add header=True to replace it with the names, or header=False if it is a record.",
                self._path,
                line,
            )

    def _with_header(self, place: int, spelled: bool) -> Layout:
        (line, cells), below = self.rows[place], self.rows[place + 1 :]
        last = line + sum(name.count("\n") for name in cells)
        names = without_padding(cells)
        if given := self._stated.names:
            if spelled and not self._stated.rest:
                by_key = {name.casefold(): name for name in given}
                given = [name if name in given else by_key[name.casefold()] for name in names]
            names = self._checked(given, below or self.rows[place:])
        most = max(len(cells), self._padded_width(len(names), below))
        return Layout(self.delimiter, names, line, True, last, self._titles(place), most, below)

    def _without_header(self, place: int) -> Layout:
        records = self.rows[place:]
        if self._stated.names:
            names = self._checked(self._stated.names, records)
        else:
            names = [f"column_{n + 1}" for n in range(_filled_width(records))]
        line, most = records[0].line, self._padded_width(len(names), records, least=1)
        titles = self._titles(place)
        return Layout(self.delimiter, names, line, False, line - 1, titles, most, records)

    def _checked(self, names: Sequence[str], records: list[Row]) -> list[str]:
        if self._stated.rest:
            return [*names[:-1], names[-1][1:]]
        if not any(len(without_padding(r.cells)) <= len(names) <= len(r.cells) for r in records):
            raise FormatError(
                f"names has {len(names)} names, but the records have {_filled_width(records)} "
                'cells. Name each cell, end with a name such as "*rest", or pass delimiter=.',
                self._path,
                records[0].line,
            )
        return list(names)

    def _padded_width(self, named: int, records: list[Row], least: int = 2) -> int:
        usual = [row.cells for row in records if len(row.cells) == self.width]
        padded = len(usual) >= least and not any(any(cells[named:]) for cells in usual)
        return max(named, self.width * padded)

    def _titles(self, place: int) -> list[tuple[int, str]]:
        return self._head.hints + [
            (row.line, self._head.line(row.line)) for row in self.rows[:place]
        ]


def _filled_width(rows: list[Row]) -> int:
    width = usual_width(rows)
    return max(len(without_padding(r.cells)) for r in rows if len(r.cells) == width or width == 1)


def _filled(row: Row) -> int:  # pandas leaves the name of its index empty
    return 1 + sum(map(bool, row.cells[1:]))


def _is_broad(row: Row, below: list[Row]) -> bool:
    """Whether a row has names for most of the columns below it, as a padded title has not."""
    return 2 * _filled(row) > min(map(_filled, below[:5]))


def _is_cut_real(cells: list[str]) -> bool:
    return len(cells) <= 2 and is_number(",".join(cells))


def _literal(delimiter: str) -> str:
    return '"\\t"' if delimiter == "\t" else f'"{delimiter}"'
