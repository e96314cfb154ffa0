"""A dataset in pieces that threads can share, and those pieces with a fit applied."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from feedline.columns.chunks import (
    Schema,
    chunk_bytes,
    chunk_rows,
    empty_chunk,
    meanings_of,
    slice_chunk,
)
from feedline.dataset import Dataset, table_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.store.origin import Origin
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter
from feedline.tables.views import Sliced

# Small enough for a processor's cache.
PIECE_BYTES = 2 << 20

Pieces = Callable[[Bookmark], Generator[Piece, None, None]]


class Transformed(RowSource):
    """The rows that `pieces_after` gives, with `fit` applied on `threads` threads.

    `schema` and `origin` are those of the rows before the fit.
    """

    # Called once all rows are written to a store, and before any reader sees them.
    before_commit: Callable[[], None] | None = None

    def __init__(
        self,
        pieces_after: Pieces,
        schema: Schema,
        origin: Origin,
        fit: FittedPipeline,
        threads: int,
    ) -> None:
        self._pieces_after, self._schema, self._origin = pieces_after, schema, origin
        self._fit, self._threads = fit, threads

    @property
    def threads(self) -> int:
        return self._threads

    def origin(self) -> Origin:
        return self._origin.with_recipe(fit=self._fit.digest)

    def fill(self, writer: StoreWriter) -> None:
        self._add_rows(writer)
        if self.before_commit:
            self.before_commit()

    def _add_rows(self, writer: StoreWriter) -> None:
        super().fill(writer)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        self._fit.build_tables(self._threads)
        meanings = meanings_of(self._fit.schema_for(self._schema))

        def transformed(piece: Piece) -> Piece:
            return piece._replace(chunk=self._fit(piece.chunk), meanings=meanings)

        with closing(self._pieces_after(after)) as pieces:
            yield from map_in_order(transformed, pieces, self._threads)


def small_pieces(
    task: str, data: Dataset, after: Bookmark = None, names: Iterable[str] | None = None
) -> Generator[Piece, None, None]:
    """The columns `names` of the rows past `after`. The first piece has the skipped lines."""
    table, done = table_of(data), after or 0
    if after is None:
        yield Piece(empty_chunk(table.schema), "", data.skipped, 0)
    with progress(task, table.rows - done) as advance:
        for chunk in (Sliced(table, range(done, table.rows)) if done else table).stream(names):
            rows = chunk_rows(chunk)
            step = max(1, rows * PIECE_BYTES // max(chunk_bytes(chunk), 1))
            for start in range(0, rows, step):
                stop = min(start + step, rows)
                yield Piece(slice_chunk(chunk, start, stop), "", (), done + stop)
                advance(stop - start)
            done += rows
