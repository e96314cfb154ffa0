"""The instances of Kool et al. (2019), drawn as their code draws them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, ColumnType, Int64Array, as_ragged
from feedline.formats.remembered import Json
from feedline.routing.drawing import InstanceSettings
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import WrongArgument

SEEDS = {"test": 1234, "valid": 4321}
COUNT = 10_000


@dataclass(frozen=True)
class KoolPoints(InstanceSettings):
    """The settings of a published set of tours. NumPy never changes what `RandomState` draws."""

    schema: ClassVar[Schema] = {"points": ColumnType(np.dtype(np.float64), (None, 2))}

    @classmethod
    def named(
        cls,
        published: object,
        count: int | None,
        sizes: tuple[int, int],
        seed: int,
        split: str,
        distribution: str,
    ) -> KoolPoints:
        """The settings for the arguments of `load`."""
        one_of("published", published, ["kool"])
        if sizes[0] != sizes[1] or seed != 0 or distribution != "uniform":
            raise WrongArgument(
                "a published set has one size and its own points. Pass a number in place of a "
                "range, and leave seed and distribution out."
            )
        count = COUNT if count is None else whole_number("count", count, most=COUNT)
        return cls(count, *sizes, SEEDS[one_of("split", split, SEEDS)], split, distribution)

    def recipe(self) -> dict[str, Json]:
        return super().recipe() | {"published": "kool"}

    def draw(self, numbers: Int64Array) -> Chunk:
        return {"points": as_ragged(_points(self.seed, self.count, self.most)[numbers])}


@lru_cache(1)
def _points(seed: int, count: int, cities: int) -> Array:
    return np.random.RandomState(seed).uniform(size=(count, cities, 2))
