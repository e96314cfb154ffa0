"""How far a dataset's tours are from the shortest ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Int64Array, slice_column
from feedline.dataset import Dataset, table_of
from feedline.layouts.numeric import as_rows
from feedline.tables.base import Table
from feedline.tsp.inputs import instance_columns, instances_in
from feedline.tsp.lengths import measure, plain_tours
from feedline.tsp.solver import TIME_LIMIT, Budget, groups_of, solve_rows

TOLERANCE = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """An audit compares a dataset's labels with the shortest tours. Arrays have one entry a row.

    `lengths` are the labels' and `gaps` are label / shortest - 1, both NaN for an invalid label.
    `optimal` says that a lower bound meets the label, and `proved` that the shortest tour is known;
    without it a gap may be too small. `relabelled` is the data with the best known tours.
    """

    lengths: Array
    gaps: Array
    optimal: Array
    proved: Array
    relabelled: Dataset

    @property
    def invalid(self) -> Int64Array:
        """The rows whose label does not name each city once."""
        return np.flatnonzero(np.isnan(self.lengths))

    @property
    def optimal_share(self) -> float:
        """The share of all rows, invalid ones included, whose label is optimal."""
        return _or_nan(np.mean, self.optimal)

    @property
    def mean_gap(self) -> float:
        """The mean gap of the valid labels."""
        return _or_nan(np.mean, self.gaps[~np.isnan(self.gaps)])

    @property
    def worst_gap(self) -> float:
        return _or_nan(np.max, self.gaps[~np.isnan(self.gaps)])

    def __repr__(self) -> str:
        return (
            f"Audit({len(self.gaps):,} checked, {len(self.invalid):,} invalid, "
            f"{self.optimal_share:.1%} optimal, mean gap {self.mean_gap:.1%}, "
            f"worst gap {self.worst_gap:.1%}, {np.count_nonzero(~self.proved):,} unproved)"
        )


def audit(data: Dataset, *, threads: int | None = None, time_limit: float = TIME_LIMIT) -> Audit:
    """Solve each row of `data`, and compare its column "tour" with the result.

    Each row may take `time_limit` seconds. `threads` defaults to all cores.

    >>> points = [[0.1, 0.1], [0.4, 0.4], [0.1, 0.4], [0.4, 0.1], [0.25, 0.05]]
    >>> audit(Dataset.from_arrays({"points": [points], "tour": [[1, 2, 3, 4, 5]]}))
    Audit(1 checked, 0 invalid, 0.0% optimal, mean gap 20.4%, worst gap 20.4%, 0 unproved)
    """
    table = table_of(data)
    lengths = label_lengths(table)
    solved = solve_rows(table, threads, Budget.checked(time_limit))
    keep_shorter_labels(data, lengths, solved)
    best, bound = solved["length"], solved["lower_bound"]
    # Whole distances have exact bounds. They get no tolerance, which could hide a gap of 1.
    optimal = lengths <= bound * (1 + TOLERANCE * (solved["proved"] & (bound < best)))
    proved = solved["proved"] | optimal
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.where(optimal, 0, np.maximum(lengths / best - 1, 0))
    relabelled = data.with_columns(tour=solved["tour"], length=best, proved=proved)
    return Audit(lengths, gaps, optimal, proved, relabelled)


def label_lengths(table: Table) -> Array:
    """The length of each row's "tour", and NaN where that is no tour."""
    names = instance_columns(table.schema)
    kind = table.schema.get("tour")
    if kind is None:
        raise ValueError('the data has no column "tour", so there are no labels to check')
    if kind.text or len(kind.shape) != 1:
        raise ValueError(f'each row of "tour" must be a list of cities, not {kind!r}')
    lengths = [np.zeros(0)]
    for chunk, first_row in groups_of(table, [*names, "tour"], lambda cities: 65536):
        tours, row = plain_tours(as_rows(chunk["tour"])), 0
        for instances in instances_in(chunk, first_row):
            count = len(instances.offsets) - 1
            lengths.append(measure(instances, slice_column(tours, row, row + count)))
            row += count
    return np.concatenate(lengths)


def keep_shorter_labels(data: Dataset, lengths: Array, solved: Chunk) -> None:
    """Where nothing is proved, a label of `data` may be the best tour known. Put it in `solved`."""
    for row in np.flatnonzero(~solved["proved"] & (lengths < solved["length"])):
        label = plain_tours(as_rows(data[row : row + 1]["tour"])).values
        solved["tour"].row(row)[:] = _from_city_one(label)
        solved["length"][row] = lengths[row]


def _from_city_one(tour: Array) -> Array:
    tour = np.roll(tour, -tour.argmin())
    return tour if tour[1] < tour[-1] else np.roll(tour[::-1], 1)


def _or_nan(summary: Any, values: Array) -> float:
    return float(summary(values)) if len(values) else float("nan")
