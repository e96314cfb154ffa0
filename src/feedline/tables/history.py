"""For each row, the earlier values of its group, as a span of the index of events."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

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
from feedline.tables.base import Table
from feedline.tables.combined import with_added
from feedline.tables.events import Cursor, row_dtype
from feedline.tables.flattening import shallow_source
from feedline.tables.gather import SpanGather
from feedline.tables.lineage import with_lineage
from feedline.tables.lookback import IndexedEvents, Lookback, Segment, Where
from feedline.tables.names import check_new_names, checked_prefix, column_names
from feedline.tables.pieces import in_threads, shares_of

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
        taken = self.source.take(rows.astype(np.int64), [self.source_names[n] for n in names])
        return {name: taken[self.source_names[name]] for name in names}


class Histories(ListedRows):
    """Lists that are `spans` [rows, 2] of one index."""

    def __init__(self, source: Table, prefix: str, events: IndexedEvents, spans: Array) -> None:
        super().__init__(source, prefix, len(spans))
        self._spans = spans.reshape(-1)
        self._lined_up: dict[str, Array] = {}
        room = LINED_UP_BYTES
        for name, own in self.source_names.items():
            if 0 < (size := row_bytes(source.schema[own]) or 0) <= room:
                room -= size
                self._lined_up[name] = events.lined_up(source, own)
        self._index = [events.index.rows] if len(self._lined_up) < len(self.schema) else []
        self._gathers: dict[tuple[str, ...], SpanGather] = {}

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self.take_batches(rows, (0, len(rows)), names)[0]

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        at_hand = [name for name in names if name in self._lined_up]
        distant = [name for name in names if name not in self._lined_up]
        if (key := tuple(names)) not in self._gathers:
            wanted = [self._lined_up[name] for name in at_hand] + self._index * bool(distant)
            self._gathers[key] = SpanGather(self._spans, wanted)
        batches = []
        for offsets, *arrays in self._gathers[key].take_batches(rows, cuts):
            values = dict(zip(at_hand, arrays, strict=False))
            if distant:
                values |= self._from_source(arrays[-1], distant)
            batches.append({name: Ragged(values[name], offsets) for name in names})
        return batches

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_gathers": {}}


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
        for (spans, first_row, listed, ticks), step in zip(self._parts, self._steps, strict=True):
            gather = SpanGather(spans, [listed, ticks] if len(ticks) else [listed])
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
    segments = lookback.segments(where)
    spans = [_spans(lookback, segment, most) for segment in segments]
    source = shallow_source(lookback.events, names)
    if len(segments) > 1:
        histories: ListedRows = MergedHistories(source, prefix, segments, spans, most)
    else:
        histories = Histories(source, prefix, lookback.done_with(segments.pop()), spans[0])
    lineages = lookback.lineages([[name] for name in names], where)
    written = {
        name: with_lineage(kind, lineage)
        for (name, kind), lineage in zip(histories.schema.items(), lineages, strict=True)
    }
    return with_added(lookback.table, histories, written)


def _spans(lookback: Lookback, segment: Segment, length: int) -> Array:
    """[rows, 2]: where each row's history begins and ends in the index."""
    index = segment.index
    spans = np.empty((lookback.table.rows, 2), row_dtype(len(index.rows)))

    def fill(share: range) -> None:
        cursor = Cursor(index, len(share))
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
