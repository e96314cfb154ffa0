"""A summary of a source that need not fit in memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, chunk_rows, map_rows
from feedline.columns.column import Column, Ragged, row_count, take_column
from feedline.formats.base import conformed
from feedline.runtime.errors import FormatError
from feedline.store.source import RowSource, widened

MOST_LISTED_LINES = 20


@dataclass
class ColumnSummary:
    """The counts and the range of one column's values."""

    entries: int = 0
    missing: int = 0
    least: Any = None
    most: Any = None
    longest_row: int | None = None

    def add(self, column: Column, times: int = 1) -> None:
        if isinstance(column, Ragged):
            self.longest_row = max(self.longest_row or 0, int(column.lengths.max(initial=0)))
        while isinstance(column, Ragged):
            column = column.values
        self.entries += times * (len(column) if isinstance(column, pa.Array) else column.size)
        if isinstance(column, pa.Array):
            self.least = self.most = None
            return
        if column.dtype.kind in "fMm" and (gaps := np.isnan(column)).any():
            self.missing += times * int(gaps.sum())
            column = column[~gaps]
        if column.size:
            least, most = plain_values(np.array([column.min(), column.max()]))
            self.least = least if self.least is None else min(self.least, least)
            self.most = most if self.most is None else max(self.most, most)


@dataclass
class SourceSummary:
    """What one pass over a source found."""

    rows: int = 0
    schema: Schema = field(default_factory=dict)
    columns: dict[str, ColumnSummary] = field(default_factory=dict)
    bad_lines: int = 0
    first_bad_lines: list[FormatError] = field(default_factory=list)


def summarise(source: RowSource) -> SourceSummary:
    """One pass over all rows, in bounded memory."""
    summary = SourceSummary()
    # For each set of columns, one row that has just these, and how many do.
    samples: dict[tuple[str, ...], Chunk] = {}
    counts = Counter[tuple[str, ...]]()
    for piece in source.pieces():
        if (rows := chunk_rows(piece.chunk)) and (names := tuple(piece.chunk)) not in samples:
            samples[names] = map_rows(lambda c: take_column(c, np.zeros(1, np.int64)), piece.chunk)
        counts[tuple(piece.chunk)] += rows
        summary.rows += rows
        summary.schema = widened(source.format, summary.schema or None, piece)
        summary.bad_lines += len(piece.skipped)
        summary.first_bad_lines += piece.skipped[: MOST_LISTED_LINES - len(summary.first_bad_lines)]
        for name, column in piece.chunk.items():
            summary.columns.setdefault(name, ColumnSummary()).add(column)
    for names, sample in samples.items():
        if lacking := summary.schema.keys() - names:
            filled = conformed(source.format, sample, summary.schema)
            for name in lacking:
                summary.columns[name].add(filled[name], times=counts[names])
    return summary


def plain_values(column: Column) -> list[Any]:
    """Python values, with each real in the shortest form that its dtype reads back."""
    if isinstance(column, Ragged):
        return [plain_values(column.row(i)) for i in range(row_count(column))]
    if isinstance(column, np.ndarray) and column.dtype.kind in "fMm":
        spelled = column.astype(str)
        column = spelled.astype(np.float64) if column.dtype.kind == "f" else spelled
    return column.tolist()
