"""The k-core of a log: the most rows among which each key is frequent."""

from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed
from feedline.tables.events import ALL_ENTER, index_events
from feedline.tables.keys import groups_of
from feedline.tables.spilling import Arrays, made_once
from feedline.tables.views import marked
from feedline.tables.writes import by_write, with_writes, writes_of

# Real logs settle within a few sweeps, each far cheaper than listing every group's members.
MOST_SWEEPS = 6


def k_core(table: Table, least: Mapping[str, int]) -> Table:
    if not (isinstance(least, Mapping) and least):
        raise WrongArgument(
            f'k_core needs a count for each column, such as {{"user": 5, "item": 5}}, not {least!r}'
        )
    names = table.known(least)
    counts = [min(whole_number(f'the count for "{n}"', least[n]), table.rows + 1) for n in names]
    found = made_once("k_core", [(table, names)], counts, lambda: _peeled(table, names, counts))
    core = marked(table, found["kept"])
    if core.rows and table.has_grown:
        return with_writes(core, partial(_entering_writes, core, names, counts))
    return core


def _peeled(table: Table, names: tuple[str, ...], least: list[int]) -> Arrays:
    groups, left = _groups_and_sizes(table, names)
    kept = allocate(table.rows, bool)
    kept.fill(True)
    peeling = native.Peeling(groups, left, least, kept)
    if all(peeling.sweep() for _ in range(MOST_SWEEPS)):
        members = [index_events(table, own, None, "k_core", kept) for own in groups]
        peeling.finish([index.starts for index in members], [index.rows for index in members])
    return {"kept": packed(kept)}


def _entering_writes(core: Table, names: tuple[str, ...], least: list[int]) -> Array:
    """The write with which each row entered the core: an append lets old rows of rare keys in.

    The writes are taken away from the last to the first, and the rest is peeled each time.
    """
    writes, kept = writes_of(core), np.ones(core.rows, bool)
    groups, left = _groups_and_sizes(core, names)
    members = [index_events(core, own, None, "k_core") for own in groups]
    entered = [np.zeros(len(sizes), writes.dtype) for sizes in left]
    peeling = native.Peeling(groups, left, least, kept)
    brought = np.split(*by_write(writes))
    for write in range(len(brought) - 1, 0, -1):
        rows = brought[write][kept[brought[write]]]
        kept[rows] = False
        for own, sizes in zip(groups, left, strict=True):
            np.subtract.at(sizes, own[rows], 1)
        peeling.finish([index.starts for index in members], [index.rows for index in members])
        for sizes, count, first in zip(left, least, entered, strict=True):
            gone = sizes < count
            first[gone], sizes[gone] = write, count  # so that no later round visits them again
    return reduce(np.maximum, map(np.take, entered, groups), writes)


def _groups_and_sizes(table: Table, names: tuple[str, ...]) -> tuple[list[Array], list[Array]]:
    groups = [groups_of(table, [name], "k_core") for name in names]
    sizes = [np.zeros(int(own.max(initial=0)) + 1, np.int64) for own in groups]
    for own, counts in zip(groups, sizes, strict=True):
        native.count_groups(own, ALL_ENTER, counts)
    return groups, sizes
