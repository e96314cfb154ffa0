"""What to pass for a table without a header. Only calls that fit its first rows are named."""

import json
import re
from collections.abc import Sequence

from feedline.formats.text.first_lines import is_number, without_padding

_MOST_NAMES = 8
_ID = re.compile(r"[0-9]+(\.0+)?")


def calls_for(records: Sequence[Sequence[str]], delimiter: str, given: str | None) -> str:
    """The calls that read `records`, each with what it is for. `given` is the user's delimiter."""
    rows = [without_padding(cells) for cells in records]
    width = max(map(len, rows))
    ragged = len(set(map(len, records))) > 1 and len(set(map(len, rows))) > 1
    numeric = all(is_number(cell) for cells in rows for cell in cells if cell)
    option = f", delimiter={json.dumps(given)}" if given else ""
    calls = []
    if not ragged and width <= _MOST_NAMES:
        names = json.dumps(list("abcdefgh"[:width]))
        calls.append(f"fl.Csv(names={names}{option}) with a name for each cell")
    elif not ragged:
        option_of_blanks = option or ', delimiter=" "' * (delimiter == " ")
        calls.append(
            f"fl.Csv(header=False{option_of_blanks}) for column_1 to column_{width}, or names= "
            "with a name for each"
        )
    if ragged:
        calls.append(f'fl.Csv(names=["id", "*items"]{option}) for a first cell and the rest')
    elif numeric and width > 2:
        calls.append(f'fl.Csv(names=["label", "*features"]{option}) for a label and its features')
    if numeric and not given:
        calls += _formats_for([cells for cells in rows if all(cells)], delimiter, ragged)
    return ", or ".join(calls)


def _formats_for(rows: list[list[str]], delimiter: str, ragged: bool) -> list[str]:
    def is_rating(cells: list[str]) -> bool:  # a larger last number is more likely a time
        *ids, last = cells
        small = abs(float(last.replace(",", "."))) <= 2**24
        return len(ids) > 1 and all(map(_ID.fullmatch, ids)) and small and not ragged

    def is_order(cells: list[str]) -> bool:
        positive = not any(cell.startswith("-") for cell in cells)
        return len(cells) % 3 == 2 and len(cells) > 2 and cells[0].isdigit() and positive

    def is_cities(cells: list[str]) -> bool:
        return len(cells) % 2 == 0 and len(cells) > 2 and not all(map(str.isdigit, cells))

    def is_counted(cells: list[str]) -> bool:
        place = 0
        while place < len(cells) and cells[place].isdecimal() and len(cells[place]) < 9:
            place += 1 + int(cells[place])
        return place == len(cells) > 2

    if delimiter == " ":
        fitting = {
            'fl.Ratings(delimiter=" ") for ids and a rating': is_rating,
            'format="pointer" for cities without tours': is_cities,
            "fl.Slots(counted=True) with its slots, for counts that precede values": is_counted,
            "fl.Libsvm(binary=True) for a label and bare ids": lambda cells: (
                ragged and all(map(str.isdigit, cells[1:]))
            ),
        }
    else:
        fitting = {
            'format="ratings" for ids and a rating': is_rating,
            'format="orders" for boxes to pack': is_order,
        }
    return [call for call, fits in fitting.items() if rows and all(map(fits, rows))]
