"""Ray's blocks as chunks. Ray infers each block's types by itself, so they may differ."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import from_arrow_table, to_record_batch
from feedline.columns.chunks import Chunk, Schema, empty_chunk, schema_of
from feedline.columns.column import offsets_from
from feedline.columns.structs import leaves
from feedline.formats.base import Bookmark, Format, Piece
from feedline.store.source import RowSource

if TYPE_CHECKING:
    import ray.data

# A column of nulls or empty lists has no type. Blocks up to this size wait for one that shows it.
MOST_UNTYPED_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class _WideningBlocks(Format):
    """The format of chunks whose types only ever widen, as those of `chunks_of` do."""

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        return found

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        [wider] = from_arrow_table(_joined([_table(empty_chunk(schema)), _table(chunk)]))
        return wider


class RayRows(RowSource):
    """The rows of a `ray.data.Dataset`, which pass through the driver."""

    format = _WideningBlocks()

    def __init__(self, dataset: "ray.data.Dataset") -> None:
        self._dataset = dataset

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        with closing(chunks_of(self._dataset)) as chunks:
            yield from (Piece(chunk, "") for chunk in chunks)


def chunks_of(dataset: "ray.data.Dataset") -> Generator[Chunk, None, None]:
    """Yield at least one chunk. A chunk's types are wide enough for all earlier chunks."""
    waiting: list[pa.Table] = []
    waiting_bytes = 0
    before: list[pa.Table] = []
    with closing(_blocks(dataset)) as blocks:
        for block in blocks:
            waiting.append(block)
            waiting_bytes += block.nbytes + block.num_rows
            known = _joined([table.slice(0, 0) for table in [*before, block]])
            if any(map(_untyped, known.schema.types)) and waiting_bytes < MOST_UNTYPED_BYTES:
                before = [known]
                continue
            for chunk in from_arrow_table(_joined([*before, *waiting])):
                yield chunk
            before, waiting, waiting_bytes = [_table(empty_chunk(schema_of(chunk)))], [], 0
    if waiting:
        yield from from_arrow_table(_joined([*before, *waiting]))


def _blocks(dataset: "ray.data.Dataset") -> Generator[pa.Table, None, None]:
    options = dataset.context.execution_options
    kept_order, options.preserve_order = options.preserve_order, True
    found = False
    try:
        with closing(iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))) as blocks:
            for block in blocks:
                if block.num_rows:
                    found = True
                    yield _flat(block)
    finally:
        options.preserve_order = kept_order
    if not found:
        schema = getattr(dataset.schema(), "base_schema", None)
        fields = schema if isinstance(schema, pa.Schema) else []
        yield pa.table({f.name: _lists(f.name, pa.nulls(0, f.type)) for f in fields})


def _flat(block: pa.Table) -> pa.Table:
    """The block with its tensors as lists, and each field of a struct as a column."""
    columns = zip(block.column_names, block.columns, strict=True)
    arrays = {name: _lists(name, column.combine_chunks()) for name, column in columns}
    names, flat = zip(*leaves(pa.record_batch(arrays)), strict=True)
    return pa.table(list(flat), list(names))


def _lists(name: str, array: pa.Array) -> pa.Array:
    """Tensors, Arrow's and Ray's own, as lists of lists."""
    kind = array.type
    if not isinstance(kind, pa.BaseExtensionType):
        return array
    storage = array.storage
    if pa.types.is_struct(storage.type) and {"data", "shape"} <= {f.name for f in storage.type}:
        return _ragged(name, storage)
    if getattr(kind, "shape", None) is None:
        return array
    axes = getattr(kind, "permutation", None) or []
    if storage.null_count or axes != sorted(axes):
        raise ValueError(f'column "{name}" has null or transposed tensors. Fill or copy them.')
    return _fixed(storage.flatten(), len(storage), kind.shape)


def _ragged(name: str, storage: pa.StructArray) -> pa.Array:
    ranks = np.unique(storage.field("shape").value_lengths().fill_null(0).to_numpy())
    sizes = storage.field("shape").flatten().to_numpy()
    if not len(storage):
        return pa.nulls(0, pa.large_list(storage.field("data").type.value_type))
    shapes = sizes.reshape(len(storage), -1) if len(ranks) == 1 and ranks[0] else None
    if storage.null_count or shapes is None or (shapes[:, 1:] != shapes[0, 1:]).any():
        raise ValueError(
            f'column "{name}" has tensors that are null, or differ in more than their first axis. '
            "Pad them, or give them as lists of lists."
        )
    offsets = offsets_from(shapes[:, 0])
    entries = _fixed(storage.field("data").flatten(), int(offsets[-1]), shapes[0, 1:].tolist())
    return pa.LargeListArray.from_arrays(offsets, entries)


def _fixed(values: pa.Array, rows: int, shape: Sequence[int]) -> pa.Array:
    if not shape:
        return values
    inner = _fixed(values, rows * shape[0], shape[1:])
    return pa.Array.from_buffers(pa.list_(inner.type, shape[0]), rows, [None], children=[inner])


def _joined(tables: list[pa.Table]) -> pa.Table:
    if other := [t for t in tables if set(t.column_names) != set(tables[0].column_names)]:
        raise ValueError(
            f"some rows have the columns {tables[0].column_names}, and others "
            f"{other[0].column_names}. Give all rows the same."
        )
    try:
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    except pa.ArrowException as error:
        raise ValueError(f"the blocks differ in their types: {error}. Cast them first.") from None


def _table(chunk: Chunk) -> pa.Table:
    return pa.Table.from_batches([to_record_batch(chunk)])


def _untyped(kind: pa.DataType) -> bool:
    return _untyped(kind.value_type) if hasattr(kind, "value_type") else pa.types.is_null(kind)
