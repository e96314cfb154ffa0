"""Parameters from a list of names, shapes and initialisers."""

import math
import numbers
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import init

from feedline.runtime.arguments import is_finite, one_of, whole_number
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.extras import import_extra


def _methods(
    std: float, low: float, high: float, rng: torch.Generator | None
) -> dict[str, Callable[[torch.Tensor], torch.Tensor]]:
    def xavier(tensor: torch.Tensor) -> torch.Tensor:
        # PyTorch's Xavier needs two axes, and multiplies the fans by any further axes.
        bound = math.sqrt(6 / max(sum(tensor.shape), 1))
        return init.uniform_(tensor, -bound, bound, rng)

    return {
        "zero": init.zeros_,
        "one": init.ones_,
        "normal": lambda tensor: init.normal_(tensor, 0, std, rng),
        "tnormal": lambda tensor: init.trunc_normal_(tensor, 0, std, -2 * std, 2 * std, rng),
        "uniform": lambda tensor: init.uniform_(tensor, low, high, rng),
        "xavier": xavier,
    }


def init_parameters(
    specs: Iterable[Sequence[Any]],
    *,
    weights: Mapping[str, ArrayLike] | str | os.PathLike[str] | None = None,
    generator: torch.Generator | None = None,
    std: float = 0.001,
    low: float = -0.001,
    high: float = 0.001,
) -> torch.nn.ParameterDict:
    """Make parameters from a list of names, shapes and initialisers.

    | method | values |
    |---|---|
    | "zero", "one", a number | that constant |
    | "normal" | normal, with the deviation `std` |
    | "tnormal" | the same, redrawn beyond two deviations |
    | "uniform" | uniform from `low` to `high` |
    | "xavier" | uniform in ±√(6 / the sum of the shape) |
    | any other name | a copy of that array of `weights`, whose shape must match |

    Args:
        specs: A `(name, shape, method, dtype)` for each parameter.
        weights: A mapping of arrays, or the path of a safetensors or npz file. Pickles are refused,
            since loading one can run code.
        generator: The source of random values, by default PyTorch's own.
        std: The deviation of "normal" and "tnormal".
        low: The lower end of "uniform".
        high: The upper end of "uniform".

    Returns:
        A `torch.nn.ParameterDict`, in the order of `specs`.

    Examples:
        >>> made = init_parameters([("w", [4, 2], "xavier", "float32"), ("b", [2], 0.5, "float32")])
        >>> list(made), made["b"].tolist()
        (['w', 'b'], [0.5, 0.5])
    """
    if not (all(map(is_finite, (std, low, high))) and std > 0 and low <= high):
        raise WrongArgument(
            f"std must be above 0 and low at most high, but they are {std!r}, {low!r} and {high!r}"
        )
    methods = _methods(std, low, high, generator)
    arrays = _load(weights) if isinstance(weights, str | os.PathLike) else weights or {}
    parameters = torch.nn.ParameterDict()
    for spec in specs:
        if isinstance(spec, str) or len(spec) != 4:
            raise WrongArgument(f"a spec must be (name, shape, method, dtype), not {spec!r}")
        name, shape, method, dtype = spec
        if name in parameters:
            raise WrongArgument(f'two parameters are named "{name}"')
        if not isinstance(name, str) or not name or "." in name or hasattr(parameters, name):
            raise WrongArgument(f"PyTorch refuses the name {name!r}. Choose another name.")
        sizes = shape if isinstance(shape, Iterable) else [shape]
        sizes = [whole_number(f'each size of "{name}"', size) for size in sizes]
        tensor = torch.empty(sizes, dtype=_real_dtype(name, dtype))
        if isinstance(method, numbers.Real):
            tensor.fill_(float(method))
        elif one_of(f'the method of "{name}"', method, [*methods, *arrays]) in methods:
            methods[method](tensor)
        else:
            _copy(name, tensor, method, arrays[method])
        parameters[name] = torch.nn.Parameter(tensor)
    return parameters


def _real_dtype(name: str, given: object) -> torch.dtype:
    spelled = str(getattr(given, "__name__", given)).removeprefix("torch.")
    known = ["float16", "bfloat16", "float32", "float64"]
    return getattr(torch, one_of(f'the dtype of "{name}"', spelled, known))


def _copy(name: str, tensor: torch.Tensor, source: str, array: torch.Tensor | ArrayLike) -> None:
    stored = (
        array.detach() if isinstance(array, torch.Tensor) else torch.from_numpy(np.array(array))
    )
    if stored.shape != tensor.shape:
        raise ValueError(
            f'"{name}" has the shape {list(tensor.shape)}, but "{source}" in weights has '
            f"{list(stored.shape)}"
        )
    tensor.copy_(stored)


def _load(path: str | os.PathLike[str]) -> Mapping[str, ArrayLike]:
    safetensors = import_extra("safetensors", "torch")
    try:
        if not zipfile.is_zipfile(path):
            return import_extra("safetensors.torch", "torch").load_file(path)
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise ValueError("it is a zip of something else")
        return arrays
    except (ValueError, zipfile.BadZipFile, safetensors.SafetensorError) as error:
        raise FormatError(
            f"expected weights as safetensors or npz ({error}). A pickle is never read: load it "
            "yourself if you trust it, and pass the mapping.",
            os.fspath(path),
        ) from None
