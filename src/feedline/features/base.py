"""What every step does: summarise values, learn from the summary, and write columns.

A step sees the innermost values of its columns, whatever ragged axes lie above them. Each place on
their fixed axes is a field.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, Column, ColumnType
from feedline.columns.ids import Ids
from feedline.runtime.errors import WrongArgument

# A thread-safe function from the innermost values of a route's inputs to those of its output.
Change: TypeAlias = Callable[..., Array]

MOST_FIELDS = 100_000


class Summary(Protocol):
    """A summary is what a fit keeps of the values, in any order. Threads may add at once."""

    def add(self, values: Column) -> None: ...

    def export(self) -> pa.Table: ...

    def merge(self, exported: pa.Table) -> None: ...


class Route(NamedTuple):
    """A column that a step writes, and the columns that it is made from."""

    inputs: tuple[str, ...]
    output: str


class ValueKinds(NamedTuple):
    """The values that a step takes, as NumPy's letters for kinds of dtype and in words."""

    letters: str
    words: str


NUMBERS = ValueKinds("biuf", "numbers")
CATEGORIES = ValueKinds("biufU", "text or whole numbers")
TIMES = ValueKinds("M", "times (datetime64), as fl.Csv(times=...) reads them")


@dataclass(frozen=True)
class StepState:
    """What a step learned: the types of its `inputs`, JSON `numbers`, and perhaps a `table`."""

    inputs: Schema
    numbers: dict[str, Any] = field(default_factory=dict)
    table: pa.Table | None = None

    @property
    def first_input(self) -> ColumnType:
        return next(iter(self.inputs.values()))


@dataclass(frozen=True)
class Step:
    """A step makes columns from others. It holds only its options, which are all JSON values."""

    _takes: ClassVar[ValueKinds] = NUMBERS
    # Whether `Pipeline.update` lets it learn again, starting from what it learned before.
    _grows: ClassVar[bool] = False

    @property
    def _routes(self) -> list[Route]:
        raise NotImplementedError

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for route in self._routes for name in route.inputs))

    @property
    def _new_columns(self) -> list[str]:
        """The outputs that replace no input, and that the data must therefore not have."""
        return [route.output for route in self._routes if route.output not in route.inputs]

    @property
    def _title(self) -> str:
        """The names of the step's inputs, to stand between quotes in a message."""
        return '" or "'.join(self._inputs)

    def _set(self, option: str, value: object) -> None:
        object.__setattr__(self, option, value)

    def _chosen_options(self) -> dict[str, object]:
        """The options that are not their default, so that adding an option changes no hash."""
        values = {option: getattr(self, option.name) for option in fields(self)}
        return {option.name: value for option, value in values.items() if value != option.default}

    def _blank(self, schema: Schema) -> StepState:
        """The state before any row is seen. Raises if a column does not suit the step."""
        for name in self._inputs:
            kind = schema[name]
            if 0 in kind.shape or kind.dtype.kind not in self._takes.letters:
                step = type(self).__name__
                raise ValueError(f'{step} takes {self._takes.words}, but "{name}" is {kind!r}')
            if math.prod(fixed_shape(kind)) > MOST_FIELDS:
                raise ValueError(f'"{name}" is {kind!r}, past {MOST_FIELDS:,} fields')
        return StepState({name: schema[name] for name in self._inputs})

    def _field_shape(self, state: StepState) -> tuple[int, ...]:
        """The shape of the fields that are fitted apart, or () for one field."""
        return ()

    def _field_count(self, state: StepState) -> int:
        return math.prod(self._field_shape(state))

    def _summary(self, state: StepState) -> Summary | None:
        """An empty summary, or None if the step needs no rows."""
        return None

    def _learn(self, state: StepState, summary: Any, threads: int) -> StepState:
        return state

    def _grow(self, state: StepState, change: Any, summary: Any, threads: int) -> StepState:
        """The state after more rows, if the step `_grows`. `change` was made from `state`."""
        raise NotImplementedError

    def _hand_over(self, earlier: Any, grown: Any) -> None:
        """Give the change of a grown state whatever it can reuse of the `earlier` state's."""

    def _learned_bytes(self, state: StepState) -> Iterable[bytes | memoryview]:
        """All of `state` that decides the step's results, for a hash."""
        return [json.dumps(state.numbers, sort_keys=True).encode()]

    def _changes(self, state: StepState) -> list[Change]:
        """The function that makes each route's output."""
        raise NotImplementedError

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        """The fields of the route's output, which has none unless it holds ids."""
        return Ids(())

    def _result(self, chunk: Chunk, written: Chunk) -> Chunk:
        """The columns that go on to the next step. `chunk` may be changed in place."""
        chunk |= written
        return chunk


@dataclass(frozen=True)
class ValueStep(Step):
    """A step that changes each value of `column` by itself, in place or `into` a new column.

    A step of categories also takes a list of columns, which then share one field.
    """

    column: str | Sequence[str]
    _: KW_ONLY
    into: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.into, str | None) or self.into in ("", self.column):
            raise WrongArgument(f"into must be the name of a new column, not {self.into!r}")
        if not self._one_table:
            return
        if self._takes is not CATEGORIES:
            raise WrongArgument(f"this step takes one column's name, not {self.column!r}")
        self._set("column", column_list(self.column, "a column's name or a list"))
        if self.into is not None:
            raise WrongArgument("into is for a step of one column, and not for a list of them")

    @property
    def _one_table(self) -> bool:
        return not isinstance(self.column, str)

    @property
    def _routes(self) -> list[Route]:
        names = [self.column] if isinstance(self.column, str) else self.column
        return [Route((name,), self.into or name) for name in names]

    def _blank(self, schema: Schema) -> StepState:
        blank, first = super()._blank(schema), self._inputs[0]
        for name, kind in blank.inputs.items():
            if kind.text != schema[first].text:
                raise ValueError(
                    f'one table holds text or numbers, but "{first}" is {schema[first]!r} and '
                    f'"{name}" is {kind!r}. Write both as text in the data, or for a CSV read '
                    "them so with types=."
                )
        return blank

    def _field_shape(self, state: StepState) -> tuple[int, ...]:
        return () if self._one_table else fixed_shape(state.first_input)

    def _change(self, state: StepState) -> Change:
        """The function that all routes share. It gives a new array of the shape of its input."""
        raise NotImplementedError

    def _changes(self, state: StepState) -> list[Change]:
        return [self._change(state)] * len(self._routes)


@dataclass(frozen=True)
class RowStep(Step):
    """A step that makes the new column `into` from one value of each of `columns`."""

    columns: Sequence[str]
    _: KW_ONLY
    into: str

    def __post_init__(self) -> None:
        self._set("columns", column_list(self.columns))
        if not isinstance(self.into, str) or self.into in ("", *self.columns):
            raise WrongArgument(f"into must be the name of a new column, not {self.into!r}")

    @property
    def _routes(self) -> list[Route]:
        return [Route(tuple(self.columns), self.into)]

    def _blank(self, schema: Schema) -> StepState:
        for name in self.columns:
            if fixed_shape(schema[name]):
                step = type(self).__name__
                raise ValueError(f'{step} takes single values, but "{name}" is {schema[name]!r}')
        return super()._blank(schema)


def column_list(given: object, wanted: str = "a list") -> tuple[str, ...]:
    """The checked names of a step's columns."""
    names = tuple(given) if isinstance(given, list | tuple) else ()
    if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
        raise WrongArgument(f"a step takes {wanted} of different names, not {given!r}")
    return names


def fixed_shape(kind: ColumnType) -> tuple[int, ...]:
    return tuple(size for size in kind.shape if size is not None)


def shape_of(values: Column) -> tuple[int, ...]:
    """The shape of an array or of text."""
    return getattr(values, "shape", (len(values),))
