"""Splits of a table into parts."""

import math
import warnings
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from feedline._native import order as native
from feedline.columns.column import offsets_from
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import printable
from feedline.tables.base import Table
from feedline.tables.grouped import group_numbers
from feedline.tables.keys import column_names
from feedline.tables.views import Filtered, Sliced, SplitPart

# Keeps a split unrelated to a loader's shuffle with the same seed.
SPLIT_STREAM = int.from_bytes(b"split")


def split(
    table: Table, fractions: Sequence[float], seed: int | None, by: str | None
) -> list[Table]:
    bounds = _bounds(fractions, table.rows)
    key = None if seed is None else native.derive(checked_seed(seed), SPLIT_STREAM)
    groups = () if by is None else column_names(table, by, "by=")
    if key is not None:
        _warn_of_leak(table, groups)
    if groups:
        return _split_groups(table, bounds, key, groups)
    if key is None:
        return [Sliced(table, range(start, stop)) for start, stop in pairwise(bounds)]
    sizes = np.array([stop - start for start, stop in pairwise(bounds)], np.int64)
    return [SplitPart(table, sizes, part, key) for part in range(len(sizes))]


def _warn_of_leak(table: Table, by: tuple[str, ...]) -> None:
    for name, group in table.history_groups.items():
        if by != (group,):
            message = (
                f'a seeded split leaks: "{name}" in one part holds rows of the others. Split by '
                f'time with split_last or split_at, or keep groups whole with by="{group}".'
            )
            warnings.warn(printable(message), stacklevel=4)
            return


def _bounds(fractions: Sequence[float], rows: int) -> list[int]:
    shares = np.asarray(fractions)
    if not (
        shares.ndim == 1
        and shares.dtype.kind in "iuf"
        and (shares >= 0).all()
        and math.isclose(shares.sum(), 1, abs_tol=1e-6)
    ):
        raise ValueError(
            f"fractions must be numbers of at least 0 that add up to 1, such as [0.9, 0.1], "
            f"not {fractions!r}"
        )
    sums = list(accumulate(shares.tolist()))
    return [0, *(round(rows * (share / sums[-1])) for share in sums)]


def _split_groups(
    table: Table, bounds: list[int], key: int | None, by: Sequence[str]
) -> list[Table]:
    """Line the groups up, and give each to the part in which its middle falls."""
    groups = group_numbers(table, by)
    sizes = np.bincount(groups)
    line = np.arange(len(sizes), dtype=np.int64)
    if key is not None:
        native.permute(line, len(line), key)
    edges = offsets_from(sizes[line])
    part_of = np.empty(len(sizes), np.int64)
    part_of[line] = np.searchsorted(2 * np.array(bounds), edges[:-1] + edges[1:], side="right") - 1
    return [Filtered(table, (part_of == part)[groups]) for part in range(len(bounds) - 1)]
