import numpy as np
import pytest
from ragged_data import laid_out, ragged, sparse_data
from twins import layouts as twin

import feedline as fl

MATRICES = [fl.coo, fl.csr, fl.dense]


@pytest.mark.parametrize("id_dtype", ["int64", "int32", "uint64", "float32"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matrices_equal_the_twin(id_dtype, dtype):
    rng = np.random.default_rng(0)
    for rows in [0, 1, 1, 2, 2, 3, 40]:
        ids, values = twin.random_entries(rng, rows, range(12))
        data = sparse_data(ids, values, id_dtype=id_dtype, dtype=dtype)
        cells = twin.cells(ids, values)
        coo, csr, dense = (laid_out(data, layout(12)) for layout in MATRICES)
        assert coo.indices.tolist() == [list(cell) for cell in cells]
        assert csr.indices.tolist() == [i for _, i in cells]
        assert coo.values.tolist() == csr.data.tolist() == list(cells.values())
        assert dense.tolist() == csr.toarray().tolist() == twin.dense(ids, values, 12)
        assert coo.shape == csr.shape == dense.shape == (rows, 12)
        assert coo.values.dtype == csr.dtype == dense.dtype == dtype
        assert laid_out(data, fl.one_hot("ids", 12)).tolist() == twin.one_hot(ids, 12)


def test_repeats_stay_in_the_column_and_are_summed_in_a_matrix():
    batch = sparse_data([[7, 3, 7]], [[1, 2, 4]]).batch({"csr": fl.csr(8), "ids": "ids"})
    assert batch["ids"].values.tolist() == [7, 3, 7]
    assert (batch["csr"].indices.tolist(), batch["csr"].data.tolist()) == ([3, 7], [2, 5])


def test_other_columns_and_ones():
    data = {"pair": [[0, 2], [1, 1]], "weight": [[3, 4], [5, 6]], "values": ragged([[1], []])}
    weighted = laid_out(data, fl.dense(3, ids="pair", values="weight"))
    assert weighted.tolist() == [[3, 0, 4], [0, 11, 0]]
    assert laid_out(data, fl.dense(3, ids="pair", values=None)).tolist() == [[1, 0, 1], [0, 2, 0]]
    with pytest.raises(ValueError, match=r"differ in length in row 0.*values=None"):
        laid_out(data, fl.dense(3, ids="pair"))
    with pytest.raises(ValueError, match='no column "wieght"'):
        laid_out(data, fl.dense(3, ids="pair", values="wieght"))


def test_whole_values_stay_exact():
    assert laid_out({"ids": [[0]], "values": [[2**40 + 1]]}, fl.dense(1)).item() == 2**40 + 1


@pytest.mark.parametrize("layout", [*MATRICES, lambda width: fl.one_hot("ids", width)])
@pytest.mark.parametrize(
    ("wrong", "dtype"),
    [(8, "int64"), (-1, "int32"), (2**64 - 1, "uint64"), (1.5, "float32"), (np.nan, "float64")],
)
def test_an_id_that_does_not_fit_is_named_with_its_row(layout, wrong, dtype):
    with pytest.raises(ValueError, match=f'row 2 of "ids" has the (id|class) {wrong}, but .*=8'):
        laid_out({"ids": ragged([[7], [], [wrong, 0]], dtype)}, layout(8))


def test_indices_are_int32_where_they_fit():
    assert laid_out({"ids": [[5]]}, fl.csr(2**31 - 1)).indices.dtype == np.int32
    assert laid_out({"ids": [[2**40]]}, fl.csr(2**41)).indices.tolist() == [2**40]


def test_an_output_past_the_limit_is_refused():
    data = {"ids": np.zeros(1024, np.int64)}
    with pytest.raises(ValueError, match=r"width=1048576.*row 512.*4\.00 GiB.*fl.csr"):
        laid_out(data, fl.dense(2**20))
    with pytest.raises(ValueError, match=r"classes=4611686018427387904.*row 0"):
        laid_out(data, fl.one_hot("ids", 2**62))


def test_real_labels_are_classes():
    labels = laid_out({"label": np.float32([1, 0])}, fl.one_hot("label", 2))
    assert (labels.dtype, labels.tolist()) == (np.float32, [[0, 1], [1, 0]])


def test_to_scipy_is_as_wide_as_its_largest_id():
    data = sparse_data([[4, 1], []], [[1, 2], []])
    assert data.to_scipy().toarray().tolist() == [[0, 2, 0, 0, 1], [0] * 5]
    assert data.to_scipy(9).shape == (2, 9)
    assert data[1:].to_scipy().shape == (1, 0)
    with pytest.raises(ValueError, match="Raise width to at least 5"):
        data.to_scipy(4)
