"""Rows that can fill a store."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing

from feedline.columns.chunks import (
    Schema,
    chunk_rows,
    empty_chunk,
    meanings_of,
    schema_of,
    slice_chunk,
    with_meanings,
)
from feedline.formats.base import Bookmark, Format, Piece
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import thread_count
from feedline.sources.identity import FileIdentity
from feedline.store.opening import Store
from feedline.store.origin import UNKNOWN, VIEW, Origin
from feedline.store.schemas import common_schema, in_schema
from feedline.store.writer import StoreWriter
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Beside, Stacked
from feedline.tables.lookup import Joined
from feedline.tables.spilling import view_digest
from feedline.tables.views import Filtered, Sliced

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
    # The first row of each append, if these are the rows of a store in their order.
    appended_at: tuple[int, ...] = ()
    # Whether the rows are in the order of a `sort_by`, which their store then remembers.
    sorted = False
    # Whether this process reads the files from a disk, so that hashing them too costs little.
    reads_here = False

    @abstractmethod
    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        """The rows past the bookmark `after`. From the start, there is at least one piece."""

    def origin(self) -> Origin:
        """What the rows are made from."""
        return UNKNOWN

    @property
    def repeatable(self) -> bool:
        """Whether a matching origin means equal rows, so that a store may be reused or resumed."""
        return self.origin().repeatable

    def for_append(self, stored: Schema | None, unseen: Origin) -> RowSource:
        """The rows of only the files in `unseen`, for a store that has the columns `stored`."""
        if len(unseen.files) < len(self.origin().files):
            raise ValueError(
                "the store has some of these rows already, since their source has grown or is "
                "named twice. Append only the new rows, as in data[earlier_count:]."
            )
        return self

    @property
    def threads(self) -> int:
        """How many threads may store the rows."""
        return thread_count(None)

    def fill(self, writer: StoreWriter) -> None:
        """Add the rows that `writer` does not have yet."""
        with closing(self.pieces(writer.bookmark)) as remaining:
            for piece in remaining:
                widened(self.format, writer.schema, piece)
                chunk, _, skipped, bookmark, meanings = piece
                writer.add(chunk, meanings=meanings, bookmark=bookmark, skipped=skipped)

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
            chunks[number] = in_schema(self.format, chunk, schema)
        return Chunked(chunks, meanings_of(schema)), [skipped]


class TableRows(RowSource):
    """The rows of a table, of which little is resident at a time."""

    table: Table

    def __init__(self, table: Table, skipped: SkippedLines = ()) -> None:
        self.table, self.skipped, self.appended_at = table, skipped, table.appended_at
        self.sorted = _is_sorted(table)

    def origin(self) -> Origin:
        """The shards of the stores that these rows are, or a hash if they are a view of stores."""
        stores = stores_behind(self.table)
        if not (shards := tuple(shard for store in stores for shard in _shards_of(store))):
            digest = view_digest(self.table)
            return Origin(recipe={VIEW: digest}) if digest else UNKNOWN
        origin = Origin(shards, carried=tuple(o for s in stores for o in s.manifest.origins))
        whole = all(list(store.schema) == list(self.table.schema) for store in stores)
        return origin if whole else origin.with_recipe(columns=list(self.table.schema))

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        meanings = meanings_of(self.table.schema)
        yield Piece(empty_chunk(self.table.schema), "", meanings=meanings)
        yield from (Piece(chunk, "", meanings=meanings) for chunk in self.table.stream())

    def collect(self, count: int | None = None) -> tuple[Table, SkippedLines]:
        rows = range(self.table.rows)[:count]
        return self.table if count is None else Sliced(self.table, rows), self.skipped


def stores_behind(table: Table | None) -> list[Store]:
    """The stores whose rows these are, whole and in order, though perhaps with fewer columns."""
    if isinstance(table, Stacked):
        parts = list(map(stores_behind, table.parts))
        return [store for part in parts for store in part] if all(parts) else []
    if isinstance(table, Beside) and len(owners := set(table.owners.values())) == 1:
        return stores_behind(owners.pop())
    return [table] if isinstance(table, Store) else []


def _is_sorted(table: Table) -> bool:
    """Whether these are rows of one sorted store, in its order."""
    if isinstance(table, Beside):
        return any(map(_is_sorted, set(table.owners.values())))
    if isinstance(table, Joined):
        return _is_sorted(table.source)
    if isinstance(table, Filtered) or (isinstance(table, Sliced) and table.range.step > 0):
        return _is_sorted(table.parent)
    return isinstance(table, Store) and table.from_sorted_store


def _shards_of(store: Store) -> list[FileIdentity]:
    """A shard's name is never used twice. Its digest also knows a store that was written again."""
    shards = store.manifest.shards
    content = zlib.crc32(repr([shard[1:] for shard in shards]).encode())
    return [
        FileIdentity(s.file, None, s.file, s.bytes, f"{content}-{number}-{s.crc32}")
        for number, s in enumerate(shards)
    ]


def widened(format: Format, so_far: Schema | None, piece: Piece) -> Schema:
    """The schema that holds the pieces so far and this one. An error names the piece's file."""
    try:
        return common_schema(format, so_far, with_meanings(schema_of(piece.chunk), piece.meanings))
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(str(error), piece.path) from None
