"""Solomon's instances of vehicle routing with time windows, and Gehring and Homberger's."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feedline.columns.column import Array
from feedline.formats.base import ScanOptions
from feedline.formats.text.first_lines import shown
from feedline.formats.tsplib.distances import TENTHS
from feedline.formats.tsplib.instance_files import Instance, InstanceFiles
from feedline.formats.tsplib.sections import finite_numbers, numbered_lines
from feedline.runtime.errors import FormatError
from feedline.sources.files import File

_NODE = "a node's number, x, y, demand, ready time, due date and service time"


@dataclass(frozen=True, kw_only=True)
class Solomon(InstanceFiles):
    """Solomon's format has one instance of vehicle routing with time windows a file.

    A file gives one row, with "points", "demand", "capacity", "window" and "service" in float64,
    as `feedline.vrp` takes them. The number of vehicles is not kept. Gehring and Homberger's files
    have the same format. To write such rows, use `fl.Tsplib`.

    Args:
        tour_file: The instance's `.sol`, which gives "routes" and "length". "{stem}.sol" finds each
            instance's own beside it. A stated cost that is not the routes' length is an error.
        named: Whether to add "name", the file's name without its endings.
        rounded: If true, "metric" is EUC_2D_1: each distance is cut to one decimal, as in CVRPLIB.
            If false there is no "metric", so that distances are plain Euclidean ones.
        max_line_bytes: A longer line is refused.

    Examples:
        >>> import io, feedline as fl
        >>> head = b"NUMBER CAPACITY\\n25 200\\nCUSTOMER\\n"
        >>> data = fl.read(io.BytesIO(head + b"0 0 0 0 0 99 0\\n1 3 4 10 12 20 9"), fl.Solomon())
        >>> data["capacity"].tolist(), data["window"].row(0).tolist()
        ([200.0], [[0.0, 99.0], [12.0, 20.0]])
    """

    name: ClassVar[str] = "solomon"

    def _instance(self, file: File, options: ScanOptions) -> Instance | None:
        lines = numbered_lines(file, options, self.max_line_bytes)
        if not (lines := [(number, line) for number, line in lines if line]):
            return None
        heading = next(
            (at for at, (_, line) in enumerate(lines) if re.match(r"(?i)NUMBER\s+CAPACITY", line)),
            len(lines),
        )
        body = [pair for pair in lines[heading + 1 :] if not re.match("(?i)CUST|EOF", pair[1])]
        if len(body) < 2:
            raise FormatError('expected "NUMBER CAPACITY", their values and the nodes', file.name)
        capacity = _numbers(file, *body[0], 2, "the number of vehicles and their capacity")[1]
        nodes = np.array([_numbers(file, *pair, 7, _NODE) for pair in body[1:]])
        first = int(nodes[0, 0] == 1)
        for row in np.flatnonzero(nodes[:, 0] != np.arange(len(nodes)) + first)[:1]:
            reason = f"expected node {row + first}, found {nodes[row, 0]:g}"
            raise FormatError(reason, file.name, body[row + 1][0])
        columns = {"points": nodes[:, 1:3], "demand": nodes[:, 3], "capacity": capacity}
        return Instance(TENTHS, columns | {"window": nodes[:, 4:6], "service": nodes[:, 6]})


def _numbers(file: File, number: int, line: str, count: int, meaning: str) -> Array:
    numbers = finite_numbers(line.encode())
    if numbers is None or len(numbers) != count:
        raise FormatError(f"expected {meaning}, found {shown(line)}", file.name, number)
    return numbers.astype(np.float64)
