"""The one index of a log's events: its rows lined up by group, and within a group by time."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array, Int64Array, offsets_from
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.keys import groups_of
from feedline.tables.pieces import group_shares, in_threads, shares_of, slices_of
from feedline.tables.times import check_data_order, never_falls, ticks, time_pieces

# Up to this many rows, their numbers are kept in half the room.
MOST_NARROW_ROWS = 2**32 - 1
ALL_ENTER = np.empty(0, bool)
NO_TICKS = np.empty(0, np.int64)


def row_dtype(rows: int) -> type[np.uint32 | np.int64]:
    return np.uint32 if rows <= MOST_NARROW_ROWS else np.int64


class EventIndex:
    """Group g has the places from `starts[g]` up to `starts[g + 1]`, and the last group is empty.

    For each place, `rows` has the table's row and `ticks` its time. Ties keep the data's order. All
    three are plain arrays, so they may be mapped from files.
    """

    def __init__(self, starts: Int64Array, rows: Array, ticks: Int64Array) -> None:
        self.starts = starts
        self.rows = rows
        self.ticks = ticks

    def lined_up(self, column: Array, dtype: np.dtype[np.generic] | None = None) -> Array:
        """A whole `column` of the table in the order of the index."""
        values = allocate((len(self.rows), *column.shape[1:]), dtype or column.dtype)

        def fill(share: range) -> None:
            for places in slices_of(share):
                values[places] = column.take(self.rows[places], axis=0, mode="wrap")

        in_threads(fill, shares_of(len(values)))
        return values


class EventCursor:
    """Finds places in an index for one thread. It is fastest where the times asked for rise."""

    def __init__(self, index: EventIndex, questions: int) -> None:
        self._index = index
        self._hints = index.starts.copy() if questions > len(index.starts) else NO_TICKS

    def first_at(self, groups: Array, wanted: Int64Array) -> Int64Array:
        """For each of `groups`, the place of its first event at or after the tick `wanted`."""
        places, index = np.empty(len(groups), np.int64), self._index
        native.find_events(index.starts, index.ticks, groups, wanted, self._hints, places)
        return places


def index_events(
    table: Table,
    groups: Array,
    time: str | Literal[False] | None,
    purpose: str,
    enters: Array = ALL_ENTER,
) -> EventIndex:
    """The index of the rows that `enters` marks, or of all. `groups` has each row's number.

    With `time=False`, a row's tick is its number. With None, there are no ticks.
    """
    count = int(groups.max()) + 2 if len(groups) else 1
    shares = shares_of(table.rows, least=4 * count)  # Each thread has a cursor for each group.

    def counted(share: range) -> Int64Array:
        rows, counts = slice(share.start, share.stop), np.zeros(count, np.int64)
        native.count_groups(groups[rows], enters[rows], counts)
        return counts

    cursors = np.cumsum([np.zeros(count, np.int64), *in_threads(counted, shares)], axis=0)
    starts = offsets_from(cursors[-1])
    cursors += starts[:-1]
    rows = allocate(int(starts[-1]), row_dtype(table.rows))
    index = EventIndex(starts, rows, NO_TICKS if time is None else allocate(len(rows), np.int64))

    def place(number: int) -> None:
        for piece, times in _tick_pieces(table, time, purpose, shares[number]):
            native.place_events(
                groups[piece], enters[piece], times, piece.start, cursors[number], rows, index.ticks
            )

    in_threads(place, range(len(shares)))
    if time:
        in_threads(lambda own: native.sort_events(own, rows, index.ticks), group_shares(starts))
    return index


def in_time_order(
    table: Table, by: Sequence[str], time: str | Literal[False] | None, purpose: str
) -> EventIndex:
    """An index of all rows for a caller that needs only their order, and no ticks."""
    groups = groups_of(table, by, purpose)
    if time is None:
        check_data_order(table, by, groups, purpose)
    unsorted = time if time and not never_falls(table, time, purpose) else None
    return index_events(table, groups, unsorted, purpose)


def _tick_pieces(
    table: Table, time: str | Literal[False] | None, purpose: str, rows: range
) -> Iterator[tuple[slice, Int64Array]]:
    if time:
        return ((piece, ticks(times)) for piece, times in time_pieces(table, time, purpose, rows))
    return (
        (piece, NO_TICKS if time is None else np.arange(piece.start, piece.stop))
        for piece in slices_of(rows)
    )
