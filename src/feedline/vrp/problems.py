"""The rows of a dataset or a batch as checked instances of vehicle routing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from feedline.columns.chunks import Chunk, Schema, chunk_rows, describe_schema, slice_chunk
from feedline.columns.column import Array, Int64Array, Ragged, row_count
from feedline.dataset import Dataset, table_of
from feedline.formats.tsplib.distances import VEHICLE_METRICS, distance_matrix, real_distances
from feedline.layouts.numeric import as_batch, as_rows
from feedline.routing.inputs import (
    EXACT,
    EXPLICIT,
    Instances,
    from_matrix,
    instance_columns,
    instances_in,
)
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

# A dataset, or the columns of a batch.
Rows: TypeAlias = Dataset | Mapping[str, object]

# The columns with an entry for each node, and the entry that stands for no constraint.
BY_NODE = {"demand": np.array(0.0), "window": np.array([0, np.inf]), "service": np.array(0.0)}
BY_ROW = ("capacity", "max_length")
# Squares of distances must not overflow.
LARGEST = 1e150
_OF_A_BATCH = ("points", "distances", "depot", *BY_NODE, *BY_ROW, "routes", "length")
_DEPOT_FIRST = 'The depot comes first in "points", "demand", "window" and "service".'


class Problems(NamedTuple):
    """A run of checked instances, in contiguous float64. What no row has is an empty array."""

    instances: Instances
    demand: Array  # [nodes]
    window: Array  # [nodes, 2]
    service: Array  # [nodes]
    capacity: Array  # [rows]
    max_length: Array  # [rows]

    @property
    def rows(self) -> int:
        return len(self.capacity)

    def row(self, row: int) -> Problems:
        """One of the instances."""
        metric, values, offsets = self.instances
        nodes, own = slice(offsets[row], offsets[row + 1]), slice(row, row + 1)
        return Problems(
            Instances(metric, values[nodes], offsets[row : row + 2] - offsets[row]),
            *(self.demand[nodes], self.window[nodes], self.service[nodes]),
            *(self.capacity[own], self.max_length[own]),
        )

    def distances(self) -> Array:
        """The distances [nodes, nodes] of a run of one instance."""
        metric, values, _ = self.instances
        if metric == EXPLICIT:
            return values
        return real_distances(None if metric == EXACT else metric, values[:, None], values)


def as_table(data: Rows) -> Table:
    """The table of a dataset, or of the columns of a batch that describe its instances."""
    if isinstance(data, Dataset):
        return table_of(data)
    if not isinstance(data, Mapping):
        raise WrongArgument(
            'data must be a Dataset, or a batch such as {"points": ..., "demand": ..., '
            f'"capacity": ...}}, not {type(data).__name__}'
        )
    columns = {name: as_batch(name, data[name]) for name in _OF_A_BATCH if name in data}
    metric = {"metric": data["metric"]} if "metric" in data else {}
    return table_of(Dataset.from_arrays(columns | metric))


def problem_columns(schema: Schema) -> list[str]:
    """The columns that say what a dataset's instances are."""
    if not ({"demand", "capacity"} <= schema.keys() and {"points", "distances"} & schema.keys()):
        raise ValueError(
            'vehicles need the columns "points" or "distances", "demand" and "capacity", but the '
            f"data has {describe_schema(schema)}. For tours of one vehicle, use feedline.tsp."
        )
    if "depot" in schema:
        raise ValueError(f'"depot" must not be a column of its own. {_DEPOT_FIRST}')
    return [*instance_columns(schema), *(name for name in (*BY_NODE, *BY_ROW) if name in schema)]


def problems_of(table: Table) -> Iterator[tuple[int, Problems]]:
    """Yield a table's instances in runs, each with the number of its first row."""
    first_row = 0
    for chunk in table.stream(problem_columns(table.schema)):
        yield from problems_in(chunk, first_row)
        first_row += chunk_rows(chunk)


def problems_in(chunk: Chunk, first_row: int) -> Iterator[tuple[int, Problems]]:
    """Yield a chunk's instances in runs, each with the number of its first row."""
    stop = 0
    for instances in instances_in(chunk, first_row, VEHICLE_METRICS):
        start, stop = stop, stop + len(instances.offsets) - 1
        rows, first = slice_chunk(chunk, start, stop), first_row + start
        if instances.metric == "ATT":  # which the kernel does not know
            instances = from_matrix(distance_matrix("ATT", instances.values), first)
        _check_extent(instances, first)
        columns = [_by_node(name, rows, instances.offsets, first) for name in BY_NODE]
        yield first, Problems(instances, *columns, *(_by_row(name, rows, first) for name in BY_ROW))


def _check_extent(instances: Instances, first_row: int) -> None:
    metric, values, offsets = instances
    if metric == EXACT and np.abs(values).max() > LARGEST:
        row = np.searchsorted(offsets, np.abs(values).max(axis=1).argmax(), "right") - 1
        raise ValueError(f"row {first_row + row}: coordinates must be within {LARGEST:g} of 0")


def _by_node(name: str, chunk: Chunk, offsets: Int64Array, first_row: int) -> Array:
    """A column's entries for all nodes. A row may have no windows or service times."""
    free, nodes = BY_NODE[name], np.diff(offsets)
    given = as_rows(as_batch(name, chunk[name])) if name in chunk else None
    if given is None or (name != "demand" and not given.values.size):
        return np.empty((0, *free.shape))
    absent = (given.lengths == 0) & (name != "demand")
    misshapen = given.values.shape[1:] != free.shape
    for row in np.flatnonzero(((given.lengths != nodes) | misshapen) & ~absent)[:1]:
        wanted, found = [int(nodes[row]), *free.shape], list(given.row(row).shape)
        raise ValueError(
            f'row {first_row + row}: "{name}" must have the shape {wanted}, not {found}. '
            + _DEPOT_FIRST
        )
    values = np.full((offsets[-1], *free.shape), free)
    values[np.repeat(~absent, nodes)] = given.values
    _check_entries(name, Ragged(values, offsets), first_row)
    return values


def _check_entries(name: str, entries: Ragged, first_row: int) -> None:
    values, offsets = entries
    firsts = values[:, 0] if name == "window" else values
    sound, rule = np.isfinite(firsts) & (firsts >= 0), "it must be finite and at least 0"
    if name == "window":
        sound &= firsts <= values[:, 1]
        rule = "it must open at a finite time of at least 0, and close no earlier"
    for entry in np.flatnonzero(~sound)[:1]:
        row = np.searchsorted(offsets, entry, "right") - 1
        raise ValueError(
            f'row {first_row + row}: node {entry - offsets[row]} has the "{name}" '
            f"{values[entry].tolist()}, but {rule}"
        )
    if name == "demand":
        for row in np.flatnonzero(values[offsets[:-1]])[:1]:
            raise ValueError(
                f'row {first_row + row}: "demand" must be 0 at the depot, not '
                f"{values[offsets[row]]:g}. {_DEPOT_FIRST}"
            )


def _by_row(name: str, chunk: Chunk, first_row: int) -> Array:
    if name not in chunk:
        return np.empty(0)
    given = as_rows(as_batch(name, chunk[name]))
    if (given.lengths != 1).any() or given.values.size != row_count(given):
        raise ValueError(f'"{name}" must be one number a row')
    values = np.ascontiguousarray(given.values.reshape(-1), np.float64)
    for row in np.flatnonzero(~(values > 0))[:1]:
        raise ValueError(
            f'row {first_row + row}: "{name}" must be above 0, or inf for no limit, not '
            f"{values[row]:g}"
        )
    return values
