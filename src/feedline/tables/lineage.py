"""How a column's lineage follows it through reordering, grouping, joins and further histories."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from feedline._native import views as native
from feedline.columns.chunks import Schema, with_meanings
from feedline.columns.column import ColumnType, Int64Array
from feedline.columns.meaning import Lineage
from feedline.tables.base import Table
from feedline.tables.keys import groups_of


def lineages_of(schema: Schema, names: Iterable[str] | None = None) -> dict[Lineage, str]:
    """Each lineage of the columns `names`, or of all, with a column that has it."""
    found: dict[Lineage, str] = {}
    for name in schema if names is None else names:
        for lineage in schema[name].meaning.lineage:
            found.setdefault(lineage, name)
    return found


def with_lineage(kind: ColumnType, lineage: Iterable[Lineage]) -> ColumnType:
    return replace(kind, meaning=replace(kind.meaning, lineage=tuple(dict.fromkeys(lineage))))


def lost_column(lineage: Lineage, schema: Schema) -> str | None:
    """The group or time column of `lineage` that was replaced or is gone, if there is one."""
    return lineage.lost or next((name for name in lineage.columns if name not in schema), None)


def reordered(schema: Schema, keeps_order: Callable[[Lineage], bool] = lambda _: False) -> Schema:
    """`schema` after the rows changed places. Only lineages without a time depend on that."""
    lost = {
        lineage: replace(lineage, in_order=False)
        for lineage in lineages_of(schema)
        if lineage.time is None and lineage.in_order and not keeps_order(lineage)
    }
    return _changed(schema, lambda lineage: lost.get(lineage, lineage)) if lost else schema


def after_take(table: Table, rows: Int64Array) -> Schema:
    """The schema of the `rows` of `table`, which may keep the order within each group."""

    def keeps_order(lineage: Lineage) -> bool:
        if lost_column(lineage, table.schema):
            return False
        return native.first_fall(groups_of(table, lineage.by, "take")[rows], rows) < 0

    return reordered(table.schema, keeps_order)


def after_grouping(schema: Schema, keys: Sequence[str]) -> Schema:
    """`schema` once rows of equal `keys` are one row, and the other columns list its members."""

    def grouped(lineage: Lineage) -> Lineage | None:
        if lost_column(lineage, schema):
            return lineage
        if set(keys) <= set(lineage.by):  # Each group lies within one row, which no split parts.
            return None
        return whole_groups(name for name in lineage.by if name in keys)

    linked = {
        name: replace(kind.meaning, linked=True)
        for name, kind in schema.items()
        if name not in keys and None in map(grouped, kind.meaning.lineage)
    }
    return _changed(with_meanings(schema, linked), grouped)


def whole_groups(by: Iterable[str]) -> Lineage:
    """The lineage of a column that may be made from any row of the group, earlier or later."""
    return Lineage(tuple(by), in_order=False)


def built_on(own: Lineage, schema: Schema, names: Iterable[str]) -> tuple[Lineage, ...]:
    """The lineage of a column that is made as `own` says from the columns `names`.

    Those may have been made from other rows in turn, which share only the common keys.
    """

    def chained(earlier: Lineage) -> Lineage:
        by = tuple(name for name in own.by if name in earlier.by)
        if earlier.time != own.time:
            return replace(whole_groups(by), lost=earlier.lost)
        return replace(earlier, by=by)

    return tuple(dict.fromkeys([own, *map(chained, lineages_of(schema, names))]))


def across_join(lineage: Lineage, names: dict[str, str], as_of: str | None) -> Lineage:
    """The lineage of a joined column.

    `names` has our name for each key of the other side, and for its time column `as_of`.
    """
    if lineage.lost:
        return whole_groups([])
    by = tuple(names[name] for name in lineage.by if name in names)
    return Lineage(by, names[as_of]) if as_of and lineage.time == as_of else whole_groups(by)


def _changed(schema: Schema, change: Callable[[Lineage], Lineage | None]) -> Schema:
    return {
        name: with_lineage(kind, filter(None, map(change, kind.meaning.lineage)))
        for name, kind in schema.items()
    }
