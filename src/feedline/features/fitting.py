"""A fit in the making, whose chunks may come in any order and on any machine, and its result."""

from collections.abc import Sequence
from typing import Any

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Column, ColumnType, blank_column, type_of
from feedline.features.base import Fitted, Step, Summary, innermost
from feedline.features.stacking import Stacking
from feedline.runtime.errors import UnknownColumn


class Fitting:
    """One pass of a fit. It fits the steps that are not `done`, but for those behind another."""

    def __init__(
        self, steps: Sequence[Step], schema: Schema, done: Sequence[Fitted | None] = ()
    ) -> None:
        self._steps = steps
        self._schema = dict(schema)
        self._fitted = list(done) or [None] * len(steps)
        # By column: the step's number, its input's type, its summary, and the steps before it.
        self._open: dict[str, tuple[int, ColumnType, Summary, list[Fitted]]] = {}
        kinds = dict(schema)
        before: dict[str, list[Fitted]] = {name: [] for name in schema}
        for number, step in enumerate(steps):
            name = step.column
            if name not in schema:
                raise UnknownColumn(name, schema)
            if name in self._open:
                continue
            if (fitted := self._fitted[number]) is None:
                if (summary := step._summary(kinds[name])) is not None:
                    self._open[name] = number, kinds[name], summary, before[name]
                    continue
                learned = step._learn(step._blank(kinds[name]), None, 1)
                fitted = self._fitted[number] = Fitted(step, learned)
            before[name].append(fitted)
            kinds[name] = type_of(fitted(blank_column(kinds[name])))

    @property
    def columns(self) -> list[str]:
        """The columns whose rows this pass needs. Without any, `finish` gives every step."""
        return list(self._open)

    def add(self, chunk: Chunk) -> None:
        """Thread-safe."""
        for name, (_, _, summary, before) in self._open.items():
            values: Column = innermost(chunk[name])
            for fitted in before:
                values = fitted(values)
            summary.add(values)

    def export(self) -> list[Any]:
        """What was added, as Arrow tables that another Fitting of the same steps can merge."""
        return [summary.export() for _, _, summary, _ in self._open.values()]

    def merge(self, exported: Sequence[Any]) -> None:
        for (_, _, summary, _), table in zip(self._open.values(), exported, strict=True):
            summary.merge(table)

    def finish(self, threads: int) -> list[Fitted | None]:
        """Each step as fitted, or None where it needs another pass. Frees the summaries."""
        while self._open:
            _, (number, kind, summary, _) = self._open.popitem()
            step = self._steps[number]
            self._fitted[number] = Fitted(step, step._learn(step._blank(kind), summary, threads))
        return self._fitted

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with empty summaries."""
        return Fitting, (self._steps, self._schema, self._fitted)


class Fit:
    """Fitted steps: a pure function from a chunk to a new one, which pickles."""

    def __init__(self, steps: Sequence[Fitted | None], stacking: Stacking | None = None) -> None:
        self.steps = list(filter(None, steps))
        self.stacking = stacking
        last = {fitted.step.column: fitted.step._fields(fitted.learned) for fitted in self.steps}
        fields = {name: fields for name, fields in last.items() if fields is not None}
        self.fields = stacking.fields(fields) if stacking else fields

    def __call__(self, chunk: Chunk) -> Chunk:
        changed = dict(chunk)
        for fitted in self.steps:
            if (name := fitted.step.column) not in changed:
                raise UnknownColumn(name, changed)
            changed[name] = fitted(changed[name])
        return self.stacking.apply(changed, self.fields) if self.stacking else changed
