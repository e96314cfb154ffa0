"""The interface of every table: rows are taken by number, or read in sequence."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from feedline.columns.chunks import Chunk, Schema, chunk_bytes, chunk_rows, empty_chunk, join_chunks
from feedline.columns.column import Array, Column, Int64Array, Ragged
from feedline.runtime.errors import UnknownColumn, WrongArgument
from feedline.runtime.memory import machine_bytes, refuse_past_memory
from feedline.tables.budget import UNLIMITED, OverBudget, budget

STREAMED_BYTES = 8 << 20
# The rows by which the size of a whole column is estimated.
SIZE_PROBES = 256

# Gives for each row the number of the write that brought it. Where the rows of a write once had
# another order, a fraction on top of the number says which.
FindWrites = Callable[[], Array]


class Table(ABC):
    """A table is an immutable sequence of rows of one schema. All methods are thread-safe.

    Views skip the tables between them and their data, so what a column means is known only to the
    schema of the outermost table.
    """

    schema: Schema
    rows: int
    # The longest chain of tables below this one.
    depth = 0
    # The first row of each append to a store. A seeded split deals out each write by itself.
    appended_at: tuple[int, ...] = ()
    # Takes the place of that where a view has mixed the writes.
    mixed_writes: FindWrites | None = None
    # For a concat, a few tables that hold its rows in turn, and may have indexes to use again.
    segments: tuple["Table", ...] = ()
    # Such rows may be too many for memory, so what calls keep for each of them goes to files.
    from_sorted_store = False
    # A hash of all values, if the table knows one without reading them.
    content_digest: str | None = None

    @property
    def has_grown(self) -> bool:
        """Whether the rows are those of a store that has been appended to."""
        return bool(self.appended_at or self.mixed_writes)

    @abstractmethod
    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        """A writable copy of the named columns at `rows`, a contiguous array of valid numbers."""

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        """`take` for the rows between each two of `cuts`, where one call for all is cheaper."""
        return [self.take(rows[start:stop], names) for start, stop in pairwise(cuts)]

    def flat_chunks(self) -> Sequence[Chunk] | None:
        """The chunks that hold exactly these rows, if they lie in memory or in mapped files."""
        return None

    def expect(self, start: int, stop: int) -> None:  # noqa: B027
        """A hint: these rows will be taken soon. Returns when they have been read, in sequence."""

    def release(self, start: int, stop: int) -> None:  # noqa: B027
        """A hint: these rows need not stay in memory."""

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        """The rows from `start` to `stop` as chunks that have rows. Never write to them."""
        count = 64
        while start < stop:
            count = min(count, stop - start)
            try:
                # The rows so far say nothing of how long the next ones are.
                with budget(8 * STREAMED_BYTES if count > 1 else UNLIMITED):
                    chunk = self.take(np.arange(start, start + count, dtype=np.int64), names)
            except OverBudget:
                count = max(1, count // 8)
                continue
            start += count
            count = max(1, min(8 * count, count * STREAMED_BYTES // max(chunk_bytes(chunk), 1)))
            yield chunk

    def chunks(self, names: Iterable[str] | None = None) -> Iterator[Chunk]:
        """All rows in sequence, of all columns or of those named."""
        return self.read(0, self.rows, self.known(self.schema if names is None else names))

    def stream(self, names: Iterable[str] | None = None) -> Iterator[Chunk]:
        """Like `chunks`, but rows that have been passed are released from memory."""
        recent = deque([0] * 4, maxlen=4)  # a consumer's threads may still read the last few
        for chunk in self.chunks(names):
            yield chunk
            self.release(recent[0], recent[1])
            recent.append(recent[-1] + chunk_rows(chunk))
        self.release(recent[0], recent[-1])

    def column(self, name: str) -> Column:
        """One whole column, copied unless it is one chunk. Never write to it."""
        chunks = self.chunks([name])
        first = next(chunks, None) or empty_chunk({name: self.schema[name]})
        if chunk_rows(first) == self.rows:
            return first[name]
        if self._bytes_if_like(first) > machine_bytes():  # The first rows may just be long ones.
            spaced = np.arange(0, self.rows, -(-self.rows // SIZE_PROBES), dtype=np.int64)
            refuse_past_memory(
                self._bytes_if_like(self.take(spaced, [name])),
                f'a copy of all {self.rows:,} rows of "{name}"',
                "Take a slice of the rows first, or iterate over them with a Loader.",
            )
        return join_chunks([first, *chunks])[name]

    def _bytes_if_like(self, some_rows: Chunk) -> int:
        return chunk_bytes(some_rows) * self.rows // chunk_rows(some_rows)

    def single_values(self, name: str, purpose: str) -> Column:
        """One whole column as a flat array or as text. An error names `purpose` as its user."""
        return self.single(self.column(name), name, purpose)

    def single(self, column: Column, name: str, purpose: str) -> Column:
        """A part of the column `name` as a flat array or as text."""
        if isinstance(column, Ragged) and (column.lengths == 1).all():  # as many slots are
            column = column.values
        if getattr(column, "shape", ())[1:] == (1,):
            column = column[:, 0]
        if isinstance(column, Ragged) or getattr(column, "ndim", 1) != 1:
            raise ValueError(
                f'{purpose} needs one value a row, but "{name}" is {self.schema[name]!r}. '
                "Add such a column with with_columns."
            )
        return column

    def known(self, names: Iterable[str]) -> tuple[str, ...]:
        """`names` without repeats, or a ValueError that lists the columns there are."""
        names = tuple(names)
        for name in names:
            if isinstance(name, Iterable) and not isinstance(name, str):
                raise WrongArgument(
                    f"expected the name of one column, found {name!r:.80}. To use an array, or "
                    "several columns as one, add it as a column with with_columns."
                )
            if name not in self.schema:
                raise UnknownColumn(name, self.schema)
        return tuple(dict.fromkeys(names))
