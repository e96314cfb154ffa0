"""One shard: an uncompressed Arrow IPC file with a single record batch."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from feedline.columns.chunks import Chunk, Schema, chunk_rows, share_offsets
from feedline.columns.column import Column, ColumnType, Ragged, blank_column
from feedline.store.encoding import encoded
from feedline.store.manifest import Shard, damaged

_BLOCK_BYTES = 2 << 20


def write_shard(path: Path, chunks: Sequence[Chunk]) -> Shard:
    """Write one or more chunks of one schema, and leave them empty."""
    rows = sum(map(chunk_rows, chunks))
    buffers, tail = encoded(chunks)
    size = checksum = 0
    with path.open("wb") as out:
        for buffer in (memoryview(buffer) for buffer in buffers):
            # The checksum brings each block into the processor's cache for the write.
            for start in range(0, len(buffer), _BLOCK_BYTES):
                block = buffer[start : start + _BLOCK_BYTES]
                checksum = crc32(block, checksum)
                size += out.write(block)
    mapped = _map(path)
    head = min(_positions(pa.ipc.open_file(mapped).get_batch(0), mapped), default=size - tail)
    frame = _frame_checksum(mapped, head, tail)
    return Shard(path.name, rows, size, checksum, head, tail, frame)


def map_shard(
    path: Path, shard: Shard, schema: Schema, shared_offsets: Iterable[Sequence[str]] = ()
) -> Chunk:
    """Read-only columns over the file's pages. Their sizes are checked, their offsets not yet."""
    if (size := path.stat().st_size) != shard.bytes:
        raise damaged(str(path), f"the shard has {size} bytes instead of {shard.bytes}")
    try:
        mapped = _map(path)
        if _frame_checksum(mapped, shard.head_bytes, shard.tail_bytes) != shard.frame_crc32:
            raise ValueError("the shard's header or footer has changed")
        batch = pa.ipc.open_file(mapped).get_batch(0)
        if batch.num_rows != shard.rows:
            raise ValueError(f"the shard has {batch.num_rows} rows instead of {shard.rows}")
        if not all(0 <= position < size for position in _positions(batch, mapped)):
            raise ValueError("the shard is compressed")
        for name, kind in schema.items():
            if batch[name].type != _stored_type(kind):
                raise ValueError(f'"{name}" is {batch[name].type} here, not {kind!r}')
        chunk = {name: _view(batch[name], kind, shard.rows) for name, kind in schema.items()}
    except (pa.ArrowException, ValueError, TypeError, KeyError, AttributeError) as error:
        raise damaged(str(path), str(error)) from None
    return share_offsets(chunk, shared_offsets)


def verify_shard(path: Path, shard: Shard, shown_as: str) -> None:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = crc32(block, checksum)
    if checksum != shard.crc32:
        raise damaged(shown_as, "the shard's bytes do not match their checksum")


def _map(path: Path) -> pa.Buffer:
    """The mapping outlives the file's descriptor, so a store may have any number of shards."""
    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()


def _frame_checksum(mapped: pa.Buffer, head: int, tail: int) -> int:
    content = memoryview(mapped)
    return crc32(content[len(content) - tail :], crc32(content[:head]))


@cache
def _stored_type(kind: ColumnType) -> pa.DataType:
    if kind.shape:
        inner = _stored_type(ColumnType(kind.dtype, kind.shape[1:]))
        return pa.large_list(inner) if kind.ragged else pa.list_(inner, kind.shape[0])
    if kind.text:
        return pa.large_string()
    return pa.uint8() if kind.dtype == np.bool_ else pa.from_numpy_dtype(kind.dtype)


def _view(array: pa.Array, kind: ColumnType, rows: int) -> Column:
    """NumPy refuses a buffer that is too short for its count."""
    if rows == 0:
        return blank_column(kind)
    if kind.ragged:
        offsets = np.frombuffer(array.buffers()[1], np.int64, rows + 1)
        inner = ColumnType(kind.dtype, kind.shape[1:])
        return Ragged(_view(array.values, inner, len(array.values)), offsets)
    if kind.text:
        return array
    shape = (rows, *(size or 0 for size in kind.shape))
    return np.frombuffer(array.buffers()[-1] or b"", kind.dtype, math.prod(shape)).reshape(shape)


def _positions(batch: pa.RecordBatch, mapped: pa.Buffer) -> list[int]:
    """Where each of the batch's buffers starts in the file."""
    buffers = [buffer for column in batch.columns for buffer in column.buffers() if buffer]
    return [buffer.address - mapped.address for buffer in buffers]
