"""Finds the separator, titles and header of any table. Doubt is a refusal.

1. The separator is the one that gives the most regular rows (`Head.separator`).
2. The first row that spells the known names, or that has a word above a column of numbers, is the
   header. The rows above it are titles if they are narrower and look like no records.
   Such a row below the first empty line comes before any other.
3. Without such a row, only comments and lone phrases are titles, and the table starts below them.
4. A table's first row is then a record if it has numbers or is like its columns, and otherwise the
   header. With `names=` it is always a record. `header=` overrules both.
"""

from collections.abc import Sequence
from itertools import takewhile
from operator import not_

from feedline.formats.csv.advice import calls_without_header, csv_call
from feedline.formats.csv.evidence import (
    is_codes,
    is_like_its_columns,
    is_value,
    is_word,
    mostly,
    numbers_are_names,
    words_over_values,
)
from feedline.formats.csv.head import ROWS, Head, Layout, Stated, is_comment, usual_width
from feedline.formats.text.first_lines import Row, is_number, shown, without_padding
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import as_text

_CELLS_FOR_REPEATS = 10_000


class MissingHeader(FormatError):
    """A table whose first row looks like a record, so that its columns have no names."""


def find_layout(text: str, path: str, stated: Stated, known: Sequence[str] = ()) -> Layout | None:
    """The layout of a file that starts with `text`, or None if that has only empty cells.

    Lines end in LF. `known` are the names of an earlier file's columns.

    >>> find_layout("Sales\\n\\nshop;total\\nnorth;1,5", "sales.csv", Stated())[:6]
    (';', ['shop', 'total'], 3, True, 3, [(1, 'Sales')])
    """
    finder = _Finder(text, path, stated)
    if not finder.rows:
        return None
    layout = finder.layout(known)
    return stated.naming(layout, path) if stated.naming else layout


def layout_of_numbers(head: bytes, path: str, delimiter: str | None) -> Layout:
    """The layout of a file whose records are numbers, from its first bytes in UTF-8."""
    text = as_text(head, errors="surrogateescape")  # the scan reports bytes that are no UTF-8
    if layout := find_layout(text, path, Stated(delimiter, numeric=True)):
        return layout
    empty_lines = len(head.rstrip(b" ").splitlines())
    return Layout(delimiter or "\t", [], 1, False, empty_lines, [], 0, [])


class _Finder:
    """Applies the rules to a file's first rows that are not empty. A place is an index of those."""

    def __init__(self, text: str, path: str, stated: Stated) -> None:
        self._path, self._stated = path, stated
        self._head = Head(text, stated)
        self._split(self._head.given or self._head.separator())

    def _split(self, delimiter: str) -> None:
        self.delimiter, self.rows = delimiter, self._head.split(delimiter)
        self.width = usual_width(self.rows)
        # The columns at the left that are all empty.
        self._margin = min((len([*takewhile(not_, row.cells)]) for row in self.rows), default=0)

    def layout(self, known: Sequence[str]) -> Layout:
        names, header = self._stated.names, self._stated.header
        if header is False:
            return self._layout(self._count_titles(over_header=False), has_header=False)
        if (spelled := self._find_names(names or known)) is not None:
            return self._layout(spelled, has_header=True, spelled=True)
        evident = self._find_word_over_values()
        needs_header = header or not (names or self._stated.numeric)
        place = self._count_titles(bool(needs_header)) if evident is None else evident
        if self._stated.numeric:
            return self._layout_of_numbers(place)
        if not needs_header:
            self._refuse_other_header(place, evident is not None)
        elif not header:
            self._refuse_record(place)
        if not names:
            self._refuse_missing_name(place)
        return self._layout(place, has_header=bool(needs_header))

    def _find_names(self, names: Sequence[str]) -> int | None:
        """The place of a header that spells `names`, in any order and letter case."""
        wanted = [name.casefold().removeprefix("*") for name in names]
        for place, row in enumerate(self.rows if names else ()):
            cells = [cell.casefold().removeprefix("*") for cell in without_padding(row.cells)]
            if self._stated.rest and len(names) > 1:
                spells = cells[: len(names) - 1] == wanted[:-1]
            else:
                spells = sorted(cells) == sorted(wanted)
            if spells:
                return place if self._may_be_titles(place) else None
        return None

    def _find_word_over_values(self) -> int | None:
        """The place of a header that has a word above a column of numbers or dates."""
        if (apart := self._find_header_apart()) is not None:
            return apart
        for place, row in enumerate(self.rows[:-1]):
            below = self.rows[place + 1 :]
            narrow = len(row.cells) < len(without_padding(below[0].cells)) and not self._stated.rest
            sentence = self._is_prose(row) > self._is_prose(below[0]) and self._is_apart(place + 1)
            if (narrow or sentence) and self.width > 1:
                continue
            if 2 * _filled(row) > min(map(_filled, below[:5])) and words_over_values(
                row.cells, below
            ):
                named = self._stated.header or numbers_are_names(row.cells, below)
                return place if named and self._may_be_titles(place) else None
            if any(map(is_number, row.cells)) and len(row.cells) == self.width and _filled(row) > 2:
                break  # the records have begun
        return None

    def _find_header_apart(self) -> int | None:
        """The place below the first empty line, if a header stands there and titles above it."""
        place = next((n for n in range(1, len(self.rows) - 1) if self._is_apart(n)), 0)
        cells, below = self.rows[place].cells, self.rows[place + 1 :]
        if not (place and words_over_values(cells, below) and numbers_are_names(cells, below)):
            return None
        if self._may_be_titles(place):
            return place
        stated, above = self._stated, self.rows[0].cells
        undecided = not (stated.header or stated.names or stated.numeric)
        if undecided and place == 1 and cells[0] not in above and all(map(is_word, above)):
            raise self._doubt("Remove it if it is a title, or pass fl.Csv(header=True)")
        return None

    def _may_be_titles(self, place: int) -> bool:
        """True if each row above is a comment, or is narrower or prose and like no record."""
        header = self.rows[place]
        return all(
            is_comment(row)
            or (
                (not is_number(row.cells[0]) or (_filled(row) == 1 and self._is_apart(place)))
                and sum(map(is_value, row.cells)) <= 1
                and (_filled(row) < _filled(header) or self._is_prose(row) > self._is_prose(header))
            )
            for row in self.rows[:place]
        )

    def _count_titles(self, over_header: bool) -> int:
        """The number of comments and lone phrases above the table, if they are surely no rows."""
        rows = self.rows
        if self._head.preamble and all(map(is_comment, rows)):
            raise self._doubt("No table follows the comments within the file's first 256 KiB")
        if self.width == 1 and over_header:
            place = next((n for n, row in enumerate(rows) if not row.cells[0].startswith("# ")), 0)
            if not (place or self._stated.header) and len(rows) > 3 and self._is_apart(1):
                raise self._doubt("Remove it if it is a title, or pass fl.Csv(header=True)")
            return place
        place = next((n for n, row in enumerate(rows) if not self._is_lone_phrase(row)), 0)
        if not place:
            return 0
        table, apart = rows[place:], self._is_apart(place)
        padded = any(
            len(row.cells) == self.width for row in rows[:place] if not self._is_prose(row)
        )
        if not over_header:  # a title must then be unlike even a damaged record
            numbered = self._stated.numeric or all(is_value(row.cells[0]) for row in table[:5])
            if numbered and padded and not (apart or self._stated.numeric):
                if self._stated.header is False:
                    return 0
                raise self._doubt("Remove it if it is a title, or add header=False", "a record")
            return (
                place if (numbered and (apart or self.width > 1)) or (apart and not padded) else 0
            )
        if padded and not apart and 2 in (self.width, self.width - self._margin):
            call = csv_call(names=table[0].cells, delimiter=self._stated.delimiter)
            raise self._doubt(f"Pass {call} if it is a title, or else name the second column")
        cut = sum(len(row.cells) > 1 for row in table)
        regular = cut == len(table) > place and not all(map(self._is_prose, table))
        if padded or regular or self._stated.rest or (apart and 2 * cut > len(table)):
            return place
        if 2 * cut < len(rows):  # one column, of which a few cells hold some separator
            self._split(self._head.given or ",")
            self.width = 1
            return 0
        other = next((s for s in ("\t", ";", "|") if s not in self._head.text), "\t")
        call = csv_call(delimiter=other)
        raise self._doubt(f"Remove it if it is a title, or pass {call} if it names the only column")

    def _is_lone_phrase(self, row: Row) -> bool:
        if is_comment(row) and len(row.cells) != self.width:
            return True
        first, *others = row.cells[self._margin :] or [""]
        lone = not self._is_prose(self.rows[-1]) if self._is_prose(row) else not any(others)
        return lone and is_word(first) and not is_codes(first)

    def _is_prose(self, row: Row) -> bool:
        """True if a blank follows each comma, as in a sentence."""
        line = self._head.line(row.line)
        return self.delimiter == "," and line.count(", ") == len(row.cells) - 1 > 0

    def _is_apart(self, place: int) -> bool:
        """True if an empty line or a comment stands above this row, and no empty line below it."""
        above, row, *below = self.rows[place - 1 : place + 3]
        together = not below or below[-1].line - row.line == len(below)
        return is_comment(above) or (row.line > above.line + 1 and together)

    def _layout_of_numbers(self, place: int) -> Layout:
        """A header here is several names without a number, so no damaged record is dropped."""
        cells = list(filter(None, self.rows[place].cells))
        named = len(cells) > 1 and any(map(is_word, cells)) and not any(map(is_value, cells))
        records = self.rows[place + named :]
        if records and not any(map(_is_numeric, records)):
            found = shown(self._head.line(records[0].line))
            raise FormatError(
                f"expected records that start with a number, found {found}. "
                'Pass delimiter= for another separator, or format="csv" for a table with text.',
                self._path,
                records[0].line,
            )
        layout = self._layout(place, named)
        if named and records and not "".join(records[0].cells).strip("-="):  # it is underlined
            return layout._replace(skipped_lines=records[0].line, sample=records[1:])
        return layout

    def _refuse_record(self, place: int) -> None:
        """Raises if the row looks like a record, which would be lost as a header."""
        (line, cells), below = self.rows[place], self.rows[place + 1 :]
        delimiter, given, records = self.delimiter, self._stated.delimiter, self.rows[place:]
        words = cells[0].split(maxsplit=50) if self.width == 1 and not self._head.given else []
        if any(map(is_number, words)) or (words and is_codes(cells[0])):
            spaced = [row for row in self._head.split(" ") if row.line >= line]
            if usual_width(spaced) > 1 and not words_over_values(cells, below):
                delimiter, records = " ", spaced
        elif numbers_are_names(cells, below):
            if words_over_values(cells, below) or any(map(is_number, cells)):
                return
            further = self._head.split(delimiter, max(ROWS, _CELLS_FOR_REPEATS // len(cells)))
            if not is_like_its_columns(cells, further[place + 1 :]):
                return
        calls = calls_without_header(records, delimiter, given)
        if place == 1 and delimiter == "," and all(is_value(",".join(r.cells)) for r in records):
            calls.append('fl.Csv(delimiter=";") for one column of numbers with commas')
        names = list(filter(None, records[0].cells))
        regular = len({len(row.cells) for row in records}) == 1 and len(set(names)) == len(names)
        if regular and (not all(map(is_number, names)) or names[:2] == ["0", "1"]):
            call = csv_call(header=True, delimiter=" " if delimiter == " " else given)
            calls.append(f"{call} if this line does name the columns")
        advice = f"Pass {', or '.join(calls)}" if calls else "The lines do not form a table"
        reason = f"expected a header, but {shown(self._head.line(line))} looks like a record"
        raise MissingHeader(f"{reason}. {advice}.", self._path, line)

    def _refuse_missing_name(self, place: int) -> None:
        """Raises if the header is one name short, as R writes it above row names."""
        (line, names), below = self.rows[place], self.rows[place + 1 :]
        if len(below) > 1 and {len(without_padding(row.cells)) for row in below} == {
            len(names) + 1
        }:
            call = csv_call(names=["row", *names], delimiter=self._stated.delimiter, header=True)
            raise FormatError(
                f"the header has a name for {len(names)} of the {len(names) + 1} cells of each "
                f"record. Pass {call} if the first cell names the row.",
                self._path,
                line,
            )

    def _refuse_other_header(self, place: int, evident: bool) -> None:
        line, cells = self.rows[place]
        pairs = zip(cells, self._stated.names or (), strict=False)
        same = sum(cell.casefold() == name.casefold() for cell, name in pairs)
        if evident or (same > 1 and not any(map(is_number, cells))):
            raise FormatError(
                f"{shown(self._head.line(line))} looks like a header, but does not spell names=. "
                "Add header=True to replace it with the names, or header=False if it is a record.",
                self._path,
                line,
            )

    def _doubt(self, advice: str, other: str = "a header") -> FormatError:
        line = self.rows[0].line
        reason = f"cannot tell whether {shown(self._head.line(line))} is a title or {other}"
        return FormatError(f"{reason}. {advice}.", self._path, line)

    def _layout(self, place: int, has_header: bool, spelled: bool = False) -> Layout:
        """The layout of a table that starts at `place`. A `spelled` header orders the names."""
        (line, cells), records = self.rows[place], self.rows[place + has_header :]
        names, given = without_padding(cells), self._stated.names
        if given and self._stated.rest:
            names = [*given[:-1], given[-1][1:]]
        elif given and spelled:
            by_key = {name.casefold(): name for name in given}
            names = [name if name in given else by_key.get(name.casefold(), name) for name in names]
        elif given:
            names = self._fitting(given, records or self.rows[place:])
        elif not has_header:
            names = [f"column_{n + 1}" for n in range(filled_width(records))]
        usual = [row.cells for row in records if len(row.cells) == self.width]
        padded = len(usual) > has_header and not any(any(row[len(names) :]) for row in usual)
        most = max(len(names), len(cells) * has_header, self.width * padded)
        skipped = line + "".join(cells).count("\n") if has_header else line - 1
        titles = self._head.preamble + [(n, self._head.line(n)) for n, _ in self.rows[:place]]
        layout = Layout(self.delimiter, names, line, has_header, skipped, titles, most, records)
        unique = words_over_values(cells, records) if self.width == 1 else any(map(is_word, cells))
        if has_header and unique and "".join(cells).isprintable():
            return layout._replace(repeated=without_padding(cells))
        return layout

    def _fitting(self, names: Sequence[str], records: list[Row]) -> list[str]:
        if not any(len(without_padding(r.cells)) <= len(names) <= len(r.cells) for r in records):
            raise FormatError(
                f"names has {len(names)} names, but the records have {filled_width(records)} "
                'cells. Name each cell, end with a name such as "*rest", or pass delimiter=.',
                self._path,
                records[0].line,
            )
        return list(names)


def filled_width(rows: Sequence[Row]) -> int:
    """The usual number of cells in a row, without columns at the end that are all empty."""
    width = usual_width(rows)
    return max(len(without_padding(r.cells)) for r in rows if len(r.cells) == width or width == 1)


def _filled(row: Row) -> int:
    """The number of cells that are not empty. The first counts anyway, as pandas' index."""
    return 1 + sum(map(bool, row.cells[1:]))


def _is_numeric(row: Row) -> bool:
    words = [is_word(cell) for cell in row.cells if cell]
    return is_number(row.cells[0]) or (len(words) > 1 and not mostly(words))
