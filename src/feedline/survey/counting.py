"""How often each value occurs, in bounded memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import survey as native
from feedline.columns.column import Array, Column, Int64Array, join_columns, take_column
from feedline.runtime.threads import map_in_order
from feedline.survey.keys import Keys, value_keys

# A text is counted whole, but only its start is kept.
MOST_LETTERS = 100
# A value that a sample has less often may be as rare as any other.
LEAST_SAMPLED = 20
# Small arrays take more memory than their values, so they are joined now and then.
MOST_PARTS = 500


class Frequencies(NamedTuple):
    """One field's distinct `values` with their `keys` and `counts`, in the order first seen.

    `entries` is the number of its entries that are no gaps. Unless `exact`, the counts are those of
    a uniform sample of them, and `distinct` is an estimate.
    """

    values: Column
    keys: Keys
    counts: Int64Array
    entries: int
    gaps: int
    distinct: int
    exact: bool

    def most_frequent(self, count: int) -> Int64Array:
        """The places of at most `count` values, by falling count. Of equals, the first seen win."""
        # The first values are mostly the frequent ones, and rule out nearly all the others.
        bound = np.sort(self.counts[: 100 * count])[-count:][:1]
        least = bound.max(initial=1 if self.exact else LEAST_SAMPLED)
        places = np.flatnonzero(self.counts >= least)
        return places[np.argsort(-self.counts[places], kind="stable")[:count]]

    def percent(self, counts: Int64Array) -> Array:
        """Some sums of `self.counts` as percentages of the entries that are no gaps."""
        return 100 * counts / max(self.counts.sum(), 1)


class ValueCounter:
    """Counts the values of `fields` fields. An added entry i belongs to field i % fields."""

    def __init__(self, fields: int = 1) -> None:
        self.entries = 0
        self._tallies = native.Tallies(fields)
        self._seen = [_SeenValues(self._tallies, field) for field in range(fields)]

    def add(self, values: Column, times: int = 1, threads: int = 1) -> None:
        """Count text or a flat array `times` times."""
        fields = len(self._seen)
        keys = value_keys(values, fields).reshape(fields, -1)

        def count(field: int) -> None:
            rows = self._tallies.add(field, keys[field], times)
            if len(rows) or not self.entries:
                new = take_column(values, rows * fields + field)
                self._seen[field].add(_shortened(new), keys[field][rows])

        list(map_in_order(count, range(fields), min(threads, fields)))
        self.entries += times * keys.size

    def frequencies(self) -> list[Frequencies]:
        """The result for each field. Call it before `strike`."""
        found, tallies = [], self._tallies
        for field, seen in enumerate(self._seen):
            (values, keys), gaps = seen.joined(), tallies.gaps(field)
            counts, entries = tallies.counts(field, keys), self.entries // len(self._seen) - gaps
            distinct, exact = tallies.distinct(field), tallies.exact(field)
            found.append(Frequencies(values, keys, counts, entries, gaps, distinct, exact))
        return found

    def strike(self, values: Column) -> None:
        """Mark these values as found elsewhere. Nothing may be added afterwards."""
        self._tallies.strike(value_keys(values, len(self._seen)))

    def unstruck(self, field: int, keys: Keys) -> Int64Array:
        """The counts of these keys, with 0 for those that were struck."""
        return self._tallies.counts(field, keys)


class _SeenValues:
    """The value behind each key of one field, since the kernel counts keys alone."""

    def __init__(self, tallies: native.Tallies, field: int) -> None:
        self._tallies, self._field = tallies, field
        self._parts: list[tuple[Column, Keys]] = []
        self._count = 0

    def add(self, values: Column, keys: Keys) -> None:
        self._parts.append((values, keys))
        self._count += len(keys)
        if self._count > 2 * native.MOST_EXACT or len(self._parts) > MOST_PARTS:
            self.joined()

    def joined(self) -> tuple[Column, Keys]:
        """The values and their keys, without those that the sample has dropped."""
        values, keys = (join_columns(list(parts)) for parts in zip(*self._parts, strict=True))
        if not self._tallies.exact(self._field):
            firsts = np.sort(np.unique(keys, return_index=True)[1])  # a dropped one may come again
            kept = firsts[self._tallies.counts(self._field, keys[firsts]) > 0]
            values, keys = take_column(values, kept), keys[kept]
        self._parts, self._count = [(values, keys)], len(keys)
        return values, keys


def _shortened(values: Column) -> Column:
    if not isinstance(values, pa.Array):
        return values
    import pyarrow.compute as pc

    return pc.utf8_slice_codeunits(values, 0, MOST_LETTERS + 1)
