import io
import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

from feedline import svmlight

X = np.array([[0, 2.5, -1], [0, 0, 0], [3, 0, 120], [1, 0.125, 0]])
Y = np.array([1, -1, 2.5, 0])
CLASSES = np.array([[0, 1, 1], [1, 0, 0], [0, 0, 0], [0, 0, 2]])
FORMS = [np.asarray, np.ndarray.tolist, np.asfortranarray, sparse.csr_matrix, sparse.coo_array]


def dumped(module, *arrays, **options):
    out = io.BytesIO()
    module.dump_svmlight_file(*arrays, out, **options)
    return out.getvalue()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, np.int64])
def test_the_bytes_are_those_of_scikit_learn(form, dtype):
    for zero_based, qids in itertools.product([True, False], [None, [1, 1, -2, 2**53 + 1]]):
        options = {"zero_based": zero_based, "query_id": qids}
        arrays = form(X.astype(dtype)), Y.astype(dtype)
        assert dumped(svmlight, *arrays, **options) == dumped(datasets, *arrays, **options)
        arrays, options["multilabel"] = (arrays[0], form(CLASSES)), True
        ours, theirs = (dumped(m, *arrays, **options) for m in (svmlight, datasets))
        assert ours.replace(b" \n", b"\n") == theirs.replace(b" \n", b"\n")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_reals_read_back_exactly(tmp_path, dtype):
    rng = np.random.default_rng(0)
    reals = (rng.normal(size=(200, 9)) * 10.0 ** rng.integers(-30, 30, (200, 9))).astype(dtype)
    for name in ("plain", "packed.gz"):
        svmlight.dump_svmlight_file(reals, reals[:, 0], str(tmp_path / name))
        found, labels = datasets.load_svmlight_file(tmp_path / name)
        assert (found.toarray() == reals).all() and (labels == reals[:, 0]).all()


def test_ids_are_sorted_in_a_copy_and_stored_zeros_stay():
    matrix = sparse.csr_matrix(([1.0, 0.0, 3.0], [2, 1, 0], [0, 3]))
    assert dumped(svmlight, matrix, [1]) == dumped(datasets, matrix, [1]) == b"1 0:3 1:0 2:1\n"
    assert matrix.indices.tolist() == [2, 1, 0]


def test_a_sparse_column_of_labels_keeps_its_zeros():
    assert dumped(svmlight, X, sparse.csr_array(Y[::-1, None])) == dumped(datasets, X, Y[::-1])


@pytest.mark.parametrize("comment", ["größe\n1 2:3\r4 5:6", b"plain"])
def test_a_comment_stays_a_comment(comment):
    ours, theirs = (
        dumped(m, X, Y, comment=comment, zero_based=False) for m in (svmlight, datasets)
    )
    assert ours.splitlines()[1:] == theirs.splitlines()[1:]


@pytest.mark.parametrize(
    "wrong",
    [
        {"X": X[0]},
        {"X": X[:3]},
        {"X": X[:0], "y": Y[:0]},
        {"X": X[:, :0]},
        {"X": X[None]},
        {"X": X * np.nan},
        {"X": X * 1j},
        {"X": X.astype(str)},
        {"X": None},
        {"y": CLASSES},
        {"y": Y[:, None]},
        {"y": sparse.csr_array(CLASSES)},
        {"y": Y + np.inf},
        {"y": 1},
        {"f": 7},
        {"f": io.StringIO()},
        {"f": "no/such/folder"},
        {"comment": "a\0"},
        {"comment": "ö".encode()},
        {"comment": 7},
        {"query_id": [1]},
        {"query_id": 1},
        {"query_id": Y},
        {"zero_based": "auto"},
        {"multilabel": 1},
    ],
)
def test_wrong_arguments_raise_the_same_types(wrong):
    errors = []
    for module in (svmlight, datasets):
        with pytest.raises((ValueError, TypeError, OSError)) as caught:
            module.dump_svmlight_file(**{"X": X, "y": Y, "f": io.BytesIO(), **wrong})
        errors.append(caught.value)
    for kind in (ValueError, TypeError, UnicodeDecodeError, FileNotFoundError):
        assert isinstance(errors[0], kind) or not isinstance(errors[1], kind)
