"""Which write to a store brought each row. A seeded split deals out each write by itself."""

from functools import partial

import numpy as np

from feedline.columns.column import Array, Int64Array
from feedline.tables.base import FindWrites, Table
from feedline.tables.combined import Beside


def writes_of(table: Table) -> Array:
    """For each row the number of its write, from 0."""
    if table.mixed_writes:
        return table.mixed_writes().astype(np.int64, copy=False)
    counts = np.diff([0, *table.appended_at, table.rows])
    return np.repeat(np.arange(len(counts), dtype=np.min_scalar_type(len(counts))), counts)


def by_write(writes: Array) -> tuple[Int64Array, Int64Array]:
    """The order in which the rows of each write stand together, and where the appends start."""
    sizes = np.bincount(writes.astype(np.int64, copy=False))
    return np.argsort(writes, kind="stable"), np.cumsum(sizes)[:-1]


def writes_of_groups(find: FindWrites, members: Array | slice, offsets: Array) -> Array:
    """The mixed writes of groups, which came in the order of their earliest members."""
    writes = find()
    order = np.argsort(writes, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    earliest = np.minimum.reduceat(places[members], offsets[:-1])
    return np.asarray(np.floor(writes[order[earliest]]) + earliest / len(order))


def with_writes(table: Table, find: FindWrites) -> Table:
    """`table` with other writes, for a call that gains rows among the old ones with an append."""
    beside = Beside(dict.fromkeys(table.schema, table), table.rows, table.schema)
    beside.appended_at, beside.mixed_writes = (), find
    return beside


def copy_writes(table: Table, copy: Table) -> None:
    """Give `copy` the writes of `table`, without keeping `table` alive."""
    copy.appended_at = table.appended_at
    copy.mixed_writes = partial(np.asarray, table.mixed_writes()) if table.mixed_writes else None
