"""How far a dataset's tours are from the shortest ones."""

from dataclasses import dataclass

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array
from feedline.dataset import Dataset, table_of
from feedline.layouts.numeric import as_rows
from feedline.routing.audits import LabelGaps
from feedline.routing.gaps import gaps_of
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

    Args:
        lengths: The length of each label, or NaN for an invalid one.
        gaps: Each label's length over the shortest, minus 1, or NaN for an invalid one.
        optimal: Whether a lower bound meets the label: exactly for whole distances, and else within
            a relative 1e-9. For float32 data it is 1.2e-7, since rounding breaks ties.
        proved: Whether the row's shortest tour is known. If not, its gap may be larger.
        relabelled: The data with the best known "tour", its "length" and "proved".

    Examples:
        >>> matrix = [[0, 1, 2], [2, 0, 1], [1, 2, 0]]
        >>> found = audit(Dataset.from_arrays({"distances": [matrix], "tour": [[1, 3, 2]]}))
        >>> found.gaps.tolist(), found.relabelled["tour"].row(0).tolist()
        ([1.0], [1, 2, 3])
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
    """Solves each row, and compares its label with the shortest tour.

    An invalid label is counted and is no error, so this also checks a model's tours.

    Args:
        data: Rows as for `label`, with a column "tour" whose cities count from 1.
        threads: How many instances are solved at once. By default all cores.
        time_limit: The seconds for each row.

    Returns:
        The `Audit`.

    Examples:
        >>> points = [[0.1, 0.1], [0.4, 0.4], [0.1, 0.4], [0.4, 0.1], [0.25, 0.05]]
        >>> audit(Dataset.from_arrays({"points": [points], "tour": [[1, 2, 3, 4, 5]]}))
        Audit(1 checked, 0 invalid, 0.0% optimal, mean gap 20.4%, worst gap 20.4%, 0 unproved)
    """
    schema = table_of(data).schema
    narrow = any(schema[name].dtype == np.float32 for name in instance_columns(schema))
    return audit_within(FLOAT32_TOLERANCE if narrow else TOLERANCE, data, threads, time_limit)


def audit_within(tolerance: float, data: Dataset, threads: int | None, time_limit: float) -> Audit:
    """Audit `data`, where a label of real distances is optimal up to a relative `tolerance`."""
    table = table_of(data)
    lengths = label_lengths(table)
    solved = solve_rows(table, threads, Budget.checked(time_limit))
    keep_shorter_labels(data, lengths, solved)
    best, bound = solved["length"], solved["lower_bound"]
    # Whole distances have exact bounds. They get no tolerance, which could hide a gap of 1.
    optimal = lengths <= bound * (1 + tolerance * (solved["proved"] & (bound < best)))
    proved = solved["proved"] | optimal
    gaps = np.where(optimal, 0, np.maximum(gaps_of(lengths, best), 0))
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
