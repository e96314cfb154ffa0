"""Rows and the events that they look back on: their own, or those of another table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias, TypeVar, cast

import numpy as np
import numpy.typing as npt

from feedline.columns.column import Array
from feedline.columns.meaning import Lineage
from feedline.runtime.errors import WrongArgument, printable
from feedline.tables.base import Table
from feedline.tables.clock import Clock, span_of
from feedline.tables.events import ALL_ENTER, NO_TICKS, EventIndex, index_events
from feedline.tables.kept import kept_with
from feedline.tables.keys import GroupNumbers, check_comparable
from feedline.tables.lineage import built_on
from feedline.tables.names import column_names
from feedline.tables.overlap import share_rows
from feedline.tables.pieces import slices_of
from feedline.tables.times import check_data_order, check_times, time_pieces

Where: TypeAlias = "str | npt.ArrayLike | None"
Made = TypeVar("Made")


@dataclass
class IndexedEvents:
    """An index, the numbers of its groups, and whatever calls have laid out in its order."""

    numbers: GroupNumbers
    index: EventIndex
    _laid_out: dict[Hashable, object] = field(default_factory=dict)

    def laid_out(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._laid_out:
            self._laid_out[key] = make()
        return cast(Made, self._laid_out[key])

    def lined_up(self, table: Table, name: str) -> Array:
        return self.laid_out(name, lambda: self.index.lined_up(table.column(name)))


@dataclass
class Segment:
    """Events with one index, from row `first_row` of all events on, as the asking rows see them."""

    table: Table
    first_row: int
    events: IndexedEvents
    groups: Array  # for each asking row
    clock: Clock
    tick_step: int = 1  # one tick of this segment, in ticks of all events

    @property
    def index(self) -> EventIndex:
        return self.events.index


class Lookback:
    """The checked arguments of a call that asks for the earlier events of each row's group."""

    def __init__(
        self,
        table: Table,
        events: Table | None,
        by: str | Sequence[str],
        time: str | Literal[False] | None,
        delay: object,
        purpose: str,
    ) -> None:
        self.table, self.purpose = table, purpose
        self.events = table if events is None else events
        self.by = column_names(table, by, "by=")
        self.time = time or None
        self._own, self._insists = events is None, time is False
        if self.time is not None:
            check_times(table, self.time, purpose)
            check_times(self.events, self.time, purpose)
        for name in self.events.known(Lineage(self.by, self.time).columns):
            check_comparable(name, table.schema[name], name, self.events.schema[name])
        self.delay = Fraction() if delay is None else self.span(delay, "delay")

    @property
    def takes_all(self) -> bool:
        """Whether a row gets all events of its group, since nothing says which came before it."""
        return self.time is None and not self._own

    def span(self, given: object, argument: str) -> Fraction:
        if self.time is None:
            raise WrongArgument(f"{argument} needs time=, the column that it is measured in")
        return span_of(given, argument, self.time, self.table.schema[self.time])

    def time_pieces(self, rows: range) -> Iterator[tuple[slice, Array]]:
        """The times of the asking `rows`, which without a time column are their numbers."""
        if self.time is not None:
            return time_pieces(self.table, self.time, self.purpose, rows)
        return ((piece, np.arange(piece.start, piece.stop)) for piece in slices_of(rows))

    def segments(self, where: Where) -> list[Segment]:
        """The events that `where` lets in. Another table's index is kept for the next call."""
        if self._own:
            events, groups = self._indexed(self.table, entering(self.table, where))
            return [Segment(self.table, 0, events, groups, self._clock(self.table, self.table))]
        if where is not None and not isinstance(where, str):
            where = entering(self.events, where)
        segments, start = [], 0
        for part in self.events.segments or [self.events]:
            own = where[start : start + part.rows] if isinstance(where, np.ndarray) else where
            events = self._kept(part, own)
            groups = events.numbers.find_rows(self.table, self.by, self.purpose)
            clock, step = self._clock(self.table, part), self._clock(self.events, part).event_step
            segments.append(Segment(part, start, events, groups, clock, step))
            start += part.rows
        return segments

    def done_with(self, segment: Segment) -> IndexedEvents:
        """The events of `segment`, less the ticks if no later call can ask for them."""
        index = segment.index
        if not self._own:
            return segment.events
        return IndexedEvents(segment.events.numbers, EventIndex(index.starts, index.rows, NO_TICKS))

    def _kept(self, part: Table, where: str | Array | None) -> IndexedEvents:
        chosen = np.packbits(where).tobytes() if isinstance(where, np.ndarray) else where
        key = "events", self.by, self.time, chosen
        return kept_with(part, key, lambda: self._indexed(part, entering(part, where))[0])

    def _indexed(self, part: Table, enters: Array) -> tuple[IndexedEvents, Array]:
        numbers = GroupNumbers([part.schema[name] for name in self.by], part.rows)
        groups = numbers.add_rows(part, self.by, self.purpose)
        if self.time is None and not self._insists and self._own:
            check_data_order(part, self.by, groups, self.purpose)
        time: str | Literal[False] | None = None if self.takes_all else self.time or False
        return IndexedEvents(
            numbers, index_events(part, groups, time, self.purpose, enters)
        ), groups

    def _clock(self, asking: Table, part: Table) -> Clock:
        if self.time is None:
            return Clock(np.dtype(np.int64), np.dtype(np.int64))
        return Clock(asking.schema[self.time].dtype, part.schema[self.time].dtype)

    def lineages(self, reads: Iterable[Sequence[str]], where: Where) -> list[tuple[Lineage, ...]]:
        """The lineage of each new column, given the columns of the events that each reads."""
        made = Lineage(self.by, self.time)
        if not (self._own or (self.time and share_rows(self.table, self.events, self.time))):
            return [() for _ in reads]
        choosers = (*made.columns, where) if isinstance(where, str) else made.columns
        return [built_on(made, self.events.schema, [*names, *choosers]) for names in reads]


def entering(table: Table, where: Where) -> Array:
    """The mask that `where` stands for, or an empty one for all rows."""
    if where is None:
        return ALL_ENTER
    given = table.single_values(where, "where=") if isinstance(where, str) else where
    mask = np.asarray(np.ma.filled(given, False))
    if mask.shape != (table.rows,) or mask.dtype.kind not in "biuf":
        found = f"{mask.dtype} of shape {mask.shape}"
    elif mask.dtype != bool and (other := mask[(mask != 0) & (mask != 1)]).size:
        found = f"a column that has {other[0]}"
    else:
        return np.ascontiguousarray(mask, bool)
    raise ValueError(
        f"where must be {table.rows} booleans, or 0 and 1, one for each event, or the name of such "
        f'a column, not {printable(found)}. Compare, as in where=data["label"] > 0.'
    )
