"""The Dataset: immutable rows in named columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, overload

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from feedline.columns.arrow import (
    RangeIndex,
    from_arrow_table,
    is_frame,
    table_meanings,
    to_record_batch,
    with_range_index,
)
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
    """A Dataset is immutable rows in named columns, in memory or mapped from a store.

    Make one with `fl.read`, `Dataset.from_arrays` or `Dataset.from_arrow`. `data[name]` is a whole
    column, read-only. That is a copy unless the column is one chunk, so slice a large store first.
    `data[start:stop:step]` is a view of those rows, and `name in data` asks for a column. A Dataset
    is also an Arrow stream, which `pl.DataFrame(data)` and `duckdb.sql("from data")` read.

    Args:
        table: Internal.
        *skipped: Internal.

    Examples:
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
        """Make a Dataset of arrays or lists.

        Args:
            columns: For each name, an array [rows, ...], a `Ragged`, an Arrow array or a list.
                Lists of different lengths become ragged, and lists of one length a fixed axis.
                Masked entries are an error.

        Returns:
            The Dataset. It copies each array, unless nothing can write to that array's memory, as
            with a read-only mapped file.

        Examples:
            >>> Dataset.from_arrays({"site": ["a", "b"], "ids": [[4, 7], [2]]})
            Dataset(2 rows; site: text, ids: int64[*])
        """
        return cls(_table_from(columns))

    @classmethod
    def from_arrow(cls, table: Any) -> Dataset:
        """Make a Dataset of an Arrow table, or of a pandas or Polars frame.

        Lists become ragged columns, and structs become columns `parent.child`. A null is NaN, empty
        text or an empty row. Integers with nulls become float64, or an error where that would not
        be exact.

        Args:
            table: A `pyarrow.Table`, or whatever `pyarrow.table` takes.

        Returns:
            The Dataset. It copies the memory, unless that is a mapped file's.

        Examples:
            >>> Dataset.from_arrow(pa.table({"age": [31, None]}))["age"].tolist()
            [31.0, nan]
        """
        # `pa.table` would hide that a table's buffers are a mapped file's, which need no copy.
        arrow = table if isinstance(table, pa.Table) else pa.table(table)
        if is_frame(table):
            arrow = with_range_index(arrow, RangeIndex.of(arrow.schema))
        return cls(Chunked(from_arrow_table(arrow), table_meanings(arrow)))

    @property
    def schema(self) -> Schema:
        """The schema has each column's `dtype`, and the `shape` of a row with None where ragged."""
        return MappingProxyType(self._table.schema)

    @property
    def skipped(self) -> list[FormatError]:
        """This lists what `on_error="skip"` dropped, each with its `path`, `line` and `reason`."""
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
        """Choose rows by their numbers.

        Args:
            rows: Row numbers, which may repeat. Negative ones count from the end.

        Returns:
            A view of those rows, in that order.

        Examples:
            >>> Dataset.from_arrays({"x": [10, 11, 12]}).take([-1, 0])["x"].tolist()
            [12, 10]
        """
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
        """Choose rows by a mask.

        Args:
            mask: One boolean a row. A masked entry counts as False.

        Returns:
            A view of the rows where `mask` is true.

        Examples:
            >>> data = Dataset.from_arrays({"rating": [5, 2, 4]})
            >>> data.filter(data["rating"] > 3)["rating"].tolist()
            [5, 4]
        """
        keep = np.asarray(np.ma.filled(mask, False))  # a masked entry is not true
        if keep.shape != (len(self),) or (keep.size and keep.dtype != bool):
            raise ValueError(
                f"filter needs {len(self)} booleans, one a row, not {keep.dtype} of shape "
                f"{keep.shape}. For row numbers, use take."
            )
        return self._with(filtered(self._table, keep.astype(bool, copy=False)))

    def sort_by(self, *columns: str | Iterable[str]) -> Dataset:
        """Sort the rows in rising order. Ties keep their order, and NaN and NaT come last.

        Args:
            *columns: The names to sort by, or a list of them. The first decides first.

        Returns:
            A view of the sorted rows.

        Examples:
            >>> Dataset.from_arrays({"time": [30, 10, 20]}).sort_by("time")["time"].tolist()
            [10, 20, 30]
        """
        return self._with(
            taken(self._table, sort_order(self._table, self._named(columns, "sort_by")))
        )

    def k_core(self, least: Mapping[str, int]) -> Dataset:
        """Drop the rows of rare users and items, again and again until none is rare.

        Args:
            least: For each column, how often each of its values must occur.

        Returns:
            A view of the largest set of rows for which that holds, in the data's order.

        Examples:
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
        """Split the rows into parts of given shares, as for training, validation and test.

        Like every split, this is refused if it would put a row into an earlier part than a row that
        its history or aggregates were made from.

        Args:
            fractions: Each part's share. They add up to 1.
            seed: Makes the parts random, and the same on every machine and in every release. Each
                run of 4,096 rows is shuffled and gives each part its share, which needs no index.
                So a part follows the data's order from run to run, but not within a run. The rows
                of each append to a store come after the earlier ones. Without a seed, the parts
                follow each other.
            by: One or more columns whose groups stay whole. Rows then keep their order, and a
                part's size is off by at most the size of a group.

        Returns:
            A view for each part.

        Examples:
            >>> data = Dataset.from_arrays({"x": range(10)})
            >>> [len(part) for part in data.split([0.8, 0.2], seed=0)]
            [8, 2]
        """
        parts = split(self._table, fractions, seed, by)
        return [self._with(part) for part in parts]

    def split_at(
        self, column: str, boundaries: object, *, by: str | Sequence[str] | None = None
    ) -> list[Dataset]:
        """Split the rows at points in time. A row at a boundary goes to the later part.

        Args:
            column: The column of times: numbers or `datetime64`.
            boundaries: Values of `column` that do not fall. A share such as 0.8 is no boundary. For
                a `datetime64` they may be ISO text or `datetime`s, which are in the column's zone
                unless they have an offset.
            by: One or more columns whose groups, such as sessions, go whole to the part of their
                last row.

        Returns:
            Views of the rows before, between and after the boundaries, each in the data's order.

        Examples:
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
        """Hold out the last rows of each group, as in leave-one-out evaluation.

        A group that would leave the first part nothing stays whole in it.

        Args:
            counts: How many of a group's rows each later part takes. `[1, 1]` holds out the last
                row for the test, and the one before it for validation.
            by: One or more columns that name the group, such as the user.
            time: The column that orders the events. Ties go by the data's order. The default is the
                time of the data's histories, and otherwise as for `with_history`.

        Returns:
            `1 + len(counts)` views, each in the data's order.

        Examples:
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
        """Give each row the earlier values of its group, such as the items that its user saw.

        A history is a span of one index, so its length costs no memory. `save`, `to_arrow` and
        `data[name]` write every history out: save the log, and call this on the store.

        Args:
            columns: One or more columns whose values make a history each. Name those that you
                batch first, since the first 20 bytes a row are the quickest to gather.
            by: One or more columns that name the group.
            time: The column that orders the events. Earlier means strictly earlier, so no
                simultaneous event leaks. None goes by the data's order. That is refused where the
                log has time columns (`datetime64`, or named `time` or `timestamp`; joined ones
                aside) and each runs backwards within some group. False insists on the data's order.
            length: The most values of a history. The last ones are kept.
            where: Which events may enter a history: a mask, or the name of a column of booleans or
                of 0 and 1.
            delay: How long an event takes to become known, as in `with_aggregates`.
            events: Another dataset to take the events from, as in `with_aggregates`. Without
                `time`, a history is then all of the group's events: a user's seen items.
            prefix: What the new columns' names begin with.

        Returns:
            A view with a new ragged column for each of `columns`, oldest first.

        Examples:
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
        """Give each row counts, rates and recency of its group's earlier events.

        A window reaches up to, but does not include, the row's time less `delay`. A span of time is
        text such as "30m" or "7d" (`s`, `m`, `h`, `d`, `w`) for a `datetime64`, and otherwise a
        number in the column's own unit.

        Args:
            statistics: For a column of numbers or booleans, one or more of "sum", "mean", "min" and
                "max". They pass over NaN.
            by: One or more columns that name the group.
            time: The column of times: numbers or `datetime64`.
            windows: The spans to look back over. None is all earlier time.
            where: Which events count: a mask, or the name of a column of booleans or of 0 and 1.
            delay: The span that an event takes to become known, as a purchase does after its click.
            events: Another dataset to take the events from. The rows then need only `by` and
                `time`, and an unknown group has no events. That dataset keeps its index for the
                next call.
            prefix: What the new columns' names begin with. The default is the names of `by`, each
                followed by `_`.

        Returns:
            This data with an int64 count such as `item_count_7d` for each window, float32 figures
            such as `item_click_mean_7d`, and a float32 `item_since`: the time from the last event,
            in seconds for a `datetime64`. With no events, counts and sums are 0 and the rest NaN.

        Examples:
            >>> log = Dataset.from_arrays({"ad": [7, 7, 7], "at": [0, 5, 8], "click": [1, 0, 1]})
            >>> log = log.with_aggregates({"click": "sum"}, by="ad", time="at", windows=[6, None])
            >>> [log[name].tolist() for name in ("ad_count_6", "ad_click_sum", "ad_since")]
            [[0, 1, 1], [0.0, 1.0, 1.0], [nan, 5.0, 3.0]]
        """
        lookback = Lookback(self._table, _events(events), by, time, delay, "with_aggregates")
        return self._with(with_aggregates(lookback, statistics, windows, where, prefix))

    def with_sessions(
        self, *, by: str | Sequence[str], time: str, gap: str | float, into: str = "session"
    ) -> Dataset:
        """Number the sessions: the runs of a group's events with no pause longer than `gap`.

        Args:
            by: One or more columns that name the group.
            time: The column of times: numbers or `datetime64`.
            gap: The longest pause within a session: text such as "30m" for a `datetime64`, and
                otherwise a number.
            into: The new column's name.

        Returns:
            This data with an int64 column, which has another number for each session in the data.
            Sessions that were numbered in other data are not stacked or appended to these.

        Examples:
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
        """Keep only the events whose values are new in their group, which removes duplicates.

        Args:
            columns: One or more columns whose values are compared. NaN equals NaN here.
            by: One or more columns that name the group.
            time: The column that orders the events, as in `with_history`. Ties go by the data's
                order.
            adjacent: True drops only an event that repeats the one just before it.

        Returns:
            A view of the rows that are left, in the data's order.

        Examples:
            >>> log = Dataset.from_arrays({"user": [7, 7, 7, 7], "item": [10, 10, 11, 10]})
            >>> log.drop_repeats("item", by="user", adjacent=True)["item"].tolist()
            [10, 11, 10]
        """
        return self._with(sequences.drop_repeats(self._table, columns, by, time, adjacent))

    def windows(self, column: str, length: int, *, stride: int | None = None) -> Dataset:
        """Cut each row's sequence into the sliding windows that cover it.

        Windows are cut from the end and listed oldest first. So only the oldest may be short, and
        an empty row gives none.

        Args:
            column: The ragged column to cut. Columns whose rows are as long as its rows, such as
                the other members after `group_by`, are cut alike. The rest repeat.
            length: The most entries of a window.
            stride: How far apart the windows end. It is at most `length`, which is the default.

        Returns:
            A view with one row for each window.

        Examples:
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
        """Look each row's key up in another dataset, such as a table of items.

        Args:
            other: The dataset to look in. A repeated key is an error, unless there is `as_of`.
            on: One or more columns with the rows' keys. A single ragged one, such as a history,
                gives ragged columns.
            key: The columns with the keys of `other`. The default is `on`.
            as_of: A column of times, or the names of ours and the other's. A row then gets the last
                row of its key whose time is at or before its own; of equal times, the last in
                `other`. With none, the key is absent.
            prefix: What the new columns' names begin with. A clash of names is an error.
            missing: What an absent key does. "raise" is an error from this call. "drop" leaves the
                row out, unless `on` has several keys a row. "fill" gives NaN, NaT, -1, empty text
                or an empty row, and is an error for unsigned and boolean columns.

        Returns:
            A view that adds the columns of `other`, but for its keys and its `as_of`.

        Examples:
            >>> items = Dataset.from_arrays({"item": [10, 11], "brand": [4, 5]})
            >>> Dataset.from_arrays({"item": [11, 10, 11]}).join(items, "item")["brand"].tolist()
            [5, 4, 5]
        """
        return self._with(join(self._table, table_of(other), on, key, as_of, prefix, missing))

    def group_by(
        self, column: str | Sequence[str], *, sort_by: str | Sequence[str] | None = None
    ) -> Dataset:
        """Make one row of each group, which turns documents into queries and a log into sequences.

        Args:
            column: One or more columns that name the group.
            sort_by: One or more columns that order a group's rows. The default is the data's order.

        Returns:
            A view of the groups, in order of first appearance. The other columns gain a ragged
            axis.

        Examples:
            >>> log = Dataset.from_arrays({"user": [7, 3, 7], "item": [10, 11, 12]})
            >>> log.group_by("user")["item"].row(0).tolist()
            [10, 12]
        """
        keys = column_names(self._table, column, "group_by")
        order = () if sort_by is None else column_names(self._table, sort_by, "sort_by")
        return self._with(Grouped(flattened(self._table, SOURCE_DEPTH), keys, order))

    def select(self, *names: str | Iterable[str]) -> Dataset:
        """Choose columns.

        Args:
            *names: The columns to keep, or a list of them.

        Returns:
            A view of those columns.

        Examples:
            >>> Dataset.from_arrays({"a": [1], "b": [2], "c": [3]}).select("a", "c")
            Dataset(1 row; a: int64, c: int64)
        """
        chosen = self._named(names, "select")
        return self._with(Beside(dict.fromkeys(chosen, self._table), len(self)))

    def with_columns(self, columns: Mapping[str, Any] | None = None, /, **named: Any) -> Dataset:
        """Add or replace columns.

        Args:
            columns: For each name, whatever `from_arrays` takes, with one entry a row.
            **named: More columns, by keyword.

        Returns:
            A view with those columns beside the others.

        Examples:
            >>> data = Dataset.from_arrays({"rating": [5, 2]})
            >>> data.with_columns(liked=data["rating"] > 3)["liked"].tolist()
            [True, False]
        """
        added = _table_from({**(columns or {}), **named})
        if added.schema and added.rows != len(self):
            raise ValueError(
                f'"{next(iter(added.schema))}" has {added.rows} rows, but the data has {len(self)}'
            )
        return self._with(with_added(self._table, added))

    def save(self, folder: Location, *, overwrite: bool = False, append: bool = False) -> Dataset:
        """Write these rows to a store, which `fl.read` maps without parsing.

        Args:
            folder: The store's path or URL.
            overwrite: True replaces a store that is there.
            append: True adds the rows to a store that is there.

        Returns:
            The dataset of the whole store.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Dataset.from_arrays({"x": [1, 2]}).save(f"{folder}/store")
            Dataset(2 rows; x: int64)
        """
        return stored(build_store(rows_of(self), folder, if_exists_from(overwrite, append)).store)

    def batch(self, outputs: Outputs | None = None, *, to: str = "numpy") -> dict[str, Any]:
        """Make one batch of all rows.

        Args:
            outputs: For each key of the batch, a column's name or a layout, as for a `Loader`. The
                default is all columns.
            to: The framework of the arrays, as for a `Loader`.

        Returns:
            A dict of arrays, which owns its memory.

        Examples:
            >>> Dataset.from_arrays({"x": [1, 2, 3]})[1:].batch()
            {'x': array([2, 3])}
        """
        deliver = hand_over(to)
        return deliver(assemble(self._gathered(needed_columns(outputs, self.schema)), outputs))

    def to_scipy(self, width: int | None = None) -> Any:
        """Make a sparse matrix of the columns `ids` and `values`, as `fl.csr` does.

        Args:
            width: The number of columns. By default the largest id is the last column, so pass it
                where two matrices must agree.

        Returns:
            A new `scipy.sparse.csr_array` [rows, width].

        Examples:
            >>> Dataset.from_arrays({"ids": [[2], [0, 1]]}).to_scipy().shape
            (2, 3)
        """
        layout = csr(0 if width is None else width)
        columns = self._gathered(needed_columns({"matrix": layout}, self.schema))
        return widest_csr(columns) if width is None else layout(columns)

    def to_arrow(self) -> Any:
        """Make an Arrow table of all rows. Ragged columns become lists.

        Returns:
            A `pyarrow.Table`, which shares this data's memory where it can.

        Examples:
            >>> Dataset.from_arrays({"ids": [[4, 7], []]}).to_arrow().to_pydict()
            {'ids': [[4, 7], []]}
        """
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
    """Put datasets one after another, without a copy.

    A column that is float32 in some and float64 in others is float64, and times get the finest
    unit. Ids of different fits, and times with and without a zone, are refused.

    Args:
        datasets: One or more datasets of one schema.

    Returns:
        A view of all their rows.

    Examples:
        >>> day = Dataset.from_arrays({"x": [1, 2]})
        >>> concat([day, day[:1]])["x"].tolist()
        [1, 2, 1]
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
