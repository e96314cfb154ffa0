"""What a Loader and the built-in transforms know of each other."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Column, Int64Array
from feedline.layouts.base import Columns
from feedline.order.base import Epoch

BY_PLACE_STREAM = int.from_bytes(b"place")
BY_ROW_STREAM = int.from_bytes(b"row")


class RowSeeds:
    """Where each row of a batch stands, for draws that batch size and ranks must not change."""

    def __init__(self, epoch: Epoch, first_place: int, rows: Int64Array) -> None:
        self.epoch = epoch
        self.first_place = first_place
        # Each row's number in the data, or None after a transform changed how many there are.
        self.rows: Int64Array | None = rows
        self._streams = [0, 0]

    def next_stream(self, *, fixed: bool) -> tuple[int, Int64Array]:
        """A key, and each row's place in the epoch or, if `fixed`, in the data.

        Each call gives another key, so that two transforms of one batch do not draw the same.
        """
        assert self.rows is not None
        if fixed:
            key, numbers = native.derive(self.epoch.seed, BY_ROW_STREAM), self.rows
        else:
            key = native.derive(self.epoch.key, BY_PLACE_STREAM)
            numbers = np.arange(self.first_place, self.first_place + len(self.rows))
        self._streams[fixed] += 1
        return native.derive(key, self._streams[fixed]), numbers


def row_stream(rng: Any, rows: int, *, fixed: bool) -> tuple[int, Int64Array, Int64Array | None]:
    """A key, the number that each row's draws follow, and the rows' numbers if they are known."""
    seeds = getattr(rng, "row_seeds", rng)
    if isinstance(seeds, RowSeeds) and seeds.rows is not None and len(seeds.rows) == rows:
        return *seeds.next_stream(fixed=fixed), seeds.rows
    if fixed:
        raise ValueError(
            "fixed=True needs each row's number in the data, which is unknown outside a Loader "
            "and after a transform that changed the number of rows. Put negatives first in the "
            "Loader's list of transforms."
        )
    return int(rng.bit_generator.random_raw()), np.arange(rows), None


def with_new(columns: Mapping[str, Column], new: Chunk) -> dict[str, Column]:
    """A batch's `columns` with the `new` ones, as a transform returns them."""
    return columns._with(new) if isinstance(columns, Columns) else {**columns, **new}


class TypedTransform(ABC):
    """A transform that can tell its result's schema, so that a Loader checks its outputs early."""

    @abstractmethod
    def _schema_for(self, schema: Schema) -> Schema: ...


class BuiltInTransform(ABC):
    """A transform that knows which columns it reads and adds, so that no others are gathered."""

    reads: tuple[str, ...]
    drops: tuple[str, ...] = ()
    # The columns whose true values later transforms no longer see.
    hides: tuple[str, ...] = ()

    @abstractmethod
    def adds(self, schema: Schema) -> Schema:
        """The new columns, or a ValueError if they cannot be made from `schema`."""

    @abstractmethod
    def __call__(self, columns: Mapping[str, Any], rng: Any) -> dict[str, Any]:
        """`columns` and the new ones. `rng` is a NumPy generator, or the batch's `RowSeeds`."""
