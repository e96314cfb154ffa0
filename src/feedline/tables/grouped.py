"""One row for each group of a table's rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from feedline._native import views as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Int64Array, Ragged, expand_ranges, offsets_from
from feedline.tables.base import Table
from feedline.tables.budget import spend
from feedline.tables.events import ALL_ENTER
from feedline.tables.keys import first_rows, groups_of
from feedline.tables.lineage import after_grouping
from feedline.tables.runs import run_starts
from feedline.tables.sorting import column_key, numbered_key, sorted_rows
from feedline.tables.spilling import Arrays, made_once
from feedline.tables.views import Listed
from feedline.tables.writes import writes_of_groups


class Grouped(Table):
    """A table with one row for each key, whose other columns list the group's members.

    `members` has the parent's rows one group after another, and `offsets` says where each begins.
    """

    def __init__(self, parent: Table, keys: Sequence[str], sort_by: Sequence[str]) -> None:
        time = sort_by[0] if len(sort_by) == 1 else None
        if len(sort_by) <= 1 and (starts := run_starts(parent, keys, time)) is not None:
            self.members, self.offsets, firsts = parent, starts, starts[:-1]
            lined_up: Array | slice = slice(None)
        else:
            reads, recipe = [(parent, [*keys, *sort_by])], len(keys)
            found = made_once("group_by", reads, recipe, lambda: _line_up(parent, keys, sort_by))
            lined_up = found["members"]
            self.members = Listed(parent, lined_up)
            self.offsets, firsts = found["offsets"], found["firsts"]
        self._keys = keys
        self.rows = len(self.offsets) - 1
        self.schema = {
            name: kind if name in keys else replace(kind, shape=(None, *kind.shape))
            for name, kind in after_grouping(parent.schema, keys).items()
        }
        self.depth = self.members.depth + 1
        self.from_sorted_store = parent.from_sorted_store
        # Groups are listed as they first appear, so those that an append brought come last.
        self.appended_at = tuple(np.searchsorted(firsts, parent.appended_at).tolist())
        if self.rows and (find := parent.mixed_writes):
            self.mixed_writes = partial(writes_of_groups, find, lined_up, self.offsets)

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        starts = self.offsets[rows]
        taken: Chunk = {}
        if listed := [name for name in names if name not in self._keys]:
            sizes = self.offsets[rows + 1] - starts
            spend(8 * int(sizes.sum()))
            places, offsets = expand_ranges(starts, sizes)
            members = self.members.take(places, listed)
            taken = {name: Ragged(column, offsets) for name, column in members.items()}
        if keys := [name for name in names if name in self._keys]:
            taken |= self.members.take(starts, keys)
        return {name: taken[name] for name in names}

    def expect(self, start: int, stop: int) -> None:
        self.members.expect(int(self.offsets[start]), int(self.offsets[stop]))

    def release(self, start: int, stop: int) -> None:
        self.members.release(int(self.offsets[start]), int(self.offsets[stop]))


def _line_up(table: Table, keys: Sequence[str], sort_by: Sequence[str]) -> Arrays:
    groups = groups_of(table, keys, "group_by")
    firsts = first_rows(groups)
    native.count_groups(groups, ALL_ENTER, sizes := np.zeros(len(firsts), np.int64))
    order = [numbered_key(groups, len(firsts)), *(column_key(table, name) for name in sort_by)]
    members = sorted_rows(table.rows, order)
    return {"members": members, "offsets": offsets_from(sizes), "firsts": firsts}


def sort_order(table: Table, names: Sequence[str]) -> Int64Array:
    """The rows in rising order of the columns `names`. Ties keep their order."""

    def make() -> Arrays:
        return {"rows": sorted_rows(table.rows, [column_key(table, name) for name in names])}

    return made_once("sort_by", [(table, names)], None, make)["rows"]
