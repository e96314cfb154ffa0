"""Parquet, through pyarrow. Row groups are decoded and converted side by side."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from feedline.columns.chunks import Schema, chunk_bytes
from feedline.formats.arrow import ArrowBatches, arrow_schema, batches_of
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.row_groups import MICROSECONDS, ParquetPart, RowGroup
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import ThreadPool, map_in_order, result_of
from feedline.sources.files import File, Stream
from feedline.tables.base import Table

MAGIC = b"PAR1"
# For each thread, about so many bytes of rows are decoded ahead of a caller who does not keep them.
_BYTES_AHEAD = 48 << 20
# More would only take memory, since these outrun the writing of a store.
_MOST_THREADS_AHEAD = 32
# Plain numbers take a third of their estimate, which allows for encodings.
_LEAST_GROWTH = 1 / 3
_ROW_GROUP_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Parquet(ArrowBatches):
    """Parquet is read and written through pyarrow. It has no options.

    Row groups are decoded side by side, within a file and across files, and small ones together.

    Examples:
        >>> import io, feedline as fl
        >>> fl.write(fl.Dataset.from_arrays({"a": [1], "b": ["x"]}), out := io.BytesIO(), "parquet")
        >>> fl.read(io.BytesIO(out.getvalue()), columns="b")
        Dataset(1 row; b: text)
    """

    name = "parquet"

    def _schema(self, file: File) -> pa.Schema:
        return ParquetPart(file, ScanOptions()).schema

    def _column_types(self, files: Sequence[File], options: ScanOptions) -> Schema:
        """Spark's times are in microseconds in all parts, if one part needs that for far dates."""
        known = dict(super()._column_types(files, options))
        parts = [file for file in files if file.size != 0 and not isinstance(file, Stream)]

        def far_times(file: File) -> Iterable[str]:
            part = ParquetPart(file, options)
            return part.spark_times if part.has_far_times() else ()

        may_be = not options.wanted_rows and any(t.dtype == "M8[ns]" for t in known.values())
        with suppress(ValueError, OSError):  # the scan raises this again, in its turn
            if may_be and ParquetPart(parts[0], options).spark_times:
                far = set[str]().union(*map_in_order(far_times, parts, options.threads))
                known |= {n: replace(known[n], dtype=MICROSECONDS) for n in far & known.keys()}
        return known

    def _numbered(
        self, files: Sequence[File], options: ScanOptions, first: int, done: int
    ) -> Generator[Piece, None, None]:
        def groups_of(index: int) -> list[RowGroup]:
            if not (start := files[index].head(len(MAGIC))):
                return []
            if start != MAGIC:
                raise FormatError("this is no Parquet file. Leave format= out.", files[index].name)
            return ParquetPart(files[index], options).row_groups(index, len(files))

        numbers = range(first, len(files))
        # A part that cannot be read by range is held in memory, so few of those are opened early.
        early = min(options.threads, len(numbers)) if files[0].seekable else 1
        with (
            closing(map_in_order(groups_of, numbers, early)) as parts,
            closing(_decoded((group for part in parts for group in part), options)) as pieces,
        ):
            index = count = 0
            for number, piece in pieces:
                index, count = number, 1 + count * (number == index)
                if index > first or count > done:
                    yield piece._replace(bookmark=[index, count])

    def _write(self, table: Table, out: BinaryIO) -> None:
        import pyarrow.parquet as pq

        if empty := [name for name, kind in table.schema.items() if 0 in kind.shape]:
            raise ValueError(f'Parquet has no axis of size 0, as "{empty[0]}" has. Leave it out.')
        with pq.ParquetWriter(out, arrow_schema(table), write_page_checksum=True) as writer:
            for group in _row_groups(table):
                writer.write_table(pa.Table.from_batches(group))


def _decoded(
    groups: Iterator[RowGroup], options: ScanOptions
) -> Generator[tuple[int, Piece], None, None]:
    """Each piece with the number of its file. Errors come in order too."""
    threads = options.threads if options.kept_whole else min(options.threads, _MOST_THREADS_AHEAD)
    room = float("inf") if options.kept_whole else _BYTES_AHEAD * max(threads, 2)
    alone = options.threads == 1 or options.wanted_rows is not None
    pool = ThreadPool(threads)
    pending: deque[tuple[RowGroup, Future[Iterable[Piece]]]] = deque()
    # The most by which rows have outgrown their estimate, as text from a dictionary does.
    growth = 1.0 if options.kept_whole else None

    def decode(group: RowGroup) -> Iterable[Piece]:
        """Decode a group ahead, but leave the rest for its turn if it far outgrows its estimate."""
        pieces = group.pieces(group.one_of_few)
        if options.kept_whole:
            return list(pieces)
        pa.default_memory_pool().release_unused()  # Arrow's allocator keeps what a thread frees
        made, left = [], max(2 * group.size * (growth or 1), _BYTES_AHEAD / 2)
        while left > 0 and (piece := next(pieces, None)):
            made.append(piece)
            left -= chunk_bytes(piece.chunk)
        return chain(made, pieces)

    def measured(group: RowGroup, pieces: Iterable[Piece]) -> Iterator[tuple[int, Piece]]:
        nonlocal growth
        size = 0
        for piece in pieces:
            size += chunk_bytes(piece.chunk)
            yield group.file_number, piece
        if size:
            growth = max(growth or _LEAST_GROWTH, size / max(group.size, 1))

    def deliver(most_groups: int, most_bytes: float = 0) -> Iterator[tuple[int, Piece]]:
        while len(pending) > most_groups or (
            pending and sum(group.size for group, _ in pending) * (growth or 1) > most_bytes
        ):
            group, pieces = pending.popleft()
            yield from measured(group, result_of(pieces))

    try:
        while True:
            try:
                group = next(groups, None)
            except Exception:
                yield from deliver(0)
                raise
            if group is None:
                break
            if alone or growth is None or group.size * growth > room / 2:
                yield from deliver(0)  # then a batch at a time, with a thread a column
                yield from measured(group, group.pieces(options.threads > 1))
            else:
                yield from deliver(2 * threads, room - group.size * growth)
                pending.append((group, pool.submit(decode, group)))
        yield from deliver(0)
    finally:
        pool.shutdown(cancel_futures=True)


def _row_groups(table: Table) -> Iterator[list[pa.RecordBatch]]:
    group, size = [], 0
    for batch in batches_of(table):
        group.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
