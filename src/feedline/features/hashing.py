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
    """A step that replaces text or whole numbers by a hash below `buckets` (feature hashing).

    The id is XXH32 of the prefix and the value's text, modulo `buckets`. A missing value (NaN,
    empty text or -1) has no text, 7 and 7.0 are one value, and no id is kept for padding.

    A column [rows, k] is by default hashed as PaddleRec hashes Criteo: in hex, with the prefixes
    "14", "15" and so on. That suits any other integer fields too, but a field's ids then depend on
    its place. Pass `prefix="", hex=False` for the ids of a column of one field.

    Args:
        column: The name of a column of text or whole numbers. A list of names gives equal values
            equal ids in all these columns, whatever their shapes. They hold all text or all
            numbers, and each then has one field.
        buckets: The number of ids of each field, at most 2**32.
        into: The name of a new column for the result. By default the result replaces `column`.
        shared: True adds each field's offset to its ids, for one embedding table. By default the
            ids count from 0 in each field.
        dtype: `"int64"`, or `"int32"`, which halves the size of a store.
        prefix: One text for all fields, or one for each. A column of one field has none by default.
        hex: Whether a number's text is at least eight lower-case hexadecimal digits, and not
            decimal. By default True for a column [rows, k].

    Examples:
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
    """A step that hashes each row's combination of values to an id (a feature cross).

    The hash is XXH32 of each value's text in turn, with the hash so far as its seed, so the order
    of the columns matters. A missing value is a value of its own, and 7 and 7.0 are one.

    Args:
        columns: The names of columns with one text or whole number a row. They stay.
        into: The name of the new int64 column.
        buckets: The number of ids, at most 2**32.

    Examples:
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
