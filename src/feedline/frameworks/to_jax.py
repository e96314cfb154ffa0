"""Batches as JAX arrays: on one device, or sharded over devices and processes."""

from functools import cached_property

import jax
import numpy as np

from feedline.columns.column import Array
from feedline.frameworks.base import Batch, HandOver, convert
from feedline.runtime.errors import WrongArgument

LOST_SHARDING = "a sharding of another process"


class ToJax(HandOver):
    """A converter to JAX arrays. A sharding splits arrays by rows, and replicates ragged ones."""

    stays_on_cpu = False

    def __init__(self, device: object, world_size: int) -> None:
        if not isinstance(device, str | jax.Device | jax.sharding.Sharding | None):
            raise WrongArgument(f"device must be a JAX device, name or sharding, not {device!r}")
        self._given = device
        mesh = getattr(self._device, "mesh", None)
        self._replicated = jax.NamedSharding(mesh, jax.sharding.PartitionSpec()) if mesh else None
        self.spans_processes = not getattr(device, "is_fully_addressable", True)
        # Each process holds only its own rows, and the arrays are global.
        self.joins_ranks = world_size > 1 and self.spans_processes
        if self.joins_ranks and (shares := _shares_of_rows(device)) != world_size:
            raise WrongArgument(
                f"this sharding divides the rows of a batch among {shares} of the processes, but "
                f"world_size={world_size}. Shard the first axis over the processes, or pass "
                f"world_size={shares} and one rank to the processes that hold the same rows."
            )

    def send(self, batch: Batch) -> Batch:
        return batch if self.spans_processes else convert(batch, self._by_rows, _bcsr, self._whole)

    def receive(self, sent: Batch) -> Batch:
        # JAX may talk to the other processes here, which all must do in the same order.
        return convert(sent, self._by_rows, _bcsr, self._whole) if self.spans_processes else sent

    def __getstate__(self) -> dict[str, object]:
        """Devices do not pickle, and a worker process that looked one up would start JAX."""
        given = self._given
        if isinstance(given, jax.Device):
            place = jax.local_devices(backend=given.platform).index(given)
            given = f"{given.platform}:{place}"
        elif isinstance(given, jax.sharding.Sharding):
            given = LOST_SHARDING
        return {"_given": given, "_replicated": None}

    @cached_property
    def _device(self) -> object:
        if self._given == LOST_SHARDING:
            raise RuntimeError("a sharding does not pickle. Make the loader in this process.")
        return _named_device(self._given) if isinstance(self._given, str) else self._given

    def _by_rows(self, array: Array) -> jax.Array:
        if array.ndim == 0:
            return self._whole(array)
        array = _within_width(array)
        try:
            if self.joins_ranks:
                return jax.make_array_from_process_local_data(self._device, array)
            return jax.device_put(array, self._device)
        except ValueError as error:
            raise ValueError(
                f"its shape {array.shape} does not fit the sharding. Pass a batch_size that the "
                f'devices divide, and tail="pad" or tail="drop". JAX says: {error}'
            ) from None

    def _whole(self, array: Array) -> jax.Array:
        if self.joins_ranks:
            raise ValueError(
                "it does not have one entry for each row, so the processes cannot join theirs. "
                "Lay it out with fl.pad(..., length=...) or fl.dense."
            )
        return jax.device_put(_within_width(array), self._replicated or self._device)


def _shares_of_rows(sharding: jax.sharding.Sharding) -> int:
    """How many different parts of the first axis the processes hold."""
    axes = max(len(getattr(sharding, "spec", ())), 1)
    shape = (len(sharding.device_set),) * axes
    starts: dict[int, set[int | None]] = {}
    for device, index in sharding.devices_indices_map(shape).items():
        starts.setdefault(device.process_index, set()).add(index[0].start)
    return len(set(map(frozenset, starts.values())))


def _named_device(name: str) -> jax.Device:
    platform, _, index = name.partition(":")
    try:
        return jax.local_devices(backend=platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise WrongArgument(f"JAX has no device {name!r}, but {jax.local_devices()}") from None


def _within_width(array: Array) -> Array:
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


def _bcsr(offsets: jax.Array, ids: jax.Array, values: jax.Array, shape: tuple[int, ...]) -> object:
    from jax.experimental.sparse import BCSR

    return BCSR((values, ids, offsets), shape=shape, indices_sorted=True, unique_indices=True)
