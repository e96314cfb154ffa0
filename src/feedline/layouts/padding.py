"""Ragged rows as a rectangle."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from feedline._native import layouts as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array, Int64Array, Ragged, row_count
from feedline.layouts.base import (
    BuiltInLayout,
    Columns,
    Layout,
    numeric_type,
    refuse_uncalled,
)
from feedline.layouts.entries import as_ragged
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.layouts.sparse import DenseLayout
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import WrongArgument


class Padded(NamedTuple):
    """A Padded is a batch of rows that `pad` has filled up to one length.

    Args:
        values: The entries and the filling, [rows, length, ...].
        lengths: The entries of each row, int64 [rows].
        mask: True at entries and false at filling, bool [rows, length].

    Examples:
        >>> pad("ids")({"ids": [[4, 7], [2]]}).mask.tolist()
        [[True, True], [True, False]]
    """

    values: Any
    lengths: Any
    mask: Any


# Twice as fast as the constructor.
_padded = functools.partial(tuple.__new__, Padded)


def pad(
    column: str | Layout,
    *,
    length: int | None = None,
    multiple: int = 1,
    fill: float | None = None,
    side: str = "right",
    terminal: float | None = None,
    keep: str | None = None,
) -> Layout:
    """Lay a ragged column out as a rectangle, with lengths and a mask.

    A `fill` or `terminal` that the column's dtype cannot hold is an error.

    Args:
        column: A column's name. On grouped data it may be a layout, which is applied to the members
            of all groups: `fl.pad(fl.dense(137))` is [queries, documents, 137].
        length: The length of every batch. By default, that of the batch's longest row.
        multiple: The length is rounded up to a multiple of this, so that a compiler sees few
            shapes.
        fill: The number that fills a row up. The default is 0, or -100 for the target of `mask`.
        side: Where the filling goes, "right" or "left".
        terminal: A symbol to append to each row. `length`, the lengths and the mask count it.
        keep: What stays of a row longer than `length`, "first" or "last". By default, such a row is
            an error.

    Returns:
        A layout that gives a `Padded`, whose values [rows, length, ...] keep the column's dtype.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"tour": [[1, 3, 2], [1]]})
        >>> values, lengths, mask = data.batch({"y": fl.pad("tour", terminal=0, fill=-1)})["y"]
        >>> values.tolist(), lengths.tolist()
        ([[1, 3, 2, 0], [1, 0, -1, -1]], [4, 2])
    """
    if keep is not None and one_of("keep", keep, ("first", "last")) and length is None:
        raise WrongArgument(f'keep="{keep}" needs length=, the number of entries to keep')
    for name, symbol in ("fill", fill), ("terminal", terminal):
        if not isinstance(symbol, numbers.Real | np.bool_ | None):
            raise WrongArgument(f"{name} must be a number, not {symbol!r}")
    padding = _PadOptions(
        None if length is None else whole_number("length", length, least=1, most=2**62),
        whole_number("multiple", multiple, least=1, most=2**62),
        fill.item() if isinstance(fill, np.generic) else fill,
        one_of("side", side, ("right", "left")) == "left",
        terminal.item() if isinstance(terminal, np.generic) else terminal,
        keep,
    )
    if isinstance(column, str):
        return PadColumn(column, padding)
    if not callable(column):
        raise WrongArgument(f"pad takes a column's name or a layout, not {column!r}")
    refuse_uncalled(column)
    return PadMembers(column, padding)


@dataclass(frozen=True)
class _PadOptions:
    """The checked options of `pad`, which it applies to flat values and their offsets."""

    length: int | None
    multiple: int
    fill: float | None
    left: bool
    terminal: float | None
    keep: str | None

    def kept(self, name: str, offsets: Int64Array, entries: int, rows: Int64Array) -> int:
        """How many entries of a row fit in the rectangle, not counting the terminal."""
        row, longest = native.longest_row(offsets, entries)
        if self.length is None:
            return longest
        kept = self.length - (self.terminal is not None)
        if longest > kept and self.keep is None:
            ending = "" if self.terminal is None else " and the terminal"
            raise ValueError(
                f'row {rows[row]} of "{name}" has {longest} entries{ending}, but '
                f'length={self.length}. Raise length, or pass keep="first" or keep="last".'
            )
        return kept

    def apply(self, name: str, values: Array, offsets: Int64Array, rows: Int64Array) -> Padded:
        return self.apply_to_all(name, [(values, offsets, rows)])[0]

    def apply_to_all(
        self, name: str, batches: Sequence[tuple[Array, Int64Array, Int64Array]]
    ) -> list[Padded]:
        """Pad batches of one type, each given as values, offsets and rows, in one native call."""
        dtype, inner = batches[0][0].dtype, batches[0][0].shape[1:]
        item_bytes, ending = dtype.itemsize * math.prod(inner), self.terminal is not None
        fill, terminal = _symbols(name, self.fill, self.terminal, dtype, inner)
        padded, jobs, most_kept = [], [], 0
        for values, offsets, rows in batches:
            count, kept = len(rows), self.kept(name, offsets, len(values), rows)
            width = -(-(kept + ending) // self.multiple) * self.multiple
            shape = (count, width, *inner)
            if (size := count * width * (item_bytes or 1)) > MAX_OUTPUT_BYTES:
                row, longest = native.longest_row(offsets, len(values))
                cause = f'row {rows[row]} of "{name}" has {longest} entries, padded to {width}'
                raise too_large(cause, shape, size, "Pass a shorter length= with keep=")
            out = np.empty(shape, dtype) if fill is None else np.full(shape, fill)
            lengths, mask = np.empty(count, np.int64), np.empty((count, width), bool)
            padded.append(_padded((out, lengths, mask)))
            values, most_kept = np.ascontiguousarray(values), max(most_kept, kept)
            if dtype.kind in "Mm":
                values, out = values.view(np.int64), out.view(np.int64)
            jobs.append((values, offsets, out, lengths, mask))
        rule = item_bytes, most_kept, self.keep == "last", self.left, terminal, fill is None
        native.pad(jobs, *rule)
        return padded


@functools.lru_cache(256)
def _symbols(
    name: str,
    fill: float | None,
    terminal: float | None,
    dtype: np.dtype[np.generic],
    shape: tuple[int, ...],
) -> tuple[Array | None, bytes | None]:
    """`fill` in `dtype` (None for zeros), and `terminal` as the bytes of one entry."""

    def exactly(option: str, symbol: float) -> Array:
        try:
            with np.errstate(all="raise", under="ignore"):
                held = np.array(symbol).astype(np.int64 if dtype.kind in "Mm" else dtype)
            if dtype.kind == "f" or held.item() == symbol:
                return held.view(dtype)
        except (ArithmeticError, ValueError):
            pass
        raise ValueError(f'"{name}" is {dtype}, which cannot hold {option}={symbol!r}')

    if dtype.kind not in "biufMm":
        raise ValueError(f'"{name}" is {dtype}, and only numbers can be padded')
    filling = exactly("fill", fill) if fill else None
    if terminal is None:
        return filling, None
    return filling, np.full(shape, exactly("terminal", terminal)).tobytes()


@dataclass(frozen=True)
class PadColumn(BuiltInLayout):
    """The layout that `pad` returns for a column's name."""

    column: str
    padding: _PadOptions

    def reads(self, schema: Schema) -> list[str]:
        name, kind = self.column, numeric_type(schema, self.column)
        if not kind.shape:
            raise ValueError(f'"{name}" has one value a row, so there is nothing to pad')
        if None in kind.shape[1:]:
            raise ValueError(f'"{name}" is {kind!r}. Pad both levels: fl.pad(fl.pad("{name}")).')
        _symbols(name, self.padding.fill, self.padding.terminal, kind.dtype, ())
        return [name]

    def lay_out(self, columns: Columns) -> Padded:
        return self.lay_out_all([columns])[0]

    def lay_out_all(self, batches: Sequence[Columns]) -> list[Padded]:
        padding, fills = self.padding, batches[0]._fills
        if padding.fill is None and self.column in fills:
            padding = replace(padding, fill=fills[self.column])
        return padding.apply_to_all(self.column, list(map(self._flat, batches)))

    def _flat(self, columns: Columns) -> tuple[Array, Int64Array, Int64Array]:
        column = columns._column(self.column)
        values, offsets = as_ragged(column, len(columns.rows))
        if not isinstance(values, np.ndarray) or getattr(column, "ndim", None) == 1:
            self.reads(columns._schema)
        return values, offsets, columns.rows


@dataclass(frozen=True)
class PadMembers(BuiltInLayout):
    """A layout that applies `layout` to the members of all groups, then pads by group."""

    layout: Layout
    padding: _PadOptions

    def reads(self, schema: Schema) -> list[str]:
        members = {n: replace(k, shape=k.shape[1:]) for n, k in schema.items() if k.shape}
        ragged = [name for name, kind in schema.items() if kind.ragged]
        names = self.layout.reads(members) if isinstance(self.layout, BuiltInLayout) else ragged
        names = names or ragged[:1]
        if not names or (type(self.layout) is DenseLayout and not members[names[0]].shape):
            raise ValueError("padding a layout needs grouped data. Call data.group_by(column).")
        return names

    def lay_out(self, columns: Columns) -> Padded:
        names = self.reads(columns._schema)
        groups = {name: Ragged(*as_ragged(columns[name], len(columns.rows))) for name in names}
        first = groups[names[0]]
        for name, group in groups.items():
            if not np.array_equal(group.offsets, first.offsets):
                raise ValueError(
                    f'padding a layout needs grouped data, but the rows of "{names[0]}" and '
                    f'"{name}" differ in length. Call data.group_by(column), or select columns.'
                )
        kept = self.padding.kept(names[0], first.offsets, row_count(first.values), columns.rows)
        if self.padding.keep and kept < first.lengths.max(initial=0):
            cut = (-kept, None) if self.padding.keep == "last" and kept else (0, kept)
            groups = {name: group.slice(*cut) for name, group in groups.items()}
            first = groups[names[0]]
        members = Columns(
            {name: group.values for name, group in groups.items()},
            np.repeat(columns.rows, first.lengths),
            None if columns.valid is None else np.repeat(columns.valid, first.lengths),
        )
        return _pad_all(self.padding, names[0], self.layout(members), first.offsets, columns.rows)


def _pad_all(
    padding: _PadOptions, name: str, laid: object, offsets: Int64Array, rows: Int64Array
) -> Padded:
    """Pad what a layout gave for the members: an array, or a Padded or dict of arrays."""
    if isinstance(laid, np.ndarray) and laid.shape[:1] == (offsets[-1],):
        return padding.apply(name, laid, offsets, rows)
    if isinstance(laid, Padded):
        zeros = replace(padding, fill=0, terminal=None if padding.terminal is None else 0)
        parts = [
            _pad_all(rule, name, part, offsets, rows)
            for rule, part in zip((padding, zeros, zeros), laid, strict=True)
        ]
        return parts[0]._replace(values=Padded(*(part.values for part in parts)))
    if isinstance(laid, dict) and laid:
        parts = [_pad_all(padding, name, part, offsets, rows) for part in laid.values()]
        return parts[0]._replace(values={k: p.values for k, p in zip(laid, parts, strict=True)})
    raise ValueError(
        "only a layout that gives an array with one entry a member can be padded, such as "
        f"fl.dense, fl.one_hot or fl.pad. This one gave a {type(laid).__name__}."
    )
