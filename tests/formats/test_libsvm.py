import io

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.sources import blocks


def read(text, on_error="raise", **options):
    return fl.read(io.BytesIO(text.encode()), fl.Libsvm(**options), on_error=on_error)


def written(columns, tmp_path, format="libsvm"):
    fl.write(fl.Dataset.from_arrays(columns), tmp_path / "out", format)
    return (tmp_path / "out").read_text()


def ragged(*rows):
    return fl.Ragged.from_lengths([value for row in rows for value in row], list(map(len, rows)))


def test_ids_are_kept_as_written():
    assert as_dict(read("1 0:1 2:5"))["ids"] == [[0, 2]]
    assert as_dict(read("0 2:7"))["ids"] == [[2]]
    unsorted = read("1 7:1 3:2 7:4")
    assert as_dict(unsorted)["ids"] == [[7, 3, 7]]
    assert unsorted.to_scipy().toarray().tolist() == [[0, 0, 0, 2, 0, 0, 0, 5]]


def test_large_ids_are_exact():
    data = as_dict(read("1 qid:9007199254740993 9223372036854775807:1"))
    assert (data["qid"], data["ids"]) == ([2**53 + 1], [[2**63 - 1]])
    assert as_dict(read("1 18446744073709551615:1", id_dtype="uint64"))["ids"] == [[2**64 - 1]]
    with pytest.raises(fl.FormatError, match=r':1: .* Pass id_dtype="uint64"'):
        read("1 18446744073709551615:1")
    with pytest.raises(fl.FormatError, match="too large"):
        read("1 18446744073709551616:1", id_dtype="uint64")


def test_nan_is_a_value():
    np.testing.assert_array_equal(read("1 1:nan 2:3")["values"].values, [np.nan, 3])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1 17:abc", 'expected a number after "17:", found "abc"'),
        ("1 1:", 'expected a number after "1:", found nothing'),
        ("1 -4:1", 'found "-4:1"'),
        ("1 1:2:3", 'found "2:3"'),
        ("1 1:\x1b[2J", r'found "\x1b[2J"'),
        ("1,4 1:1", "multilabel=True"),
        ("1 4 5 6", "binary=True"),
        ("1 1:" + "x" * 999, "x" * 40 + '..."'),
    ],
)
def test_an_error_says_what_was_found(line, reason):
    with pytest.raises(fl.FormatError) as raised:
        read(line)
    assert raised.value.line == 1
    assert reason in raised.value.reason


def test_comments_and_rows_without_entries():
    assert as_dict(read("2 qid:1 1:0.5 # doc 7:9\n0 qid:1\n# note")) == {
        "label": [2, 0],
        "ids": [[1], []],
        "values": [[0.5], []],
        "qid": [1, 1],
    }


def test_a_row_of_thousands_of_entries():
    data = read("1 " + " ".join(f"{i}:{i % 10}" for i in range(5000)) + " 1:1" * 5000)
    assert data["ids"].values.tolist() == [*range(5000), *[1] * 5000]
    assert data["values"].values.tolist() == [*range(10)] * 500 + [1] * 5000


def test_a_blank_before_bare_ids_and_labels_is_ambiguous():
    assert as_dict(read("3 4\n 5:1", multilabel=True, binary=True))["label"] == [[3], []]
    with pytest.raises(fl.FormatError, match="may be a label or an id"):
        read(" 3 4", multilabel=True, binary=True)


@pytest.mark.parametrize("binary", [False, True])
def test_the_extreme_classification_header_is_checked(binary):
    rows = "0,2 4:1\n1 0:1\n"
    assert as_dict(read("2 5 3\n" + rows, multilabel=True, binary=binary))["ids"] == [[4], [0]]
    for header, reason in [
        ("3 5 3", ":1: the header states 3 rows, but 2 follow"),
        (f"{10**18} 5 3", "rows, but 2 follow"),
        ("2 4 3", ":2: the header states 4 features"),
        ("2 5 2", ":2: the header states 2 labels"),
    ]:
        with pytest.raises(fl.FormatError, match=reason):
            read(f"{header}\n{rows}", multilabel=True, binary=binary)


def test_three_bare_ids_are_no_header():
    assert as_dict(read("1 5 7\n0 2", binary=True)) == {"label": [1, 0], "ids": [[5, 7], [2]]}


@pytest.mark.parametrize("size", [1, 1000])
def test_a_skipped_line_counts_towards_its_group(size, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    (tmp_path / "sizes").write_text("2\r\n0\r\n3\r\n1")
    with pytest.warns(UserWarning, match="skipped"):
        data = read("0\nx\nx\n3\n# note\n4\n5", "skip", query_file=tmp_path / "sizes")
    assert data["qid"].tolist() == [0, 2, 2, 3]


@pytest.mark.parametrize(
    ("text", "sizes", "reason"),
    [
        ("1\n1", "1", "add up to 1 rows, but the data has 2"),
        ("1\n1", "3", "add up to 3 rows"),
        ("1\n1", "1.5\n0.5", "one group size a line"),
        ("1 qid:4", "1", "has qids"),
    ],
)
def test_groups_that_do_not_fit(text, sizes, reason, tmp_path):
    (tmp_path / "sizes").write_text(sizes)
    with pytest.raises(fl.FormatError, match=reason):
        read(text, query_file=tmp_path / "sizes")


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "int32"},
        {"id_dtype": None},
        {"binary": "no"},
        {"max_line_bytes": 0},
        {"query_file": 3},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        fl.Libsvm(**options)


def test_numpy_types_serve_as_options():
    assert fl.Libsvm(dtype=np.float64, id_dtype=np.dtype("i4")) == fl.Libsvm(
        dtype="float64", id_dtype="int32"
    )


def test_written_text(tmp_path):
    columns = {"label": np.array([True, False]), "ids": np.array([[3, 1], [4, 5]], np.uint8)}
    assert written(columns, tmp_path) == "1 3:1 1:1\n0 4:1 5:1\n"
    assert written(columns, tmp_path, fl.Libsvm(binary=True)) == "1 3 1\n0 4 5\n"
    columns = {"label": ragged([1, 4], []), "ids": ragged([], [2]), "values": ragged([], [0.1])}
    assert written(columns | {"qid": np.array([7, 8])}, tmp_path) == "1,4 qid:7\n qid:8 2:0.1\n"


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"price": np.arange(2)}, 'no place for the column "price"'),
        ({"ids": ragged([1], [2, -3])}, "row 1 .* negative"),
        ({"ids": ragged([1.5], [2.5])}, '"ids" must hold integers'),
        ({"values": ragged([1], [])}, 'row 1 .* as many "values"'),
        ({"qid": np.array([0.5, 1])}, '"qid" must hold integers'),
        ({"label": np.array(["a", "b"])}, '"label" must hold numbers'),
        ({"label": np.ones((2, 2))}, 'one number in "label"'),
        ({"label": ragged([1], []), "ids": ragged([1], [])}, "row 1 .* no labels and no entries"),
        ({"label": ragged([1], [2]), "weight": np.ones(2)}, "row 0 .* two labels"),
    ],
)
def test_what_would_not_read_back_is_refused(changed, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        written({"label": np.arange(2), "ids": ragged([1], [2])} | changed, tmp_path)
    assert list(tmp_path.iterdir()) == []
