"""Choices of a log's rows: its k-core, and its splits by time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array, expand_ranges
from feedline.columns.meaning import Lineage
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table
from feedline.tables.boundaries import Boundaries
from feedline.tables.events import in_time_order
from feedline.tables.keys import groups_of
from feedline.tables.leaks import check_split
from feedline.tables.lineage import lineages_of, lost_column
from feedline.tables.names import column_names
from feedline.tables.times import check_times, time_pieces
from feedline.tables.views import filtered

MOST_K_CORE_ROWS = 2**32 - 1


def k_core(table: Table, least: Mapping[str, int]) -> Table:
    if not (isinstance(least, Mapping) and least):
        raise WrongArgument(
            f'k_core needs a count for each column, such as {{"user": 5, "item": 5}}, not {least!r}'
        )
    counts = [whole_number(f'the count for "{name}"', least[name]) for name in table.known(least)]
    if table.rows > MOST_K_CORE_ROWS:
        raise ValueError(
            f"k_core takes at most {MOST_K_CORE_ROWS:,} rows, not {table.rows:,}. Work on parts."
        )
    groups = [groups_of(table, [name], "k_core") for name in least]
    kept = np.empty(table.rows, bool)
    native.k_core(groups, [min(count, MOST_K_CORE_ROWS) for count in counts], kept)
    return filtered(table, kept)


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
    index = in_time_order(table, names, time, "split_last")
    ends = index.starts[1:][np.diff(index.starts) > sum(sizes)]
    part_of = np.zeros(table.rows, np.min_scalar_type(len(sizes)))
    for part, size in reversed(list(enumerate(sizes, 1))):
        ends = ends - size
        part_of[index.rows[expand_ranges(ends, np.full(len(ends), size))[0]]] = part

    def is_safe(made: Lineage) -> bool:
        return set(names) <= set(made.by) and made.time == (time or None) and made.in_order

    check_split(table, "split_last", lambda: part_of, is_safe)
    return [filtered(table, part_of == part) for part in range(len(sizes) + 1)]


def _time_of_histories(table: Table) -> str | None:
    whole = (made for made in lineages_of(table.schema) if not lost_column(made, table.schema))
    return next((made.time for made in whole if made.time), None)


def split_at(
    table: Table, column: str, boundaries: object, by: str | Sequence[str] | None
) -> list[Table]:
    check_times(table, column, "split_at")
    bounds = Boundaries(boundaries, column, table.schema[column])
    part_of = np.empty(table.rows, np.min_scalar_type(len(bounds.values)))
    for rows, times in time_pieces(table, column, "split_at"):
        part_of[rows] = bounds.parts_of(times)
    _refuse_shares(table, column, bounds, part_of)
    if by is None:
        check_split(table, "split_at", lambda: part_of, lambda made: made.time == column)
    else:
        names = column_names(table, by, "by=")
        groups = groups_of(table, names, "split_at")
        last = np.zeros(int(groups.max(initial=0)) + 1, part_of.dtype)
        np.maximum.at(last, groups, part_of)
        part_of = last[groups]
        check_split(table, "split_at", lambda: part_of, lambda made: set(names) <= set(made.by))
    return [filtered(table, part_of == part) for part in range(len(bounds.values) + 1)]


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
