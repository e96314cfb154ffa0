"""The check that a split puts no row into an earlier part than a row that it was made from."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from feedline.columns.column import Array
from feedline.columns.meaning import Lineage
from feedline.runtime.errors import printable
from feedline.tables.base import Table
from feedline.tables.events import index_events
from feedline.tables.keys import groups_of, of_groups
from feedline.tables.lineage import lineages_of, lost_column
from feedline.tables.names import as_argument
from feedline.tables.pieces import slices_of
from feedline.tables.spilling import scratch_for
from feedline.tables.times import times_of


def check_split(
    table: Table,
    call: str,
    part_of_rows: Callable[[], Array],
    is_safe: Callable[[Lineage], bool] = lambda _: False,
) -> None:
    """Raise if the split `call` leaks. `part_of_rows` gives the number of each row's part.

    `is_safe` spares the look at the rows for a lineage that this kind of split cannot break.
    """
    lineages, parts = lineages_of(table.schema), cache(part_of_rows)
    for lineage, name in lineages.items():
        if lost := lost_column(lineage, table.schema):
            raise ValueError(
                printable(
                    f'"{name}" was made from other rows by "{lost}", which is gone or was '
                    f"replaced, so {call} cannot tell whether it leaks. Split first, or keep "
                    f'"{lost}" and give the new column another name.'
                )
            )
    for lineage, name in lineages.items():
        with scratch_for(table):
            leak = None if is_safe(lineage) else _first_leak(table, lineage, parts(), call)
        if leak:
            verb = "is" if lineage.in_order else "may be"
            raise ValueError(
                f'{call} would leak: "{printable(name)}" of row {leak[0]} {verb} made from row '
                f"{leak[1]}, which goes to a later part. {_advice(lineages)}"
            )


def _first_leak(table: Table, lineage: Lineage, parts: Array, call: str) -> tuple[int, int] | None:
    """A row, and an earlier one of its group in a later part."""
    if not table.rows:
        return None
    groups = groups_of(table, lineage.by, call)
    times = None if lineage.time is None else times_of(table, lineage.time, call)

    def when(rows: Array) -> Array:
        if times is not None:
            return times[rows]
        # Without an order, a row of a later part may have come before any other.
        return rows.astype(np.int64) if lineage.in_order else -parts[rows].astype(np.int64)

    by_part = index_events(
        table, of_groups(np.arange(int(parts.max()) + 1, dtype=np.uint32), parts), None, call
    )
    earliest = np.full(int(groups.max()) + 1, np.iinfo(np.int64).max)
    source = np.zeros(len(earliest), np.int64)
    for start, stop in reversed(list(pairwise(by_part.starts.tolist()))):
        pieces = [by_part.rows[at] for at in slices_of(range(start, stop))]
        for rows in pieces:
            if (leaks := when(rows) > earliest[groups[rows]]).any():
                return int(row := rows[leaks.argmax()]), int(source[groups[row]])
        for rows in pieces:
            np.minimum.at(earliest, groups[rows], when(rows))
            firsts = rows[when(rows) == earliest[groups[rows]]]
            source[groups[firsts]] = firsts
    return None


def _advice(lineages: Collection[Lineage]) -> str:
    """The calls that would pass for all of `lineages`."""
    first = next(iter(lineages))
    common: Sequence[str] = [n for n in first.by if all(n in other.by for other in lineages)]
    by, calls = as_argument(common), []
    if all(other.time == first.time and other.in_order for other in lineages):
        time = "False" if first.time is None else as_argument([first.time])
        calls += [f"split_last(counts, by={by}, time={time})"] * bool(common)
        calls += ["split(fractions)" if first.time is None else f"split_at({time}, boundaries)"]
    calls += [f"split(fractions, seed=0, by={by})"] * bool(common)
    if not calls:
        return "Split the log before that column is made."
    return f"Use {' or '.join(calls)}."
