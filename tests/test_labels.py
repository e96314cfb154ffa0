import numpy as np
import pytest

from feedline.labels import to_class, to_classes, to_one_hot


def test_one_class_is_a_vector_and_several_are_a_matrix():
    assert to_one_hot(1, 3).tolist() == [0, 1, 0]
    assert to_one_hot([2.0, 0.0], 3).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert to_one_hot([], 3).shape == (0, 3)
    assert to_one_hot(np.uint8([255]), 300).argmax() == 255
    assert (to_one_hot(0, 1).dtype, to_one_hot(0, 1, dtype="int8").dtype) == ("float64", "int8")


def test_out_is_cleared_filled_and_returned():
    whole = np.full((2, 6), 7, np.float32)
    out = whole[:, ::2]
    assert to_one_hot([2, 0], 3, out=out) is out
    assert whole.tolist() == [[0, 7, 0, 7, 1, 7], [1, 7, 0, 7, 0, 7]]
    shared = np.array([[1, 5], [0, 5]])
    assert to_one_hot(shared[:, 0], 2, out=shared).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ([0, 3], "row 1 has the class 3"),
        ([-1, 0], "row 0 has the class -1"),
        ([0, 1.5], "row 1 has the class 1.5"),
        ([0, np.nan], "row 1 has the class nan"),
        ([0], r"shape \(1, 3\)"),
        ([[0], [1]], "one class or a sequence"),
        (["0", "1"], "must be numbers"),
    ],
)
def test_an_error_leaves_out_untouched(classes, message):
    out = np.full((2, 3), 7.0)
    with pytest.raises(ValueError, match=message):
        to_one_hot(classes, 3, out=out)
    assert (out == 7).all()


def test_a_matrix_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit is 2 GiB"):
        to_one_hot([0, 1], 2**40)


def test_the_first_entry_above_the_threshold_wins():
    scores = [0.1, 0.1, 0.6, 0.7, 0.1]
    assert (to_class(scores), to_class(scores, threshold=0.65)) == (2, 3)
    assert to_class([0, -1, 3, 3, 1, 0]) == 2
    assert to_class([False, True]) == 1
    assert to_class([0.0, 0.1], threshold=0) == 1
    assert to_classes([scores, [0.6, 0.1, 0.1, 0.7, 0.1]]).tolist() == [2, 0]
    assert to_classes(np.empty((0, 0))).tolist() == []


def test_logits_are_refused_where_the_first_to_pass_is_not_the_largest():
    logits = np.array([[-0.1, 1.1, 0.0], [0.9, -2.0, 7.5]])
    with pytest.raises(ValueError, match=r"row 1 has scores outside 0 to 1.* pass scores > 0\.55"):
        to_classes(logits)
    with pytest.raises(ValueError, match="argmax"):
        to_class(logits[1])
    assert to_class(logits[0]) == 1
    assert to_classes(logits > 0.55).tolist() == to_classes(logits, threshold=0).tolist() == [1, 0]


def test_the_threshold_is_cast_first():
    assert to_class(np.float32([0.55, 0.56])) == 1
    assert to_class(np.float32([0.55, 0.56]), threshold=np.float64(0.55)) == 1


def test_wrong_ranks_and_rows_without_a_class():
    for call, message in [
        (lambda: to_class(np.eye(2)), "use to_classes"),
        (lambda: to_classes([1.0]), "use to_class"),
        (lambda: to_class([0.5, np.nan]), "no entry above the threshold 0.55"),
        (lambda: to_classes([[0, 1], [0, -1]]), "row 1 has no entry of at least 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("shape", [(1, 4), (4, 1)])
def test_a_row_or_a_column_is_a_vector(shape):
    assert to_class(np.reshape([0.1, 0.2, 0.6, 0.7], shape)) == 2
