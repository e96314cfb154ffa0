"""Tables made of others: side by side, or one after another."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_rows,
    empty_chunk,
    slice_chunk,
    with_written,
)
from feedline.columns.column import Int64Array, offsets_from
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked, by_part, overlaps
from feedline.tables.gather import DamagedOffsets, Gather


class Beside(Table):
    """A table that takes each column from the table that `owners` names for it.

    Its columns mean what they mean to their owners, unless there is a `schema`.
    """

    def __init__(
        self, owners: Mapping[str, Table], rows: int, schema: Schema | None = None
    ) -> None:
        self.owners: dict[str, Table] = {
            name: owner.owners[name] if isinstance(owner, Beside) else owner
            for name, owner in owners.items()
        }
        self.schema = schema or {name: owner.schema[name] for name, owner in owners.items()}
        self.rows = rows
        self.depth = max((owner.depth for owner in self.owners.values()), default=0) + 1
        self.from_sorted_store = any(owner.from_sorted_store for owner in owners.values())
        for owner in dict.fromkeys(owners.values()):
            if owner.has_grown:
                self.share_writes(owner)
                break

    def share_writes(self, table: Table) -> None:
        """Take the writes from `table`, which has the same rows but need not own a column."""
        self.appended_at, self.mixed_writes = table.appended_at, table.mixed_writes
        if self.mixed_writes:
            self.depth = max(self.depth, table.depth)

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        taken: Chunk = dict.fromkeys(names)
        for owner, owned in self._by_owner(names):
            taken |= owner.take(rows, owned)
        return taken

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        batches: list[Chunk] = [dict.fromkeys(names) for _ in cuts[1:]]
        for owner, owned in self._by_owner(names):
            for batch, part in zip(batches, owner.take_batches(rows, cuts, owned), strict=True):
                batch.update(part)
        return batches

    def expect(self, start: int, stop: int) -> None:
        for owner in dict.fromkeys(self.owners.values()):
            owner.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        for owner in dict.fromkeys(self.owners.values()):
            owner.release(start, stop)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        streams = [owner.read(start, stop, owned) for owner, owned in self._by_owner(names)]
        heads: list[Chunk] = [{} for _ in streams]
        while streams and start < stop:
            heads = [
                head if chunk_rows(head) else next(stream)
                for head, stream in zip(heads, streams, strict=True)
            ]
            count = min(map(chunk_rows, heads))
            chunk: Chunk = dict.fromkeys(names)
            for head in heads:
                chunk |= slice_chunk(head, 0, count)
            heads = [slice_chunk(head, count, chunk_rows(head)) for head in heads]
            start += count
            yield chunk

    def _by_owner(self, names: Sequence[str]) -> list[tuple[Table, list[str]]]:
        owned: dict[Table, list[str]] = {}
        for name in names:
            owned.setdefault(self.owners[name], []).append(name)
        return list(owned.items())


class Stacked(Table):
    """A table that joins tables of one schema, one after another."""

    def __init__(self, parts: Sequence[Table], schema: Schema | None = None) -> None:
        self.parts = list(parts)
        self.schema = schema or parts[0].schema
        self.starts = offsets_from([part.rows for part in parts])
        self.rows = int(self.starts[-1])
        self.depth = max(part.depth for part in parts) + 1
        self.from_sorted_store = any(part.from_sorted_store for part in parts)

    def by_part(self, rows: Int64Array) -> Iterator[tuple[Table, Int64Array, Int64Array]]:
        """Each part that has some of `rows`, their rising numbers in it, and their places."""
        return ((self.parts[p], own, places) for p, own, places in by_part(self.starts, rows))

    @cached_property
    def _flat(self) -> Chunked | None:
        """The chunks of all parts as one table, so that a batch is one gather."""
        chunks: list[Chunk] = []
        for part in self.parts:
            if (own := part.flat_chunks()) is None:
                return None
            chunks += own
        return Chunked(chunks)

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        if self._flat is not None:
            with suppress(DamagedOffsets):  # The part raises it again below, with its name.
                return self._flat.take(rows, names)
        if not (len(rows) and names):
            return empty_chunk({name: self.schema[name] for name in names})
        shares = list(self.by_part(rows))
        pieces = [part.take(own, names) for part, own, _ in shares]
        back = np.empty_like(rows)
        back[np.concatenate([places for _, _, places in shares])] = np.arange(len(rows))
        return Gather(pieces).take(back)

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        if self._flat is not None:
            with suppress(DamagedOffsets):
                return self._flat.take_batches(rows, cuts, names)
        if len(cuts) == 2 or not names:
            return super().take_batches(rows, cuts, names)
        # One more copy costs less than a call to each part for each batch.
        whole = Gather([self.take(rows, names)])
        return whole.take_batches(np.arange(len(rows), dtype=np.int64), cuts)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        for part, first, end in overlaps(self.starts, start, stop):
            yield from self.parts[part].read(first, end, names)

    def expect(self, start: int, stop: int) -> None:
        for part, first, end in overlaps(self.starts, start, stop):
            self.parts[part].expect(first, end)

    def release(self, start: int, stop: int) -> None:
        for part, first, end in overlaps(self.starts, start, stop):
            self.parts[part].release(first, end)

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in self.__dict__.items()
            if name not in ("_flat", "segments")
        }


def with_added(table: Table, added: Table, written: Schema | None = None) -> Table:
    """`table` with the columns of `added`, or those of them that `written` describes."""
    written = added.schema if written is None else written
    owners = dict.fromkeys(table.schema, table) | dict.fromkeys(written, added)
    beside = Beside(owners, table.rows, with_written(table.schema, written))
    beside.share_writes(table)
    return beside
