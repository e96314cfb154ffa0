"""Batches as JAX arrays."""

from typing import Any

import numpy as np

from feedline.columns.column import Array
from feedline.frameworks.base import Batch, HandOver, convert
from feedline.runtime.extras import import_extra

jax = import_extra("jax", "jax")


class ToJax(HandOver):
    """A converter of batches to JAX arrays on one device."""

    def __init__(self, device: Any) -> None:
        self._given = device
        self._device = _named_device(device) if isinstance(device, str) else device
        if not isinstance(self._device, jax.Device | jax.sharding.Sharding | None):
            raise ValueError(f"device must be a JAX device, its name or a sharding, not {device!r}")

    def send(self, batch: Batch) -> Any:
        return convert(batch, self._array, as_bcsr)

    def _array(self, array: Array) -> Any:
        return jax.device_put(within_width(array), self._device)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._given,)


def _named_device(name: str) -> Any:
    platform, _, index = name.partition(":")
    try:
        return jax.local_devices(backend=platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise ValueError(f"JAX has no device {name!r}, but {jax.local_devices()}") from None


def within_width(array: Array) -> Array:
    """Cast 64-bit integers to 32 bits, and refuse those that JAX would silently wrap."""
    if array.itemsize < 8 or array.dtype.kind not in "iu" or jax.config.jax_enable_x64:
        return array
    narrow = array.astype(f"{array.dtype.kind}4")
    if not np.array_equal(narrow, array):
        raise ValueError(
            f"it holds {array[narrow != array][0]}, which JAX would wrap around to {narrow.dtype}. "
            'Call jax.config.update("jax_enable_x64", True), or make the ids smaller with a '
            "Vocabulary or a Hash of feedline.features."
        )
    return narrow


def as_bcsr(offsets: Any, ids: Any, values: Any, shape: tuple[int, ...]) -> Any:
    from jax.experimental.sparse import BCSR

    return BCSR((values, ids, offsets), shape=shape, indices_sorted=True, unique_indices=True)
