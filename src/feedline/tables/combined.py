"""Tables made of others: side by side, or one after another."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from feedline.columns.chunks import Chunk, chunk_rows, describe_schema, empty_chunk, slice_chunk
from feedline.columns.column import Int64Array, offsets_from
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked, overlaps
from feedline.tables.gather import Gather


class Beside(Table):
    """A table that takes each column from the table that `owners` names for it."""

    def __init__(self, owners: Mapping[str, Table], rows: int) -> None:
        self.owners: dict[str, Table] = {
            name: owner.owners[name] if isinstance(owner, Beside) else owner
            for name, owner in owners.items()
        }
        self.schema = {name: owner.schema[name] for name, owner in owners.items()}
        self.rows = rows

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

    def __init__(self, parts: Sequence[Table]) -> None:
        self.parts = list(parts)
        self.schema = parts[0].schema
        self.starts = offsets_from([part.rows for part in parts])
        self.rows = int(self.starts[-1])

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        if not (len(rows) and names):
            return empty_chunk({name: self.schema[name] for name in names})
        order = np.argsort(rows)
        rising = rows[order]
        cuts = np.searchsorted(rising, self.starts)
        pieces = [
            self.parts[p].take(rising[cuts[p] : cuts[p + 1]] - self.starts[p], names)
            for p in np.flatnonzero(np.diff(cuts))
        ]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return Gather(pieces).take(back)

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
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


def stack(tables: Sequence[Table]) -> Table:
    """`tables` one after another. One without rows and columns fits any schema."""
    tables = [table for table in tables if table.rows or table.schema] or tables
    for number, table in enumerate(tables):
        if table.schema != tables[0].schema:
            raise ValueError(
                f"dataset {number} has ({describe_schema(table.schema)}), but the first has "
                f"({describe_schema(tables[0].schema)}). Make them agree with select or "
                "with_columns."
            )
    if all(type(table) is Chunked for table in tables):
        return Chunked([chunk for t in tables if isinstance(t, Chunked) for chunk in t.parts])
    return Stacked([p for t in tables for p in (t.parts if type(t) is Stacked else [t])])
