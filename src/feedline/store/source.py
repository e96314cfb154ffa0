"""Rows that can fill a store."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any

from feedline.columns.chunks import Schema, chunk_rows, empty_chunk, schema_of, slice_chunk
from feedline.formats.base import Bookmark, Format, Piece, conformed
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import thread_count
from feedline.store.writer import StoreWriter
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.views import Sliced

SkippedLines = Sequence[Iterable[FormatError]]


class RowSource(ABC):
    """Anything that can fill a store. It says what it is made from, and gives its pieces."""

    # Makes pieces with different columns agree.
    format: Format = Format()
    # The rows by number, if they can be had without reading the source.
    table: Table | None = None
    # A write goes on only from a bookmark of the same kind.
    bookmark_kind: str | None = None
    # A slow source lowers this, so that a kill loses little.
    checkpoint_seconds = float("inf")

    @abstractmethod
    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        """The rows past the bookmark `after`. From the start, there is at least one piece."""

    def origin(self, earlier: Iterable[Any] = ()) -> Any:
        """JSON that says what the rows are made from. `earlier` are those of earlier writes."""
        return None

    @property
    def repeatable(self) -> bool:
        """Whether an equal origin means equal rows, so that a store may be reused or resumed."""
        return False

    @property
    def threads(self) -> int:
        """How many threads may store the rows."""
        return thread_count(None)

    def fill(self, writer: StoreWriter) -> None:
        """Add the rows that `writer` does not have yet."""
        with closing(self.pieces(writer.bookmark)) as remaining:
            for piece in remaining:
                widened(self.format, writer.schema, piece)
                writer.add(piece.chunk, bookmark=piece.bookmark, skipped=piece.skipped)

    def collect(self, count: int | None = None) -> tuple[Table, SkippedLines]:
        """All rows, or the first `count`, as a table, and the lines that were skipped."""
        schema: Schema | None = None
        chunks = []
        skipped: list[FormatError] = []
        with closing(self.pieces()) as pieces:
            for piece in pieces:
                schema = widened(self.format, schema, piece)
                skipped += piece.skipped
                rows = chunk_rows(piece.chunk)
                if count is not None and count <= rows:
                    chunks.append(slice_chunk(piece.chunk, 0, count))
                    break
                chunks.append(piece.chunk)
                count = count and count - rows
        assert schema is not None
        for number, chunk in enumerate(chunks):  # in place, so that each old chunk is freed
            chunks[number] = conformed(self.format, chunk, schema)
        return Chunked(chunks), [skipped]


class TableRows(RowSource):
    """The rows of a table, of which little is resident at a time."""

    table: Table

    def __init__(self, table: Table, skipped: SkippedLines = ()) -> None:
        self.table, self.skipped = table, skipped

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        yield Piece(empty_chunk(self.table.schema), "")
        yield from (Piece(chunk, "") for chunk in self.table.stream())

    def collect(self, count: int | None = None) -> tuple[Table, SkippedLines]:
        rows = range(self.table.rows)[:count]
        return self.table if count is None else Sliced(self.table, rows), self.skipped


def widened(format: Format, so_far: Schema | None, piece: Piece) -> Schema:
    """The schema that holds the pieces so far and this one."""
    found = schema_of(piece.chunk)
    if so_far is None or found == so_far:
        return so_far or found
    try:
        return format._widen(so_far, found)
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(str(error), piece.path) from None
