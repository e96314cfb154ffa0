"""Turn classes into one-hot vectors, and scores into classes."""

import numbers

import numpy as np
import numpy.typing as npt

from feedline.columns.column import Array, Int64Array
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.layouts.numeric import as_numbers
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument

__all__ = ["to_class", "to_classes", "to_one_hot"]

DEFAULT_THRESHOLD = 0.55


def to_one_hot(
    classes: npt.ArrayLike,
    count: int,
    *,
    dtype: npt.DTypeLike = "float64",
    out: Array | None = None,
) -> Array:
    """Turn classes into one-hot vectors.

    Args:
        classes: One class, or a sequence of them: whole numbers from 0 to `count - 1`.
        count: The number of classes.
        dtype: The dtype of a new result.
        out: An array to clear, fill and return, in its own dtype. An error leaves it untouched.

    Returns:
        A vector [count] for one class, and a matrix [rows, count] for a sequence.

    Examples:
        >>> to_one_hot([2, 0], 3).tolist()
        [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    count = whole_number("count", count)
    given = _numbers("classes", classes, "one class or a sequence of them", ranks=(0, 1))
    flat = given.reshape(-1)
    wrong = (flat < 0) | (flat >= np.float64(count))
    if flat.dtype.kind == "f":
        wrong |= flat != np.floor(flat)
    if wrong.any():
        row = int(np.argmax(wrong))
        raise ValueError(
            f"{f'row {row} has' if given.ndim else 'found'} the class {flat[row]}, but "
            f"count={count} allows the whole numbers from 0 to {count - 1}"
        )
    shape = (*given.shape, count)
    places = flat.astype(np.intp)  # a copy, since `classes` may be a part of `out`
    if out is None:
        if (size := len(flat) * count * np.dtype(dtype).itemsize) > MAX_OUTPUT_BYTES:
            raise too_large(f"count={count} is too many", shape, size, "Pass out=")
        out = np.zeros(shape, dtype)
    elif not isinstance(out, np.ndarray) or out.shape != shape or not out.flags.writeable:
        raise WrongArgument(
            f"out must be a writable NumPy array of shape {shape}, not a "
            f"{type(out).__name__} of shape {np.shape(out)}"
        )
    else:
        out[...] = 0
    np.atleast_2d(out)[np.arange(len(places)), places] = 1
    return out


def to_class(vector: npt.ArrayLike, *, threshold: float = DEFAULT_THRESHOLD) -> int:
    """Find the first class whose probability is above a threshold.

    Under the default threshold, scores outside 0 to 1, such as logits, are an error where that
    class is not the one with the largest score.

    Args:
        vector: A score for each class, of shape [n], [1, n] or [n, 1].
        threshold: The score to exceed, which is cast to the vector's dtype first. Of integers and
            booleans, the first entry of at least 1 counts.

    Returns:
        The index of that entry. A vector without one is an error.

    Examples:
        >>> to_class([0.1, 0.1, 0.6, 0.7, 0.1])
        2
    """
    scores = as_numbers("vector", vector, "biuf")
    if scores.ndim == 2 and 1 in scores.shape:  # a model's batch of one, or a column
        scores = scores.reshape(-1)
    scores = _numbers("vector", scores, "of one axis (for two, use to_classes)", ranks=(1,))
    passed, rule = _passing(scores, threshold)
    if not passed.any():
        raise ValueError(f"the vector has no entry {rule}")
    return int(passed.argmax())


def to_classes(matrix: npt.ArrayLike, *, threshold: float = DEFAULT_THRESHOLD) -> Int64Array:
    """Find the class of each row, as `to_class` does.

    Args:
        matrix: Scores [rows, classes].
        threshold: The score to exceed.

    Returns:
        A new int64 array [rows].

    Examples:
        >>> to_classes([[0.1, 0.6, 0.7], [0.6, 0.1, 0.7]]).tolist()
        [1, 0]
    """
    scores = _numbers("matrix", matrix, "of two axes (for one, use to_class)", ranks=(2,))
    passed, rule = _passing(scores, threshold)
    if not (found := passed.any(axis=1)).all():
        raise ValueError(f"row {np.argmin(found)} has no entry {rule}")
    return passed.argmax(axis=1).astype(np.int64) if len(passed) else np.empty(0, np.int64)


def _numbers(name: str, given: npt.ArrayLike, wanted: str, ranks: tuple[int, ...]) -> Array:
    array = as_numbers(name, given, "biuf")
    if array.ndim not in ranks:
        raise WrongArgument(f"{name} must be {wanted}, not of shape {array.shape}")
    return array


def _passing(scores: Array, threshold: float) -> tuple[Array, str]:
    if not isinstance(threshold, numbers.Real) or threshold != threshold:
        raise WrongArgument(f"threshold must be a number, not {threshold!r}")
    if scores.dtype.kind != "f":
        return scores >= 1, "of at least 1"
    with np.errstate(over="ignore"):
        passed = scores > scores.dtype.type(threshold)
    if threshold == DEFAULT_THRESHOLD and scores.size:
        _refuse_logits(np.atleast_2d(scores), np.atleast_2d(passed))
    return passed, f"above the threshold {threshold}"


def _refuse_logits(scores: Array, passed: Array) -> None:
    """Several logits pass a threshold for probabilities, and the first is not the model's class."""
    first = scores[np.arange(len(scores)), passed.argmax(axis=1)]
    outdone = (passed & (scores > first[:, None])).any(axis=1)
    for row in np.flatnonzero(outdone & ((scores < 0) | (scores > 1)).any(axis=1))[:1]:
        raise ValueError(
            f"row {row} has scores outside 0 to 1, as logits do, and its first entry above "
            f"{DEFAULT_THRESHOLD} is not its largest. For the largest, use argmax. For the first, "
            f"pass scores > {DEFAULT_THRESHOLD}."
        )
