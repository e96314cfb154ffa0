"""Tours as users write them, in their plain form, and what makes one invalid."""

import numpy as np

from feedline.columns.column import Array, Column, Int64Array, Ragged
from feedline.layouts.numeric import as_rows, keep_entries, permutation_fault
from feedline.runtime.errors import WrongArgument


def plain_tours(tours: Ragged) -> Ragged:
    """Tours as int64, without zeros and without a closing repeat of the first city."""
    if tours.values.dtype.kind not in "iu" and tours.values.size:
        raise WrongArgument(f"a tour must be whole numbers, not {tours.values.dtype}")
    values, offsets = keep_entries(
        Ragged(tours.values.astype(np.int64), tours.offsets), tours.values != 0
    )
    long = offsets[1:] - offsets[:-1] > 1
    firsts, lasts = offsets[:-1][long], offsets[1:][long] - 1
    keep = np.ones(len(values), bool)
    keep[lasts] = values[firsts] != values[lasts]
    return keep_entries(Ragged(values, offsets), keep)


def checked_tours(name: str, column: Column, sizes: Int64Array, rows: Int64Array) -> Ragged:
    """A batch's plain tours through `sizes` cities, or an error for the first invalid one."""
    tours = plain_tours(as_rows(column))
    wrong = np.flatnonzero(tours.lengths != sizes)
    if not len(wrong):
        batch = np.repeat(np.arange(len(sizes)), sizes)
        seen = np.zeros(len(batch), bool)
        within = (tours.values >= 1) & (tours.values <= sizes[batch])
        seen[(tours.values - 1 + tours.offsets[batch])[within]] = True
        wrong = batch[~seen]
    for row in wrong[:1]:
        rule = broken_rule(tours.row(row), sizes[row])
        raise ValueError(f"the {name} of row {rows[row]} {rule}. Leave such rows out with filter.")
    return tours


def broken_rule(tour: Array, cities: int, base: int = 1) -> str:
    """The end of an error message about an invalid tour."""
    last = cities - 1 + base
    return f"must name each city from {base} to {last} once, but {fault_of(tour, cities, base)}"


def fault_of(tour: Array, cities: int, base: int = 1) -> str:
    """Say why `tour` does not name each city once. The answer counts cities from `base`."""
    if base == 0:
        fault, city = str(permutation_fault(tour, cities, "city")).rsplit(" ", 1)
        return f"it {fault} {int(city) - 1}"
    from_zero = np.array_equal(np.sort(tour), np.arange(1, cities))
    hint = " (0 is padding: add 1 to cities that count from 0)" if from_zero else ""
    return f"it {permutation_fault(tour, cities, 'city')}{hint}"
