"""A fitted step, which is a pure function of a chunk, and what a list of them makes of columns."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import (
    Chunk,
    Schema,
    empty_chunk,
    meanings_of,
    schema_of,
    with_meanings,
    with_written,
)
from feedline.columns.column import TEXT, Column, ColumnType, Ragged, blank_column, type_of
from feedline.columns.meaning import Meaning, zones_clash
from feedline.features.base import Change, Route, Step, StepState, Summary, fixed_shape, shape_of
from feedline.layouts.entries import as_ragged
from feedline.runtime.errors import UnknownColumn


@dataclass(frozen=True)
class FittedStep:
    """A step together with what it learned. Calling it on a chunk gives the columns it writes.

    `earlier_fits` has the step's hash from before each update.
    """

    step: Step
    state: StepState
    earlier_fits: tuple[str, ...] = ()

    def __call__(self, chunk: Chunk) -> Chunk:
        written = {}
        for (names, output), change in self.changes.items():
            if absent := [name for name in names if name not in chunk]:
                raise UnknownColumn(absent[0], chunk)
            if output in chunk and output in self.step._new_columns:
                raise name_taken(self.step, output)
            columns = [self._ragged_as_fitted(name, chunk[name]) for name in names]
            for name, column in zip(names[1:], columns[1:], strict=True):
                if not _have_equal_lengths(columns[0], column):
                    raise ValueError(
                        f'"{output}" takes one value of "{name}" for each of "{names[0]}", but '
                        "their rows differ in length"
                    )
            written[output] = _with_innermost(columns[0], change(*map(self.values, names, columns)))
        return written

    @cached_property
    def changes(self) -> dict[Route, Change]:
        return dict(zip(self.step._routes, self.step._changes(self.state), strict=True))

    @cached_property
    def fits(self) -> tuple[str, ...]:
        """`earlier_fits`, and a hash of what decides the step's results today.

        Stores keep these, so the hash of a fit must never change.
        """
        step, options = self.step, self.step._chosen_options()
        deciding = {name: options[name] for name in options.keys() - {"column", "into", "dtype"}}
        head = [type(step).__name__, deciding, step._field_shape(self.state)]
        return *self.earlier_fits, hash_of(head, step._learned_bytes(self.state))

    @property
    def first_change(self) -> Change:
        return next(iter(self.changes.values()))

    def grown(self, summary: Summary, threads: int) -> FittedStep:
        """This step once it has also learned from `summary`."""
        state = self.step._grow(self.state, self.first_change, summary, threads)
        grown = FittedStep(self.step, state, self.fits)
        self.step._hand_over(self.first_change, grown.first_change)
        return grown

    def _ragged_as_fitted(self, name: str, column: Column) -> Column:
        """Lists that all have one length, by chance, arrive as an array."""
        kind = self.state.inputs[name]
        if kind.ragged and getattr(column, "ndim", 1) > 1 + len(fixed_shape(kind)):
            return Ragged(*as_ragged(column, len(column)))
        return column

    def values(self, name: str, column: Column) -> Column:
        """The innermost values of an input, which must be of the kind that was fitted."""
        values, kind = innermost(column), self.state.inputs[name]
        shape, letter = fixed_shape(kind), kind.dtype.kind
        if isinstance(values, pa.Array):
            if letter == "U":
                return values
        elif letter in "UM" and values.dtype.kind != letter:
            # Text or times that are empty, or all None, arrive as floats.
            if values.ndim == 1 and values.dtype.kind == "f" and np.isnan(values).all():
                blanks = blank_column(ColumnType(TEXT, ()), len(values))
                return blanks if letter == "U" else np.full(len(values), "NaT", "M8[s]")
        elif values.dtype.kind in ("M" if letter == "M" else "biuf") and (
            not shape or values.shape[1:][-len(shape) :] == shape
        ):
            return values
        held = {"U": "text", "M": "times"}.get(letter, "numbers")
        remedy = "for a CSV, give the column's type with types="
        if shape:
            held += f" of shape {list(shape)}"
            remedy = "lists that are all of one length count as fields, unless they are a Ragged"
        elif letter == "M":
            remedy = "pass datetime or datetime64 values, and for a CSV name the column in times="
        raise ValueError(
            f'"{name}" held {held} when it was fitted, but now holds {type_of(values)!r}. '
            f"Read both alike: {remedy}."
        )

    def __reduce__(self) -> tuple[object, ...]:
        return FittedStep, (self.step, self.state, self.earlier_fits)


def applied(steps: Iterable[FittedStep], chunk: Chunk) -> Chunk:
    changed = chunk.copy()  # Unlike dict(chunk), this gathers none of a batch's unread columns.
    for fitted in steps:
        changed = fitted.step._result(changed, fitted(changed))
    return changed


def schema_after(steps: Sequence[FittedStep], schema: Schema) -> Schema:
    """The schema that `steps` make of `schema`. Each column that they write remembers its fit.

    A column made from a history is a history too, and one made from joined columns is joined.
    """
    types = schema_of(applied(steps, empty_chunk(schema)))
    written: dict[str, Meaning] = {}
    for fitted in steps:
        for route in fitted.step._routes:
            inputs = [written.get(name) or schema[name].meaning for name in route.inputs]
            for name, meaning in zip(route.inputs, inputs, strict=True):
                check_zone(name, fitted.state.inputs[name], meaning)
            given = [meaning.ids for meaning in inputs]
            fits = _joint_fits([fitted.fits, *(ids.fits for ids in given if ids)])
            written[route.output] = Meaning(
                ids=replace(fitted.step._ids(fitted.state, route, given), fits=fits),
                lineage=tuple(dict.fromkeys(made for each in inputs for made in each.lineage)),
                joined=all(meaning.joined for meaning in inputs),
                linked=any(meaning.linked for meaning in inputs),
            )
    kept = {name: types[name] for name in written if name in types}
    return with_meanings(types, meanings_of(with_written(schema, with_meanings(kept, written))))


def check_zone(name: str, fitted: ColumnType, given: Meaning) -> None:
    if zones_clash(fitted.meaning.zone, given.zone):
        raise ValueError(
            f'"{name}" has times with an offset or zone in only one of the fit and these rows, so '
            "their hours would differ. Give both of them one, or neither."
        )


def _joint_fits(histories: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The fits of a column that several steps made: after each update, a hash of all of theirs."""
    if len(histories) == 1:
        return histories[0]
    updates = range(max(map(len, histories)))
    return tuple(hash_of([own[min(n, len(own) - 1)] for own in histories]) for n in updates)


def hash_of(described: object, contents: Iterable[bytes | memoryview] = ()) -> str:
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:16]


def needed_for(steps: Sequence[Step], names: Iterable[str]) -> tuple[list[int], list[str]]:
    """The numbers of the steps that make the columns `names`, and the columns that they take."""
    numbers, columns = [], dict.fromkeys(names)
    for number in reversed(range(len(steps))):
        if made := [route.output for route in steps[number]._routes if route.output in columns]:
            numbers.append(number)
            for name in made:
                del columns[name]
            columns |= dict.fromkeys(steps[number]._inputs)
    return numbers[::-1], list(columns)


def name_taken(step: Step, output: str) -> ValueError:
    return ValueError(
        f'{type(step).__name__} writes the new column "{output}", but the data has one already. '
        "Give the step another into=, or leave that column out."
    )


def innermost(column: Column) -> Column:
    return innermost(column.values) if isinstance(column, Ragged) else column


def _have_equal_lengths(first: Column, second: Column) -> bool:
    if isinstance(first, Ragged) and isinstance(second, Ragged):
        same_rows = np.array_equal(first.offsets, second.offsets)
        return same_rows and _have_equal_lengths(first.values, second.values)
    if isinstance(first, Ragged) or isinstance(second, Ragged):
        return False
    return bool(shape_of(first) == shape_of(second))


def _with_innermost(column: Column, values: Column) -> Column:
    if isinstance(column, Ragged):
        return Ragged(_with_innermost(column.values, values), column.offsets)
    return values
