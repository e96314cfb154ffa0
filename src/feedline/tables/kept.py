"""Indexes that are kept with a table, so that a second call costs only its look-ups."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

from feedline.tables.base import Table

Index = TypeVar("Index")

_kept: WeakKeyDictionary[Table, dict[Hashable, object]] = WeakKeyDictionary()


def kept_with(table: Table, key: Hashable, make: Callable[[], Index]) -> Index:
    """What `make` gives, made once for `table` and `key`, and freed with the table.

    It must not refer to the table, or neither would ever be freed.
    """
    made = _kept.setdefault(table, {})
    if key not in made:
        made[key] = make()
    return cast(Index, made[key])
