"""The row groups of one Parquet file, each of which any thread can decode."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import empty_batch, from_arrow_leaves, rows_that_fit
from feedline.columns.casting import Misfit, cast_chunk
from feedline.columns.column import Ragged
from feedline.columns.structs import innermost_type, leaf_types, leaves
from feedline.formats.arrow import (
    arrow_piece,
    check_wanted,
    in_arrow_memory,
    native_file,
    wanted_index,
    wanted_leaves,
)
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import blamed_on
from feedline.sources.compression import damage_reported
from feedline.sources.files import File

if TYPE_CHECKING:
    import pyarrow.parquet as pq

MICROSECONDS = np.dtype("M8[us]")
_VALUES_A_BATCH = 4 << 20
# The footer counts neither the entries of lists nor repeated text.
_ROWS_A_BATCH = 64 << 10


class RowGroup(NamedTuple):
    """One row group that has not been decoded yet, or a run of small ones."""

    file_number: int
    # An estimate of its bytes in memory.
    size: int
    # There are too few to keep the threads busy, so its columns should be decoded side by side.
    one_of_few: bool
    # Takes whether to use a thread a column.
    pieces: Callable[[bool], Iterator[Piece]]


class ParquetPart:
    """A Parquet file whose footer has been read."""

    def __init__(self, file: File, options: ScanOptions) -> None:
        self._file, self._options = file, options
        self._content = None if file.seekable else in_arrow_memory(file)
        self._metadata: pq.FileMetaData = None
        self._paths: list[str] | None = None
        # The names and paths of the wanted columns of INT96, in which Spark writes times.
        self.spark_times: dict[str, str] = {}
        # The paths of the wanted columns of text.
        self._texts: list[str] = []
        self._unit = "ns"
        with self._reader() as reader:
            self._metadata = reader.metadata
            self.schema = stored = _schema_as_written(reader)
            index = wanted_index(stored, options, file)
            self._index = index if index and len(index.values) == self._metadata.num_rows else None
            if self._index:
                self.schema = self._index.added_to(empty_batch(stored)).schema
            self._wanted = wanted_leaves(self.schema, options)
            self._choose_columns(reader, stored)
            self._as_written = {}
            if stored != reader.schema_arrow:
                written = leaves(empty_batch(self.schema))
                self._as_written = {name: array.type for name, array in written}

    def row_groups(self, file_number: int, files: int) -> list[RowGroup]:
        """At least one, so that a file without rows gives its columns."""
        metadata, options = self._metadata, self._options
        if not metadata.num_row_groups:
            with blamed_on(self._file.name):
                piece = self._piece(empty_batch(self.schema))
            return [RowGroup(file_number, 0, False, lambda threaded: iter([piece]))]
        if metadata.num_rows:
            check_wanted(self.schema, options, self._file.name)
        self._unit = "us" if self.has_far_times() else "ns"
        runs = _runs_of_groups(metadata)
        few = files * len(runs) < 2 * options.threads
        has_text = not all(pa.types.is_primitive(kind) for _, kind in leaf_types(self.schema))
        groups, first_row = [], 0
        for run in runs:
            rows = max(run.rows * _VALUES_A_BATCH // max(run.values, _VALUES_A_BATCH), 1)
            rows = min(rows, _ROWS_A_BATCH) if has_text else rows
            size = max(8 * run.cells, 3 * run.stored_bytes)
            pieces = partial(self._pieces, run, first_row, rows)
            first_row += run.rows
            groups.append(RowGroup(file_number, size, few, pieces))
        return groups

    def has_far_times(self) -> bool:
        """Whether a time of INT96, such as the year 9999, would wrap around as nanoseconds."""
        if not self.spark_times:
            return False
        with self._reader("us") as reader:
            return any(map(_is_far, reader.iter_batches(columns=[*self.spark_times.values()])))

    def _choose_columns(self, reader: pq.ParquetFile, schema: pa.Schema) -> None:
        """Parquet stores one column for each leaf of the Arrow schema, in their order."""
        names = [name for name, kind in leaf_types(schema) for _ in range(_stored_as(kind))]
        stored = [reader.schema.column(number) for number in range(len(reader.schema))]
        named = [(column.path, column) for column in stored]
        if len(names) == len(stored):
            named = list(zip(names, stored, strict=True))
            if self._wanted is not None:
                named = [(name, column) for name, column in named if name in self._wanted]
                self._paths = [column.path for _, column in named]
        self.spark_times = {name: c.path for name, c in named if c.physical_type == "INT96"}
        self._texts = [c.path for _, c in named if c.physical_type == "BYTE_ARRAY"]

    def _rows_that_fit(self, run: range) -> int:
        """Look at the dictionaries of the text, which come whole with a group's first row.

        Of a run of small groups, only those with the most and the fewest bytes a row are asked.
        """
        groups = ((number, self._metadata.row_group(number)) for number in run)
        widths = sorted((g.total_byte_size / g.num_rows, n) for n, g in groups if g.num_rows)
        with self._reader(dictionaries=self._texts) as reader:
            return min(
                rows_that_fit(leaves(first), 1)
                for _, number in {widths[0], widths[-1]}
                for first in islice(reader.iter_batches(1, [number], self._texts, False), 1)
            )

    def _pieces(
        self, groups: _GroupRun, first_row: int, rows_a_batch: int, threaded: bool
    ) -> Iterator[Piece]:
        run, rows, found = range(groups.first, groups.stop), groups.rows, 0
        if rows and self._texts and not self._options.kept_whole:
            rows_a_batch = min(rows_a_batch, self._rows_that_fit(run))
        with self._reader() as reader:
            for batch in reader.iter_batches(rows_a_batch, list(run), self._paths, threaded):
                whole = self._index.added_to(batch, first_row + found) if self._index else batch
                found += batch.num_rows
                yield self._piece(whole)
            if found != rows:
                raise EOFError(f"a row group of {rows} rows holds {found}")
            if not rows:
                yield self._piece(empty_batch(self.schema))
        self._options.advance((self._file.size or 0) * rows // max(self._metadata.num_rows, 1))

    def _piece(self, batch: pa.RecordBatch) -> Piece:
        # pyarrow has made the offsets itself, but takes the file's word that text is UTF-8.
        batch.validate()
        arrays = []
        for name, array in leaves(batch, self._wanted):
            if _may_be_bad_text(array):
                array.validate(full=True)
            written = self._as_written.get(name)
            arrays.append((name, array.cast(written) if "timestamp[s" in str(written) else array))
        piece = arrow_piece(arrays, self._file, self._options)
        # Where another part needs microseconds, this one has them too, unless that loses digits.
        known = (self._options.column_types or {}).items()
        micros = {n: t for n, t in known if n in self.spark_times and t.dtype == MICROSECONDS}
        with suppress(Misfit):
            piece = piece._replace(chunk=cast_chunk(piece.chunk, micros))
        return piece

    @contextmanager
    def _reader(
        self, unit: str | None = None, dictionaries: list[str] | None = None
    ) -> Iterator[pq.ParquetFile]:
        """A reader of its own for the calling thread."""
        import pyarrow.parquet as pq

        file, at_once = self._file, False
        if self._content is not None:
            opening = pa.BufferReader(self._content)
        elif file.local_path:
            opening = native_file(file)
        else:
            opening, at_once = file.ranges(), not dictionaries
        with opening as stream, blamed_on(file.name), damage_reported(file.name, "Parquet"):
            yield pq.ParquetFile(
                stream,
                metadata=self._metadata,
                read_dictionary=dictionaries,
                pre_buffer=at_once,  # which joins the requests for neighbouring columns
                buffer_size=0 if at_once or self._options.kept_whole else 1 << 20,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit=unit or self._unit,
            )


class _GroupRun(NamedTuple):
    """Consecutive row groups, and what the footer says of them together."""

    first: int
    stop: int
    rows: int
    cells: int
    stored_bytes: int

    @property
    def values(self) -> int:
        """An estimate. Asking each column for its count aborts the process on a damaged footer."""
        return max(self.cells, self.stored_bytes)

    def then(self, later: _GroupRun) -> _GroupRun:
        sizes = (ours + theirs for ours, theirs in zip(self[2:], later[2:], strict=True))
        return _GroupRun(self.first, later.stop, *sizes)


def _runs_of_groups(metadata: pq.FileMetaData) -> list[_GroupRun]:
    """Join small groups into runs of one batch: starting a group costs more than its rows."""
    runs: list[_GroupRun] = []
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        cells = group.num_rows * group.num_columns
        run = _GroupRun(index, index + 1, group.num_rows, cells, group.total_byte_size)
        joined = runs[-1].then(run) if runs else None
        if joined and joined.rows <= _ROWS_A_BATCH and joined.values <= _VALUES_A_BATCH:
            runs[-1] = joined
        else:
            runs.append(run)
    return runs


def _may_be_bad_text(array: pa.Array) -> bool:
    """False for numbers and for ASCII, which is recognised much faster than UTF-8 is checked."""
    kind = innermost_type(array.type)
    if kind in (pa.string(), pa.large_string()):
        return bool(np.frombuffer(array.buffers()[-1] or b"", np.uint8).max(initial=0) > 127)
    return not pa.types.is_primitive(kind)


def _stored_as(kind: pa.DataType) -> int:
    """The number of Parquet columns that an Arrow type takes."""
    return sum(_stored_as(kind.field(number).type) for number in range(kind.num_fields)) or 1


def _is_far(batch: pa.RecordBatch) -> bool:
    for times in from_arrow_leaves(leaves(batch)).values():
        while isinstance(times, Ragged):
            times = times.values
        micros = times[~np.isnat(times)].view(np.int64)
        if np.abs(micros).max(initial=0) >= 2**63 // 1000:
            return True
    return False


def _schema_as_written(reader: pq.ParquetFile) -> pa.Schema:
    """Parquet has no unit of whole seconds, but Arrow notes the schema that it was given."""
    schema = reader.schema_arrow
    if noted := (reader.metadata.metadata or {}).get(b"ARROW:schema"):
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted)))
        for place, field in enumerate(written if written.names == schema.names else ()):
            if "timestamp[s" in str(field.type):
                schema = schema.set(place, field)
    return schema
