"""A Loader as a `keras.utils.PyDataset`, which asks for its batches by number."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import scipy.sparse

from feedline.frameworks.base import Batch
from feedline.frameworks.versions import refuse_old
from feedline.layouts.sparse import Coo
from feedline.loader.adapters.training_loops import (
    KerasEpoch,
    keras_is_evaluating,
    keras_is_resetting,
    take_over_keras_epoch,
)
from feedline.loader.batch_maker import Position
from feedline.loader.source import BatchSource

WEIGHTS = ("sample_weight", "valid")


class KerasBatches(keras.utils.PyDataset):
    """A Keras dataset of a loader's batches, which moves the loader on after each epoch."""

    def __init__(
        self,
        source: BatchSource,
        x: str | Sequence[str] | None,
        y: str | None,
        options: Mapping[str, object],
    ) -> None:
        refuse_old("keras")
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
        self._padded = True
        # Within an epoch of `fit`: where it began, and how many batches it takes.
        self._fitting: tuple[Position, int] | None = None

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, step: int) -> tuple[object, ...]:
        batch = _with_sparse_tensors(self._batch(step))
        if self._x is None:
            inputs: object = {k: v for k, v in batch.items() if k not in (self._y, *WEIGHTS)}
        else:
            inputs = batch[self._x] if isinstance(self._x, str) else tuple(map(batch.get, self._x))
        if self._y is None:
            return (inputs,)
        factors = [np.ravel(batch[key]) for key in WEIGHTS if key in batch]
        weights = [np.prod(factors, axis=0, dtype=np.float32)] if factors else []
        return inputs, batch[self._y], *weights

    def on_epoch_begin(self) -> None:
        # Keras's means would count filled-in rows. Only several devices need them.
        spread = self._source.maker.split.world_size > 1 or keras.distribution.distribution()
        self._padded = bool(spread) or not keras_is_evaluating()
        fit = take_over_keras_epoch()
        self._within_epoch, self._fitting = True, fit and self._begin(fit)

    def on_epoch_end(self) -> None:
        if self._within_epoch and not keras_is_resetting():
            if self._fitting:
                self._source.cursor.advance(self._fitting[1])
            else:
                self._source.cursor.start_epoch(self._source.epoch + 1)
        self._within_epoch, self._fitting, self._padded = False, None, True

    def _begin(self, fit: KerasEpoch) -> tuple[Position, int]:
        cursor = self._source.cursor
        if fit.shards > 1 and self._source.maker.split.world_size > 1:
            raise ValueError(
                "this loader already gives only this rank's rows, and keras.distribution would "
                "shard them again. Pass auto_shard_dataset=False to the distribution."
            )
        steps = min(len(self), (fit.steps_per_epoch or len(self)) * fit.shards)
        untouched = not (cursor.upcoming.epoch or cursor.upcoming.units)
        if fit.number and untouched:  # resumed by `initial_epoch` or by BackupAndRestore
            epoch, step = divmod(fit.number * steps, len(self))
            cursor.start_epoch(epoch)
            cursor.advance(step)
        return cursor.upcoming, steps

    def _batch(self, step: int) -> Batch:
        """The batch that Keras calls `step`. In `fit`, steps count from the loader's position."""
        source, fitting = self._source, self._fitting
        if fitting is None or not 0 <= step < len(self):
            return source.numpy_batch(source.epoch, step, padded=self._padded)
        start = fitting[0]
        left = source.maker.steps(start).count
        if step < left:
            return source.maker.batch(start, step)
        return source.numpy_batch(start.epoch + 1, step - left)


def _with_sparse_tensors(value: Any) -> Any:
    """Keras takes SciPy matrices under JAX and PyTorch, but not under TensorFlow."""
    if isinstance(value, dict):
        return {key: _with_sparse_tensors(part) for key, part in value.items()}
    if not (isinstance(value, Coo) or scipy.sparse.issparse(value)):
        return value
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        from feedline.loader.adapters.for_tensorflow import as_coo

        return tf.SparseTensor(*as_coo(value))
    if isinstance(value, Coo):
        return scipy.sparse.coo_array((value.values, tuple(value.indices.T)), value.shape)
    return value
