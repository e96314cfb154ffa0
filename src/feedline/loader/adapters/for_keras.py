"""A Loader as a `keras.utils.PyDataset`, which asks for its batches by number."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from feedline.layouts.sparse import Coo
from feedline.loader.source import BatchSource
from feedline.runtime.extras import import_extra

keras: Any = import_extra("keras", "tensorflow")

WEIGHTS = ("sample_weight", "valid")


class KerasBatches(keras.utils.PyDataset):
    """A Keras dataset of a loader's batches, which moves the loader on after each epoch."""

    def __init__(
        self,
        source: BatchSource,
        x: str | Sequence[str] | None,
        y: str | None,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(**options)
        keys = list(source.numpy_batch(source.epoch, 0))
        for key in [y, *([x] if isinstance(x, str) else x or ())]:
            if key is not None and key not in keys:
                raise ValueError(
                    f"a batch has no {key!r}, but {', '.join(map(repr, keys))}. Name the inputs "
                    "with x= and the target with y=, or pass y=None to predict."
                )
        self._source = source
        self._x = x
        self._y = y
        self._within_epoch = False

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, step: int) -> tuple[Any, ...]:
        batch = _with_sparse_tensors(self._source.numpy_batch(self._source.epoch, step))
        if self._x is None:
            inputs: Any = {k: v for k, v in batch.items() if k not in (self._y, *WEIGHTS)}
        else:
            inputs = batch[self._x] if isinstance(self._x, str) else tuple(map(batch.get, self._x))
        if self._y is None:
            return (inputs,)
        factors = [np.ravel(batch[key]) for key in WEIGHTS if key in batch]
        weights = [np.prod(factors, axis=0, dtype=np.float32)] if factors else []
        return inputs, batch[self._y], *weights

    def on_epoch_begin(self) -> None:
        self._within_epoch = True

    def on_epoch_end(self) -> None:
        if self._within_epoch:  # Keras also calls this when it resets an iterator.
            self._source.set_epoch(self._source.epoch + 1)
        self._within_epoch = False


def _with_sparse_tensors(value: Any) -> Any:
    """Keras takes SciPy matrices under JAX and PyTorch, but not under TensorFlow."""
    if isinstance(value, dict):
        return {key: _with_sparse_tensors(part) for key, part in value.items()}
    if not (isinstance(value, Coo) or scipy.sparse.issparse(value)):
        return value
    if keras.backend.backend() == "tensorflow":
        from feedline.loader.adapters.for_tensorflow import as_coo, tf

        return tf.SparseTensor(*as_coo(value))
    if isinstance(value, Coo):
        return scipy.sparse.coo_array((value.values, tuple(value.indices.T)), value.shape)
    return value
