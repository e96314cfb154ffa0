"""`convert(sort_by=)` on a cluster, by Ray Data's own sort."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import from_arrow_table, to_arrow_array
from feedline.columns.chunks import chunk_rows
from feedline.formats.base import Piece
from feedline.ray.blocks import blocks_of
from feedline.ray.mapping import item_of, one_block_an_item
from feedline.ray.tasks import table_tasks
from feedline.store.opening import Store
from feedline.store.sorting import SortedRows
from feedline.tables.sorting import gaps_last


class SortedOnRay(SortedRows):
    """Rows that the cluster sorts, and the driver then writes."""

    def _reordered(self, store: Store, done: int) -> Iterator[Piece]:
        names, (tasks, options) = store.known(self._names), table_tasks(store)
        # Ray's sort is not stable and has its own idea of gaps, so it gets plain keys without ties.
        keys = [f"key {number}" for number in range(len(names) + 1)]
        columns = {f"column {number}": name for number, name in enumerate(store.schema)}

        def with_keys(batch: pa.Table) -> Iterator[pa.Table]:
            start = (task := item_of(batch)).rows.start
            for piece in task.pieces(options):
                values = [store.single(piece.chunk[name], name, "sort_by") for name in names]
                values = [v if isinstance(v, pa.Array) else gaps_last(v) for v in values]
                values.append(np.arange(start, start := start + chunk_rows(piece.chunk)))
                arrays = {key: to_arrow_array(piece.chunk[n]) for key, n in columns.items()}
                yield pa.table(dict(zip(keys, values, strict=True)) | arrays)

        if done == store.rows:
            return
        rows = one_block_an_item(tasks).map_batches(
            with_keys, batch_size=None, batch_format="pyarrow"
        )
        reached = 0
        with closing(blocks_of(rows.sort(keys))) as blocks:
            for block in blocks:
                new = block.select(list(columns)).slice(max(done - reached, 0))
                reached += block.num_rows - new.num_rows
                for chunk in from_arrow_table(new.rename_columns(columns)) if new.num_rows else ():
                    yield Piece(chunk, "", (), reached := reached + chunk_rows(chunk))
