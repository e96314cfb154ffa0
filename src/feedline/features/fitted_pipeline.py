"""The result of a fit: its steps, and the columns that it saw."""

from __future__ import annotations

from collections.abc import Collection, KeysView, Sequence
from dataclasses import replace
from functools import cached_property

from feedline.columns.chunks import Chunk, Schema, empty_chunk
from feedline.features.fitted_step import FittedStep, applied, hash_of, needed_for, schema_after
from feedline.features.stacking import Stacking
from feedline.fields import Fields, PositionalFields
from feedline.runtime.threads import map_in_order

# A table of fewer values is built sooner than threads start.
_WORTH_THREADS = 200_000


class FittedPipeline:
    """A pure function from a chunk to a new one, which pickles. It was fitted on `seen`."""

    def __init__(self, steps: Sequence[FittedStep], seen: Schema) -> None:
        self.steps = list(steps)
        self.seen = dict(seen)
        # The last question to `schema_for` and its answer, since each request asks the same.
        self._last: tuple[object, Schema] | None = None

    def __call__(self, chunk: Chunk) -> Chunk:
        return applied(self.steps, chunk)

    @property
    def inputs(self) -> KeysView[str]:
        """The columns that the steps take, in their order."""
        return dict.fromkeys(name for fitted in self.steps for name in fitted.state.inputs).keys()

    @property
    def outputs(self) -> set[str]:
        """The columns that some step writes."""
        return {route.output for fitted in self.steps for route in fitted.step._routes}

    @property
    def digest(self) -> str:
        """A hash of all that decides the rows which the steps give."""
        return hash_of([[fitted.step._chosen_options(), fitted.fits] for fitted in self.steps])

    @property
    def stacking(self) -> Stacking | None:
        """The last step of a table that `feedline prepare` fitted."""
        last = self.steps[-1].step
        return last if isinstance(last, Stacking) else None

    def schema_for(self, schema: Schema) -> Schema:
        """The schema that rows of `schema` get. Raises if the steps do not suit them."""
        asked, last = [(name, kind, kind.meaning) for name, kind in schema.items()], self._last
        if last is None or last[0] != asked:
            last = self._last = asked, schema_after(self.steps, schema)
        return last[1]

    @cached_property
    def fields(self) -> dict[str, Fields]:
        """The fields of each column that the steps fill with ids."""
        written = self.outputs
        return {
            name: (Fields if ids.shared else PositionalFields)(dict(ids.fields))
            for name, kind in self.schema_for(self.seen).items()
            if name in written and (ids := kind.meaning.ids) and ids.fields
        }

    def build_tables(self, threads: int) -> None:
        """Build the vocabularies' hash tables on `threads`. A first call would build them alone."""
        for fitted in self.steps:
            if fitted.state.table is not None and len(fitted.state.table) > _WORTH_THREADS:
                fitted.changes  # noqa: B018  (or each thread might make its own)
                helpers = min(threads, fitted.step._field_count(fitted.state))
                list(map_in_order(fitted, [empty_chunk(fitted.state.inputs)] * helpers, helpers))

    def check_can_grow(self) -> None:
        steps = [fitted.step for fitted in self.steps]
        for name, fields in self.fields.items():
            one_range = len(fields) > 1 and not isinstance(fields, PositionalFields)
            if one_range and any(steps[number]._grows for number in needed_for(steps, [name])[0]):
                raise ValueError(
                    f'"{name}" cannot be updated: with shared=True its fields lie one after '
                    "another in one range, so a new value in one would shift the ids of all later "
                    "ones. Fit without it, and give each field an embedding table of its own."
                )

    def check_unshifted(self, columns: Collection[str]) -> None:
        """Raise if one of `columns` has other ids on its own than in a prepared folder's stores."""
        shifted = self.stacking.sparse[1:] if self.stacking and self.stacking.shared else []
        if name := next((name for name in shifted if name in columns), None):
            raise ValueError(
                f'--shared shifts the ids of "{name}" in "sparse", so on their own they would name '
                "the embeddings of another field. Pass whole rows to this pipeline, use its align "
                "for a side table, or prepare without --shared."
            )

    def select(self, columns: Sequence[str]) -> FittedPipeline:
        """The steps that read or write `columns`, and those that go on from what they write."""
        steps = self.steps[:-1] if self.stacking else self.steps
        routes = [route for fitted in steps for route in fitted.step._routes]
        known = dict.fromkeys(name for route in routes for name in (*route.inputs, route.output))
        if absent := [name for name in columns if name not in known]:
            raise ValueError(
                f'no step reads or writes "{absent[0]}". The steps have: {", ".join(known)}.'
            )
        wanted = set(columns)
        for route in routes:
            if wanted.issuperset(route.inputs):
                wanted.add(route.output)
        kept = []
        for fitted in reversed(steps):
            own = [route for route in fitted.step._routes if route.output in wanted]
            if names := dict.fromkeys(name for route in own for name in route.inputs):
                wanted.update(names)
                kept.append(_of_columns(fitted, list(names)))
        seen = {name: kind for name, kind in self.seen.items() if name in wanted}
        return FittedPipeline(kept[::-1], seen)


def _of_columns(fitted: FittedStep, names: list[str]) -> FittedStep:
    """A step with one table for several columns, reduced to the columns `names`."""
    if len(names) == len(fitted.state.inputs):
        return fitted
    state = replace(fitted.state, inputs={name: fitted.state.inputs[name] for name in names})
    return replace(fitted, step=replace(fitted.step, column=names), state=state)  # type: ignore[call-arg]
