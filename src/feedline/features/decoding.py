"""From a vocabulary's ids back to its values and their counts."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.arrow import to_arrow_array
from feedline.columns.coercion import to_chunk
from feedline.columns.column import Column, Int64Array, Ragged, offsets_from
from feedline.features.fitting import FittedPipeline
from feedline.features.vocabulary import FIRST_ID, FieldEntries, Vocabulary, entries_of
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

    def decode(self, ids: Any) -> Any:
        if isinstance(ids, int | np.integer) or getattr(ids, "ndim", None) == 0:
            ids = [int(ids)]
        return self._decoded(to_chunk({"ids": ids})["ids"])

    def _decoded(self, ids: Column) -> Any:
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

    def _values(self, ids: Column) -> Any:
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
    stacked = fit.stacking.sparse if fit.stacking else []
    if column in stacked and field is None:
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
    chosen = range(len(fields)) if field is None else [_field_number(fields, field)]
    if stacked and column == "sparse":
        entries = [_entries(fit, stacked[number])[0] for number in chosen]
    else:
        entries = _entries(fit, column)[chosen[0] : chosen[-1] + 1]
    return IdRange(0 if apart else fields.offsets[chosen[0]], entries)


def _field_number(fields: Fields, field: int | str) -> int:
    if not isinstance(field, str):
        return whole_number("field", field, most=len(fields) - 1)
    if field not in fields.names:
        raise WrongArgument(f'there is no field "{field}", but: {", ".join(fields.names[:50])}')
    return fields.names.index(field)


def _entries(fit: FittedPipeline, column: str) -> list[FieldEntries]:
    last = next(f for f in reversed(fit.steps) if any(column == to for _, to in f.step._routes))
    if not isinstance(last.step, Vocabulary):
        raise ValueError(
            f'the ids of "{column}" come from {type(last.step).__name__}, but only a Vocabulary '
            "keeps values and counts"
        )
    return entries_of(last.learned)
