"""How often each value occurs, in bounded memory."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import survey as native
from feedline.columns.column import Array, Column, Int64Array, join_columns, take_column
from feedline.survey.keys import Keys, value_keys

# A text is counted whole, but only its start is kept.
MOST_LETTERS = 100
# A value that a sample has less often may be as rare as any other.
LEAST_SAMPLED = 20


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
        least = 1 if self.exact else LEAST_SAMPLED
        if len(self.counts) > count:
            least = max(least, np.partition(self.counts, -count)[-count])
        places = np.flatnonzero(self.counts >= least)
        return places[np.argsort(-self.counts[places], kind="stable")[:count]]

    def percent(self, counts: Int64Array) -> Array:
        """Some sums of `self.counts` as percentages of the entries that are no gaps."""
        return 100 * counts / max(self.counts.sum(), 1)


class _Seen(NamedTuple):
    """Values as they first came, with their keys and the numbers of their fields."""

    values: Column
    keys: Keys
    fields: Array


class ValueCounter:
    """Counts the values of `fields` fields. Entry i of what is added belongs to field i % fields.

    The kernel counts keys alone, so the value behind each key is kept here.
    """

    def __init__(self, fields: int = 1) -> None:
        self.fields = fields
        self.entries = 0
        self._tallies = native.Tallies(fields)
        self._seen: list[_Seen] = []
        self._kept = 0

    def add(self, values: Column, times: int = 1) -> None:
        """Count text or a flat array `times` times."""
        keys = value_keys(values)
        firsts = self._tallies.add(keys, times)
        self.entries += times * len(keys)
        if len(firsts) or not self._seen:
            fields = (firsts % self.fields).astype(np.uint8)
            self._seen.append(_Seen(_shortened(take_column(values, firsts)), keys[firsts], fields))
            self._kept += len(firsts) + 100  # a part takes memory too
        if self._kept > 2 * native.MOST_EXACT * self.fields:
            self._seen = self._still_counted()
            self._kept = sum(len(seen.keys) for seen in self._seen)

    def frequencies(self) -> list[Frequencies]:
        """The result for each field. Call it before `strike`."""
        found, tallies = [], self._tallies
        for field, (values, keys, _) in enumerate(self._still_counted()):
            gaps, counts = tallies.gaps(field), tallies.counts(field, keys)
            figures = self.entries // self.fields - gaps, gaps, tallies.distinct(field)
            found.append(Frequencies(values, keys, counts, *figures, tallies.exact(field)))
        return found

    def strike(self, values: Column) -> None:
        """Mark these values as found elsewhere. Nothing may be added afterwards."""
        self._tallies.strike(value_keys(values))

    def unstruck(self, field: int, keys: Keys) -> Int64Array:
        """The counts of these keys, with 0 for those that were struck."""
        return self._tallies.counts(field, keys)

    def _still_counted(self) -> list[_Seen]:
        """Each field's values, without those that its sample has dropped."""
        values, keys, fields = (
            join_columns(list(parts)) for parts in zip(*self._seen, strict=True)
        )
        order = np.argsort(fields, kind="stable")
        starts = np.searchsorted(fields[order], np.arange(self.fields + 1, dtype=np.uint8))
        kept = []
        for field, (start, stop) in enumerate(pairwise(starts)):
            own = order[start:stop]
            if not self._tallies.exact(field):  # a dropped value may have come again
                own = own[self._tallies.counts(field, keys[own]) > 0]
                own = own[np.sort(np.unique(keys[own], return_index=True)[1])]
            kept.append(_Seen(take_column(values, own), keys[own], fields[own]))
        return kept


def _shortened(values: Column) -> Column:
    if not isinstance(values, pa.Array):
        return values
    import pyarrow.compute as pc

    return pc.utf8_slice_codeunits(values, 0, MOST_LETTERS + 1)
