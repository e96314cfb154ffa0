"""The rank of each true item among the scores of all items."""

from typing import NamedTuple

import numpy as np

from feedline._native import metrics as native
from feedline.columns.column import Array, Int64Array, Ragged
from feedline.layouts.padding import Padded
from feedline.metrics.arrays import (
    Tensor,
    item_lists,
    nan_error,
    on_accelerator,
    on_host,
    ragged_if_uneven,
)
from feedline.tables.pieces import in_threads, shares_of


class ScoredItems(NamedTuple):
    """Some items of each row, with their float64 scores."""

    offsets: Int64Array
    items: Int64Array
    scores: Array


def ranks(scores: Tensor, true: Tensor, *, exclude: Tensor = None) -> Int64Array | Ragged:
    """Find the rank of each true item among the scores of its row.

    Ties count against a true item, so a constant model scores worst, and tied true items take
    successive ranks. Scores on an accelerator stay there; only the true and excluded ones are
    copied.

    Args:
        scores: [rows, items], where column i has the score of id i. NaN is an error.
        true: [rows], or a `Ragged` of several items a row.
        exclude: A `Ragged` or `Padded` of the items that do not compete in each row, such as those
            that its user has seen. A true item is never excluded.

    Returns:
        int64 ranks from 1, shaped like `true`.

    Examples:
        >>> import feedline as fl
        >>> scores = [[0.9, 0.5, 0.7, 0.1], [0.0, 0.0, 0.0, 0.0]]
        >>> ranks(scores, [1, 2], exclude=fl.Ragged.from_lengths([0], [1, 0])).tolist()
        [2, 4]
    """
    true = ragged_if_uneven(true, "true")
    found = ranks_of_lists(scores, true, exclude, None)
    return found if isinstance(true, Ragged | Padded) else found.values.reshape(np.shape(true))


def ranks_of_lists(scores: Tensor, true: Tensor, exclude: Tensor, valid: Array | None) -> Ragged:
    """`ranks` as a list for each row. The rows that are not `valid` are not read, and get none."""
    at_hand = not on_accelerator(scores)
    scores = on_host(scores) if at_hand else scores
    if scores.ndim != 2 or not scores.shape[1] or (at_hand and scores.dtype.kind not in "biuf"):
        raise ValueError(
            f"scores must be numbers of shape [rows, items], not {scores.dtype} of shape "
            f"{tuple(scores.shape)}. Scores come first."
        )
    if valid is not None and valid.shape != (len(scores),):
        raise ValueError(f"valid must be {len(scores)} booleans, not of shape {valid.shape}")
    own = _scored(scores, true, "true", valid)
    none = np.empty((len(scores), 0), np.int64)
    excluded = _scored(scores, none if exclude is None else exclude, "exclude", valid)
    counts = _count_at_hand(scores, own) if at_hand else _count_on_device(scores, own)
    native.settle_ranks(own, excluded, counts)
    return Ragged(counts, own.offsets)


def _scored(scores: Tensor, given: Tensor, name: str, valid: Array | None) -> ScoredItems:
    rows, width = scores.shape
    lists = item_lists(given, name, rows)
    if valid is not None:
        lists = Ragged.from_lengths(
            lists.values[valid.repeat(lists.lengths)], lists.lengths * valid
        )
    items, owners = lists.values, np.arange(rows).repeat(lists.lengths)
    if (outside := (items < 0) | (items >= width)).any():
        at = outside.argmax()
        raise ValueError(
            f"row {owners[at]} of {name} has the item {items[at]}, but the scores have {width} "
            "columns. Column i must be the score of id i, reserved ids included."
        )
    return ScoredItems(lists.offsets, items, on_host(scores[owners, items]).astype(np.float64))


def _count_at_hand(scores: Array, own: ScoredItems) -> Int64Array:
    """For each of `own`, how many scores of its row are at least as high."""
    rows, width = scores.shape
    dtype, counts = np.result_type(scores.dtype, np.float32), np.empty(len(own.items), np.int64)

    def count(share: range) -> None:
        first, end = share.start // width, share.stop // width
        flat = np.ascontiguousarray(scores[first:end], dtype).reshape(-1)
        part = own._replace(offsets=own.offsets[first : end + 1])
        if (row := native.count_at_least(flat, width, part, counts)) >= 0:
            raise nan_error("scores", first + row)

    in_threads(count, shares_of(rows * width, least=1 << 20))
    return counts


def _count_on_device(scores: Tensor, own: ScoredItems) -> Int64Array:
    """`_count_at_hand` where the scores lie, for as many items at once as there are rows."""
    lengths = np.diff(own.offsets)
    if (broken := on_host((scores != scores).any(1)) & (lengths > 0)).any():
        raise nan_error("scores", int(broken.argmax()))
    owners, counts = np.arange(len(scores)).repeat(lengths), np.empty(len(own.items), np.int64)
    for first in range(0, len(counts), max(len(scores), 1)):
        at = slice(first, first + len(scores))
        limits = scores[owners[at], own.items[at]]
        counts[at] = on_host((scores[owners[at]] >= limits[:, None]).sum(1))
    return counts
