"""Turns a position in an epoch into batches."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import Column, ColumnType, Int64Array
from feedline.frameworks.base import Batch
from feedline.layouts.base import Columns, Outputs, assemble, checked_outputs
from feedline.loader.lazy_columns import UNREAD, LazyColumns
from feedline.loader.transforms import Transform, gathered_columns, transformed
from feedline.order.base import Epoch, EpochOrder
from feedline.order.steps import RankSplit, Steps, make_steps
from feedline.sampling.base import RowSeeds
from feedline.tables.base import Table

# The columns that an order or a tail may add to every batch.
ADDED = {
    "sample_weight": ColumnType(np.dtype(np.float32), ()),
    "valid": ColumnType(np.dtype(bool), ()),
}


class Position(NamedTuple):
    """A point in training, from which a loader can resume."""

    seed: int
    epoch: int
    # The rows delivered on all ranks together, or the batches if a budget sizes them.
    units: int
    # The global batch size at the start of this epoch.
    global_batch: int


class BatchMaker:
    """Takes, transforms and lays out the rows of any step. It is pure and thread-safe."""

    def __init__(
        self,
        table: Table,
        order: EpochOrder,
        split: RankSplit,
        transforms: list[Transform],
        outputs: Outputs | None,
    ) -> None:
        self.table = table
        self.order = order
        self.split = split
        self._transforms = transforms
        self._outputs = checked_outputs(outputs)
        self._added = ["sample_weight"] * order.weighted + ["valid"] * (split.tail == "pad")
        schema = {key: ADDED[key] for key in self._added} | dict(table.schema)
        needed = gathered_columns(self._transforms, outputs, schema)
        self._names = tuple(name for name in table.schema if name in needed)
        # The columns that were read so far. Later batches gather these ahead, in one call.
        self._read = () if transforms or outputs else self._names
        for key in self._added:
            if key in self._names or (self._outputs or {}).get(key, key) != key:
                cause = 'tail="pad"' if key == "valid" else "this order"
                raise ValueError(
                    f'{cause} adds "{key}" to every batch, but a column or an output has that '
                    "name. Give it another, or leave it out with select."
                )

    def start_of(self, seed: int, epoch: int) -> Position:
        return Position(seed, epoch, 0, self.split.global_batch)

    def steps(self, start: Position) -> Steps:
        """The steps from `start` to the end of its epoch."""
        key = native.derive(start.seed, start.epoch)
        epoch = Epoch(key, start.global_batch, start.seed, start.epoch)
        return make_steps(self.order, self.split, epoch, start.units)

    def batch(self, start: Position, step: int, padded: bool = True) -> Batch:
        return next(self.batches(self.steps(start), range(step, step + 1), padded))

    def batches(self, steps: Steps, wanted: range, padded: bool = True) -> Iterator[Batch]:
        """Yield the NumPy batches of the `wanted` steps, whose rows are gathered in one call.

        Unless `padded`, the last batch lacks the rows that `tail="pad"` filled in.
        """
        rows, cuts, positions, weights, valid = steps.choose(wanted)
        if not padded and valid is not None:
            cuts[-1] = int(valid.sum())
        names = self._read
        try:
            chunks = self.table.take_batches(rows[: cuts[-1]], cuts, names)
        except Exception:
            chunks = None  # Retry one by one, so that the batches before the bad one arrive.
        if chunks and not (self._outputs or self._added or self._transforms):
            yield from chunks
            return
        for number, (start, stop) in enumerate(pairwise(cuts)):
            own_rows = rows[start:stop]
            chunk = chunks[number] if chunks else self.table.take(own_rows, names)
            if not (self._added or self._transforms):
                yield assemble(self._columns(chunk, own_rows, {}), self._outputs)
                continue
            added = {
                key: whole[start:stop].copy()
                for key, whole in (("sample_weight", weights), ("valid", valid))
                if whole is not None
            }
            columns = self._columns(chunk, own_rows, added)
            if self._transforms:
                seeds = RowSeeds(steps.epoch, positions[number], own_rows)
                columns = transformed(self._transforms, columns, seeds, self._added)
            yield assemble(columns, self._outputs) | {key: columns[key] for key in added}

    def _columns(self, chunk: Chunk, rows: Int64Array, added: Chunk) -> Columns:
        """The gathered `chunk`, and any other column of these `rows` as soon as it is read."""
        if len(chunk) == len(self._names):
            return Columns(chunk | added if added else chunk, rows, added.get("valid"))

        @cache
        def gather(name: str) -> Column:
            self._read = tuple(each for each in self._names if each in (name, *self._read))
            return self.table.take(rows, [name])[name]

        entries = dict.fromkeys(self._names, UNREAD) | chunk | added
        return LazyColumns(entries, rows, added.get("valid"), gather, self.table.schema)
