"""Chunks as the bytes of one Arrow file, without a copy that joins them.

Arrow wants each column in one piece. It gets stand-ins of the right size, whose memory nobody
touches, and tells us which buffers make the file. The real parts then take the stand-ins' places.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import to_record_batch
from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Column, Ragged, join_columns, offsets_from

# Smaller parts are joined sooner than they are written one by one.
LEAST_PART_BYTES = 32 << 10


class _Buffers(io.RawIOBase):
    """A stream that keeps what it is given."""

    def __init__(self) -> None:
        self.given: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, buffer: Any) -> int:
        self.given.append(buffer)
        return len(buffer)


def encoded(chunks: Sequence[Chunk]) -> tuple[list[Any], int]:
    """The buffers of a file with these rows in one record batch, and the size of its footer.

    It empties the chunks, so that the parts of each column are freed as soon as they are joined.
    """
    parts_at: dict[int, list[Array]] = {}

    def whole(parts: list[Column]) -> Column:
        first = parts[0]
        if len(parts) == 1:
            return first
        if isinstance(first, Ragged):
            offsets = offsets_from(np.concatenate([part.lengths for part in parts]))
            return Ragged(whole([part.values for part in parts]), offsets)
        if isinstance(first, pa.Array):
            spelt: Any = whole([_as_bytes(part) for part in parts])
            buffers = [None, pa.py_buffer(spelt.offsets), pa.py_buffer(spelt.values)]
            return pa.Array.from_buffers(first.type, len(spelt.offsets) - 1, buffers)
        numbers = first.dtype.kind in "iuf"
        if not numbers or sum(part.nbytes for part in parts) < LEAST_PART_BYTES * len(parts):
            return join_columns(parts)
        stand_in = np.empty((sum(map(len, parts)), *first.shape[1:]), first.dtype)
        parts_at[stand_in.ctypes.data] = parts
        return stand_in

    names = list(chunks[0])
    columns = {name: whole([_storable(chunk.pop(name)) for chunk in chunks]) for name in names}
    batch, out = to_record_batch(columns), _Buffers()
    with pa.ipc.new_file(pa.PythonFile(out, "w"), batch.schema) as writer:
        writer.write_batch(batch)
        body_end = len(out.given)
    buffers = []
    for buffer in out.given:
        parts = parts_at.pop(buffer.address, None) if isinstance(buffer, pa.Buffer) else None
        buffers += [np.ravel(part).view(np.uint8) for part in parts] if parts else [buffer]
    if parts_at:
        raise RuntimeError(f"pyarrow {pa.__version__} copies the buffers that it writes")
    return buffers, sum(map(len, out.given[body_end:]))


def _as_bytes(text: pa.Array) -> Ragged:
    """Each text as a row of its bytes, without a copy of them."""
    if not len(text):  # its buffers may be absent
        return Ragged(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, starts, content = text.buffers()
    offsets = np.frombuffer(starts, np.int64, len(text) + 1, 8 * text.offset)
    values = np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Ragged(values, offsets - offsets[0])


def _storable(column: Column) -> Column:
    """Arrow packs booleans into bits, which NumPy cannot map."""
    if isinstance(column, Ragged):
        return Ragged(_storable(column.values), column.offsets)
    return column.view(np.uint8) if getattr(column, "dtype", None) == np.bool_ else column
