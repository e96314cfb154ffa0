"""Generated instances as a pure function of their numbers, and the loop that stores them."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, dataclass
from threading import Event
from typing import Any

import numpy as np

from feedline._native import tsp as native
from feedline._native.order import derive
from feedline.columns.chunks import Chunk, chunk_rows, empty_chunk, share_offsets
from feedline.columns.column import ColumnType, Ragged
from feedline.runtime.arguments import checked_seed, one_of, whole_number
from feedline.runtime.errors import WrongArgument
from feedline.runtime.progress import progress
from feedline.store.writer import StoreWriter
from feedline.tables.base import Table
from feedline.tsp.solver import (
    SOLVED,
    TIME_LIMIT,
    OrderedMap,
    checked_time_limit,
    group_size,
    solve_chunk,
)

# Rises whenever the same recipe would give other points.
VERSION = 1
SPLITS = ("train", "test")
LABELS = ("tour", "length", "proved")
SCHEMA = {"points": ColumnType(np.dtype(np.float32), (None, 2))} | {n: SOLVED[n] for n in LABELS}
CHECKPOINT_SECONDS = 5.0


@dataclass(frozen=True)
class Recipe:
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
    ) -> Recipe:
        fewest, most = checked_cities(cities)
        count = whole_number("count", count, most=2**56)
        one_of("split", split, SPLITS)
        return cls(count, fewest, most, checked_seed(seed), split, checked_time_limit(seconds))

    @property
    def origin(self) -> dict[str, Any]:
        return {"tsp": VERSION, **asdict(self), "time_limit": str(self.time_limit)}

    def make(self, numbers: range, stop: Event | None = None) -> Chunk:
        """The labelled instances with these consecutive numbers, of which there is at least one."""
        key = self.seed
        for part in (SPLITS.index(self.split), self.fewest, self.most):
            key = derive(key, part)
        xy, offsets = native.draw(key, numbers.start, numbers.stop, self.fewest, self.most)
        chunk = {"points": Ragged(xy.reshape(-1, 2), offsets)}
        solved = solve_chunk(chunk, numbers.start, self.time_limit, stop)
        chunk |= {name: solved[name] for name in LABELS}
        return share_offsets(chunk, [("points", "tour")])

    def chunks(self, ordered_map: OrderedMap, start: int = 0) -> Generator[Chunk, None, None]:
        """The instances from `start` on, after a chunk of no rows."""
        yield share_offsets(empty_chunk(SCHEMA), [("points", "tour")])
        step = group_size(self.most)
        groups = (range(i, min(i + step, self.count)) for i in range(start, self.count, step))
        made = ordered_map(self.make, groups)
        with progress("Solving", self.count - start) as advance, closing(made):
            for chunk in made:
                yield chunk
                advance(chunk_rows(chunk))

    def fill(self, writer: StoreWriter, ordered_map: OrderedMap) -> None:
        """Add the instances that `writer` does not have from an earlier run."""
        done = writer.bookmark or 0
        with closing(self.chunks(ordered_map, done)) as chunks:
            for chunk in chunks:
                done += chunk_rows(chunk)
                writer.add(chunk, bookmark=done)


def checked_cities(cities: Any) -> tuple[int, int]:
    sizes = cities if isinstance(cities, tuple | list) else (cities, cities)
    if len(sizes) != 2:
        raise WrongArgument(f"cities must be a number or (fewest, most), not {cities!r}")
    fewest, most = (whole_number("cities", n, least=1, most=native.MOST_CITIES) for n in sizes)
    if fewest > most:
        raise WrongArgument(f"cities must give the fewest first, not {fewest} and then {most}")
    return fewest, most


def count_unproved(table: Table) -> int:
    return sum(int(np.count_nonzero(~chunk["proved"])) for chunk in table.stream(["proved"]))


def warn_of_unproved(table: Table) -> None:
    if unproved := count_unproved(table):
        warnings.warn(
            f"{unproved:,} of {table.rows:,} tours were not proved shortest in time. "
            'data.filter(data["proved"]) leaves them out.',
            stacklevel=3,
        )
