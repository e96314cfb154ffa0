"""The check that a split puts no row into an earlier part than a row that it was made from."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np

from feedline.columns.column import Array, offsets_from
from feedline.columns.meaning import Lineage
from feedline.runtime.errors import printable
from feedline.tables.base import Table
from feedline.tables.keys import groups_of
from feedline.tables.lineage import lineages_of, lost_column
from feedline.tables.names import as_argument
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
        if not is_safe(lineage) and (leak := _first_leak(table, lineage, parts(), call)):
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
    if lineage.time is not None:
        times = times_of(table, lineage.time, call)
    else:  # Without an order, a row of a later part may have come before any other.
        times = np.arange(table.rows) if lineage.in_order else -parts.astype(np.int64)
    by_part = np.split(np.argsort(parts, kind="stable"), offsets_from(np.bincount(parts))[1:-1])
    earliest = np.full(int(groups.max()) + 1, np.iinfo(np.int64).max)
    for rows in reversed(by_part):
        if (leaks := times[rows] > earliest[groups[rows]]).any():
            row = int(rows[leaks.argmax()])
            sources = (groups == groups[row]) & (times < times[row]) & (parts > parts[row])
            return row, int(sources.argmax())
        np.minimum.at(earliest, groups[rows], times[rows])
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
