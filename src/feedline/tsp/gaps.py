"""How much longer a model's tours are than a dataset's labels."""

import numpy as np
from numpy.typing import ArrayLike

from feedline.columns.column import Array, Ragged
from feedline.dataset import Dataset, table_of
from feedline.layouts.numeric import as_batch, as_rows
from feedline.layouts.padding import Padded
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tsp.lengths import lengths_in

UNLABELLED = " Leave such rows out with filter, or give them tours with tsp.label(data)."


def gap(data: Dataset, tours: ArrayLike | Ragged | Padded, *, base: int = 1) -> Array:
    """The optimality gap of `tours`: length / that of the label in `data` - 1. Nothing is solved.

    A row's length is its "length", or else that of its "tour", in its own metric. `tours` is a
    Ragged, a Padded or [rows, n], which give float64 [rows]; or [rows, samples, n], which gives
    [rows, samples]. Cities count from `base`, 1 or 0, and `base` - 1 is padding. An invalid tour
    is a ValueError.

    >>> square = [[0, 0], [3, 0], [3, 4], [0, 4]]
    >>> data = Dataset.from_arrays({"points": [square], "length": [14.0]})
    >>> gap(data, [[[0, 1, 2, 3], [0, 2, 1, 3]]], base=0).round(3).tolist()
    [[0.0, 0.286]]
    """
    table, base = table_of(data), whole_number("base", base, most=1)
    samples, sampled = _samples(tours)
    if "length" in table.schema:
        labelled = np.asarray(table.single_values("length", "gap"), np.float64)[:, None]
    elif "tour" in table.schema:
        labelled = lengths_in(table, [as_rows(table.column("tour"))], 'the "tour"', UNLABELLED)
    else:
        raise ValueError('gap needs a column "length" or "tour". Add them with tsp.label(data).')
    shifted = [Ragged(v.astype(np.int64) + 1 - base, offsets) for v, offsets in samples]
    advice = f" For cities from {1 - base}, pass base={1 - base}."
    lengths = lengths_in(table, shifted, "the tour", advice, base)
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.where(lengths == labelled, 0, lengths / labelled - 1)
    return gaps if sampled else gaps[:, 0]


def _samples(tours: object) -> tuple[list[Ragged], bool]:
    """Each sample's tours of all rows, and whether `tours` has an axis of samples."""
    if isinstance(tours, list) and tours and all(map(_is_samples, tours)):
        # Rows may differ in their number of cities.
        if len({len(row) for row in tours}) > 1:
            raise WrongArgument("each row of tours must have the same number of samples")
        return [as_rows(as_batch("tours", one, "iu")) for one in zip(*tours, strict=True)], True
    batch = as_batch("tours", tours, "iu")
    axes = batch.values.ndim + 1 if isinstance(batch, Ragged) else batch.ndim
    if axes != 2 and (axes != 3 or isinstance(batch, Ragged)):
        raise WrongArgument("tours must have the shape [rows, cities] or [rows, samples, cities]")
    return list(map(as_rows, [batch] if axes == 2 else np.swapaxes(batch, 0, 1))), axes == 3


def _is_samples(row: object) -> bool:
    if isinstance(row, list | tuple):
        return bool(row) and np.iterable(row[0])
    return getattr(row, "ndim", 0) == 2
