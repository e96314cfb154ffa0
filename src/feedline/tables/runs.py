"""A table that is in order of group and time, and so is its own index of events."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from feedline.columns.column import Array, Int64Array
from feedline.tables.base import Table
from feedline.tables.clock import Clock
from feedline.tables.keys import GroupNumbers, check_keys
from feedline.tables.pieces import pieces_of
from feedline.tables.spilling import Arrays, made_once, spills
from feedline.tables.times import order_columns, ticks


def run_starts(table: Table, by: Sequence[str], time: str | None) -> Int64Array | None:
    """Where each group begins, and the row count, for a table that spills and is in that order.

    The rows decide, not what the store remembers, so any view of it that keeps the order will do.
    """
    if not spills(table) or (
        time is not None and (table.schema[time].shape or table.schema[time].text)
    ):
        return None
    names = [*by] if time is None else [*by, time]
    found = made_once("groups", [(table, names)], (by, time), lambda: _find_runs(table, by, time))
    return found.get("starts")


def runs_in_time(table: Table, by: Sequence[str], time: str | bool | None) -> Int64Array | None:
    """`run_starts` for a caller's `time`. Without one, some time column must agree, if any."""
    names: Sequence[str | None] = order_columns(table, time, "grouping")
    for name in names or [None]:
        if (starts := run_starts(table, by, name)) is not None:
            return starts
    return None


def _find_runs(table: Table, by: Sequence[str], time: str | None) -> Arrays:
    numbering = GroupNumbers([table.schema[name] for name in by], table.rows)
    starts, last_group, last_time = [], -1, None
    for rows, columns in pieces_of(table, [*by] if time is None else [*by, time], "grouping"):
        keys, begins = columns[: len(by)], np.empty(rows.stop - rows.start, bool)
        check_keys(table, by, keys, rows.start, "grouping")
        numbering.add(keys, groups := np.empty(len(begins), np.uint32))
        begins[0], begins[1:] = groups[0] != last_group, groups[1:] != groups[:-1]
        starts.append(rows.start + np.flatnonzero(begins))
        if len(numbering) != last_group + 1 + len(starts[-1]):  # A group has come back.
            return {}
        if time is not None:
            if not _rise_between(begins, columns[-1], last_time):
                return {}
            last_time = columns[-1][-1]
        last_group = int(groups[-1])
    return {"starts": np.concatenate([*starts, [table.rows]])}


def _rise_between(begins: Array, times: Array, before: np.generic | None) -> bool:
    """Whether `times`, which follow `before`, have no gap and fall only where a group begins."""
    if times.dtype.kind in "fMm" and np.isnan(times).any():
        return False
    return bool(
        (begins[0] or times[0] >= before) and (begins[1:] | (times[1:] >= times[:-1])).all()
    )


def first_simultaneous(
    times: Table, rows: Int64Array, firsts: Int64Array, delay: Fraction
) -> Int64Array:
    """For each of `rows`, the first from `firsts` on that is not before its time less `delay`.

    `times` has that one column. The search goes backwards in growing steps, and then halves them,
    so rows without ties take one look.
    """
    ((name, kind),) = times.schema.items()
    wanted = Clock(kind.dtype, kind.dtype).at(times.take(rows, [name])[name], delay)
    low, high, step = firsts.copy(), rows.copy(), 1
    while len(open_ := np.flatnonzero(low < high)):
        probes = np.maximum(high[open_] - step, (low[open_] + high[open_]) // 2)
        earlier = ticks(times.take(probes, [name])[name]) < wanted[open_]
        low[open_[earlier]] = probes[earlier] + 1
        high[open_[~earlier]] = probes[~earlier]
        step = min(2 * step, times.rows)
    return high
