"""The splits of a log by time."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from feedline.columns.column import Array, expand_ranges
from feedline.columns.meaning import Lineage
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed_parts
from feedline.tables.boundaries import Boundaries
from feedline.tables.events import in_time_order
from feedline.tables.keys import groups_of, of_groups
from feedline.tables.leaks import check_split
from feedline.tables.lineage import lineages_of, lost_column
from feedline.tables.names import column_names
from feedline.tables.pieces import slices_of
from feedline.tables.runs import runs_in_time
from feedline.tables.spilling import made_once
from feedline.tables.times import check_times, order_columns, time_pieces
from feedline.tables.views import marked


def split_last(
    table: Table, counts: Iterable[int], by: str | Sequence[str], time: str | Literal[False] | None
) -> list[Table]:
    if isinstance(counts, str) or not isinstance(counts, Iterable):
        raise WrongArgument(
            "counts must list the rows that each later part takes from a group, such as [1] or "
            f"[1, 1], not {counts!r}"
        )
    sizes = [min(whole_number("each count", count), table.rows) for count in counts]
    names = column_names(table, by, "by=")
    time = _time_of_histories(table) if time is None else time
    reads = [(table, [*names, *order_columns(table, time, "split_last")])]
    part_of = cache(lambda: _last_rows(table, sizes, names, time))
    parts = made_once(
        "split_last", reads, (sizes, names, time), lambda: packed_parts(part_of(), len(sizes) + 1)
    )

    def is_safe(made: Lineage) -> bool:
        return set(names) <= set(made.by) and made.time == (time or None) and made.in_order

    check_split(table, "split_last", part_of, is_safe)
    return [marked(table, bits) for bits in parts.values()]


def _time_of_histories(table: Table) -> str | None:
    whole = (made for made in lineages_of(table.schema) if not lost_column(made, table.schema))
    return next((made.time for made in whole if made.time), None)


def _last_rows(
    table: Table, sizes: list[int], by: Sequence[str], time: str | Literal[False] | None
) -> Array:
    """The number of each row's part."""
    index = None
    if (starts := runs_in_time(table, by, time)) is None:
        index = in_time_order(table, by, time, "split_last")
        starts = index.starts
    ends = starts[1:][np.diff(starts) > sum(sizes)]
    part_of = allocate(table.rows, np.min_scalar_type(len(sizes)))
    part_of.fill(0)
    for part, size in reversed(list(enumerate(sizes, 1))):
        ends = ends - size
        places = expand_ranges(ends, np.full(len(ends), size))[0]
        part_of[places if index is None else index.rows[places]] = part
    return part_of


def split_at(
    table: Table, column: str, boundaries: object, by: str | Sequence[str] | None
) -> list[Table]:
    check_times(table, column, "split_at")
    bounds = Boundaries(boundaries, column, table.schema[column])
    names = () if by is None else column_names(table, by, "by=")
    part_of = cache(lambda: _parts_by_time(table, column, bounds, names))
    reads, count = [(table, [column, *names])], len(bounds.values) + 1
    parts = made_once("split_at", reads, bounds.values, lambda: packed_parts(part_of(), count))

    def is_safe(made: Lineage) -> bool:
        return set(names) <= set(made.by) if names else made.time == column

    check_split(table, "split_at", part_of, is_safe)
    return [marked(table, bits) for bits in parts.values()]


def _parts_by_time(table: Table, column: str, bounds: Boundaries, by: Sequence[str]) -> Array:
    part_of = allocate(table.rows, np.min_scalar_type(len(bounds.values)))
    for rows, times in time_pieces(table, column, "split_at"):
        part_of[rows] = bounds.parts_of(times)
    _refuse_shares(table, column, bounds, part_of)
    if not by:
        return part_of
    groups = groups_of(table, by, "split_at")
    last = np.zeros(int(groups.max(initial=0)) + 1, part_of.dtype)
    for rows in slices_of(range(table.rows)):
        np.maximum.at(last, groups[rows], part_of[rows])
    return of_groups(last, groups)


def _refuse_shares(table: Table, column: str, bounds: Boundaries, part_of: Array) -> None:
    """Refuse a boundary such as 0.8 that leaves a part empty, where no time is such a fraction."""
    if table.schema[column].dtype.kind in "Mm" or not table.rows:
        return
    for part, boundary in enumerate(bounds.values):
        if 0 < boundary < 1 and not ((part_of == part).any() and (part_of == part + 1).any()):
            pieces = time_pieces(table, column, "split_at")
            if not any(((times > 0) & (times < 1)).any() for _, times in pieces):
                raise ValueError(
                    f'a boundary is a value of "{column}", not a share, so {float(boundary):g} '
                    f'leaves a part empty. For shares, use sort_by("{column}").split(fractions).'
                )
