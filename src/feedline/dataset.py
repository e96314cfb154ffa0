"""The Dataset: immutable rows in named columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, overload

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from feedline.columns.arrow import from_arrow_table, table_meanings, to_record_batch
from feedline.columns.chunks import Schema, describe_schema, empty_chunk, meanings_of
from feedline.columns.coercion import stated_zones, to_chunk
from feedline.columns.column import read_only
from feedline.frameworks import hand_over
from feedline.layouts.base import Columns, Outputs, assemble, needed_columns
from feedline.layouts.sparse import csr, widest_csr
from feedline.runtime.errors import FormatError, NoSuchRow, WrongArgument
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location
from feedline.store.opening import Skipped, Store
from feedline.store.source import TableRows
from feedline.tables import logs, sequences
from feedline.tables.aggregates import with_aggregates
from feedline.tables.base import Table
from feedline.tables.chunked import Chunked
from feedline.tables.combined import Beside, with_added
from feedline.tables.flattening import SOURCE_DEPTH, flattened
from feedline.tables.grouped import Grouped, sort_order
from feedline.tables.history import with_history
from feedline.tables.join import join
from feedline.tables.k_core import k_core
from feedline.tables.lookback import Lookback
from feedline.tables.names import column_names
from feedline.tables.split import split
from feedline.tables.stacking import stack
from feedline.tables.views import Sliced, filtered, taken
from feedline.tables.windows import windowed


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
            raise WrongArgument("make a Dataset with fl.read, Dataset.from_arrays or from_arrow")
        self._table = table
        self._skipped = skipped

    @classmethod
    def from_arrays(cls, columns: Mapping[str, Any]) -> Dataset:
        """From `columns` of arrays, Raggeds, Arrow arrays or lists. Writable arrays are copied."""
        return cls(_table_from(columns))

    @classmethod
    def from_arrow(cls, table: Any) -> Dataset:
        """From an Arrow `table`, or what `pyarrow.table` takes. Lists become ragged columns."""
        # `pa.table` would hide that a table's buffers are a mapped file's, which need no copy.
        table = table if isinstance(table, pa.Table) else pa.table(table)
        return cls(Chunked(from_arrow_table(table), table_meanings(table)))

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
            raise WrongArgument(
                f"take needs a list of row numbers, not {index.dtype} of shape {index.shape}. "
                "For a mask, use filter."
            )
        for row in (index.min(), index.max()) if index.size else ():
            if not -len(self) <= int(row) < len(self):
                raise NoSuchRow(f"there is no row {row} among {len(self)}")
        index = index.astype(np.int64)
        index[index < 0] += len(self)
        return self._with(taken(self._table, index))

    def filter(self, mask: npt.ArrayLike) -> Dataset:
        """A view of the rows where `mask`, one boolean a row, is true."""
        keep = np.asarray(np.ma.filled(mask, False))  # a masked entry is not true
        if keep.shape != (len(self),) or (keep.size and keep.dtype != bool):
            raise ValueError(
                f"filter needs {len(self)} booleans, one a row, not {keep.dtype} of shape "
                f"{keep.shape}. For row numbers, use take."
            )
        return self._with(filtered(self._table, keep.astype(bool, copy=False)))

    def sort_by(self, *columns: str | Iterable[str]) -> Dataset:
        """A view of the rows in rising order of `columns`. Ties keep their order, NaN comes last.

        >>> Dataset.from_arrays({"time": [30, 10, 20]}).sort_by("time")["time"].tolist()
        [10, 20, 30]
        """
        return self._with(
            taken(self._table, sort_order(self._table, self._named(columns, "sort_by")))
        )

    def k_core(self, least: Mapping[str, int]) -> Dataset:
        """A view of the most rows among which each value of a column occurs `least[column]` times.

        >>> log = Dataset.from_arrays({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 8, 8]})
        >>> log.k_core({"user": 2, "item": 2})["user"].tolist()
        [1, 1, 2, 2]
        """
        return self._with(k_core(self._table, least))

    def split(
        self,
        fractions: Sequence[float],
        *,
        seed: int | None = None,
        by: str | Sequence[str] | None = None,
    ) -> list[Dataset]:
        """Views that share the rows out by `fractions`, which add up to 1.

        Without a `seed` the parts follow each other. With it, each run of 4,096 rows is shuffled
        and gives each part its share. `by` keeps rows with the same value of that column together.
        After an append to a store, the same seed leaves each earlier row in its part. Like every
        split, it is refused if it would put a row into an earlier part than one in its history.

        >>> [len(part) for part in Dataset.from_arrays({"x": range(10)}).split([0.8, 0.2], seed=0)]
        [8, 2]
        """
        parts = split(self._table, fractions, seed, by)
        return [self._with(part) for part in parts]

    def split_at(
        self, column: str, boundaries: object, *, by: str | Sequence[str] | None = None
    ) -> list[Dataset]:
        """Views of the rows whose `column` lies before, between and after the `boundaries`.

        A row at a boundary goes to the later part. For a `datetime64`, they may be ISO text, which
        is in the column's zone unless it has an offset. With `by`, each group, such as a session,
        goes whole to the part of its last row.

        >>> log = Dataset.from_arrays({"time": [30, 10, 20]})
        >>> [part["time"].tolist() for part in log.split_at("time", [20])]
        [[10], [30, 20]]
        """
        return [self._with(part) for part in logs.split_at(self._table, column, boundaries, by)]

    def split_last(
        self,
        counts: Sequence[int],
        *,
        by: str | Sequence[str],
        time: str | Literal[False] | None = None,
    ) -> list[Dataset]:
        """Views that hold out the last rows of each group of `by`: `[1, 1]` is leave-one-out.

        The last `counts[-1]` rows by `time` make the last part, and so on backwards. Ties go by
        the data's order. A group that would leave the first part nothing stays whole in it.
        `time` is by default that of the data's histories, and otherwise as for `with_history`.

        >>> log = Dataset.from_arrays({"user": [7, 7, 3, 7], "item": [10, 11, 12, 13]})
        >>> [part["item"].tolist() for part in log.split_last([1], by="user")]
        [[10, 11, 12], [13]]
        """
        return [self._with(part) for part in logs.split_last(self._table, counts, by, time)]

    def with_history(
        self,
        columns: str | Sequence[str],
        *,
        by: str | Sequence[str],
        time: str | Literal[False] | None = None,
        length: int | None = None,
        where: str | npt.ArrayLike | None = None,
        delay: str | float | None = None,
        events: Dataset | None = None,
        prefix: str = "history_",
    ) -> Dataset:
        """A view that adds, for each of `columns`, the earlier values of the row's group of `by`.

        They are ragged, oldest first, at most the last `length`, and named with `prefix`. Earlier
        means at a strictly smaller `time`, or without one, earlier in the data. The data's order is
        refused where its time columns contradict it, unless `time` is False.

        `where`, `delay` and `events` are as for `with_aggregates`. With `events` and no `time`, a
        history is all of the group's events.

        >>> log = Dataset.from_arrays({"user": [7, 7, 3, 7], "item": [10, 11, 12, 13]})
        >>> log.with_history("item", by="user")["history_item"].row(3).tolist()
        [10, 11]
        """
        lookback = Lookback(self._table, _events(events), by, time, delay, "with_history")
        return self._with(with_history(lookback, columns, length, where, prefix))

    def with_aggregates(
        self,
        statistics: Mapping[str, str | Sequence[str]] | None = None,
        *,
        by: str | Sequence[str],
        time: str,
        windows: Sequence[str | float | None] = (None,),
        where: str | npt.ArrayLike | None = None,
        delay: str | float | None = None,
        events: Dataset | None = None,
        prefix: str | None = None,
    ) -> Dataset:
        """This data with figures of the earlier events of each row's group of `by`.

        Each of `windows` ends just before the row's `time`, less `delay`, and None is all earlier
        time. Spans are text such as "7d" for a `datetime64`, and otherwise numbers. Each window
        gets an int64 `count`, and the float32 "sum", "mean", "min" or "max" that `statistics`
        lists for a column. `since` is the time from the last event. Names begin with `prefix`, by
        default those of `by`.

        The events are the rows themselves, or those of the dataset `events`, which keeps its index
        for the next call. `where`, a mask or the name of one, says which of them count.

        >>> log = Dataset.from_arrays({"item": [7, 7, 7], "time": [0, 5, 8], "click": [1, 0, 1]})
        >>> log = log.with_aggregates({"click": "sum"}, by="item", time="time", windows=[6, None])
        >>> [log[name].tolist() for name in ("item_count_6", "item_click_sum", "item_since")]
        [[0, 1, 1], [0.0, 1.0, 1.0], [nan, 5.0, 3.0]]
        """
        lookback = Lookback(self._table, _events(events), by, time, delay, "with_aggregates")
        return self._with(with_aggregates(lookback, statistics, windows, where, prefix))

    def with_sessions(
        self, *, by: str | Sequence[str], time: str, gap: str | float, into: str = "session"
    ) -> Dataset:
        """This data with the int64 column `into`, which has another number for each session.

        A session is a run of the events of a group of `by` with no pause in `time` that is longer
        than `gap`: text such as "30m" for a `datetime64`, and otherwise a number.

        >>> log = Dataset.from_arrays({"user": [7, 7, 3, 7], "time": [0, 30, 40, 61]})
        >>> log.with_sessions(by="user", time="time", gap=30)["session"].tolist()
        [0, 0, 2, 1]
        """
        return self._with(sequences.with_sessions(self._table, by, time, gap, into))

    def drop_repeats(
        self,
        columns: str | Sequence[str],
        *,
        by: str | Sequence[str],
        time: str | Literal[False] | None = None,
        adjacent: bool = False,
    ) -> Dataset:
        """A view of the rows whose values of `columns` are new in their group of `by`.

        With `adjacent`, they need only differ from those of the event just before. `time` orders
        the events as for `with_history`. Ties go by the data's order, which the view keeps.

        >>> log = Dataset.from_arrays({"user": [7, 7, 7, 7], "item": [10, 10, 11, 10]})
        >>> log.drop_repeats("item", by="user", adjacent=True)["item"].tolist()
        [10, 11, 10]
        """
        return self._with(sequences.drop_repeats(self._table, columns, by, time, adjacent))

    def windows(self, column: str, length: int, *, stride: int | None = None) -> Dataset:
        """A view in which each row becomes the windows of `length` that cover its ragged `column`.

        They are cut from the end, `stride` apart (by default `length`), and listed oldest first, so
        only the oldest may be short. Columns whose rows are as long as those of `column`, such as
        the other members after `group_by`, are cut alike. The rest repeat.

        >>> users = Dataset.from_arrays({"user": [7, 3], "item": [[1, 2, 3, 4], [5]]})
        >>> users.windows("item", 3, stride=2).to_arrow().to_pydict()
        {'user': [7, 7, 3], 'item': [[1, 2], [2, 3, 4], [5]]}
        """
        return self._with(windowed(self._table, column, length, stride))

    def join(
        self,
        other: Dataset,
        on: str | Sequence[str],
        *,
        key: str | Sequence[str] | None = None,
        as_of: str | tuple[str, str] | None = None,
        prefix: str = "",
        missing: str = "raise",
    ) -> Dataset:
        """A view that adds the columns of the row of `other` whose `key` equals `on`.

        `key` is `on` by default, and new names begin with `prefix`. A ragged `on` gives ragged
        columns. For an absent key, `missing` is "raise", "drop" (the row) or "fill" (with NaN,
        NaT, -1, empty text or an empty row).

        `as_of` names a time column, or ours and the other's. Keys may then repeat in `other`, and a
        row gets the last one whose time is at or before its own.

        >>> items = Dataset.from_arrays({"item": [10, 11], "brand": [4, 5]})
        >>> Dataset.from_arrays({"item": [11, 10, 11]}).join(items, "item")["brand"].tolist()
        [5, 4, 5]
        """
        return self._with(join(self._table, table_of(other), on, key, as_of, prefix, missing))

    def group_by(
        self, column: str | Sequence[str], *, sort_by: str | Sequence[str] | None = None
    ) -> Dataset:
        """A view with one row for each value of `column`, in order of first appearance.

        The other columns gain a ragged axis: the group's rows, in their order or by `sort_by`.
        Both take a list of columns too.

        >>> log = Dataset.from_arrays({"user": [7, 3, 7], "item": [10, 11, 12]})
        >>> log.group_by("user")["item"].row(0).tolist()
        [10, 12]
        """
        keys = column_names(self._table, column, "group_by")
        order = () if sort_by is None else column_names(self._table, sort_by, "sort_by")
        return self._with(Grouped(flattened(self._table, SOURCE_DEPTH), keys, order))

    def select(self, *names: str | Iterable[str]) -> Dataset:
        """A view of the columns `names`: `select("a", "b")` or `select(["a", "b"])`."""
        chosen = self._named(names, "select")
        return self._with(Beside(dict.fromkeys(chosen, self._table), len(self)))

    def with_columns(self, columns: Mapping[str, Any] | None = None, /, **named: Any) -> Dataset:
        """This data with `columns`, or `named` ones, added or replaced, as for `from_arrays`."""
        added = _table_from({**(columns or {}), **named})
        if added.schema and added.rows != len(self):
            raise ValueError(
                f'"{next(iter(added.schema))}" has {added.rows} rows, but the data has {len(self)}'
            )
        return self._with(with_added(self._table, added))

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
        meanings = meanings_of(self.schema)
        return pa.Table.from_batches([to_record_batch(chunk, meanings) for chunk in chunks])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows as an Arrow stream, which Polars, DuckDB and pyarrow read a chunk at a time."""
        meanings = meanings_of(self.schema)
        schema = to_record_batch(empty_chunk(self.schema), meanings).schema
        batches = (to_record_batch(chunk, meanings) for chunk in self._table.chunks())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(
            requested_schema
        )

    def _gathered(self, names: Sequence[str]) -> Columns:
        rows = np.arange(len(self), dtype=np.int64)
        return Columns(self._table.take(rows, names), rows)

    def _named(self, arguments: Iterable[str | Iterable[str]], purpose: str) -> tuple[str, ...]:
        """The columns that `arguments` name, each one or a list."""
        lists = ([a] if isinstance(a, str) or not isinstance(a, Iterable) else a for a in arguments)
        return column_names(self._table, [name for names in lists for name in names], purpose)

    def _with(self, table: Table) -> Dataset:
        return Dataset(flattened(table), *self._skipped)


def _table_from(arrays: Mapping[str, Any]) -> Table:
    chunk = to_chunk(arrays)
    return Chunked([chunk], stated_zones(arrays, chunk))


def table_of(data: Dataset) -> Table:
    """The table behind a user's `data` argument."""
    if not isinstance(data, Dataset):
        raise WrongArgument(
            f"expected a Dataset, found {type(data).__name__}. Make one with fl.read or "
            "fl.Dataset.from_arrays."
        )
    return data._table


def _events(events: Dataset | None) -> Table | None:
    return None if events is None else table_of(events)


def rows_of(data: Dataset) -> TableRows:
    return TableRows(table_of(data), data._skipped)


def stored(store: Store) -> Dataset:
    return Dataset(store, Skipped(store))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The `datasets`, of one schema, one after another, without a copy.

    A column that is float32 in some and float64 in others is float64, and times get the finest
    unit. Ids of different fits, and times with and without a zone, are refused.
    """
    if isinstance(datasets, Dataset):
        raise TypeError("concat takes a list of datasets, as in fl.concat([first, second])")
    parts = list(datasets)
    if not parts:
        raise WrongArgument("concat needs at least one dataset")
    table = flattened(stack([table_of(part) for part in parts]))
    # Views of one dataset share its skipped lines, which would double with each such call.
    skipped = {id(lines): lines for part in parts for lines in part._skipped}
    return Dataset(table, *skipped.values())
