"""Users' items and sequences, ragged or padded, as the flat arrays that the kernels take."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.columns import Array, Ragged, offsets_fit, offsets_from

MOST_ITEMS = 200
# Volumes of such sides neither overflow nor vanish.
SHORTEST, LONGEST = 1e-30, 1e30


def as_numbers(name: str, given: Any, *, whole: bool = False) -> Array:
    """An array of a list, a NumPy or JAX array, or a torch tensor."""
    if hasattr(given, "detach"):
        given = given.detach().cpu()
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length. Pad them with zeros.") from None
    if array.size and array.dtype.kind not in ("iu" if whole else "iuf"):
        raise ValueError(f"{name} must be {'whole ' * whole}numbers, not {array.dtype}")
    return np.asarray(array, np.int64 if whole else np.float64, order="C")


def as_ragged(name: str, given: Ragged, *, whole: bool = False) -> Ragged:
    values = as_numbers(name, given.values, whole=whole)
    offsets = as_numbers(f"the offsets of {name}", given.offsets, whole=True)
    if not (values.ndim and offsets.ndim == 1 and offsets.size) or not offsets_fit(
        offsets, len(values)
    ):
        raise ValueError(f"the offsets of {name} must rise, and stay within its values")
    return Ragged(values[offsets[0] : offsets[-1]], offsets - offsets[0])


def one_order(items: Any) -> Ragged:
    sides = as_numbers("items", items)
    if sides.shape != (0,) and sides.shape[1:] != (3,):
        raise ValueError(
            f"items must have the shape [items, 3], not {list(sides.shape)}. "
            "For many orders, use label or score."
        )
    return _checked(Ragged(sides.reshape(-1, 3), offsets_from([len(sides)])), None)


def many_orders(items: Any, first_row: int = 0) -> Ragged:
    """Checked float64 sides [entries, 3], of a Ragged, a Padded or an array padded with zeros."""
    if not isinstance(items, Ragged):
        return _checked(_without_padding(items), first_row)
    if isinstance(items.values, Ragged):  # as from nested lists, or Parquet's lists of lists
        sides = as_ragged("items", items.values)
        if (sides.lengths != 3).any():
            raise ValueError(f"each item must have 3 sides, not {max(set(sides.lengths) - {3})}")
        items = Ragged(sides.values.reshape(-1, 3), items.offsets)
    orders = as_ragged("items", items)
    if orders.values.shape[1:] != (3,):
        raise ValueError(f"each item must have 3 sides, but the values are {orders.values.shape}")
    return _checked(orders, first_row)


def _is_padded(given: Any) -> bool:
    return isinstance(given, tuple) and hasattr(given, "mask")


def _without_padding(items: Any) -> Ragged:
    sides = as_numbers("items", items.values if _is_padded(items) else items)
    if sides.ndim != 3 or sides.shape[2] != 3:
        raise ValueError(
            f"items must be ragged, or have the shape [rows, items, 3], not {list(sides.shape)}. "
            "For one order, use pack."
        )
    filled = sides.any(axis=2)
    if _is_padded(items):
        filled &= as_numbers("the mask", items.mask * 1, whole=True) != 0
    # Zeros between two items are no padding: they are kept, and then refused.
    so_far = filled.cumsum(axis=1)
    real = filled | ((so_far > 0) & (so_far < so_far[:, -1:]))
    return Ragged(sides[real], offsets_from(real.sum(axis=1)))


def _checked(orders: Ragged, first_row: int | None) -> Ragged:
    def order(row: Any) -> str:
        return "the order" if first_row is None else f"row {first_row + row}"

    for row in np.flatnonzero(orders.lengths > MOST_ITEMS)[:1]:
        raise ValueError(
            f"{order(row)} has {orders.lengths[row]:,} items, but the limit is {MOST_ITEMS}"
        )
    lawful = (orders.values >= SHORTEST) & (orders.values <= LONGEST)
    for entry in np.flatnonzero(~lawful)[:1] // 3:
        row = np.searchsorted(orders.offsets, entry, "right") - 1
        sides = " x ".join(f"{side:g}" for side in orders.values[entry])
        raise ValueError(
            f"item {entry - orders.offsets[row] + 1} of {order(row)} measures {sides}, but each "
            f"side must be a positive number, from {SHORTEST:g} to {LONGEST:g}"
        )
    return orders


def flat_sequences(sequences: Any, rows: int) -> tuple[Ragged, tuple[int, ...]]:
    """One row a sequence, and the shape that their areas take."""
    if isinstance(sequences, Ragged):
        flat = as_ragged("sequences", sequences, whole=True)
        if flat.values.ndim != 1 or len(flat.lengths) != rows:
            raise ValueError(f"ragged sequences must be {rows} rows of numbers, one for each order")
        return flat, (rows,)
    numbers = as_numbers(
        "sequences", sequences.values if _is_padded(sequences) else sequences, whole=True
    )
    if numbers.ndim not in (2, 3) or len(numbers) != rows:
        raise ValueError(
            f"sequences must have the shape [{rows}, n] or [{rows}, samples, n], one row for each "
            f"order, not {list(numbers.shape)}"
        )
    lengths = np.full(numbers.shape[:-1], numbers.shape[-1])
    return Ragged(numbers.ravel(), offsets_from(lengths.ravel())), lengths.shape


def fault_of(sequence: Array, items: int) -> str | None:
    """What keeps `sequence` from naming each of so many items once, if anything."""
    numbers, counts = np.unique(sequence[sequence != 0], return_counts=True)
    for fault, culprits in {
        "names": numbers[(numbers < 1) | (numbers > items)],
        "repeats": numbers[counts > 1],
        "leaves out": np.setdiff1d(np.arange(1, items + 1), numbers),
    }.items():
        if culprits.size:
            return (
                f"{fault} item {culprits[0]}, but must name each item from 1 to {items} once. "
                "0 is padding."
            )
    return None
