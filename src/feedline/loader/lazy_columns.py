"""A batch's columns, of which some are gathered only if a transform or a layout reads them."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, Column, ColumnType, Int64Array
from feedline.layouts.base import Columns

# Holds the place of a column that is not gathered yet.
UNREAD = object()


class LazyColumns(Columns):
    """Columns that act as a plain dict, but call `gather` for an UNREAD one when it is read.

    `copy` and `|` keep columns unread. `{**columns}` and `dict(columns)` read all of them.
    """

    if not TYPE_CHECKING:  # These go through `__getitem__`, which those of dict pass by.
        get, items, values = Mapping.get, Mapping.items, Mapping.values
        setdefault, popitem = MutableMapping.setdefault, MutableMapping.popitem

    def __init__(
        self,
        columns: Chunk,
        rows: Int64Array,
        valid: Array | None,
        gather: Callable[[str], Column],
        schema: Schema,
    ) -> None:
        super().__init__(columns, rows, valid)
        self._gather, self._types = gather, schema

    def __getitem__(self, name: str) -> Column:
        if (column := dict.__getitem__(self, name)) is UNREAD:
            column = self[name] = self._gather(name)
        return column

    def __iter__(self) -> Iterator[str]:
        # Without this, Python would copy the dict's entries directly, the UNREAD ones too.
        return dict.__iter__(self)

    def _with(self, added: Mapping[str, Column]) -> "LazyColumns":
        entries = {**dict(dict.items(self)), **added}
        return LazyColumns(entries, self.rows, self.valid, self._gather, self._types)

    __or__ = _with  # type: ignore[assignment]

    def __reduce__(self) -> tuple[object, ...]:
        return Columns, (dict(self), self.rows, self.valid)

    def __repr__(self) -> str:
        return repr(dict(self))

    def pop(self, name: str, *default: Column) -> Column:
        column = super().pop(name, *default)
        return self._gather(name) if column is UNREAD else column

    def copy(self) -> "LazyColumns":
        return self._with({})

    @property
    def _schema(self) -> Schema:
        entries = dict(dict.items(self))
        unread = {name: self._types[name] for name in entries if entries[name] is UNREAD}
        types = {name: ColumnType(kind.dtype, kind.shape) for name, kind in unread.items()}
        types |= Columns(entries, self.rows)._schema
        return {name: types[name] for name in entries if name in types}
