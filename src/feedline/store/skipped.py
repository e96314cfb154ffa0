"""The lines that `on_error="skip"` dropped, as rows that a store keeps in shards of their own."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk
from feedline.columns.column import TEXT, ColumnType
from feedline.runtime.errors import FormatError

SKIPPED_SCHEMA = {
    "reason": ColumnType(TEXT, ()),
    "path": ColumnType(TEXT, ()),
    "line": ColumnType(np.dtype(np.int64), ()),
}


def skipped_as_rows(skipped: Sequence[FormatError]) -> Chunk:
    def text(values: list[str]) -> pa.Array:
        return pa.array([v.encode(errors="replace").decode() for v in values], pa.large_string())

    return {
        "reason": text([line.reason for line in skipped]),
        "path": text([line.path for line in skipped]),
        "line": np.array([line.line or 0 for line in skipped], np.int64),
    }


def skipped_from_rows(chunk: Chunk, lines_before: int = 0) -> list[FormatError]:
    rows = zip(*(column.tolist() for column in chunk.values()), strict=True)
    return [
        FormatError(why, path, line + lines_before if line else None) for why, path, line in rows
    ]
