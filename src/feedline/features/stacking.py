"""A table's many columns as the few that a click model takes: `label`, `dense` and `sparse`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.columns.chunks import Chunk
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

    def _changes(self, state: StepState) -> list[Change]:
        shifted_ids = [state.inputs[name].meaning.ids for name in self.sparse if self.shared]
        starts = offsets_from([ids.fields[0][1] for ids in shifted_ids if ids])
        if starts[-1] > np.iinfo(np.int32).max:
            raise ValueError(f"{starts[-1]:,} ids are too many for int32")
        offsets = starts[:-1].astype(np.int32)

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
