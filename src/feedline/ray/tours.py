"""Labelling on a cluster. The rows are few for their time, and pass the driver."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import islice

from feedline.columns.chunks import Chunk, join_chunks
from feedline.dataset import Dataset, stored, table_of
from feedline.ray.mapping import map_on_ray
from feedline.routing.drawing import InstanceSettings
from feedline.routing.generation import GeneratedRows
from feedline.runtime.errors import WrongArgument
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location
from feedline.tsp.datasets import warn_of_unproved
from feedline.tsp.solver import Budget, TourSolver

# A group of small instances takes about a tenth of a second, which is too little for a task.
MOST_GROUPS_A_TASK = 16


def generate(
    count: int,
    cities: int | tuple[int, int],
    *,
    seed: int,
    distribution: str = "uniform",
    dest: Location | None = None,
    overwrite: bool = False,
    time_limit: float | None = None,
    effort: float | None = None,
) -> Dataset:
    """The rows of `feedline.tsp.generate`, solved on the cluster of `ray.init`.

    `count`, `cities`, `seed`, `distribution`, `time_limit` and `effort` are that function's.
    The rows are in memory, or in the store `dest`, which only the driver need reach. The same
    call again goes on after a kill, and does nothing once that store is complete. `overwrite`
    replaces a store of other instances.
    """
    drawn = InstanceSettings.checked(count, cities, seed, distribution=distribution)
    budget = Budget.checked(time_limit, effort)
    tours = GeneratedRows(drawn, TourSolver(budget), on_workers)
    if dest is not None:
        data = stored(build_store(tours, dest, if_exists_from(overwrite, False), reuse=True).store)
    elif overwrite:
        raise WrongArgument("overwrite is for a store. Pass its folder as dest.")
    else:
        data = Dataset(tours.in_memory())
    warn_of_unproved(table_of(data), budget)
    return data


def on_workers(work: Callable[..., Chunk], groups: Iterable[range]) -> Generator[Chunk, None, None]:
    """An `OrderedMap` for groups of instances."""
    return map_on_ray(partial(_joined, work), _bundled(iter(groups)))


def _bundled(groups: Iterator[range]) -> Iterator[list[range]]:
    """Groups are short where instances are large, and those are better spread out."""
    for first in groups:
        yield [first, *islice(groups, min(len(first), MOST_GROUPS_A_TASK) - 1)]


def _joined(work: Callable[..., Chunk], groups: list[range]) -> Chunk:
    return join_chunks(list(map(work, groups)))
