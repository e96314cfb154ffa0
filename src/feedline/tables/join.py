"""The checks of a join, which are all made before its first batch."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Column, ColumnType, Int64Array, Ragged, flat_values, row_count
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import printable
from feedline.tables import keys
from feedline.tables.base import Table
from feedline.tables.combined import Beside, with_added
from feedline.tables.flattening import SOURCE_DEPTH, flattened, owner_of
from feedline.tables.history import Histories
from feedline.tables.lineage import across_join, with_lineage
from feedline.tables.lookup import Joined, filling_for, rows_by_key, shown
from feedline.tables.names import check_new_names, checked_prefix
from feedline.tables.views import View, filtered


def join(table: Table, other: Table, on: str, key: str, prefix: str, missing: str) -> Table:
    one_of("missing", missing, ("raise", "drop", "fill"))
    _check_keys(table, other, on, key, missing)
    prefix = checked_prefix(prefix)
    origins = {prefix + name: name for name in other.schema if name != key}
    check_new_names(table, origins, "join")
    filling = _filling(other, key) if missing == "fill" else None
    has_key = ~keys.missing_keys(other.single_values(key, "join"), other.schema[key])
    other = filtered(flattened(other, SOURCE_DEPTH), has_key)
    numbers, kind = rows_by_key(other, key), table.schema[on]
    if missing == "drop":
        present = np.empty(table.rows, bool)
        for rows, piece in keys.pieces_of(table, on, "join"):
            present[rows] = numbers.find(piece, on, kind)[0] >= 0
        table = filtered(table, present)
    if owner_of(table, on).depth > SOURCE_DEPTH:
        table = flattened(table, SOURCE_DEPTH)

    source = owner_of(table, on)
    joined = Joined(source, on, other, key, origins, filling)
    joined.numbers, joined.key_type = numbers, kind
    if missing == "raise":
        _refuse_absent(joined)
    elif kind.dtype.kind == "f":  # A real that cannot be looked up is refused now.
        for chunk in source.chunks([on]):
            numbers.find(flat_values(chunk[on]), on, kind)
    # The join also serves the columns beside `on`, so that `on` is gathered once.
    owners = {name: joined if owner_of(table, name) is source else table for name in table.schema}
    served = Beside(owners, table.rows, table.schema)
    served.appended_at = table.appended_at
    written = {name: _joined_type(joined.schema[name], kind, {key: on}) for name in origins}
    return with_added(served, joined, written)


def _joined_type(kind: ColumnType, on: ColumnType, our_names: dict[str, str]) -> ColumnType:
    """A joined column is made from all that its key was made from, and from the other's rows."""
    theirs = (across_join(made, {} if on.shape else our_names) for made in kind.meaning.lineage)
    kind = replace(kind, meaning=replace(kind.meaning, joined=True))
    return with_lineage(kind, [*on.meaning.lineage, *theirs])


def _check_keys(table: Table, other: Table, on: str, key: str, missing: str) -> None:
    table.known([on])
    if isinstance(key, str) and key not in other.schema:
        listed = printable(", ".join(f'"{name}"' for name in other.schema))
        raise ValueError(
            f'the other data has no column "{key}". Name its key with key=, one of: {listed}.'
        )
    other.known([key])
    keys.check_row_count(other, "the other side of a join")
    keys.check_comparable(on, ours := table.schema[on], key, other.schema[key])
    if missing == "drop" and ours.shape:
        raise ValueError(
            f'missing="drop" needs one key a row, but "{on}" is {ours!r}. Pass missing="fill", or '
            "drop the rows with absent keys before they are gathered into lists."
        )


def _filling(other: Table, key: str) -> Chunk:
    filling = {name: filling_for(kind) for name, kind in other.schema.items() if name != key}
    for name, row in filling.items():
        if row is None:
            raise ValueError(
                f'missing="fill" has no value for "{printable(name)}", which is '
                f"{other.schema[name]!r}. Make it signed or real with with_columns, or leave it "
                "out with select."
            )
    return filling


def _refuse_absent(joined: Joined) -> None:
    on = joined.on
    find = partial(joined.numbers.find, name=on, kind=joined.key_type)
    # Histories repeat each value many times, so first try the column that they come from.
    pool, name = _drawn_from(joined.source, on)
    if pool is not joined.source and pool.rows <= 16 * joined.rows:
        with suppress(ValueError):  # A real that is not whole may be in no history.
            if not any(find(flat_values(c[name]))[1] for c in pool.chunks([name])):
                return
    start = 0
    for chunk in joined.source.chunks([on]):
        values = flat_values(chunk[on])
        rows, absent = find(values)
        if absent:
            place = int(rows.argmin())
            drop = "" if joined.schema[on].shape else ', or missing="drop" to leave such rows out'
            raise ValueError(
                f'row {start + _row_of(chunk[on], place)} of "{on}" has {shown(values, place)}, '
                f'which is not in the other data\'s "{joined.key}". Pass missing="fill"{drop}.'
            )
        start += row_count(chunk[on])


def _drawn_from(table: Table, name: str) -> tuple[Table, str]:
    """A column that has every value of this one, and perhaps more."""
    table = owner_of(table, name)
    if isinstance(table, View) and table.schema[name].ragged:
        return _drawn_from(table.parent, name)
    if isinstance(table, Histories):
        return table.source, table.origins[name]
    if isinstance(table, Joined) and table.filling is None:
        return table.other, table.origins[name]
    return table, name


def _row_of(column: Column, place: int) -> int:
    """The row that holds the value at `place` of the flat values."""
    if isinstance(column, Ragged):
        offsets: Int64Array = column.offsets
        return int(offsets.searchsorted(_row_of(column.values, place), side="right")) - 1
    return place // column[0].size if isinstance(column, np.ndarray) else place
