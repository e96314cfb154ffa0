"""What every step does: summarise values, learn from the summary, and change values.

A step sees the innermost values of its column, whatever ragged axes lie above them. Each place on
their fixed axes is a field.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import TEXT, Array, Column, ColumnType, Ragged, blank_column, type_of
from feedline.fields import Fields
from feedline.layouts.entries import as_ragged
from feedline.runtime.errors import UnknownColumn, WrongArgument

Change: TypeAlias = Callable[[Column], Array]

MOST_FIELDS = 100_000


class Summary(Protocol):
    """A summary is what a fit keeps of the values, in any order. Threads may add at once."""

    def add(self, values: Column) -> None: ...

    def export(self) -> Any:
        """All that was added, as a `pyarrow.Table`."""

    def merge(self, exported: Any) -> None: ...


@dataclass(frozen=True)
class StepState:
    """What a step learned: its column's kind, JSON `numbers`, and perhaps an Arrow `table`.

    A step with one table for several columns has one field, and each column's own `shape` and
    `ragged` in `forms`.
    """

    shape: tuple[int, ...]
    text: bool
    ragged: bool
    numbers: dict[str, Any] = field(default_factory=dict)
    table: Any = None
    forms: dict[str, tuple[tuple[int, ...], bool]] | None = None

    @property
    def field_count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Step:
    """A step transforms columns. It holds only its options, which are all JSON values."""

    column: str | Sequence[str]
    _: KW_ONLY
    into: str | None = None

    # Whether its values are categories. Such a step takes text, and a list of columns.
    _takes_tokens: ClassVar[bool] = False
    _takes_times: ClassVar[bool] = False
    # Whether `Pipeline.update` lets it learn again, starting from what it learned before.
    _grows: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.into, str | None) or self.into in ("", self.column):
            raise WrongArgument(f"into must be the name of a new column, not {self.into!r}")
        if isinstance(self.column, str):
            return
        if not self._takes_tokens:
            raise WrongArgument(f"this step takes one column's name, not {self.column!r}")
        names = tuple(self.column) if isinstance(self.column, list | tuple) else ()
        if not names or not all(isinstance(n, str) and names.count(n) == 1 for n in names):
            raise WrongArgument(
                f"a step takes a column's name or a list of different names, not {self.column!r}"
            )
        if self.into is not None:
            raise WrongArgument("into is for a step of one column, and not for a list of them")
        self._set("column", names)

    @property
    def _one_table(self) -> bool:
        return not isinstance(self.column, str)

    @property
    def _inputs(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else tuple(self.column)

    @property
    def _routes(self) -> list[tuple[str, str]]:
        """The columns that it writes, each after the one that it is made from."""
        return [(name, self.into or name) for name in self._inputs]

    @property
    def _title(self) -> str:
        """Its columns, to stand between quotes in a message."""
        return '" or "'.join(self._inputs)

    @property
    def _tells_fields_apart(self) -> bool:
        """Whether a [rows, k] array gets other ids than ragged rows of the same k values."""
        return False

    def _set(self, option: str, value: Any) -> None:
        object.__setattr__(self, option, value)

    def _blank(self, schema: Schema) -> StepState:
        """What is known before any row is seen, or a ValueError if a column does not suit."""
        forms = {name: self._form(name, schema[name]) for name in self._inputs}
        first, text = self._inputs[0], schema[self._inputs[0]].text
        if not self._one_table:
            return StepState(forms[first][0], text, forms[first][1])
        if other := next((name for name in forms if schema[name].text != text), None):
            raise ValueError(
                f'one table holds text or numbers, but "{first}" is {schema[first]!r} and '
                f'"{other}" is {schema[other]!r}. Write both as text in the data, or for a CSV '
                "read them so with types=."
            )
        return StepState((), text, False, forms=forms)

    def _form(self, name: str, kind: ColumnType) -> tuple[tuple[int, ...], bool]:
        shape = tuple(size for size in kind.shape if size is not None)
        kinds, wanted = "biuf", "numbers"
        if self._takes_tokens:
            kinds, wanted = "biufU", "text or whole numbers"
        elif self._takes_times:
            kinds, wanted = "M", "times (datetime64), as fl.Csv(times=...) reads them"
        if 0 in shape or kind.dtype.kind not in kinds:
            raise ValueError(f'{type(self).__name__} takes {wanted}, but "{name}" is {kind!r}')
        if math.prod(shape) > MOST_FIELDS:
            raise ValueError(f'"{name}" is {kind!r}, past {MOST_FIELDS:,} fields')
        return shape, kind.ragged

    def _summary(self, start: StepState) -> Summary | None:
        """An empty summary, or None if the step needs no rows."""
        return None

    def _learn(self, start: StepState, summary: Any, threads: int) -> StepState:
        return start

    def _grow(self, earlier: FittedStep, summary: Any, threads: int) -> StepState:
        """What it has learned after some more rows, if it `_grows`."""
        raise NotImplementedError

    def _change(self, learned: StepState) -> Change:
        """A thread-safe function from innermost values to a new array of their shape."""
        raise NotImplementedError

    def _changes(self, learned: StepState) -> list[Change]:
        """One for each route."""
        return [self._change(learned)] * len(self._routes)

    def _fields(self, learned: StepState) -> dict[str, Fields]:
        """For each column that it fills with ids."""
        return {}


@dataclass(frozen=True)
class FittedStep:
    """A step together with what it learned. Calling it on a chunk gives the columns it writes."""

    step: Step
    learned: StepState

    def __call__(self, chunk: Chunk) -> Chunk:
        written = {}
        for (name, output), change in zip(self.step._routes, self.changes, strict=True):
            if name not in chunk:
                raise UnknownColumn(name, chunk)
            if output != name and output in chunk:
                raise taken(self.step, output)
            column, (shape, ragged) = chunk[name], self.form(name)
            if ragged and getattr(column, "ndim", 1) > 1 + len(shape):
                column = Ragged(*as_ragged(column, len(column)))  # lists of one length, by chance
            written[output] = _with_innermost(column, change(self.values(name, column)))
        return written

    def form(self, name: str) -> tuple[tuple[int, ...], bool]:
        """The fixed shape that a column had in the fit, and whether it was ragged."""
        learned = self.learned
        return learned.forms[name] if learned.forms else (learned.shape, learned.ragged)

    @property
    def schema(self) -> Schema:
        """Columns that it takes, with the widest dtype and at most one ragged axis."""
        dtype = (
            TEXT if self.learned.text else np.dtype("M8[us]" if self.step._takes_times else "f8")
        )
        forms = {name: self.form(name) for name in self.step._inputs}
        return {
            n: ColumnType(dtype, (None,) * ragged + shape) for n, (shape, ragged) in forms.items()
        }

    def values(self, name: str, column: Column) -> Column:
        """The innermost values of a column, which must be of the kind that was fitted."""
        values, shape, text = innermost(column), self.form(name)[0], self.learned.text
        if isinstance(values, pa.Array):
            if text:
                return values
        elif text or (self.step._takes_times and values.dtype.kind != "M"):
            # Text or times that are empty, or all None, arrive as floats.
            if values.ndim == 1 and values.dtype.kind == "f" and np.isnan(values).all():
                blanks = blank_column(ColumnType(TEXT, ()), len(values))
                return blanks if text else np.full(len(values), "NaT", "M8[s]")
        elif values.dtype.kind in ("M" if self.step._takes_times else "biuf") and (
            not shape or values.shape[1:][-len(shape) :] == shape
        ):
            return values
        held = "text" if text else "times" if self.step._takes_times else "numbers"
        remedy = "for a CSV, give the column's type with types="
        if shape:
            held += f" of shape {list(shape)}"
            remedy = "lists that are all of one length count as fields, unless they are a Ragged"
        elif self.step._takes_times:
            remedy = "pass datetime or datetime64 values, and for a CSV name the column in times="
        raise ValueError(
            f'"{name}" held {held} when it was fitted, but now holds {type_of(values)!r}. '
            f"Read both alike: {remedy}."
        )

    @cached_property
    def changes(self) -> list[Change]:
        return self.step._changes(self.learned)

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedStep, (self.step, self.learned)


def taken(step: Step, output: str) -> ValueError:
    return ValueError(
        f'{type(step).__name__} writes the new column "{output}", but the data has one already. '
        "Give the step another into=, or leave that column out."
    )


def _with_innermost(column: Column, values: Column) -> Column:
    if isinstance(column, Ragged):
        return Ragged(_with_innermost(column.values, values), column.offsets)
    return values


def innermost(column: Column) -> Column:
    return innermost(column.values) if isinstance(column, Ragged) else column
