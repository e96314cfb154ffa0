"""Shuffled batches of 39 fields, each as a sparse matrix of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, race
from benchmarks.workloads import COUNTS, FIELD_SIZES, workload

BATCH = 1024


def bench_fields(folder: Path) -> Iterator[Row]:
    data = fl.read(workload(folder, "clicks.libsvm"))
    # The file counts from 1, so the first field also holds the unused id 0.
    fields = fl.Fields([2, *[1] * (COUNTS - 1), *FIELD_SIZES])
    outputs = {"x": fl.by_field(fields, fl.coo), "y": "label"}
    labels, whole = data["label"], data.to_scipy(fields.width)
    starts, sizes = np.asarray(fields.offsets), list(map(int, fields.sizes))
    field_of = np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)
    # Found beforehand, so that a batch is one take and one radix sort for all fields.
    within_field = np.arange(fields.width) - starts[field_of]

    def sliced(rows: np.ndarray) -> tuple[list[fl.Coo], np.ndarray]:
        batch = whole[rows]
        owners = field_of.take(batch.indices)
        order = owners.argsort(kind="stable")
        indices = np.empty((len(order), 2), np.int64)
        indices[:, 0] = np.arange(len(rows)).repeat(np.diff(batch.indptr)).take(order)
        indices[:, 1] = within_field.take(batch.indices.take(order))
        values = batch.data.take(order)
        ends = np.bincount(owners, minlength=len(sizes)).cumsum().tolist()
        parts = zip(pairwise([0, *ends]), sizes, strict=True)
        matrices = [fl.Coo(indices[a:b], values[a:b], (len(rows), size)) for (a, b), size in parts]
        return matrices, labels[rows]

    def scipy_epoch() -> None:
        order = np.random.default_rng(0).permutation(len(data))
        for start in range(0, len(data), BATCH):
            sliced(order[start : start + BATCH])

    checked = fl.Loader(data, BATCH, shuffle=True, outputs=outputs | {"rows": fl.row_numbers()})
    for batch in checked:
        matrices, targets = sliced(batch["rows"])
        assert np.array_equal(batch["y"], targets)
        for ours, theirs in zip(batch["x"].values(), matrices, strict=True):
            assert all(map(np.array_equal, ours, theirs))

    loader = fl.Loader(data, BATCH, shuffle=True, outputs=outputs)
    peer = "SciPy, one take sorted by field"
    yield from race(
        "39 fields as Coo, batches of 1,024",
        "rows/s",
        len(data),
        lambda: deque(loader, 0),
        {peer: scipy_epoch},
    )
