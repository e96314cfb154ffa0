"""The loop that gives many instances to a solver, on all cores and in order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from threading import Event
from typing import ClassVar, TypeAlias, TypeVar

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_rows,
    empty_chunk,
    join_chunks,
    slice_chunk,
)
from feedline.formats.remembered import Json
from feedline.routing.inputs import city_counts
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tables.base import Table

Item = TypeVar("Item")
# It gives `work(item)` for each item, in order. `work` also takes a keyword `stop`.
OrderedMap: TypeAlias = Callable[[Callable[..., Chunk], Iterable[Item]], "Generator[Chunk]"]


class Solver(ABC):
    """A solver with its budget. It pickles, so that Ray's workers can call it."""

    # The columns that `solve` gives, and those of them that a dataset keeps.
    schema: ClassVar[Schema]
    labels: ClassVar[tuple[str, ...]]

    @abstractmethod
    def solve(self, chunk: Chunk, first_row: int, stop: Event | None) -> Chunk:
        """Solve one or more rows. Errors count them from `first_row`."""

    @abstractmethod
    def group_size(self, nodes: int) -> int:
        """How many instances of this size take about a tenth of a second."""

    @abstractmethod
    def recipe(self) -> dict[str, Json]:
        """The settings that determine the labels, for a store's origin."""


def on_threads(threads: int | None) -> OrderedMap[object]:
    """An OrderedMap on threads. Closing its generator stops the solvers that are running."""
    count = thread_count(threads)

    def mapped(work: Callable[..., Chunk], items: Iterable[object]) -> Generator[Chunk]:
        stop = Event()
        return map_in_order(partial(work, stop=stop), items, count, stop=stop)

    return mapped


def solve_table(
    table: Table, names: Sequence[str], solver: Solver, ordered_map: OrderedMap[tuple[Chunk, int]]
) -> Chunk:
    """Solve all rows, whose instances are in the columns `names`."""
    parts = [empty_chunk(solver.schema)]
    runs = _runs(table, names, solver)
    solved = ordered_map(lambda run, stop: solver.solve(run[0], run[1], stop), runs)
    with progress("Solving", table.rows) as advance, closing(solved):
        for part in solved:
            parts.append(part)
            advance(chunk_rows(part))
    return join_chunks(parts)


def _runs(table: Table, names: Sequence[str], solver: Solver) -> Iterator[tuple[Chunk, int]]:
    """Yield runs of at most `group_size` rows, each with the number of its first row."""
    first_row = 0
    for chunk in table.stream(names):
        counts, start = city_counts(chunk), 0
        while start < len(counts):
            ahead = counts[start : start + solver.group_size(int(counts[start]))]
            stop = start + min(len(ahead), solver.group_size(int(ahead.max())))
            yield slice_chunk(chunk, start, stop), first_row + start
            start = stop
        first_row += len(counts)
