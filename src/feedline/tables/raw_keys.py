"""Tells raw values from ids that were taken out of their column, where the values show it."""

import numpy as np

from feedline.columns.column import flat_values
from feedline.columns.ids import Ids
from feedline.runtime.errors import printable
from feedline.tables.base import Table
from feedline.tables.flattening import owner_of
from feedline.tables.kept import kept_with

MOST_ROWS_OF_REQUEST = 10_000


def refuse_raw(table: Table, name: str, ids: Ids | None) -> None:
    """Raise if the column `name` remembers no fit, and has a value that is none of `ids`."""
    kind = table.schema[name]
    if not (ids and ids.fields) or kind.meaning.ids or kind.dtype.kind not in "iuf":
        return
    if (found := max(_largest(part, name) for part in table.segments or [table])) >= ids.size:
        raise ValueError(
            f'"{printable(name)}" has {found}, but meets the ids of a fit, which are below '
            f"{ids.size}. Raw values would be taken for those ids. Transform both with one "
            "pipeline, or keep the raw column on both sides with the step's into=."
        )


def refuse_raw_keys(asking: Table, name: str, other: Table, other_name: str) -> None:
    """`refuse_raw` for both sides, but not for a request: it may have the ids of a later update."""
    refuse_raw(other, other_name, asking.schema[name].meaning.ids)
    if asking.rows > MOST_ROWS_OF_REQUEST:
        refuse_raw(asking, name, other.schema[other_name].meaning.ids)


def _largest(table: Table, name: str) -> float:
    def find() -> float:
        parts = (flat_values(chunk[name]) for chunk in table.stream([name]))
        return max((np.nanmax(part, initial=0).item() for part in parts), default=0)

    return kept_with(owner_of(table, name), ("largest", name), find)
