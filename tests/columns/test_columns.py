import itertools

import numpy as np
import pytest
from plain import as_lists
from records import dataset_of, plain_rows

import feedline as fl


@pytest.mark.parametrize("name", ["ids", "points", "tags", "nested"])
def test_rows_and_slices_equal_those_of_lists(name):
    rows = plain_rows(20)
    column = dataset_of(rows)[name]
    assert [as_lists(column.row(i)) for i in range(-20, 20)] == rows[name] * 2
    for start, stop in itertools.product([None, -9, -2, 0, 1, 9], repeat=2):
        assert as_lists(column.slice(start, stop)) == [row[start:stop] for row in rows[name]]


def test_wrong_lengths_and_rows_are_refused():
    with pytest.raises(ValueError, match="add up to 2, but there are 3"):
        fl.Ragged.from_lengths(np.arange(3), [1, 1])
    with pytest.raises(ValueError, match="at least 0"):
        fl.Ragged.from_lengths(np.arange(3), [4, -1])
    with pytest.raises(IndexError, match="no row 1 among 1"):
        fl.Ragged.from_lengths(np.arange(3), [3]).row(1)
