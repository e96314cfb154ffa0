"""Whether two tables are views or copies of the same rows."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from feedline.columns.column import Int64Array, offsets_from
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.chunked import by_part
from feedline.tables.flattening import below, leaves_of, owner_of
from feedline.tables.kept import kept_with
from feedline.tables.keys import GroupNumbers
from feedline.tables.pieces import pieces_of, slices_of
from feedline.tables.spilling import Arrays, made_once, scratch_for
from feedline.tables.times import ticks
from feedline.tables.views import View

# 2 ** 64 over the golden ratio, which spreads close times over all bits.
SPREAD = np.uint64(0x9E3779B97F4A7C15)
SAMPLED_ROWS = 32
# Far fewer rows than events are a request, which must not cost a pass over the log.
MOST_TIMES_LARGER = 100


def share_rows(first: Table, second: Table, by: Sequence[str], name: str) -> bool:
    """Whether both tables may have some row of the same log, whose times are the column `name`."""
    if owner_of(first, name) is owner_of(second, name):
        return True
    ours, theirs = leaves_of(first, name), leaves_of(second, name)
    pairs = product([first, *ours - theirs], [second, *theirs - ours]) if ours != theirs else ()
    if any(_are_copies(*pair, name) for pair in pairs):
        return True
    for leaf in ours & theirs:
        with scratch_for(leaf):
            in_first = allocate(leaf.rows, bool)
        in_first.fill(False)
        for rows in _rows_in(leaf, first, name):
            in_first[rows] = True
        if any(in_first[rows].any() for rows in _rows_in(leaf, second, name)):
            return True
    smaller, larger = sorted((first, second), key=lambda table: table.rows)
    keys = [key for key in by if key != name]
    return ours != theirs and _is_copied_part(smaller, larger, [*keys, name])


def _is_copied_part(part: Table, whole: Table, names: Sequence[str]) -> bool:
    """A part that was saved or encoded has only keys and times of the whole. A sample tells.

    Coarse times may all match by chance, but then so do the sample's keys at each other's times.
    """
    schema = {name: whole.schema[name] for name in names}
    alike = all(part.schema[name] == kind for name, kind in schema.items())
    if not alike or part.rows < max(SAMPLED_ROWS, whole.rows / MOST_TIMES_LARGER):
        return False
    rows = np.arange(SAMPLED_ROWS) * part.rows // SAMPLED_ROWS
    sample = part.take(np.tile(rows, 2), names)
    *keys, times = (sample[name] for name in names)
    if (times == times[0]).all():
        return False
    times = np.r_[times[:SAMPLED_ROWS], np.roll(times[:SAMPLED_ROWS], SAMPLED_ROWS // 2)]

    def make() -> Arrays:
        numbers = GroupNumbers(list(schema.values()), len(times))
        numbers.add([*keys, times], sought := np.empty(len(times), np.uint32))
        found = np.zeros(len(numbers) + 1, bool)
        for _, columns in pieces_of(whole, names, "events="):
            found[numbers.find(columns, schema)] = True
        return {"found": found[sought].reshape(2, -1)}

    true, swapped = made_once("part", [(whole, names), (part, names)], None, make)["found"]
    return bool(true.all() and swapped.mean() <= 0.5)


def _are_copies(first: Table, second: Table, name: str) -> bool:
    """A log that was opened again, encoded or sorted has the same times, in whatever order."""
    kind = first.schema[name]
    if kind.shape or (first.rows, kind) != (second.rows, second.schema[name]):
        return False
    return first.rows > 0 and times_digest(first, name) == times_digest(second, name)


def times_digest(table: Table, name: str) -> int:
    """A sum of the times' hashes, which does not depend on their order."""

    def make() -> Arrays:
        total = np.zeros(1, np.uint64)
        for _, (times,) in pieces_of(table, [name], "time="):
            mixed = ticks(times).view(np.uint64) * SPREAD
            total += ((mixed ^ mixed >> 32) * SPREAD).sum()
        return {"sum": total}

    def load() -> int:
        return int(made_once("times", [(table, [name])], None, make)["sum"][0])

    return kept_with(owner_of(table, name), ("times", name), load)


def _rows_in(leaf: Table, table: Table, name: str) -> Iterator[Int64Array]:
    """The rows of `leaf` that `table` shows."""
    for piece in slices_of(range(table.rows)):
        waiting = [(table, np.arange(piece.start, piece.stop))]
        while waiting:
            step, rows = waiting.pop()
            if (step := owner_of(step, name)) is leaf:
                yield rows
            elif isinstance(step, View):
                waiting.append((step.parent, step.locate(rows)))
            elif parts := step.segments or below(step):
                shares = by_part(offsets_from([part.rows for part in parts]), rows)
                waiting += [(parts[number], own) for number, own, _ in shares]
