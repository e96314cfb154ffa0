"""Which write to a store brought each row. A seeded split deals out each write by itself."""

from collections.abc import Callable

import numpy as np

from feedline.columns.column import Array
from feedline.tables.base import Table
from feedline.tables.combined import Beside
from feedline.tables.kept import kept_with
from feedline.tables.views import Sliced


def has_grown(table: Table) -> bool:
    """Whether the rows are those of a store that has been appended to."""
    return bool(table.appended_at) or table.mixed_writes() is not None


def writes_of(table: Table) -> Array:
    """For each row the number of its write, from 0."""
    if (mixed := table.mixed_writes()) is not None:
        return mixed.astype(np.int64, copy=False)
    counts = np.diff([0, *table.appended_at, table.rows])
    return np.repeat(np.arange(len(counts), dtype=np.min_scalar_type(len(counts))), counts)


def writes_of_groups(writes: Array, members: Array, offsets: Array) -> Array:
    """The `mixed_writes` of groups, which came in the order of their earliest members."""
    order = np.argsort(writes, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    earliest = np.minimum.reduceat(places[members], offsets[:-1])
    return np.asarray(np.floor(writes[order[earliest]]) + earliest / len(order))


def with_writes(table: Table, find: Callable[[], Array]) -> Table:
    """`table`, whose rows count as brought by the writes that `find` gives when they are needed.

    This is for calls whose result gains rows among the old ones when their source grows.
    """
    # Under a view, since other tables skip a `Beside` and go straight to its columns.
    return Sliced(_Redated(table, find), range(table.rows))


class _Redated(Beside):
    """The columns of a table, with other writes."""

    def __init__(self, table: Table, find: Callable[[], Array]) -> None:
        super().__init__(dict.fromkeys(table.schema, table), table.rows, table.schema)
        self.appended_at, self._find = (), find

    def mixed_writes(self) -> Array:
        return kept_with(self, "writes", self._find)
