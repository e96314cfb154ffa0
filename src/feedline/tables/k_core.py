"""The k-core of a log: the most rows among which each key is frequent."""

from collections.abc import Mapping

import numpy as np

from feedline._native import views as native
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed
from feedline.tables.events import ALL_ENTER, index_events
from feedline.tables.keys import groups_of
from feedline.tables.spilling import Arrays, made_once
from feedline.tables.views import marked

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
    return marked(table, found["kept"])


def _peeled(table: Table, names: tuple[str, ...], least: list[int]) -> Arrays:
    groups = [groups_of(table, [name], "k_core") for name in names]
    left = [np.zeros(int(own.max(initial=0)) + 1, np.int64) for own in groups]
    for own, sizes in zip(groups, left, strict=True):
        native.count_groups(own, ALL_ENTER, sizes)
    kept = allocate(table.rows, bool)
    kept.fill(True)
    peeling = native.Peeling(groups, left, least, kept)
    if all(peeling.sweep() for _ in range(MOST_SWEEPS)):
        members = [index_events(table, own, None, "k_core", kept) for own in groups]
        peeling.finish([index.starts for index in members], [index.rows for index in members])
    return {"kept": packed(kept)}
