"""Random instances with their labels, as a source of rows."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from threading import Event

import numpy as np

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_rows,
    empty_chunk,
    join_chunks,
    share_offsets,
)
from feedline.formats.base import Bookmark, Piece
from feedline.routing.drawing import InstanceSettings
from feedline.routing.labelling import OrderedMap, Solver
from feedline.runtime.progress import progress
from feedline.store.cache import cached_store, entry_path
from feedline.store.opening import Store
from feedline.store.origin import Origin
from feedline.store.source import RowSource
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked


@dataclass(frozen=True)
class Generation:
    """The settings that determine a generated dataset. They pickle, so Ray can call `make`."""

    instances: InstanceSettings
    solver: Solver

    @property
    def schema(self) -> Schema:
        labels = {name: self.solver.schema[name] for name in self.solver.labels}
        return {**self.instances.schema, **labels}

    def make(self, numbers: range, stop: Event | None = None) -> Chunk:
        """Draw and solve the instances of a range of numbers, which must not be empty."""
        chunk = self.instances.draw(np.arange(numbers.start, numbers.stop))
        solved = self.solver.solve(chunk, numbers.start, stop)
        return _with_shared_offsets(chunk | {name: solved[name] for name in self.solver.labels})


class GeneratedRows(RowSource):
    """A source of random instances and their labels. `solved` counts the rows made in this run."""

    checkpoint_seconds = 5.0

    def __init__(
        self, instances: InstanceSettings, solver: Solver, ordered_map: OrderedMap[range]
    ) -> None:
        self._generation, self._ordered_map = Generation(instances, solver), ordered_map
        self.solved = 0

    def origin(self) -> Origin:
        generation = self._generation
        return Origin().with_recipe(**generation.instances.recipe(), **generation.solver.recipe())

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        instances, solver = self._generation.instances, self._generation.solver
        done, count, step = after or 0, instances.count, solver.group_size(instances.most)
        yield Piece(_with_shared_offsets(empty_chunk(self._generation.schema)), "", (), done)
        groups = (range(i, min(i + step, count)) for i in range(done, count, step))
        made = self._ordered_map(self._generation.make, groups)
        with progress("Solving", count - done) as advance, closing(made):
            for chunk in made:
                done += chunk_rows(chunk)
                self.solved += chunk_rows(chunk)
                yield Piece(chunk, "", (), done)
                advance(chunk_rows(chunk))

    def in_memory(self) -> Table:
        """All rows in one chunk, so that reading a column copies nothing."""
        return Chunked([join_chunks([piece.chunk for piece in self.pieces()])])

    def in_cache(self) -> Store:
        """All rows in a store of the cache, which is built or finished if need be."""
        drawn = self._generation.instances
        name = f"{drawn.problem}_{drawn.fewest}_{drawn.most}_{drawn.split}"
        return cached_store(entry_path(name, self.origin().recipe), self)


def count_unproved(table: Table) -> int:
    """How many rows are marked as not proved. Routes of vehicles have no such mark."""
    if "proved" not in table.schema:
        return 0
    return sum(int(np.count_nonzero(~chunk["proved"])) for chunk in table.stream(["proved"]))


def _with_shared_offsets(chunk: Chunk) -> Chunk:
    """Let the columns that have an entry for each point share their offsets."""
    return share_offsets(chunk, [[name for name in ("points", "tour", "demand") if name in chunk]])
