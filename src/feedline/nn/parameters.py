"""Parameters from a list of names, shapes and initialisers."""

import math
import numbers
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import init

from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import FormatError
from feedline.runtime.extras import import_extra

SCALE = 0.001


def _xavier(tensor: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
    # PyTorch's own needs two axes, and multiplies by any further ones.
    bound = math.sqrt(6 / max(sum(tensor.shape), 1))
    return init.uniform_(tensor, -bound, bound, generator)


METHODS: dict[str, Callable[[torch.Tensor, torch.Generator | None], torch.Tensor]] = {
    "zero": lambda tensor, _: init.zeros_(tensor),
    "one": lambda tensor, _: init.ones_(tensor),
    "normal": lambda tensor, rng: init.normal_(tensor, 0, SCALE, rng),
    "tnormal": lambda tensor, rng: init.trunc_normal_(tensor, 0, SCALE, -2 * SCALE, 2 * SCALE, rng),
    "uniform": lambda tensor, rng: init.uniform_(tensor, -SCALE, SCALE, rng),
    "xavier": _xavier,
}


def init_parameters(
    specs: Iterable[Sequence[Any]],
    *,
    weights: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    generator: torch.Generator | None = None,
) -> torch.nn.ParameterDict:
    """New parameters, one for each (name, shape, method, dtype) of `specs`, in that order.

    A method is "zero", "one", a number, "normal", "tnormal", "uniform", "xavier", or the name of an
    array in `weights`: a mapping, or a safetensors or npz file. Random ones use `generator`.

    >>> made = init_parameters([("w", [4, 2], "xavier", "float32"), ("b", [2], 0.5, "float32")])
    >>> list(made), made["b"].tolist()
    (['w', 'b'], [0.5, 0.5])
    """
    arrays = _load(weights) if isinstance(weights, str | os.PathLike) else weights or {}
    parameters = torch.nn.ParameterDict()
    for spec in specs:
        if isinstance(spec, str) or len(spec) != 4:
            raise ValueError(f"a spec must be (name, shape, method, dtype), not {spec!r}")
        name, shape, method, dtype = spec
        if name in parameters:
            raise ValueError(f'two parameters are named "{name}"')
        if not isinstance(name, str) or not name or "." in name or hasattr(parameters, name):
            raise ValueError(f"PyTorch cannot name a parameter {name!r}. Choose another name.")
        sizes = shape if isinstance(shape, Iterable) else [shape]
        sizes = [whole_number(f'each size of "{name}"', size) for size in sizes]
        tensor = torch.empty(sizes, dtype=_real_dtype(name, dtype))
        if isinstance(method, numbers.Real):
            tensor.fill_(float(method))
        elif one_of(f'the method of "{name}"', method, [*METHODS, *arrays]) in METHODS:
            METHODS[method](tensor, generator)
        else:
            _copy(name, tensor, method, arrays[method])
        parameters[name] = torch.nn.Parameter(tensor)
    return parameters


def _real_dtype(name: str, given: Any) -> torch.dtype:
    spelled = str(getattr(given, "__name__", given)).removeprefix("torch.")
    known = ["float16", "bfloat16", "float32", "float64"]
    return getattr(torch, one_of(f'the dtype of "{name}"', spelled, known))


def _copy(name: str, tensor: torch.Tensor, source: str, array: Any) -> None:
    stored = array.detach() if torch.is_tensor(array) else torch.from_numpy(np.array(array))
    if stored.shape != tensor.shape:
        raise ValueError(
            f'"{name}" has the shape {list(tensor.shape)}, but "{source}" in weights has '
            f"{list(stored.shape)}"
        )
    tensor.copy_(stored)


def _load(path: str | os.PathLike[str]) -> Mapping[str, Any]:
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
