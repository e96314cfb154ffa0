"""What a shuffle and a sort on disk share: their scratch stores, and runs that fit in memory."""

import copy
import shutil
from abc import abstractmethod
from collections.abc import Generator, Iterator

import numpy as np

from feedline.columns.chunks import Schema, empty_chunk, meanings_of, out_of_order
from feedline.columns.column import Int64Array
from feedline.formats.base import Bookmark, Piece
from feedline.store.cache import cached_store, entry_path
from feedline.store.location import Folder, LocalFolder
from feedline.store.opening import Skipped, Store
from feedline.store.origin import Origin
from feedline.store.source import RowSource
from feedline.store.transaction import SHUFFLING
from feedline.store.writer import StoreWriter

# The system maps up to 2 MB around a page with it, so a release reaches so far to both sides.
NEIGHBOUR_ROWS = 1 << 19

# For each run, a first row and an end.
Bounds = tuple[Int64Array, Int64Array]


class Reordered(RowSource):
    """The rows of `source` in another order, on their way into the store `dest`.

    Two scratch copies lie in the store's folder meanwhile, or in the cache for a URL.
    """

    def __init__(self, source: RowSource, dest: Folder) -> None:
        self._source = source
        self.format, self.bookmark_kind = source.format, source.bookmark_kind
        self.reads_here = source.reads_here
        if isinstance(dest, LocalFolder):
            self._scratch = dest.path / SHUFFLING
        else:
            self._scratch = entry_path("shuffling", dest.location)

    @abstractmethod
    def _reordered(self, store: Store, done: int) -> Iterator[Piece]:
        """The rows of `store` in the new order, after the first `done`. Bookmarks count rows."""

    @property
    def threads(self) -> int:
        return self._source.threads

    def for_append(self, stored: Schema | None, unseen: Origin) -> RowSource:
        appended = copy.copy(self)
        appended._source = self._source.for_append(stored, unseen)
        return appended

    def fill(self, writer: StoreWriter) -> None:
        keep = False
        try:
            super().fill(writer)
        except (KeyboardInterrupt, OSError):
            keep = self.repeatable
            raise
        finally:
            if not keep:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        self._scratch.mkdir(0o700, parents=True, exist_ok=True)
        if not isinstance(store := self._source.table, Store):
            store = cached_store(self._scratch / "rows", self._source)
        if after is None:
            blank = empty_chunk(store.schema)
            yield Piece(blank, "", meanings=out_of_order(meanings_of(store.schema)))
            yield from (Piece(blank, "", lines) for lines in Skipped(store).batches())
        yield from self._reordered(store, after or 0)


def rows_within(store: Store, size: int) -> int:
    """How many rows of `store` take at most about `size` bytes.

    It is a power of two, so that it hardly ever depends on how the rows lie in shards.
    """
    stored = sum(s.bytes - s.head_bytes - s.tail_bytes for s in store.manifest.shards)
    return 1 << max(store.rows * size // max(stored, 1), 1).bit_length() - 1


def release_around(store: Store, read: Bounds, runs: Bounds) -> None:
    """Take the rows that were `read` of each of `runs` out of resident memory."""
    starts = np.maximum(read[0] - NEIGHBOUR_ROWS, runs[0])
    stops = np.minimum(read[1] + NEIGHBOUR_ROWS, runs[1])
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        store.release(start, stop)
