"""Arrow IPC, as a file (Feather) or as a stream."""

from __future__ import annotations

import os
import shutil
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import (
    RangeIndex,
    arrow_meanings,
    data_columns,
    empty_batch,
    from_arrow_array,
    from_arrow_leaves,
    rows_that_fit,
    to_arrow_array,
    to_record_batch,
    with_range_index,
)
from feedline.columns.casting import cast_chunk
from feedline.columns.chunks import Chunk, Schema, empty_chunk, meanings_of, schema_of
from feedline.columns.column import Column, ColumnType, type_of
from feedline.columns.structs import leaf_types, leaves
from feedline.formats.base import Bookmark, Format, Part, Piece, ScanOptions, Spread
from feedline.formats.filewise import Filewise
from feedline.runtime.errors import FormatError, UnknownColumn
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.sources.compression import damage_reported
from feedline.sources.files import File, Stream, check_unchanged
from feedline.tables.base import Table

FILE_MAGIC = b"ARROW1"
STREAM_MAGIC = b"\xff\xff\xff\xff"


@dataclass(frozen=True, kw_only=True)
class ArrowTypes(Format):
    """A format whose columns come from Arrow. Numbers take the widest type of any part."""

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        def beside(own: Schema, other: Schema) -> Schema:
            return {name: _wider(kind, other.get(name)) for name, kind in own.items()}

        wider = beside(so_far, found)
        return wider if wider == beside(found, so_far) else super()._widen(so_far, found)

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        return {name: _widened(name, chunk[name], kind) for name, kind in schema.items()}


@dataclass(frozen=True, kw_only=True)
class ArrowBatches(ArrowTypes, Filewise):
    """A format whose files hold an Arrow schema and record batches."""

    def _schema(self, file: File) -> pa.Schema:
        raise NotImplementedError

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        if options.column_types is None and len(files) > 1:
            options = replace(options, column_types=self._column_types(files, options))
        return super()._scan(files, options, after)

    def _shared_options(
        self, files: Sequence[File], parts: Sequence[Part], options: ScanOptions, spread: Spread
    ) -> ScanOptions:
        return replace(options, column_types=self._column_types(files, options))

    def _column_types(self, files: Sequence[File], options: ScanOptions) -> Schema:
        """The type of each column, for parts that hold only nulls or empty lists in it.

        Files are looked at until every column has a type, which the first one mostly gives.
        """

        def types_in(file: File) -> tuple[Schema, set[str]]:
            with suppress(ValueError, OSError):  # its scan raises this again, in its turn
                schema = self._schema(file)
                chunk = from_arrow_leaves(leaves(empty_batch(schema), options.columns))
                untyped = {n for n, kind in leaf_types(schema) if pa.types.is_null(kind)}
                return schema_of(chunk), untyped & chunk.keys()
            return {}, set()

        known: dict[str, ColumnType] = {}
        lacking: set[str] = set()
        files = [file for file in files if not isinstance(file, Stream)]
        with closing(map_in_order(types_in, files[1:], options.threads)) as later:
            for schema, untyped in chain(map(types_in, files[:1]), later):
                known = {name: schema[name] for name in schema if name not in untyped} | known
                lacking = (lacking | untyped) - known.keys()
                if known and not lacking:
                    break
        return known


@dataclass(frozen=True, kw_only=True)
class Arrow(ArrowBatches):
    """Arrow IPC is read as a file (Feather 2) or a stream, and written as a file.

    Examples:
        >>> import io, feedline as fl
        >>> fl.write(fl.Dataset.from_arrays({"ids": [[4, 7], []]}), out := io.BytesIO(), "arrow")
        >>> fl.read(io.BytesIO(out.getvalue()))
        Dataset(2 rows; ids: int64[*])
    """

    name = "arrow"

    def _schema(self, file: File) -> pa.Schema:
        with _opened(file, ScanOptions()) as (schema, _):
            return schema

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        with _opened(file, options) as (schema, batches):
            for batch in at_least_one(batches, schema):
                if batch.num_rows:
                    check_wanted(schema, options, file.name)
                arrays = list(_checked_leaves(batch, wanted_leaves(schema, options)))
                step = rows_that_fit(arrays, batch.num_rows)
                for start in range(0, max(batch.num_rows, 1), step):
                    yield arrow_piece([(n, a.slice(start, step)) for n, a in arrays], file, options)

    def _write(self, table: Table, out: BinaryIO) -> None:
        with pa.ipc.new_file(out, arrow_schema(table)) as writer:
            for batch in batches_of(table):
                writer.write_batch(batch)


def arrow_schema(table: Table) -> pa.Schema:
    return to_record_batch(empty_chunk(table.schema), meanings_of(table.schema)).schema


def batches_of(table: Table) -> Iterator[pa.RecordBatch]:
    meanings = meanings_of(table.schema)
    with progress("Writing", table.rows) as advance:
        for chunk in table.stream():
            yield (batch := to_record_batch(chunk, meanings))
            advance(batch.num_rows)


def at_least_one(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    batches = iter(batches)
    yield next(batches, empty_batch(schema))
    yield from batches


def wanted_leaves(schema: pa.Schema, options: ScanOptions) -> set[str] | None:
    """The flat columns to read, or None for all. If none is wanted, one counts the rows."""
    if options.columns is None:
        return set(data_columns(schema, options.stored_schema or ()) or ()) or None
    kinds = dict(leaf_types(schema))
    plain = sorted(kinds, key=lambda name: not pa.types.is_primitive(kinds[name]))
    return kinds.keys() & options.columns or set(plain[:1])


def wanted_index(schema: pa.Schema, options: ScanOptions, file: File) -> RangeIndex | None:
    """The file's RangeIndex, unless a partition folder has its name."""
    index = RangeIndex.of(schema, options.stored_schema)
    return None if index and index.name in options.partitions.get(file.name, ()) else index


def check_wanted(schema: pa.Schema, options: ScanOptions, path: str) -> None:
    """Refuse a wanted name that is no column. The error lists all of the file's columns."""
    if options.columns is not None:
        names = [*(name for name, _ in leaf_types(schema)), *options.partitions.get(path, ())]
        for name in set(options.columns).difference(names):
            error = UnknownColumn(name, names)
            raise FormatError(str(error), path) if name in (options.column_types or ()) else error


def arrow_piece(arrays: Sequence[tuple[str, pa.Array]], file: File, options: ScanOptions) -> Piece:
    """The rows of some named flat arrays, with the zones of their times."""
    types_elsewhere = {**(options.column_types or {}), **(options.stored_schema or {})}
    chunk = from_arrow_leaves(arrays, types_elsewhere)
    return Piece(chunk, file.name, meanings=arrow_meanings(arrays))


@contextmanager
def _opened(
    file: File, options: ScanOptions
) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
    """A file's whole schema, and its batches, which may lack the fields that are not wanted."""
    start = file.head(len(FILE_MAGIC))
    if not start.startswith((FILE_MAGIC, STREAM_MAGIC)):
        raise FormatError("this is no Arrow file or stream. Leave format= out.", file.name)
    opening = (
        partial(_seekable, file) if start == FILE_MAGIC else partial(file.open, options.advance)
    )
    with damage_reported(file.name, "Arrow"), opening() as stream:
        if start != FILE_MAGIC:
            reader = pa.ipc.open_stream(stream)
            yield reader.schema, _until_the_end(reader, stream, file)
            return
        reader = pa.ipc.open_file(stream)
        schema = reader.schema
        if index := wanted_index(schema, options, file):  # Only all batches give the count of rows.
            frame = with_range_index(reader.read_all(), index)
            yield frame.schema, frame.to_batches()
            return
        if wanted := wanted_leaves(schema, options):
            fields = [n for n, f in enumerate(schema) if wanted & dict(leaf_types([f])).keys()]
            only = pa.ipc.IpcReadOptions(included_fields=fields)
            reader = pa.ipc.open_file(stream, options=only)

        def batch(number: int) -> pa.RecordBatch:
            options.advance((file.size or 0) // reader.num_record_batches)
            return reader.get_batch(number)

        yield schema, map(batch, range(reader.num_record_batches))


def in_arrow_memory(file: File) -> pa.Buffer:
    """The content. If an Arrow thread frees Python's memory at exit, the process aborts."""
    with file.open() as stream:
        shutil.copyfileobj(stream, held := pa.BufferOutputStream())
    return held.getvalue()


@contextmanager
def native_file(file: File) -> Iterator[pa.NativeFile]:
    """A plain local file, which pyarrow reads without the GIL. Raises if it changes meanwhile."""
    check_unchanged([file])
    try:
        with pa.OSFile(os.fsencode(file.local_path or file.name)) as stream:
            yield stream
    finally:
        check_unchanged([file])


def _seekable(file: File) -> AbstractContextManager[BinaryIO]:
    if not file.seekable:
        return pa.BufferReader(in_arrow_memory(file))
    return native_file(file) if file.local_path else file.open()


def _until_the_end(
    reader: pa.RecordBatchReader, stream: BinaryIO, file: File
) -> Iterator[pa.RecordBatch]:
    yield from reader
    if stream.read(1):
        raise FormatError("more follows the end of this Arrow stream", file.name)


def _checked_leaves(
    batch: pa.RecordBatch, wanted: set[str] | None
) -> Iterator[tuple[str, pa.Array]]:
    for field, array in zip(batch.schema, batch.columns, strict=True):
        if wanted is None or wanted & dict(leaf_types([field])).keys():
            array.validate(full=True)  # offsets from a file may point anywhere
    batch.validate()
    return leaves(batch, wanted)


def _wider(kind: ColumnType, other: ColumnType | None) -> ColumnType:
    """The type that holds the numbers of both. Booleans are float64 where they have nulls."""
    if other is None:
        return kind
    kinds = {kind.dtype.kind, other.dtype.kind}
    if not (kinds <= set("iuf") or ("b" in kinds and other.dtype == np.float64)):
        return kind
    both = np.promote_types(kind.dtype, other.dtype)
    return replace(kind, dtype=both) if both.kind in kinds else kind


def _widened(name: str, column: Column, kind: ColumnType) -> Column:
    if kind.dtype == np.float64 and type_of(column).dtype.kind in "biu":
        return from_arrow_array(name, to_arrow_array(column), nullable=True)  # exactly, or not
    return cast_chunk({name: column}, {name: kind})[name]
