"""Ids without a vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from feedline._native import features as native
from feedline.columns.column import Array, Column
from feedline.columns.ids import Ids
from feedline.features.base import CATEGORIES, Change, Route, RowStep, StepState, shape_of
from feedline.features.ids import IdStep
from feedline.features.tokens import tokens_of
from feedline.runtime.arguments import boolean, whole_number
from feedline.runtime.errors import WrongArgument

FIRST_CRITEO_TOKEN = 14


@dataclass(frozen=True)
class Hash(IdStep):
    """A step that replaces text or whole numbers in `column` by XXH32(prefix + text) % `buckets`.

    A missing value has no text. A number's text is decimal, or with `hex` at least eight
    hexadecimal digits. `prefix` is one text, or one for each field. By default a column of one
    field has no prefix, and a column [rows, k] is hashed as PaddleRec hashes Criteo: in hex, with
    prefixes from "14" on. `shared=True` adds each field's offset, for one embedding table. `dtype`
    is int64 or int32. `into` names a new column for the ids. A list of columns is one field,
    whatever their shapes: equal values get equal ids in all of them.

    >>> from feedline.features import Pipeline
    >>> Pipeline([Hash("site", 1000)])({"site": ["a", "b", "a"]})["site"].tolist()
    [110, 903, 110]
    """

    buckets: int
    _: KW_ONLY
    prefix: str | Sequence[str] | None = None
    hex: bool | None = None

    _takes = CATEGORIES

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("buckets", whole_number("buckets", self.buckets, least=1, most=2**32))
        self._set("hex", None if self.hex is None else boolean("hex", self.hex))
        if isinstance(self.prefix, list | tuple) and all(isinstance(p, str) for p in self.prefix):
            self._set("prefix", tuple(self.prefix))
        elif not isinstance(self.prefix, str | None):
            raise WrongArgument(f"prefix must be a text or a list of them, not {self.prefix!r}")

    @property
    def _tells_fields_apart(self) -> bool:
        return not self._one_table and (self.shared or self.prefix is None or self.hex is None)

    def _sizes(self, state: StepState) -> Sequence[int]:
        return [self.buckets] * self._field_count(state)

    def _lookup(self, state: StepState) -> Callable[[Column, Array], None]:
        count, several = self._field_count(state), bool(self._field_shape(state))
        if self.prefix is None:
            prefixes = [str(FIRST_CRITEO_TOKEN + i) if several else "" for i in range(count)]
        else:
            prefixes = [self.prefix] * count if isinstance(self.prefix, str) else list(self.prefix)
        if len(prefixes) != count:
            raise ValueError(f'"{self._title}" has {count} fields, but {len(prefixes)} prefixes')
        in_hex = several if self.hex is None else self.hex
        return lambda values, ids: native.hash_tokens(
            tokens_of(self._title, values), prefixes, in_hex, self.buckets, False, ids
        )


@dataclass(frozen=True)
class Cross(RowStep):
    """A step that hashes each row's combination of `columns` to an id below `buckets`.

    The columns hold text or whole numbers, and their order matters. The hash is XXH32 of each
    value's text in turn, with the hash so far as its seed. `into` names the new int64 column.

    >>> from feedline.features import Pipeline
    >>> crossing = Pipeline([Cross(["site", "hour"], 1000, into="site_hour")])
    >>> crossing({"site": ["a", "a", "a"], "hour": [9, 10, 9]})["site_hour"].tolist()
    [97, 698, 97]
    """

    buckets: int

    _takes = CATEGORIES

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("buckets", whole_number("buckets", self.buckets, least=1, most=2**32))

    def _ids(self, state: StepState, route: Route, inputs: Sequence[Ids | None]) -> Ids:
        return Ids((), ((self.into, self.buckets),))

    def _changes(self, state: StepState) -> list[Change]:
        def crossed(*columns: Column) -> Array:
            hashes = np.zeros(shape_of(columns[0]), np.uint32)
            for name, values in zip(self.columns, columns, strict=True):
                buckets = self.buckets if name == self.columns[-1] else 2**32
                tokens = tokens_of(name, values)
                native.hash_tokens(tokens, [""], False, buckets, True, hashes.reshape(-1))
            return hashes.astype(np.int64)

        return [crossed]
