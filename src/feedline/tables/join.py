"""The checks of a join, which are all made before its first batch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Column, ColumnType, Int64Array, Ragged, flat_values, row_count
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed_pieces
from feedline.tables.combined import Beside, with_added
from feedline.tables.flattening import SOURCE_DEPTH, flattened, owner_of
from feedline.tables.history import ListedRows
from feedline.tables.keys import check_comparable
from feedline.tables.lineage import across_join, lineages_of, with_lineage
from feedline.tables.lookup import (
    Joined,
    KeyedRows,
    Matched,
    OtherColumns,
    filling_for,
    shown,
    shown_row,
)
from feedline.tables.matching import Side, matching_rows
from feedline.tables.names import as_argument, check_new_names, checked_prefix, column_names
from feedline.tables.pieces import pieces_of
from feedline.tables.raw_keys import refuse_raw_keys
from feedline.tables.spilling import scratch_for
from feedline.tables.times import check_times
from feedline.tables.untyped import typed_like
from feedline.tables.views import View, filtered, marked


def join(
    table: Table,
    other: Table,
    on: str | Sequence[str],
    key: str | Sequence[str] | None,
    as_of: str | Sequence[str] | None,
    prefix: str,
    missing: str,
) -> Table:
    one_of("missing", missing, ("raise", "drop", "fill"))
    ours, theirs = _sides(table, other, on, key, as_of)
    table, prefix = ours.table, checked_prefix(prefix)
    names = {prefix + n: n for n in other.schema if n not in theirs.keys and n != theirs.time}
    check_new_names(table, names, "join")
    filling = _filling(other, names.values()) if missing == "fill" else None
    columns = OtherColumns(flattened(other, SOURCE_DEPTH), names, filling)
    if len(ours.keys) == 1 and as_of is None:
        table, added = _looked_up(table, ours.keys[0], columns, theirs.keys[0], missing)
    else:
        table, added = _matched(ours, theirs, columns, missing)
    written = {name: _joined_type(added.schema[name], table, ours, theirs) for name in names}
    return with_added(table, added, written)


def _sides(
    table: Table,
    other: Table,
    on: str | Sequence[str],
    key: str | Sequence[str] | None,
    as_of: str | Sequence[str] | None,
) -> tuple[Side, Side]:
    our_keys = column_names(table, on, "on=")
    if key is None and (absent := [name for name in our_keys if name not in other.schema]):
        raise ValueError(
            f"the other data has no column {as_argument(absent[:1])}. Name its key with key=, one "
            f"of: {', '.join(as_argument([name]) for name in other.schema)}."
        )
    their_keys = our_keys if key is None else column_names(other, key, "key=")
    if len(our_keys) != len(their_keys):
        raise WrongArgument(f"on names {len(our_keys)} columns, but key names {len(their_keys)}")
    times = (as_of, as_of) if as_of is None or isinstance(as_of, str) else as_of
    if not isinstance(times, Sequence) or len(times) != 2:
        raise WrongArgument(
            f'as_of must name a time column, or one of each side as in ("time", "valid_from"), not '
            f"{as_of!r}"
        )
    pairs = list(zip(our_keys, their_keys, strict=True))
    if as_of is not None:
        check_times(table, str(times[0]), "as_of=")
        check_times(other, str(times[1]), "as_of=")
        pairs.append((str(times[0]), str(times[1])))
    table = typed_like(table, other, pairs)
    for our_name, their_name in pairs:
        check_comparable(our_name, table.schema[our_name], their_name, other.schema[their_name])
        refuse_raw_keys(table, our_name, other, their_name)
    return Side(table, our_keys, times[0]), Side(other, their_keys, times[1])


def _looked_up(
    table: Table, on: str, other: OtherColumns, key: str, missing: str
) -> tuple[Table, Table]:
    """Our rows, and the other's columns as each batch looks them up by one key."""
    keyed, kind = KeyedRows.of(other.table, key), table.schema[on]
    if missing == "drop" and kind.shape:
        raise ValueError(
            f'missing="drop" needs one key a row, but "{on}" is {kind!r}. Pass missing="fill", or '
            "drop the rows with absent keys before they are gathered into lists."
        )
    if missing == "drop":
        with scratch_for(table):
            present = allocate(table.rows, bool)
        for rows, (keys,) in pieces_of(table, [on], "join"):
            present[rows] = keyed.find(keys, on, kind)[0] >= 0
        table = filtered(table, present)
    if owner_of(table, on).depth > SOURCE_DEPTH:
        table = flattened(table, SOURCE_DEPTH)
    source = owner_of(table, on)
    joined = Joined(source, on, kind, other, key)
    if missing == "raise":
        _refuse_absent(joined)
    elif kind.dtype.kind == "f":  # A real that cannot be looked up is refused now.
        for chunk in source.chunks([on]):
            joined.find(flat_values(chunk[on]))
    # The join also serves the columns beside `on`, so that `on` is gathered once.
    owners = {name: joined if owner_of(table, name) is source else table for name in table.schema}
    served = Beside(owners, table.rows, table.schema)
    served.share_writes(table)
    return served, joined


def _matched(ours: Side, theirs: Side, other: OtherColumns, missing: str) -> tuple[Table, Table]:
    """Our rows, and the other's columns at rows that are found now, by several keys or by time."""
    table, found = ours.table, matching_rows(ours, theirs)
    matches, added = found["rows"], Matched(other, found)
    if missing != "fill" and matches.min(initial=0) < 0:
        if missing == "raise":
            row, when = int(matches.argmin()), " at or before its time" * bool(ours.time)
            raise ValueError(
                f"row {row} of {as_argument(ours.keys)} has {shown_row(table, ours.keys, row)}, "
                f'for which the other data has no row{when}. Pass missing="fill", or '
                'missing="drop" to leave such rows out.'
            )
        present = packed_pieces(table.rows, lambda rows: matches[rows] >= 0)
        return marked(table, present), marked(added, present)
    return table, added


def _joined_type(kind: ColumnType, table: Table, ours: Side, theirs: Side) -> ColumnType:
    """A joined column is made from all that its keys were made from, and from the other's rows."""
    single = not any(table.schema[name].shape for name in ours.keys)
    our_names = dict(zip(theirs.keys, ours.keys, strict=True)) if single else {}
    if ours.time and theirs.time:
        our_names[theirs.time] = ours.time
    carried = (across_join(made, our_names, theirs.time) for made in kind.meaning.lineage)
    kind = replace(kind, meaning=replace(kind.meaning, joined=True))
    return with_lineage(kind, [*lineages_of(table.schema, ours.keys), *carried])


def _filling(other: Table, names: Iterable[str]) -> Chunk:
    filling = {name: filling_for(other.schema[name]) for name in names}
    for name, row in filling.items():
        if row is None:
            raise ValueError(
                f'missing="fill" has no value for "{printable(name)}", which is '
                f"{other.schema[name]!r}. Make it signed or real with with_columns, or leave it "
                "out with select."
            )
    return filling


def _refuse_absent(joined: Joined) -> None:
    on, find = joined.on, joined.find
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
            advice, theirs = "Pass", joined.other.table.schema[joined.key]
            if joined.schema[on].meaning.ids and not theirs.meaning.ids:
                advice = "If that has raw values, transform it with the same pipeline. Else pass"
            raise ValueError(
                f'row {start + _row_of(chunk[on], place)} of "{on}" has {shown(values, place)}, '
                f'which is not in the other data\'s "{joined.key}". {advice} '
                f'missing="fill"{drop}.'
            )
        start += row_count(chunk[on])


def _drawn_from(table: Table, name: str) -> tuple[Table, str]:
    """A column that has every value of this one, and perhaps more."""
    table = owner_of(table, name)
    if isinstance(table, View) and table.schema[name].ragged:
        return _drawn_from(table.parent, name)
    if isinstance(table, ListedRows):
        return table.source, table.source_names[name]
    if isinstance(table, Joined) and table.other.filling is None:
        return table.other.table, table.other.names[name]
    return table, name


def _row_of(column: Column, place: int) -> int:
    """The row that holds the value at `place` of the flat values."""
    if isinstance(column, Ragged):
        offsets: Int64Array = column.offsets
        return int(offsets.searchsorted(_row_of(column.values, place), side="right")) - 1
    return place // column[0].size if isinstance(column, np.ndarray) else place
