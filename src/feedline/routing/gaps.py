"""What the gaps of tours and of routes share: a model's samples, and checks of a stated length."""

import math

import numpy as np

from feedline.columns.column import Array, Ragged, join_columns
from feedline.layouts.numeric import as_batch, as_rows
from feedline.runtime.errors import WrongArgument

# A stored length may have been rounded to a few digits.
ROUNDING = 1e-4


def gaps_of(lengths: Array, labelled: Array) -> Array:
    """Each length over its label's, minus 1. Two lengths of 0 have no gap."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(lengths == labelled, 0, lengths / labelled - 1)


def check_stated(stated: Array, measured: Array, label: str) -> None:
    """Refuse a "length" that is not that of the column `label`. NaN passes."""
    for row in np.flatnonzero(np.abs(stated - measured) > ROUNDING * measured)[:1]:
        raise ValueError(
            f'row {row} has the "length" {stated[row]:.8g}, but its "{label}" is '
            f'{measured[row]:.8g} long. If the points have changed since, leave "length" out with '
            f'select. If the length is that of a better solution, leave "{label}" out.'
        )


def is_between(stated: Array, least: Array, most: Array) -> Array:
    return (stated >= least * (1 - ROUNDING)) & (stated <= most * (1 + ROUNDING))


def solutions_in(name: str, given: object) -> tuple[Ragged, tuple[int, ...]]:
    """A user's tours or routes as int64, one after another, and the shape that they stood in."""
    if isinstance(given, list) and given and _holds_samples(given[0]):
        # Each row may have its own number of steps.
        parts, shapes = zip(*(solutions_in(name, row) for row in given), strict=True)
        if len(set(shapes)) > 1:
            raise WrongArgument(f"each row of {name} must have the same number of samples")
        return join_columns(list(parts)), (len(parts), *shapes[0])
    batch = as_batch(name, given, "iu")
    if isinstance(batch, Ragged) and batch.values.ndim == 1:
        shape: tuple[int, ...] = (len(batch.offsets) - 1,)
    elif isinstance(batch, Ragged) or not batch.ndim:
        raise WrongArgument(f"{name} must have the shape [rows, steps] or [rows, samples, steps]")
    else:
        shape = batch.shape[:-1]
        batch = as_rows(batch.reshape(math.prod(shape), batch.shape[-1]))
    return Ragged(np.ascontiguousarray(batch.values, np.int64), batch.offsets), shape


def _holds_samples(row: object) -> bool:
    """True if a row of a user's list is several solutions, and not one."""
    if isinstance(row, list | tuple):
        return bool(row) and np.iterable(row[0])
    return getattr(row, "ndim", 0) >= 2
