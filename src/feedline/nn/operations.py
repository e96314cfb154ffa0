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
    """A new module by `name`: "sigmoid", "softmax" (last axis), "relu", "tanh", "elu" or "none".

    >>> activation("relu")(torch.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return ACTIVATIONS[one_of("the activation", name, ACTIVATIONS)]()


def gather_nd(values: torch.Tensor, indices: torch.Tensor | ArrayLike) -> torch.Tensor:
    """The entries or slices of `values` that the last axis of `indices` [..., k] points at.

    Gives [..., *values.shape[k:]]. A negative index counts from the end, as always in PyTorch.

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
    """The `k` largest `values` of the last axis, in their order: [..., n] gives [..., k].

    Of equal entries the earlier ones are kept.

    >>> k_max_pool(torch.tensor([[3, 1, 5, 4]]), 3)
    tensor([[3, 5, 4]])
    """
    if values.ndim == 0:
        raise WrongArgument("values must have an axis to pool over, not be a single number")
    k = whole_number("k", k, most=values.shape[-1])
    largest = values.argsort(dim=-1, descending=True, stable=True)[..., :k]
    return values.gather(-1, largest.sort(dim=-1).values)
