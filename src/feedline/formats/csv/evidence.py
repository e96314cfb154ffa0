"""The signs that a row names the columns below it, and the signs that it is one more record."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from feedline.formats.text.first_lines import Row, is_number, without_padding

_GAP = re.compile(r"|#?N/A|n/a|NA|<NA>|NULL|null|None|\\N|(?i:nan)|[-?\u2013—]")
_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d|\d\d?[-./ ](\d\d?|[A-Za-z]{3})[-./ ]\d\d(\d\d)?|\d{4}/\d\d?/\d\d?)"
    r"([T ]\d\d?:\d\d[-+:.\dZ ]*([AP]M|UTC)?)?"
)
_YEAR = re.compile("(19|20)[0-9][0-9]")
_OTHER_NUMBER = re.compile(
    r"[-+]?(inf|infinity|\d{1,3}([,.' ]\d{3})+([.,]\d+)?|[$€£¥₹]\s?\d[\d,.]*|\d[\d,.]*\s?[$€£¥₹])",
    re.I,
)
_MARKED_NUMBER = re.compile(r"[-+$€£¥₹\s]*+\d++(?:[.,'|;^\s]++\d++)*+\s?[$€£¥₹]?")
_LETTERS = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile(r"\d+")
_TOKEN = re.compile(r"(?=.*\d)[0-9a-f]{6,}|(?=.*\d)[0-9A-F]{6,}|[0-9a-f-]{36}")
_ADDRESS = re.compile(r"[\w.+-]++(@)[\w-]++\.[\w.-]++|\w++(://)\S++|\S+(\.[a-z]\w{1,3})")
# A name may occur this often in its own column by chance, as "word" does in a column of words.
_CHANCE_REPEATS = 4


def is_gap(cell: str) -> bool:
    return bool(_GAP.fullmatch(cell))


def is_value(cell: str) -> bool:
    """True for a number, however it is spelled, and for a date."""
    return is_number(cell) or bool(_OTHER_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def is_word(cell: str) -> bool:
    """True for a cell with letters that is no gap, value or hex token."""
    return bool(_LETTERS.search(cell)) and not (
        is_gap(cell) or is_value(cell) or _TOKEN.fullmatch(cell)
    )


def is_codes(text: str) -> bool:
    """True for several numbers or codes between blanks, such as "A1 B20" or "d1 3:0.5"."""
    tokens = text.split(maxsplit=50)[:50]
    coded = sum(bool(_DIGITS.search(token)) for token in tokens)
    return coded > 1 and coded >= 0.9 * len(tokens) and not _DATE.fullmatch(text)


def words_over_values(cells: Sequence[str], below: Sequence[Row]) -> int:
    """Counts, up to two, the words in a row that stand above a column of numbers or dates.

    A word that recurs in its column, as "unknown" may, does not count unless its whole row does.
    """
    names = without_padding(cells)
    others = [row for row in below[:20] if row.cells[: len(names)] != names]
    found = (
        cell
        for cell, column in _columns(cells, others)
        if is_word(cell)
        and cell not in column
        and is_value(column[0])
        and mostly(map(is_value, column))
    )
    return len(list(islice(found, 2)))


def numbers_are_names(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """True if a row has no numbers, or only such as name columns: years, or running numbers."""
    numbers = [cell for cell in cells if is_number(cell) or _is_marked_number(cell)]
    if not numbers:
        return True
    under = (x for cell, column in _columns(cells, below) if is_number(cell) for x in column)
    years = all(map(_YEAR.fullmatch, numbers)) and not any(map(_YEAR.fullmatch, under))
    if years and below and len(numbers) < len(cells):
        return True
    running = any(numbers == [str(start + n) for n in range(len(numbers))] for start in (0, 1))
    if running and not cells[0]:  # as pandas writes columns without names
        return all(row.cells[0] for row in below)
    words = words_over_values(cells, below)
    if cells[0] in numbers:
        return words > 0 and running and len(numbers) > 2 and numbers[0] == "0"
    few = 2 * len(numbers) <= len(without_padding(cells))
    return words > 0 and (running or few or (words > 1 and all(map(str.isdecimal, numbers))))


def is_like_its_columns(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """True if a row of text may be a record: one cell is plainly data, or all cells could be."""
    first = cells[0] or "index"  # pandas leaves that name empty
    alike = []
    for cell, column in _columns([first, *without_padding(cells)[1:]], below):
        repeats, form = column.count(cell), _form(cell)
        if (
            repeats > min(max(1, len(column) // 10), _CHANCE_REPEATS)
            or (form and mostly(_form(other) == form for other in column[:100]))
            or (is_gap(cell) and mostly(map(is_value, column[:100])))
        ):
            return True
        if cell:
            coded = _DIGITS.search(cell) and _pattern(cell) in map(_pattern, column[:100])
            alike.append(bool(repeats or coded or is_gap(cell) or is_value(cell)))
    return bool(alike) and all(alike)


def mostly(signs: Iterable[bool]) -> bool:
    votes = list(signs)
    return 2 * sum(votes) > len(votes)


def _is_marked_number(cell: str) -> bool:
    """True for a number with groups of digits or a currency, and for a list of numbers."""
    return bool(_MARKED_NUMBER.fullmatch(cell)) and not _DATE.fullmatch(cell)


def _columns(cells: Sequence[str], below: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each cell with the cells below it that are no gaps. Columns of gaps alone are left out."""
    for place, cell in enumerate(cells):
        column = [row.cells[place] for row in below if len(row.cells) > place]
        if column := [x for x in column if not is_gap(x)]:
            yield cell, column


def _form(cell: str) -> str | None:
    """What a cell shares with the others of its column if it is data. None for plain words."""
    if _DATE.fullmatch(cell):
        return "a date"
    if cell.lower() in ("true", "false"):
        return "a truth value"
    if _TOKEN.fullmatch(cell):
        return f"a token of {len(cell)} digits"
    if address := _ADDRESS.fullmatch(cell):
        return address[address.lastindex or 0]  # "@", "://" or a file's ending
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None


def _pattern(cell: str) -> str:
    return _LETTERS.sub("a", _DIGITS.sub("0", cell))
