"""The columns of routing instances, where files differ in which they have."""

import numpy as np

from feedline.columns.chunks import Chunk, Schema, chunk_rows
from feedline.columns.column import blank_column

COLUMNS = (
    *("name", "metric", "points", "distances", "tour"),
    *("demand", "capacity", "window", "service", "max_length", "routes", "length"),
)
# What an instance gets for a number that it lacks. For a list, it gets an empty one.
_ABSENT = {"capacity": np.inf, "max_length": np.inf, "length": np.nan}


def with_absent_columns(chunk: Chunk, schema: Schema) -> Chunk:
    rows = chunk_rows(chunk)
    absent = {
        name: np.full(rows, _ABSENT[name]) if name in _ABSENT else blank_column(kind, rows)
        for name, kind in schema.items()
        if name not in chunk
    }
    return {name: (chunk | absent)[name] for name in schema}
