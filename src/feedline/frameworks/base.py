"""The base of the converters to each framework, and their shared walk over a batch."""

from __future__ import annotations  # Or each batch would evaluate those of `walk` again.

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.columns.column import Array, Ragged
from feedline.layouts import Coo, Field, Jagged

Batch: TypeAlias = dict[str, Any]

_SEQUENCES: tuple[Any, ...] = (tuple, list)
_SCALARS = (np.number, np.bool_)
_NOT_BY_ROW = (Ragged, Coo, Field, Jagged)


class HandOver:
    """A converter of batches to a framework's tensors. This base, for NumPy, changes nothing."""

    # Whether the batches of all ranks become one global batch, so that their shapes must agree.
    joins_ranks = False
    # Whether the arrays lie on several processes, of which each takes only its part of a batch.
    spans_processes = False
    # Whether the tensors lie in ordinary memory, so that a worker process may make them.
    stays_on_cpu = True

    def send(self, batch: Batch) -> Any:
        """Start the conversion. A background thread may call this ahead of the training loop."""
        return batch

    def receive(self, sent: Any) -> Batch:
        """Finish the conversion, in the thread that will use the batch."""
        return sent

    def __call__(self, batch: Batch) -> Batch:
        return self.receive(self.send(batch))


def convert(
    batch: Batch,
    dense: Callable[[Array], object],
    sparse: Callable[..., object],
    entries: Callable[[Array], object] | None = None,
    tensor: Callable[[Any], object] | None = None,
) -> Batch:
    """`batch` with `dense(array)` for each array, and `sparse(...)` for each SciPy matrix.

    `sparse` gets the converted offsets, ids and values of a canonical CSR matrix, and its shape.
    `entries` replaces `dense` in ragged and sparse values, whose first axis is not the rows.
    `tensor` gets each PyTorch tensor that a user's function made. Without it, that is an array.
    """

    def walk(value: Any, dense: Callable[[Array], object]) -> object:
        if isinstance(value, np.ndarray):
            return dense(value.view(np.int64) if value.dtype.kind in "Mm" else value)
        if isinstance(value, _SEQUENCES):
            if entries and isinstance(value, _NOT_BY_ROW):
                dense = entries
            parts = [part if type(part) is int else walk(part, dense) for part in value]
            if hasattr(value, "_fields"):
                return tuple.__new__(type(value), parts)
            return type(value)(parts)
        if isinstance(value, dict):
            return {key: walk(part, dense) for key, part in value.items()}
        if isinstance(value, _SCALARS):
            return dense(np.asarray(value))
        if isinstance(value, pa.Array):
            raise ValueError("it is an Arrow array. Turn text into ids with feedline.features.")
        if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
            matrix = value.tocsr()
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
            arrays = matrix.indptr, matrix.indices, matrix.data
            return sparse(*map(entries or dense, arrays), matrix.shape)
        if tensor and isinstance(value, sys.modules["torch"].Tensor):
            return tensor(value)
        return dense(np.asarray(value)) if hasattr(value, "__dlpack__") else value

    converted = {}
    for key, value in batch.items():
        try:
            converted[key] = walk(value, dense)
        except ValueError as error:
            raise ValueError(f"batch[{key!r}] cannot be handed over: {error}") from None
    return converted
