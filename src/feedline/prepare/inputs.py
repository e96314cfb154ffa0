"""The rows that `prepare` reads once to fit and once to transform, from wherever it stopped."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

from feedline.columns.chunks import Schema
from feedline.columns.column import Column
from feedline.dataset import Dataset, rows_of, stored, table_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import innermost
from feedline.features.fitting import FitPass
from feedline.features.transformed import Transformed, small_pieces
from feedline.formats.base import Bookmark, Piece
from feedline.formats.criteo import Criteo
from feedline.ingest.reading import load
from feedline.prepare.checkpoints import Checkpoint, add_all
from feedline.store.cache import cached_store
from feedline.store.origin import Origin
from feedline.store.source import RowSource, widened


class PrepareInput:
    """The training or the test rows of `prepare`.

    Criteo's files are scanned for each pass. Other files are first written to `scratch`, since
    their columns' types are known only at their end, and a stream can be read only once.
    """

    def __init__(self, source: RowSource, scratch: Path, threads: int) -> None:
        self.source = source
        self.threads = threads
        self._scratch = scratch
        self._direct = source.repeatable and isinstance(source.format, Criteo)

    @cached_property
    def origin(self) -> Origin:
        """What the rows are made from. A stream is known by the store that it was written to."""
        return (self.source if self.source.repeatable else rows_of(self._data)).origin()

    @cached_property
    def schema(self) -> Schema:
        return self.source.collect(0)[0].schema if self._direct else self._data.schema

    def values_of(self, name: str) -> Iterator[Column]:
        return (innermost(chunk[name]) for chunk in table_of(self._data).stream([name]))

    def summarise(self, fitting: FitPass, checkpoints: Path, key: Sequence[object]) -> int:
        """Add all rows to `fitting`, and count them. `key` is JSON that says what is fitted."""
        checkpoint = Checkpoint(fitting, checkpoints, self.origin.with_recipe(fitting=key))
        return add_all(fitting, partial(self._pieces, "Fitting"), checkpoint, self.threads)

    def transformed(self, fit: FittedPipeline, origin: Origin) -> Transformed:
        pieces = partial(self._pieces, "Transforming")
        return Transformed(pieces, self.schema, origin, fit, self.threads)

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
        if self.source.table and self.source.repeatable:
            return load(self.source)
        return stored(cached_store(self._scratch, self.source))
