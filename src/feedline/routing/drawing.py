"""Random instances as a pure function of their numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from feedline._native import tsp as native
from feedline._native.order import derive
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import ColumnType, Int64Array, Ragged
from feedline.formats.remembered import Json
from feedline.runtime.arguments import checked_seed, one_of, whole_number
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

# A number of cities, or the fewest and the most.
Cities: TypeAlias = int | tuple[int, int]

SPLITS = ("train", "test")
USUAL_COUNTS = {"train": 1_000_000, "test": 1_000}
DISTRIBUTIONS = ("uniform", "clustered", "gaussian")
# It rises whenever the same settings would give other instances.
VERSION = 1


@dataclass(frozen=True)
class InstanceSettings:
    """The settings that determine the instances of a generated dataset, which are plain points."""

    problem: ClassVar[str] = "tsp"
    schema: ClassVar[Schema] = {"points": ColumnType(np.dtype(np.float32), (None, 2))}

    count: int
    fewest: int
    most: int
    seed: int
    split: str
    distribution: str

    @classmethod
    def checked(
        cls,
        count: int,
        cities: Cities,
        seed: int,
        split: str = "train",
        distribution: str = "uniform",
    ) -> InstanceSettings:
        fewest, most = checked_cities(cities)
        count = whole_number("count", count, most=2**56)
        one_of("split", split, SPLITS)
        one_of("distribution", distribution, DISTRIBUTIONS)
        return cls(count, fewest, most, checked_seed(seed), split, distribution)

    def recipe(self) -> dict[str, Json]:
        """The settings as a store's origin holds them."""
        recipe = {self.problem: VERSION, **asdict(self)}
        if self.distribution == "uniform":  # so that older stores are still known
            del recipe["distribution"]
        return recipe

    def key(self) -> int:
        """The key of the random stream of these instances."""
        key = self.seed
        for part in (SPLITS.index(self.split), self.fewest, self.most):
            key = derive(key, part)
        if self.distribution != "uniform":
            # No instance has so large a number, so no stream is shared.
            key = derive(key, 2**63 + DISTRIBUTIONS.index(self.distribution))
        return key

    def draw(self, numbers: Int64Array) -> Chunk:
        """The instances with these numbers."""
        distribution = native.Distribution[self.distribution]
        xy, offsets = native.draw(self.key(), numbers, self.fewest, self.most, distribution)
        return {"points": Ragged(xy.reshape(-1, 2), offsets)}


class DrawnInstances(Table):
    """A table of random instances that draws each row when it is asked for."""

    def __init__(self, settings: InstanceSettings) -> None:
        self._settings = settings
        self.schema, self.rows = dict(settings.schema), settings.count

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        chunk = self._settings.draw(rows)
        return {name: chunk[name] for name in names}


def usual_count(count: int | None, split: str) -> int:
    """`count`, or else the number of instances that `load` makes for `split`."""
    return USUAL_COUNTS[one_of("split", split, SPLITS)] if count is None else count


def checked_cities(
    cities: Cities, name: str = "cities", limit: int = native.MOST_CITIES
) -> tuple[int, int]:
    sizes = cities if isinstance(cities, tuple | list) else (cities, cities)
    if len(sizes) != 2:
        raise WrongArgument(f"{name} must be a number or (fewest, most), not {cities!r}")
    fewest, most = (whole_number(name, n, least=1, most=limit) for n in sizes)
    if fewest > most:
        raise WrongArgument(f"{name} must give the fewest first, not {fewest} and then {most}")
    return fewest, most
