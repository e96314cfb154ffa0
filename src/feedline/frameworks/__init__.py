"""Batches of NumPy arrays as each framework's own tensors."""

from feedline.frameworks.base import HandOver
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument
from feedline.runtime.extras import import_extra


def hand_over(to: str, device: object = None, world_size: int = 1) -> HandOver:
    """Check the arguments `to` and `device`, and return the converter that they ask for."""
    if to in ("tensorflow", "tf", "keras"):
        raise WrongArgument(
            f'leave to="{to}" out, and call loader.as_tf_dataset() or loader.as_keras_dataset()'
        )
    if one_of("to", to, ("numpy", "torch", "jax")) == "numpy":
        if device is not None:
            raise WrongArgument(f'device={device!r} needs to="torch" or to="jax"')
        return HandOver()
    import_extra(to, to)
    if to == "torch":
        from feedline.frameworks.to_torch import to_torch

        return to_torch(device)
    from feedline.frameworks.to_jax import ToJax

    return ToJax(device, world_size)
