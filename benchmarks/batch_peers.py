"""Other ways to get a shuffled epoch from rows in memory. Each gives tuples of flat arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np

import feedline as fl

Epoch = Callable[[], Iterable[Any]]


def sparse_rows(data: fl.Dataset, batch_size: int) -> dict[str, list[Epoch]]:
    """Batches of (labels, ids, values), with the offsets made but not compared."""
    import scipy.sparse

    labels, ids, values = data["label"], data["ids"], data["values"].values
    matrix = scipy.sparse.csr_matrix((values, ids.values, ids.offsets.astype(np.int32)), copy=True)

    def take(rows: Any) -> tuple[Any, ...]:
        batch = matrix[rows]
        return labels[rows], batch.indices, batch.data

    return {
        "SciPy": [lambda: map(take, _shuffled(len(data), batch_size))],
        "DataLoader": _dataloaders(_rows(data, "label", "ids", "values"), batch_size, _join),
        "Hugging Face Datasets": _datasets(data, batch_size),
        "Grain": _grain(len(data), batch_size, take),
        "tf.data": _tf_data(labels, ids, values, batch_size),
    }


def padded_tours(data: fl.Dataset, batch_size: int) -> list[Epoch]:
    import torch

    rows = [tuple(map(torch.tensor, row)) for row in _rows(data, "points", "tour")]
    return _dataloaders(rows, batch_size, _pad)


def _shuffled(rows: int, batch_size: int) -> Iterator[Any]:
    order = np.random.default_rng().permutation(rows)
    return (order[start : start + batch_size] for start in range(0, rows, batch_size))


def _rows(data: fl.Dataset, *names: str) -> list[tuple[Any, ...]]:
    """Cut beforehand, so that a DataLoader only has to look them up."""

    def cut(column: Any) -> list[Any]:
        if not isinstance(column, fl.Ragged):
            return column.tolist()
        return [column.values[start:stop] for start, stop in pairwise(column.offsets.tolist())]

    return list(zip(*(cut(data[name]) for name in names), strict=True))


def _join(rows: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    labels, ids, values = zip(*rows, strict=True)
    np.cumsum([0, *map(len, ids)])
    return np.array(labels, np.float32), np.concatenate(ids), np.concatenate(values)


def _pad(rows: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    import torch
    from torch.nn.utils.rnn import pad_sequence

    points, tours = zip(*rows, strict=True)
    lengths = torch.tensor([len(tour) for tour in tours])
    return pad_sequence(points, batch_first=True), pad_sequence(tours, batch_first=True), lengths


def _dataloaders(rows: list[Any], batch_size: int, collate: Callable[..., Any]) -> list[Epoch]:
    from torch.utils.data import DataLoader

    forked = {"persistent_workers": True, "multiprocessing_context": "fork"}
    return [
        DataLoader(rows, batch_size, shuffle=True, collate_fn=collate, **workers).__iter__
        for workers in ({}, {"num_workers": 1, **forked}, {"num_workers": 2, **forked})
    ]


def _datasets(data: fl.Dataset, batch_size: int) -> list[Epoch]:
    import datasets

    table = datasets.Dataset(data.to_arrow().combine_chunks(), fingerprint="0").with_format("arrow")

    def flat(batch: Any) -> tuple[Any, ...]:
        label, ids, values = (batch[n].combine_chunks() for n in ("label", "ids", "values"))
        return label.to_numpy(), ids.flatten().to_numpy(), values.flatten().to_numpy()

    return [
        lambda: map(flat, table.shuffle(keep_in_memory=True).iter(batch_size)),
        lambda: (flat(table[rows]) for rows in _shuffled(len(data), batch_size)),
    ]


def _grain(rows: int, batch_size: int, take: Callable[..., Any]) -> list[Epoch]:
    """Grain is fastest when it shuffles numbers and SciPy takes the rows."""
    import grain

    seeds = count()
    options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)

    def epoch() -> Iterable[Any]:
        numbers = grain.MapDataset.range(rows).shuffle(next(seeds))
        return numbers.batch(batch_size, batch_fn=np.array).map(take).to_iter_dataset(options)

    return [epoch]


def _tf_data(labels: Any, ids: fl.Ragged, values: Any, batch_size: int) -> list[Epoch]:
    import tensorflow as tf

    targets = tf.constant(labels)
    columns = [tf.RaggedTensor.from_row_splits(flat, ids.offsets) for flat in (ids.values, values)]

    def take(rows: Any) -> tuple[Any, ...]:
        return tf.gather(targets, rows), *(tf.gather(column, rows).values for column in columns)

    def order(_: Any) -> Any:
        rows = tf.random.shuffle(tf.range(len(labels)))
        return tf.data.Dataset.from_tensors(rows).rebatch(batch_size)

    batches = tf.data.Dataset.range(1).flat_map(order)
    return [
        batches.map(take, num_parallel_calls=calls).prefetch(tf.data.AUTOTUNE).__iter__
        for calls in (None, tf.data.AUTOTUNE)
    ]
