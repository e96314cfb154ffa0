"""A loader's checkpoint: its position as JSON values, and a fingerprint of its data and order."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.column import Column, Ragged
from feedline.loader.batch_maker import BatchMaker, Position
from feedline.order.base import ORDER_VERSION, EpochOrder
from feedline.runtime.arguments import checked_seed, whole_number
from feedline.tables.base import Table

# torch.distributed.checkpoint loads only if the saved state has every key of a fresh one. So a new
# version may add no key that is always there, and version 2 has the row count in its fingerprint.
VERSIONS = {"version": 2, "order_version": ORDER_VERSION}
READABLE = {"version": (1, 2), "order_version": (ORDER_VERSION,)}
FINGERPRINT_ROWS = 64
LAST_EPOCH = 2**63 - 1


def fingerprint(table: Table, order: EpochOrder) -> str:
    """Hashes of the data and of the order, and the row count. Paths and chunks play no part."""
    options = hashlib.sha256(json.dumps(order.options()).encode())
    return f"{_hash_of_first(table.rows, table)}-{options.hexdigest()[:16]}-{table.rows}"


def _hash_of_first(count: int, table: Table) -> str:
    names = sorted(table.schema)
    schema = [(name, repr(table.schema[name])) for name in names]
    data = hashlib.sha256(json.dumps([count, schema]).encode())
    gaps = FINGERPRINT_ROWS - 1
    rows = np.array([i * (count - 1) // gaps for i in range(FINGERPRINT_ROWS)], np.int64)
    for column in table.take(rows, names).values():
        data.update(_bytes_of(column))
    return data.hexdigest()[:16]


def _bytes_of(column: Column) -> bytes:
    if isinstance(column, Ragged):
        return column.offsets.tobytes() + _bytes_of(column.values)
    if isinstance(column, pa.Array):
        return json.dumps(column.to_pylist()).encode()
    return column.tobytes()


def to_state(position: Position, fingerprint: str, epoch_offset: int) -> dict[str, Any]:
    state = {**VERSIONS, **position._asdict(), "fingerprint": fingerprint}
    return state | {"epoch_offset": epoch_offset} if epoch_offset else state


def from_state(state: Any, fingerprint: str, maker: BatchMaker) -> tuple[Position, int]:
    """The position and the epoch offset in `state`, checked against the data and the order."""
    if not isinstance(state, Mapping):
        raise ValueError(f"a state is the dict that state_dict() gave, not {type(state).__name__}")
    for key, version in VERSIONS.items():
        if state.get(key, version) not in READABLE[key]:
            raise ValueError(
                f"this state has {key} {state[key]!r}, but this release of feedline reads "
                f"{key} {version}. Upgrade feedline, or resume with the release that saved it."
            )
    for key in (*VERSIONS, *Position._fields, "fingerprint"):
        if key not in state:
            raise ValueError(f'this is not a state that state_dict() gave: it has no "{key}"')
    _check_fingerprint(str(state["fingerprint"]), fingerprint, maker.table)
    position = Position(
        checked_seed(state["seed"]),
        whole_number("the state's epoch", state["epoch"], most=LAST_EPOCH),
        whole_number("the state's units", state["units"], most=maker.order.units - 1),
        whole_number("the state's global_batch", state["global_batch"], least=1, most=2**62),
    )
    offset = state.get("epoch_offset", 0)
    return position, whole_number("the state's epoch_offset", offset, most=LAST_EPOCH)


def _check_fingerprint(saved: str, own: str, table: Table) -> None:
    data, order, rows, *_ = *saved.split("-"), "", ""
    own_data, own_order, _ = own.split("-")
    if (data, order) == (own_data, own_order):
        return
    remedy = "Make the loader as it was then, or start an epoch afresh with set_epoch."
    if data == own_data:
        raise ValueError(
            f"this state was saved with another order: shuffle or order differ. {remedy}"
        )
    count = int(rows) if rows.isdecimal() else 0
    if 0 < count < table.rows and _hash_of_first(count, table) == data:
        raise ValueError(
            f"the data has grown from {count:,} to {table.rows:,} rows since this state was saved. "
            f"To finish the epoch on the old rows, load it into a loader of data[:{count}]. Then "
            "go on with a loader of all the rows, and set_epoch to the next epoch."
        )
    if not count:  # Version 1 does not tell.
        remedy += (
            " If the data has grown by an append, finish the epoch with a loader of data[:n], "
            "where n is the number of rows that it had."
        )
    raise ValueError(
        "this state was saved on other data: the rows, their number or the columns differ. "
        + remedy
    )
