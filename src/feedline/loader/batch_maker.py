"""Turns a position in an epoch into batches."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import Column, ColumnType, Int64Array
from feedline.frameworks.base import Batch
from feedline.layouts.base import (
    BuiltInLayout,
    Columns,
    Outputs,
    assemble,
    assemble_all,
    checked_outputs,
)
from feedline.loader.lazy_columns import UNREAD, LazyColumns
from feedline.loader.transforms import Transform, gathered_columns, transformed
from feedline.order.base import Epoch, EpochOrder
from feedline.order.steps import BatchRows, RankSplit, Steps, make_steps
from feedline.sampling.base import BuiltInTransform, RowSeeds
from feedline.tables.base import Table

# The columns that an order or a tail may add to every batch.
ADDED = {
    "sample_weight": ColumnType(np.dtype(np.float32), ()),
    "valid": ColumnType(np.dtype(bool), ()),
}
BUILT_IN = (str, BuiltInLayout, BuiltInTransform)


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
        # A user's function may be slow, so it gets one batch at a time, and a pass can end between.
        work = [*transforms, *(self._outputs or {}).values()]
        self._all_built_in = all(isinstance(one, BUILT_IN) for one in work)
        # The columns that were read so far. Later batches gather these ahead, in one call.
        self._read = self._names if self._all_built_in else ()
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
        chosen = steps.choose(wanted)
        if not padded and chosen.valid is not None:
            chosen.cuts[-1] = int(chosen.valid.sum())
        names, numbers = self._read, range(len(wanted))
        prepared = partial(self._prepared, steps.epoch, chosen)
        try:
            chunks = self.table.take_batches(chosen.rows[: chosen.cuts[-1]], chosen.cuts, names)
            if self._all_built_in and (self._outputs or self._added or self._transforms):
                chunks = self._assembled(list(map(prepared, numbers, chunks)))
        except Exception:
            chunks = None  # Retry one by one, so that the batches before the bad one arrive.
        if chunks and self._all_built_in:
            yield from chunks
            return
        for number, (start, stop) in enumerate(pairwise(chosen.cuts)):
            chunk = chunks[number] if chunks else self.table.take(chosen.rows[start:stop], names)
            columns = prepared(number, chunk)
            yield assemble(columns, self._outputs) | {key: columns[key] for key in self._added}

    def _prepared(self, epoch: Epoch, chosen: BatchRows, number: int, chunk: Chunk) -> Columns:
        """The columns of the batch `number` among the `chosen`, as the layouts get them."""
        own = slice(chosen.cuts[number], chosen.cuts[number + 1])
        rows, added = chosen.rows[own], {}
        if chosen.weights is not None:
            added["sample_weight"] = chosen.weights[own].copy()
        if chosen.valid is not None:
            added["valid"] = chosen.valid[own].copy()
        columns = self._columns(chunk, rows, added)
        if not self._transforms:
            return columns
        seeds = RowSeeds(epoch, chosen.positions[number], rows)
        return transformed(self._transforms, columns, seeds, self._added)

    def _assembled(self, group: list[Columns]) -> list[Batch]:
        batches = assemble_all(group, self._outputs)
        for key in self._added:
            for batch, columns in zip(batches, group, strict=True):
                batch[key] = columns[key]
        return batches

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
