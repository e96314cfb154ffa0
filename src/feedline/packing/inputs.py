"""Users' items and sequences, ragged or padded, as the flat arrays that the kernels take."""

import numpy as np

from feedline.columns.column import Array, Ragged, offsets_from
from feedline.layouts.numeric import as_batch, as_numbers, keep_entries, permutation_fault
from feedline.layouts.padding import Padded
from feedline.runtime.errors import WrongArgument

MOST_ITEMS = 200
# Volumes of such sides neither overflow nor vanish.
SHORTEST, LONGEST = 1e-30, 1e30


def one_order(items: object) -> Ragged:
    sides = as_numbers("items", items)
    if sides.shape != (0,) and sides.shape[1:] != (3,):
        raise WrongArgument(
            f"items must have the shape [items, 3], not {list(sides.shape)}. "
            "For many orders, use label or score."
        )
    return _checked(Ragged(sides.reshape(-1, 3), offsets_from([len(sides)])), None)


def many_orders(items: object, first_row: int = 0) -> Ragged:
    """Check orders, ragged or padded, and return them as a Ragged of float64 [items, 3]."""
    orders = as_batch("items", items)
    if not isinstance(orders, Ragged):
        orders = _without_padding(orders)
    elif orders.values.shape[1:] != (3,) and len(orders.values):
        raise ValueError(f"each item must have 3 sides, but the values are {orders.values.shape}")
    orders = Ragged(orders.values.reshape(-1, 3), orders.offsets)
    if isinstance(items, Padded):  # Its mask may include a terminal of zeros.
        orders = keep_entries(orders, orders.values.any(axis=1))
    return _checked(orders, first_row)


def _without_padding(sides: Array) -> Ragged:
    if sides.ndim != 3 or sides.shape[2] != 3:
        raise WrongArgument(
            f"items must be ragged, or have the shape [rows, items, 3], not {list(sides.shape)}. "
            "For one order, use pack."
        )
    filled = sides.any(axis=2)
    # Zeros between two items are not padding: keep them, so that the check refuses them.
    so_far = filled.cumsum(axis=1)
    real = filled | ((so_far > 0) & (so_far < so_far[:, -1:]))
    return Ragged(sides[real], offsets_from(real.sum(axis=1)))


def _checked(orders: Ragged, first_row: int | None) -> Ragged:
    def order(row: int | np.integer) -> str:
        return "the order" if first_row is None else f"row {first_row + row}"

    orders = Ragged(np.ascontiguousarray(orders.values, np.float64), orders.offsets)
    for row in np.flatnonzero(orders.lengths > MOST_ITEMS)[:1]:
        raise ValueError(
            f"{order(row)} has {orders.lengths[row]:,} items, but the limit is {MOST_ITEMS}"
        )
    valid = (orders.values >= SHORTEST) & (orders.values <= LONGEST)
    for entry in np.flatnonzero(~valid)[:1] // 3:
        row = np.searchsorted(orders.offsets, entry, "right") - 1
        sides = " x ".join(f"{side:g}" for side in orders.values[entry])
        raise ValueError(
            f"item {entry - orders.offsets[row] + 1} of {order(row)} measures {sides}, but each "
            f"side must be a positive number, from {SHORTEST:g} to {LONGEST:g}"
        )
    return orders


def flat_sequences(sequences: object, rows: int) -> tuple[Ragged, tuple[int, ...]]:
    """The sequences as the rows of one Ragged, and the shape to give their areas."""
    numbers = as_batch("sequences", sequences, "iu")
    if isinstance(numbers, Ragged):
        if numbers.values.ndim != 1 or len(numbers.lengths) != rows:
            raise WrongArgument(f"ragged sequences must be {rows} rows of numbers, one an order")
        return Ragged(numbers.values.astype(np.int64), numbers.offsets), (rows,)
    if numbers.ndim not in (2, 3) or len(numbers) != rows:
        raise WrongArgument(
            f"sequences must have the shape [{rows}, n] or [{rows}, samples, n], one row for each "
            f"order, not {list(numbers.shape)}"
        )
    lengths = np.full(numbers.shape[:-1], numbers.shape[-1])
    return Ragged(numbers.astype(np.int64).ravel(), offsets_from(lengths.ravel())), lengths.shape


def fault_of(sequence: Array, items: int) -> str | None:
    fault = permutation_fault(sequence, items, "item")
    return fault and f"{fault}, but must name each item from 1 to {items} once. 0 is padding."
