"""The keys of JSON records, and the columns that they give."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from feedline._native.scan import MOST_JSON_KEYS, TOO_MANY_JSON_KEYS, JsonKind, json_kinds_fit
from feedline.columns.arrow import check_distinct
from feedline.columns.chunks import Schema
from feedline.columns.column import TEXT
from feedline.formats.text.first_lines import shown

MOST_COLUMNS = 10_000

# The names that lead from a record to a key. None stands for the entries of a list.
KeyPath: TypeAlias = tuple[str | None, ...]


class KeyTally(NamedTuple):
    """A key's kinds of value, its count of values that are not null, and of its lists' entries."""

    kinds: int = 0
    values: int = 0
    entries: int = 0


# In order of first appearance. The path () stands for the records, which are its entries.
Keys: TypeAlias = dict[KeyPath, KeyTally]
UNSEEN = KeyTally()


class JsonColumn(NamedTuple):
    """A column: the key that has its values, and the lists that this lies in, outermost first."""

    name: str
    path: KeyPath
    lists: list[KeyPath]
    dtype: np.dtype[np.generic]


def with_parents(names: Collection[str]) -> set[str]:
    """The dotted `names`, and those of all objects that could hold them."""
    return {name[:end] for name in names for end, mark in enumerate(f"{name}.") if mark == "."}


def fit_together(known: Keys, found: Keys) -> bool:
    """True if each key's values in `found` can share a column with those in `known`."""
    return all(json_kinds_fit(t.kinds | known.get(path, UNSEEN).kinds) for path, t in found.items())


def has_new_kinds(known: Keys, found: Keys) -> bool:
    """True if `found` has a key, or a kind of value of some key, that `known` lacks."""
    return any(path not in known or t.kinds & ~known[path].kinds for path, t in found.items())


def add_keys(known: Keys, found: Keys) -> None:
    """Adds `found` to `known`. Raises ValueError if there are then too many columns."""
    before = len(known)
    for path, (kinds, values, entries) in found.items():
        old = known.get(path, UNSEEN)
        known[path] = KeyTally(old.kinds | kinds, old.values + values, old.entries + entries)
    if len(known) > max(before, MOST_COLUMNS):
        columns = sum(map(_is_leaf, known.values()))
        if columns > MOST_COLUMNS or len(known) > MOST_JSON_KEYS:
            raise ValueError(TOO_MANY_JSON_KEYS)


def refuse_ids_as_keys(keys: Keys) -> None:
    """Raises ValueError if the records' keys are all whole numbers, and none comes twice."""
    own = {path[0] or "": tally for path, tally in keys.items() if len(path) == 1}
    if own and all(name.isdecimal() and t.values <= 1 for name, t in own.items()):
        raise ValueError(
            f"the keys are ids, such as {shown(next(iter(own)))}, and not the names of columns. "
            "Make a record of each, as with: jq -c 'to_entries[]'"
        )


def columns_of(keys: Keys, stored: Schema | None = None) -> list[JsonColumn]:
    """The columns in order, with those of one object side by side. All `stored` are among them."""
    keys = _with_stored(keys, stored or {})
    children = defaultdict(list)
    for path in filter(None, keys):
        children[path[:-1]].append(path)

    def within(path: KeyPath, lists: list[KeyPath]) -> Iterator[JsonColumn]:
        tally = keys[path]
        if _is_leaf(tally):
            has_gaps = tally.values < keys[lists[-1] if lists else ()].entries
            yield JsonColumn(_name_of(path), path, lists, _dtype_of(path, tally.kinds, has_gaps))
        for child in children[path]:
            yield from within(child, [*lists, path] if tally.kinds & JsonKind.list else lists)

    columns = [column for path in children[()] for column in within(path, [])]
    check_distinct([column.name for column in columns])
    return columns


def _is_leaf(tally: KeyTally) -> bool:
    return not tally.kinds & (JsonKind.list | JsonKind.object)


def _name_of(path: KeyPath) -> str:
    return ".".join(step for step in path if step is not None)


def _dtype_of(path: KeyPath, kinds: int, has_gaps: bool) -> np.dtype[np.generic]:
    if kinds & JsonKind.text:
        return TEXT
    if has_gaps and kinds & JsonKind.inexact:
        raise ValueError(
            f'column "{_name_of(path)}" has nulls beside integers too large for float64 to hold '
            "exactly. Write them in quotes, or name the other columns in columns=."
        )
    if has_gaps or kinds & JsonKind.real or not kinds:
        return np.dtype(np.float64)
    return np.dtype(
        "?" if kinds & JsonKind.boolean else "u8" if kinds & JsonKind.unsigned else "i8"
    )


def _with_stored(keys: Keys, stored: Schema) -> Keys:
    """`keys`, and a key without values for each of the `stored` columns that they have none for."""
    keys = {(): KeyTally(JsonKind.object), **keys}
    innermost = {_name_of(path): path for path in filter(None, keys)}
    for name, kind in stored.items():
        if (path := innermost.get(name)) is None:
            # An empty list or a null may stand where the store has an object.
            parents = (p for p in with_parents([name]) if p in innermost and p not in stored)
            parent = max(parents, key=len, default=None)
            path = (name,)
            if parent is not None and keys[innermost[parent]].kinds in (0, JsonKind.object):
                keys[innermost[parent]] = KeyTally(JsonKind.object)
                path = (*innermost[parent], name[len(parent) + 1 :])
        if not keys.get(path, UNSEEN).kinds:
            for _ in range(kind.shape.count(None) - path.count(None)):
                keys[path], path = KeyTally(JsonKind.list), (*path, None)
            keys[path] = KeyTally(JsonKind.text if kind.text else 0)
    return keys
