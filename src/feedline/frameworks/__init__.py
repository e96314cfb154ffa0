"""Batches of NumPy arrays as each framework's own tensors."""

from typing import Any

from feedline.frameworks.base import HandOver
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument

__all__: list[str] = []


def hand_over(to: str, device: Any = None, world_size: int = 1) -> HandOver:
    """Check the arguments `to` and `device`, and return the converter that they ask for."""
    if to in ("tensorflow", "tf", "keras"):
        raise WrongArgument(
            f'leave to="{to}" out, and call loader.as_tf_dataset() or loader.as_keras_dataset()'
        )
    if one_of("to", to, ("numpy", "torch", "jax")) == "torch":
        from feedline.frameworks.to_torch import to_torch

        return to_torch(device)
    if to == "jax":
        from feedline.frameworks.to_jax import ToJax, jax
        from feedline.frameworks.to_jax_sharded import ToShardedJax

        sharded = isinstance(device, jax.sharding.Sharding) and len(device.device_set) > 1
        return ToShardedJax(device, world_size) if sharded else ToJax(device)
    if device is not None:
        raise ValueError(f'device={device!r} needs to="torch" or to="jax"')
    return HandOver()
