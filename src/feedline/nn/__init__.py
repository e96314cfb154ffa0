"""PyTorch initialisers, optimisers and operations that published click models use."""

from feedline.runtime.extras import import_extra

import_extra("torch", "torch")

from feedline.nn.operations import activation, gather_nd, k_max_pool  # noqa: E402
from feedline.nn.optimizers import optimizer  # noqa: E402
from feedline.nn.parameters import init_parameters  # noqa: E402

__all__ = ["activation", "gather_nd", "init_parameters", "k_max_pool", "optimizer"]
