"""The one schema that the pieces of a write, and the store that they are appended to, agree on."""

from dataclasses import replace

import numpy as np

from feedline.columns.casting import Misfit, cast_chunk
from feedline.columns.chunks import (
    Chunk,
    Schema,
    describe_schema,
    meanings_of,
    merged_meanings,
    out_of_order,
    schema_of,
    with_meanings,
)
from feedline.formats.base import Format, conformed
from feedline.store.location import Folder
from feedline.store.manifest import Manifest


def common_schema(format: Format, so_far: Schema | None, found: Schema) -> Schema:
    """The schema that holds the rows of both, or a ValueError. It is `so_far` if that will do."""
    if so_far is None:
        return found
    meanings = known = meanings_of(so_far)
    if new := meanings_of(found):
        meanings = merged_meanings(known, new)
    if found == so_far:
        return so_far if meanings == known else with_meanings(so_far, meanings)
    so_far, found = _with_finer_times(so_far, found), _with_finer_times(found, so_far)
    return with_meanings(so_far if found == so_far else format._widen(so_far, found), meanings)


def appended_schema(folder: Folder, base: Manifest, found: Schema) -> Schema:
    """The schema of the store `base` once it has rows of `found`, which may still lack columns."""
    schema = _with_finer_times(base.schema, found)
    if not _with_finer_times(found, schema).items() <= schema.items():
        raise other_columns(folder, base.schema, found)
    for name, kind in found.items():
        if (ids := schema[name].meaning.ids) and ids.of_pipeline and not kind.meaning.ids:
            raise ValueError(
                f'cannot append plain values to "{name}", which a pipeline wrote to {folder}. '
                "Append the raw rows with that pipeline's transform(data, dest=, append=True)."
            )
    try:
        meanings = merged_meanings(meanings_of(schema), meanings_of(found))
    except ValueError as error:
        raise ValueError(f"cannot append to {folder}: {error}") from None
    return with_meanings(schema, out_of_order(meanings) if base.shards else meanings)


def refuse_ids_among_plain_values(folder: Folder, base: Manifest, found: Schema) -> None:
    """Only a pipeline can tell whether it made the ids of a column that remembers no fit."""
    for name, kind in found.items():
        ids = kind.meaning.ids
        if ids and ids.of_pipeline and base.rows and not base.schema[name].meaning.ids:
            raise ValueError(
                f'cannot append ids to "{name}" of {folder}, which has raw values or the ids of a '
                "fit that it does not remember. If this pipeline wrote them, append the raw rows "
                "with its transform(data, dest=, append=True). Else write all rows to a new store."
            )


def other_columns(folder: Folder, stored: Schema, found: Schema) -> ValueError:
    return ValueError(
        f"cannot append the columns ({describe_schema(found)}) to {folder}, which has "
        f"({describe_schema(stored)}). Give them the store's types, or write another store."
    )


def in_schema(format: Format, chunk: Chunk, schema: Schema) -> Chunk:
    """`chunk` with the columns of `schema`, which `common_schema` has widened to hold it."""
    try:
        chunk = cast_chunk(chunk, _with_finer_times(schema_of(chunk), schema))
    except Misfit as error:
        raise ValueError(
            f'"{error.column}" is {schema[error.column]!r} in some rows, and others are too far '
            "from 1970 for that unit. Round the finer times to the coarser unit."
        ) from None
    return conformed(format, chunk, schema)


def _with_finer_times(schema: Schema, other: Schema) -> Schema:
    """`schema`, with each column of times in the finer of the two schemas' units."""
    finer = {
        name: replace(kind, dtype=np.promote_types(kind.dtype, other[name].dtype))
        for name, kind in schema.items()
        if kind.dtype.kind in "Mm" and name in other and other[name].dtype.kind == kind.dtype.kind
    }
    return {**schema, **finer}
