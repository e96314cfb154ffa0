"""From a vocabulary's ids back to its values and their counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import to_arrow_array
from feedline.columns.coercion import to_chunk
from feedline.columns.column import Column, Int64Array, Ragged, offsets_from
from feedline.columns.ids import FIRST_ID
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import FittedStep
from feedline.features.stacking import Stack, Stacking
from feedline.features.vocabulary import FieldEntries, Vocabulary, entries_of
from feedline.fields import Fields, PositionalFields
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument


class IdRange(NamedTuple):
    """Fields whose ids lie one after another, from `first` on."""

    first: int
    fields: list[FieldEntries]

    def counts(self) -> Int64Array:
        parts = [
            part for own in self.fields for part in ([0, own.missing, own.unknown], own.counts)
        ]
        return np.concatenate(parts, dtype=np.int64)

    def decode(self, ids: object) -> pa.Array:
        if isinstance(ids, int | np.integer) or getattr(ids, "ndim", None) == 0:
            ids = [int(ids)]  # type: ignore[call-overload]
        return self._decoded(to_chunk({"ids": ids})["ids"])

    def _decoded(self, ids: Column) -> pa.Array:
        if isinstance(ids, Ragged):
            offsets = to_arrow_array(ids.offsets)
            return pa.LargeListArray.from_arrays(offsets, self._decoded(ids.values))
        if isinstance(ids, pa.Array) or (ids.dtype.kind not in "iu" and ids.size):
            found = "text" if isinstance(ids, pa.Array) else ids.dtype
            raise WrongArgument(f"ids must be whole numbers, not {found}")
        values = self._values(ids.reshape(-1))
        for axis in reversed(range(1, ids.ndim)):
            kind, rows = pa.list_(values.type, ids.shape[axis]), int(np.prod(ids.shape[:axis]))
            values = pa.Array.from_buffers(kind, rows, [None], children=[values])
        return values

    def _values(self, ids: Column) -> pa.Array:
        starts = self.first + offsets_from([FIRST_ID + len(own.counts) for own in self.fields])
        if (wrong := (ids < self.first) | (ids >= int(starts[-1]))).any():
            raise ValueError(
                f"the ids run from {self.first} to {starts[-1] - 1}, but found "
                f"{ids[wrong][0]}. Decode with the pipeline that made the ids, or an update of it."
            )
        ids = ids.astype(np.int64)
        field = np.searchsorted(starts, ids, "right") - 1
        places = ids - self.first - FIRST_ID * (field + 1)
        parts = [to_arrow_array(own.values) for own in self.fields]
        values = parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
        return values.take(pa.array(places, mask=ids - starts[field] < FIRST_ID))


def id_range(fit: FittedPipeline, column: str, field: int | str | None) -> IdRange:
    """The ids that `fit` gives in one field of `column`, or in all if they share one range."""
    if fit.stacking and column in fit.stacking.sparse and field is None:
        column, field = "sparse", column
    if column not in fit.fields:
        raise ValueError(
            f'the pipeline gives no ids in "{column}", but in: {", ".join(fit.fields) or "none"}'
        )
    fields = fit.fields[column]
    apart = isinstance(fields, PositionalFields)
    if field is None and apart and len(fields) > 1:
        raise WrongArgument(
            f'"{column}" has {len(fields)} fields, each with ids of its own. Pass field=, as a '
            f'number from 0 or a name such as "{fields.names[0]}".'
        )
    first = 0 if field is None else _field_number(fields, field)
    chosen = range(first, len(fields) if field is None else first + 1)
    return IdRange(0 if apart else fields.offsets[first], _entries(fit.steps, column, chosen))


def _field_number(fields: Fields, field: int | str) -> int:
    if not isinstance(field, str):
        return whole_number("field", field, most=len(fields) - 1)
    if field not in fields.names:
        raise WrongArgument(f'there is no field "{field}", but: {", ".join(fields.names[:50])}')
    return fields.names.index(field)


def _entries(steps: Sequence[FittedStep], column: str, fields: range) -> list[FieldEntries]:
    """The vocabularies of some fields of a column, which may be a stack of other columns."""
    routes = [(n, route) for n, fitted in enumerate(steps) for route in fitted.step._routes]
    writers = [(n, route) for n, route in routes if route.output == column]
    if not writers:
        raise ValueError(f'the ids of "{column}" come from another pipeline. Decode with that one.')
    number, route = writers[-1]
    if isinstance(step := steps[number].step, Vocabulary):
        return entries_of(steps[number].state)[fields.start : fields.stop]
    if isinstance(step, Stack | Stacking):
        return [_entries(steps[:number], route.inputs[field], range(1))[0] for field in fields]
    raise ValueError(
        f'the ids of "{column}" come from {type(step).__name__}, but only a Vocabulary keeps '
        "values and counts"
    )
