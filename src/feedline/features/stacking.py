"""Several columns of single numbers as one column [rows, k]."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, offsets_from
from feedline.columns.ids import Ids
from feedline.features.base import Change, Route, RowStep, Step, StepState


@dataclass(frozen=True)
class Stack(RowStep):
    """A step that puts columns of single numbers side by side, for XGBoost or a dense tower.

    The result [rows, k] holds whole numbers if all the columns do, and is float32 otherwise. NaN
    stays NaN. Where gaps come into columns that were all whole in the fit, it is float64 unless
    float32 holds their type. Later steps treat the result as k fields.

    Args:
        columns: The names of the k columns, which stay.
        into: The name of the new column.

    Examples:
        >>> from feedline.features import Pipeline
        >>> stacking = Pipeline([Stack(["age", "price"], into="x")])
        >>> stacking({"age": [30, 41], "price": [0.5, 2]})["x"].tolist()
        [[30.0, 0.5], [41.0, 2.0]]
    """

    def _changes(self, state: StepState) -> list[Change]:
        dtypes = [kind.dtype for kind in state.inputs.values()]
        whole = all(dtype.kind != "f" for dtype in dtypes)
        fitted = np.result_type(*dtypes) if whole else np.dtype(np.float32)
        if whole and fitted.kind == "f":
            raise ValueError(
                f'no whole type holds both the uint64 and the signed numbers of "{self._title}". '
                "Turn them into ids first, with a Vocabulary or a Hash."
            )

        def stacked(*columns: Array) -> Array:
            # A gap makes reals of a column that was whole in the fit.
            real = any(column.dtype.kind == "f" for column in columns)
            dtype = np.promote_types(fitted, np.float32) if real else fitted
            out = np.empty((*columns[0].shape, len(columns)), dtype)
            for field, column in enumerate(columns):
                out[..., field] = column
                may_wrap = out.dtype.kind != "f" and column.dtype != fitted
                if may_wrap and not np.array_equal(out[..., field], column):
                    raise ValueError(
                        f'"{self.columns[field]}" holds numbers that "{self.into}" cannot, which '
                        f"was {fitted} in the fit. Fit on a column of a wider type."
                    )
            return out

        return [stacked]

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        return _stacked_ids(route.inputs, inputs)


@dataclass(frozen=True)
class Stacking(Step):
    """The last step of a prepared table, which gives `label`, `dense` and `sparse`."""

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
        return replace(_stacked_ids(route.inputs, inputs), shared=self.shared)

    def _result(self, chunk: Chunk, written: Chunk) -> Chunk:
        apart = {name: chunk[name] for name in self.apart if name in chunk}
        if self.label not in chunk:
            return written | apart
        label = chunk[self.label]
        if not isinstance(label, np.ndarray) or label.dtype.kind not in "biuf":
            raise ValueError(f'the label "{self.label}" must hold numbers')
        return {"label": label.astype(np.float32)} | written | apart


def _stacked_ids(names: Sequence[str], inputs: Sequence[Ids | None]) -> Ids:
    """A stack has a field for each column, if each of them holds the ids of one field."""
    own = [ids for ids in inputs if ids and len(ids.fields) == 1]
    if len(own) < len(names):
        return Ids(())
    fields = tuple((name, ids.fields[0][1]) for name, ids in zip(names, own, strict=True))
    return Ids((), fields, reserved=all(ids.reserved for ids in own))
