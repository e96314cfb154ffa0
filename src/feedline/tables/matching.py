"""For each row, the row of another table with the same keys, as it was at the row's time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline.columns.column import Array
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.clock import Clock
from feedline.tables.events import EventCursor, EventIndex, index_events
from feedline.tables.kept import kept_with
from feedline.tables.keys import GroupNumbers
from feedline.tables.lookup import repeated_key
from feedline.tables.pieces import in_threads, shares_of, slices_of
from feedline.tables.spilling import Arrays, made_once
from feedline.tables.times import time_pieces


class Side(NamedTuple):
    """One side of a join: its table, its key columns, and its time column if the join has one."""

    table: Table
    keys: Sequence[str]
    time: str | None


def matching_rows(ours: Side, theirs: Side) -> Arrays:
    """As "rows", for each of our rows the last of their rows at or before its time, or -1."""
    reads = [(side.table, filter(None, [*side.keys, side.time])) for side in (ours, theirs)]
    return made_once("join", reads, ours.time, lambda: _matches(ours, theirs))


def _matches(ours: Side, theirs: Side) -> Arrays:
    numbers, index = kept_with(theirs.table, ("matches", *theirs[1:]), lambda: _indexed(theirs))
    groups = numbers.find_rows(ours.table, ours.keys, "join")
    matches = allocate(len(groups), np.int32 if theirs.table.rows < 2**31 else np.int64)

    def keep_last(rows: slice, ends: Array) -> None:
        matches[rows] = index.rows.take(ends - 1, mode="clip") if len(index.rows) else -1
        matches[rows][ends == index.starts.take(groups[rows])] = -1

    def fill(share: range) -> None:
        if ours.time is None or theirs.time is None:
            for rows in slices_of(share):
                keep_last(rows, index.starts[1:].take(groups[rows]))
            return
        clock = Clock(ours.table.schema[ours.time].dtype, theirs.table.schema[theirs.time].dtype)
        cursor = EventCursor(index, len(share))
        for rows, times in time_pieces(ours.table, ours.time, "join", share):
            keep_last(rows, cursor.first_at(groups[rows], clock.after(times)))

    in_threads(fill, shares_of(len(groups)))
    return {"rows": matches}


def _indexed(side: Side) -> tuple[GroupNumbers, EventIndex]:
    table = side.table
    numbers = GroupNumbers([table.schema[name] for name in side.keys], table.rows)
    has_key = np.ones(table.rows, bool)
    groups = numbers.add_rows(table, side.keys, "join", has_key)
    index = index_events(table, groups, side.time, "join", has_key)
    if side.time is None and (repeats := np.diff(index.starts) > 1).any():
        raise repeated_key(table, side.keys, int(index.rows[index.starts[repeats.argmax()]]))
    return numbers, index
