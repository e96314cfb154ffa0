"""Datasets to and from Ray Data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import to_arrow_array
from feedline.columns.chunks import Chunk, empty_chunk
from feedline.columns.column import Column
from feedline.dataset import Dataset, stored, table_of
from feedline.ray.blocks import RayRows
from feedline.ray.mapping import item_of, one_block_an_item, ray_data
from feedline.ray.tasks import table_tasks
from feedline.runtime.errors import WrongArgument
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location

if TYPE_CHECKING:
    import ray.data


def to_ray(data: Dataset) -> ray.data.Dataset:
    """A lazy `ray.data.Dataset` of the rows of `data`, set to keep their order.

    Ragged axes become Arrow lists, and columns with fixed axes tensors. Workers read a store, or a
    view of one, themselves, so they must reach it. Rows in memory are copied to Ray's object store.
    """
    table = table_of(data)
    if not table.rows:
        return ray_data().from_arrow(_block(empty_chunk(table.schema)))
    tasks, options = table_tasks(table)

    def feedline_rows(batch: pa.Table) -> Iterator[pa.Table]:
        for piece in item_of(batch).pieces(options):
            yield _block(piece.chunk)

    return one_block_an_item(tasks).map_batches(
        feedline_rows, batch_size=None, batch_format="pyarrow"
    )


def from_ray(
    dataset: ray.data.Dataset,
    *,
    dest: Location | None = None,
    overwrite: bool = False,
    append: bool = False,
) -> Dataset:
    """The rows of Ray's `dataset` in order: in memory, or streamed into the store `dest`.

    Lists become ragged columns, and tensors columns with fixed axes. The first axis of a tensor
    may vary from row to row, and is then ragged. Nulls are read as by `Dataset.from_arrow`.
    `overwrite` replaces a store that is there, and `append` adds to it.
    """
    if not isinstance(dataset, ray_data().Dataset):
        raise WrongArgument(f"expected a ray.data.Dataset, found {type(dataset).__name__}")
    if_exists = if_exists_from(overwrite, append)
    if dest is not None:
        return stored(build_store(RayRows(dataset), dest, if_exists).store)
    if if_exists != "refuse":
        raise WrongArgument("overwrite and append are for a store. Pass its folder as dest.")
    return Dataset(RayRows(dataset).collect()[0])


def _block(chunk: Chunk) -> pa.Table:
    return pa.table({name: _array(column) for name, column in chunk.items()})


def _array(column: Column) -> pa.Array:
    """A column in Arrow. Fixed axes make a tensor, which Ray hands out as one array a batch."""
    if not (isinstance(column, np.ndarray) and column.ndim > 1 and column.dtype.kind in "iuf"):
        return to_arrow_array(column)
    flat = to_arrow_array(column.reshape(len(column), int(np.prod(column.shape[1:]))))
    kind = pa.fixed_shape_tensor(flat.type.value_type, column.shape[1:])
    return pa.ExtensionArray.from_storage(kind, flat)
