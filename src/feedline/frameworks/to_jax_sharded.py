"""Batches as JAX arrays that are spread over several devices, and perhaps processes."""

from typing import Any

from feedline.columns.column import Array
from feedline.frameworks.base import Batch, convert
from feedline.frameworks.to_jax import ToJax, as_bcsr, jax, within_width


class ToShardedJax(ToJax):
    """A converter that shards what has one entry for each row, and replicates the rest."""

    def __init__(self, sharding: Any, world_size: int) -> None:
        super().__init__(sharding)
        self._world_size = world_size
        # Each process holds only its own rows, and the arrays are global.
        self.joins_ranks = world_size > 1 and not sharding.is_fully_addressable
        mesh = getattr(sharding, "mesh", None)
        self._replicated = jax.NamedSharding(mesh, jax.sharding.PartitionSpec()) if mesh else None
        if self.joins_ranks and (shares := _shares_of_rows(sharding)) != world_size:
            raise ValueError(
                f"this sharding divides the rows of a batch among {shares} of the processes, but "
                f"world_size={world_size}. Shard the first axis over the processes, or pass "
                f"world_size={shares} and one rank to the processes that hold the same rows."
            )

    def send(self, batch: Batch) -> Any:
        return self._convert(batch) if self._device.is_fully_addressable else batch

    def receive(self, sent: Any) -> Batch:
        # JAX may talk to the other processes here, which all must do in the same order.
        return sent if self._device.is_fully_addressable else self._convert(sent)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._given, self._world_size)

    def _convert(self, batch: Batch) -> Batch:
        return convert(batch, self._by_rows, as_bcsr, self._whole)

    def _by_rows(self, array: Array) -> Any:
        if array.ndim == 0:
            return self._whole(array)
        array = within_width(array)
        try:
            if self.joins_ranks:
                return jax.make_array_from_process_local_data(self._device, array)
            return jax.device_put(array, self._device)
        except ValueError as error:
            raise ValueError(
                f"its shape {array.shape} does not fit the sharding. Pass a batch_size that the "
                f'devices divide, and tail="pad" or tail="drop". JAX says: {error}'
            ) from None

    def _whole(self, array: Array) -> Any:
        if self.joins_ranks:
            raise ValueError(
                "it does not have one entry for each row, so the processes cannot join theirs. "
                "Lay it out with fl.pad(..., length=...) or fl.dense."
            )
        return jax.device_put(within_width(array), self._replicated or self._device)


def _shares_of_rows(sharding: Any) -> int:
    """How many different parts of the first axis the processes hold."""
    axes = max(len(getattr(sharding, "spec", ())), 1)
    shape = (len(sharding.device_set),) * axes
    starts: dict[int, set[int | None]] = {}
    for device, index in sharding.devices_indices_map(shape).items():
        starts.setdefault(device.process_index, set()).add(index[0].start)
    return len(set(map(frozenset, starts.values())))
