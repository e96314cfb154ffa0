"""Shuffled batches of 39 fields, each as a sparse matrix of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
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
    matrices = [
        whole[:, start : start + size]
        for start, size in zip(fields.offsets, fields.sizes, strict=True)
    ]

    def sliced(rows: np.ndarray) -> tuple[list[fl.Coo], np.ndarray]:
        parts = (matrix[rows].tocoo(copy=False) for matrix in matrices)
        return [fl.Coo(np.stack([p.row, p.col], 1), p.data, p.shape) for p in parts], labels[rows]

    def scipy_epoch() -> None:
        order = np.random.default_rng(0).permutation(len(data))
        for start in range(0, len(data), BATCH):
            sliced(order[start : start + BATCH])

    checked = fl.Loader(data, BATCH, shuffle=True, outputs=outputs | {"rows": fl.row_numbers()})
    batch = checked.batch(0, 0)
    for ours, theirs in zip(batch["x"].values(), sliced(batch["rows"])[0], strict=True):
        assert all(map(np.array_equal, ours, theirs))

    loader = fl.Loader(data, BATCH, shuffle=True, outputs=outputs)
    peer = "SciPy, one matrix a field"
    yield from race(
        "39 fields as Coo, batches of 1,024",
        "rows/s",
        len(data),
        lambda: deque(loader, 0),
        {peer: scipy_epoch},
        {peer: 8},
    )
