"""Datasets to and from Ray Data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from feedline.columns.chunks import empty_chunk
from feedline.dataset import Dataset, stored, table_of
from feedline.ray.blocks import RayRows, to_block
from feedline.ray.mapping import item_of, one_block_an_item, ray_data
from feedline.ray.tasks import table_tasks
from feedline.runtime.errors import WrongArgument
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location

if TYPE_CHECKING:
    import ray.data


def to_ray(data: Dataset) -> ray.data.Dataset:
    """Make a lazy `ray.data.Dataset` of a dataset's rows, set to keep their order.

    Ragged axes become Arrow lists, and text Arrow text. Numbers with fixed axes become a tensor
    column, which is one array [rows, ...] in a NumPy batch.

    Args:
        data: The rows. Of a store, or a view of one, only the name is sent, so the workers must
            reach it. Rows in memory are copied to Ray's object store.

    Returns:
        Ray's dataset, from which `from_ray` gives back every dtype and axis.

    Examples:
        >>> rows = to_ray(Dataset.from_arrays({"ids": [[4, 7], [2]]}))  # doctest: +SKIP
    """
    table = table_of(data)
    if not table.rows:
        return ray_data().from_arrow(to_block(empty_chunk(table.schema), table.schema))
    (tasks, options), schema = table_tasks(table), table.schema

    def feedline_rows(batch: pa.Table) -> Iterator[pa.Table]:
        for piece in item_of(batch).pieces(options):
            yield to_block(piece.chunk, schema)

    # Ray must not move a later `limit` onto the tasks, each of which becomes many rows.
    return one_block_an_item(tasks).map_batches(
        feedline_rows, batch_size=None, batch_format="pyarrow", udf_modifying_row_count=True
    )


def from_ray(
    dataset: ray.data.Dataset,
    *,
    dest: Location | None = None,
    overwrite: bool = False,
    append: bool = False,
) -> Dataset:
    """Bring the rows of a `ray.data.Dataset` to the driver, in their order.

    Lists become ragged columns, and tensors columns with fixed axes. The first axis of a tensor
    may vary from row to row, and is then ragged. Nulls are read as by `Dataset.from_arrow`. Ray
    infers types block by block, and they are widened to one schema, so integers with a null in any
    block become float64.

    Args:
        dataset: Ray's dataset, which this call runs.
        dest: A store to stream the rows into. Without it they stay in memory.
        overwrite: True replaces a store that is there.
        append: True adds the rows to a store that is there.

    Returns:
        The rows, or the dataset of the whole store.

    Examples:
        >>> data = from_ray(ray.data.range(10), dest="numbers")  # doctest: +SKIP
    """
    if not isinstance(dataset, ray_data().Dataset):
        raise WrongArgument(f"expected a ray.data.Dataset, found {type(dataset).__name__}")
    if_exists = if_exists_from(overwrite, append)
    if dest is not None:
        return stored(build_store(RayRows(dataset), dest, if_exists).store)
    if if_exists != "refuse":
        raise WrongArgument("overwrite and append are for a store. Pass its folder as dest.")
    return Dataset(RayRows(dataset).collect()[0])
