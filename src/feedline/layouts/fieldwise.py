"""A row's ids taken apart by the field that each belongs to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline._native import layouts as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Ragged
from feedline.fields import Fields, PositionalFields
from feedline.layouts.base import BuiltInLayout, Columns, Layout
from feedline.layouts.entries import Entries, SparseLayout
from feedline.layouts.sparse import Coo, coo
from feedline.runtime.errors import WrongArgument


class Field(NamedTuple):
    """A Field holds the entries of one field in a batch, as `by_field` gives them.

    Args:
        ids: The ids, counted from 0 within the field, int64 [entries].
        values: Their values, float32 or float64 [entries].
        offsets: Where each row's entries start, and then their number, int64 [rows + 1].

    Examples:
        >>> by_field(Fields([2, 3]))({"ids": [[0, 3], [4]]})["1"].ids.tolist()
        [1, 2]
    """

    ids: Any
    values: Any
    offsets: Any


def by_field(
    fields: Fields,
    each: Callable[[int], Layout] | None = None,
    *,
    ids: str = "ids",
    values: str | None = "values",
) -> Layout:
    """Take each row's ids apart by field, as for one embedding table a field.

    Ids are then counted from 0 within each field. An id that no field holds is an error.

    Args:
        fields: Which ids belong to which field. For ids that already count from 0 in each field,
            pass the `pipeline.fields[column]` of the pipeline that made them.
        each: A function from a width to a layout, such as `fl.coo`, `fl.csr` or `fl.dense`. Each
            field is laid out by it, at its own size.
        ids: The name of the column of ids, which is ragged or rectangular.
        values: The name of the column of their values. With None, or if the data has no column
            "values", every entry is 1.

    Returns:
        A layout that gives a dict from each field's name to a `Field`, or to what `each` makes.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"ids": [[0, 3], [1, 2, 4]]})
        >>> fields = data.batch({"x": fl.by_field(fl.Fields({"hour": 2, "tag": 3}))})["x"]
        >>> fields["tag"].ids.tolist(), fields["tag"].offsets.tolist()
        ([1, 0, 2], [0, 1, 3])
    """
    if not isinstance(fields, Fields):
        raise WrongArgument(
            f"fields must be an fl.Fields, such as fl.Fields(sizes), not {fields!r}"
        )
    if each is not None and (isinstance(each, BuiltInLayout) or not callable(each)):
        raise WrongArgument(
            f"each must make a layout from a width, as in each=fl.coo (no brackets), not {each!r}"
        )
    return FieldLayout(fields, each, ids=ids, values=values)


@dataclass(frozen=True)
class FieldLayout(SparseLayout):
    """The layout that `by_field` returns."""

    fields: Fields
    each: Callable[[int], Layout] | None

    def reads(self, schema: Schema) -> list[str]:
        names = super().reads(schema)
        ids, apart = schema[self.ids].meaning.ids, isinstance(self.fields, PositionalFields)
        if ids and len(ids.fields) > 1 and ids.shared == apart:
            raise ValueError(
                f'the ids of "{self.ids}" were made with shared={ids.shared}, so these fields '
                f'would misread them. Pass pipeline.fields["{self.ids}"] as the fields.'
            )
        return names

    def lay_out(self, columns: Columns) -> dict[str, Any]:
        entries = self.entries(columns)
        if isinstance(self.fields, PositionalFields):
            entries = self._with_offsets(columns, entries)
        rows, names = len(columns.rows), self.fields.names
        if self.each is coo:
            # Splitting keeps the order of ids, so each field of a sorted row is sorted too.
            bounds, pairs, values, _ = self._split(columns, entries, pairs=True)
            pairs = pairs.reshape(-1, 2)
            return {
                name: Coo(pairs[part], values[part], (rows, size))
                for name, size, part in zip(names, self.fields.sizes, bounds, strict=True)
            }
        bounds, places, values, offsets = self._split(columns, entries, pairs=False)
        split = {
            name: Field(places[part], values[part], own)
            for name, own, part in zip(names, offsets.reshape(-1, rows + 1), bounds, strict=True)
        }
        if self.each is None:
            return split
        return {
            name: self.each(size)(_as_columns(field, columns))
            for (name, field), size in zip(split.items(), self.fields.sizes, strict=True)
        }

    def _split(
        self, columns: Columns, entries: Entries, *, pairs: bool
    ) -> tuple[Iterator[slice], Array, Array, Array]:
        """Each field's part of the places and values, those two, and all fields' row offsets."""
        taken = entries.canonical() if pairs else entries
        count = len(self.fields)
        starts = np.empty(count + 1, np.int64)
        values = np.empty(len(taken.ids) + count * native.FIELD_GAP, taken.values.dtype)
        places = np.empty(len(values) * (2 if pairs else 1), np.int64)
        offsets = np.empty(0 if pairs else count * len(taken.offsets), np.int64)
        stray = native.split(*taken, self.fields._runs, starts, places, values, offsets)
        if stray is not None:
            entry = int(np.argmax(entries.ids == taken.ids[stray]))
            raise ValueError(
                f"{self.describe(columns, entry)}, which none of the {count} fields holds. Are "
                "these the fields that the data was made with, and do both count from 0?"
            )
        bounds = map(slice, starts[:-1].tolist(), (starts[1:] - native.FIELD_GAP).tolist())
        return bounds, places, values, offsets

    def _with_offsets(self, columns: Columns, entries: Entries) -> Entries:
        """Add each field's offset to ids that count from 0 in each field."""
        count = len(self.fields)
        if count == 1:
            return entries
        if (np.diff(entries.offsets) != count).any():
            raise ValueError(f'these fields need {count} ids in each row of "{self.ids}"')
        ids = entries.ids.reshape(-1, count)
        if (outside := (ids < 0) | (ids >= self.fields.sizes)).any():
            entry = int(np.argmax(outside))
            raise ValueError(
                f'{self.describe(columns, entry)}, but field "{self.fields.names[entry % count]}" '
                f"has {self.fields.sizes[entry % count]} ids, counted from 0"
            )
        return entries._replace(ids=(ids + self.fields.offsets).reshape(-1))


def _as_columns(field: Field, batch: Columns) -> Columns:
    ids, values, offsets = field
    ragged = {"ids": Ragged(ids, offsets), "values": Ragged(values, offsets)}
    return Columns(ragged, batch.rows, batch.valid)
