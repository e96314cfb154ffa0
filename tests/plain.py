"""Columns and datasets as plain Python lists, to compare with twins."""

from itertools import pairwise

import numpy as np

import feedline as fl


def as_lists(column):
    if isinstance(column, fl.Ragged):
        values = as_lists(column.values)
        return [values[start:stop] for start, stop in pairwise(column.offsets.tolist())]
    return column.tolist() if hasattr(column, "tolist") else column.to_pylist()


def as_dict(data):
    """Name -> rows, of a Dataset or a batch."""
    names = data.schema if isinstance(data, fl.Dataset) else data
    return {name: as_lists(data[name]) for name in names}


def assert_same(found, wanted):
    """The same columns in the same order, with the same types and values. NaN equals NaN."""
    assert list(found.schema.items()) == list(wanted.schema.items())
    for name in wanted.schema:
        left, right = found[name], wanted[name]
        while isinstance(right, fl.Ragged):
            np.testing.assert_array_equal(left.offsets, right.offsets, err_msg=name)
            left, right = left.values, right.values
        np.testing.assert_array_equal(np.asarray(left), np.asarray(right), err_msg=name)
