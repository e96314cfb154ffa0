"""A fit in the making, whose chunks may come in any order and on any machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema
from feedline.features.base import Step, Summary
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import FittedStep, applied, name_taken, needed_for, schema_after
from feedline.runtime.errors import UnknownColumn


class _OpenStep(NamedTuple):
    """A step that learns in this pass, with the steps that make its input from `columns`."""

    start: FittedStep
    summary: Summary
    before: list[FittedStep]
    columns: list[str]


class FitPass:
    """One pass of a fit. It fits each step that is not `done` and whose inputs can be made.

    In an update, each step starts from what it learned in the `earlier` fit.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        schema: Schema,
        done: Sequence[FittedStep | None] = (),
        earlier: Sequence[FittedStep] = (),
    ) -> None:
        self._steps, self._schema, self._earlier = steps, dict(schema), earlier
        self._fitted = list(done) or [None] * len(steps)
        self._open: dict[int, _OpenStep] = {}
        for number, step in enumerate(steps):
            if self._fitted[number] is not None:
                continue
            needed, columns = needed_for(steps[:number], step._inputs)
            before = [fitted for n in needed if (fitted := self._fitted[n])]
            if len(before) < len(needed):
                continue
            if absent := [name for name in columns if name not in schema]:
                raise UnknownColumn(absent[0], schema)
            if earlier:
                start = earlier[number]
            else:
                inputs = schema_after(before, {name: schema[name] for name in columns})
                start = FittedStep(step, step._blank(inputs))
            if (summary := step._summary(start.state)) is None:
                self._fitted[number] = FittedStep(step, step._learn(start.state, None, 1))
            else:
                self._open[number] = _OpenStep(start, summary, before, columns)

    @property
    def columns(self) -> list[str]:
        """The columns whose rows this pass needs. Without any, every step is fitted."""
        return list(dict.fromkeys(name for step in self._open.values() for name in step.columns))

    def add(self, chunk: Chunk) -> None:
        """Add some rows to the summaries. Threads may call it at once."""
        for start, summary, before, columns in self._open.values():
            inputs = applied(before, {name: chunk[name] for name in columns})
            for name in start.state.inputs:
                summary.add(start.values(name, inputs[name]))

    def export(self) -> list[pa.Table]:
        """The summaries, as tables that another FitPass of the same steps can merge."""
        return [step.summary.export() for step in self._open.values()]

    def merge(self, exported: Sequence[pa.Table]) -> None:
        for step, table in zip(self._open.values(), exported, strict=True):
            step.summary.merge(table)

    def run(self, add_rows: Callable[[FitPass], object], threads: int) -> list[FittedStep]:
        """The fitted steps, after `add_rows` has given all rows to this pass and each later one."""
        if not self._open:
            return list(filter(None, self._fitted))
        add_rows(self)
        while self._open:  # one by one, so that each summary is freed
            number, (start, summary, _, _) = self._open.popitem()
            if self._earlier:
                self._fitted[number] = start.grown(summary, threads)
            else:
                state = start.step._learn(start.state, summary, threads)
                self._fitted[number] = FittedStep(start.step, state)
        del summary
        following = FitPass(self._steps, self._schema, self._fitted, self._earlier)
        return following.run(add_rows, threads)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy starts with empty summaries, and counting needs no earlier vocabulary."""
        earlier = [_without_rows(fitted) for fitted in self._earlier]
        return FitPass, (self._steps, self._schema, self._fitted, earlier)


def fit_steps(
    steps: Sequence[Step], schema: Schema, add_rows: Callable[[FitPass], object], threads: int = 1
) -> FittedPipeline:
    """Fit `steps` on rows of `schema`. `add_rows` is called for each pass that they need."""
    names = dict.fromkeys(schema)
    for step in steps:  # A wrong name shows now, and not after a pass over the rows.
        if absent := [name for name in step._inputs if name not in names]:
            raise UnknownColumn(absent[0], names)
        if taken := [name for name in step._new_columns if name in names]:
            raise name_taken(step, taken[0])
        names |= dict.fromkeys(route.output for route in step._routes)
    return FittedPipeline(FitPass(steps, schema).run(add_rows, threads), schema)


def update_steps(
    fit: FittedPipeline, schema: Schema, add_rows: Callable[[FitPass], object], threads: int
) -> FittedPipeline:
    """`fit`, after its vocabularies have counted more rows of `schema`."""
    fit.check_can_grow()
    done = [None if fitted.step._grows else fitted for fitted in fit.steps]
    first = FitPass([fitted.step for fitted in fit.steps], schema, done, fit.steps)
    return FittedPipeline(first.run(add_rows, threads), fit.seen)


def _without_rows(fitted: FittedStep) -> FittedStep:
    table = fitted.state.table
    emptied = None if table is None else table.schema.empty_table()
    return FittedStep(fitted.step, replace(fitted.state, table=emptied))
