"""Long chains of views made short, so that a loop may derive views from views for ever."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feedline.columns.column import Int64Array, offsets_from
from feedline.columns.meaning import PLAIN
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Beside, Stacked
from feedline.tables.lookup import Joined
from feedline.tables.views import Listed, View
from feedline.tables.writes import copy_writes

# Python's stack holds about three times as many tables while they are pickled.
MOST_DEPTH = 48
# What groups, histories and joins are built on stays below this, since they cannot be flattened.
SOURCE_DEPTH = 24
# Only a chain of those very tables makes one deeper than this. Its columns are then copied.
LEAF_DEPTH = 32


def flattened(table: Table, most_depth: int = MOST_DEPTH) -> Table:
    """`table`, or if it is deeper, its rows as one index into the tables at the chain's end."""
    if table.depth <= most_depth:
        return table
    owners: dict[str, Table] = dict.fromkeys(table.schema, table)
    for names in _alike(table):
        owners |= dict.fromkeys(names, _indexed(table, names))
    flat = Beside(owners, table.rows, table.schema)
    copy_writes(table, flat)
    return flat


def shallow_source(table: Table, names: Sequence[str]) -> Table:
    """The columns `names`, fit to build on."""
    owners = {name: owner_of(table, name) for name in names}
    schema = {name: table.schema[name] for name in names}
    return flattened(Beside(owners, table.rows, schema), SOURCE_DEPTH)


def owner_of(table: Table, name: str) -> Table:
    """The table with the same rows that makes the column, and does not just pass it on."""
    if isinstance(table, Beside):
        return owner_of(table.owners[name], name)
    if isinstance(table, Joined) and name not in table.other.names:
        return owner_of(table.source, name)
    return table


def below(table: Table) -> list[Table]:
    """The tables whose rows `table` chooses from."""
    if isinstance(table, View):
        return [table.parent]
    return table.parts if type(table) is Stacked else []


def leaves_of(table: Table, name: str) -> set[Table]:
    """The tables that hold the column `name`, below all views and concats."""
    seen, waiting = set(), [table]
    while waiting:
        if (step := owner_of(waiting.pop(), name)) not in seen:
            seen.add(step)
            waiting += step.segments or below(step)
    return {step for step in seen if not (step.segments or below(step))}


def _alike(table: Table) -> list[list[str]]:
    """The columns, grouped where they take the same way through the chain."""
    ways: dict[tuple[Table, ...], list[str]] = {}
    for name in table.schema:
        way, seen, waiting = [], {table}, [table]
        while waiting:
            way.append(owner := owner_of(waiting.pop(), name))
            waiting += [lower for lower in below(owner) if lower not in seen]
            seen.update(below(owner))
        ways.setdefault(tuple(way), []).append(name)
    return list(ways.values())


def _indexed(table: Table, names: Sequence[str]) -> Table:
    everything = np.arange(table.rows, dtype=np.int64)
    index = np.empty_like(everything)
    places: dict[Table, list[Int64Array]] = {}
    # Each entry is a table, some of its rows, and where they stand in `table`.
    waiting = [(table, everything, everything)] * bool(table.rows)
    while waiting:
        step, rows, at = waiting.pop()
        step = owner_of(step, names[0])
        if isinstance(step, View):
            waiting.append((step.parent, step.locate(rows), at))
        elif type(step) is Stacked:
            waiting += [(part, own, at[chosen]) for part, own, chosen in step.by_part(rows)]
        else:
            index[at] = rows
            places.setdefault(step, []).append(at)
    if not places or any(leaf.depth > LEAF_DEPTH for leaf in places):
        return Chunked([table.take(everything, names)])
    for start, parts in zip(offsets_from([t.rows for t in places]), places.values(), strict=False):
        index[np.concatenate(parts)] += start
    plain = {name: replace(table.schema[name], meaning=PLAIN) for name in names}
    leaves = [Beside(dict.fromkeys(names, leaf), leaf.rows, plain) for leaf in places]
    return Listed(leaves[0] if len(leaves) == 1 else Stacked(leaves), index)
