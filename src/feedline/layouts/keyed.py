"""Several columns of ids in one array, key after key."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import Array, offsets_fit
from feedline.layouts.base import BuiltInLayout, Columns, Layout, numeric_type
from feedline.layouts.entries import as_ragged
from feedline.runtime.errors import WrongArgument


class Jagged(NamedTuple):
    """A Jagged holds a batch's ids key after key, as `jagged` gives them.

    Args:
        keys: The names of the keys.
        values: All rows' ids of the first key, then those of the next, int32 or int64 [entries].
        lengths: The ids of each row in the same sequence, int32 [keys * rows].

    Examples:
        >>> jagged("seen")({"seen": [[1, 2], [3]]}).lengths.tolist()
        [2, 1]
    """

    keys: list[str]
    values: Any
    lengths: Any


def jagged(columns: str | Iterable[str] | Mapping[str, Sequence[str] | None]) -> Layout:
    """Lay columns of ids out for TorchRec's `KeyedJaggedTensor.from_lengths_sync`.

    Args:
        columns: The names of the columns, each of which is one key. A mapping such as
            `{"sparse": fields.names, "history": None}` gives a column [rows, k] a key for each of
            its k places.

    Returns:
        A layout that gives a `Jagged`. Its values are int32 if that holds every value of the
        columns' types, and else int64, since TorchRec takes no others. Only a batch with an id
        beyond int64 stays uint64.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"user": [8, 9], "seen": [[1, 2], [3]]})
        >>> keys, values, lengths = data.batch({"x": fl.jagged(["user", "seen"])})["x"]
        >>> keys, values.tolist(), lengths.tolist()
        (['user', 'seen'], [8, 9, 1, 2, 3], [1, 1, 2, 1])
    """
    if not isinstance(columns, Mapping):
        names = (
            [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else columns
        )
        given: list[tuple[str, tuple[str, ...] | None]] = [(name, None) for name in names]
    else:
        given = [(name, None if keys is None else tuple(keys)) for name, keys in columns.items()]
    keys = tuple(key for name, places in given for key in places or [name])
    if not keys or not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
        raise WrongArgument(f"jagged needs one or more names, each of them once, not {keys}")
    return JaggedLayout(tuple((name, len(places or ())) for name, places in given), keys)


@dataclass(frozen=True)
class JaggedLayout(BuiltInLayout):
    """The layout that `jagged` returns."""

    # Each column's name, and k if it is a [rows, k] column with k keys, else 0.
    columns: tuple[tuple[str, int], ...]
    keys: tuple[str, ...]

    def reads(self, schema: Schema) -> list[str]:
        for name, places in self.columns:
            kind = numeric_type(schema, name)
            if kind.dtype.kind not in "iu" or len(kind.shape) > 1:
                raise ValueError(f'jagged takes lists of integer ids, but "{name}" is {kind!r}')
            if places and kind.shape != (places,):
                raise ValueError(f'"{name}" is {kind!r}, but it was given {places} keys')
        names = [name for name, _ in self.columns]
        if np.result_type(*(schema[name].dtype for name in names)).kind == "f":
            raise ValueError(
                f"no one integer type holds the signed and the uint64 ids of {names}. Make them "
                "alike, as a Vocabulary or a Hash of feedline.features does."
            )
        return names

    def lay_out(self, columns: Columns) -> Jagged:
        rows = len(columns.rows)
        parts, lengths = [], np.ones((len(self.keys), rows), np.int32)
        key = 0
        for name, places in self.columns:
            column = columns._column(name)
            if places:
                if getattr(column, "shape", None) != (rows, places):
                    self.reads(columns._schema)
                parts.append(column.T.reshape(-1))
            else:
                values, offsets = as_ragged(column, rows)
                if getattr(values, "ndim", 0) != 1:
                    self.reads(columns._schema)
                if offsets[0] or not offsets_fit(offsets, len(values)) or offsets[-1] < len(values):
                    raise ValueError(f'the offsets of "{name}" must rise from 0 to {len(values)}')
                parts.append(values)
                lengths[key] = offsets[1:] - offsets[:-1]
            key += places or 1
        values = np.concatenate(parts)
        if values.dtype.kind not in "iu":
            self.reads(columns._schema)
        return Jagged(list(self.keys), _as_torchrec_ids(values), lengths.reshape(-1))


def _as_torchrec_ids(values: Array) -> Array:
    if values.dtype == np.uint64 and values.max(initial=0) >= 2**63:
        return values  # TorchRec refuses these, where int64 would make them negative.
    return values.astype(np.int32 if np.can_cast(values.dtype, np.int32) else np.int64, copy=False)
