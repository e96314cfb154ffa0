"""A Loader as a `tf.data.Dataset`.

`from_generator` is slow on anything but plain arrays. So a batch crosses as a flat tuple of them,
and ragged and sparse tensors are put together again in a `map`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from feedline.columns.column import Array, Ragged
from feedline.frameworks.base import Batch, HandOver
from feedline.layouts.padding import Padded
from feedline.layouts.sparse import Coo
from feedline.loader.source import BatchSource

# An axis has a static size if it is the same in this many batches, and padding did not choose it.
PROBES = 8


def as_tf_dataset(source: BatchSource) -> tf.data.Dataset:
    steps = sorted({probe * (len(source) - 1) // (PROBES - 1) for probe in range(PROBES)})
    template = source.numpy_batch(source.epoch, steps[0])
    probes = [_specs(source.numpy_batch(source.epoch, step)) for step in steps]
    signature = tuple(
        first.most_specific_common_supertype(others) for first, *others in zip(*probes, strict=True)
    )
    dataset = tf.data.Dataset.from_generator(
        lambda: source.iterate(_FlatHandOver()), output_signature=signature
    )
    rebuild = tf.autograph.experimental.do_not_convert(lambda *flat: _build(template, iter(flat)))
    dataset = dataset.map(rebuild)
    if source.cursor.upcoming.units == 0:  # A resumed epoch is shorter than the others.
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(source)))
    options = tf.data.Options()
    # Batches that TensorFlow fetched ahead would count as delivered.
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return dataset.with_options(options)


def as_coo(matrix: Coo | scipy.sparse.sparray) -> Coo:
    """A Coo or a SciPy matrix as the parts of a `tf.SparseTensor`."""
    if isinstance(matrix, Coo):
        return matrix
    matrix = matrix.tocoo()
    return Coo(np.stack([matrix.row, matrix.col], 1, dtype=np.int64), matrix.data, matrix.shape)


class _FlatHandOver(HandOver):
    """Turns a batch into the flat tuple of arrays that `from_generator` takes."""

    def send(self, batch: Batch) -> tuple[Array, ...]:
        return tuple(array for array, _ in _arrays(batch))


def _specs(batch: Batch) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec(
            [None if axis < varying else size for axis, size in enumerate(array.shape)],
            tf.as_dtype(array.dtype),
        )
        for array, varying in _arrays(batch)
    ]


def _arrays(value: Any, varying: int = 1) -> Iterator[tuple[Array, int]]:
    """The arrays in `value`, each with the number of its leading axes whose size may change."""
    if isinstance(value, Coo) or scipy.sparse.issparse(value):
        indices, values, shape = as_coo(value)
        yield from _arrays((indices, values, np.int64(shape[0])))
    elif isinstance(value, Padded):
        yield from _arrays(value.values, value.mask.ndim)
        yield from _arrays(value.lengths, value.mask.ndim - 1)
        yield from _arrays(value.mask, value.mask.ndim)
    elif isinstance(value, dict) or _has_parts(value):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _arrays(part, varying)
    elif value is not None:
        array = np.asarray(value)
        yield array.view(np.int64) if array.dtype.kind in "Mm" else array, varying


def _build(like: Any, flat: Iterator[tf.Tensor]) -> object:
    """The inverse of `_arrays`: a value with the structure of `like`, from flat tensors."""
    if isinstance(like, Coo) or scipy.sparse.issparse(like):
        indices, values, rows = next(flat), next(flat), next(flat)
        return tf.SparseTensor(indices, values, tf.stack([rows, like.shape[1]]))
    if isinstance(like, Ragged):
        values = _build(like.values, flat)
        return tf.RaggedTensor.from_row_splits(values, next(flat), validate=False)
    if isinstance(like, dict):
        return {key: _build(part, flat) for key, part in like.items()}
    if _has_parts(like):
        return getattr(like, "_make", tuple)([_build(part, flat) for part in like])
    return None if like is None else next(flat)


def _has_parts(value: object) -> bool:
    """True for a tuple or a list of tensors. A list of numbers or of text is one tensor."""
    return isinstance(value, tuple) or (
        isinstance(value, list) and not all(map(np.isscalar, value))
    )
