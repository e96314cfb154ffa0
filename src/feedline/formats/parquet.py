"""Parquet, through pyarrow."""

import base64
import re
import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa

from feedline.formats.arrow import ArrowBatches, arrow_schema, batches_of, pieces_of
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.runtime.errors import FormatError
from feedline.sources.compression import damage_reported
from feedline.sources.files import File
from feedline.tables.base import Table

MAGIC = b"PAR1"
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_VALUES_A_BATCH = 4 << 20
_ROW_GROUP_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Parquet(ArrowBatches):
    """The Parquet format, read and written through pyarrow."""

    name = "parquet"

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        folders = {found for file in files for found in _PARTITION.findall(file.name)}
        keys = {key for key, count in Counter(key for key, _ in folders).items() if count > 1}
        with closing(super()._scan(files, options, after)) as pieces:
            for piece in pieces:
                if lost := sorted(keys - piece.chunk.keys()):
                    warnings.warn(
                        f'"{lost[0]}" stands only in the names of folders, so it is no column. To '
                        "have it, use fl.Dataset.from_arrow(pyarrow.parquet.read_table(folder)).",
                        stacklevel=2,
                    )
                keys.clear()
                yield piece

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        import pyarrow.parquet as pq

        if file.head(len(MAGIC)) != MAGIC:
            raise FormatError("this is no Parquet file. Leave format= out.", file.name)
        with file.open_seekable(options.advance) as stream, damage_reported(file.name, "Parquet"):
            reader = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
            batches, schema = _batches(reader, options.threads > 1), _schema_as_written(reader)
            if schema != reader.schema_arrow:
                batches = (batch.cast(schema) for batch in batches)
            yield from pieces_of(batches, schema, file)

    def _write(self, table: Table, out: BinaryIO) -> None:
        import pyarrow.parquet as pq

        if empty := [name for name, kind in table.schema.items() if 0 in kind.shape]:
            raise ValueError(f'Parquet has no axis of size 0, as "{empty[0]}" has. Leave it out.')
        with pq.ParquetWriter(out, arrow_schema(table), write_page_checksum=True) as writer:
            for group in _row_groups(table):
                writer.write_table(pa.Table.from_batches(group))


def _schema_as_written(reader: Any) -> Any:
    """Parquet has no unit of whole seconds, but Arrow notes the schema that it was given."""
    schema = reader.schema_arrow
    if noted := (reader.metadata.metadata or {}).get(b"ARROW:schema"):
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted)))
        for place, field in enumerate(written if written.names == schema.names else ()):
            if "timestamp[s" in str(field.type):
                schema = schema.set(place, field)
    return schema


def _batches(reader: Any, threaded: bool) -> Iterator[Any]:
    for index in range(reader.num_row_groups):
        group = reader.metadata.row_group(index)
        # An estimate, for lists. Asking each column aborts the process if the footer is damaged.
        values = max(group.num_rows * group.num_columns, group.total_byte_size)
        size = max(group.num_rows * _VALUES_A_BATCH // max(values, _VALUES_A_BATCH), 1)
        rows = 0
        for batch in reader.iter_batches(size, [index], use_threads=threaded):
            rows += batch.num_rows
            yield batch
        if rows != group.num_rows:
            raise EOFError(f"a row group of {group.num_rows} rows holds {rows}")


def _row_groups(table: Table) -> Iterator[list[Any]]:
    group, size = [], 0
    for batch in batches_of(table):
        group.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
