"""Other ways to get a shuffled epoch in batches, each in its fastest form."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl

Epoch = Callable[[], Iterable[Any]]
Take = Callable[[Any], tuple[Any, ...]]

FORKED = {"persistent_workers": True, "multiprocessing_context": "fork"}


@dataclass
class ShuffledNumbers:
    """The row numbers of each batch, as arrays, in a new order each epoch."""

    rows: int
    batch_size: int

    def __iter__(self) -> Iterator[Any]:
        order = np.random.default_rng().permutation(self.rows)
        return (order[at : at + self.batch_size] for at in range(0, self.rows, self.batch_size))


@dataclass
class WholeBatches:
    """A PyTorch dataset that is asked once for all the rows of a batch."""

    take: Take

    def __getitems__(self, rows: Any) -> tuple[Any, ...]:
        return self.take(rows)


def arrays(data: fl.Dataset, batch_size: int) -> dict[str, list[Epoch]]:
    """Batches of (labels, offsets, ids, values), by indexing alone."""
    numbers, take = ShuffledNumbers(len(data), batch_size), _scipy_take(data)
    return {
        "SciPy": [lambda: map(take, numbers)],
        "Arrow's take": _arrow(data.to_arrow().combine_chunks(), numbers),
    }


def loaders(data: fl.Dataset, batch_size: int) -> dict[str, list[Epoch]]:
    """The same batches, by the frameworks' loaders."""
    numbers, take = ShuffledNumbers(len(data), batch_size), _scipy_take(data)
    return {
        "DataLoader": _dataloaders(numbers, take),
        "Hugging Face Datasets": _datasets(data, numbers),
        "Grain": _grain(numbers, take),
        "tf.data": _tf_data(data["label"], data["ids"], data["values"].values, batch_size),
    }


def litdata(data: fl.Dataset, batch_size: int, folder: Path) -> list[Epoch]:
    """The same batches from LitData's files, where a row is one string of bytes, its cheapest item.

    It keeps its default shuffle, which mixes less than ours: blocks of rows, then rows in a block.
    """
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
    from litdata import StreamingDataLoader, StreamingDataset
    from litdata.streaming import Cache

    labels, ids, values = data["label"], data["ids"], data["values"].values
    folder.mkdir()
    cache = Cache(str(folder), chunk_size=len(data) // 2)
    for row, (start, stop) in enumerate(pairwise(ids.offsets.tolist())):
        parts = labels[row], ids.values[start:stop], values[start:stop]
        cache[row] = b"".join(part.tobytes() for part in parts)
    cache.done()
    cache.merge()
    head, id_bytes = labels.itemsize, ids.values.itemsize

    def collate(rows: list[bytes]) -> tuple[Any, ...]:
        lengths = (np.fromiter(map(len, rows), np.int64) - head) // (id_bytes + values.itemsize)
        cuts = list(zip(rows, (head + lengths * id_bytes).tolist(), strict=True))
        return (
            np.frombuffer(b"".join([row[:head] for row in rows]), labels.dtype),
            np.concatenate(([0], lengths.cumsum())),
            np.frombuffer(b"".join([row[head:cut] for row, cut in cuts]), ids.values.dtype),
            np.frombuffer(b"".join([row[cut:] for row, cut in cuts]), values.dtype),
        )

    def without_loader() -> Iterator[tuple[Any, ...]]:
        rows = (row for row in alone)  # Its own iterator starts again at each `iter`.
        while batch := list(islice(rows, batch_size)):
            yield collate(batch)

    alone, shared = (StreamingDataset(str(folder), shuffle=True) for _ in range(2))
    workers = StreamingDataLoader(
        shared, batch_size=batch_size, collate_fn=collate, num_workers=2, **FORKED
    )
    return [without_loader, workers.__iter__]


def padded_tours(data: fl.Dataset, batch_size: int) -> list[Epoch]:
    """Batches of (points, tours, lengths). All rows are padded once, outside the timing."""
    import torch

    lengths = np.diff(data["tour"].offsets)
    arrays = [_padded(data[name]) for name in ("points", "tour")]
    tensors = [torch.from_numpy(array) for array in arrays]

    def by_numpy(rows: Any) -> tuple[Any, ...]:
        taken = lengths[rows]
        width = taken.max()
        return tuple(map(torch.from_numpy, (*(array[rows, :width] for array in arrays), taken)))

    def by_torch(rows: Any) -> tuple[Any, ...]:
        taken, index = lengths[rows], torch.from_numpy(rows)
        width = taken.max()
        return *(t[:, :width].index_select(0, index) for t in tensors), torch.from_numpy(taken)

    numbers = ShuffledNumbers(len(data), batch_size)
    # Workers only add to the cost of so cheap a take, so one form is enough to show it.
    return _dataloaders(numbers, by_numpy) + _dataloaders(numbers, by_torch, workers=[0])


def _scipy_take(data: fl.Dataset) -> Take:
    import scipy.sparse

    labels, ids, values = data["label"], data["ids"], data["values"].values
    matrix = scipy.sparse.csr_matrix((values, ids.values, ids.offsets.astype(np.int32)), copy=True)

    def take(rows: Any) -> tuple[Any, ...]:
        batch = matrix[rows]
        return labels[rows], batch.indptr, batch.indices, batch.data

    return take


def _padded(column: fl.Ragged) -> Any:
    lengths = np.diff(column.offsets)
    filled = np.arange(lengths.max()) < lengths[:, None]
    whole = np.zeros(filled.shape + column.values.shape[1:], column.values.dtype)
    whole[filled] = column.values
    return whole


def _dataloaders(
    numbers: ShuffledNumbers, take: Take, workers: Iterable[int] = (0, 1, 2)
) -> list[Epoch]:
    from torch.utils.data import DataLoader

    return [
        DataLoader(
            WholeBatches(take),
            batch_sampler=numbers,
            collate_fn=tuple,
            num_workers=count,
            **(FORKED if count else {}),
        ).__iter__
        for count in workers
    ]


def _datasets(data: fl.Dataset, numbers: ShuffledNumbers) -> list[Epoch]:
    """`shuffle` and `dataset[rows]` slice out each row. The Arrow table beneath takes them all."""
    import datasets

    table = datasets.Dataset(data.to_arrow().combine_chunks(), fingerprint="0").data.table
    return _arrow(table, numbers)


def _arrow(table: Any, numbers: ShuffledNumbers) -> list[Epoch]:
    (whole,) = table.to_batches()

    def take(rows: Any) -> tuple[Any, ...]:
        batch = whole.take(rows)
        ids, values = batch["ids"], batch["values"]
        parts = batch["label"], ids.offsets, ids.values, values.values
        return tuple(part.to_numpy() for part in parts)

    return [lambda: map(take, numbers)]


def _grain(numbers: ShuffledNumbers, take: Take) -> list[Epoch]:
    """Grain's own shuffle works row by row, so its elements are whole batches."""
    import grain

    options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    return [lambda: grain.MapDataset.source(list(numbers)).map(take).to_iter_dataset(options)]


def _tf_data(labels: Any, ids: fl.Ragged, values: Any, batch_size: int) -> list[Epoch]:
    import tensorflow as tf

    targets = tf.constant(labels)
    columns = [tf.RaggedTensor.from_row_splits(flat, ids.offsets) for flat in (ids.values, values)]
    starts, stops = columns[0].row_starts(), columns[0].row_limits()

    def by_rows(rows: Any) -> tuple[Any, ...]:
        some_ids, some_values = (tf.gather(column, rows) for column in columns)
        return tf.gather(targets, rows), some_ids.row_splits, some_ids.values, some_values.values

    def by_entries(rows: Any) -> tuple[Any, ...]:
        entries = tf.ragged.range(tf.gather(starts, rows), tf.gather(stops, rows))
        flat = (tf.gather(column.values, entries.values) for column in columns)
        return tf.gather(targets, rows), entries.row_splits, *flat

    def order(_: Any) -> Any:
        rows = tf.random.shuffle(tf.range(len(labels)))
        return tf.data.Dataset.from_tensors(rows).rebatch(batch_size)

    batches = tf.data.Dataset.range(1).flat_map(order)
    return [
        batches.map(take, num_parallel_calls=calls).prefetch(tf.data.AUTOTUNE).__iter__
        for take in (by_rows, by_entries)
        for calls in (None, tf.data.AUTOTUNE)
    ]
