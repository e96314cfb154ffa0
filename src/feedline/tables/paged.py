"""Tables over mapped files, whose pages can be read ahead and let go."""

from collections.abc import Callable

from feedline.columns.chunks import Chunk
from feedline.columns.column import Column
from feedline.columns.paging import drop_pages, read_ahead
from feedline.runtime.scratch import SavedArrays
from feedline.tables.chunked import Chunked, overlaps


class Paged(Chunked):
    """Chunks that are all mapped from files. Other memory would be lost when it is released."""

    def expect(self, start: int, stop: int) -> None:
        self._advise(read_ahead, start, stop)

    def release(self, start: int, stop: int) -> None:
        self._advise(drop_pages, start, stop)

    def _advise(self, advice: Callable[[Column, int, int], None], start: int, stop: int) -> None:
        for part, first, end in overlaps(self.starts, start, stop):
            for column in self.parts[part].values():
                advice(column, first, end)


class _SavedColumns(Paged):
    """Columns in the cache. They pickle as their path while they are there."""

    def __reduce__(self) -> tuple[object, ...]:
        return as_table, tuple(self.parts)


def as_table(columns: Chunk) -> Chunked:
    """The table of the columns that `made_once` gave."""
    return (_SavedColumns if isinstance(columns, SavedArrays) else Chunked)([columns])
