"""Sessions and repeats among the events of each group."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from feedline._native import views as native
from feedline.runtime.arguments import boolean
from feedline.runtime.errors import WrongArgument, printable
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.clock import Clock, span_of
from feedline.tables.combined import with_added
from feedline.tables.events import in_time_order, index_events
from feedline.tables.keys import groups_of, value_numbers
from feedline.tables.names import column_names
from feedline.tables.pieces import group_shares, in_threads, shares_of, slices_of
from feedline.tables.times import check_times
from feedline.tables.views import filtered


def with_sessions(
    table: Table, by: str | Sequence[str], time: str, gap: object, into: str
) -> Table:
    check_times(table, time, "with_sessions")
    if not isinstance(into, str):
        raise WrongArgument(f"into must be the name of the new column, not {into!r}")
    if into in table.schema:
        raise ValueError(f'there is a column "{printable(into)}" already. Pass another into=.')
    kind = table.schema[time]
    clock, longest = Clock(kind.dtype, kind.dtype), span_of(gap, "gap", time, kind)
    groups = groups_of(table, column_names(table, by, "by="), "with_sessions")
    index = index_events(table, groups, time, "with_sessions")
    begins, sessions = np.empty(table.rows + 1, bool), np.empty(table.rows, np.int64)

    def find_pauses(share: range) -> None:
        before, after = index.ticks[:-1], index.ticks[1:]
        for at in slices_of(share):
            begins[1:][at] = before[at] < clock.at(clock.times_at(after[at]), longest)

    def number(share: range) -> None:
        last = np.count_nonzero(begins[: share.start]) - 1
        for at in slices_of(share):
            numbers = np.cumsum(begins[at], dtype=np.int64) + last
            sessions[index.rows[at].astype(np.intp)], last = numbers, numbers[-1]

    in_threads(find_pauses, shares_of(max(table.rows - 1, 0)))
    begins[index.starts] = True
    in_threads(number, shares_of(table.rows))
    return with_added(table, Chunked([{into: sessions}]))


def drop_repeats(
    table: Table,
    columns: str | Sequence[str],
    by: str | Sequence[str],
    time: str | Literal[False] | None,
    adjacent: bool,
) -> Table:
    adjacent = boolean("adjacent", adjacent)
    values, count = value_numbers(
        table, column_names(table, columns, "drop_repeats"), "drop_repeats"
    )
    index = in_time_order(table, column_names(table, by, "by="), time, "drop_repeats")
    kept = np.ones(table.rows, bool)
    in_threads(
        lambda starts: native.drop_repeats(starts, index.rows, values, count, adjacent, kept),
        group_shares(index.starts),
    )
    return filtered(table, kept)
