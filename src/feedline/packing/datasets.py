"""Datasets of orders: random ones, and the baseline that a learned policy has to beat."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from feedline._native import packing as native
from feedline._native.order import derive
from feedline.columns.column import Ragged, join_columns, read_only
from feedline.dataset import Dataset, table_of
from feedline.packing.inputs import MOST_ITEMS, many_orders
from feedline.packing.solver import RULES, Packing, areas_by, in_short_runs, pack
from feedline.runtime.arguments import checked_seed, one_of, whole_number
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tables.base import Table

LONGEST_RANDOM_SIDE = 59
# Keeps these orders apart from whatever else is drawn with the same seed.
STREAM = int.from_bytes(b"packing", "big")
ORDERS_A_CALL = 1 << 15


def label(data: Dataset, *, sequence: str = "surface", threads: int | None = None) -> Dataset:
    """Give each order the area that a rule reaches, which a learned policy has to beat.

    Args:
        data: Orders, with the sides of their boxes in the column `items`.
        sequence: The rule, as in `pack`.
        threads: How many threads to use, by default all cores. The result is the same on any.

    Returns:
        `data` with the float64 column `baseline`.

    Examples:
        >>> orders = Dataset.from_arrays({"items": [[[2, 1, 1], [1, 2, 1]], [[1, 2, 3]]]})
        >>> label(orders)["baseline"].tolist()
        [8.0, 11.0]
    """
    rule = one_of("sequence", sequence, RULES)
    runs = _runs(table_of(data), rule)
    baseline, done = np.empty(len(data)), 0
    parts = map_in_order(partial(areas_by, rule), runs, thread_count(threads))
    with closing(parts), progress("packing", len(data)) as advance:
        for areas in parts:
            baseline[done : done + len(areas)] = areas
            done += len(areas)
            advance(len(areas))
    return data.with_columns(baseline=read_only(baseline))


def packings(
    data: Dataset, rule: str, threads: int | None, first_row: int = 0
) -> Generator[Packing, None, None]:
    """Yield the packing of each order in turn. Errors count rows from `first_row`."""

    def pack_run(run: Ragged) -> list[Packing]:
        return [pack(run.row(row), sequence=rule) for row in range(len(run.lengths))]

    runs = _runs(table_of(data), rule, first_row)
    for packed in map_in_order(pack_run, runs, thread_count(threads)):
        yield from packed


def _runs(table: Table, rule: str, first_row: int = 0) -> Iterator[Ragged]:
    for chunk in table.chunks(["items"]):
        orders = many_orders(chunk["items"], first_row)
        first_row += len(orders.lengths)
        yield from in_short_runs(orders, rule)


def generate(
    count: int, items: int | tuple[int, int], *, seed: int, threads: int | None = None
) -> Dataset:
    """Make random orders, whose boxes have whole sides from 1 to 59.

    Args:
        count: The number of orders.
        items: The number of boxes in an order, or `(fewest, most)`.
        seed: Picks the orders. Order *i* depends only on `items`, the seed and *i*.
        threads: How many threads to use, by default all cores. The result is the same on any.

    Returns:
        A Dataset of `order`, ragged `items` [*, 3], and the `baseline` of `label`'s default rule.

    Examples:
        >>> generate(100, (4, 10), seed=0)
        Dataset(100 rows; order: int64, items: float32[*, 3], baseline: float64)
    """
    count = whole_number("count", count)
    fewest, most = items if isinstance(items, tuple | list) and len(items) == 2 else (items, items)
    fewest = whole_number("items", fewest, least=1, most=MOST_ITEMS)
    most = whole_number("the most items", most, least=fewest, most=MOST_ITEMS)
    key = derive(checked_seed(seed), STREAM)
    parts = []
    for start in range(0, max(count, 1), ORDERS_A_CALL):
        stop = min(start + ORDERS_A_CALL, count)
        sides, lengths = native.random_orders(key, start, stop, fewest, most, LONGEST_RANDOM_SIDE)
        parts.append(Ragged.from_lengths(sides.reshape(-1, 3), lengths))
    columns = {"order": np.arange(count, dtype=np.int64), "items": read_only(join_columns(parts))}
    return label(Dataset.from_arrays(columns), threads=threads)
