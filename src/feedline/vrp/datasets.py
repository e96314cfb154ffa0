"""Datasets of instances with short routes."""

from typing import Literal

from feedline.dataset import Dataset, stored, table_of
from feedline.routing.drawing import Cities, DrawnInstances, InstanceSettings, usual_count
from feedline.routing.generation import GeneratedRows
from feedline.routing.kool import KoolPoints
from feedline.routing.labelling import on_threads
from feedline.runtime.errors import WrongArgument
from feedline.vrp.auditing import audit
from feedline.vrp.drawing import KoolVehicles, VehicleSettings, node_range
from feedline.vrp.solver import RouteSolver, solve_rows


def label(data: Dataset, *, effort: float = 1, threads: int | None = None) -> Dataset:
    """Finds short routes for each row of `data` with PyVRP, which the extra `vrp` installs.

    The search counts iterations and not seconds, so a row's routes are the same in every run and on
    any number of threads. They pass `feasible`, but are not known to be optimal. A row keeps the
    feasible routes that it has, unless shorter ones are found. A row that cannot be served, or has
    more than 5,000 customers, is a ValueError before any solving starts.

    Args:
        data: A dataset with "points" or "distances", "demand" and "capacity", and optionally
            "window", "service", "max_length" and "metric".
        effort: The work for each row, in units of 5,000 iterations. It is any real above 0.
        threads: How many rows are solved at once. By default, all cores.

    Returns:
        `data` with the columns "routes" (int64, ragged) and "length" (float64).

    Examples:
        >>> rows = {"points": [[[0, 0], [3, 4], [0, 4]]], "demand": [[0, 5, 6]], "capacity": [10]}
        >>> label(Dataset.from_arrays(rows), effort=0.01)["routes"].row(0).tolist()
        [1, 0, 2]
    """
    table = table_of(data)
    old = table.schema.get("routes")
    if old and len(old.shape) == 1 and old.dtype.kind in "iu":
        return audit(data, effort=effort, threads=threads).relabelled
    return data.with_columns(solve_rows(table, threads, RouteSolver.checked(effort)))


def generate(
    count: int,
    customers: Cities,
    *,
    seed: int,
    capacity: int | None = None,
    distribution: str = "uniform",
    effort: float = 1,
    threads: int | None = None,
) -> Dataset:
    """Draws random instances and labels them, in memory.

    Args:
        count: The number of instances.
        customers: A number, or the fewest and the most, as for `instances`.
        seed: It fixes every instance, as for `instances`.
        capacity: What a vehicle carries, as for `instances`.
        distribution: How points are drawn, as for `instances`.
        effort: The work for each instance, as for `label`.
        threads: How many instances are solved at once. By default, all cores.

    Returns:
        The rows of `instances`, with the "routes" and "length" of `label`.

    Examples:
        >>> list(generate(2, 10, seed=0, effort=0.01).schema)
        ['points', 'demand', 'capacity', 'routes', 'length']
    """
    drawn = settings(count, customers, seed, "train", distribution, capacity)
    rows = GeneratedRows(drawn, RouteSolver.checked(effort), on_threads(threads))
    return Dataset(rows.in_memory())


def instances(
    count: int,
    customers: Cities,
    *,
    seed: int,
    capacity: int | None = None,
    distribution: str = "uniform",
) -> Dataset:
    """Gives random instances without labels, which are drawn when they are read.

    The depot and the customers lie in the unit square, and demands are 1 to 9. Instance *i* depends
    only on `customers`, `seed`, `distribution` and *i*, and is the same on every machine.

    Args:
        count: The number of instances, which costs no memory.
        customers: A number such as 20, or the fewest and the most, such as (10, 50).
        seed: A whole number of at least 0.
        capacity: What a vehicle carries, at least 9. For 10, 20, 50 and 100 customers it is 20, 30,
            40 and 50 unless given. Other sizes and ranges need it.
        distribution: "uniform", "clustered" or "gaussian", as for `tsp.instances`.

    Returns:
        A dataset with "points" (float32 [nodes, 2]), "demand" (int64 [nodes]) and "capacity".

    Examples:
        >>> instances(10**12, 20, seed=0)[-1:]["points"].values.shape
        (21, 2)
    """
    return Dataset(
        DrawnInstances(settings(count, customers, seed, "train", distribution, capacity))
    )


def load(
    customers: Cities,
    split: str,
    *,
    count: int | None = None,
    seed: int = 0,
    capacity: int | None = None,
    distribution: str = "uniform",
    effort: float = 1,
    threads: int | None = None,
    published: Literal["kool", False] = False,
) -> Dataset:
    """Gives a labelled training or test set, which is generated once into the cache.

    After a kill, the same call goes on where it was. Each `count` and `effort` has its own entry.

    Args:
        customers: A number, or the fewest and the most, as for `instances`.
        split: "train", which is what `generate` gives, or "test", which shares no instance with it.
            A published set is "test" or "valid".
        count: The number of instances, each of which takes seconds of a core to label. "train"
            needs it, and "test" has 1,000 unless given. Of a published set, the first ones, or else
            all 10,000.
        seed: It fixes every instance, as for `instances`.
        capacity: What a vehicle carries, as for `instances`.
        distribution: How points are drawn, as for `instances`.
        effort: The work for each instance, as for `label`.
        threads: How many instances are solved at once. By default, all cores.
        published: "kool" for the instances of Kool et al. (2019), with float64 points. They are
            drawn as in their code, from NumPy's seed 1234 or for "valid" 4321, and labelled here.

    Returns:
        The columns of `generate`, mapped from the cache.

    Examples:
        >>> load(20, "test", published="kool", count=2, effort=0.01)["points"].row(0)[0].round(4)
        array([0.1915, 0.6221])
    """
    if published is False:
        if split == "train" and count is None:
            raise WrongArgument(
                "a training set needs count=, since labelling takes seconds of a core for each "
                "instance, and weeks for a million. vrp.instances gives any number without labels."
            )
        drawn = settings(usual_count(count, split), customers, seed, split, distribution, capacity)
    else:
        points = KoolPoints.named(
            published, count, node_range(customers), seed, split, distribution
        )
        drawn = KoolVehicles.of(points, capacity)
    return stored(GeneratedRows(drawn, RouteSolver.checked(effort), on_threads(threads)).in_cache())


def settings(
    count: int, customers: Cities, seed: int, split: str, distribution: str, capacity: int | None
) -> VehicleSettings:
    points = InstanceSettings.checked(count, node_range(customers), seed, split, distribution)
    return VehicleSettings.of(points, capacity)
