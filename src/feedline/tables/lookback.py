"""Rows and the events that they look back on: their own, or those of another table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from feedline.columns.column import Array, Int64Array
from feedline.columns.meaning import Lineage
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.clock import Clock, span_of
from feedline.tables.events import ALL_ENTER, NO_TICKS, EventIndex, index_events
from feedline.tables.kept import kept_with
from feedline.tables.keys import GroupNumbers, check_comparable, first_rows
from feedline.tables.lineage import built_on
from feedline.tables.names import column_names
from feedline.tables.overlap import share_rows
from feedline.tables.pieces import pieces_of, slices_of
from feedline.tables.raw_keys import refuse_raw_keys
from feedline.tables.runs import runs_in_time
from feedline.tables.spilling import Arrays, digest_of, made_once, spills
from feedline.tables.times import (
    check_data_order,
    check_times,
    never_falls,
    order_columns,
    time_pieces,
)
from feedline.tables.untyped import typed_like
from feedline.tables.views import Listed

Where: TypeAlias = "str | npt.ArrayLike | None"


@dataclass
class IndexedEvents:
    """An index, the numbers of its groups, and whatever calls have laid out in its order.

    `recipe` says how the index was made, and from which columns, if later calls will ask for it.
    """

    numbers: GroupNumbers
    index: EventIndex
    recipe: tuple[object, Sequence[str]] | None = None
    _laid_out: dict[Hashable, Arrays] = field(default_factory=dict)

    def laid_out(self, table: Table, name: str, way: str, make: Callable[[], Arrays]) -> Arrays:
        """The arrays that `make` gives for the column `name` of the indexed `table`."""
        if self.recipe is None:
            return make()
        if (key := (name, table.schema[name], way)) not in self._laid_out:
            reads = [(table, [name, *self.recipe[1]])]
            self._laid_out[key] = made_once("events", reads, (self.recipe, way), make)
        return self._laid_out[key]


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
        self.purpose = purpose
        self.events = table if events is None else events
        self.by = column_names(table, by, "by=")
        self.time = time or None
        self._own = events is None
        # None asks for a check of the data's order, which only the rows' own events get.
        self._order = time if self._own else time or False
        if self.time is not None:
            check_times(table, self.time, purpose)
            check_times(self.events, self.time, purpose)
        compared = self.events.known(Lineage(self.by, self.time).columns)
        self.table = table = typed_like(table, self.events, zip(compared, compared, strict=True))
        for name in compared:
            check_comparable(name, table.schema[name], name, self.events.schema[name])
            refuse_raw_keys(table, name, self.events, name)
        self.delay = Fraction() if delay is None else self.span(delay, "delay")

    @property
    def takes_all(self) -> bool:
        """Whether a row gets all events of its group, since nothing says which came before it."""
        return self.time is None and not self._own

    @property
    def has_segments(self) -> bool:
        """Whether the events are a concat, whose parts each have an index."""
        return not self._own and len(self.events.segments) > 1

    def in_row_order(self) -> bool:
        """Whether a row's events are all rows of its group above it, but for those at its time."""
        if not self._own or self.delay:
            return False
        return self.time is None or never_falls(self.table, self.time, self.purpose)

    def span(self, given: object, argument: str) -> Fraction:
        if self.time is None:
            raise WrongArgument(f"{argument} needs time=, the column that it is measured in")
        return span_of(given, argument, self.time, self.table.schema[self.time])

    def time_pieces(self, rows: range) -> Iterator[tuple[slice, Array]]:
        """The times of the asking `rows`, which without a time column are their numbers."""
        if self.time is not None:
            return time_pieces(self.table, self.time, self.purpose, rows)
        return ((piece, np.arange(piece.start, piece.stop)) for piece in slices_of(rows))

    def own_segment(self, enters: Array, *, timed: bool = True) -> Segment:
        """The rows that `enters` marks, as their own events. Only if `timed` do they get ticks."""
        events, groups = self._indexed(self.table, enters, timed)
        return Segment(self.table, 0, events, groups, self._clock(self.table, self.table))

    def segments(self, where: Where) -> list[Segment]:
        """The events that `where` lets in. Another table's index is kept for the next call."""
        if self._own:
            return [self.own_segment(entering(self.table, where))]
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

    def runs(self, where: Where) -> Int64Array | None:
        """Where the groups begin, if the rows are all of the events and need no other index."""
        if not self._own or where is not None:
            return None
        return runs_in_time(self.table, self.by, self._order)

    def made_once(
        self, names: Iterable[str], where: Where, recipe: object, make: Callable[[], Arrays]
    ) -> Arrays:
        """`make` gives arrays for the asking rows, from the events' columns `names`."""
        if not spills(self.table, self.events):
            return make()
        chosen, columns = self._choice(self.events, where)
        ours = [*self.by, *order_columns(self.table, self._order, self.purpose)]
        reads = [(self.table, ours), (self.events, [*names, *columns])]
        recipe = recipe, self.by, self.time, self.delay, self._own, chosen
        return made_once(self.purpose, reads, recipe, make)

    def _choice(self, part: Table, where: Where) -> tuple[str | None, list[str]]:
        """What `where` is known by, and all columns that an index of `part` reads."""
        columns = list(Lineage(self.by, self.time).columns)
        if where is None or isinstance(where, str):
            return where, columns if where is None else [*part.known([where]), *columns]
        return digest_of(entering(part, where)), columns

    def _kept(self, part: Table, where: Where) -> IndexedEvents:
        chosen, columns = self._choice(part, where)
        recipe = "events", self.by, self.time, chosen

        def make() -> Arrays:
            events, groups = self._indexed(part, entering(part, where), not self.takes_all)
            return {**vars(events.index), "examples": first_rows(groups)}

        def load() -> IndexedEvents:
            *arrays, examples = made_once("events", [(part, columns)], recipe, make).values()
            numbers = GroupNumbers([part.schema[name] for name in self.by], part.rows)
            numbers.add_rows(Listed(part, examples), self.by, self.purpose)
            return IndexedEvents(numbers, EventIndex(*arrays), (recipe, columns))

        return kept_with(part, recipe, load)

    def _indexed(self, part: Table, enters: Array, timed: bool) -> tuple[IndexedEvents, Array]:
        numbers = GroupNumbers([part.schema[name] for name in self.by], part.rows)
        groups = numbers.add_rows(part, self.by, self.purpose)
        if self._order is None:
            check_data_order(part, self.by, groups, self.purpose)
        time: str | Literal[False] | None = (self.time or False) if timed else None
        index = index_events(part, groups, time, self.purpose, enters)
        return IndexedEvents(numbers, index), groups

    def _clock(self, asking: Table, part: Table) -> Clock:
        if self.time is None:
            return Clock(np.dtype(np.int64), np.dtype(np.int64))
        return Clock(asking.schema[self.time].dtype, part.schema[self.time].dtype)

    def lineages(self, reads: Iterable[Sequence[str]], where: Where) -> list[tuple[Lineage, ...]]:
        """The lineage of each new column, given the columns of the events that each reads."""
        made = Lineage(self.by, self.time)
        own = self._own or (self.time and share_rows(self.table, self.events, self.by, self.time))
        if not own:
            return [() for _ in reads]
        choosers = (*made.columns, where) if isinstance(where, str) else made.columns
        return [built_on(made, self.events.schema, [*names, *choosers]) for names in reads]


def entering(table: Table, where: Where) -> Array:
    """The mask that `where` stands for, or an empty one for all rows."""
    if where is None:
        return ALL_ENTER
    if isinstance(where, str):
        mask = allocate(table.rows, bool)
        for rows, (values,) in pieces_of(table, table.known([where]), "where="):
            mask[rows] = _as_mask(values, rows.stop - rows.start, table)
        return mask
    return _as_mask(where, table.rows, table)


def _as_mask(given: npt.ArrayLike, rows: int, table: Table) -> Array:
    mask = np.asarray(np.ma.filled(given, False))
    if mask.shape != (rows,) or mask.dtype.kind not in "biuf":
        found = f"{mask.dtype} of shape {mask.shape}"
    elif mask.dtype != bool and (other := mask[(mask != 0) & (mask != 1)]).size:
        found = f"a column that has {other[0]}"
    else:
        return np.ascontiguousarray(mask, bool)
    raise ValueError(
        f"where must be {table.rows} booleans, or 0 and 1, one for each event, or the name of such "
        f'a column, not {printable(found)}. Compare, as in where=data["label"] > 0.'
    )
