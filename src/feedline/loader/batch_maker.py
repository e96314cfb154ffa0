"""Turns a position in an epoch into batches."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import ColumnType, Ragged, row_count
from feedline.frameworks.base import Batch
from feedline.layouts.base import Columns, Outputs, assemble, checked_outputs, needed_columns
from feedline.order.base import Epoch, EpochOrder
from feedline.order.steps import RankSplit, Steps, make_steps
from feedline.tables.base import Table

Transform: TypeAlias = Callable[[Columns, "np.random.Generator"], Mapping[str, Any] | None]

TRANSFORM_STREAM = int.from_bytes(b"rng")
# The columns that an order or a tail may add to every batch.
ADDED = {
    "sample_weight": ColumnType(np.dtype(np.float32), ()),
    "valid": ColumnType(np.dtype(bool), ()),
}


class Position(NamedTuple):
    """A point in training, from which a loader can resume."""

    seed: int
    epoch: int
    # The rows delivered on all ranks together; batches, if the order cuts its own.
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
        transform: Transform | None,
        outputs: Outputs | None,
    ) -> None:
        if not (transform is None or callable(transform)):
            raise ValueError(f"transform must be a function of (columns, rng), not {transform!r}")
        self.table = table
        self.order = order
        self.split = split
        self._transform = transform
        self._outputs = checked_outputs(outputs)
        self._added = ["sample_weight"] * order.weighted + ["valid"] * (split.tail == "pad")
        schema = {key: ADDED[key] for key in self._added} | dict(table.schema)
        needed = schema if transform else needed_columns(outputs, schema)
        self._names = tuple(name for name in table.schema if name in needed)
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
        epoch = Epoch(native.derive(start.seed, start.epoch), start.global_batch)
        return make_steps(self.order, self.split, epoch, start.units)

    def batch(self, start: Position, step: int) -> Batch:
        return next(self.batches(self.steps(start), range(step, step + 1)))

    def batches(self, steps: Steps, wanted: range) -> Iterator[Batch]:
        """NumPy batches, gathered together and laid out one by one."""
        rows, cuts, positions, weights, valid = steps.choose(wanted)
        try:
            chunks = self.table.take_batches(rows, cuts, self._names)
        except Exception:
            chunks = None  # Retry one by one, so that the batches before the bad one arrive.
        if chunks and not (self._outputs or self._added or self._transform):
            yield from chunks
            return
        for number, (start, stop) in enumerate(pairwise(cuts)):
            own_rows = rows[start:stop]
            chunk = chunks[number] if chunks else self.table.take(own_rows, self._names)
            if not (self._added or self._transform):
                yield assemble(Columns(chunk, own_rows), self._outputs)
                continue
            added = {
                key: whole[start:stop].copy()
                for key, whole in (("sample_weight", weights), ("valid", valid))
                if whole is not None
            }
            columns = Columns(chunk | added, own_rows, added.get("valid"))
            if self._transform:
                key = native.derive(steps.epoch.key, TRANSFORM_STREAM)
                rng = np.random.Generator(np.random.PCG64(native.derive(key, positions[number])))
                columns = _transformed(columns, self._transform(columns, rng), added)
            yield assemble(columns, self._outputs) | {key: columns[key] for key in added}


def _transformed(given: Columns, result: Any, added: Chunk) -> Columns:
    """What a transform returned, with the `added` columns that it left out."""
    if result is None:
        result = given
    if not isinstance(result, Mapping):
        raise ValueError(
            f"transform must return a dict of columns, or change them in place and return "
            f"nothing, but it returned {type(result).__name__}"
        )
    chunk, rows = dict(result), given.rows
    counts = {
        row_count(column)
        for name, column in chunk.items()
        if name not in added and (isinstance(column, Ragged) or getattr(column, "shape", None))
    }
    if len(counts) == 1 and len(rows) not in counts:  # The transform changed the number of rows.
        rows = np.full(counts.pop(), -1, np.int64)
    for name, column in added.items():
        if len(chunk.setdefault(name, column)) != len(rows) and rows is not given.rows:
            raise ValueError(
                f'transform made {len(rows)} rows of {len(given.rows)}, so it must change "{name}" '
                "to match and return it with the other columns"
            )
    return Columns(chunk, rows, chunk["valid"] if "valid" in added else None)
