"""The Dataset: immutable rows in named columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, overload

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from feedline.columns.arrow import from_arrow_table, to_record_batch
from feedline.columns.chunks import Schema, chunk_rows, describe_schema, empty_chunk
from feedline.columns.coercion import to_chunk
from feedline.columns.column import read_only
from feedline.frameworks import hand_over
from feedline.layouts.base import Columns, Outputs, assemble, needed_columns
from feedline.layouts.sparse import csr, widest_csr
from feedline.runtime.errors import FormatError, NoSuchRow
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location
from feedline.store.opening import Skipped, Store
from feedline.store.source import TableRows
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Beside, stack
from feedline.tables.grouped import Grouped
from feedline.tables.split import split
from feedline.tables.views import Filtered, Sliced, Taken


class Dataset:
    """Immutable rows in named columns, in memory or mapped from a store.

    Make one with `fl.read`, `Dataset.from_arrays` or `Dataset.from_arrow`. The constructor's
    `table` and `skipped` are internal.

    >>> data = Dataset.from_arrays({"label": [0, 1, 1], "ids": [[4, 7], [], [2]]})
    >>> data
    Dataset(3 rows; label: int64, ids: int64[*])
    >>> data[1:]["ids"].lengths.tolist()
    [0, 1]
    """

    def __init__(self, table: Table, *skipped: Iterable[FormatError]) -> None:
        if not isinstance(table, Table):
            raise ValueError("make a Dataset with fl.read, Dataset.from_arrays or from_arrow")
        self._table = table
        self._skipped = skipped

    @classmethod
    def from_arrays(cls, columns: Mapping[str, Any]) -> Dataset:
        """From `columns` of arrays, Raggeds, Arrow arrays or lists. Writable arrays are copied."""
        return cls(Chunked([to_chunk(columns)]))

    @classmethod
    def from_arrow(cls, table: Any) -> Dataset:
        """From an Arrow `table`, or what `pyarrow.table` takes. Lists become ragged columns."""
        return cls(Chunked(from_arrow_table(pa.table(table))))

    @property
    def schema(self) -> Schema:
        """Each column's `dtype` and the `shape` of one row, with None for a ragged axis."""
        return MappingProxyType(self._table.schema)

    @property
    def skipped(self) -> list[FormatError]:
        """The lines that `on_error="skip"` dropped, each with its `path`, `line` and `reason`."""
        return [line for lines in self._skipped for line in lines]

    def __len__(self) -> int:
        return self._table.rows

    def __repr__(self) -> str:
        rows = "1 row" if len(self) == 1 else f"{len(self):,} rows"
        return f"Dataset({rows}; {describe_schema(self.schema)})"

    def __contains__(self, name: object) -> bool:
        return name in self.schema

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: slice) -> Dataset: ...
    def __getitem__(self, key: str | slice) -> Any:
        """A read-only column for a name, a copy unless it is one chunk; a view for a slice."""
        if isinstance(key, str):
            return read_only(self._table.column(key))
        if isinstance(key, slice):
            return self._with(Sliced(self._table, range(len(self))[key]))
        raise TypeError(
            f"a Dataset is indexed by a column's name or a slice, not by {type(key).__name__}. "
            "Use take(rows), filter(mask) or select(names), and a Loader to iterate."
        )

    def take(self, rows: npt.ArrayLike) -> Dataset:
        """A view of the given `rows`, in their order. Negative numbers count from the end."""
        index = np.asarray(rows)
        if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
            raise ValueError(
                f"take needs a list of row numbers, not {index.dtype} of shape {index.shape}. "
                "For a mask, use filter."
            )
        for row in (index.min(), index.max()) if index.size else ():
            if not -len(self) <= int(row) < len(self):
                raise NoSuchRow(f"there is no row {row} among {len(self)}")
        index = index.astype(np.int64)
        index[index < 0] += len(self)
        return self._with(Taken(self._table, index))

    def filter(self, mask: npt.ArrayLike) -> Dataset:
        """A view of the rows where `mask`, one boolean a row, is true. It keeps a bit a row."""
        keep = np.asarray(mask)
        if keep.shape != (len(self),) or (keep.size and keep.dtype != bool):
            raise ValueError(
                f"filter needs {len(self)} booleans, one a row, not {keep.dtype} of shape "
                f"{keep.shape}. For row numbers, use take."
            )
        keep = keep.astype(bool, copy=False)
        if isinstance(self._table, Filtered):
            return self._with(self._table.narrowed(keep))
        return self._with(Filtered(self._table, keep))

    def split(
        self, fractions: Sequence[float], *, seed: int | None = None, by: str | None = None
    ) -> list[Dataset]:
        """Views that share the rows out by `fractions`, which add up to 1.

        Without a `seed` the parts follow each other. With it, each run of 4,096 rows is shuffled
        and gives each part its share. `by` keeps rows with the same value of that column together.

        >>> [len(part) for part in Dataset.from_arrays({"x": range(10)}).split([0.8, 0.2], seed=0)]
        [8, 2]
        """
        return [self._with(part) for part in split(self._table, fractions, seed, by)]

    def group_by(self, column: str, *, sort_by: str | None = None) -> Dataset:
        """A view with one row for each value of `column`, in order of first appearance.

        The other columns gain a ragged axis: the group's rows, in their order or by `sort_by`.

        >>> log = Dataset.from_arrays({"user": [7, 3, 7], "item": [10, 11, 12]})
        >>> log.group_by("user")["item"].row(0).tolist()
        [10, 12]
        """
        return self._with(Grouped(self._table, column, sort_by))

    def select(self, *names: str | Iterable[str]) -> Dataset:
        """A view of the columns `names`: `select("a", "b")` or `select(["a", "b"])`."""
        chosen = self._table.known(
            name for given in names for name in ([given] if isinstance(given, str) else given)
        )
        if not chosen:
            raise ValueError("select needs the name of at least one column")
        return self._with(Beside(dict.fromkeys(chosen, self._table), len(self)))

    def with_columns(self, columns: Mapping[str, Any] | None = None, /, **named: Any) -> Dataset:
        """This data with `columns`, or `named` ones, added or replaced, as for `from_arrays`."""
        added = to_chunk({**(columns or {}), **named})
        if added and chunk_rows(added) != len(self):
            raise ValueError(
                f'"{next(iter(added))}" has {chunk_rows(added)} rows, but the data has {len(self)}'
            )
        owners = dict.fromkeys(self.schema, self._table) | dict.fromkeys(added, Chunked([added]))
        return self._with(Beside(owners, len(self)))

    def save(self, folder: Location, *, overwrite: bool = False, append: bool = False) -> Dataset:
        """Write these rows to the store `folder`, a path or a URL, and return that store's dataset.

        `overwrite` replaces a store that is there, and `append` adds to it.
        """
        return stored(build_store(rows_of(self), folder, if_exists_from(overwrite, append)).store)

    def batch(self, outputs: Outputs | None = None, *, to: str = "numpy") -> dict[str, Any]:
        """All rows as one batch, which owns its memory. `outputs` and `to` are a Loader's.

        >>> Dataset.from_arrays({"x": [1, 2, 3]})[1:].batch()
        {'x': array([2, 3])}
        """
        deliver = hand_over(to)
        return deliver(assemble(self._gathered(needed_columns(outputs, self.schema)), outputs))

    def to_scipy(self, width: int | None = None) -> Any:
        """`ids` and `values` as a new `scipy.sparse.csr_array` [rows, width], as by `fl.csr`.

        Without `width`, the largest id is the last column, so two files may differ in width.

        >>> Dataset.from_arrays({"ids": [[2], [0, 1]]}).to_scipy().shape
        (2, 3)
        """
        layout = csr(0 if width is None else width)
        columns = self._gathered(needed_columns({"matrix": layout}, self.schema))
        return widest_csr(columns) if width is None else layout(columns)

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`, which shares this data's memory where it can."""
        chunks = list(self._table.chunks()) or [empty_chunk(self.schema)]
        return pa.Table.from_batches([to_record_batch(chunk) for chunk in chunks])

    def _gathered(self, names: Sequence[str]) -> Columns:
        rows = np.arange(len(self), dtype=np.int64)
        return Columns(self._table.take(rows, names), rows)

    def _with(self, table: Table) -> Dataset:
        return Dataset(table, *self._skipped)


def table_of(data: Dataset) -> Table:
    """The table behind a user's `data` argument."""
    if not isinstance(data, Dataset):
        raise ValueError(
            f"expected a Dataset, found {type(data).__name__}. Make one with fl.read or "
            "fl.Dataset.from_arrays."
        )
    return data._table


def rows_of(data: Dataset) -> TableRows:
    return TableRows(table_of(data), data._skipped)


def stored(store: Store) -> Dataset:
    return Dataset(store, Skipped(store))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The `datasets`, of one schema, one after another, without a copy."""
    parts = list(datasets)
    if not parts:
        raise ValueError("concat needs at least one dataset")
    table = stack([table_of(part) for part in parts])
    return Dataset(table, *(lines for part in parts for lines in part._skipped))
