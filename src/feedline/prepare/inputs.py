"""The rows that `prepare` reads once to fit and once to transform, from wherever it stopped."""

import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from feedline.columns.chunks import Schema
from feedline.dataset import Dataset, stored, table_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import innermost
from feedline.features.fitting import FitPass
from feedline.features.transformed import Transformed, small_pieces
from feedline.formats.base import Bookmark, Piece
from feedline.formats.criteo import Criteo
from feedline.ingest.reading import load
from feedline.prepare.checkpoints import add_all
from feedline.store.cache import cached_store
from feedline.store.location import Folder
from feedline.store.opening import Store
from feedline.store.source import RowSource, widened
from feedline.tables.base import Table
from feedline.tables.combined import Beside, Stacked


class PrepareInput:
    """The training or the test rows of `prepare`.

    Criteo's files are scanned for each pass. Other files are first written to `scratch`, since
    their columns' types are known only at their end, and a stream can be read only once.
    `origin` is JSON that no other rows have. `earlier` are the origins of earlier runs.
    """

    def __init__(
        self, source: RowSource, scratch: Path, threads: int, earlier: Iterable[Any]
    ) -> None:
        self.source = source
        self._scratch = scratch
        self._threads = threads
        self._direct = source.repeatable and isinstance(source.format, Criteo)
        self.origin: Any = {"once": uuid.uuid4().hex}
        if source.table and (stores := stores_behind(source.table)):
            self.origin = {"shards": [s.file for store in stores for s in store.manifest.shards]}
            if any(list(store.schema) != list(source.table.schema) for store in stores):
                self.origin["columns"] = list(source.table.schema)
        elif source.repeatable:
            self.origin = source.origin(earlier)

    @cached_property
    def schema(self) -> Schema:
        return self.source.collect(0)[0].schema if self._direct else self._data.schema

    def values_of(self, name: str) -> Iterator[Any]:
        return (innermost(chunk[name]) for chunk in table_of(self._data).stream([name]))

    def summarise(self, fitting: FitPass, checkpoints: Folder, origin: Any) -> int:
        """Add all rows to `fitting`, and count them."""
        pieces = partial(self._pieces, "Fitting")
        return add_all(fitting, pieces, checkpoints, origin, self._threads)

    def transformed(self, fit: FittedPipeline) -> RowSource:
        return Transformed(partial(self._pieces, "Transforming"), self.schema, fit, self._threads)

    def _pieces(self, task: str, after: Bookmark) -> Generator[Piece, None, None]:
        if not self._direct:
            yield from small_pieces(task, self._data, after)
            return
        schema = self.schema
        with closing(self.source.pieces(after)) as scanned:
            for piece in scanned:
                widened(self.source.format, schema, piece)
                yield piece

    @cached_property
    def _data(self) -> Dataset:
        if self.source.table:
            return load(self.source)
        return stored(cached_store(self._scratch, self.source, self.origin))


def stores_behind(table: Table | None) -> list[Store]:
    """The stores whose rows these are, whole and in order, though perhaps with fewer columns."""
    if isinstance(table, Stacked):
        parts = list(map(stores_behind, table.parts))
        return [store for part in parts for store in part] if all(parts) else []
    if isinstance(table, Beside) and len(owners := set(table.owners.values())) == 1:
        return stores_behind(owners.pop())
    return [table] if isinstance(table, Store) else []
