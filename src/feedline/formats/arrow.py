"""Arrow IPC, as a file (Feather) or as a stream."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa

from feedline.columns.arrow import (
    check_distinct,
    empty_batch,
    from_arrow_array,
    to_arrow_array,
    to_record_batch,
)
from feedline.columns.chunks import Chunk, Schema, empty_chunk
from feedline.columns.coercion import to_chunk
from feedline.columns.column import ColumnType, type_of
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import Filewise
from feedline.runtime.errors import FormatError
from feedline.runtime.progress import progress
from feedline.sources.compression import damage_reported
from feedline.sources.files import File
from feedline.tables.base import Table

FILE_MAGIC = b"ARROW1"
STREAM_MAGIC = b"\xff\xff\xff\xff"


@dataclass(frozen=True, kw_only=True)
class ArrowBatches(Filewise):
    """A format of Arrow record batches. An integer column with any null becomes float64."""

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        def beside(own: Schema, other: Schema) -> Schema:
            return {name: _wider(kind, other.get(name)) for name, kind in own.items()}

        wider = beside(so_far, found)
        return wider if wider == beside(found, so_far) else super()._widen(so_far, found)

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        return {
            name: chunk[name]
            if type_of(chunk[name]) == kind
            else from_arrow_array(name, to_arrow_array(chunk[name]), nullable=True)
            for name, kind in schema.items()
        }


@dataclass(frozen=True, kw_only=True)
class Arrow(ArrowBatches):
    """The Arrow IPC format, read as a file or a stream and written as a file."""

    name = "arrow"

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        start = file.head(len(FILE_MAGIC))
        if not start.startswith((FILE_MAGIC, STREAM_MAGIC)):
            raise FormatError("this is no Arrow file or stream. Leave format= out.", file.name)
        with damage_reported(file.name, "Arrow"):
            if start == FILE_MAGIC:
                with file.open_seekable(options.advance) as stream:
                    reader = pa.ipc.open_file(stream)
                    batches = map(reader.get_batch, range(reader.num_record_batches))
                    yield from pieces_of(batches, reader.schema, file)
            else:
                with file.open(options.advance) as stream:
                    reader = pa.ipc.open_stream(stream)
                    yield from pieces_of(reader, reader.schema, file)
                    if stream.read(1):
                        raise FormatError("more follows the end of this Arrow stream", file.name)

    def _write(self, table: Table, out: BinaryIO) -> None:
        with pa.ipc.new_file(out, arrow_schema(table)) as writer:
            for batch in batches_of(table):
                writer.write_batch(batch)


def arrow_schema(table: Table) -> Any:
    return to_record_batch(empty_chunk(table.schema)).schema


def batches_of(table: Table) -> Iterator[Any]:
    with progress("Writing", table.rows) as advance:
        for batch in map(to_record_batch, table.stream()):
            yield batch
            advance(batch.num_rows)


def pieces_of(batches: Iterable[Any], schema: Any, file: File) -> Iterator[Piece]:
    """Yields one piece for each batch, or an empty piece if there is no batch."""
    check_distinct(schema.names)
    batches = iter(batches)
    batch = next(batches, empty_batch(schema))
    while batch is not None:
        batch.validate(full=True)  # offsets from a file may point anywhere
        yield Piece(to_chunk(dict(zip(schema.names, batch.columns, strict=True))), file.name)
        batch = next(batches, None)


def _wider(kind: ColumnType, other: ColumnType | None) -> ColumnType:
    as_reals = other is not None and other.dtype == "float64" and other.shape == kind.shape
    return other if other and as_reals and kind.dtype.kind in "biu" else kind
