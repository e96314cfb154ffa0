"""Random instances with their tours, as a source of rows."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, dataclass
from threading import Event

import numpy as np

from feedline.columns.chunks import Chunk, chunk_rows, empty_chunk, join_chunks, share_offsets
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.progress import progress
from feedline.store.origin import Origin
from feedline.store.source import RowSource
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tsp.drawing import POINTS, InstanceSettings
from feedline.tsp.solver import SOLVED, Budget, OrderedMap, group_size, solve_chunk

# Rises whenever the same settings would give other points.
VERSION = 1
LABELS = ("tour", "length", "proved")
SCHEMA = POINTS | {name: SOLVED[name] for name in LABELS}


@dataclass(frozen=True)
class TourSettings:
    """The settings that determine a generated dataset. They pickle, so Ray can call `make`."""

    instances: InstanceSettings
    budget: Budget

    def make(self, numbers: range, stop: Event | None = None) -> Chunk:
        """Draw and solve the instances of a range of numbers, which must not be empty."""
        chunk = {"points": self.instances.draw(np.arange(numbers.start, numbers.stop))}
        solved = solve_chunk(chunk, numbers.start, self.budget, stop)
        chunk |= {name: solved[name] for name in LABELS}
        return share_offsets(chunk, [("points", "tour")])


class GeneratedTours(RowSource):
    """A source of random instances and their tours. `solved` counts the rows made in this run."""

    checkpoint_seconds = 5.0

    def __init__(self, settings: TourSettings, ordered_map: OrderedMap) -> None:
        self._settings, self._ordered_map = settings, ordered_map
        self.solved = 0

    def origin(self) -> Origin:
        # Newer settings appear only where they are used, so that older stores are still known.
        seconds, effort = self._settings.budget
        origin = {"tsp": VERSION, **asdict(self._settings.instances), "time_limit": str(seconds)}
        if origin["distribution"] == "uniform":
            del origin["distribution"]
        if effort is not None:
            origin["effort"] = str(effort)
        return Origin().with_recipe(**origin)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        instances = self._settings.instances
        done, count, step = after or 0, instances.count, group_size(instances.most)
        yield Piece(share_offsets(empty_chunk(SCHEMA), [("points", "tour")]), "", (), done)
        groups = (range(i, min(i + step, count)) for i in range(done, count, step))
        made = self._ordered_map(self._settings.make, groups)
        with progress("Solving", count - done) as advance, closing(made):
            for chunk in made:
                done += chunk_rows(chunk)
                self.solved += chunk_rows(chunk)
                yield Piece(chunk, "", (), done)
                advance(chunk_rows(chunk))

    def in_memory(self) -> Table:
        """All rows in one chunk, so that reading a column copies nothing."""
        return Chunked([join_chunks([piece.chunk for piece in self.pieces()])])


def count_unproved(table: Table) -> int:
    return sum(int(np.count_nonzero(~chunk["proved"])) for chunk in table.stream(["proved"]))


def warn_of_unproved(table: Table, budget: Budget) -> None:
    if budget.effort is None and (unproved := count_unproved(table)):
        warnings.warn(
            f"{unproved:,} of {table.rows:,} tours were not proved shortest in time. "
            'data.filter(data["proved"]) leaves them out.',
            stacklevel=3,
        )
