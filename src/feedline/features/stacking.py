"""A table's many columns as the few that a click model takes: `label`, `dense` and `sparse`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, offsets_from
from feedline.columns.ids import Ids
from feedline.features.base import Change, Route, Step, StepState


@dataclass(frozen=True)
class Stacking(Step):
    """The last step of a prepared table's pipeline, which stacks columns and drops the rest."""

    label: str
    dense: list[str]
    sparse: list[str]
    # These stay columns of their own, where the data has them.
    apart: list[str]
    shared: bool

    @property
    def _routes(self) -> list[Route]:
        stacks = {"dense": self.dense, "sparse": self.sparse}
        return [Route(tuple(names), output) for output, names in stacks.items() if names]

    @property
    def _new_columns(self) -> list[str]:
        return []

    def _blank(self, schema: Schema) -> StepState:
        blank = super()._blank(schema)
        if not (self.shared and self.sparse):
            return blank
        ids = stacked_ids(self.sparse, [schema[name].meaning.ids for name in self.sparse])
        *offsets, width = offsets_from([size for _, size in ids.fields]).tolist()
        if width > np.iinfo(np.int32).max:
            raise ValueError(f"{width:,} ids are too many for int32")
        return replace(blank, numbers={"offsets": offsets})

    def _changes(self, state: StepState) -> list[Change]:
        offsets = np.array(state.numbers.get("offsets", ()), np.int32)

        def stacked(*columns: Array) -> Array:
            return np.stack(columns, axis=-1)

        def shifted(*columns: Array) -> Array:
            ids = stacked(*columns)
            ids += offsets
            return ids

        return [shifted if self.shared and r.output == "sparse" else stacked for r in self._routes]

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        return replace(stacked_ids(route.inputs, inputs), shared=self.shared)

    def _result(self, chunk: Chunk, written: Chunk) -> Chunk:
        apart = {name: chunk[name] for name in self.apart if name in chunk}
        if self.label not in chunk:
            return written | apart
        label = chunk[self.label]
        if not isinstance(label, np.ndarray) or label.dtype.kind not in "biuf":
            raise ValueError(f'the label "{self.label}" must hold numbers')
        return {"label": label.astype(np.float32)} | written | apart


def stacked_ids(names: Sequence[str], inputs: Sequence[Ids | None]) -> Ids:
    """A stack has a field for each column, if each of them holds the ids of one field."""
    own = [ids for ids in inputs if ids and len(ids.fields) == 1]
    if len(own) < len(names):
        return Ids(())
    fields = tuple((name, ids.fields[0][1]) for name, ids in zip(names, own, strict=True))
    return Ids((), fields, reserved=all(ids.reserved for ids in own))
