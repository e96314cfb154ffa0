"""Work on all rows of a table in pieces that fit a processor's cache, and on all cores."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from feedline.columns.chunks import chunk_rows
from feedline.columns.column import Column, Int64Array, blank_column
from feedline.runtime.threads import map_in_order, thread_count
from feedline.tables.base import Table

PIECE_ROWS = 1 << 15
# Fewer rows than this are not worth a thread.
THREAD_ROWS = 1 << 17

Share = TypeVar("Share")
Result = TypeVar("Result")


def pieces_of(
    table: Table, names: Sequence[str], purpose: str, rows: range | None = None
) -> Iterator[tuple[slice, list[Column]]]:
    """The columns `names`, of one value a row, in pieces, each with its rows."""
    start, stop = (0, table.rows) if rows is None else (rows.start, rows.stop)
    for name in names if not table.rows else ():
        table.single(blank_column(table.schema[name]), name, purpose)
    for chunk in table.read(start, stop, names):
        columns = [table.single(chunk[name], name, purpose) for name in names]
        for first in range(0, chunk_rows(chunk), PIECE_ROWS):
            piece = [column[first : first + PIECE_ROWS] for column in columns]
            yield slice(start, start := start + len(piece[0])), piece


def slices_of(rows: range) -> Iterator[slice]:
    return (slice(first, min(first + PIECE_ROWS, rows.stop)) for first in rows[::PIECE_ROWS])


def shares_of(rows: int, *, least: int = 0) -> list[range]:
    """The numbers below `rows` as one range a thread, of at least `least` where there are two."""
    most = rows // max(least, THREAD_ROWS)
    count = min(most, thread_count(None)) if most > 1 else 1
    return [range(*ends) for ends in pairwise(rows * share // count for share in range(count + 1))]


def group_shares(starts: Int64Array) -> list[Int64Array]:
    """The `starts` of whole groups for each thread, so that all get about as many rows."""
    cuts = starts.searchsorted([share.start for share in shares_of(int(starts[-1]))]).tolist()
    return [starts[first : end + 1] for first, end in pairwise([*cuts, len(starts)])]


def in_threads(work: Callable[[Share], Result], shares: Sequence[Share]) -> list[Result]:
    return list(map_in_order(work, shares, len(shares)))
