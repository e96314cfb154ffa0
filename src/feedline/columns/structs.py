"""Arrow's structs as flat columns named `parent.child`. A list of structs gives a list of each."""

from collections.abc import Container, Iterable, Iterator

import numpy as np
import pyarrow as pa

from feedline.columns.column import Int64Array, offsets_from, to_numpy

_LISTS_IN_ORDER = (pa.ListType, pa.LargeListType)
_RAGGED_LISTS = (*_LISTS_IN_ORDER, pa.ListViewType, pa.LargeListViewType)


def leaf_types(fields: Iterable[pa.Field], prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    """The name and innermost type of each flat column of a schema or a struct, in order."""
    for field in fields:
        kind = innermost_type(field.type)
        if pa.types.is_struct(kind):
            yield from leaf_types(kind, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, kind


def leaves(
    batch: pa.RecordBatch, wanted: Container[str] | None = None
) -> Iterator[tuple[str, pa.Array]]:
    """The name and array of each flat column of a record batch, or of the `wanted` ones."""
    for field, array in zip(batch.schema, batch.columns, strict=True):
        if wanted is None or any(name in wanted for name, _ in leaf_types([field])):
            found = _leaves(field.name, array)
            yield from (leaf for leaf in found if wanted is None or leaf[0] in wanted)


def innermost_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return innermost_type(kind.storage_type)
    return innermost_type(kind.value_type) if is_list(kind) else kind


def is_list(kind: pa.DataType) -> bool:
    return is_ragged_list(kind) or pa.types.is_fixed_size_list(kind)


def is_ragged_list(kind: pa.DataType) -> bool:
    return type(kind) in _RAGGED_LISTS  # a map is an instance of ListType too


def list_offsets(array: pa.Array) -> Int64Array:
    """The offsets of the rows within `array.flatten()`. A null is an empty row."""
    if len(array) and not array.null_count and type(array.type) in _LISTS_IN_ORDER:
        offsets = to_numpy(array.offsets)
        return np.subtract(offsets, offsets[0], dtype=np.int64)
    lengths = array.value_lengths()
    return offsets_from(to_numpy(lengths.fill_null(0) if lengths.null_count else lengths))


def _leaves(name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if not pa.types.is_struct(innermost_type(array.type)):
        yield name, array
    elif isinstance(array.type, pa.BaseExtensionType):
        yield from _leaves(name, array.storage)
    elif pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child)
    else:
        offsets = list_offsets(array)
        for leaf, values in _leaves(name, array.flatten()):
            yield leaf, pa.LargeListArray.from_arrays(offsets, values)
