"""What calls on a sorted store keep for each row lies in the cache, and is made once for all."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa
import xxhash

from feedline.columns.column import Array, Column, Ragged, text_bytes
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.scratch import allocate, arrays_on_disk, saved_arrays
from feedline.tables.base import Table
from feedline.tables.flattening import below, leaves_of, owner_of
from feedline.tables.kept import kept_with
from feedline.tables.views import View
from feedline.version import __version__

# Fewer rows than this are not worth a file.
LEAST_SPILLED_ROWS = 1 << 17

Arrays = dict[str, Array]
Reads = Sequence[tuple[Table, Iterable[str]]]


def spills(table: Table, *others: Table) -> bool:
    """Whether arrays with an entry for each row of `table` go to files."""
    from_sorted = table.from_sorted_store or any(other.from_sorted_store for other in others)
    return from_sorted and table.rows >= LEAST_SPILLED_ROWS


def scratch_for(table: Table, *others: Table) -> AbstractContextManager[None]:
    return arrays_on_disk(spills(table, *others))


def made_once(label: str, reads: Reads, recipe: object, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives for the rows of the first table of `reads`.

    Where those spill, the arrays are mapped from the cache. They must then follow from the columns
    that `reads` names, and from the `repr` of `recipe`.
    """
    if not spills(*(table for table, _ in reads)):
        return make()
    columns = [_described(table, names) for table, names in reads]
    key = _hash(__version__, os.getuid(), recipe, columns)
    return saved_arrays(cache_folder() / f"{label}-{key}", make)


def view_digest(table: Table) -> str | None:
    """A hash of all of `table`, if it is a view of stores or was made from a sorted one."""
    leaves = {leaf for name in table.schema for leaf in leaves_of(table, name)}
    if table.from_sorted_store or (leaves and all(leaf.content_digest for leaf in leaves)):
        return _hash(_described(table, table.schema))
    return None


def _described(table: Table, names: Iterable[str]) -> list[object]:
    return [(n, table.schema[n], table.schema[n].meaning, _digest(table, n)) for n in names]


def _hash(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())[:24]


def digest_of(array: Array) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _digest(table: Table, name: str) -> str:
    """A hash of the column's values. A store and its views give it without reading them."""
    owner = owner_of(table, name)
    if isinstance(owner, View):
        choice = kept_with(owner, "choice", lambda: [digest_of(a) for a in owner.choice()])
        return _hash(_digest(owner.parent, name), type(owner), choice)
    if parts := below(owner):
        return _hash(*(_digest(part, name) for part in parts))
    return owner.content_digest or kept_with(owner, ("digest", name), lambda: _hashed(owner, name))


def _hashed(table: Table, name: str) -> str:
    def parts(column: Column) -> list[str]:
        column = text_bytes(column) if isinstance(column, pa.Array) else column
        if isinstance(column, Ragged):
            return [digest_of(column.offsets), *parts(column.values)]
        return [digest_of(column)]

    return _hash(*(parts(chunk[name]) for chunk in table.chunks([name])))


def whole_column(table: Table, name: str) -> Array:
    """A column of fixed shape as one array, which is a copy unless the table is one chunk."""
    if len(table.flat_chunks() or ()) == 1:
        return table.column(name)
    kind, start = table.schema[name], 0
    whole = allocate((table.rows, *(size or 0 for size in kind.shape)), kind.dtype)
    for chunk in table.chunks([name]):
        whole[start : (start := start + len(chunk[name]))] = chunk[name]
    return whole
