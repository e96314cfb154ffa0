"""The rows of any object with `__arrow_c_stream__`, such as a data frame or a query's result."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from feedline.columns.arrow import (
    RangeIndex,
    arrow_meanings,
    data_columns,
    from_arrow_leaves,
    is_frame,
    rows_that_fit,
    unshared,
    with_range_index,
)
from feedline.columns.chunks import Schema, chunk_bytes
from feedline.columns.structs import leaf_types, leaves
from feedline.formats.appending import in_stored_types
from feedline.formats.arrow import ArrowTypes, at_least_one
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.runtime.errors import UnknownColumn
from feedline.store.origin import Origin
from feedline.store.source import RowSource

# A larger batch is converted in slices, since conversion copies.
_PIECE_BYTES = 16 << 20
_LEAST_ROWS = 2048
# Arrow's allocator keeps what the writing threads free, until this thread gives it back.
_RELEASE_BYTES = 32 << 20


def is_arrow_stream(source: object) -> bool:
    """Whether `source` gives record batches. A Series has the method too, but is a list of paths.

    Only its type is asked, since a query runs for any attribute such as `shape`.
    """
    return hasattr(type(source), "__arrow_c_stream__") and not hasattr(type(source), "dtype")


@dataclass(frozen=True)
class ArrowStream(RowSource):
    """Record batches that are asked for one at a time, and only once."""

    source: object
    columns: tuple[str, ...] | None = None
    stored_schema: Schema | None = None
    format = ArrowTypes()

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        options = ScanOptions(stored_schema=self.stored_schema)
        yield from in_stored_types(self._pieces(), self.format, (), options)

    def for_append(self, stored: Schema | None, unseen: Origin) -> RowSource:
        return replace(self, stored_schema=stored)

    def _pieces(self) -> Iterator[Piece]:
        reader, name = _reader_of(self.source), f"<{type(self.source).__name__}>"
        if is_frame(self.source) and (index := RangeIndex.of(reader.schema, self.stored_schema)):
            reader = with_range_index(reader.read_all(), index).to_reader()
        names = [name for name, _ in leaf_types(reader.schema)]
        if unknown := [wanted for wanted in self.columns or () if wanted not in names]:
            raise UnknownColumn(unknown[0], names)
        wanted = self.columns or data_columns(reader.schema, self.stored_schema or ())
        passed = 0
        for batch in at_least_one(reader, reader.schema):
            rows = max(batch.num_rows, 1)
            # A batch that is a slice itself counts the buffers of the whole.
            step = max(rows // (batch.get_total_buffer_size() // _PIECE_BYTES + 1), _LEAST_ROWS)
            step = min(step, rows_that_fit(leaves(batch, wanted), rows))
            for start in range(0, rows, step):
                arrays = list(leaves(batch.slice(start, step), wanted))
                chunk = from_arrow_leaves(((n, unshared(a)) for n, a in arrays), self.stored_schema)
                chunk = {n: chunk[n] for n in self.columns or chunk}
                yield Piece(chunk, name, meanings=arrow_meanings(arrays))
                if (passed := passed + chunk_bytes(chunk)) > _RELEASE_BYTES:
                    pa.default_memory_pool().release_unused()
                    passed = 0


def _reader_of(source: object) -> pa.RecordBatchReader:
    """pyarrow's own objects are used as they are, which keeps their errors and read-only memory."""
    if isinstance(source, pa.RecordBatchReader):
        return source
    if isinstance(source, pa.Table):
        return source.to_reader()
    return pa.RecordBatchReader.from_stream(source)
