"""Divides an epoch among steps and ranks.

It is divided in units: rows, or whole batches if a budget sizes them. Every rank takes the same
number of steps, and no batch is empty.
"""

from abc import ABC, abstractmethod
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Array, Int64Array, expand_ranges
from feedline.order.base import Epoch, EpochOrder

TAILS = ("keep", "drop", "pad")
MOST_SHORTENED_STEPS = 100
BATCH_STREAM = int.from_bytes(b"batch")


class RankSplit(NamedTuple):
    """Says how each step is split among the ranks, and which rank this is."""

    # Units for each rank in a step: the batch size, or 1 where a unit is a whole batch.
    units_per_rank: int
    rank: int
    world_size: int
    tail: str

    @property
    def global_batch(self) -> int:
        return self.units_per_rank * self.world_size


class BatchRows(NamedTuple):
    """The row numbers of several batches. Batch `i` has `rows[cuts[i] : cuts[i + 1]]`."""

    rows: Int64Array
    cuts: list[int]
    # The place in the epoch of each batch's first row.
    positions: list[int]
    weights: Array | None
    valid: Array | None


class Steps(ABC):
    """The steps of one rank, from the unit `first` to the end of an epoch."""

    def __init__(self, order: EpochOrder, split: RankSplit, epoch: Epoch, first: int):
        self.order = order
        self.split = split
        self.epoch = epoch
        self.first = first
        self.units = order.units
        self.count, left = divmod(self.units - first, split.global_batch)
        self._early_starts: dict[int, int] = {}
        if left and split.tail != "drop":
            self.count += 1
        if left and split.tail == "keep":
            self._shorten_last_steps()

    def start_of(self, step: int) -> int:
        """The units that all ranks have taken before `step`."""
        return self._early_starts.get(step, self.first + step * self.split.global_batch)

    def choose(self, steps: range) -> BatchRows:
        """This rank's batches of `steps`."""
        starts, lengths = self._runs(steps)
        cuts = list(accumulate(lengths, initial=0))
        if starts == [starts[0] + cut for cut in cuts[:-1]]:
            places = np.arange(starts[0], starts[0] + cuts[-1], dtype=np.int64)
        else:
            places, _ = expand_ranges(np.array(starts, np.int64), np.array(lengths, np.int64))
        valid = None
        if self.split.tail == "pad":
            valid = places < self.order.size
            if steps.stop == self.count:
                places %= self.order.size
        rows, weights = self.order.choose(places, self.epoch)
        return BatchRows(rows, cuts, starts, weights, valid)

    @abstractmethod
    def _runs(self, steps: range) -> tuple[list[int], list[int]]:
        """Each batch's first place and its length. Padding has places past the epoch's end."""

    @abstractmethod
    def _rows_in(self, start: int, stop: int) -> int:
        """The rows in a range of units."""

    def _units_of(self, step: int) -> tuple[int, int]:
        start = self.start_of(step)
        if self.split.tail == "keep":
            return start, min(self.start_of(step + 1), self.units)
        return start, start + self.split.global_batch

    def _shorten_last_steps(self) -> None:
        """Move units from earlier steps into the last ones, until each step has a row per rank.

        That usually changes two steps. Under a budget, batches of one row can make it more.
        """
        ranks, stop = self.split.world_size, self.units
        for step in reversed(range(self.count)[-MOST_SHORTENED_STEPS:]):
            start = usual = self.start_of(step)
            while start >= self.first and self._rows_in(start, stop) < ranks:
                start -= 1
            if start == usual:
                return
            self._early_starts[step] = stop = start
        raise ValueError(
            f'tail="keep" cannot give each of {ranks} ranks a row in every step: too few rows are '
            'left for the last one. Pass tail="pad" to fill it up, or tail="drop" to leave it out.'
        )


class _StepsOfRows(Steps):
    """Steps in which each rank takes a fixed number of rows."""

    def _runs(self, steps: range) -> tuple[list[int], list[int]]:
        each, rank, stride = self.split.units_per_rank, self.split.rank, self.split.global_batch
        full = range(steps.start, max(steps.start, min(steps.stop, self.count - 2)))
        own = self.first + rank * each
        starts = list(range(own + full.start * stride, own + full.stop * stride, stride))
        lengths = [each] * len(full)
        for step in range(full.stop, steps.stop):
            start, stop = self._units_of(step)
            least, longer = divmod(stop - start, self.split.world_size)
            starts.append(start + rank * least + min(rank, longer))
            lengths.append(least + (rank < longer))
        return starts, lengths

    def _rows_in(self, start: int, stop: int) -> int:
        return stop - start


class _StepsOfBatches(Steps):
    """Steps in which each rank takes one of the order's batches, cut smaller if too few remain."""

    def _runs(self, steps: range) -> tuple[list[int], list[int]]:
        bounds = [self._units_of(step) for step in steps]
        own = self._batches([start + self.split.rank for start, _ in bounds])
        for at, (start, stop) in enumerate(bounds):
            if stop - start < self.split.world_size:
                own[at] = self._own_piece(self._batches(range(start, stop)))
        return [run.start for run in own], [len(run) for run in own]

    def _rows_in(self, start: int, stop: int) -> int:
        return sum(map(len, self._batches(range(start, stop))))

    def _batches(self, units: range | list[int]) -> list[range]:
        edges = self.order.batch_edges
        assert edges is not None
        laps, batches = np.divmod(np.array(units, np.int64), self.units)
        native.permute(batches, self.units, native.derive(self.epoch.key, BATCH_STREAM))
        laps *= self.order.size
        starts, stops = edges[batches] + laps, edges[batches + 1] + laps
        return list(map(range, starts.tolist(), stops.tolist()))

    def _own_piece(self, pieces: list[range]) -> range:
        """Halve the piece with the most rows until each rank has one."""
        while len(pieces) < self.split.world_size:
            at = pieces.index(max(pieces, key=len))
            half = len(pieces[at]) // 2
            pieces[at : at + 1] = pieces[at][:half], pieces[at][half:]
        return pieces[self.split.rank]


def make_steps(order: EpochOrder, split: RankSplit, epoch: Epoch, first: int) -> Steps:
    kind = _StepsOfRows if order.batch_edges is None else _StepsOfBatches
    return kind(order, split, epoch, first)
