"""What negatives are drawn from: a column's values, their weights, and who has seen which."""

import decimal
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from feedline._native import sampling as native
from feedline._native import views as native_views
from feedline.columns.chunks import chunk_rows, slice_chunk
from feedline.columns.column import (
    Array,
    Column,
    ColumnType,
    Int64Array,
    Ragged,
    blank_column,
    join_columns,
    offsets_from,
    take_column,
    text_bytes,
    type_of,
)
from feedline.runtime.scratch import allocate
from feedline.sampling.positives import Positives
from feedline.tables.base import Table
from feedline.tables.events import ALL_ENTER
from feedline.tables.gather import bytes_text
from feedline.tables.keys import WHOLE, GroupNumbers, KeyNumbers, first_rows, reserved_ids
from feedline.tables.pieces import slices_of
from feedline.tables.spilling import Arrays, made_once

WEIGHT_BITS = 56


class Population:
    """The distinct ids of a log in rising order, each with a weight, and those each user has."""

    def __init__(self, log: Table, name: str, by: Sequence[str], power: float) -> None:
        self._by, self._power = by, power
        self._user_types = [replace(log.schema[key], shape=()) for key in by]
        make = partial(_count_and_list, log, name, by, power)
        self._arrays = made_once("negatives", [(log, [name, *by])], power, make)

    @property
    def ids(self) -> Int64Array:
        return self._arrays["ids"]

    def log_q(self, ids: Int64Array) -> Array:
        """The logarithm of each id's chance. One that the log lacks counts as seen once."""
        numbers, table = self._chances
        return table[numbers.find(ids.reshape(-1), "", WHOLE)[0]].reshape(ids.shape)

    @cached_property
    def _chances(self) -> tuple[KeyNumbers, Array]:
        """The number of each id, and the `log_q` of each number, with that of -1 at the end."""
        numbers = KeyNumbers(WHOLE, len(self.ids))
        numbers.add(self.ids, np.empty(len(self.ids), np.uint32))
        weights = self._power * np.log(np.append(self._arrays["counts"], 1))
        return numbers, (weights - np.logaddexp.reduce(weights[:-1])).astype(np.float32)

    @cached_property
    def users(self) -> list[Column]:
        """For each key column, its value for each user."""
        arrays = self._arrays
        return [
            bytes_text(Ragged(arrays[f"key {key}"], arrays[f"ends {key}"]))
            if kind.text
            else arrays[f"key {key}"]
            for key, kind in zip(self._by, self._user_types, strict=True)
        ]

    @cached_property
    def _numbers(self) -> GroupNumbers:
        numbers = GroupNumbers(self._user_types, len(self.users[0]))
        numbers.add(self.users, np.empty(len(self.users[0]), np.uint32))
        return numbers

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
        arrays = self._arrays
        seen = arrays["offsets"], arrays["seen"], arrays["free_before"]
        return native.draw_negatives(
            self.ids, arrays["edges"], *seen, *entries, key, distinct, out.reshape(-1)
        )

    def left_for(self, group: int, own: int) -> int:
        offsets, seen = self._arrays["offsets"], self._arrays["seen"]
        ids = self.ids if group < 0 else np.delete(self.ids, seen[slice(*offsets[group:][:2])])
        return int(np.count_nonzero(ids != own))

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in self.__dict__.items()
            if name not in ("users", "_numbers", "_chances")
        }


class KeyCounter:
    """Counts the keys of pieces of columns, and keeps one example of each."""

    def __init__(self, kinds: Sequence[ColumnType], rows: int) -> None:
        self.numbers = GroupNumbers(kinds, rows)
        self._counts = np.zeros(0, np.int64)
        self._examples = [[blank_column(kind)] for kind in kinds]

    def add(self, columns: Sequence[Column]) -> Array:
        """The number of each row of `columns`."""
        known, numbers = len(self.numbers), np.empty(len(columns[0]), np.uint32)
        self.numbers.add(columns, numbers)
        if len(self.numbers) > known:
            new = np.flatnonzero(numbers >= known)
            firsts = new[first_rows(numbers[new] - np.uint32(known))]
            for examples, keys in zip(self._examples, columns, strict=True):
                examples.append(take_column(keys, firsts))
        if len(self.numbers) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(self.numbers)))
        return numbers

    def count(self, numbers: Array) -> None:
        native_views.count_groups(numbers, ALL_ENTER, self._counts)

    def result(self) -> tuple[list[Column], Int64Array]:
        """The keys, by their numbers, and how often each was counted."""
        return list(map(join_columns, self._examples)), self._counts[: len(self.numbers)]


def _entries(log: Table, name: str, by: Sequence[str]) -> Iterator[tuple[Positives, Array | slice]]:
    """The log's entries in pieces, each with those of them that may be drawn."""
    start = 0
    for chunk in log.chunks([name, *by]):
        for rows in slices_of(range(chunk_rows(chunk))):
            numbers = np.arange(start + rows.start, start + rows.stop)
            piece = Positives(slice_chunk(chunk, rows.start, rows.stop), name, by, numbers)
            reserved = reserved_ids(piece.ids, log.schema[name])
            yield piece, slice(None) if reserved is None else ~reserved
        start += chunk_rows(chunk)


def _count_and_list(log: Table, name: str, by: Sequence[str], power: float) -> Arrays:
    """One pass counts the ids and each user's entries, and a second puts them into lists."""
    schema = {key: replace(log.schema[key], shape=()) for key in by}
    values, users = (
        KeyCounter([WHOLE], log.rows),
        KeyCounter(list(schema.values()) or [WHOLE], log.rows),
    )
    for piece, drawn in _entries(log, name, by):
        values.count(values.add([piece.ids[drawn]]))
        if by:
            piece.refuse_missing_users(schema)
            users.count(piece.for_users(users.add(piece.users))[drawn])
    ((ids,), counts), (keys, sizes) = values.result(), users.result()
    if not len(ids):
        raise ValueError(f'the log has no values of "{name}" to draw negatives from')
    order, offsets = np.argsort(ids), offsets_from(sizes)
    ranks, cursors, seen = (
        np.empty_like(order),
        offsets.copy(),
        allocate(int(offsets[-1]), np.uint32),
    )
    ranks[order] = np.arange(len(order))
    for piece, drawn in _entries(log, name, by) if by else ():
        groups = piece.for_users(users.numbers.find(piece.users, schema))[drawn]
        own = ranks[values.numbers.find([piece.ids[drawn]], {name: WHOLE})]
        native.place_seen(groups, own, cursors, seen)
    native.sort_seen(offsets, seen)
    if seen.flags.owndata and offsets[-1] < 0.9 * len(seen):  # This frees the room of repeats.
        seen.resize(offsets[-1], refcheck=False)
    seen = seen[: offsets[-1]]
    edges = offsets_from(_weights(counts[order], power))
    free_before = allocate(len(seen) if edges[-1] > len(ids) else 0, np.int64)
    if len(free_before):
        native.weigh_seen(offsets, seen, edges, free_before)
    arrays = {"ids": ids[order], "counts": counts[order], "edges": edges, "offsets": offsets}
    for key, column in zip(by, keys, strict=False):
        if schema[key].text:
            column, arrays[f"ends {key}"] = text_bytes(column)
        arrays[f"key {key}"] = column
    return arrays | {"seen": seen, "free_before": free_before}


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
