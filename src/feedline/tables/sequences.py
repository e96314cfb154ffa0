"""Sessions and repeats among the events of each group."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np

from feedline._native import views as native
from feedline.columns.column import ColumnType, Int64Array
from feedline.columns.ids import SESSIONS, Ids
from feedline.columns.meaning import Meaning
from feedline.runtime.arguments import boolean
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed
from feedline.tables.clock import Clock, span_of
from feedline.tables.combined import with_added
from feedline.tables.events import in_time_order, index_events
from feedline.tables.keys import groups_of, value_numbers
from feedline.tables.names import column_names
from feedline.tables.overlap import times_digest
from feedline.tables.paged import as_table
from feedline.tables.pieces import group_shares, in_threads, shares_of, slices_of
from feedline.tables.spilling import Arrays, digest_of, made_once
from feedline.tables.times import check_times, order_columns
from feedline.tables.views import marked

# With all times, so many of the numbers tell one numbering from another.
SAMPLED_SESSIONS = 1 << 16


def with_sessions(
    table: Table, by: str | Sequence[str], time: str, gap: object, into: str
) -> Table:
    check_times(table, time, "with_sessions")
    if not isinstance(into, str):
        raise WrongArgument(f"into must be the name of the new column, not {into!r}")
    if into in table.schema:
        raise ValueError(f'there is a column "{printable(into)}" already. Pass another into=.')
    names, longest = column_names(table, by, "by="), span_of(gap, "gap", time, table.schema[time])
    reads, recipe = [(table, [*names, time])], (longest, into)
    made = made_once(
        "sessions", reads, recipe, lambda: {into: _sessions(table, names, time, longest)}
    )
    sample = made[into][:: table.rows // SAMPLED_SESSIONS + 1]
    ids = Ids((f"{SESSIONS}{digest_of(sample)}-{times_digest(table, time):x}",))
    kind = ColumnType(made[into].dtype, (), Meaning(ids=ids))
    return with_added(table, as_table(made), {into: kind})


def _sessions(table: Table, by: Sequence[str], time: str, longest: Fraction) -> Int64Array:
    clock = Clock(table.schema[time].dtype, table.schema[time].dtype)
    groups = groups_of(table, by, "with_sessions")
    index = index_events(table, groups, time, "with_sessions")
    begins, sessions = allocate(table.rows + 1, bool), allocate(table.rows, np.int64)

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
    return sessions


def drop_repeats(
    table: Table,
    columns: str | Sequence[str],
    by: str | Sequence[str],
    time: str | Literal[False] | None,
    adjacent: bool,
) -> Table:
    adjacent = boolean("adjacent", adjacent)
    names, keys = column_names(table, columns, "drop_repeats"), column_names(table, by, "by=")

    def make() -> Arrays:
        values, count = value_numbers(table, names, "drop_repeats")
        index, kept = in_time_order(table, keys, time, "drop_repeats"), allocate(table.rows, bool)
        kept.fill(True)
        in_threads(
            lambda starts: native.drop_repeats(starts, index.rows, values, count, adjacent, kept),
            group_shares(index.starts),
        )
        return {"kept": packed(kept)}

    reads = [(table, [*names, *keys, *order_columns(table, time, "drop_repeats")])]
    return marked(table, made_once("repeats", reads, (names, keys, time, adjacent), make)["kept"])
