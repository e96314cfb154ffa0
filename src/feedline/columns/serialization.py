"""A schema as JSON, for stores and pipelines. Nothing that is read is trusted until checked."""

import dataclasses
import math
import re
from typing import Any, TypeVar

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import TEXT, ColumnType
from feedline.columns.ids import Ids
from feedline.columns.meaning import PLAIN, Lineage, Meaning

DTYPE_NAME = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[[mun]?s]")
MOST_AXES = 32

Record = TypeVar("Record", Ids, Lineage)


def schema_to_json(schema: Schema) -> list[dict[str, object]]:
    """A `name`, `dtype` and `shape` for each column, and a `meaning` unless the column is plain."""
    return [
        {"name": name, "dtype": "text" if kind.text else kind.dtype.name, "shape": list(kind.shape)}
        | ({} if kind.meaning == PLAIN else {"meaning": dataclasses.asdict(kind.meaning)})
        for name, kind in schema.items()
    ]


def schema_from_json(columns: Any) -> dict[str, ColumnType]:
    """The schema that `schema_to_json` described. Raises ValueError, TypeError or KeyError."""
    schema = {}
    for column in columns:
        name, dtype, shape = column["name"], column["dtype"], tuple(column["shape"])
        fixed = [checked_count(size) for size in shape[shape.count(None) :]]
        if not isinstance(name, str) or name in schema:
            raise ValueError(f"a column is named {name!r}")
        if dtype != "text" and not DTYPE_NAME.fullmatch(dtype):
            raise ValueError(f'"{name}" has the dtype {dtype!r}')
        if len(shape) > MOST_AXES or math.prod(filter(None, fixed)) >= 2**31:
            raise ValueError(f'"{name}" has the shape {shape}')
        meaning = _meaning_from_json(**column["meaning"]) if "meaning" in column else PLAIN
        schema[name] = ColumnType(TEXT if dtype == "text" else np.dtype(dtype), shape, meaning)
    return schema


def checked_count(number: object) -> int:
    if type(number) is not int or not 0 <= number < 2**56:
        raise ValueError(f"{number!r:.40} stands where a count should")
    return number


def _meaning_from_json(
    zone: str | None, ids: dict[str, object] | None, lineage: list[dict[str, object]], **flags: bool
) -> Meaning:
    made_from = tuple(_record(Lineage, described) for described in lineage)
    return Meaning(zone, None if ids is None else _record(Ids, ids), made_from, **flags)


def _record(kind: type[Record], described: dict[str, object]) -> Record:
    return kind(**{name: _frozen(value) for name, value in dict(described).items()})


def _frozen(value: object) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
