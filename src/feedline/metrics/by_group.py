"""The area under the ROC curve and the NDCG, of all rows or within their groups."""

import numpy as np

from feedline.columns.coercion import to_chunk
from feedline.columns.column import Array, Int64Array
from feedline.metrics.arrays import Tensor, numbers, on_host
from feedline.runtime.arguments import whole_number
from feedline.tables.chunked import Chunked
from feedline.tables.keys import groups_of
from feedline.tables.sorting import column_key, numbered_key, sorted_rows

# The gain of a higher relevance is beyond float64.
MOST_RELEVANCE = 1000


def auc(scores: Tensor, labels: Tensor, *, by: Tensor = None) -> float:
    """Compute the exact area under the ROC curve, of all rows or within groups (GAUC).

    It is the chance that a positive row scores higher than a negative one. A tie counts half.
    Tensors are copied to the host.

    Args:
        scores: One number a row. NaN is an error.
        labels: One of two values a row, of which the greater is positive. A third value is an
            error, which catches arguments in the wrong order.
        by: One key a row, such as its user. The result is then the mean over the groups that have
            both labels, weighted by their rows.

    Returns:
        The area, from 0 to 1.

    Examples:
        >>> auc([0.1, 0.4, 0.4, 0.8], [0, 0, 1, 1])
        0.875
    """
    scores = numbers(scores, "scores")
    positive = _positive(numbers(labels, "labels", len(scores)))
    if by is None:
        ours, others = np.sort(scores[positive]), np.sort(scores[~positive])
        halves = sum(int(others.searchsorted(ours, side).sum()) for side in ("left", "right"))
        return halves / (2 * len(ours) * len(others))
    groups = _groups(by, len(scores))
    order = _order(groups, scores)
    groups, scores = groups[order], scores[order]
    # Each run of equal scores in a group is one step of its curve.
    begins = np.concatenate([[True], (groups[1:] != groups[:-1]) | (scores[1:] != scores[:-1])])
    steps = np.flatnonzero(begins)
    ups = np.add.reduceat(positive[order], steps, dtype=np.int64)
    overs, groups = np.diff(steps, append=len(order)) - ups, groups[steps]
    positives, negatives = np.bincount(groups, ups), np.bincount(groups, overs)
    below = np.cumsum(overs) - overs / 2 - (np.cumsum(negatives) - negatives)[groups]
    if not (both := positives * negatives > 0).any():
        raise ValueError("no group of by has both labels, so there is no AUC within groups")
    areas = np.bincount(groups, ups * below)[both] / (positives * negatives)[both]
    return float(np.average(areas, weights=(positives + negatives)[both]))


def _positive(labels: Array) -> Array:
    if not len(labels) or (least := labels.min()) == (most := labels.max()):
        raise ValueError("an AUC needs both labels, but there are fewer than two values in labels")
    positive = labels == most
    if (third := labels[~positive & (labels != least)]).size:
        raise ValueError(
            f"labels must have two values, but has {least}, {third[0]} and {most}. Scores come "
            "first, and then the labels."
        )
    return positive


def ndcg(scores: Tensor, relevance: Tensor, *, by: Tensor, k: int | None = None) -> float:
    """Compute the mean NDCG of queries, for learning to rank.

    Ties count against the model. A query with nothing relevant counts as 1, as in LightGBM.
    Tensors are copied to the host.

    Args:
        scores: One number a row. NaN is an error.
        relevance: One whole number a row, from 0 to 1,000. The gain is `2 ** relevance - 1`.
        by: The query of each row.
        k: How many of each query's best rows count. By default all do.

    Returns:
        The mean over the queries, from 0 to 1.

    Examples:
        >>> round(ndcg([0.9, 0.1, 0.5], [0, 1, 0], by=["a", "a", "b"]), 3)
        0.815
    """
    scores = numbers(scores, "scores")
    relevance = numbers(relevance, "relevance", len(scores)).astype(np.float64)
    if (wrong := relevance != relevance.clip(0, MOST_RELEVANCE).round()).any():
        raise ValueError(
            f"relevance must be whole numbers from 0 to {MOST_RELEVANCE}, but row {wrong.argmax()} "
            f"has {relevance[wrong][0]}. Scores come first, and then the relevance."
        )
    if not len(scores):
        raise ValueError("an NDCG needs at least one row")
    groups = _groups(by, len(scores))
    sizes = np.bincount(groups)
    # In rising order of score, a query's first place is its last row.
    places = np.cumsum(sizes).repeat(sizes) - np.arange(len(groups))
    discounts = 1 / np.log2(places + 1)
    if k is not None:
        discounts[places > whole_number("k", k, least=1, most=2**62)] = 0

    def gained(*keys: Array) -> Array:
        order = _order(groups, *keys)
        return np.bincount(groups[order], (np.exp2(relevance[order]) - 1) * discounts)

    found, ideal = gained(scores, -relevance), gained(relevance)
    return float(np.divide(found, ideal, out=np.ones(len(sizes)), where=ideal > 0).mean())


def _groups(by: Tensor, rows: int) -> Array:
    table = Chunked([to_chunk({"by": on_host(by) if hasattr(by, "detach") else by})])
    if table.rows != rows:
        raise ValueError(f"by must have one key for each of {rows} rows, not {table.rows}")
    return groups_of(table, ["by"], "a metric")


def _order(groups: Array, *keys: Array) -> Int64Array:
    """The rows by group, and within each in rising order of `keys`."""
    table = Chunked([{str(n): np.ascontiguousarray(key) for n, key in enumerate(keys)}])
    within = (column_key(table, name) for name in table.schema)
    return sorted_rows(table.rows, [numbered_key(groups, int(groups.max()) + 1), *within])
