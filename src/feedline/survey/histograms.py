"""Histograms of numbers, times and lengths, in a few bins of one width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline.columns.column import Array
from feedline.survey.counting import Frequencies

MOST_BINS = 20


class Histogram(NamedTuple):
    """The `percent` of the entries in each bin. A bin reaches from its start to the next one's.

    The last bin ends with `last`, the greatest value, as an array of one. If `whole`, the values
    are integers or times. Infinite values are in no bin.
    """

    starts: Array
    last: Array
    percent: Array
    whole: bool


def histograms(fields: Sequence[Frequencies]) -> list[Histogram]:
    """A histogram of each field, all with the same bins. Empty if none has a finite number."""
    if not all(isinstance(field.values, np.ndarray) for field in fields):
        return []
    finite = [_finite(field) for field in fields]
    values = np.concatenate([own for own, _ in finite])
    if not len(values):
        return []
    whole = values.dtype.kind != "f" or bool(
        np.abs(values).max() < np.float64(2**53) and (values == np.floor(values)).all()
    )
    starts, bins = _whole_bins(values) if whole else _real_bins(values)
    found = []
    for field, (_, counts) in zip(fields, finite, strict=True):
        own, bins = np.split(bins, [len(counts)])
        percent = field.percent(np.bincount(own, counts, len(starts)))
        found.append(Histogram(starts, values.max(keepdims=True), percent, whole))
    return found


def _finite(field: Frequencies) -> tuple[Array, Array]:
    """The values that are finite, and their counts."""
    kept = np.isfinite(field.values) if field.values.dtype.kind == "f" else slice(None)
    return field.values[kept], field.counts[kept]


def _whole_bins(values: Array) -> tuple[Array, Array]:
    """Each bin spans as many whole numbers. The arithmetic is unsigned, so it is always exact."""
    numbers = values.astype(np.uint64 if values.dtype == np.uint64 else np.int64, copy=False)
    least = numbers.min(keepdims=True).view(np.uint64)
    above = numbers.view(np.uint64) - least
    width = np.uint64(int(above.max()) // MOST_BINS + 1)
    starts = np.arange(int(above.max() // width) + 1, dtype=np.uint64) * width + least
    return starts.view(numbers.dtype).astype(values.dtype), (above // width).view(np.int64)


def _real_bins(values: Array) -> tuple[Array, Array]:
    least, most, shares = float(values.min()), float(values.max()), np.arange(MOST_BINS) / MOST_BINS
    between = np.clip(
        least * (1 - shares) + most * shares, least, most
    )  # most - least may overflow
    starts = np.unique(between.astype(values.dtype))
    return starts, np.searchsorted(starts, values, "right") - 1
