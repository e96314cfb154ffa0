"""A Loader's `transform` argument: one function or a list of them, applied to each batch."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias, cast

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Column, Ragged, row_count
from feedline.layouts.base import Columns, Outputs, needed_columns
from feedline.loader.lazy_columns import UNREAD, LazyColumns
from feedline.runtime.errors import WrongArgument
from feedline.sampling.base import BuiltInTransform, RowSeeds, TypedTransform

Transform: TypeAlias = Callable[[Columns, "np.random.Generator"], Mapping[str, Column] | None]


def checked_transforms(given: Transform | Sequence[Transform] | None) -> list[Transform]:
    if given is None:
        return []
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if wrong := [transform for transform in listed if not callable(transform)]:
        raise WrongArgument(
            f"transform must be a function of (columns, rng), or a list of them, not {wrong[0]!r}"
        )
    built_in = [transform for transform in listed if isinstance(transform, BuiltInTransform)]
    for earlier, later in combinations(built_in, 2):
        for name in set(earlier.hides) & set(later.reads) - set(later.hides):
            raise WrongArgument(
                f'a transform needs the true values of "{name}", which an earlier one hides. Put '
                "fl.mask after it."
            )
    return cast(list[Transform], listed)


def gathered_columns(
    transforms: list[Transform], outputs: Outputs | None, schema: Schema
) -> set[str]:
    """The columns that `transforms` and `outputs` may read. A user's function may read any."""
    needed: set[str] = set()
    for transform in transforms:
        if isinstance(transform, BuiltInTransform):
            needed.update(transform.reads)
            kept = {name: kind for name, kind in schema.items() if name not in transform.drops}
            schema = {**kept, **transform.adds(schema)}
        elif isinstance(transform, TypedTransform) and outputs is not None:
            needed.update(schema)
            schema = {**schema, **transform._schema_for(schema)}
        else:
            return needed.union(schema)
    return needed.union(needed_columns(outputs, schema))


def transformed(
    transforms: list[Transform], columns: Columns, seeds: RowSeeds, added: Sequence[str]
) -> Columns:
    """Apply `transforms` in order. The `added` columns stay, even if a transform drops them."""
    rng: Any = seeds
    for transform in transforms:
        # Built-in transforms need no generator while rows keep their places. It is slow to seed.
        if rng is seeds and (seeds.rows is None or not isinstance(transform, BuiltInTransform)):
            from feedline.sampling.generator import BatchGenerator

            rng = BatchGenerator(seeds)
        kept = {name: columns[name] for name in added}
        rows, columns = columns.rows, _completed(columns, transform(columns, rng), kept)
        if columns.rows is not rows:
            seeds.rows = None
    return columns


def _completed(given: Columns, result: object, added: Chunk) -> Columns:
    """What a transform returned, with the `added` columns that it left out."""
    if result is None:
        result = given
    if not isinstance(result, Mapping):
        raise ValueError(
            f"transform must return a dict of columns, or change them in place and return "
            f"nothing, but it returned {type(result).__name__}"
        )
    rows = given.rows
    chunk = result if isinstance(result, LazyColumns) else Columns(cast(Chunk, result), rows)
    counts = {
        len(rows) if column is UNREAD else row_count(column)
        for name, column in dict.items(chunk)
        if name not in added and (column is UNREAD or _has_rows(column))
    }
    if len(counts) == 1 and len(rows) not in counts:  # The transform changed the number of rows.
        rows = result.rows if isinstance(result, Columns) else rows
        rows = rows if len(rows) in counts else np.full(counts.pop(), -1, np.int64)
    for name, column in added.items():
        chunk.setdefault(name, column)
        if len(chunk[name]) != len(rows) and rows is not given.rows:
            raise ValueError(
                f'transform made {len(rows)} rows of {len(given.rows)}, so it must change "{name}" '
                "to match and return it with the other columns"
            )
    chunk.rows, chunk.valid = rows, chunk["valid"] if "valid" in added else None
    chunk._fills = {**_fills_under_any_name(given, chunk), **getattr(result, "_fills", {})}
    return chunk


def _fills_under_any_name(given: Columns, result: Columns) -> dict[str, float]:
    by_column = {id(given[name]): fill for name, fill in given._fills.items() if name in given}
    renamed = {n: by_column[id(own)] for n, own in dict.items(result) if id(own) in by_column}
    return {**given._fills, **renamed}


def _has_rows(value: object) -> bool:
    return isinstance(value, Ragged) or bool(getattr(value, "shape", None))
