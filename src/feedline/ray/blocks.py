"""Chunks as Ray's blocks, and back. Ray infers each block's types by itself, so they may differ."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import (
    empty_batch,
    from_arrow_table,
    table_meanings,
    to_arrow_array,
    to_record_batch,
)
from feedline.columns.chunks import (
    Chunk,
    Schema,
    empty_chunk,
    merged_meanings,
    out_of_order,
    schema_of,
)
from feedline.columns.column import Column, blank_column, offsets_from
from feedline.columns.meaning import PLAIN, Meaning
from feedline.columns.serialization import schema_from_json, schema_to_json
from feedline.columns.structs import leaves
from feedline.formats.base import Bookmark, Format, Piece
from feedline.store.source import RowSource

if TYPE_CHECKING:
    import ray.data

# A column of nulls or empty lists has no type. Blocks up to this size wait for one that shows it.
MOST_UNTYPED_BYTES = 64 << 20
# The key of an Arrow field's metadata that holds the column's meaning.
MEANING_KEY = b"feedline"


@dataclass(frozen=True, kw_only=True)
class _WideningBlocks(Format):
    """The format of chunks whose types only ever widen, as those of `RayRows` do."""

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
        """Yield at least one piece. A piece's types are wide enough for all earlier pieces."""
        before: list[pa.Table] = []
        with closing(blocks_of(self._dataset)) as blocks:
            while waiting := _until_typed(blocks, before):
                meanings = out_of_order(reduce(merged_meanings, map(_meanings, waiting)))
                table = _joined([*before, *map(_flat, waiting)])
                for chunk in from_arrow_table(table):
                    yield Piece(chunk, "", meanings=meanings)
                before = [_without_rows(table, schema_of(chunk))]


def to_block(chunk: Chunk, schema: Schema) -> pa.Table:
    """A chunk as a block. Each column's meaning goes along for as long as Ray keeps its field."""
    arrays = [_array(column, schema[name].meaning.zone) for name, column in chunk.items()]
    fields = [pa.field(name, array.type) for name, array in zip(chunk, arrays, strict=True)]
    for place, name in enumerate(chunk):
        if schema[name].meaning != PLAIN:
            note = json.dumps(schema_to_json({name: schema[name]}))
            fields[place] = fields[place].with_metadata({MEANING_KEY: note})
    return pa.table(arrays, schema=pa.schema(fields))


def _array(column: Column, zone: str | None) -> pa.Array:
    """A column in Arrow. Fixed axes make a tensor, which Ray hands out as one array a batch."""
    if not (isinstance(column, np.ndarray) and column.ndim > 1 and column.dtype.kind in "iuf"):
        return to_arrow_array(column, zone)
    flat = to_arrow_array(column.reshape(len(column), int(np.prod(column.shape[1:]))))
    kind = pa.fixed_shape_tensor(flat.type.value_type, column.shape[1:])
    return pa.ExtensionArray.from_storage(kind, flat)


def _until_typed(blocks: Iterator[pa.Table], before: list[pa.Table]) -> list[pa.Table]:
    """The next block, and as many more as it takes to learn the type of every column."""
    waiting, size = [], 0
    for block in blocks:
        waiting.append(block)
        size += block.nbytes + block.num_rows
        before = [_joined([*before, _flat(block[:1])[:0]])]
        if size >= MOST_UNTYPED_BYTES or not any(map(_untyped, before[0].schema.types)):
            break
    return waiting


def _without_rows(table: pa.Table, schema: Schema) -> pa.Table:
    """`table`'s types, but reals where `schema` has them, as for integers with nulls."""
    reals = {name: blank_column(kind) for name, kind in schema.items() if kind.dtype.kind == "f"}
    kept = {name: table[name][:0] for name in schema}
    return pa.table(kept | {name: to_arrow_array(column) for name, column in reals.items()})


def _meanings(block: pa.Table) -> dict[str, Meaning]:
    """The meanings that `to_block` noted, and the zones of the block's times."""
    meanings = {}
    for field in block.schema:
        if note := (field.metadata or {}).get(MEANING_KEY):
            [kind] = schema_from_json(json.loads(note)).values()
            meanings[field.name] = kind.meaning
    return table_meanings(block) | meanings


def blocks_of(dataset: "ray.data.Dataset") -> Generator[pa.Table, None, None]:
    options = dataset.context.execution_options
    kept_order, options.preserve_order = options.preserve_order, True
    found = False
    try:
        with closing(iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))) as blocks:
            for block in blocks:
                if block.num_rows:
                    found = True
                    yield block
    finally:
        options.preserve_order = kept_order
    if not found:
        schema = getattr(dataset.schema(), "base_schema", None)
        fields = schema if isinstance(schema, pa.Schema) else []
        yield pa.Table.from_batches([empty_batch(pa.schema(fields))])


def _flat(block: pa.Table) -> pa.Table:
    """The block with its tensors as lists, and each field of a struct as a column."""
    columns = zip(block.column_names, block.columns, strict=True)
    arrays = {name: _lists(name, column.combine_chunks()) for name, column in columns}
    flat = list(leaves(pa.record_batch(arrays)))
    return pa.table([array for _, array in flat], [name for name, _ in flat])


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
