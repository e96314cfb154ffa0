"""Tables over mapped shards."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from feedline.columns.chunks import Chunk, slice_chunk
from feedline.columns.column import Column, Int64Array, Ragged, offsets_fit, row_count, text_bytes
from feedline.store.manifest import damaged
from feedline.tables.chunked import overlaps
from feedline.tables.gather import DamagedOffsets
from feedline.tables.paged import Paged

BAD_OFFSETS = "a row's offsets lie outside its values"


class Mapped(Paged):
    """Chunks whose offsets come from files, and are checked as they are used."""

    def __init__(self, chunks: Sequence[Chunk], location: str) -> None:
        super().__init__(chunks)
        self.location = location

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        try:
            return super().take_batches(rows, cuts, names)
        except DamagedOffsets:
            raise damaged(self.location, BAD_OFFSETS) from None

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        for part, first, end in overlaps(self.starts, start, stop):
            chunk = {name: self.parts[part][name] for name in names}
            if not all(_sound(column, first, end) for column in chunk.values()):
                raise damaged(self.location, BAD_OFFSETS)
            yield slice_chunk(chunk, first, end)


def _sound(column: Column, start: int, stop: int) -> bool:
    if isinstance(column, pa.Array):
        column = text_bytes(column)
    if not isinstance(column, Ragged):
        return True
    offsets = column.offsets[start : stop + 1]
    return offsets_fit(offsets, row_count(column.values)) and _sound(
        column.values, int(offsets[0]), int(offsets[-1])
    )
