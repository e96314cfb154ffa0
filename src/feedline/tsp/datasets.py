"""Datasets of instances with their shortest tours."""

from feedline.dataset import Dataset, stored, table_of
from feedline.ingest.reading import read
from feedline.runtime.arguments import one_of, whole_number
from feedline.store.cache import cached_store, entry_path
from feedline.tsp.drawing import SPLITS, DrawnInstances, InstanceSettings, checked_cities
from feedline.tsp.generation import (
    LABELS,
    GeneratedTours,
    TourSettings,
    warn_of_unproved,
)
from feedline.tsp.solver import TIME_LIMIT, on_threads, solve_rows

USUAL_COUNTS = {"train": 1_000_000, "test": 1_000}


def label(data: Dataset, *, threads: int | None = None, time_limit: float = TIME_LIMIT) -> Dataset:
    """`data` with the columns `tour` (int64, ragged), `length` (float64) and `proved`.

    Its rows are `points` [cities, 2], `distances` [cities, cities] or TSPLIB instances. Each may
    take `time_limit` seconds. `threads` is by default all cores.

    >>> square = Dataset.from_arrays({"points": [[[0, 0], [1, 1], [0, 1], [1, 0]]]})
    >>> label(square)["tour"].row(0).tolist()
    [1, 3, 2, 4]
    """
    solved = solve_rows(table_of(data), threads, time_limit)
    labelled = data.with_columns({name: solved[name] for name in LABELS})
    warn_of_unproved(table_of(labelled))
    return labelled


def generate(
    count: int, cities: int | tuple[int, int], *, seed: int, threads: int | None = None
) -> Dataset:
    """`count` labelled instances in memory, their float32 points uniform in the unit square.

    `cities` is a number, or the fewest and the most. Instance *i* depends on nothing but
    `cities`, `seed` and *i*. `threads` is by default all cores.

    >>> generate(3, (5, 10), seed=0)
    Dataset(3 rows; points: float32[*, 2], tour: int64[*], length: float64, proved: bool)
    """
    settings = TourSettings.checked(count, cities, seed)
    table = GeneratedTours(settings, on_threads(threads)).in_memory()
    warn_of_unproved(table)
    return Dataset(table)


def instances(
    count: int, cities: int | tuple[int, int], *, seed: int, distribution: str = "uniform"
) -> Dataset:
    """The `points` that `generate` gives for `cities`, `seed` and `distribution`, unlabelled.

    Rows are drawn when they are asked for, so `count` costs no memory.

    >>> instances(10**12, 50, seed=0)[-1:]["points"].values.shape
    (50, 2)
    """
    settings = InstanceSettings.checked(count, cities, seed, distribution=distribution)
    return Dataset(DrawnInstances(settings))


def load(
    cities: int | tuple[int, int],
    split: str,
    *,
    count: int | None = None,
    seed: int = 0,
    published: bool = False,
) -> Dataset:
    """The "train" or "test" `split` for `cities` and `seed`, generated once into the cache.

    `count` is 1,000,000 or 1,000 unless given. The training set is what `generate` gives; the
    test set comes from a random stream of its own. `published=True` downloads the file of
    Vinyals et al. instead, and gives all its rows or the first `count`.

    >>> len(load(5, "test"))
    1000
    """
    one_of("split", split, SPLITS)
    if published:
        return _published(checked_cities(cities), split, count)
    settings = TourSettings.checked(
        USUAL_COUNTS[split] if count is None else count, cities, seed, split
    )
    tours = GeneratedTours(settings, on_threads(None))
    label = f"tsp_{settings.fewest}_{settings.most}_{split}"
    store = cached_store(entry_path(label, tours.origin()), tours)
    warn_of_unproved(store)
    return stored(store)


def _published(cities: tuple[int, int], split: str, count: int | None) -> Dataset:
    from feedline.sources.published import published_tours

    if count is not None:
        whole_number("count", count)
    path, member = published_tours(cities[0] if cities[0] == cities[1] else cities, split)
    data = read(path, "pointer", member=member, cache=True)
    if count is not None and count > len(data):
        raise ValueError(f"count is {count:,}, but the published file has {len(data):,} rows")
    return data[:count]
