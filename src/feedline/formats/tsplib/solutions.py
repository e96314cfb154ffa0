"""CVRPLIB's `.sol` files: a line `Route #1: 3 1` for each vehicle, and `Cost 784`."""

import re
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import numpy as np

from feedline.columns.column import Int64Array
from feedline.formats.text.first_lines import shown
from feedline.runtime.errors import FormatError

ROUTE = re.compile(r"\s*Route\s*#?\s*\d+\s*:", re.I)
_COST = re.compile(r"Cost\s*:?\s*(\d+(?:\.(\d*))?)", re.I | re.A)


class StatedCost(NamedTuple):
    """The cost that a solution file states, as it is written, and the number of its line."""

    text: str
    line: int

    def agrees_with(self, length: float) -> bool:
        """True if the cost is `length`, be it rounded or cut to the stated decimals."""
        decimals = len(self.text.partition(".")[2])
        step = max(10.0**-decimals, min(1e-6 * length, 0.01)) if decimals else 0.5
        return abs(float(self.text) - length) < 0.999 * step


def read_solution(
    lines: Iterable[tuple[int, str]], path: str, customers: int
) -> tuple[Int64Array, StatedCost | None]:
    """The routes with a 0 between each two, and the stated cost. Other notes are passed over."""
    nodes, seen, cost = [], set(), None
    for number, line in lines:
        if start := ROUTE.match(line):
            route = line[start.end() :].split()
            nodes += [0] * bool(route)
            for word in route:
                node = int(word) if re.fullmatch("[0-9]{1,18}", word) else 0
                if not 1 <= node <= customers:
                    reason = f"expected a customer from 1 to {customers}, found {shown(word)}"
                    raise FormatError(reason, path, number)
                if node in seen:
                    raise FormatError(f"the routes repeat customer {node}", path, number)
                seen.add(node)
                nodes.append(node)
        elif stated := _COST.fullmatch(line):
            cost = StatedCost(stated[1], number)
        elif re.match(r"(?i)cost\b", line):
            raise FormatError(
                f'expected a line such as "Cost 78.4", found {shown(line)}', path, number
            )
    if missed := set(range(1, customers + 1)) - seen:
        hint = "" if seen else ': there is no line such as "Route #1: 3 1"'
        raise FormatError(f"the routes leave out customer {min(missed)}{hint}", path)
    return np.array(nodes[1:], np.int64), cost


def write_solution(out: BinaryIO, routes: Int64Array, length: float) -> None:
    parts = (part[part != 0].tolist() for part in np.split(routes, np.flatnonzero(routes == 0)))
    for number, route in enumerate(filter(None, parts), 1):
        out.write(f"Route #{number}: {' '.join(map(str, route))}\n".encode())
    out.write(f"Cost {np.format_float_positional(length, trim='-')}\n".encode())
