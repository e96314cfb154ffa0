"""The times of a table's rows, checked and in the form that the kernels take."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from feedline._native import views as native
from feedline.columns.column import Array, Column, Int64Array
from feedline.runtime.errors import printable
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.names import as_argument
from feedline.tables.pieces import pieces_of

SIGN = np.int64(-(2**63))
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
TIME_NAMES = ("time", "timestamp")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def check_times(table: Table, name: str, purpose: str) -> None:
    table.known([name])
    if table.schema[name].text:
        raise ValueError(
            f'{purpose} needs numbers or a datetime64, but "{name}" is text. Read it as a time '
            f'with fl.Csv(times={{"{name}": "iso"}}), or convert it and put it back with '
            "with_columns."
        )


def time_pieces(
    table: Table, name: str, purpose: str, within: range | None = None
) -> Iterator[tuple[slice, Array]]:
    """`pieces_of` a column of numbers or times, of which none is missing."""
    check_times(table, name, purpose)
    for rows, (times,) in pieces_of(table, [name], purpose, within):
        if times.dtype.kind in "fMm" and (missing := np.isnan(times)).any():
            found = "NaN" if times.dtype.kind == "f" else "NaT"
            raise ValueError(
                f'row {rows.start + missing.argmax()} of "{name}" is {found}, so {purpose} cannot '
                "tell where it belongs. Leave such rows out with filter, or fill them."
            )
        yield rows, times


def ticks(times: Array) -> Int64Array:
    """Whole numbers that compare as `times` do."""
    if times.dtype.kind == "f":
        bits = times.astype(np.float64).view(np.int64)
        return np.where(bits < 0, -(bits ^ SIGN), bits)
    if times.dtype == np.uint64:
        return times.view(np.int64) ^ SIGN
    return np.ascontiguousarray(
        times.view(np.int64) if times.dtype.kind in "Mm" else times, np.int64
    )


def times_of(table: Table, name: str, purpose: str) -> Int64Array:
    """The `ticks` of a whole column."""
    whole = allocate(table.rows, np.int64)
    for rows, times in time_pieces(table, name, purpose):
        whole[rows] = ticks(times)
    return whole


def never_falls(table: Table, name: str, purpose: str) -> bool:
    """Whether the data's order is that of these times."""
    last = None
    for _, times in time_pieces(table, name, purpose):
        if (times[1:] < times[:-1]).any() or (last is not None and times[0] < last):
            return False
        last = times[-1]
    return True


def check_data_order(table: Table, by: Sequence[str], groups: Array, purpose: str) -> None:
    """Refuse to go by the data's order if the table has times, and all of them contradict it."""
    falls = {name: _first_fall(table, name, groups) for name in time_columns(table)}
    if falls and min(falls.values()) >= 0:
        name, row = next(iter(falls.items()))
        first = "Read it as a time, and pass" if table.schema[name].text else "Pass"
        raise ValueError(
            f'without time=, {purpose} goes by the order of the rows, but "{printable(name)}" runs '
            f"backwards within a group of {as_argument(by)} at row {row}. {first} "
            f'time="{printable(name)}", or time=False if the order of the rows is the right one.'
        )


def order_columns(table: Table, time: str | bool | None, purpose: str) -> list[str]:
    """The columns that a call reads to put events in order, or to check their order."""
    if not isinstance(time, str):
        return list(time_columns(table)) if time is None else []
    check_times(table, time, purpose)
    return [time]


def time_columns(table: Table) -> Iterator[str]:
    for name, kind in table.schema.items():
        is_time = kind.dtype.kind == "M" or name.lower() in TIME_NAMES
        if not is_time or kind.shape or kind.meaning.joined or kind.meaning.ids or not table.rows:
            continue
        # Of all spellings, only ISO's sorts as its times do.
        if not kind.text or ISO_DATE.match(str(next(table.read(0, 1, [name]))[name][0])):
            yield name


def _first_fall(table: Table, name: str, groups: Array) -> int:
    """The first row whose time lies before an earlier row's of its group, or -1."""
    if table.schema[name].text:
        import pyarrow.compute as pc

        texts = table.column(name)
        ranks = np.where(pc.binary_length(texts), pc.rank(texts, tiebreaker="dense"), np.nan)
        pieces: Iterable[tuple[slice, list[Column]]] = [(slice(None), [ranks])]
    else:
        pieces = pieces_of(table, [name], "time=")
    # Rows without a time make a group of their own, in which all times are equal.
    own, marks = allocate(table.rows, groups.dtype), allocate(table.rows, np.int64)
    timeless = groups.max() + 1
    for rows, (times,) in pieces:
        own[rows], marks[rows] = groups[rows], ticks(times)
        if times.dtype.kind in "fMm" and (gaps := np.isnan(times)).any():
            own[rows][gaps], marks[rows][gaps] = timeless, 0
    return native.first_fall(own, marks)
