"""How far a dataset's tours are from the shortest ones."""

from dataclasses import dataclass

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array
from feedline.dataset import Dataset, table_of
from feedline.layouts.numeric import as_rows
from feedline.routing.audits import LabelGaps
from feedline.routing.inputs import instance_columns, instances_of
from feedline.routing.tours import plain_tours
from feedline.tables.base import Table
from feedline.tsp.lengths import measure_rows
from feedline.tsp.solver import TIME_LIMIT, Budget, solve_rows

TOLERANCE = 1e-9
# Rounding a file's numbers to float32 parts tours that were equally long by up to so much.
FLOAT32_TOLERANCE = 2.0**-23


@dataclass(frozen=True, repr=False, eq=False)
class Audit(LabelGaps):
    """An audit compares a dataset's labels with the shortest tours. Arrays have one entry a row.

    `lengths` are those of the labels and `gaps` is label / shortest - 1; NaN for an invalid label.
    `optimal` says that a lower bound meets the label, and `proved` that the shortest tour is known;
    without it a gap may be too small. `relabelled` is the data with the best known tours.
    """

    optimal: Array
    proved: Array
    relabelled: Dataset

    @property
    def optimal_share(self) -> float:
        """The share of all rows, invalid ones included, whose label is optimal."""
        return float(self.optimal.mean()) if len(self.optimal) else np.nan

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
    narrow = any(table.schema[name].dtype == np.float32 for name in instance_columns(table.schema))
    tolerance = FLOAT32_TOLERANCE if narrow else TOLERANCE
    # Whole distances have exact bounds. They get no tolerance, which could hide a gap of 1.
    optimal = lengths <= bound * (1 + tolerance * (solved["proved"] & (bound < best)))
    proved = solved["proved"] | optimal
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.where(optimal, 0, np.maximum(lengths / best - 1, 0))
    relabelled = data.with_columns(tour=solved["tour"], length=best, proved=proved)
    return Audit(lengths, gaps, optimal, proved, relabelled)


def label_lengths(table: Table) -> Array:
    """The length of each row's "tour", or NaN for an invalid one."""
    kind = table.schema.get("tour")
    if kind is None:
        instance_columns(table.schema)
        raise ValueError('the data has no column "tour", so there are no labels to check')
    if kind.text or len(kind.shape) != 1 or kind.dtype.kind not in "iu":
        raise ValueError(f'each row of "tour" must be a list of whole numbers, not {kind!r}')
    return measure_rows(table, [plain_tours(as_rows(table.column("tour")))])[0][:, 0]


def keep_shorter_labels(data: Dataset, lengths: Array, solved: Chunk) -> None:
    """Replace each unproved tour of `solved` by the label in `data`, if the label is shorter."""
    for row in np.flatnonzero(~solved["proved"] & (lengths < solved["length"])):
        one = data[row : row + 1]
        label = plain_tours(as_rows(one["tour"])).values
        label = np.roll(label, -label.argmin())
        [(_, _, instance)] = instances_of(table_of(one))
        as_given = instance.directed or label[1] < label[-1]
        solved["tour"].row(row)[:] = label if as_given else np.roll(label[::-1], 1)
        solved["length"][row] = lengths[row]
