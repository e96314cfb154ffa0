"""Seeded rows of every kind of column, as a Dataset in several chunks and as plain lists."""

import numpy as np
import pyarrow as pa

import feedline as fl


def plain_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 5, count).tolist()
    return {
        "row": list(range(count)),
        "flag": (rng.random(count) < 0.5).tolist(),
        "grid": rng.integers(0, 9, (count, 2, 3)).tolist(),
        "ids": [rng.integers(0, 99, n).tolist() for n in lengths],
        "values": [rng.random(n).tolist() for n in lengths],
        "points": [rng.random((n % 3, 2)).tolist() for n in lengths],
        "name": ["é" * n + str(n) * (n > 0) for n in lengths],
        "tags": [[f"t{k}" for k in range(n)] for n in lengths],
        "nested": [[list(range(k)) for k in range(n)] for n in lengths],
    }


def dataset_of(rows, chunk_rows=7):
    types = {
        "row": pa.int64(),
        "flag": pa.bool_(),
        "grid": pa.list_(pa.list_(pa.int16(), 3), 2),
        "ids": pa.list_(pa.uint64()),
        "values": pa.list_(pa.float64()),
        "points": pa.list_(pa.list_(pa.float64(), 2)),
        "name": pa.string(),
        "tags": pa.list_(pa.string()),
        "nested": pa.list_(pa.list_(pa.int32())),
    }
    table = pa.table(rows, pa.schema(types))
    return fl.Dataset.from_arrow(pa.Table.from_batches(table.to_batches(chunk_rows), table.schema))


def chosen(rows, numbers):
    return {name: [column[number] for number in numbers] for name, column in rows.items()}


def libsvm_text(count, first=0):
    """Row r has the label r, and r % 4 entries."""
    return "".join(
        f"{row}" + "".join(f" {row + k}:{k}.5" for k in range(row % 4)) + "\n"
        for row in range(first, first + count)
    )
