from itertools import pairwise

import numpy as np
import pytest
from plain import as_dict
from records import chosen, dataset_of, plain_rows

import feedline as fl
from feedline._native import gather as native
from feedline.dataset import table_of
from feedline.tables.gather import DamagedOffsets, Gather

ROWS = plain_rows(60)


@pytest.mark.parametrize(
    "view",
    [
        lambda data: data,
        lambda data: fl.concat([data[:13], data[13:]]),
        lambda data: data.with_columns(row=ROWS["row"]),
    ],
)
@pytest.mark.parametrize("chunk_rows", [1, 7, 60])
def test_batches_of_every_kind_of_column_equal_plain_lists(view, chunk_rows):
    table = table_of(view(dataset_of(ROWS, chunk_rows)))
    rows, cuts = np.random.default_rng(chunk_rows).integers(60, size=150), [0, 1, 1, 40, 150]
    batches = table.take_batches(rows, cuts, list(ROWS))
    wanted = [chosen(ROWS, rows[start:stop]) for start, stop in pairwise(cuts)]
    assert list(map(as_dict, batches)) == wanted
    assert table.take_batches(rows, cuts, []) == [{}] * 4


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8", "M8[ms]"])
def test_rows_of_every_size_in_bytes(dtype):
    lengths = np.r_[0:70, 127:130, 1000, 5000]
    column = fl.Ragged.from_lengths((np.arange(lengths.sum()) % 251).astype(dtype), lengths)
    rows = np.random.default_rng(0).permutation(len(lengths))
    taken = Gather([{"x": column}]).take(rows)["x"]
    assert taken.values.dtype == dtype and taken.values.ctypes.data % 64 == 0
    np.testing.assert_array_equal(taken.values, np.concatenate([column.row(r) for r in rows]))
    for width in range(20):
        dense = column.values[: 75 * width].reshape(75, width)
        np.testing.assert_array_equal(Gather([{"x": dense}]).take(rows)["x"], dense[rows])


def test_recycled_memory_is_never_that_of_a_living_array():
    numbers = np.arange(300_000)
    gather, rng, kept = Gather([{"x": numbers}]), np.random.default_rng(0), {}
    for _ in range(1500):
        rows = numbers[rng.integers(1000) :][: int(2 ** rng.uniform(8, 18))]
        kept[rng.integers(40)] = rows, gather.take(rows)["x"][::-1]
    for rows, taken in kept.values():
        np.testing.assert_array_equal(taken[::-1], rows)


@pytest.mark.parametrize("offsets", [[0, -1, 3], [0, 4, 3], [0, 2, 4], [0, 2, 2**63 - 1]])
def test_offsets_are_checked_when_they_are_used(offsets):
    gather = Gather([{"x": fl.Ragged(np.arange(3), np.array(offsets))}])
    with pytest.raises(DamagedOffsets):
        gather.take(np.arange(2))


@pytest.mark.parametrize(
    ("rows", "cuts"), [([3], [0, 1]), ([-1], [0, 1]), ([0], [0, 2]), ([0], [1, 0])]
)
def test_rows_and_cuts_are_checked(rows, cuts):
    with pytest.raises(IndexError):
        Gather([{"x": np.arange(3)}]).take_batches(np.array(rows), cuts)


def test_the_kernel_refuses_arrays_that_do_not_fit_their_chunks():
    kernel = native.Gather([0, 3])
    for call in (
        lambda: native.Gather([0, 3, 2]),
        lambda: kernel.add_dense(([np.zeros(5, np.uint8)], 2)),
        lambda: kernel.add_dense(([], 2)),
        lambda: kernel.add_ragged([np.arange(3)], []),
    ):
        with pytest.raises(ValueError):
            call()
