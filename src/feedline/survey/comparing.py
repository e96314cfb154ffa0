"""What another source has that the data lacks, and what the two have in common.

The other source is counted first. Then every value and row of the data is struck from those counts,
so the figures are exact however large the data is, as long as the other's counts are.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Column, ColumnType, Int64Array, Ragged, flat_values
from feedline.ingest.scanning import Scan
from feedline.store.source import RowSource
from feedline.survey.counting import Frequencies, ValueCounter
from feedline.survey.keys import row_keys, value_keys
from feedline.survey.source import Survey, joined
from feedline.tables.times import TIME_NAMES


class Share(NamedTuple):
    """Some of the other source's `entries` or rows, which are this `percent` of them."""

    entries: int
    percent: float
    exact: bool

    @classmethod
    def of(cls, whole: Frequencies, part: Int64Array) -> "Share":
        """The share that some of the counts of `whole` stand for."""
        percent = float(whole.percent(part.sum()))
        return cls(round(whole.entries * percent / 100), percent, whole.exact)


class TimeOverlap(NamedTuple):
    """The first and last time of the `span` that both cover, which is empty if there is none.

    `not_later` are the other's times that are not after the data's last.
    """

    span: Array
    not_later: Share


class Comparison:
    """The surveys of `data` and `other`, and how they differ. It makes both passes."""

    def __init__(self, data: Survey, other: Survey) -> None:
        self.data, self.other = data, other
        # Rows are compared by the columns that both sources have from their first rows on.
        self.row_columns = common = [name for name in data.schema if self._can_compare(name)]
        # As float32, 0.1 is another number than as float64.
        dtypes = {name: {each.schema[name].dtype.name for each in (data, other)} for name in common}
        self._rounded = {name for name in common if dtypes[name] == {"float32", "float64"}}
        rows = ValueCounter()
        for chunk in joined(other.chunks()):
            other.add(self._alike(chunk))
            rows.add(self._row_keys(other, chunk))
        other.finish()
        [counted] = rows.frequencies()
        self._fields = {name: column.fields for name, column in other.columns.items()}
        for chunk in joined(data.chunks()):
            data.add(chunk)
            self._strike(chunk)
            rows.strike(self._row_keys(data, chunk))
        data.finish()
        for chunk, _ in data.stand_ins():
            self._strike(chunk)
        self.rows_in_both = Share.of(counted, counted.counts - rows.unstruck(0, counted.keys))

    def fields_of(self, name: str) -> list[Frequencies]:
        """The other's fields of a column, or none if its values cannot be compared."""
        return [each.frequencies for each in self._fields[name]] if self._can_compare(name) else []

    def unseen(self, name: str) -> list[Share]:
        """For each of `fields_of(name)`, the entries whose value the data lacks."""
        return [
            Share.of(field, self.other.columns[name].counter.unstruck(number, field.keys))
            for number, field in enumerate(self.fields_of(name))
        ]

    def percent_in(self, name: str, theirs: Frequencies, own: Frequencies, at: Int64Array) -> Array:
        """The share that the values `own.values[at]` have in the other's field `theirs`."""
        keys = value_keys(_as_float32(own.values[at])) if name in self._rounded else own.keys[at]
        return theirs.percent(np.array([theirs.counts[theirs.keys == key].sum() for key in keys]))

    def time_overlaps(self) -> Iterator[tuple[str, TimeOverlap]]:
        """For each column of times that both have, or of numbers with the name of a time."""
        for name, column in self.data.columns.items():
            is_time = column.kind.dtype.kind == "M" or name.lower() in TIME_NAMES
            if not is_time or len(self.fields_of(name)) != 1:
                continue
            own, theirs = column.extremes, self.other.columns[name].extremes
            if len(own) and len(theirs):
                span = np.array([np.maximum(own, theirs)[0], np.minimum(own, theirs)[1]])
                [field] = self.fields_of(name)
                not_later = Share.of(field, field.counts[field.values <= own[1]])
                yield name, TimeOverlap(span if span[0] <= span[1] else span[:0], not_later)

    def _can_compare(self, name: str) -> bool:
        return name in self.other.schema and _comparable(
            self.data.schema[name], self.other.schema[name]
        )

    def _alike(self, chunk: Chunk) -> Chunk:
        return chunk | {name: _as_float32(chunk[name]) for name in self._rounded & chunk.keys()}

    def _row_keys(self, survey: Survey, chunk: Chunk) -> Array:
        if not self.row_columns:
            return np.empty(0, np.uint64)
        chunk = self._alike(survey.filled(chunk))
        return row_keys([chunk[name] for name in self.row_columns])

    def _strike(self, chunk: Chunk) -> None:
        for name, column in self._alike(chunk).items():
            if self._can_compare(name):
                self.other.columns[name].counter.strike(flat_values(column))


def compare(data: RowSource, other: RowSource) -> Comparison:
    """Read each of the two sources once."""
    with closing(Survey(data)) as first:
        if isinstance(other, Scan):  # A CSV then takes the data's letter case for its names.
            other = other.with_options(earlier_names=tuple(first.schema))
        with closing(Survey(other)) as second:
            return Comparison(first, second)


def _comparable(first: ColumnType, second: ColumnType) -> bool:
    """Text is not compared with numbers, nor times that have a zone with times that state none."""
    letters = {first.dtype.kind, second.dtype.kind}
    zones = {bool(kind.meaning.zone) for kind in (first, second) if kind.meaning.zone is not None}
    alike = len(letters) == 1 or letters <= set("biuf")
    return alike and first.shape == second.shape and len(zones) < 2


def _as_float32(column: Column) -> Column:
    if isinstance(column, Ragged):
        return Ragged(_as_float32(column.values), column.offsets)
    with np.errstate(over="ignore"):
        return column.astype(np.float32, copy=False)
