"""Routes of vehicles, which are one list of customers with 0 for each return to the depot."""

import numpy as np

from feedline.columns.column import Array, Int64Array, Ragged
from feedline.layouts.numeric import keep_entries


def plain_routes(given: Ragged) -> Ragged:
    """Routes as int64, with one 0 between each two and none at the ends."""
    routes = Ragged(given.values.astype(np.int64), given.offsets)
    routes = keep_entries(routes, (routes.values != 0) | (_beside(routes, -1) != 0))
    return keep_entries(routes, (routes.values != 0) | (_beside(routes, 1) != 0))


def on_routes(edges: Int64Array, routes: Ragged, depots: Int64Array) -> Array:
    """Whether valid `routes` take each of `edges` [2, edges] in either direction.

    The edges count nodes through the whole batch. `depots` has each row's first node, and the end.
    """
    routes = plain_routes(routes)
    depot, visits = np.repeat(depots[:-1], routes.lengths), routes.values != 0
    found = np.zeros(edges.shape[1], bool)
    for step in -1, 1:
        neighbour = np.full(depots[-1], -1)
        neighbour[(depot + routes.values)[visits]] = (depot + _beside(routes, step))[visits]
        found |= (neighbour[edges] == edges[::-1]).any(axis=0)
    return found


def _beside(routes: Ragged, step: int) -> Int64Array:
    """The node before (-1) or after (1) each entry, which is the depot at a row's end."""
    nodes = np.roll(routes.values, -step)
    ends = routes.offsets[1:] - 1 if step == 1 else routes.offsets[:-1]
    nodes[ends[routes.lengths > 0]] = 0
    return nodes
