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
    """Make the rows of `feedline.tsp.generate` on the cluster of `ray.init`.

    The rows return to the driver, so the nodes need share nothing.

    Args:
        count: The number of instances.
        cities: The number of cities, or the fewest and the most.
        seed: A whole number that fixes every instance.
        distribution: "uniform", "gaussian" or "clustered".
        dest: A store to write to. The same call again then goes on after a kill, and does nothing
            once the store is complete.
        overwrite: True replaces a store of other instances.
        time_limit: The seconds for each instance, as in `feedline.tsp.solve`.
        effort: The work for each instance, without a proof, as in `feedline.tsp.solve`.

    Returns:
        The labelled instances, in memory or mapped from `dest`.

    Examples:
        >>> tours = generate(100_000, 50, seed=1, dest="tours")  # doctest: +SKIP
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
