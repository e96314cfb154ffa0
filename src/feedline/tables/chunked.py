"""Rows that lie in chunks: scanned blocks, mapped shards or a user's arrays."""

from collections.abc import Iterator, Sequence

import numpy as np

from feedline.columns.chunks import (
    Chunk,
    chunk_rows,
    meanings_of,
    schema_of,
    slice_chunk,
    with_meanings,
)
from feedline.columns.column import Int64Array, offsets_from
from feedline.columns.meaning import Meanings
from feedline.tables.base import Table
from feedline.tables.gather import Gather


class Chunked(Table):
    """A table over one or more chunks, whose arrays are contiguous and no longer written to."""

    def __init__(self, chunks: Sequence[Chunk], meanings: Meanings | None = None) -> None:
        self.schema = with_meanings(schema_of(chunks[0]), meanings or {})
        self.parts = [chunk for chunk in chunks if chunk_rows(chunk)] or [chunks[0]]
        self.starts = offsets_from([chunk_rows(chunk) for chunk in self.parts])
        self.rows = int(self.starts[-1])
        self._gathers: dict[tuple[str, ...], Gather] = {}

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self._gather(tuple(names)).take(rows) if names else {}

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        if not names:
            return [{} for _ in cuts[1:]]
        return self._gather(tuple(names)).take_batches(rows, cuts)

    def flat_chunks(self) -> Sequence[Chunk]:
        return self.parts

    def _gather(self, names: tuple[str, ...]) -> Gather:
        if names not in self._gathers:
            self._gathers[names] = Gather([{n: part[n] for n in names} for part in self.parts])
        return self._gathers[names]

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        for part, first, end in overlaps(self.starts, start, stop):
            yield slice_chunk({name: self.parts[part][name] for name in names}, first, end)

    def __reduce__(self) -> tuple[object, ...]:
        writes = {"appended_at": self.appended_at, "mixed_writes": self.mixed_writes}
        return Chunked, (self.parts, meanings_of(self.schema)), writes


def overlaps(starts: Int64Array, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Each part that has rows between `start` and `stop`, with their bounds within it."""
    part = int(np.searchsorted(starts, start, side="right")) - 1
    while start < stop:
        base, end = int(starts[part]), min(stop, int(starts[part + 1]))
        if end > start:
            yield part, start - base, end - base
        start = end
        part += 1


def by_part(starts: Int64Array, rows: Int64Array) -> Iterator[tuple[int, Int64Array, Int64Array]]:
    """Each part that has some of `rows`, their rising numbers within it, and their places."""
    order = np.argsort(rows)
    rising = rows[order]
    cuts = np.searchsorted(rising, starts)
    for part in np.flatnonzero(np.diff(cuts)).tolist():
        own = slice(cuts[part], cuts[part + 1])
        yield part, rising[own] - starts[part], order[own]
