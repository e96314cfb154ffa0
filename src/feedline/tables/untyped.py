"""Columns without a value, such as `[]` or `[None]`, which are float64 for want of a type."""

from collections.abc import Iterable

import numpy as np

from feedline.columns.column import ColumnType
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import with_added
from feedline.tables.lookup import filling_for
from feedline.tables.views import Listed

UNTYPED = ColumnType(np.dtype(np.float64), ())


def typed_like(table: Table, other: Table, pairs: Iterable[tuple[str, str]]) -> Table:
    """`table`, whose columns without a value are text or times if their pairs in `other` are."""
    for ours, theirs in pairs:
        if table.schema.get(ours) != UNTYPED or theirs not in other.schema:
            continue
        dtype = other.schema[theirs].dtype
        chunks = table.chunks([ours])
        if dtype.kind in "UMm" and all(np.isnan(chunk[ours]).all() for chunk in chunks):
            missing = Chunked([{ours: filling_for(ColumnType(dtype, ()))}])
            table = with_added(table, Listed(missing, np.zeros(table.rows, np.int64)))
    return table
