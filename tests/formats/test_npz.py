import io
import zipfile

import numpy as np
import pytest
from plain import as_dict, assert_same
from scipy import sparse

import feedline as fl

X = np.array([[[0.5, 0.25], [0, 0], [1, 1]], [[0.75, 1], [0, 0], [0, 0]]], np.float32)
Y = np.array([[1, 3, 2], [1, 2, 0]], np.int32)


def saved(save=np.savez, **arrays):
    out = io.BytesIO()
    save(out, **arrays)
    return io.BytesIO(out.getvalue())


def written(data):
    out = io.BytesIO()
    fl.write(data, out, "npz")
    return io.BytesIO(out.getvalue())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_read_as_stored(save):
    arrays = {
        "big": np.array([2**64 - 1, 0], np.uint64),
        "turned": np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)),
        "flag": np.array([True, False]),
        "word": np.array(["größe", ""]),
        "wide": np.array(["a", "bc"], ">U2"),
    }
    data = fl.read(saved(save, **arrays, ascii=np.array([b"a", b"bc"])))
    wanted = {name: array.tolist() for name, array in arrays.items()}
    assert as_dict(data) == {**wanted, "ascii": ["a", "bc"]}
    assert data["turned"].dtype == np.float32


def test_a_rows_length_comes_from_y():
    data = fl.read(saved(x=X, y=Y))
    assert as_dict(data) == {
        "points": [X[0].tolist(), X[1, :2].tolist()],
        "tour": [[1, 3, 2], [1, 2]],
    }
    again = np.load(written(data))
    assert list(again) == ["x", "y"]
    for name, wanted in {"x": X, "y": Y}.items():
        np.testing.assert_array_equal(again[name], wanted, strict=True)


def test_other_columns_stand_beside_padded_tours():
    data = fl.read(saved(x=X, y=Y)).with_columns(length=[1.5, 2.0], note=["a", "b"])
    assert "x" in np.load(written(data))
    assert_same(fl.read(written(data)), data)
    assert_same(fl.read(written(data[:0])), data[:0])


def test_what_only_looks_like_tours_stays_as_it_is():
    assert list(fl.read(saved(x=X, y=np.ones_like(Y))).schema) == ["x", "y"]
    lookalike = fl.Dataset.from_arrays({"x": X, "y": Y})
    assert_same(fl.read(written(lookalike)), lookalike)
    hulls = fl.read(saved(x=X, y=Y)).with_columns(tour=[[1, 3], [2]])
    assert_same(fl.read(written(hulls)), hulls)


@pytest.mark.parametrize("bad", [[1, 1, 2], [1, 0, 2], [0, 1, 2], [1, 2, 4], [1, 2, 0], [-1, 1, 2]])
def test_a_damaged_tour_is_no_row(bad):
    arrays = {"x": X[[1, 0, 0]], "y": np.array([Y[1], bad, Y[0]]), "n": [7, 8, 9]}
    with pytest.raises(fl.FormatError, match="row 1 of x and y"):
        fl.read(saved(**arrays))
    with pytest.warns(UserWarning, match="row 1"):
        kept = as_dict(fl.read(saved(**arrays), on_error="skip"))
    assert (kept["tour"], kept["n"]) == ([[1, 2], [1, 3, 2]], [7, 9])


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("make", [sparse.csr_matrix, sparse.csr_array])
def test_scipy_matrices_give_ids_and_values(kind, make):
    matrix = make(np.array([[0, 1.5, 0], [0, 0, 0], [2, 0, 3]], np.float32)).asformat(kind)
    data = fl.read(saved(sparse.save_npz, matrix=matrix))
    assert as_dict(data) == {"ids": [[1], [], [0, 2]], "values": [[1.5], [], [2, 3]]}
    assert data["ids"].values.dtype == np.int64


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


CSR = {"format": b"csc", "shape": [2, 2], "data": [1.0], "indices": [0], "indptr": [0, 1, 1]}


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"a": np.array([Trap()])}, "pickled"),
        ({"a": [1, 2], "b": [1]}, "same number of rows"),
        ({"a": 7}, "one value"),
        ({"a": [1j]}, "complex"),
        ({"a.values": [1, 2], "a.offsets": [0, 9]}, "offsets"),
        ({"a.values": [1, 2], "a.offsets": [0, 2, 1, 2]}, "offsets"),
        ({"a.utf8": np.array([255], np.uint8), "a.offsets": [0, 1]}, "UTF8"),
        ({**CSR, "indices": [10**9]}, "SciPy"),
        ({**CSR, "shape": [2**40, 2]}, "rows"),
    ],
)
def test_unsound_arrays_are_refused(arrays, reason):
    with pytest.raises(fl.FormatError, match=reason):
        fl.read(saved(**arrays))


@pytest.mark.parametrize("shape", [(2**40,), (2**40, 2**40), (-1,), (3,), (1,)])
def test_a_header_is_not_trusted(shape):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": "<i8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        member.write(bytes(16))
    with pytest.raises(fl.FormatError, match="shape"):
        fl.read(io.BytesIO(out.getvalue()))


def test_a_newer_version_is_refused():
    newer = written(fl.Dataset.from_arrays({"a": [1]})).read().replace(b"line 1 ", b"line 2 ")
    with pytest.raises(fl.FormatError, match="version 2"):
        fl.read(io.BytesIO(newer))


def test_names_like_those_of_parts_are_kept_or_refused():
    data = fl.Dataset.from_arrays({"a.values": [1], "a": [2], "b.utf8": ["x"], ".c": [3]})
    assert_same(fl.read(written(data)), data)
    with pytest.raises(ValueError, match="Rename"):
        written(data.with_columns({"a.offsets": [0]}))
    with pytest.raises(ValueError, match="Rename"):
        written(data.with_columns({"a": ["text"]}))


@pytest.mark.parametrize("array", [np.arange(3), np.ones((2, 3), "f4", order="F")])
def test_an_npy_file_is_one_column(tmp_path, array):
    np.save(path := tmp_path / "a.npy", array)
    np.testing.assert_array_equal(fl.read(path)["data"], array, strict=True)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(fl.FormatError, match="shape"):
        fl.read(path)
