"""Which steps make a raw click log ready for training."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TypeAlias

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import TEXT, Column, ColumnType
from feedline.features.base import Step
from feedline.features.hashing import Hash
from feedline.features.scaling import Log1p, Standardize
from feedline.features.stacking import Stacking
from feedline.features.times import TimeParts
from feedline.features.vocabulary import Vocabulary
from feedline.runtime.errors import UnknownColumn, WrongArgument

# Gives the innermost values of the named column, part by part.
ValuesOf: TypeAlias = Callable[[str], Iterator[Column]]

_CRITEO = {"label": (), "dense": (13,), "sparse": (26,)}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The settings of `feedline prepare`, as JSON values. Messages name its flags."""

    min_count: int | None = None
    max_size: int | None = None
    buckets: int | None = None
    shared: bool = False
    label: str | None = None
    counts: Sequence[str] = ()
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    one_table: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        if self.buckets and (self.min_count or self.max_size):
            raise WrongArgument("--hash needs no vocabulary: leave out --min-count and --max-size")
        if self.shared and self.one_table:
            raise WrongArgument(
                "--shared adds another offset to each field, so the columns of --one-table would "
                "not have equal ids. Leave out one of the two."
            )
        named = self.named_columns()
        if repeated := [name for name in named if named.count(name) > 1]:
            raise WrongArgument(f'the column "{repeated[0]}" is named twice')

    def fitted_types(self, schema: Schema, values_of: ValuesOf) -> Schema:
        """`schema`, with text for each column that has no value and shares its table with text."""
        types = dict(schema)
        for group in (schema.keys() & group for group in self.one_table):
            for name in group if any(schema[name].text for name in group) else ():
                if schema[name].dtype == "f8" and all(np.isnan(p).all() for p in values_of(name)):
                    types[name] = ColumnType(TEXT, schema[name].shape)
        return types

    def steps(self, schema: Schema, values_of: ValuesOf, guessed: Collection[str]) -> list[Step]:
        """A step for each column. Those in `guessed` may be whole numbers in a type of reals."""
        for name in self.named_columns():
            if name not in schema:
                raise WrongArgument(str(UnknownColumn(name, schema)))
        if {name: kind.shape for name, kind in schema.items()} == _CRITEO:
            if self.named_columns() not in ([], ["label"]):
                raise WrongArgument(
                    "--label, --counts, --keep, --drop and --one-table are not for Criteo"
                )
            return [Log1p("dense"), self._ids("sparse", None, self.shared)]
        label = self._label(schema)
        steps: list[Step] = []
        dense: list[str] = []
        sparse: list[str] = []
        apart = list(self.keep)
        for name, kind in schema.items():
            if name in (label, *self.keep, *self.drop):
                continue
            if group := next((group for group in self.one_table if name in group), None):
                steps += [self._ids(list(group), name, False)] if name == group[0] else []
                (apart if kind.shape else sparse).append(name)
                continue
            if _is_row_number(name, schema) and name not in self.counts:
                advice = "--keep passes it on, and --one-table makes it a field"
                warnings.warn(f'left out the column "{name}". {advice}.', stacklevel=1)
                continue
            if kind.dtype.kind in "Mm":
                steps.append(_time_parts(name, schema))
                sparse += [output for _, output in steps[-1]._routes]
                continue
            real = _holds_reals(kind, values_of(name), name in guessed)
            if name in self.counts:
                steps.append(Log1p(name))
            elif not real:
                steps.append(self._ids(name, name, self.shared and bool(kind.shape)))
            elif not kind.ragged:
                steps.append(Standardize(name))
            (apart if kind.shape else dense if real or name in self.counts else sparse).append(name)
        if not steps:
            raise WrongArgument(f'beside the label "{label}" there is no column to prepare')
        for name, parts in ("label", [label]), ("dense", dense), ("sparse", sparse):
            if parts and name in apart:
                raise WrongArgument(f'the result has a column "{name}" of its own: --drop this one')
        stacking = Stacking(label, dense, sparse, apart, self.shared)
        check_finite(stacking, schema, values_of, labelled=True)
        return [*steps, stacking]

    def differences(self, earlier: Plan) -> list[str]:
        """The names of the settings that `earlier` has otherwise."""
        now, then = (json.loads(json.dumps(asdict(plan))) for plan in (self, earlier))
        return [name for name in now if now[name] != then[name]]

    def check_repeats(self, earlier: Plan) -> None:
        """An update takes its settings from the folder, but may be given them again."""
        for name in self.differences(earlier):
            if getattr(self, name):
                flag = "--hash" if name == "buckets" else "--" + name.replace("_", "-")
                raise WrongArgument(
                    f"the folder was prepared with another {flag} or none, which --update cannot "
                    "change. Leave it out."
                )

    def named_columns(self) -> list[str]:
        together = [name for group in self.one_table for name in group]
        return [*filter(None, [self.label]), *self.counts, *self.keep, *self.drop, *together]

    def _ids(self, name: str | list[str], prefix: str | None, shared: bool) -> Step:
        if self.buckets:
            return Hash(name, self.buckets, prefix=prefix, shared=shared, dtype="int32")
        least = self.min_count or 1
        return Vocabulary(
            name, min_count=least, max_size=self.max_size, shared=shared, dtype="int32"
        )

    def _label(self, schema: Schema) -> str:
        usual = [name for name in schema if name.lower() in ("label", "click")]
        if not self.label and len(usual) != 1:
            raise WrongArgument(
                "the training data needs a label. Name it with --label, among: " + ", ".join(schema)
            )
        label = self.label or usual[0]
        if schema[label].dtype.kind not in "biuf" or schema[label].shape:
            raise ValueError(
                f'the label "{label}" must be one number, not {schema[label]!r}. Write it as 0 and '
                f"1 in the data, read a CSV's true and false with --types {label}=bool, or name "
                "another column with --label."
            )
        return label


def check_finite(
    stacking: Stacking, schema: Schema, values_of: ValuesOf, *, labelled: bool
) -> None:
    """Refuse an infinite number, and a gap in a label that is needed: each makes a loss NaN."""
    for name in [stacking.label] * labelled + stacking.dense:
        row, is_label = 0, name == stacking.label
        for part in values_of(name) if name in schema and schema[name].dtype.kind == "f" else ():
            if is_label and not (finite := np.isfinite(part)).all():
                raise ValueError(
                    f'training row {row + np.argmin(finite)} has no "{name}", or an infinite one. '
                    "Label or remove such rows, or pass them with --apply."
                )
            if (infinite := np.isinf(part)).any():
                raise ValueError(
                    f'row {row + np.argmax(infinite)} of "{name}" is {part[infinite][0]}, which no '
                    f"model can take. Make it a gap, for a CSV with --missing={part[infinite][0]}."
                )
            row += len(part)


def _is_row_number(name: str, schema: Schema) -> bool:
    """True for an id, and for the index that pandas and R write without a name."""
    unnamed = name == "column_1" and "column_2" not in schema
    return unnamed or bool(re.fullmatch(r"id|unnamed: 0(\.\d+)?", name.lower()))


def _time_parts(name: str, schema: Schema) -> Step:
    """The step for a column of times. Only hours and weekdays repeat within a few weeks."""
    step = TimeParts(name, ["hour", "weekday"], dtype="int32")
    if schema[name].dtype.kind == "m" or schema[name].shape:
        raise WrongArgument(f'"{name}" is {schema[name]!r}. Name it in --keep or in --drop.')
    if taken := [output for _, output in step._routes if output in schema]:
        raise WrongArgument(
            f'the times of "{name}" would become the field "{taken[0]}", which is a column '
            f'already. Name "{name}" in --keep or in --drop.'
        )
    return step


def _holds_reals(kind: ColumnType, parts: Iterator[Column], guessed: bool) -> bool:
    """False for whole numbers, also where a gap has made reals of a `guessed` column."""
    if kind.dtype.kind != "f" or not guessed:
        return kind.dtype.kind == "f"
    has_gap = False
    for part in parts:
        known = part[~np.isnan(part)]
        if ((known != np.floor(known)) | (np.abs(known) > 2.0**53)).any():
            return True
        has_gap |= known.size < part.size
    return kind.dtype != "f8" and not has_gap
