"""A Loader's `transform` argument: one function or a list of them, applied to each batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Ragged, row_count
from feedline.layouts.base import Columns, Outputs, needed_columns
from feedline.sampling.base import BuiltInTransform, RowSeeds, TypedTransform

Step: TypeAlias = Callable[[Columns, "np.random.Generator"], Mapping[str, Any] | None]
Transform: TypeAlias = Step | Sequence[Step]


def checked_transforms(transform: Any) -> tuple[Step, ...]:
    if transform is None:
        return ()
    steps = tuple(transform) if isinstance(transform, list | tuple) else (transform,)
    for step in steps:
        if not callable(step):
            raise ValueError(
                f"transform must be a function of (columns, rng), or a list of them, not {step!r}"
            )
    return steps


def gathered_columns(steps: Sequence[Step], outputs: Outputs | None, schema: Schema) -> set[str]:
    """The columns that `steps` and `outputs` may read. A user's function may read any."""
    needed: set[str] = set()
    for step in steps:
        if isinstance(step, BuiltInTransform):
            needed.update(step.reads)
            schema = {**schema, **step.adds(schema)}
        elif isinstance(step, TypedTransform) and outputs is not None:
            needed.update(schema)
            schema = {**schema, **step._schema_for(schema)}
        else:
            return needed.union(schema)
    return needed.union(needed_columns(outputs, schema))


def transformed(
    steps: Sequence[Step], columns: Columns, seeds: RowSeeds, added: Sequence[str]
) -> Columns:
    """The columns after each of `steps`. The columns named `added` stay, though left out."""
    rng: Any = seeds
    # Built-in transforms need no generator, which is slow to import and to seed.
    if not all(isinstance(step, BuiltInTransform) for step in steps):
        from feedline.sampling.generator import BatchGenerator

        rng = BatchGenerator(seeds)
    for step in steps:
        kept = {name: columns[name] for name in added}
        rows, columns = columns.rows, _completed(columns, step(columns, rng), kept)
        if columns.rows is not rows:
            seeds.rows = None
    return columns


def _completed(given: Columns, result: Any, added: Chunk) -> Columns:
    """What a transform returned, with the `added` columns that it left out."""
    if result is None:
        result = given
    if not isinstance(result, Mapping):
        raise ValueError(
            f"transform must return a dict of columns, or change them in place and return "
            f"nothing, but it returned {type(result).__name__}"
        )
    chunk, rows = dict(result), given.rows
    counts = {
        row_count(column)
        for name, column in chunk.items()
        if name not in added and (isinstance(column, Ragged) or getattr(column, "shape", None))
    }
    if len(counts) == 1 and len(rows) not in counts:  # The transform changed the number of rows.
        rows = np.full(counts.pop(), -1, np.int64)
    for name, column in added.items():
        if len(chunk.setdefault(name, column)) != len(rows) and rows is not given.rows:
            raise ValueError(
                f'transform made {len(rows)} rows of {len(given.rows)}, so it must change "{name}" '
                "to match and return it with the other columns"
            )
    return Columns(chunk, rows, chunk["valid"] if "valid" in added else None)
