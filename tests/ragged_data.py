"""Ragged columns and datasets of a stated dtype, from lists of rows."""

import numpy as np

import feedline as fl


def ragged(rows, dtype="int64"):
    values = np.array([value for row in rows for value in row], dtype)
    return fl.Ragged.from_lengths(values, [len(row) for row in rows])


def sparse_data(ids, values, *, id_dtype="int64", dtype="float32"):
    return fl.Dataset.from_arrays({"ids": ragged(ids, id_dtype), "values": ragged(values, dtype)})


def laid_out(data, layout):
    """What a layout gives for a Dataset, or for a dict of its columns."""
    data = data if isinstance(data, fl.Dataset) else fl.Dataset.from_arrays(data)
    return data.batch({"x": layout})["x"]
