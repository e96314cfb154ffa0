"""A loader's checkpoint: its position as JSON values, and a fingerprint of its data and order."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.column import Column, Ragged
from feedline.loader.batch_maker import Position
from feedline.order.base import ORDER_VERSION, EpochOrder
from feedline.runtime.arguments import checked_seed, whole_number
from feedline.tables.base import Table

VERSIONS = {"version": 1, "order_version": ORDER_VERSION}
FINGERPRINT_ROWS = 64
LAST_EPOCH = 2**63 - 1


def fingerprint(table: Table, order: EpochOrder) -> str:
    """Hashes of the data and of the order. Paths and the layout of chunks play no part."""
    names = sorted(table.schema)
    schema = [(name, repr(table.schema[name])) for name in names]
    data = hashlib.sha256(json.dumps([table.rows, schema]).encode())
    gaps = FINGERPRINT_ROWS - 1
    rows = np.array([i * (table.rows - 1) // gaps for i in range(FINGERPRINT_ROWS)], np.int64)
    for column in table.take(rows, names).values():
        data.update(_bytes_of(column))
    options = hashlib.sha256(json.dumps(order.options()).encode())
    return f"{data.hexdigest()[:16]}-{options.hexdigest()[:16]}"


def _bytes_of(column: Column) -> bytes:
    if isinstance(column, Ragged):
        return column.offsets.tobytes() + _bytes_of(column.values)
    if isinstance(column, pa.Array):
        return json.dumps(column.to_pylist()).encode()
    return column.tobytes()


def to_state(position: Position, fingerprint: str) -> dict[str, Any]:
    return {**VERSIONS, **position._asdict(), "fingerprint": fingerprint}


def from_state(state: Any, fingerprint: str, units: int) -> Position:
    """The position in `state`, checked against `fingerprint` and the `units` of an epoch."""
    if not isinstance(state, Mapping):
        raise ValueError(f"a state is the dict that state_dict() gave, not {type(state).__name__}")
    for key, version in VERSIONS.items():
        if state.get(key, version) != version:
            raise ValueError(
                f"this state has {key} {state[key]!r}, but this release of feedline reads "
                f"{key} {version}. Upgrade feedline, or resume with the release that saved it."
            )
    for key in (*VERSIONS, *Position._fields, "fingerprint"):
        if key not in state:
            raise ValueError(f'this is not a state that state_dict() gave: it has no "{key}"')
    if state["fingerprint"] != fingerprint:
        same_data = str(state["fingerprint"]).partition("-")[0] == fingerprint.partition("-")[0]
        cause = (
            "with another order: shuffle or order differ"
            if same_data
            else "on other data: the rows, their number or the columns differ"
        )
        raise ValueError(
            f"this state was saved {cause}. Make the loader as it was then, or start an epoch "
            "afresh with set_epoch."
        )
    return Position(
        checked_seed(state["seed"]),
        whole_number("the state's epoch", state["epoch"], most=LAST_EPOCH),
        whole_number("the state's units", state["units"], most=units - 1),
        whole_number("the state's global_batch", state["global_batch"], least=1, most=2**62),
    )
