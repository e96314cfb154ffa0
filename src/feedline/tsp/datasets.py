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
    """`data` with the columns `tour` (int64, ragged), `length` (float64) and `proved`.

    Its rows are `points` [cities, 2], `distances` [cities, cities] or TSPLIB instances. Each gets
    the `time_limit` and `effort` of `solve`. `threads` is by default all cores. A row keeps the
    tour that it has if that is shorter than an unproved result.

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
    """`count` labelled instances in memory, their float32 points in the unit square.

    `cities` is a number, or the fewest and the most. `distribution` is "uniform", "clustered" or
    "gaussian". Instance *i* depends only on those two, on `seed` and on *i*. `threads`,
    `time_limit` and `effort` are those of `label`.

    >>> generate(3, (5, 10), seed=0)
    Dataset(3 rows; points: float32[*, 2], tour: int64[*], length: float64, proved: bool)
    """
    drawn = InstanceSettings.checked(count, cities, seed, distribution=distribution)
    budget = Budget.checked(time_limit, effort)
    table = GeneratedRows(drawn, TourSolver(budget), on_threads(threads)).in_memory()
    warn_of_unproved(table, budget)
    return Dataset(table)


def instances(count: int, cities: Cities, *, seed: int, distribution: str = "uniform") -> Dataset:
    """The `points` that `generate` gives for `cities`, `seed` and `distribution`, unlabelled.

    Rows are drawn when they are asked for, so `count` costs no memory.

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
    """The "train" or "test" `split` for `cities` and `seed`, generated once into the cache.

    `count` is 1,000,000 or 1,000 unless given. The training set is what `generate` gives; the
    test set comes from a random stream of its own. `distribution`, `threads`, `time_limit` and
    `effort` are those of `generate`. `published=True` downloads the file of Vinyals et al.
    instead, and gives all its rows or the first `count`. `published="kool"` gives the 10,000
    "test" or "valid" instances of Kool et al. (2019) in float64, or the first `count`, solved here.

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
            f"{unproved:,} of {table.rows:,} tours were not proved shortest in time. "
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
