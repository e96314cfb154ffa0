"""Tells a column of text from one of numbers that some option would read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from feedline._native.scan import Kind
from feedline.formats.csv.rules import COMMAS, POINTS, Tally

# The purpose of a reading that no option gives.
RESPELL = "Write them as plain numbers"
_MOST_WORDS = 3
_NUMBER = r"[-+]?(?:0|[1-9]\d*+)(?:\.\d++)?(?:e[-+]?\d++)?"
_DECIMAL_COMMA = r"|\d++,\d++"
_CURRENCY = r"\s?[$€£¥₹]\s?"
_AMOUNT = rf"(?:{_CURRENCY})?\d[\d.,' ]*+(?:{_CURRENCY})?"
# As accounts write them: (1.50) and 1.50-. Bare whole numbers so are years or grades.
_OTHER_NEGATIVE = rf"(?=.*[.,'$€£¥₹])(?:(?:{_CURRENCY})?\({_AMOUNT}\)|{_AMOUNT}-)"
# A spreadsheet's error, or marks alone, such as "." or "--".
_NO_WORD = r"#[A-Z/0]+[!?]|\W+"
_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP_ADDRESS = rf"{_BYTE}(?:\.{_BYTE}){{3}}"


def _grouped(mark: str) -> str:
    """What `thousands=mark` reads. Unless that is a comma, it reads decimal commas too."""
    # India writes 12,34,567. With another mark, such groups are versions or codes.
    inner = r"\d\d\d?" if mark == "," else r"\d\d\d"
    groups = rf"[1-9]\d{{0,2}}(?:[{mark}]{inner})*[{mark}]\d{{3}}(?:(?![{mark}])[.,]\d++)?"
    return rf"(?:{_CURRENCY})?[-+]?(?:{groups}{_DECIMAL_COMMA * (mark != ',')})(?:{_CURRENCY})?"


class NumberReading(NamedTuple):
    """A way to read a column as numbers. `words` are its other spellings, which would be gaps."""

    purpose: str
    thousands: str | None = None
    between: str | None = None
    words: Sequence[str] = ()


def readings_of(tally: Tally) -> list[NumberReading]:
    """The ways in which a column that has text may be numbers after all. Most have none."""
    cells = [text.decode(errors="backslashreplace").strip() for text in tally.spellings]
    if not cells or tally.kinds & Kind.leading_zero:
        return []
    addresses = [re.fullmatch(_IP_ADDRESS, cell) for cell in cells if re.search(r"\d", cell)]
    if not tally.numbers and 2 * sum(map(bool, addresses)) > len(addresses):
        return []  # though their points may stand where those of thousands would
    patterns = {}
    for mark in ",.'\u2019 \xa0\u202f":
        if mark == "." or any(mark in cell for cell in cells):
            purpose = 'if "," marks decimals and "." thousands'
            purpose = purpose if mark == "." else f'if "{mark}" marks thousands'
            patterns[_grouped(mark)] = NumberReading(purpose, thousands=mark)
    for mark in " |;^,":
        listed = rf"{_NUMBER}(?:{re.escape(mark)} ?{_NUMBER})++"
        if any(mark in cell for cell in cells):
            patterns[listed] = NumberReading("if these are lists", between=mark)
    if tally.numbers or tally.kinds & (POINTS | COMMAS | Kind.integer):
        patterns[_OTHER_NEGATIVE] = NumberReading(RESPELL)
    readings = []
    for pattern, reading in patterns.items():
        others = [cell for cell in cells if not re.fullmatch(pattern, cell)]
        if 2 * len(others) < len(cells):
            words = [cell for cell in others if not re.search(r"\d", cell)]
            readings.append(reading._replace(words=words))
    if readings or len(cells) > min(_MOST_WORDS, tally.numbers):
        return readings
    # Whole numbers among words are codes.
    words = [cell for cell in cells if not re.fullmatch(_NO_WORD, cell)]
    if tally.kinds & (POINTS | COMMAS) or not words:
        if any(re.search(r"\d", word) for word in words):  # such as "(3.5)", which is no gap
            return [NumberReading(RESPELL)]
        return [NumberReading("if that is a gap", words=cells)]
    return []


def is_plainly_text(tally: Tally) -> bool:
    """True if no further cell can make the column numbers, or put that in doubt."""
    many = len(tally.spellings) > _MOST_WORDS
    return bool(tally.kinds & Kind.leading_zero) or (many and not readings_of(tally))
