"""One pass over a source that need not fit in memory."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby

import numpy as np

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_bytes,
    chunk_rows,
    empty_chunk,
    join_chunks,
    map_rows,
    schema_of,
)
from feedline.columns.column import take_column, type_of
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order
from feedline.store.schemas import in_schema
from feedline.store.source import RowSource, widened
from feedline.survey.columns import ColumnSummary

MOST_LISTED_LINES = 20
# Fewer rows than this are counted sooner than threads start.
_WORTH_THREADS = 2000
_JOINED_BYTES = 8 << 20


class Survey:
    """One pass over `source`. It counts the rows and the bad lines, and what it is asked to `add`.

    Reading starts at once, so close it. `schema` has the columns of the rows so far.
    """

    def __init__(self, source: RowSource) -> None:
        self.source = source
        self.rows = self.bad_lines = 0
        self.first_bad_lines: list[FormatError] = []
        self.schema: Schema = {}
        self.columns: dict[str, ColumnSummary] = {}
        # For each set of columns, one row that has just these, and how many do.
        self._samples: dict[tuple[str, ...], Chunk] = {}
        self._sampled = Counter[tuple[str, ...]]()
        self._chunks = self._read()
        self._first = [next(self._chunks)]

    def chunks(self) -> Iterator[Chunk]:
        """The rows, once. A chunk may lack columns of `schema`, or have a narrower dtype."""
        yield self._first.pop()
        yield from self._chunks

    def close(self) -> None:
        self._chunks.close()

    def add(self, chunk: Chunk) -> None:
        """Count the values of some rows."""
        if not (rows := chunk_rows(chunk)):
            return
        if (names := tuple(chunk)) not in self._samples:
            self._samples[names] = map_rows(lambda c: take_column(c, np.zeros(1, np.int64)), chunk)
        self._sampled[names] += rows
        self._count(chunk)

    def finish(self) -> None:
        """Count the `stand_ins` too, and give the columns their final order and types."""
        for chunk, times in [*self.stand_ins(), (empty_chunk(self.schema), 1)]:
            self._count(chunk, times)
        self.columns = {name: self.columns[name] for name in self.schema}
        for name, column in self.columns.items():
            column.kind = self.schema[name]

    def stand_ins(self) -> Iterator[tuple[Chunk, int]]:
        """One row of what the format puts into the columns that some rows lack, and their count."""
        for names, sample in self._samples.items():
            if lacking := self.schema.keys() - names:
                filled = self.filled(sample)
                yield {name: filled[name] for name in lacking}, self._sampled[names]

    def filled(self, chunk: Chunk) -> Chunk:
        """`chunk` with the columns and dtypes of `schema`."""
        return in_schema(self.source.format, chunk, self.schema)

    def _count(self, chunk: Chunk, times: int = 1) -> None:
        for name, column in chunk.items():
            if name not in self.columns:
                self.columns[name] = ColumnSummary(name, type_of(column))
        threads = self.source.threads if chunk_rows(chunk) > _WORTH_THREADS else 1

        def count(name: str) -> None:
            self.columns[name].add(chunk[name], times, threads)

        list(map_in_order(count, chunk, threads))

    def _read(self) -> Generator[Chunk, None, None]:
        with closing(self.source.pieces()) as pieces:
            for piece in pieces:
                self.rows += chunk_rows(piece.chunk)
                self.schema = widened(self.source.format, self.schema or None, piece)
                self.bad_lines += len(piece.skipped)
                room = MOST_LISTED_LINES - len(self.first_bad_lines)
                self.first_bad_lines += piece.skipped[:room]
                yield piece.chunk


def summarise(source: RowSource) -> Survey:
    """The finished survey of all rows and values."""
    with closing(Survey(source)) as survey:
        for chunk in joined(survey.chunks()):
            survey.add(chunk)
    survey.finish()
    return survey


def joined(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Fewer and larger chunks, over which a field's counts stay in the processor's cache."""
    for _, alike in groupby(chunks, schema_of):
        waiting, size = [], 0
        for chunk in alike:
            waiting.append(chunk)
            if (size := size + chunk_bytes(chunk)) >= _JOINED_BYTES:
                yield join_chunks(waiting)
                waiting, size = [], 0
        if waiting:
            yield join_chunks(waiting)
