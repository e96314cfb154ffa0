"""The random numbers of one batch."""

import numpy as np

from feedline._native import order as native
from feedline.sampling.base import RowSeeds

TRANSFORM_STREAM = int.from_bytes(b"rng")


class BatchGenerator(np.random.Generator):
    """The `rng` of a batch's transforms, which takes the rows' seeds along to built-in ones.

    The columns could not carry them: a user's transform may hand on a plain dict.
    """

    def __init__(self, seeds: RowSeeds) -> None:
        key = native.derive(seeds.epoch.key, TRANSFORM_STREAM)
        super().__init__(np.random.PCG64(native.derive(key, seeds.first_place)))
        self.row_seeds = seeds
