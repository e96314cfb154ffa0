"""What negatives are drawn from: a column's values, their weights, and who has seen which."""

import decimal
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from feedline._native import sampling as native
from feedline.columns.column import Array, Column, Int64Array, offsets_from, take_column, type_of
from feedline.sampling.positives import Positives
from feedline.tables.keys import GroupNumbers

WEIGHT_BITS = 56


class Population:
    """The distinct ids of a log in rising order, each with a weight, and those each user has."""

    def __init__(
        self, log: Positives, drawn: Array | slice, by: Sequence[str], power: float
    ) -> None:
        """`drawn` chooses the entries of `log` whose ids may be drawn."""
        self._by = by
        values, (distinct,) = _numbered([log.ids[drawn]])
        order = np.argsort(distinct)
        self.ids: Int64Array = distinct[order]
        self._edges = offsets_from(_weights(np.bincount(values)[order], power))
        self.users: list[Column] = []
        groups = ranks = np.empty(0, np.int64)
        if by:
            numbers, self.users = _numbered(log.users)
            groups = log.for_users(numbers.astype(np.int64))[drawn]
            ranks = np.argsort(order)[values]
        user_count = len(self.users[0]) if by else 0
        offsets, seen, free_before = native.list_seen(groups, ranks, user_count, self._edges)
        # NumPy's copies get huge pages, which makes reads at random places quicker.
        self._seen = offsets, seen.copy(), free_before.copy()

    @cached_property
    def _numbers(self) -> GroupNumbers:
        return _numbering(self.users)[0]

    def groups_of(self, batch: Positives) -> Int64Array:
        """For each entry its user's number, or -1 for one who has seen nothing."""
        if not self._by:
            return np.full(len(batch.ids), -1)
        schema = dict(zip(self._by, map(type_of, batch.users), strict=True))
        return batch.for_users(self._numbers.find(batch.users, schema))

    def draw(
        self, batch: Positives, key: int, places: Int64Array, distinct: bool, out: Int64Array
    ) -> int:
        """Fill `out` [entries, count]. Gives the first entry that has too few ids left, or -1."""
        entries = batch.ids, self.groups_of(batch), batch.for_entries(places), batch.within_rows()
        return native.draw_negatives(
            self.ids, self._edges, *self._seen, *entries, key, distinct, out.reshape(-1)
        )

    def left_for(self, group: int, own: int) -> int:
        offsets, seen, _ = self._seen
        ids = self.ids if group < 0 else np.delete(self.ids, seen[slice(*offsets[group:][:2])])
        return int(np.count_nonzero(ids != own))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in self.__dict__.items() if name != "_numbers"}


def _numbering(columns: Sequence[Column]) -> tuple[GroupNumbers, Array]:
    numbers = np.empty(len(columns[0]), np.uint32)
    numbering = GroupNumbers([type_of(keys) for keys in columns], len(numbers))
    numbering.add(columns, numbers)
    return numbering, numbers


def _numbered(columns: Sequence[Column]) -> tuple[Array, list[Column]]:
    """The number of each row of `columns`, and the keys of each number."""
    numbering, numbers = _numbering(columns)
    examples = np.empty(len(numbering), np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, [take_column(keys, examples) for keys in columns]


def _weights(counts: Int64Array, power: float) -> Int64Array:
    """Whole numbers in proportion to `counts ** power`, and at least 1.

    They are worked out in decimals, since the last bit of a real power differs between machines.
    """
    distinct = np.unique(counts).tolist()
    if power == 0 or len(distinct) == 1:
        return np.ones(len(counts), np.int64)
    heaviest, scale = (
        distinct[-1 if power > 0 else 0],
        2 ** (WEIGHT_BITS - len(counts).bit_length()),
    )
    with decimal.localcontext(decimal.Context(30, decimal.ROUND_HALF_EVEN, traps=[])):
        shares = [(decimal.Decimal(n) / heaviest) ** decimal.Decimal(power) for n in distinct]
        weights = [max(1, round(share * scale)) for share in shares]
    return np.array(weights, np.int64)[np.searchsorted(distinct, counts)]
