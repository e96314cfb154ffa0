"""What a table's first rows show: whether a row names the columns, or is a record like the rest."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from feedline.formats.text.first_lines import Row, is_number, without_padding

_GAP = re.compile(r"|#?N/A|n/a|NA|NULL|null|None|\\N|(?i:nan)")
_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d|\d\d?[-./ ](\d\d?|[A-Za-z]{3})[-./ ]\d\d(\d\d)?|\d{4}/\d\d?/\d\d?)"
    r"([T ]\d\d?:\d\d[-+:.\dZ ]*([AP]M|UTC)?)?"
)
_YEAR = re.compile("(19|20)[0-9][0-9]")
_VALUE = re.compile(r"[-+]?(inf|infinity|\d{1,3}([,.' ]\d{3})+([.,]\d+)?)", re.I)
_LETTERS = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile(r"\d+")
_TOKEN = re.compile(r"(?=.*\d)[0-9a-f]{6,}|(?=.*\d)[0-9A-F]{6,}|[0-9a-f-]{36}")
_ADDRESS = re.compile(r"[\w.+-]++(@)[\w-]++\.[\w.-]++|\w++(://)\S++|\S+(\.[a-z]\w{1,3})")
# A name may occur this often in its own column by chance, as "word" does in a column of words.
_CHANCE_REPEATS = 4


def is_gap(cell: str) -> bool:
    return bool(_GAP.fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(_VALUE.fullmatch(cell) or _DATE.fullmatch(cell))


def is_word(cell: str) -> bool:
    return bool(_LETTERS.search(cell)) and not (is_gap(cell) or is_value(cell))


def is_codes(text: str) -> bool:
    """Whether it is several numbers or codes between blanks, such as "A1 B20" or "d1 3:0.5"."""
    tokens = text.split(maxsplit=50)[:50]
    return len(tokens) > 1 and all(map(_DIGITS.search, tokens)) and not _DATE.fullmatch(text)


def counts_up(cells: Sequence[str]) -> bool:
    """Whether each is a whole number one above the last, as running numbers and years are."""
    whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    return len(whole) == len(cells) > 1 and all(b == a + 1 for a, b in pairwise(whole))


def has_word_over_values(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """The evidence for a header: a word stands above a column of numbers or dates."""
    return any(
        is_word(cell)
        and not _TOKEN.fullmatch(cell)
        and is_value(column[0])
        and 2 * sum(map(is_value, column)) > len(column)
        for cell, column in _columns(cells, below[:20])
    )


def numbers_are_names(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether a row's numbers, if it has any, name columns, as years and running numbers do."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers:
        return True
    under_numbers = (
        x for cell, column in _columns(cells, below) if is_number(cell) for x in column
    )
    years = all(map(_YEAR.fullmatch, numbers)) and not any(map(_YEAR.fullmatch, under_numbers))
    if years and below and len(numbers) < len(cells):
        return True
    counting = any(numbers == [str(start + n) for n in range(len(numbers))] for start in (0, 1))
    if counting and not cells[0]:  # as pandas writes columns without names
        return not any(row.cells[0] == "" for row in below)
    if not has_word_over_values(cells, below):
        return False
    if is_number(cells[0]):
        return counting and len(numbers) > 2 and numbers[0] == "0"
    steps = [b - a for a, b in pairwise(float(n.replace(",", ".")) for n in numbers)]
    in_order = all(step > 0 for step in steps) or all(step == -1 for step in steps)
    few = 2 * len(numbers) <= len(without_padding(cells))
    return counting or (few and (in_order or list(cells[1:]) != numbers))


def is_like_its_columns(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether a row of text may well be a record: each cell is like its column, or one is very."""
    if _has_inner_gap(cells, below):
        return True
    alike = []
    for cell, column in _columns(cells, below):
        repeats, coded = column.count(cell), bool(_DIGITS.search(cell))
        dated, address = bool(_DATE.fullmatch(cell)), _address(cell)
        gap = is_gap(cell) or cell in ("?", "-", "—")
        if (
            (dated and _DATE.fullmatch(column[0]))
            or {cell.lower(), column[0].lower()} <= {"true", "false"}
            or (cell and gap and _mostly(map(is_value, column[:100])))
            or (address and _mostly(_address(x) == address for x in column[:100]))
            or repeats > min(max(1, len(column) // 10), _CHANCE_REPEATS)
            or (coded and _mostly(_stem(x) == _stem(cell) for x in column[:100]))
            or (_TOKEN.fullmatch(cell) and _mostly(len(x) == len(cell) for x in column[:100]))
        ):
            return True
        if cell:
            patterned = coded and any(_pattern(x) == _pattern(cell) for x in column[:100])
            alike.append(bool(repeats or dated or patterned or gap or is_value(cell)))
    return bool(alike) and all(alike)


def _has_inner_gap(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether an empty cell stands above numbers, but for the first: pandas' index has no name."""
    rest = [Row(row.line, row.cells[1:]) for row in below[:100]]
    columns = _columns(without_padding(cells)[1:], rest)
    return any(not cell and _mostly(map(is_value, column)) for cell, column in columns)


def _columns(cells: Sequence[str], below: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each cell with what stands below it, but for gaps. Columns of gaps alone are left out."""
    for place, cell in enumerate(cells):
        column = [row.cells[place] for row in below if len(row.cells) > place]
        if column := [x for x in column if not is_gap(x)]:
            yield cell, column


def _address(cell: str) -> str | None:
    """What marks a mail address, a URL or a file's name: "@", "://" or its ending."""
    found = _ADDRESS.fullmatch(cell)
    return found and found[found.lastindex or 0]


def _stem(cell: str) -> str:
    return _DIGITS.sub("0", cell)


def _pattern(cell: str) -> str:
    return _LETTERS.sub("a", _stem(cell))


def _mostly(signs: Iterator[bool]) -> bool:
    votes = list(signs)
    return 2 * sum(votes) > len(votes)
