"""Activations by name, and two operations that PyTorch lacks."""

from functools import partial

import torch
from numpy.typing import ArrayLike

from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import WrongArgument

ACTIVATIONS = {
    "sigmoid": torch.nn.Sigmoid,
    "softmax": partial(torch.nn.Softmax, dim=-1),
    "relu": torch.nn.ReLU,
    "tanh": torch.nn.Tanh,
    "elu": torch.nn.ELU,
    "none": torch.nn.Identity,
}


def activation(name: str) -> torch.nn.Module:
    """Make an activation by its name.

    Args:
        name: "sigmoid", "softmax" (over the last axis), "relu", "tanh", "elu" or "none".

    Returns:
        A new module.

    Examples:
        >>> activation("relu")(torch.tensor([-1.0, 2.0]))
        tensor([0., 2.])
    """
    return ACTIVATIONS[one_of("the activation", name, ACTIVATIONS)]()


def gather_nd(values: torch.Tensor, indices: torch.Tensor | ArrayLike) -> torch.Tensor:
    """Pick entries or slices by their coordinates, as `tf.gather_nd` does. Gradients flow through.

    Args:
        values: A tensor of any rank.
        indices: Whole numbers [..., k], whose last axis points into the first k axes of `values`.
            A negative one counts from the end, as always in PyTorch.

    Returns:
        A new tensor `[..., *values.shape[k:]]`.

    Examples:
        >>> gather_nd(torch.tensor([[1, 2], [3, 4]]), [[1, 0], [0, 1]])
        tensor([3, 2])
    """
    index = torch.as_tensor(indices, device=values.device)
    if index.is_floating_point() or index.is_complex() or index.dtype == torch.bool:
        raise WrongArgument(f"indices must be whole numbers, not {index.dtype}")
    if index.ndim == 0 or index.shape[-1] > values.ndim:
        raise WrongArgument(
            f"indices must have the shape [..., k] with k at most {values.ndim}, the rank of "
            f"values, not {list(index.shape)}"
        )
    if index.shape[-1] == 0:
        return values.expand(index.shape[:-1] + values.shape).clone()
    # The extra axis keeps a single index from giving a view of `values`.
    return values[index[None].long().unbind(-1)][0]


def k_max_pool(values: torch.Tensor, k: int) -> torch.Tensor:
    """Keep the largest entries of the last axis, in their order. Gradients flow through.

    Args:
        values: A tensor [..., n].
        k: How many entries to keep. Of equal ones, the earlier are kept.

    Returns:
        A new tensor [..., k].

    Examples:
        >>> k_max_pool(torch.tensor([[3, 1, 5, 4]]), 3)
        tensor([[3, 5, 4]])
    """
    if values.ndim == 0:
        raise WrongArgument("values must have an axis to pool over, not be a single number")
    k = whole_number("k", k, most=values.shape[-1])
    largest = values.argsort(dim=-1, descending=True, stable=True)[..., :k]
    return values.gather(-1, largest.sort(dim=-1).values)
