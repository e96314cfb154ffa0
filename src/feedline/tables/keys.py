"""The one way to number the keys of a table's rows, and to look keys up."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from feedline._native import views as native
from feedline.columns.casting import cast_values
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Column, ColumnType, Int64Array, text_bytes
from feedline.columns.ids import FIRST_ID
from feedline.columns.meaning import merged_meaning
from feedline.runtime.scratch import allocate
from feedline.tables.base import Table
from feedline.tables.pieces import in_threads, pieces_of, shares_of, slices_of

# The kernels keep the number of a group in 32 bits.
MOST_GROUPS = 4_000_000_000
# Whole keys below this may be looked up in a plain array, of 4 bytes each.
MOST_SMALL_KEYS = 1 << 25
RESERVED_FOR = ("padding", "missing values", "unknown values")
WHOLE = ColumnType(np.dtype(np.int64), ())


class KeyNumbers:
    """Numbers the keys of one column from 0, in order of first appearance, and looks keys up."""

    def __init__(self, kind: ColumnType, rows: int) -> None:
        self._dtype = kind.dtype
        self._texts = native.TextKeys()
        self._wholes = native.WholeKeys(min(max(1 << 20, 2 * rows), MOST_SMALL_KEYS))

    def __len__(self) -> int:
        return self._texts.count + self._wholes.count

    def add(self, keys: Column, numbers: Array) -> None:
        """Write the numbers of `keys`, of which none is missing, into `numbers`."""
        if isinstance(keys, pa.Array):
            self._texts.add(*text_bytes(keys), numbers)
        else:
            self._wholes.add(_bits(keys), numbers)

    def find(self, keys: Column, name: str, kind: ColumnType) -> tuple[Int64Array, int]:
        """The number of each of `keys`, or -1, and how many are absent or missing.

        The keys come from the column `name` of the type `kind`.
        """
        if isinstance(keys, pa.Array):
            return self._texts.find(*text_bytes(keys))
        own, changed = self._in_own_dtype(keys, name)
        numbers, absent = self._wholes.find(_bits(own))
        for unfit in (changed, reserved_ids(keys, kind)):
            if unfit is not None and unfit.any():
                numbers[unfit] = -1
                absent = int(np.count_nonzero(numbers < 0))
        return numbers, absent

    def _in_own_dtype(self, keys: Array, name: str) -> tuple[Array, Array | None]:
        """`keys` as the numbered keys are held, and which of them that changed, if any can."""
        signed = {keys.dtype.kind, self._dtype.kind} <= {"b", "i"}
        if keys.dtype == self._dtype or signed:
            return keys, None
        if keys.dtype.kind == "f" and (fractions := keys[keys > np.floor(keys)]).size:
            raise ValueError(
                f'"{name}" has {fractions[0]} as {keys.dtype}, but is looked up among keys of '
                f"{self._dtype}, which cannot be compared exactly. Name another column, or round "
                "this one and put it back with with_columns."
            )
        with np.errstate(all="ignore"):
            own = cast_values(keys, self._dtype)
            changed = own.astype(keys.dtype) != keys
        return own, changed if keys.dtype.kind in "Mm" else changed | ((own < 0) != (keys < 0))


def _bits(keys: Array) -> Int64Array:
    """Whole numbers that are equal where `keys` are."""
    if keys.dtype.kind == "f":
        reals = keys.astype(np.float64) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        keys = np.where(np.isnan(reals), np.nan, reals).view(np.int64)
    return np.ascontiguousarray(keys, np.int64)


def reserved_ids(keys: Array, kind: ColumnType) -> Array | None:
    """Which of flat `keys` a Vocabulary keeps for padding, missing and unknown, if it made them."""
    ids = kind.meaning.ids
    if ids is None or not ids.reserved:
        return None
    if not ids.shared:
        return keys < FIRST_ID
    starts = np.cumsum([0, *(size for _, size in ids.fields[:-1])])
    return np.isin(keys, starts[:, None] + np.arange(FIRST_ID))


def missing_keys(keys: Column, kind: ColumnType) -> Array:
    """Which of flat `keys`, from a column of the type `kind`, stand for no key at all."""
    if isinstance(keys, pa.Array):
        return text_bytes(keys).lengths == 0
    if (reserved := reserved_ids(keys, kind)) is not None:
        return reserved
    return np.isnan(keys) if keys.dtype.kind in "fMm" else np.zeros(len(keys), bool)


def missing_key_error(key: object, row: int, name: str, purpose: str) -> ValueError:
    """The error for a missing `key` where rows are grouped."""
    merges = f"and {purpose} would take all such rows for one group"
    if isinstance(key, np.integer):
        kept_for = RESERVED_FOR[key] if key < FIRST_ID else "values without an id"
        return ValueError(
            f'row {row} of "{name}" is {key}, the id that a Vocabulary keeps for {kept_for}, '
            f'{merges}. Keep the raw column, as with Vocabulary("{name}", into="{name}_id"), and '
            "group by the raw one."
        )
    found = "NaN" if isinstance(key, np.floating) else str(key) or "empty text"
    return ValueError(
        f'row {row} of "{name}" is {found}, {merges}. Leave them out with filter, or give them '
        "keys."
    )


def check_keys(
    table: Table, names: Sequence[str], columns: Sequence[Column], first_row: int, purpose: str
) -> None:
    """Raise if a key is missing in this piece of the table's columns `names`."""
    for name, keys in zip(names, columns, strict=True):
        if (missing := missing_keys(keys, table.schema[name])).any():
            at = int(missing.argmax())
            raise missing_key_error(keys[at], first_row + at, name, purpose)


def check_comparable(name: str, ours: ColumnType, other_name: str, theirs: ColumnType) -> None:
    """Raise unless equal values of our column and the other data's stand for the same thing."""
    families = {kind.dtype.kind if kind.dtype.kind in "UMm" else "" for kind in (ours, theirs)}
    if len(families) > 1:
        raise ValueError(
            f'"{name}" is {ours!r}, but the other data\'s "{other_name}" is {theirs!r}, so they '
            "cannot be compared. Read both with one type, or encode both with one vocabulary."
        )
    merged_meaning(name, ours.meaning, theirs.meaning)


class GroupNumbers:
    """Numbers the combined keys of columns of the types `kinds`, in order of first appearance."""

    def __init__(self, kinds: Sequence[ColumnType], rows: int) -> None:
        self._columns = [KeyNumbers(kind, rows) for kind in kinds]
        self._pairs = [KeyNumbers(WHOLE, rows) for _ in kinds[1:]]

    def __len__(self) -> int:
        return len((self._pairs or self._columns)[-1])

    def add(self, columns: Sequence[Column], numbers: Array) -> None:
        """Write the number of each row of the flat `columns` into `numbers`."""
        self._columns[0].add(columns[0], numbers)
        for keys, numbering, pairs in zip(columns[1:], self._columns[1:], self._pairs, strict=True):
            numbering.add(keys, inner := np.empty_like(numbers))
            pairs.add(numbers.astype(np.int64) << 32 | inner, numbers)

    def find(self, columns: Sequence[Column], schema: Schema) -> Int64Array:
        """The number of each row of the flat `columns`, which `schema` describes, or -1."""
        numbers, *others = (
            numbering.find(keys, name, schema[name])[0]
            for numbering, keys, name in zip(self._columns, columns, schema, strict=True)
        )
        for inner, pairs in zip(others, self._pairs, strict=True):
            # If either is -1, its bits make a pair that was never added.
            numbers = pairs.find(numbers << 32 | inner, "", WHOLE)[0]
        return numbers

    def add_rows(
        self, table: Table, names: Sequence[str], purpose: str, has_key: Array | None = None
    ) -> Array:
        """The uint32 number of each row. A missing key is an error, or is marked in `has_key`."""
        groups = allocate(table.rows, np.uint32)
        for rows, columns in pieces_of(table, names, purpose):
            if has_key is None:
                check_keys(table, names, columns, rows.start, purpose)
            else:
                for name, keys in zip(names, columns, strict=True):
                    has_key[rows] &= ~missing_keys(keys, table.schema[name])
            self.add(columns, groups[rows])
            if len(self) > MOST_GROUPS:
                raise ValueError(f"{purpose} takes at most {MOST_GROUPS:,} groups. Work on parts.")
        return groups

    def find_rows(self, table: Table, names: Sequence[str], purpose: str) -> Array:
        """The uint32 number of each row. An unknown or missing key gets the next number."""
        groups, schema = allocate(table.rows, np.uint32), {n: table.schema[n] for n in names}

        def fill(share: range) -> None:
            for rows, columns in pieces_of(table, names, purpose, share):
                found = self.find(columns, schema).view(np.uint64)
                np.minimum(found, len(self), out=groups[rows], casting="unsafe")

        in_threads(fill, shares_of(table.rows))
        return groups


def groups_of(table: Table, names: Sequence[str], purpose: str) -> Array:
    """For each row the uint32 number of its values of `names`, in order of first appearance."""
    if not names:
        groups = allocate(table.rows, np.uint32)
        groups.fill(0)
        return groups
    numbers = GroupNumbers([table.schema[name] for name in table.known(names)], table.rows)
    return numbers.add_rows(table, names, purpose)


def value_numbers(table: Table, names: Sequence[str], purpose: str) -> tuple[Array, int]:
    """Like `groups_of`, with their count, but NaN and empty text are values like any other.

    A reserved id is still refused, since it stands for many values.
    """
    kinds = [table.schema[name] for name in names]
    numbers = GroupNumbers(kinds, table.rows)
    reserved = any(kind.meaning.ids and kind.meaning.ids.reserved for kind in kinds)
    has_key = None if reserved else allocate(table.rows, bool)
    return numbers.add_rows(table, names, purpose, has_key), len(numbers)


def first_rows(groups: Array) -> Int64Array:
    """The first row of each group, where `groups` are numbered in order of first appearance."""
    firsts, known = [np.empty(0, np.int64)], 0
    for rows in slices_of(range(len(groups))):
        if (count := int(groups[rows].max()) + 1) > known:
            highest = np.maximum.accumulate(groups[rows])
            firsts.append(
                rows.start + highest.searchsorted(np.arange(known, count, dtype=np.uint32))
            )
            known = count
    return np.concatenate(firsts)


def of_groups(values: Array, groups: Array) -> Array:
    """For each row, the entry of `values` for its group."""
    spread = allocate(len(groups), values.dtype)
    for rows in slices_of(range(len(groups))):
        spread[rows] = values.take(groups[rows])
    return spread
