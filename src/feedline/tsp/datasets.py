"""Datasets of instances with their shortest tours."""

import warnings
from typing import Literal

from feedline.dataset import Dataset, stored, table_of
from feedline.ingest.reading import read
from feedline.routing.drawing import (
    SPLITS,
    Cities,
    DrawnInstances,
    InstanceSettings,
    checked_cities,
    usual_count,
)
from feedline.routing.generation import GeneratedRows, count_unproved
from feedline.routing.kool import KoolPoints
from feedline.routing.labelling import on_threads
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table
from feedline.tsp.auditing import keep_shorter_labels, label_lengths
from feedline.tsp.solver import Budget, TourSolver, solve_rows


def label(
    data: Dataset,
    *,
    threads: int | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
) -> Dataset:
    """Adds each row's shortest tour to a dataset.

    All rows are checked before any is solved. A row keeps a valid "tour" that is shorter than an
    unproved result. Without `effort`, a warning counts the rows that stay unproved.

    Args:
        data: Rows with "points" [cities, 2] or "distances" [cities, cities], which may be ragged,
            and a matrix flat. With TSPLIB's "metric", distances are its whole numbers.
        threads: How many instances are solved at once. By default all cores.
        time_limit: The seconds for each row, as in `solve`.
        effort: The work for each row, without a proof, as in `solve`.

    Returns:
        `data` with "tour" (ragged int64, from 1), "length" (float64) and "proved" added or
        replaced.

    Examples:
        >>> square = Dataset.from_arrays({"points": [[[0, 0], [1, 1], [0, 1], [1, 0]]]})
        >>> label(square)["tour"].row(0).tolist()
        [1, 3, 2, 4]
    """
    table, budget = table_of(data), Budget.checked(time_limit, effort)
    solved = solve_rows(table, threads, budget)
    old = table.schema.get("tour")
    if old and len(old.shape) == 1 and old.dtype.kind in "iu" and not solved["proved"].all():
        keep_shorter_labels(data, label_lengths(table), solved)
    labelled = data.with_columns({name: solved[name] for name in TourSolver.labels})
    warn_of_unproved(table_of(labelled), budget)
    return labelled


def generate(
    count: int,
    cities: Cities,
    *,
    seed: int,
    distribution: str = "uniform",
    threads: int | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
) -> Dataset:
    """Draws random instances and solves them, in memory.

    Points lie in the unit square, and are solved as they are stored. Instance *i* depends only on
    `cities`, `distribution`, `seed` and *i*: not on `count`, the threads or the machine.

    Args:
        count: The number of instances.
        cities: The number of cities, or the fewest and the most, as in `(5, 20)`.
        seed: A whole number that fixes every instance.
        distribution: "uniform"; "gaussian", which is normal around the middle with a deviation of
            1/6; or "clustered", where each of *n* cities is normal around one of *n* // 100 uniform
            centres (at least 3), with a deviation of 1/√*n* (at most 0.07). A point outside the
            square is drawn again.
        threads: How many instances are solved at once. By default all cores.
        time_limit: The seconds for each instance, as in `solve`.
        effort: The work for each instance, without a proof, as in `solve`.

    Returns:
        A dataset of ragged float32 "points" [cities, 2] and the columns that `label` adds.

    Examples:
        >>> generate(3, (5, 10), seed=0)
        Dataset(3 rows; points: float32[*, 2], tour: int64[*], length: float64, proved: bool)
    """
    drawn = InstanceSettings.checked(count, cities, seed, distribution=distribution)
    budget = Budget.checked(time_limit, effort)
    table = GeneratedRows(drawn, TourSolver(budget), on_threads(threads)).in_memory()
    warn_of_unproved(table, budget)
    return Dataset(table)


def instances(count: int, cities: Cities, *, seed: int, distribution: str = "uniform") -> Dataset:
    """Gives the points of `generate` without tours, as for reinforcement learning.

    Rows are drawn when they are read, so a model need never see an instance twice.

    Args:
        count: The number of instances, which costs no memory.
        cities: The number of cities, or the fewest and the most.
        seed: A whole number that fixes every instance.
        distribution: "uniform", "clustered" or "gaussian", as in `generate`.

    Returns:
        A dataset of ragged float32 "points" [cities, 2].

    Examples:
        >>> instances(10**12, 50, seed=0)[-1:]["points"].values.shape
        (50, 2)
    """
    settings = InstanceSettings.checked(count, cities, seed, distribution=distribution)
    return Dataset(DrawnInstances(settings))


def load(
    cities: Cities,
    split: str,
    *,
    count: int | None = None,
    seed: int = 0,
    distribution: str = "uniform",
    threads: int | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
    published: bool | Literal["kool"] = False,
) -> Dataset:
    """Gives a training or test set with its tours, which is solved once and then kept in the cache.

    A run that was interrupted goes on where it was. Each `effort` and `time_limit` has its own
    entry in the cache.

    Args:
        cities: The number of cities, or the fewest and the most.
        split: "train", which is what `generate` gives, or "test", which has a random stream of its
            own. With `published="kool"`, "test" or "valid".
        count: The number of rows: by default 1,000,000 to train and 1,000 to test. Of a published
            set it takes the first rows, and by default all.
        seed: A whole number that fixes every instance that is not published.
        distribution: "uniform", "clustered" or "gaussian", as in `generate`.
        threads: How many instances are solved at once. By default all cores.
        time_limit: The seconds for each instance, as in `solve`.
        effort: The work for each instance, without a proof, as in `solve`.
        published: "kool" gives the 10,000 instances of Kool et al. (2019) in float64, solved here:
            `RandomState(1234).uniform(size=(10000, cities, 2))`, with the seed 4321 for "valid".
            True downloads the Pointer Networks file of Vinyals et al. with its own tours, which
            from 20 cities on come from heuristics; `label` gives the shortest ones.

    Returns:
        A dataset that is mapped from the cache, with the columns of `generate`. A downloaded file
        has only "points" and "tour".

    Examples:
        >>> len(load(5, "test"))
        1000
    """
    if isinstance(published, str):
        drawn: InstanceSettings = KoolPoints.named(
            published, count, checked_cities(cities), seed, split, distribution
        )
    elif published:
        one_of("split", split, SPLITS)
        if distribution != "uniform" or effort is not None or time_limit is not None:
            raise WrongArgument(
                "a published file has its own points and tours. Leave distribution, effort and "
                "time_limit out; label solves its rows again."
            )
        return _published(checked_cities(cities), split, count)
    else:
        drawn = InstanceSettings.checked(
            usual_count(count, split), cities, seed, split, distribution
        )
    budget = Budget.checked(time_limit, effort)
    store = GeneratedRows(drawn, TourSolver(budget), on_threads(threads)).in_cache()
    warn_of_unproved(store, budget)
    return stored(store)


def warn_of_unproved(table: Table, budget: Budget) -> None:
    if budget.effort is None and (unproved := count_unproved(table)):
        warnings.warn(
            f"{unproved:,} of {table.rows:,} tours were not proved shortest {budget.limits}. "
            'data.filter(data["proved"]) leaves them out.',
            stacklevel=3,
        )


def _published(cities: tuple[int, int], split: str, count: int | None) -> Dataset:
    from feedline.sources.published import published_tours

    if count is not None:
        whole_number("count", count)
    path, member = published_tours(cities[0] if cities[0] == cities[1] else cities, split)
    data = read(path, "pointer", member=member, cache=True)
    if count is not None and count > len(data):
        raise ValueError(f"count is {count:,}, but the published file has {len(data):,} rows")
    return data[:count]
