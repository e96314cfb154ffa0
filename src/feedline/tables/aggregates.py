"""For each row, counts and other figures of its group's events in windows before its time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from feedline.columns.column import Array, ColumnType, Int64Array
from feedline.columns.meaning import Meaning
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.combined import with_added
from feedline.tables.events import EventCursor
from feedline.tables.lookback import Lookback, Segment, Where
from feedline.tables.names import check_new_names, checked_prefix
from feedline.tables.paged import as_table
from feedline.tables.pieces import in_threads, shares_of
from feedline.tables.ranges import ColumnRanges
from feedline.tables.spilling import Arrays

STATISTICS = ("sum", "mean", "min", "max")


class Window(NamedTuple):
    """A span of time, or None for all time, and how the names of its columns end."""

    span: Fraction | None
    suffix: str


class Reach(NamedTuple):
    """For some rows, where in one index their groups begin, and their windows begin and end."""

    group_starts: Int64Array
    firsts: Int64Array
    ends: Int64Array


def with_aggregates(
    lookback: Lookback,
    statistics: Mapping[str, str | Iterable[str]] | None,
    windows: object,
    where: Where,
    prefix: str | None,
) -> Table:
    if lookback.time is None:
        raise WrongArgument(
            "with_aggregates needs time=, the column that says which events came first"
        )
    prefix = (
        "".join(f"{name}_" for name in lookback.by) if prefix is None else checked_prefix(prefix)
    )
    wanted = _checked_statistics(lookback.events, {} if statistics is None else statistics)
    spans = _checked_windows(lookback, windows)
    figures = Figures(lookback, wanted, spans)
    check_new_names(lookback.table, (prefix + name for name in figures.reads), "with_aggregates")

    def make() -> Arrays:
        return {
            prefix + n: array for n, array in figures.computed(lookback.segments(where)).items()
        }

    arrays = lookback.made_once(wanted, where, (prefix, wanted, spans), make)
    lineages = lookback.lineages(figures.reads.values(), where)
    written = {
        name: ColumnType(array.dtype, (), Meaning(lineage=lineage))
        for (name, array), lineage in zip(arrays.items(), lineages, strict=True)
    }
    return with_added(lookback.table, as_table(arrays), written)


def _checked_statistics(events: Table, statistics: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(statistics, Mapping):
        raise WrongArgument(
            'statistics must map columns to figures, as in {"click": ["sum", "mean"]}, not '
            f"{statistics!r}"
        )
    for name in events.known(statistics):
        if (kind := events.schema[name]).dtype.kind not in "biuf":
            raise ValueError(
                f'with_aggregates needs numbers or booleans, but "{printable(name)}" is {kind!r}. '
                f'Read true and false with fl.Csv(types={{"{printable(name)}": "bool"}}), or add a '
                "column of numbers with with_columns."
            )
    return {
        name: tuple(dict.fromkeys(one_of("a statistic", s, STATISTICS) for s in _listed(given)))
        for name, given in statistics.items()
    }


def _checked_windows(lookback: Lookback, windows: object) -> list[Window]:
    checked = [
        Window(None, "") if given is None else Window(lookback.span(given, "a window"), f"_{given}")
        for given in _listed(windows)
    ]
    return list(dict.fromkeys(checked))


def _listed(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


class Figures:
    """The columns that `statistics` and `windows` ask for, named without their prefix."""

    def __init__(
        self, lookback: Lookback, statistics: dict[str, tuple[str, ...]], windows: list[Window]
    ) -> None:
        self._lookback, self._statistics, self._windows = lookback, statistics, windows
        # For each new column, the columns of the events that it is made from.
        self.reads: dict[str, list[str]] = {}
        for window in windows:
            self.reads[f"count{window.suffix}"] = []
            for column, own in statistics.items():
                self.reads |= {f"{column}_{figure}{window.suffix}": [column] for figure in own}
        self.reads["since"] = []

    def computed(self, segments: list[Segment]) -> dict[str, Array]:
        rows, counts = self._lookback.table.rows, {f"count{w.suffix}" for w in self._windows}
        arrays = {n: allocate(rows, np.int64 if n in counts else np.float32) for n in self.reads}
        ranges = {
            column: [ColumnRanges(segment, column, own) for segment in segments]
            for column, own in self._statistics.items()
        }

        def fill(share: range) -> None:
            finders = [
                WindowFinder(self._lookback, own, self._windows, len(share)) for own in segments
            ]
            with np.errstate(all="ignore"):  # A mean of nothing is NaN, and a huge sum infinite.
                for piece, times in self._lookback.time_pieces(share):
                    out = {name: array[piece] for name, array in arrays.items()}
                    since, reaches = zip(*(own.find(piece, times) for own in finders), strict=True)
                    out["since"][:] = reduce(np.fmin, since)
                    for window, *own in zip(self._windows, *reaches, strict=True):
                        self._fill_window(out, window.suffix, own, ranges)

        in_threads(fill, shares_of(rows))
        return arrays

    def _fill_window(
        self,
        out: dict[str, Array],
        suffix: str,
        reaches: Sequence[Reach],
        ranges: dict[str, list[ColumnRanges]],
    ) -> None:
        counts = np.subtract(reaches[0].ends, reaches[0].firsts, out=out[f"count{suffix}"])
        for reach in reaches[1:]:
            counts += reach.ends - reach.firsts
        for column, wanted in self._statistics.items():
            parts = list(zip(ranges[column], reaches, strict=True))
            for figure, values in _figures(wanted, counts, parts):
                out[f"{column}_{figure}{suffix}"][:] = values


class WindowFinder:
    """Finds the windows of rows in one segment of the events, for one thread."""

    def __init__(
        self, lookback: Lookback, segment: Segment, windows: list[Window], rows: int
    ) -> None:
        self._segment, self._delay = segment, lookback.delay
        self._ends = EventCursor(segment.index, rows)
        self._firsts = [(window.span, EventCursor(segment.index, rows)) for window in windows]

    def find(self, rows: slice, times: Array) -> tuple[Array, list[Reach]]:
        """The time since each row's last event, and the reach of each window."""
        index, clock, groups = self._segment.index, self._segment.clock, self._segment.groups[rows]
        starts = index.starts.take(groups)
        ends = self._ends.first_at(groups, clock.at(times, self._delay))
        firsts = (
            starts if span is None else cursor.first_at(groups, clock.at(times, self._delay, span))
            for span, cursor in self._firsts
        )
        last = index.ticks.take(ends - 1, mode="clip") if len(index.ticks) else ends
        since = clock.elapsed(times, last).astype(np.float32)
        since[ends == starts] = np.nan
        return since, [Reach(starts, own, ends) for own in firsts]


def _figures(
    wanted: Sequence[str], counts: Int64Array, parts: Sequence[tuple[ColumnRanges, Reach]]
) -> Iterator[tuple[str, Array]]:
    """Each of the `wanted` statistics of one column, over the `parts` of the rows' windows."""
    known: Array = counts
    for ranges, reach in parts:
        if ranges.gaps is not None:
            ranges.gaps.add_to(gaps := np.zeros(len(counts)), *reach)
            known = known - gaps
    if "sum" in wanted or "mean" in wanted:
        totals = np.zeros(len(counts))
        for ranges, reach in parts:
            ranges.sums.add_to(totals, *reach)
    for figure in wanted:
        if figure in ("sum", "mean"):
            yield figure, totals if figure == "sum" else totals / known
            continue
        least = np.full(len(counts), np.inf)
        for ranges, reach in parts:
            table = ranges.minima if figure == "min" else ranges.maxima
            table.reduce_into(least, reach.firsts, reach.ends)
        yield figure, np.where(known == 0, np.nan, least if figure == "min" else -least)
