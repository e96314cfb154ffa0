"""The distances that TSPLIB and CVRPLIB define between coordinates."""

from collections.abc import Collection

import numpy as np
import numpy.typing as npt

from feedline.columns.column import Array, Int64Array

# The specification's own values: the published optima depend on this short pi.
_PI = 3.141592
_EARTH_RADIUS_KM = 6378.388
_PAIRS_AT_ONCE = 1 << 16


def _squared(a: Array, b: Array) -> Array:
    return (a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2


def _radians(degrees_and_minutes: Array) -> Array:
    degrees = np.trunc(degrees_and_minutes)
    return _PI * (degrees + 5.0 * (degrees_and_minutes - degrees) / 3.0) / 180.0


def _geographic(a: Array, b: Array) -> Array:
    a, b = _radians(a), _radians(b)
    q1 = np.cos(a[..., 1] - b[..., 1])
    q2 = np.cos(a[..., 0] - b[..., 0])
    q3 = np.cos(a[..., 0] + b[..., 0])
    cosine = np.clip(0.5 * ((1.0 + q1) * q2 - (1.0 - q1) * q3), -1.0, 1.0)
    return np.floor(_EARTH_RADIUS_KM * np.arccos(cosine) + 1.0)


_DISTANCES = {
    "EUC_2D": lambda a, b: np.floor(np.sqrt(_squared(a, b)) + 0.5),
    "CEIL_2D": lambda a, b: np.ceil(np.sqrt(_squared(a, b))),
    "ATT": lambda a, b: np.ceil(np.sqrt(_squared(a, b) / 10.0)),
    "GEO": _geographic,
}
METRICS = (*_DISTANCES, "EXPLICIT")
# Solomon's distances, which are cut to one decimal. Only vehicles have them.
TENTHS = "EUC_2D_1"
VEHICLE_METRICS = (*METRICS, TENTHS)


def check_metric(metric: str, subject: str, known: Collection[str] = METRICS) -> None:
    """Raise if a row of the data names a metric that is not known."""
    if metric not in known:
        raise ValueError(f"{subject} must be one of {', '.join(known)}, not {metric!r}")


def distances(metric: str, starts: npt.ArrayLike, ends: npt.ArrayLike) -> Int64Array:
    """The distance from each of `starts` [..., 2] to its point in `ends`, which broadcast."""
    measure = _DISTANCES[metric]
    with np.errstate(over="ignore", invalid="ignore"):
        found = measure(np.asarray(starts, np.float64), np.asarray(ends, np.float64))
    if not (found < 2.0**63).all():
        raise ValueError("coordinates must be finite, and their distances fit in int64")
    return found.astype(np.int64)


def real_distances(metric: str | None, starts: Array, ends: Array) -> Array:
    """`distances` as float64, also in tenths. Without a `metric` they are not rounded."""
    if metric is None or metric == TENTHS:
        exact = np.sqrt(_squared(starts, ends))
        return exact if metric is None else np.floor(10 * exact) / 10
    return distances(metric, starts, ends).astype(np.float64)


def distance_matrix(metric: str, points: npt.ArrayLike) -> Int64Array:
    """All distances between `points` [n, 2], as a new int64 [n, n] with zeros on its diagonal.

    >>> distance_matrix("EUC_2D", [[0, 0], [2.5, 0]]).tolist()
    [[0, 3], [3, 0]]
    """
    cities = np.asarray(points, np.float64)
    matrix = np.empty((len(cities), len(cities)), np.int64)
    step = max(1, _PAIRS_AT_ONCE // max(len(cities), 1))
    for first in range(0, len(cities), step):
        matrix[first : first + step] = distances(metric, cities[first : first + step, None], cities)
    np.fill_diagonal(matrix, 0)
    return matrix
