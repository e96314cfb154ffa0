"""What a layout is given, and how a batch's outputs are put together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.coercion import to_chunk
from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    row_count,
    type_of,
)
from feedline.runtime.errors import UnknownColumn, WrongArgument


class Columns(dict[str, Column]):
    """A Columns is the dict of one batch's columns that a transform or a layout is given.

    The function may keep their memory.

    Args:
        columns: Each column by its name: an array, a `Ragged` or Arrow text.
        rows: Each row's position in the data, int64 [rows].
        valid: False for the rows that `tail="pad"` filled in, bool [rows]. None under another tail.

    Examples:
        >>> import feedline as fl
        >>> def placed(columns, rng):
        ...     return {"y": columns["x"] + columns.rows}
        >>> data = fl.Dataset.from_arrays({"x": [5, 6]})
        >>> fl.Loader(data, 2, transform=placed).batch(0, 0)["y"].tolist()
        [5, 7]
    """

    __slots__ = ("_fills", "rows", "valid")

    def __init__(self, columns: Chunk, rows: Int64Array, valid: Array | None = None) -> None:
        super().__init__(columns)
        self.rows = rows
        self.valid = valid
        # What a transform asks `pad` to fill its columns with, where 0 would be a value.
        self._fills: Mapping[str, float] = {}

    @property
    def _schema(self) -> Schema:
        """The types of the columns. Anything else that a transform added is left out."""
        return {name: type_of(column) for name, column in self.items() if _is_column(column)}

    def _column(self, name: str) -> Column:
        if not _is_column(column := self[name]):
            raise ValueError(
                f'a layout takes a NumPy array [rows, ...] or an fl.Ragged of one, but "{name}" is '
                f"of type {type(column).__name__}. Have the transform return one."
            )
        return column

    def _with(self, added: Mapping[str, Column]) -> "Columns":
        """The same rows, with the `added` columns too."""
        return Columns({**self, **added}, self.rows, self.valid)

    def __missing__(self, name: str) -> NoReturn:
        raise UnknownColumn(name, self)


def _as_columns(given: Mapping[str, Column]) -> Columns:
    """A layout's argument as `Columns`. It may be a plain dict of arrays or lists."""
    if isinstance(given, Columns):
        return given
    if not isinstance(given, Mapping):
        raise WrongArgument(
            f"a layout takes a dict of columns, not {type(given).__name__}. For a Dataset, call "
            'data.batch({"x": layout}).'
        )
    chunk = to_chunk(given)
    return Columns(chunk, np.arange(max(map(row_count, chunk.values()), default=0)))


def _is_column(value: object) -> bool:
    if isinstance(value, Ragged):
        return _is_column(value.values)
    return value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, pa.Array)


Layout: TypeAlias = Callable[[Columns], Any]
"""A Layout is any function that makes one output of a batch from its `Columns`."""

Outputs: TypeAlias = Mapping[str, str | Layout]


class BuiltInLayout(ABC):
    """A layout that knows which columns it reads, so that no others are gathered."""

    @abstractmethod
    def reads(self, schema: Schema) -> list[str]:
        """The columns that this layout needs, or a ValueError if it cannot lay them out."""

    @abstractmethod
    def lay_out(self, columns: Columns) -> Any: ...

    def lay_out_all(self, batches: Sequence[Columns]) -> list[Any]:
        """`lay_out` for several batches of one schema, where one call for all is cheaper."""
        return [self.lay_out(columns) for columns in batches]

    def __call__(self, columns: Mapping[str, Column]) -> Any:
        return self.lay_out(_as_columns(columns))


def checked_outputs(outputs: object) -> dict[str, str | Layout] | None:
    """A copy of the `outputs` argument, checked as far as it can be without a schema."""
    if outputs is None:
        return None
    if not isinstance(outputs, Mapping) or not outputs:
        raise WrongArgument(
            "outputs must map each key of a batch to a column's name or a layout, as in "
            f'{{"x": fl.pad("ids"), "y": "label"}}, not be {outputs!r}'
        )
    for key, output in outputs.items():
        if not (isinstance(output, str) or callable(output)):
            raise WrongArgument(
                f"output {key!r} must be a column's name or a layout, not {output!r}"
            )
        refuse_uncalled(output)
    return dict(outputs)


def refuse_uncalled(layout: object) -> None:
    """Catch `fl.dense` passed in place of `fl.dense(width)`."""
    if isinstance(layout, FunctionType) and str(layout.__module__).startswith(__package__):
        raise WrongArgument(f"call fl.{layout.__name__} to get a layout: fl.{layout.__name__}(...)")


def needed_columns(outputs: Outputs | None, schema: Schema) -> tuple[str, ...]:
    """The columns to gather for `outputs`, or a ValueError if it cannot be made from them."""
    needed: set[str] = set()
    for output in (checked_outputs(outputs) or {name: name for name in schema}).values():
        if isinstance(output, str):
            numeric_type(schema, output)
            needed.add(output)
        else:
            needed.update(output.reads(schema) if isinstance(output, BuiltInLayout) else schema)
    return tuple(name for name in schema if name in needed)


def assemble(columns: Columns, outputs: Outputs | None) -> dict[str, Any]:
    """One batch, in NumPy arrays."""
    if outputs is None:
        return {name: numeric(columns, name) for name in columns}
    return {
        key: numeric(columns, output) if isinstance(output, str) else output(columns)
        for key, output in outputs.items()
    }


def assemble_all(batches: Sequence[Columns], outputs: Outputs | None) -> list[dict[str, Any]]:
    """`assemble` for several batches of one schema, output by output."""
    if outputs is None:
        return [assemble(columns, None) for columns in batches]
    laid_out = [
        output.lay_out_all(batches)
        if isinstance(output, BuiltInLayout)
        else [numeric(c, output) if isinstance(output, str) else output(c) for c in batches]
        for output in outputs.values()
    ]
    return [dict(zip(outputs, parts, strict=True)) for parts in zip(*laid_out, strict=True)]


def numeric_type(schema: Schema, name: str) -> ColumnType:
    """The type of a column that exists and is not text."""
    if name not in schema:
        raise UnknownColumn(name, schema)
    if schema[name].text:
        raise ValueError(
            f'column "{name}" is text, and a batch holds numbers. Turn it into ids with a '
            "Vocabulary or a Hash of feedline.features, or leave it out with select or outputs."
        )
    return schema[name]


def numeric(columns: Columns, name: str) -> Column:
    """A column that is not text. A transform may have made it, after the schema was checked."""
    column = values = columns[name]
    while isinstance(values, Ragged):
        values = values.values
    if isinstance(values, pa.Array):
        numeric_type({name: type_of(column)}, name)
    return column
