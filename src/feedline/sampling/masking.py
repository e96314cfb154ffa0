"""Masked-item training: entries of a sequence are hidden, and the model is asked for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Schema, schema_of
from feedline.columns.coercion import to_chunk
from feedline.columns.column import ColumnType, as_ragged
from feedline.layouts.base import Columns
from feedline.order.base import column_name
from feedline.runtime.arguments import is_finite, whole_number
from feedline.runtime.errors import UnknownColumn, WrongArgument
from feedline.sampling.base import BuiltInTransform, row_stream, with_new
from feedline.sampling.positives import shaped_like

# What PyTorch's losses pass over by default.
NO_TARGET = -100
DRAW_BITS = 53


def mask(column: str, share: float, *, token: int, target: str = "target") -> BuiltInTransform:
    """Make a Loader's transform that hides entries of each sequence, as BERT4Rec trains.

    Like negatives, the draws depend on the Loader's seed, the epoch and the row's place in it.

    Args:
        column: A column of lists of ids.
        share: The chance that an entry is hidden. A row that has entries loses at least one.
        token: The id that stands for a hidden entry. A row that has this id already is an error.
        target: The new column's name.

    Returns:
        A transform that changes `column` and adds the int64 column `target`. That has the true id
        of a hidden entry, and elsewhere -100, which PyTorch's losses pass over. `fl.pad` fills it
        with -100 too.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"items": [[7], [], [8, 9]]})
        >>> batch = next(iter(fl.Loader(data, 3, transform=fl.mask("items", 1, token=1))))
        >>> batch["items"].values.tolist(), batch["target"].values.tolist()
        ([1, 1, 1], [7, 8, 9])
    """
    if isinstance(share, bool) or not (is_finite(share) and 0 <= share <= 1):
        raise WrongArgument(f"share must be a chance from 0 to 1, such as 0.2, not {share!r}")
    token = whole_number("token", token, least=-(2**63), most=2**63 - 1)
    return Mask(column_name(column), float(share), token, column_name(target))


@dataclass(frozen=True)
class Mask(BuiltInTransform):
    """The transform that `mask` returns."""

    column: str
    share: float
    token: int
    target: str

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.column,)

    @property
    def hides(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.column,)

    def adds(self, schema: Schema) -> Schema:
        if self.column not in schema:
            raise UnknownColumn(self.column, schema)
        if self.target in schema:
            raise ValueError(f'there is a column "{self.target}" already. Pass another target=.')
        kind = schema[self.column]
        if len(kind.shape) != 1 or kind.dtype.kind not in "iu" or kind.dtype == np.uint64:
            raise ValueError(
                f'mask needs lists of ids, but "{self.column}" is {kind!r}. Make ids with a '
                "Vocabulary of feedline.features, and sequences with group_by."
            )
        limits = np.iinfo(kind.dtype.name)
        dtype = kind.dtype if limits.min <= self.token <= limits.max else np.dtype(np.int64)
        return {
            self.column: ColumnType(dtype, kind.shape, kind.meaning),
            self.target: ColumnType(np.dtype(np.int64), kind.shape),
        }

    def __call__(self, columns: Mapping[str, Any], rng: Any) -> dict[str, Any]:
        own = to_chunk({n: columns[n] for n in (self.column, self.target) if n in columns})
        dtype = self.adds(schema_of(own))[self.column].dtype
        values, offsets = as_ragged(given := own[self.column])
        if (values == self.token).any():
            raise ValueError(
                f'"{self.column}" has the id {self.token} already, so it cannot stand for a hidden '
                "entry. Pass a token= that no item has, such as one more than the largest id."
            )
        lengths = np.diff(offsets)
        key, places, _ = row_stream(rng, len(lengths), fixed=False)
        # Each row gets a start of its own, from which its entries are numbered.
        native.draw(starts := places.astype(np.int64), 2**62, key)
        draws = np.repeat(starts - offsets[:-1], lengths) + np.arange(len(values))
        native.draw(draws, 2**DRAW_BITS, native.derive(key, 1))
        lowest = np.minimum.reduceat(draws, offsets[:-1][lengths > 0])
        hidden = (draws < self.share * 2**DRAW_BITS) | (
            draws == lowest.repeat(lengths[lengths > 0])
        )
        shown = np.where(hidden, dtype.type(self.token), values)
        targets = np.where(hidden, values.astype(np.int64), NO_TARGET)
        new = {self.column: shaped_like(given, shown), self.target: shaped_like(given, targets)}
        result = with_new(columns, new)
        if not isinstance(result, Columns):
            result = Columns(result, np.full(len(lengths), -1))
        result._fills = {self.target: NO_TARGET}
        return result
