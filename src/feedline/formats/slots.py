"""PaddleRec's slots: `slot:value slot:value ...`, and its dialects."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, NamedTuple

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema, chunk_rows
from feedline.columns.column import ColumnType, Ragged, blank_column, type_of
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.reals import as_reals, wider_type
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

WIDEST = 1 << 24


class _Slot(NamedTuple):
    """A slot that the user listed in `sparse` or `dense`."""

    name: str
    dense: bool
    width: int  # 0 for a ragged column


@dataclass(frozen=True, kw_only=True)
class Slots(LineFormat):
    """Reads and writes PaddleRec's slots: `slot:value slot:value ...`.

    Each listed slot is a column, and the others are skipped. A list of names gives ragged columns.
    A mapping to widths gives [rows, width], or [rows] for 1 and ragged for None; a row with another
    count is an error.

    With none listed, every slot is a ragged column, in order of first appearance. It has `id_dtype`
    if all its values are written as integers, and else `dtype`. An integer too large for `id_dtype`
    is an error even so; list its slot in `dense` if it is a real.

    Args:
        sparse: The slots that hold ids. A row that lacks one is empty, or with a width an error.
        dense: The slots that hold reals. A row that lacks one is empty, or with a width zeros.
        fill: The id that a row gets for a sparse slot that it lacks: once, or in every place of a
            width. With no slots listed it applies to all.
        value_first: If True, the tokens are `value:slot`, often with `id_dtype="uint64"`.
        counted: If True, a line such as `1 0 3 7 8 9` has each slot's count and then its values:
            the `sparse` slots as listed, then the `dense` ones.
        dtype: The type of reals, "float32" or "float64". By default it is float32, but float64 for
            a slot if float32 would not give back the digits of a value beyond ±2¹⁴.
        id_dtype: The type of ids: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> text = io.BytesIO(b"click:1 a:0 a:5\\nclick:0 b:7")
        >>> data = fl.read(text, fl.Slots(sparse={"click": 1, "a": None}))
        >>> data["click"].tolist(), data["a"].lengths.tolist()
        ([1, 0], [2, 0])
    """

    name: ClassVar[str] = "slots"

    dtype: str | None = None
    sparse: Sequence[str] | Mapping[str, int | None] = ()
    dense: Sequence[str] | Mapping[str, int | None] = ()
    fill: int | None = None
    value_first: bool = False
    counted: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags("value_first", "counted")
        self._set("sparse", _in_listed_order("sparse", self.sparse))
        self._set("dense", _in_listed_order("dense", self.dense))
        if self.fill is not None:
            self._set("fill", whole_number("fill", self.fill, most=np.iinfo(self.id_dtype).max))
        names = [slot.name for slot in self._listed]
        if len(names) > native.MOST_SLOTS:
            raise WrongArgument(f"{len(names):,} slots are listed, but 10,000 is the limit")
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise WrongArgument(f'the slot "{twice}" is listed twice')
        if self.counted and (self.value_first or not names):
            raise WrongArgument("counted=True needs the slots listed, and excludes value_first")

    @property
    def _listed(self) -> list[_Slot]:
        return [
            _Slot(entry, dense, 0) if isinstance(entry, str) else _Slot(entry[0], dense, entry[1])
            for dense, entries in ((False, self.sparse), (True, self.dense))
            for entry in entries
        ]

    def _scanner(self, dialect: None) -> native.Scanner:
        listed = self._listed
        return native.slots_scanner(*self._types, listed, self.fill, self.value_first, self.counted)

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        schema = dict(so_far)
        schema |= {name: wider_type(schema.get(name, kind), kind) for name, kind in found.items()}
        if len(schema) > native.MOST_SLOTS:
            raise ValueError("there are more than 10,000 slots. List those you need.")
        return schema

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        rows = chunk_rows(chunk)
        missing = {kind: self._missing(kind, rows) for kind in {*schema.values()} if kind.ragged}
        conformed = {n: chunk[n] if n in chunk else missing[schema[n]] for n in schema}
        for name, column in conformed.items():
            if type_of(column) != (kind := schema[name]):
                conformed[name] = as_reals(name, column, kind.dtype, exact=self.dtype is None)
        return conformed

    def _missing(self, kind: ColumnType, rows: int) -> Ragged:
        if self.fill is None:
            return blank_column(kind, rows)
        fill = float(self.fill) if kind.dtype.kind == "f" else self.fill
        return Ragged(np.full(rows, fill, kind.dtype), np.arange(rows + 1))

    def _write(self, table: Table, out: BinaryIO) -> None:
        slots = self._listed
        if slots:
            check_columns("this list of slots", table.schema, [slot.name for slot in slots])
        elif len(table.schema) > native.MOST_SLOTS:
            raise ValueError(f"there are {len(table.schema):,} columns, but 10,000 is the limit")
        unseen = set() if slots or not table.rows else {_checked_name(n) for n in table.schema}
        write_lines(table, out, lambda rows: self._parts(rows, unseen), mark_reals=True)
        if unseen:
            raise ValueError(
                f'"{min(unseen)}" is empty in every row, so it would be lost. List the slots.'
            )

    def _parts(self, rows: RowSlice, unseen: set[str]) -> list[LinePart]:
        listed, parts, tokens = self._listed, [], np.zeros(chunk_rows(rows.chunk), np.int64)
        for name, dense, width in listed or [_Slot(name, False, 0) for name in rows.chunk]:
            entries = rows.ids(name) if listed and not dense else rows.entries(name)
            values, offsets, lengths = *entries, entries.lengths
            if width:
                rows.refuse(lengths != width, f'has not {width} values in "{name}"')
            if self.fill is not None and not dense:
                rows.refuse(lengths == 0, f'has no "{name}", which fill would change')
            if len(values):
                unseen.discard(name)
            tokens += lengths + self.counted
            if self.counted:
                parts += [LinePart([(" ", lengths, "")]), LinePart([(" ", values, "")], offsets)]
            elif self.value_first:
                parts.append(LinePart([(" ", values, f":{name}")], offsets))
            else:
                parts.append(LinePart([(f" {name}:", values, "")], offsets))
        rows.refuse(tokens == 0, "has no values, and an empty line is no row")
        return parts


def _in_listed_order(option: str, given: Any) -> tuple[str | tuple[str, int], ...]:
    """The slots as names, or pairs of name and width. Unlike a dict's, a tuple's order counts."""
    if isinstance(given, Mapping):
        given = given.items()
    elif given is None or isinstance(given, str):
        given = [given] if given else []
    elif isinstance(given, set | frozenset | bytes) or not isinstance(given, Iterable):
        raise WrongArgument(
            f"{option} must be a list of names or a mapping to widths, not {given!r}"
        )
    entries: list[str | tuple[str, int]] = []
    for entry in given:
        paired = isinstance(entry, tuple | list) and len(entry) == 2
        name, width = entry if paired else (entry, None)
        name = str(name) if isinstance(name, numbers.Integral) else name
        _checked_name(name, WrongArgument)
        if width is not None:
            width = whole_number(f'the width of "{name}"', width, least=1, most=WIDEST)
        entries.append(name if width is None else (name, width))
    return tuple(entries)


def _checked_name(name: object, error: type[ValueError] = ValueError) -> str:
    if not (isinstance(name, str) and name and name.isprintable()) or {" ", ":"} & {*name}:
        raise error(f"a slot's name is text without blanks and colons, not {name!r}")
    return name
