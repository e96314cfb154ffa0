import bz2
import gzip
import io
import itertools
import os

import numpy as np
import pytest
import sklearn
from sklearn import datasets

from feedline import svmlight
from feedline.sources import blocks

TEXTS = [
    b"1 1:0.5 3:-2\n# note\n\n-1.5 2:1e-3 # 7:9\n0\n2 4:1",
    b"1 0:1 2:5\r\n0\t2:7 \r\n",
    b"3 qid:1 1:0.1\n2 qid:9007199254740993 2:0\n1 qid:-1\n",
    b"1,0 2:2.5\n 2:3.5 11:26\n-1,2.5,1e1 20:27\n7 # 1:1\n",
    b"1,2 qid:4 1:1\nqid:5 2:1\n",
    b"0.30000000000000004 1:nan 2:inf 3:4.9e-324 4:16777217\n",
    b"1\n0\n",
    b"",
    b"1 5:1 2:1\n",
    b"1 2:1 2:1\n",
    b"1 -4:1\n",
    b"1 1:abc\n",
    b"1 1:2:3\n",
    b"1 7\n",
    b"a 1:1\n",
    b"1,,2 1:1\n",
    b"1:0.5 2:1\n",
    b"1 9 2\n0 1:1\n",
    b"1 2147483648:1\n",
]


def plain(result):
    """Every type, shape and value of a result."""
    if hasattr(result, "indptr"):
        return type(result), result.shape, plain([result.data, result.indices, result.indptr])
    if isinstance(result, np.ndarray):
        return result.dtype, result.shape, repr(result.tolist())
    if isinstance(result, list | tuple):
        return type(result), [plain(part) for part in result]
    return type(result), result


def outcome(function, source, options):
    try:
        return plain(function(source(), **options))
    except Exception as error:
        kinds = (ValueError, TypeError, OverflowError, FileNotFoundError, IsADirectoryError)
        return [isinstance(error, kind) for kind in kinds]


def assert_alike(source, name="load_svmlight_file", **options):
    ours, theirs = (outcome(getattr(m, name), source, options) for m in (svmlight, datasets))
    assert ours == theirs, options


@pytest.mark.parametrize("text", TEXTS)
def test_every_option_gives_what_scikit_learn_gives(text):
    options = {
        "n_features": [None, 3, 30],
        "dtype": [np.float64, np.float32],
        "multilabel": [False, True],
        "zero_based": ["auto", True, False],
        "query_id": [False, True],
    }
    for values in itertools.product(*options.values()):
        assert_alike(lambda: io.BytesIO(text), **dict(zip(options, values, strict=True)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, "float32", np.float32, bool])
def test_other_dtypes(dtype):
    assert_alike(lambda: io.BytesIO(b"1 1:2.7 3:-1.5 4:0\n"), dtype=dtype)


def test_too_large_for_float32_is_infinite():
    assert_alike(lambda: io.BytesIO(b"1e300 1:1e300\n"), dtype=np.float32)


@pytest.mark.parametrize("text", TEXTS[:4])
def test_a_file_cut_at_every_byte(text):
    options = {"n_features": 30, "multilabel": b"," in text, "query_id": True}
    for offset in range(len(text) + 2):
        for length in (-1, 0, 1, 7, 13, len(text)):
            assert_alike(lambda: io.BytesIO(text), offset=offset, length=length, **options)
    for length in range(len(text) + 2):
        assert_alike(lambda: io.BytesIO(text), length=length, **options)


def test_blocks_do_not_show(monkeypatch):
    for size in range(1, 20):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        for text in TEXTS[:3]:
            assert_alike(lambda text=text: io.BytesIO(text), query_id=True)


def test_paths_descriptors_and_compressed_files(tmp_path):
    for name, pack in {"a*": bytes, "b.gz": gzip.compress, "c.bz2": bz2.compress}.items():
        (path := tmp_path / name).write_bytes(pack(TEXTS[0]))
        for source in (path, str(path)):
            assert_alike(lambda source=source: source)
            assert_alike(lambda source=source: source, offset=3, length=20, n_features=9)
    with open(tmp_path / "a*", "rb") as file:
        assert_alike(lambda: os.lseek(file.fileno(), 0, 0) or file.fileno())
    for source in (tmp_path, tmp_path / "*.gz", "-", 1.5, None, -1, [tmp_path / "a*"]):
        assert_alike(lambda source=source: source)
    assert_alike(lambda: io.StringIO("1 1:1"))


@pytest.mark.parametrize("zero_based", ["auto", True, False])
def test_several_files_share_width_and_base(zero_based):
    for texts in [*itertools.permutations([*TEXTS[:3], TEXTS[6]], 2), []]:
        assert_alike(
            lambda texts=texts: list(map(io.BytesIO, texts)),
            "load_svmlight_files",
            zero_based=zero_based,
            query_id=True,
        )


@pytest.mark.parametrize(
    "options",
    [
        {"n_features": 0},
        {"n_features": 9.0},
        {"zero_based": "yes"},
        {"zero_based": 1},
        {"multilabel": "no"},
        {"query_id": None},
        {"offset": -1},
        {"offset": 1},
        {"length": 5},
        {"length": 2.5},
        {"dtype": "nothing"},
    ],
)
def test_wrong_arguments_raise_the_same_types(options):
    assert isinstance(outcome(svmlight.load_svmlight_file, io.BytesIO, options), list)
    assert_alike(lambda: io.BytesIO(TEXTS[0]), **options)


def test_the_sparse_interface_follows_scikit_learn():
    with sklearn.config_context(sparse_interface="sparray"):
        assert_alike(lambda: io.BytesIO(TEXTS[0]))


def test_rows_without_a_qid_keep_their_place():
    source = io.BytesIO(b"1 1:1\n0 qid:4 1:1\n")
    assert svmlight.load_svmlight_file(source, query_id=True)[2].tolist() == [-1, 4]


def test_real_files(real_data):
    for path in (real_data / "libsvm").iterdir():
        assert_alike(lambda path=path: path, multilabel="yeast" in path.name, query_id=True)
