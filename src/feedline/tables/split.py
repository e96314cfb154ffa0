"""Splits of a table into parts of given shares."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from feedline._native import order as native
from feedline._native import views as native_views
from feedline.columns.column import Array, Int64Array, offsets_from
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import WrongArgument
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.bits import packed_parts
from feedline.tables.events import ALL_ENTER
from feedline.tables.keys import groups_of, of_groups
from feedline.tables.leaks import check_split
from feedline.tables.names import column_names
from feedline.tables.pieces import slices_of
from feedline.tables.spilling import scratch_for
from feedline.tables.views import Filtered, Listed, Sliced, SplitPart, View
from feedline.tables.writes import by_write

# Keeps a split unrelated to a loader's shuffle with the same seed.
SPLIT_STREAM = int.from_bytes(b"split")
APPEND_STREAM = int.from_bytes(b"append")


def split(
    table: Table, fractions: Sequence[float], seed: int | None, by: str | Sequence[str] | None
) -> list[Table]:
    """A seeded split deals out each write to a store by itself, so an append moves no row."""
    shares = _running_shares(fractions)
    names = () if by is None else column_names(table, by, "by=")
    order, unmixed = _unmixed(table) if seed is not None else (None, table)
    if names:
        with scratch_for(table):
            part_of = _as_in_table(_parts_by(unmixed, shares, seed, names), order)
        check_split(table, "split", lambda: part_of, lambda made: set(names) <= set(made.by))
        return [Filtered(table, bits) for bits in packed_parts(part_of, len(shares)).values()]
    parts = _dealt(unmixed, shares, seed)
    part_of_rows = _part_of_runs if seed is None else _part_of_rows
    check_split(table, "split", lambda: _as_in_table(part_of_rows(parts, table.rows), order))
    return list(parts)


def _unmixed(table: Table) -> tuple[Int64Array | None, Table]:
    """The order in which the rows of each write stand together, and the rows in that order."""
    if not table.mixed_writes:
        return None, table
    order, starts = by_write(table.mixed_writes())
    unmixed = Listed(table, order)
    unmixed.schema = table.schema
    unmixed.appended_at = tuple(starts.tolist())
    return order, unmixed


def _as_in_table(part_of: Array, order: Int64Array | None) -> Array:
    """The parts of the unmixed rows, in the order that the table has them."""
    if order is not None:
        part_of[order] = part_of.copy()
    return part_of


def _dealt(table: Table, shares: list[float], seed: int | None) -> list[View]:
    writes, keys = _writes_and_keys(table, seed)
    bounds = _bounds(shares, np.diff(writes).tolist())
    if keys is None:
        return [Sliced(table, range(*ends)) for ends in pairwise(bounds[0].tolist())]
    sizes = np.diff(bounds)
    return [SplitPart(table, sizes, part, keys) for part in range(len(shares))]


def _parts_by(table: Table, shares: list[float], seed: int | None, by: Sequence[str]) -> Array:
    return _parts_of_groups(groups_of(table, by, "split"), shares, *_writes_and_keys(table, seed))


def _running_shares(fractions: Sequence[float]) -> list[float]:
    """The share of the rows that lie in each part or before it."""
    shares = np.asarray(fractions)
    if not (
        shares.ndim == 1
        and shares.dtype.kind in "iuf"
        and (shares >= 0).all()
        and math.isclose(shares.sum(), 1, abs_tol=1e-6)
    ):
        raise WrongArgument(
            f"fractions must be numbers of at least 0 that add up to 1, such as [0.9, 0.1], "
            f"not {fractions!r}"
        )
    sums = list(accumulate(shares.tolist()))
    return [share / sums[-1] for share in sums]


def _writes_and_keys(table: Table, seed: int | None) -> tuple[list[int], list[int] | None]:
    """The rows between which the writes lie, and the key that shuffles each."""
    if seed is None:
        return [0, table.rows], None
    first = native.derive(checked_seed(seed), SPLIT_STREAM)
    later = native.derive(checked_seed(seed), APPEND_STREAM)
    keys = [native.derive(later, write + 1) for write in range(len(table.appended_at))]
    return [0, *table.appended_at, table.rows], [first, *keys]


def _bounds(shares: list[float], counts: Iterable[int]) -> Int64Array:
    """[writes, parts + 1]: where the parts begin and end among the `counts` rows of each write.

    Each write makes up for the rounding of those before, so that small ones are shared out too.
    """
    dealt, total, bounds = np.zeros(len(shares), np.int64), 0, []
    for count in counts:
        total += count
        due = np.array([round(total * share) for share in shares]) - dealt
        ends = np.maximum.accumulate(due.clip(0, count))
        dealt += ends
        bounds.append([0, *ends])
    return np.array(bounds, np.int64)


def _parts_of_groups(
    groups: Array, shares: list[float], writes: list[int], keys: list[int] | None
) -> Array:
    """Line up the groups that each write brought, and give each to the part of its middle."""
    sizes, known, counts = [], 0, np.zeros(int(groups.max(initial=0)) + 1, np.int64)
    for start, stop in pairwise(writes):
        native_views.count_groups(groups[start:stop], ALL_ENTER, counts)
        end = max(known, int(groups[start:stop].max()) + 1) if start < stop else known
        sizes.append(counts[known:end].copy())
        known = end
    parts = []
    for write, bounds in enumerate(_bounds(shares, (int(new.sum()) for new in sizes))):
        line = np.arange(len(sizes[write]), dtype=np.int64)
        if keys is not None:
            native.permute(line, len(line), keys[write])
        edges = offsets_from(sizes[write][line])
        parts.append(np.empty(len(line), np.min_scalar_type(len(shares))))
        parts[-1][line] = np.searchsorted(2 * bounds, edges[:-1] + edges[1:], side="right") - 1
    return of_groups(np.concatenate(parts), groups)


def _part_of_runs(parts: Sequence[View], rows: int) -> Array:
    part_of = allocate(rows, np.min_scalar_type(len(parts)))
    for number, (start, stop) in enumerate(pairwise(offsets_from([part.rows for part in parts]))):
        part_of[start:stop] = number
    return part_of


def _part_of_rows(parts: Sequence[View], rows: int) -> Array:
    part_of = allocate(rows, np.min_scalar_type(len(parts)))
    for number, part in enumerate(parts):
        for at in slices_of(range(part.rows)):
            part_of[part.locate(np.arange(at.start, at.stop))] = number
    return part_of
