"""The row groups of one Parquet file, each of which any thread can decode."""

import base64
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import empty_batch, from_arrow_leaves
from feedline.columns.column import Ragged
from feedline.columns.structs import innermost_type, leaf_types, leaves
from feedline.formats.arrow import check_wanted, types_elsewhere, wanted_leaves
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import blamed_on
from feedline.sources.compression import damage_reported
from feedline.sources.files import File, check_unchanged

_VALUES_A_BATCH = 4 << 20
# Text from a dictionary can be far larger than the footer suggests.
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
        self._content: bytes | None = None
        self._metadata: Any = None
        self._paths: list[str] | None = None
        self._unit = "ns"
        if not file.seekable:
            with file.open() as stream:
                self._content = stream.read()
        with self._reader() as reader:
            self._metadata, self.schema = reader.metadata, _schema_as_written(reader)
            self._wanted = wanted_leaves(self.schema, options)
            self._as_written = {}
            if self.schema != reader.schema_arrow:
                written = leaves(empty_batch(self.schema))
                self._as_written = {name: array.type for name, array in written}

    def row_groups(self, file_number: int, files: int) -> list[RowGroup]:
        """At least one, so that a file without rows gives its columns."""
        metadata, options = self._metadata, self._options
        with self._reader() as reader:
            if not metadata.num_row_groups:
                piece = self._piece(empty_batch(self.schema))
                return [RowGroup(file_number, 0, False, lambda threaded: iter([piece]))]
            if metadata.num_rows:
                check_wanted(self.schema, options, self._file.name)
            self._choose_columns(reader)
        runs = _runs_of_groups(metadata)
        few = files * len(runs) < 2 * options.threads
        has_text = not all(pa.types.is_primitive(kind) for _, kind in leaf_types(self.schema))
        groups = []
        for run in runs:
            rows = max(run.rows * _VALUES_A_BATCH // max(run.values, _VALUES_A_BATCH), 1)
            rows = min(rows, _ROWS_A_BATCH) if has_text else rows
            size = max(8 * run.cells, 3 * run.stored_bytes)
            pieces = partial(self._pieces, range(run.first, run.stop), run.rows, rows)
            groups.append(RowGroup(file_number, size, few, pieces))
        return groups

    def _choose_columns(self, reader: Any) -> None:
        """Parquet stores one column for each leaf of the Arrow schema, in their order."""
        names = [name for name, kind in leaf_types(self.schema) for _ in range(_stored_as(kind))]
        stored = [reader.schema.column(number) for number in range(len(reader.schema))]
        if self._wanted is not None and len(names) == len(stored):
            stored = [c for name, c in zip(names, stored, strict=True) if name in self._wanted]
            self._paths = [column.path for column in stored]
        if times := [column.path for column in stored if column.physical_type == "INT96"]:
            self._unit = "us"
            with self._reader() as in_micros:
                if not any(map(_has_far_dates, in_micros.iter_batches(columns=times))):
                    self._unit = "ns"

    def _pieces(self, run: range, rows: int, rows_a_batch: int, threaded: bool) -> Iterator[Piece]:
        found = 0
        with self._reader() as reader:
            for batch in reader.iter_batches(rows_a_batch, list(run), self._paths, threaded):
                found += batch.num_rows
                yield self._piece(batch)
            if found != rows:
                raise EOFError(f"a row group of {rows} rows holds {found}")
            if not rows:
                yield self._piece(empty_batch(self.schema))
        self._options.advance((self._file.size or 0) * rows // max(self._metadata.num_rows, 1))

    def _piece(self, batch: Any) -> Piece:
        # pyarrow has made the offsets itself, but takes the file's word that text is UTF-8.
        batch.validate()
        arrays = []
        for name, array in leaves(batch, self._wanted):
            if _may_be_bad_text(array):
                array.validate(full=True)
            written = self._as_written.get(name)
            arrays.append((name, array.cast(written) if "timestamp[s" in str(written) else array))
        return Piece(from_arrow_leaves(arrays, types_elsewhere(self._options)), self._file.name)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        """A reader of its own for the calling thread."""
        import pyarrow.parquet as pq

        file, remote = self._file, False
        opening: Any
        if self._content is not None:
            opening = pa.BufferReader(self._content)
        elif file.local_path:  # pyarrow reads it without the GIL
            check_unchanged([file])
            opening = pa.OSFile(os.fsencode(file.local_path))
        else:
            opening, remote = file.ranges(), True
        try:
            with opening as stream, blamed_on(file.name), damage_reported(file.name, "Parquet"):
                yield pq.ParquetFile(
                    stream,
                    metadata=self._metadata,
                    pre_buffer=remote,  # which joins the requests for neighbouring columns
                    buffer_size=0 if remote or self._options.kept_whole else 1 << 20,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit=self._unit,
                )
        finally:
            if file.local_path:
                check_unchanged([file])


class _GroupRun(NamedTuple):
    """Consecutive row groups, and what the footer says of them together."""

    first: int
    stop: int
    rows: int
    cells: int
    stored_bytes: int

    @property
    def values(self) -> int:
        """An estimate, for lists. Asking each column aborts the process on a damaged footer."""
        return max(self.cells, self.stored_bytes)

    def then(self, later: "_GroupRun") -> "_GroupRun":
        sizes = (ours + theirs for ours, theirs in zip(self[2:], later[2:], strict=True))
        return _GroupRun(self.first, later.stop, *sizes)


def _runs_of_groups(metadata: Any) -> list[_GroupRun]:
    """Small groups are joined up to one batch, since starting on one costs more than its rows."""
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


def _may_be_bad_text(array: Any) -> bool:
    """ASCII is told apart much faster than each text is validated."""
    kind = innermost_type(array.type)
    if kind in (pa.string(), pa.large_string()):
        return bool(np.frombuffer(array.buffers()[-1] or b"", np.uint8).max(initial=0) > 127)
    return not pa.types.is_primitive(kind)


def _stored_as(kind: Any) -> int:
    """The number of Parquet columns that an Arrow type takes."""
    return sum(_stored_as(kind.field(number).type) for number in range(kind.num_fields)) or 1


def _has_far_dates(batch: Any) -> bool:
    """Whether times in microseconds, such as the year 9999, would wrap around as nanoseconds."""
    for times in from_arrow_leaves(leaves(batch)).values():
        while isinstance(times, Ragged):
            times = times.values
        micros = times[~np.isnat(times)].view(np.int64)
        if np.abs(micros).max(initial=0) >= 2**63 // 1000:
            return True
    return False


def _schema_as_written(reader: Any) -> Any:
    """Parquet has no unit of whole seconds, but Arrow notes the schema that it was given."""
    schema = reader.schema_arrow
    if noted := (reader.metadata.metadata or {}).get(b"ARROW:schema"):
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted)))
        for place, field in enumerate(written if written.names == schema.names else ()):
            if "timestamp[s" in str(field.type):
                schema = schema.set(place, field)
    return schema
