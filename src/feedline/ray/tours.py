"""`feedline.tsp.generate` on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import Any

from feedline.chunks import Chunk, join_chunks
from feedline.ray.mapping import map_on_ray

# A group takes about a tenth of a second, which is too little for a task.
GROUPS_A_TASK = 16


def on_workers(work: Callable[..., Chunk], groups: Iterable[Any]) -> Generator[Chunk, None, None]:
    """An `OrderedMap`. The rows pass through the driver: they are few for the time they take."""
    remaining = iter(groups)
    bundles = iter(lambda: list(islice(remaining, GROUPS_A_TASK)), [])
    return map_on_ray(partial(_joined, work), bundles)


def _joined(work: Callable[..., Chunk], groups: list[Any]) -> Chunk:
    return join_chunks(list(map(work, groups)))
