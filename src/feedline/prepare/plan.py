"""Which steps make a raw click log ready for training."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from feedline.columns.chunks import Schema
from feedline.features.base import Step
from feedline.features.hashing import Hash
from feedline.features.scaling import Log1p, Standardize
from feedline.features.stacking import Stacking
from feedline.features.vocabulary import Vocabulary
from feedline.runtime.errors import UnknownColumn, WrongArgument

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

    def __post_init__(self) -> None:
        if self.buckets and (self.min_count or self.max_size):
            raise WrongArgument("--hash needs no vocabulary: leave out --min-count and --max-size")
        named = self.named_columns()
        if repeated := [name for name in named if named.count(name) > 1]:
            raise WrongArgument(f'the column "{repeated[0]}" is named twice')

    def steps(
        self, schema: Schema, values_of: Callable[[str], Iterator[Any]]
    ) -> tuple[list[Step], Stacking | None]:
        """`values_of` gives a column's parts, to tell integers with gaps from reals."""
        for name in self.named_columns():
            if name not in schema:
                raise WrongArgument(str(UnknownColumn(name, schema)))
        if {name: kind.shape for name, kind in schema.items()} == _CRITEO:
            if self.named_columns() not in ([], ["label"]):
                raise WrongArgument("--label, --counts, --keep and --drop are not for Criteo")
            return [Log1p("dense"), self._ids("sparse", None, self.shared)], None
        label = self._label(schema)
        if schema[label].dtype.kind == "f" and any(np.isnan(p).any() for p in values_of(label)):
            warnings.warn(f'some training rows have no "{label}": it is NaN there.', stacklevel=1)
        steps: list[Step] = []
        dense: list[str] = []
        sparse: list[str] = []
        apart = list(self.keep)
        for name, kind in schema.items():
            if name in (label, *self.keep, *self.drop):
                continue
            if name.lower() == "id":  # a value for each row would only fill the vocabulary
                warnings.warn(f'left out the column "{name}". --keep passes it on.', stacklevel=1)
                continue
            if kind.dtype.kind in "Mm":
                raise WrongArgument(f'"{name}" holds times. Name it in --keep or in --drop.')
            real = kind.dtype.kind == "f" and (kind.dtype != "f8" or _has_fraction(values_of(name)))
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
        return steps, Stacking(label, dense, sparse, apart, self.shared)

    def made(self, origin: Any) -> bool:
        """Whether the fit of `origin` had these settings. Those that it lacks were not given."""
        settings = json.loads(json.dumps(asdict(self)))
        return all(
            (origin["settings"].get(name) or None) == (given or None)
            for name, given in settings.items()
        )

    def named_columns(self) -> list[str]:
        return [*filter(None, [self.label]), *self.counts, *self.keep, *self.drop]

    def _ids(self, name: str, prefix: str | None, shared: bool) -> Step:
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
            raise ValueError(f'the label "{label}" must be one number, not {schema[label]!r}')
        return label


def _has_fraction(parts: Iterator[Any]) -> bool:
    for part in parts:
        known = part[~np.isnan(part)]
        if ((known != np.floor(known)) | (np.abs(known) > 2.0**53)).any():
            return True
    return False
