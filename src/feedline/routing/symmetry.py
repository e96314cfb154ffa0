"""Tells matrices that are meant to be symmetric from those whose direction counts."""

import numpy as np

from feedline.columns.column import Array

# In smaller matrices, a triangle of zeros may well be chance.
FEWEST_FOR_TRIANGLE = 5


def is_one_triangle(values: Array) -> bool:
    """True if all distances are above 0 on one side of the diagonal, and none on the other."""
    cities = len(values)
    if cities < FEWEST_FOR_TRIANGLE or np.count_nonzero(values) != cities * (cities - 1) // 2:
        return False
    return not (np.triu(values).any() and np.tril(values).any())


def symmetric_but_for_rounding(values: Array, given: np.dtype[np.generic]) -> bool:
    """True if both directions of float64 `values` agree as well as the `given` dtype lets them."""
    if given.kind != "f" or (values == np.floor(values)).all():
        return False
    # A list or a cast hides that the numbers were once float32.
    with np.errstate(over="ignore"):
        single = (values.astype(np.float32) == values).all()
    summed = np.finfo(np.float32 if single else np.float64).eps
    difference, total = np.abs(values - values.T), values + values.T
    last_digit = difference <= total * max(summed, np.finfo(given.name).eps)

    # Distances that come from |x|² + |y|² - 2xy, as torch.cdist's do, have errors in their squares
    # that follow the extent of all points. Far longer distances may mark forbidden edges.
    def agree_within(extent: float) -> bool:
        extent = max(extent, float(np.finfo(float).tiny))
        with np.errstate(over="ignore"):
            squares_agree = (difference / extent) * (total / extent) <= 64 * summed
        return bool((last_digit | squares_agree).all())

    longest = values.max(where=values < values.max(), initial=0)
    return agree_within(longest) and agree_within(2 * _farthest_by_any_path(total / 2))


def _farthest_by_any_path(values: Array) -> float:
    """The longest of the shortest paths from the first city, by Dijkstra's method."""
    reach, settled = values[0].copy(), np.zeros(len(values))
    for _ in values:
        city = (reach + settled).argmin()
        settled[city] = np.inf
        np.minimum(reach, reach[city] + values[city], out=reach)
    return float(reach.max())
