"""Criteo and orders in plain Python, and lines of them. Twins are as in line_formats."""

import math
import re

import numpy as np
from twins.line_formats import real, require, signed


def cells_of(line, separator):
    """Without the empty cells at the end."""
    cells = []
    blank = "[ ]" if separator == "\t" else "[ \t]"
    for cell in re.findall(f'({blank}*"[^"]*"{blank}*|.*?)(?:{separator}|\n)', line + "\n"):
        cell = cell.strip(" \t")
        if cell.startswith('"'):
            require(len(cell) > 1 and cell.endswith('"'))
            cell = cell[1:-1]
        cells.append(cell.replace(",", ".") if separator == ";" else cell)
    return cells


def filled(cells):
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)]


def number(cell, format):
    return real(cell.strip(" \t"), format)


def integer(cell, format):
    return signed(re.sub(r"\.0{0,2}\Z", "", cell.strip(" \t")), format.id_dtype)


def criteo(line, format, separator="\t"):
    cells = cells_of(line, separator)
    if not any(cells):
        return None
    first = int(format.labelled is not False)
    counts, tokens = cells[first : first + 13], cells[first + 13 :]
    require(len(filled(tokens)) <= 26 and (len(tokens) >= 26 or any(tokens)))
    require(all(re.fullmatch("([0-9a-fA-F]{8})?", token) for token in tokens))
    dense = [number(cell, format) if cell else math.nan for cell in counts]
    require(all(count.is_integer() for count in dense if math.isfinite(count)))
    sparse = [int(token or "-1", 16) for token in [*tokens, *[""] * 26][:26]]
    require(max(sparse) <= np.iinfo(format.id_dtype).max)
    label = {"label": number(cells[0], format)} if first else {}
    return label | {"dense": dense, "sparse": sparse}


def orders(line, format, separator=","):
    cells = filled(cells_of(line, separator))
    if not cells:
        return None
    require(len(cells) > 2)
    sizes = [number(cell, format) for cell in filled(cells[1:-1])]
    require(len(sizes) % 3 == 0)
    items = [sizes[first : first + 3] for first in range(0, len(sizes), 3)]
    while items and not any(items[-1]):
        items.pop()
    require(all(0 < size < math.inf for item in items for size in item))
    require(format.items in (None, len(items)))
    baseline = number(cells[-1], type(format)(dtype="float64"))
    return {"order": integer(cells[0], format), "items": items, "baseline": baseline}


def joined(rng, cells, separator):
    """Most lines are bare, and take a fast path. The others have blanks and quotes."""
    forms = ["{}"] if rng.random() < 0.8 else ["{}", " {}", "{} ", '"{}"', ' "{}" ']
    cells = [str(cell).replace(".", ",") if separator == ";" else cell for cell in cells]
    return separator.join(rng.choice(forms).format(cell) for cell in cells)


def digits(rng, most):
    return rng.randrange(1, 10 ** rng.randint(1, most))


def criteo_line(rng, separator="\t", labelled=True, bits=32):
    rare = [f"{digits(rng, 3)}.0", digits(rng, 12), "-0"] * (rng.random() < 0.2)
    counts = [rng.choice(["", 0, digits(rng, 8), -digits(rng, 7), *rare]) for _ in range(13)]
    form = rng.choice(["08x", "08x", "08X"])
    tokens = [format(rng.getrandbits(bits), form) * (rng.random() < 0.8) for _ in range(25)]
    cells = [rng.randint(0, 1)] * labelled + counts + ["0a000000", *tokens]
    if rng.random() < 0.2:
        cells = cells[: rng.randint(15, 39)]
    return joined(rng, cells, separator)


def orders_line(rng, separator=",", items=None):
    count = 3 * (items or rng.choice([0, 1, 1, 2, 3, 7, 10, 10, 120 * (rng.random() < 0.05)]))
    size = rng.choice(
        [lambda: digits(rng, 8), lambda: digits(rng, 10), lambda: 0.01 + rng.random()]
    )
    padding = [rng.choice([0, 0, ""])] * 3 * rng.randint(count == 0, 2)
    baseline = rng.choice([digits(rng, 9), rng.random() * 1e4])
    cells = [digits(rng, 9), *(size() for _ in range(count)), *padding, baseline]
    return joined(rng, cells + [""] * rng.choice([0, 0, 0, 3]), separator)
