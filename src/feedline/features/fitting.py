"""A fit in the making, whose chunks may come in any order and on any machine, and its result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from feedline.columns.chunks import Chunk, Schema, empty_chunk, schema_of
from feedline.features.base import FittedStep, Step, Summary, taken
from feedline.features.stacking import Stacking
from feedline.fields import Fields
from feedline.runtime.errors import UnknownColumn
from feedline.runtime.threads import map_in_order

# A table of fewer values is built sooner than threads start.
_WORTH_THREADS = 200_000


class _OpenStep(NamedTuple):
    """A step that learns in this pass, with the steps that make its input from `columns`."""

    start: FittedStep
    summary: Summary
    before: list[FittedStep]
    columns: list[str]


class FitPass:
    """One pass of a fit. It fits the steps that are not `done`, but for those behind another.

    With the steps of an `earlier` fit, they start from what those learned.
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
        if not earlier:
            _check_names(steps, schema)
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
                inputs = _applied(before, empty_chunk({name: schema[name] for name in columns}))
                start = FittedStep(step, step._blank(schema_of(inputs)))
            if (summary := step._summary(start.learned)) is None:
                self._fitted[number] = FittedStep(step, step._learn(start.learned, None, 1))
            else:
                self._open[number] = _OpenStep(start, summary, before, columns)

    @property
    def columns(self) -> list[str]:
        """The columns whose rows this pass needs. Without any, `finish` gives every step."""
        return list(dict.fromkeys(name for step in self._open.values() for name in step.columns))

    def add(self, chunk: Chunk) -> None:
        """Thread-safe."""
        for start, summary, before, columns in self._open.values():
            inputs = _applied(before, {name: chunk[name] for name in columns})
            for name in start.step._inputs:
                summary.add(start.values(name, inputs[name]))

    def export(self) -> list[Any]:
        """What was added, as Arrow tables that another FitPass of the same steps can merge."""
        return [step.summary.export() for step in self._open.values()]

    def merge(self, exported: Sequence[Any]) -> None:
        for step, table in zip(self._open.values(), exported, strict=True):
            step.summary.merge(table)

    def finish(self, threads: int) -> list[FittedStep | None]:
        """Each step as fitted, or None where it needs another pass. Frees the summaries."""
        while self._open:
            number, (start, summary, _, _) = self._open.popitem()
            if self._earlier:
                learned = start.step._grow(start, summary, threads)
            else:
                learned = start.step._learn(start.learned, summary, threads)
            self._fitted[number] = FittedStep(start.step, learned)
        return self._fitted

    def next_pass(self, threads: int) -> FitPass:
        return FitPass(self._steps, self._schema, self.finish(threads), self._earlier)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with empty summaries, and counting needs no earlier vocabulary."""
        earlier = [_without_rows(fitted) for fitted in self._earlier]
        return FitPass, (self._steps, self._schema, self._fitted, earlier)


class FittedPipeline:
    """Fitted steps: a pure function from a chunk to a new one, which pickles.

    `seen` has the columns that they were fitted on, or else those that the steps tell of.
    """

    def __init__(
        self,
        steps: Sequence[FittedStep | None],
        stacking: Stacking | None = None,
        seen: Schema | None = None,
    ) -> None:
        self.steps = list(filter(None, steps))
        self.stacking = stacking
        told = {n: kind for fitted in reversed(self.steps) for n, kind in fitted.schema.items()}
        self.seen = dict(seen or told)
        last: dict[str, Fields | None] = {}
        for fitted in self.steps:
            own = fitted.step._fields(fitted.learned)
            last |= {output: own.get(output) for _, output in fitted.step._routes}
        fields = {name: fields for name, fields in last.items() if fields is not None}
        self.fields = stacking.fields(fields) if stacking else fields

    @property
    def inputs(self) -> set[str]:
        """The columns that some step takes."""
        return {name for fitted in self.steps for name in fitted.step._inputs}

    def __call__(self, chunk: Chunk) -> Chunk:
        return self.stacked(_applied(self.steps, chunk))

    def build_tables(self, threads: int) -> None:
        """Now and side by side, or else the first call builds the vocabularies' tables alone."""
        for fitted in self.steps:
            table = fitted.learned.table
            if table is not None and len(table) > _WORTH_THREADS:
                fitted.changes  # noqa: B018  (or each thread might make its own)
                helpers = min(threads, fitted.learned.field_count)
                list(map_in_order(fitted, [empty_chunk(fitted.schema)] * helpers, helpers))

    def stacked(self, changed: Chunk) -> Chunk:
        return self.stacking.apply(changed, self.fields) if self.stacking else changed

    def growing(self, schema: Schema) -> FitPass:
        """The first pass of an update with rows of `schema`."""
        self.check_can_grow()
        done = [None if fitted.step._grows else fitted for fitted in self.steps]
        return FitPass([fitted.step for fitted in self.steps], schema, done, self.steps)

    def check_can_grow(self) -> None:
        growing = [fitted for fitted in self.steps if fitted.step._grows]
        shared = [
            fitted.step._title
            for fitted in growing
            if fitted.learned.field_count > 1 and getattr(fitted.step, "shared", False)
        ]
        if growing and self.stacking and self.stacking.shared and len(self.stacking.sparse) > 1:
            shared = ["sparse"]
        if shared:
            raise ValueError(
                f'"{shared[0]}" cannot be updated: with shared=True its fields lie one after '
                "another in one range, so a new value in one would shift the ids of all later "
                "ones. Fit without it, and give each field an embedding table of its own."
            )

    def select(self, columns: Sequence[str]) -> FittedPipeline:
        """The steps that read or write `columns`, and those that go on from what they write."""
        steps = [fitted.step for fitted in self.steps]
        known = dict.fromkeys(name for step in steps for route in step._routes for name in route)
        if absent := [name for name in columns if name not in known]:
            raise ValueError(
                f'no step reads or writes "{absent[0]}". The steps have: {", ".join(known)}.'
            )
        wanted = set(columns)
        for name, output in (route for step in steps for route in step._routes):
            wanted |= {output} if name in wanted else set()
        kept = []
        for fitted in reversed(self.steps):
            names = [name for name, output in fitted.step._routes if output in wanted]
            wanted.update(names)
            if names and fitted.learned.forms:
                learned = replace(fitted.learned, forms={n: fitted.form(n) for n in names})
                kept.append(FittedStep(replace(fitted.step, column=names), learned))
            elif names:
                kept.append(fitted)
        return FittedPipeline(
            kept[::-1], None, {n: kind for n, kind in self.seen.items() if n in wanted}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of version 0.1 has no `seen`."""
        FittedPipeline.__init__(self, state["steps"], state["stacking"], state.get("seen"))


def needed_for(steps: Sequence[Step], names: Iterable[str]) -> tuple[list[int], list[str]]:
    """The numbers of the steps that make the columns `names`, and the columns that they take."""
    numbers, columns = [], list(names)
    for number in reversed(range(len(steps))):
        outputs = [output for _, output in steps[number]._routes]
        if any(name in outputs for name in columns):
            numbers.append(number)
            kept = [name for name in columns if name not in outputs]
            columns = list(dict.fromkeys([*steps[number]._inputs, *kept]))
    return numbers[::-1], columns


def _applied(steps: Iterable[FittedStep], chunk: Chunk) -> Chunk:
    changed = dict(chunk)
    for fitted in steps:
        changed |= fitted(changed)
    return changed


def _check_names(steps: Sequence[Step], schema: Schema) -> None:
    """Now, and not after a pass over the rows."""
    names = dict.fromkeys(schema)
    for step in steps:
        for name, output in step._routes:
            if name not in names:
                raise UnknownColumn(name, names)
            if output != name and output in names:
                raise taken(step, output)
            names[output] = None


def _without_rows(fitted: FittedStep) -> FittedStep:
    table = fitted.learned.table
    emptied = None if table is None else table.schema.empty_table()
    return FittedStep(fitted.step, replace(fitted.learned, table=emptied))
