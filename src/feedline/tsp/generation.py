"""Generated instances as a pure function of their numbers."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from threading import Event
from typing import Any

import numpy as np

from feedline.columns.chunks import Chunk, chunk_rows, empty_chunk, join_chunks, share_offsets
from feedline.columns.column import ColumnType
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.arguments import checked_seed, one_of, whole_number
from feedline.runtime.progress import progress
from feedline.store.source import RowSource
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tsp.drawing import SPLITS, InstanceSettings, checked_cities
from feedline.tsp.solver import (
    SOLVED,
    TIME_LIMIT,
    OrderedMap,
    checked_time_limit,
    group_size,
    solve_chunk,
)

# Rises whenever the same settings would give other points.
VERSION = 1
LABELS = ("tour", "length", "proved")
SCHEMA = {"points": ColumnType(np.dtype(np.float32), (None, 2))} | {n: SOLVED[n] for n in LABELS}


@dataclass(frozen=True)
class TourSettings:
    """All that a generated dataset depends on. It pickles, and so does its method `make`."""

    count: int
    fewest: int
    most: int
    seed: int
    split: str
    time_limit: float

    @classmethod
    def checked(
        cls, count: Any, cities: Any, seed: Any, split: str = "train", seconds: Any = TIME_LIMIT
    ) -> TourSettings:
        fewest, most = checked_cities(cities)
        count = whole_number("count", count, most=2**56)
        one_of("split", split, SPLITS)
        return cls(count, fewest, most, checked_seed(seed), split, checked_time_limit(seconds))

    def make(self, numbers: range, stop: Event | None = None) -> Chunk:
        """The labelled instances with these consecutive numbers, of which there is at least one."""
        drawn = InstanceSettings(
            self.count, self.fewest, self.most, self.seed, self.split, "uniform"
        )
        chunk = {"points": drawn.draw(np.arange(numbers.start, numbers.stop, dtype=np.int64))}
        solved = solve_chunk(chunk, numbers.start, self.time_limit, stop)
        chunk |= {name: solved[name] for name in LABELS}
        return share_offsets(chunk, [("points", "tour")])


class GeneratedTours(RowSource):
    """The instances of `settings`, solved by `ordered_map`. `solved` counts those it has given."""

    checkpoint_seconds = 5.0
    repeatable = True

    def __init__(self, settings: TourSettings, ordered_map: OrderedMap) -> None:
        self._settings, self._ordered_map = settings, ordered_map
        self.solved = 0

    def origin(self, earlier: Iterable[Any] = ()) -> dict[str, Any]:
        settings = asdict(self._settings)
        return {"tsp": VERSION, **settings, "time_limit": str(settings["time_limit"])}

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        done, count, step = after or 0, self._settings.count, group_size(self._settings.most)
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


def warn_of_unproved(table: Table) -> None:
    if unproved := count_unproved(table):
        warnings.warn(
            f"{unproved:,} of {table.rows:,} tours were not proved shortest in time. "
            'data.filter(data["proved"]) leaves them out.',
            stacklevel=3,
        )
