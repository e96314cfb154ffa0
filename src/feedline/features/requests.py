"""A request's lists, records or data frame, made into the columns that training had.

A few rows say little about their type: `[None]` may be text, a number or an empty list, and 0.7
may have been float32. So the columns that the fit saw decide.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Chunk, share_equal_offsets
from feedline.columns.coercion import stated_zones, to_chunk
from feedline.columns.column import Column, ColumnType, Ragged, blank_column, row_count
from feedline.columns.meaning import PLAIN
from feedline.features.base import CATEGORIES
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import FittedStep, check_zone
from feedline.features.vocabulary import IdLookup
from feedline.runtime.errors import UnknownColumn, WrongArgument

_LISTS = (list, tuple, np.ndarray)


def request_columns(request: Any) -> Mapping[str, Column]:
    """The columns of a request, which is a dict of them, a list of dicts or a data frame."""
    if isinstance(request, dict | Mapping):
        return request
    if isinstance(request, list | tuple) and all(isinstance(r, dict | Mapping) for r in request):
        names = dict.fromkeys(name for row in request for name in row)
        return {name: [row.get(name) for row in request] for name in names}
    if isinstance(request, pa.Table | pa.RecordBatch):
        return {name: request[name] for name in request.column_names}
    if type(request).__name__ == "DataFrame":
        return {name: request[name] for name in request.columns}
    raise WrongArgument(
        "expected a dict of columns, a list of dicts or a data frame, found "
        f"{type(request).__name__}. For a Dataset, use transform(data)."
    )


class RequestServer:
    """Applies a fit to requests."""

    def __init__(self, fit: FittedPipeline) -> None:
        self.fit = fit
        used = fit.inputs
        tokens = {name for f in fit.steps if f.step._takes is CATEGORIES for name in f.state.inputs}
        # Reals are rounded as they were in training. Other columns pass on as they are given.
        self._rounded = {
            name
            for name, kind in fit.seen.items()
            if kind.dtype in (np.float16, np.float32)
            and name not in tokens
            and (name in used or kind.ragged)
        }
        # A vocabulary of single values goes first and straight from the request's list, unless an
        # earlier step reads or writes its column.
        self._lookups: dict[str, tuple[Callable[..., bool], np.dtype[np.generic], FittedStep]] = {}
        self._others = []
        touched: set[str] = set()
        for fitted in fit.steps:
            columns = {*fitted.state.inputs, *fitted.step._new_columns}
            alone = len(columns) == 1 and not columns & touched
            lookup = fitted.first_change if alone and not fitted.state.first_input.shape else None
            if isinstance(lookup, IdLookup) and lookup.takes_lists:
                self._lookups[min(columns)] = lookup.table.find_listed, lookup.dtype, fitted
            else:
                self._others.append(fitted)
            touched |= columns

    def __call__(self, rows: object) -> Chunk:
        no_rows = isinstance(rows, list | tuple) and not rows
        request = {name: [] for name in self.fit.seen} if no_rows else request_columns(rows)
        chunk, counts, lookups, found = {}, set(), self._lookups, 0
        for name, given in request.items():
            if lookup := lookups.get(name):
                found += 1
                if type(given) is list:
                    chunk[name] = ids = np.empty(len(given), lookup[1])
                    if lookup[0](given, ids):
                        counts.add(len(given))
                        continue
            chunk[name] = self._column(name, given)
            counts.add(row_count(chunk[name]))
            if lookup:
                chunk |= lookup[2](chunk)
        if found < len(lookups):
            raise UnknownColumn(next(name for name in lookups if name not in chunk), chunk)
        if len(counts) > 1:
            to_chunk(chunk)  # says how many rows each has
        if found < len(chunk):
            share_equal_offsets(chunk)
        for fitted in self._others:
            chunk = fitted.step._result(chunk, fitted(chunk))
        return chunk

    def _column(self, name: str, given: object) -> Column:
        if (kind := self.fit.seen.get(name)) is None:
            return _as_given(name, given)
        rows = _python_rows(given, kind)
        column = _as_given(name, given) if rows is None else _from_rows(name, rows, kind)
        if kind.meaning.zone is not None and rows is None and name in self.fit.inputs:
            check_zone(name, kind, stated_zones({name: given}, {name: column}).get(name, PLAIN))
        return _as_reals(column, kind.dtype) if name in self._rounded else column


def _as_given(name: str, given: object) -> Column:
    return to_chunk({name: given})[name]


def _python_rows(given: Any, kind: ColumnType) -> Sequence[Any] | None:
    """The rows as Python's objects, or None if `given` has a type of its own to go by."""
    if isinstance(given, Ragged):
        return None
    if isinstance(given, list | tuple):
        return given
    if isinstance(given, pa.Array | pa.ChunkedArray):
        return given.to_pylist() if given.null_count == len(given) else None
    if hasattr(given, "to_list"):  # a Series, whose NumPy form may have lost lists or digits
        typed = not kind.shape and np.asarray(given).dtype.kind == kind.dtype.kind
        return None if typed else given.to_list()
    objects = type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind == "O"
    return list(given) if objects else None


def _from_rows(name: str, rows: Sequence[Any], kind: ColumnType) -> Column:
    if not len(rows):
        return blank_column(kind)
    types = set(map(type, rows))
    if types in ({int}, {float}) and not kind.shape and kind.dtype.kind in "biuf":
        return _as_given(name, rows)
    if not types <= {int, str, list}:
        rows = [None if _is_gap(row) else row for row in rows]
    inner = ColumnType(kind.dtype, kind.shape[1:])
    if kind.ragged and all(row is None or isinstance(row, _LISTS) for row in rows):
        rows = [() if row is None else row for row in rows]
        lengths = [len(row) for row in rows]
        return Ragged.from_lengths(_from_rows(name, _entries(rows), inner), lengths)
    if kind.shape and all(isinstance(row, _LISTS) and len(row) == kind.shape[0] for row in rows):
        entries = _from_rows(name, _entries(rows), inner)
        if isinstance(entries, np.ndarray):
            return entries.reshape(len(rows), -1, *entries.shape[1:])
    if kind.text:
        try:
            with suppress(pa.ArrowException):  # a step will say that it is not text
                return pa.array(["" if row is None else row for row in rows], pa.large_string())
        except UnicodeError as error:
            raise ValueError(f'"{name}" holds text that is not valid Unicode: {error}') from None
    gaps = sum(row is None for row in rows)
    if gaps == len(rows) and kind.dtype.kind in "Mm":
        return np.full(gaps, "NaT", kind.dtype)
    if gaps and any(isinstance(row, int | np.integer) and abs(int(row)) > 2**53 for row in rows):
        if kind.dtype == np.uint64:
            raise ValueError(f'"{name}" is uint64, which has no missing value. Pass an unused id.')
        rows = [-1 if row is None else row for row in rows]  # NaN would round these ids
    return _as_given(name, rows)


def _entries(rows: Sequence[Iterable[object]]) -> list[object]:
    return [entry for row in rows for entry in row]


def _is_gap(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return type(value).__name__ in ("NAType", "NaTType")  # the gaps of pandas


def _as_reals(column: Column, dtype: np.dtype[np.generic]) -> Column:
    if isinstance(column, Ragged):
        return Ragged(_as_reals(column.values, dtype), column.offsets)
    numbers = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
    return column.astype(dtype, copy=False) if numbers else column
