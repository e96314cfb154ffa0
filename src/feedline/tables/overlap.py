"""Whether two tables are views of the same rows."""

from collections.abc import Iterator

import numpy as np

from feedline.columns.column import Int64Array, offsets_from
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.chunked import by_part
from feedline.tables.flattening import below, leaves_of, owner_of
from feedline.tables.pieces import slices_of
from feedline.tables.spilling import scratch_for
from feedline.tables.views import View


def share_rows(first: Table, second: Table, name: str) -> bool:
    """Whether some row of the column `name` is the very same one in both tables."""
    if owner_of(first, name) is owner_of(second, name):
        return True
    for leaf in leaves_of(first, name) & leaves_of(second, name):
        with scratch_for(leaf):
            in_first = allocate(leaf.rows, bool)
        in_first.fill(False)
        for rows in _rows_in(leaf, first, name):
            in_first[rows] = True
        if any(in_first[rows].any() for rows in _rows_in(leaf, second, name)):
            return True
    return False


def _rows_in(leaf: Table, table: Table, name: str) -> Iterator[Int64Array]:
    """The rows of `leaf` that `table` shows."""
    for piece in slices_of(range(table.rows)):
        waiting = [(table, np.arange(piece.start, piece.stop))]
        while waiting:
            step, rows = waiting.pop()
            if (step := owner_of(step, name)) is leaf:
                yield rows
            elif isinstance(step, View):
                waiting.append((step.parent, step.locate(rows)))
            elif parts := step.segments or below(step):
                shares = by_part(offsets_from([part.rows for part in parts]), rows)
                waiting += [(parts[number], own) for number, own, _ in shares]
