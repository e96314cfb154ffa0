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
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

# torch.distributed.checkpoint loads only if the saved state has every key of a fresh one. So a new
# version may add no key that is always there, and version 2 has the row count in its fingerprint.
VERSIONS = {"version": 2, "order_version": ORDER_VERSION}
FINGERPRINT_ROWS = 64
LAST_EPOCH = 2**63 - 1


def fingerprint(table: Table, order: EpochOrder) -> str:
    """Hashes of the data and of the order, and the row count. Paths and chunks play no part."""
    options = hashlib.sha256(json.dumps(order.options()).encode())
    return f"{_hash_of_first(table.rows, table)}-{options.hexdigest()[:16]}-{table.rows}"


def _hash_of_first(count: int, table: Table) -> str:
    """A hash of the schema, and of evenly spaced rows among the table's first `count`."""
    names = sorted(table.schema)
    schema = [(name, repr(table.schema[name])) for name in names]
    data = hashlib.sha256(json.dumps([count, schema]).encode())
    last = FINGERPRINT_ROWS - 1
    rows = np.array([i * (count - 1) // last for i in range(FINGERPRINT_ROWS)], np.int64)
    for column in table.take(rows, names).values():
        data.update(_bytes_of(column))
    return data.hexdigest()[:16]


def _bytes_of(column: Column) -> bytes:
    if isinstance(column, Ragged):
        return column.offsets.tobytes() + _bytes_of(column.values)
    if isinstance(column, pa.Array):
        return json.dumps(column.to_pylist()).encode()
    return column.tobytes()


def to_state(position: Position, fingerprint: str, epoch_offset: int) -> dict[str, object]:
    state = {**VERSIONS, **position._asdict(), "fingerprint": fingerprint}
    return state | {"epoch_offset": epoch_offset} if epoch_offset else state


def from_state(
    state: Mapping[str, Any], fingerprint: str, maker: BatchMaker
) -> tuple[Position, int]:
    """The position and the epoch offset in `state`, checked against the data and the order."""
    if not isinstance(state, Mapping):
        raise WrongArgument(f"pass the dict of state_dict(), not {type(state).__name__}")
    state = _upgraded(state, maker.table.rows)
    for key, version in VERSIONS.items():
        if state.get(key, version) != version:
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


def _upgraded(state: Mapping[str, Any], rows: int) -> Mapping[str, Any]:
    """Version 1 lacks the row count. Assuming `rows` is safe: the data's hash covers the count."""
    if state.get("version") != 1:
        return state
    return {**state, "version": 2, "fingerprint": f"{state.get('fingerprint')}-{rows}"}


def _check_fingerprint(saved: str, own: str, table: Table) -> None:
    if saved == own:
        return
    data, count = saved.partition("-")[0], saved.rpartition("-")[2]
    rows = int(count) if count.isdecimal() else 0
    if 0 < rows < table.rows and _hash_of_first(rows, table) == data:
        raise ValueError(
            f"the data has grown from {rows:,} to {table.rows:,} rows since this state was saved. "
            f"To finish the epoch on the old rows, load it into a loader of data[:{rows}]. Then "
            "go on with a loader of all the rows, and set_epoch to the next epoch."
        )
    cause = "on other data: the rows, their number or the columns"
    if data == own.partition("-")[0]:
        cause = "with another order: shuffle or order"
    raise ValueError(
        f"this state was saved {cause} differ. Make the loader as it was then, or start an epoch "
        "afresh with set_epoch."
    )
