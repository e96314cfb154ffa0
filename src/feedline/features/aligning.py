"""A side table whose row i belongs to id i of a vocabulary."""

import numpy as np

from feedline.columns.chunks import meanings_of
from feedline.columns.column import blank_column
from feedline.columns.ids import FIRST_ID
from feedline.dataset import Dataset, concat, table_of
from feedline.features.decoding import id_range
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.tables.chunked import Chunked
from feedline.tables.lookup import shown


def align(fit: FittedPipeline, column: str, table: Dataset, key: str | None) -> Dataset:
    encoder = fit.select([column])
    fields = encoder.fields.get(column)
    if len(encoder.seen) > 1 or (fields and len(fields) > 1):
        raise ValueError(f'align takes the ids of one column\'s values, but "{column}" has several')
    # In a folder prepared with --shared, a field's ids follow those of the fields before it.
    own, [raw] = id_range(fit, column, None), encoder.seen
    key = key or (column if column in table_of(table).schema else raw)
    values = table_of(table).single_values(key, "align")
    if table.schema[key].meaning.ids and not encoder.seen[raw].meaning.ids:
        raise ValueError(
            f'"{key}" of the table holds what a pipeline wrote, but align needs the raw values. '
            "Encode only the table's other columns, or name the raw one with key=."
        )
    ids = encoder({raw: values})[column]
    known, ids = np.flatnonzero(ids >= FIRST_ID), ids + own.first
    # Row 0 is the blank one, and the table's rows follow it.
    rows = np.zeros(own.first + len(own.counts()), np.int64)
    rows[ids[known]] = known + 1
    if (repeats := known[rows[ids[known]] != known + 1]).size:
        raise ValueError(
            f'align needs one row a key, but the table has {shown(values, repeats[0])} in "{key}" '
            f'more than once. Keep one such row, or gather them with table.group_by("{key}").'
        )
    if not (schema := {name: kind for name, kind in table.schema.items() if name != key}):
        raise ValueError(f'the table has no column to align but its key "{key}"')
    blank = Chunked([{n: blank_column(kind, 1) for n, kind in schema.items()}], meanings_of(schema))
    return concat([Dataset(blank), table.select(list(schema))]).take(rows)
