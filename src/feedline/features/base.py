"""What every step does: summarise values, learn from the summary, and change values.

A step sees the innermost values of its column, whatever ragged axes lie above them. Each place on
their fixed axes is a field.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.columns.column import TEXT, Array, Column, ColumnType, Ragged, blank_column, type_of
from feedline.fields import Fields
from feedline.layouts.entries import as_ragged
from feedline.runtime.errors import WrongArgument

Change: TypeAlias = Callable[[Column], Array]

MOST_FIELDS = 100_000


class Summary(Protocol):
    """A summary is what a fit keeps of the values, in any order. Threads may add at once."""

    def add(self, values: Column) -> None: ...

    def export(self) -> Any:
        """All that was added, as a `pyarrow.Table`."""

    def merge(self, exported: Any) -> None: ...


@dataclass(frozen=True)
class Learned:
    """What a step learned: its column's kind, JSON `numbers`, and perhaps an Arrow `table`."""

    shape: tuple[int, ...]
    text: bool
    ragged: bool
    numbers: dict[str, Any] = field(default_factory=dict)
    table: Any = None

    @property
    def field_count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Step:
    """A step transforms one column. It holds only its options, which are all JSON values."""

    column: str

    _takes_text: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.column, str):
            raise WrongArgument(f"a step takes one column's name, not {self.column!r}")

    @property
    def _tells_fields_apart(self) -> bool:
        """Whether a [rows, k] array gets other ids than ragged rows of the same k values."""
        return False

    def _set(self, option: str, value: Any) -> None:
        object.__setattr__(self, option, value)

    def _blank(self, kind: ColumnType) -> Learned:
        """What is known before any row is seen, or a ValueError if the column does not suit."""
        shape = tuple(size for size in kind.shape if size is not None)
        if 0 in shape or kind.dtype.kind in "Mm" or (kind.text and not self._takes_text):
            wanted = "text or whole numbers" if self._takes_text else "numbers"
            raise ValueError(
                f'{type(self).__name__} takes {wanted}, but "{self.column}" is {kind!r}'
            )
        if math.prod(shape) > MOST_FIELDS:
            raise ValueError(f'"{self.column}" is {kind!r}, past {MOST_FIELDS:,} fields')
        return Learned(shape, kind.text, kind.ragged)

    def _summary(self, kind: ColumnType) -> Summary | None:
        """An empty summary, or None if the step needs no rows."""
        return None

    def _learn(self, blank: Learned, summary: Any, threads: int) -> Learned:
        return blank

    def _change(self, learned: Learned) -> Change:
        """A thread-safe function from innermost values to a new array of their shape."""
        raise NotImplementedError

    def _fields(self, learned: Learned) -> Fields | None:
        return None


@dataclass(frozen=True)
class Fitted:
    """A step together with what it learned. Calling it transforms a column."""

    step: Step
    learned: Learned

    def __call__(self, column: Column) -> Column:
        learned = self.learned
        if learned.ragged and getattr(column, "ndim", 1) > 1 + len(learned.shape):
            column = Ragged(*as_ragged(column, len(column)))  # lists that happen to be equally long
        return self._changed(column)

    def _changed(self, values: Column) -> Column:
        if isinstance(values, Ragged):
            return Ragged(self._changed(values.values), values.offsets)
        shape, text = self.learned.shape, self.learned.text
        if isinstance(values, pa.Array):
            fits = text
        elif text:  # a text column that is empty, or all None, arrives as floats
            fits = values.ndim == 1 and values.dtype.kind == "f" and bool(np.isnan(values).all())
            values = blank_column(ColumnType(TEXT, ()), len(values)) if fits else values
        else:
            fits = values.dtype.kind in "biuf" and (
                not shape or values.shape[1:][-len(shape) :] == shape
            )
        if fits:
            return self.change(values)
        held = "text" if text else "numbers"
        remedy = "for a CSV, give the column's type with types="
        if shape:
            held += f" of shape {list(shape)}"
            remedy = "lists that are all of one length count as fields, unless they are a Ragged"
        raise ValueError(
            f'"{self.step.column}" held {held} when it was fitted, but now holds '
            f"{type_of(values)!r}. Read both alike: {remedy}."
        )

    @cached_property
    def change(self) -> Change:
        return self.step._change(self.learned)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self.step, self.learned)


def innermost(column: Column) -> Column:
    return innermost(column.values) if isinstance(column, Ragged) else column
