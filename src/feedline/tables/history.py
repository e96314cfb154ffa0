"""For each row, the earlier values of its group, as a span of the index of events."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from feedline._native import views as native
from feedline.columns.chunks import Chunk
from feedline.columns.column import (
    Array,
    Int64Array,
    Ragged,
    expand_ranges,
    offsets_from,
    row_bytes,
)
from feedline.runtime.arguments import whole_number
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.budget import spend
from feedline.tables.combined import with_added
from feedline.tables.events import EventCursor, row_dtype
from feedline.tables.flattening import shallow_source
from feedline.tables.gather import SpanGather
from feedline.tables.lineage import with_lineage
from feedline.tables.lookback import IndexedEvents, Lookback, Segment, Where, entering
from feedline.tables.names import check_new_names, checked_prefix, column_names
from feedline.tables.pieces import in_threads, shares_of
from feedline.tables.runs import first_simultaneous
from feedline.tables.spilling import Arrays, scratch_for, whole_column
from feedline.tables.times import ticks

# A row's span takes 8 bytes and its place in the index 4. Columns of up to this many bytes in all
# are also kept in the index's order, so that a history is one run of memory.
LINED_UP_BYTES = 20


class ListedRows(Table):
    """A table of ragged columns whose rows list rows of `source`, under names with `prefix`."""

    def __init__(self, source: Table, prefix: str, rows: int) -> None:
        self.source = source
        self.source_names = {prefix + name: name for name in source.schema}
        self.schema = {
            prefix + name: replace(kind, shape=(None, *kind.shape))
            for name, kind in source.schema.items()
        }
        self.rows = rows
        self.depth = source.depth + 1

    def _from_source(self, rows: Array, names: Sequence[str]) -> Chunk:
        taken = self.source.take(
            rows.astype(np.int64, copy=False), [self.source_names[n] for n in names]
        )
        return {name: taken[self.source_names[name]] for name in names}


class Histories(ListedRows):
    """Lists that are spans of one index, from the `arrays` that `_spans_and_values` gives."""

    def __init__(self, source: Table, prefix: str, arrays: Arrays) -> None:
        super().__init__(source, prefix, len(arrays["spans"]))
        self._arrays = arrays
        self._gathers: dict[tuple[str, ...], SpanGather] = {}

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        at_hand = [name for name in names if self._values(name) in self._arrays]
        distant = [name for name in names if name not in at_hand]
        if (key := tuple(names)) not in self._gathers:
            wanted = [*map(self._values, at_hand), *["rows"] * bool(distant)]
            spans = self._arrays["spans"].reshape(-1)
            self._gathers[key] = SpanGather(spans, [self._arrays[name] for name in wanted])
        batches = []
        for offsets, *arrays in self._gathers[key].take_batches(rows, cuts):
            values = dict(zip(at_hand, arrays, strict=False))
            if distant:
                values |= self._from_source(arrays[-1], distant)
            batches.append({name: Ragged(values[name], offsets) for name in names})
        return batches

    def _values(self, name: str) -> str:
        return f"values of {self.source_names[name]}"

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_gathers": {}}


class RunHistories(ListedRows):
    """Lists of the rows just before each row, where `source` is in order of group and time.

    `starts` says where the groups begin. Nothing is kept for a row.
    """

    def __init__(
        self, source: Table, prefix: str, starts: Int64Array, lookback: Lookback, length: int
    ) -> None:
        super().__init__(source, prefix, source.rows)
        self._starts, self._length, self._delay = starts, length, lookback.delay
        self._times = lookback.time and shallow_source(lookback.table, [lookback.time])

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        firsts, ends = self._starts[self._starts.searchsorted(rows, side="right") - 1], rows
        if isinstance(self._times, Table):
            ends = first_simultaneous(self._times, rows, firsts, self._delay)
        sizes = np.minimum(ends - firsts, self._length)
        spend(8 * int(sizes.sum()))
        listed, offsets = expand_ranges(ends - sizes, sizes)
        values = self._from_source(listed, names)
        return {name: Ragged(values[name], offsets) for name in names}


class MergedHistories(ListedRows):
    """Lists that merge spans of several indexes by time, and keep the last `length`."""

    def __init__(
        self, source: Table, prefix: str, segments: list[Segment], spans: list[Array], length: int
    ) -> None:
        super().__init__(source, prefix, len(spans[0]))
        self._parts = [
            (own.reshape(-1), segment.first_row, segment.index.rows, segment.index.ticks)
            for segment, own in zip(segments, spans, strict=True)
        ]
        self._steps = [segment.tick_step for segment in segments]
        self._length = length

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        owners, events, times = [], [], []
        for (spans, first_row, listed, marks), step in zip(self._parts, self._steps, strict=True):
            gather = SpanGather(spans, [listed, marks] if len(marks) else [listed])
            offsets, own, *when = next(gather.take_batches(rows, (0, len(rows))))
            owners.append(np.arange(len(rows)).repeat(np.diff(offsets)))
            events.append(own.astype(np.int64) + first_row)
            times.append(when[0] * step if when else events[-1])
        owner = np.concatenate(owners)
        in_order = np.concatenate(events)[np.lexsort((np.concatenate(times), owner))]
        counts = np.bincount(owner, minlength=len(rows))
        kept = np.minimum(counts, self._length)
        places, offsets = expand_ranges(offsets_from(counts)[1:] - kept, kept)
        values = self._from_source(in_order[places], names)
        return {name: Ragged(values[name], offsets) for name in names}


def with_history(
    lookback: Lookback, columns: str | Iterable[str], length: int | None, where: Where, prefix: str
) -> Table:
    names = column_names(lookback.events, columns, "with_history")
    prefix = checked_prefix(prefix)
    check_new_names(lookback.table, (prefix + name for name in names), "with_history")
    most = lookback.events.rows
    if length is not None:
        most = min(most, whole_number("length", length, least=1))
    source = shallow_source(lookback.events, names)
    if (starts := lookback.runs(where)) is not None:
        histories: ListedRows = RunHistories(source, prefix, starts, lookback, most)
    elif lookback.has_segments:
        with scratch_for(lookback.table, lookback.events):
            segments = lookback.segments(where)
            spans = [_searched_spans(lookback, segment, most) for segment in segments]
        histories = MergedHistories(source, prefix, segments, spans, most)
    else:
        make = partial(_spans_and_values, lookback, source, where, most)
        histories = Histories(source, prefix, lookback.made_once(names, where, most, make))
    lineages = lookback.lineages([[name] for name in names], where)
    written = {
        name: with_lineage(kind, lineage)
        for (name, kind), lineage in zip(histories.schema.items(), lineages, strict=True)
    }
    return with_added(lookback.table, histories, written)


def _spans_and_values(lookback: Lookback, source: Table, where: Where, length: int) -> Arrays:
    """The rows' spans, the columns that have room in the index's order, and its rows if needed."""
    events, spans = _events_and_spans(lookback, where, length)
    arrays, room = {"spans": spans}, LINED_UP_BYTES

    def lined_up(name: str) -> Arrays:
        return {f"values of {name}": events.index.lined_up(whole_column(source, name))}

    for name, kind in source.schema.items():
        if 0 < (size := row_bytes(kind) or 0) <= room:
            room -= size
            arrays |= events.laid_out(lookback.events, name, "values", partial(lined_up, name))
        else:
            arrays["rows"] = events.index.rows
    return arrays


def _events_and_spans(lookback: Lookback, where: Where, length: int) -> tuple[IndexedEvents, Array]:
    """The spans are [rows, 2]: where each row's history begins and ends in the events' index."""
    if lookback.in_row_order():
        enters = entering(lookback.table, where)
        segment = lookback.own_segment(enters, timed=False)
        return segment.events, _counted_spans(lookback, segment, enters, length)
    (segment,) = lookback.segments(where)
    return lookback.done_with(segment), _searched_spans(lookback, segment, length)


def _counted_spans(lookback: Lookback, segment: Segment, enters: Array, length: int) -> Array:
    spans = allocate((lookback.table.rows, 2), row_dtype(len(segment.index.rows)))
    counters = segment.index.starts.repeat(4)
    for rows, times in lookback.time_pieces(range(len(spans))):
        native.count_histories(
            segment.groups[rows], enters[rows], ticks(times), length, counters, spans[rows].ravel()
        )
    return spans


def _searched_spans(lookback: Lookback, segment: Segment, length: int) -> Array:
    index = segment.index
    spans = allocate((lookback.table.rows, 2), row_dtype(len(index.rows)))

    def fill(share: range) -> None:
        cursor = EventCursor(index, len(share))
        for rows, times in lookback.time_pieces(share):
            groups = segment.groups[rows]
            if lookback.takes_all:
                ends = index.starts[1:].take(groups)
            else:
                ends = cursor.first_at(groups, segment.clock.at(times, lookback.delay))
            spans[rows, 1] = ends
            spans[rows, 0] = np.maximum(index.starts.take(groups), ends - length)

    in_threads(fill, shares_of(len(spans)))
    return spans
