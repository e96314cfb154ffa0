"""The rows that `prepare` reads once to fit and once to transform, from wherever it stopped."""

from __future__ import annotations

import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from feedline.columns.chunks import Schema, chunk_rows, empty_chunk, schema_of
from feedline.dataset import Dataset, stored, table_of
from feedline.features.base import innermost
from feedline.features.fitting import Fit, Fitting, pieces_of
from feedline.formats.base import Bookmark, Piece
from feedline.formats.criteo import Criteo
from feedline.ingest.origin import origin_of, unhashed_origin, unversioned
from feedline.ingest.scanning import Scan
from feedline.prepare.checkpoints import add_all
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.store.cache import cached_store
from feedline.store.location import Folder
from feedline.store.opening import Store
from feedline.store.writer import StoreWriter
from feedline.tables.views import Sliced


class Input:
    """Criteo's files are scanned for each pass. Other files are first written to `scratch`, since
    their columns' types are known only at their end, and a stream can be read only once.

    `origin` is JSON that no other rows have. `earlier` are the origins of earlier runs.
    """

    # Set by a subclass whose `fill` has bookmarks of its own.
    bookmark_kind: str | None = None

    def __init__(
        self, source: Scan | Dataset, scratch: Path, threads: int, earlier: Iterable[Any]
    ) -> None:
        self._source = source
        self._scratch = scratch
        self._threads = threads
        self._direct: Scan | None = None
        self.origin: Any = {"once": uuid.uuid4().hex}
        if isinstance(source, Dataset):
            if isinstance(store := table_of(source), Store):
                self.origin = {"shards": [shard.file for shard in store.manifest.shards]}
        elif not unversioned(unhashed_origin(source)):
            self.origin = origin_of(source, earlier)
            self._direct = source if isinstance(source.format, Criteo) else None

    @cached_property
    def schema(self) -> Schema:
        if not self._direct:
            return self._data.schema
        with closing(self._direct.pieces()) as pieces:
            return schema_of(next(pieces).chunk)

    def values_of(self, name: str) -> Iterator[Any]:
        return (innermost(chunk[name]) for chunk in table_of(self._data).stream([name]))

    def summarise(self, fitting: Fitting, checkpoints: Folder, origin: Any) -> int:
        """Add all rows to `fitting`, and count them."""
        pieces = partial(self._pieces, "Fitting")
        return add_all(fitting, pieces, checkpoints, origin, self._threads)

    def fill(self, writer: StoreWriter, fit: Fit) -> None:
        """Transform and add the rows that `writer` does not have yet."""

        def transformed(piece: Piece) -> Piece:
            return piece._replace(chunk=fit(piece.chunk))

        with (
            closing(self._pieces("Transforming", writer.bookmark)) as pieces,
            closing(map_in_order(transformed, pieces, self._threads)) as results,
        ):
            for piece in results:
                writer.add(piece.chunk, bookmark=piece.bookmark, skipped=piece.skipped)

    def _pieces(self, task: str, after: Bookmark) -> Generator[Piece, None, None]:
        """The rows past the bookmark `after`."""
        if self._direct:
            schema = self.schema
            with closing(self._direct.pieces(after)) as scanned:
                for piece in scanned:
                    self._direct.widen(schema, piece)
                    yield piece
            return
        table, done = table_of(self._data), after or 0
        if after is None:
            yield Piece(empty_chunk(table.schema), "", self._data.skipped, 0)
        with progress(task, table.rows - done) as advance:
            for chunk in pieces_of(Sliced(table, range(done, table.rows))):
                done += chunk_rows(chunk)
                advance(chunk_rows(chunk))
                yield Piece(chunk, "", (), done)

    @cached_property
    def _data(self) -> Dataset:
        if isinstance(source := self._source, Dataset):
            return source
        return stored(
            cached_store(
                self._scratch,
                self.origin,
                source.fill,
                format=source.format,
                bookmark_kind=source.bookmark_kind,
            )
        )
