"""Random instances of vehicle routing as a pure function of their numbers."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from feedline._native import order as native
from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Array, ColumnType, Int64Array, Ragged, as_ragged, expand_ranges
from feedline.routing.drawing import Cities, InstanceSettings, checked_cities
from feedline.routing.kool import COUNT, KoolPoints
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument
from feedline.vrp.solver import MOST_CUSTOMERS

CAPACITIES = {10: 20, 20: 30, 50: 40, 100: 50}
MOST_DEMAND = 9
VEHICLE_STREAM, DEMAND_STREAM = int.from_bytes(b"vehicles"), int.from_bytes(b"demand")
LOADS = {
    "demand": ColumnType(np.dtype(np.int64), (None,)),
    "capacity": ColumnType(np.dtype(np.int64), ()),
}


@dataclass(frozen=True)
class VehicleSettings(InstanceSettings):
    """The settings that determine generated instances. `fewest` and `most` count the depot too."""

    problem: ClassVar[str] = "vrp"
    schema: ClassVar[Schema] = {**InstanceSettings.schema, **LOADS}

    capacity: int

    @classmethod
    def of(cls, points: InstanceSettings, capacity: int | None) -> VehicleSettings:
        """The instances with these `points`, and with `capacity` or else the usual one."""
        usual = CAPACITIES.get(points.most - 1) if points.fewest == points.most else None
        if capacity is None and usual is None:
            raise WrongArgument(
                "only 10, 20, 50 and 100 customers have a usual capacity: 20, 30, 40 and 50. For "
                "other sizes and for ranges, pass capacity=."
            )
        given = usual if capacity is None else capacity
        checked = whole_number("capacity", given, least=MOST_DEMAND, most=2**53)
        return cls(**asdict(points), capacity=checked)

    def key(self) -> int:
        return native.derive(super().key(), VEHICLE_STREAM)

    def draw(self, numbers: Int64Array) -> Chunk:
        points = super().draw(numbers)["points"]
        # Each instance's demands follow a place of its own in one long stream.
        starts = np.array(numbers, np.int64)
        native.draw(starts, 2**62, native.derive(self.key(), DEMAND_STREAM))
        demand, _ = expand_ranges(starts, points.lengths)
        native.draw(demand, MOST_DEMAND, native.derive(self.key(), DEMAND_STREAM + 1))
        demand += 1
        demand[points.offsets[:-1]] = 0
        return self._chunk(points, demand)

    def _chunk(self, points: Ragged, demand: Int64Array) -> Chunk:
        capacity = np.full(len(points.lengths), self.capacity, np.int64)
        return {"points": points, "demand": Ragged(demand, points.offsets), "capacity": capacity}


@dataclass(frozen=True)
class KoolVehicles(VehicleSettings, KoolPoints):
    """The settings of a published set of Kool et al."""

    schema: ClassVar[Schema] = {**KoolPoints.schema, **LOADS}

    def draw(self, numbers: Int64Array) -> Chunk:
        points, demand = _published(self.seed, self.count, self.most - 1)
        return self._chunk(as_ragged(points[numbers]), demand[numbers].reshape(-1))


def node_range(customers: Cities) -> tuple[int, int]:
    """The fewest and the most nodes of instances with `customers`."""
    fewest, most = checked_cities(customers, "customers", MOST_CUSTOMERS)
    return fewest + 1, most + 1


@lru_cache(1)
def _published(seed: int, count: int, customers: int) -> tuple[Array, Int64Array]:
    """The first `count` instances. Their code draws all depots, all points and then all demands."""
    random = np.random.RandomState(seed)
    depots = random.uniform(size=(COUNT, 1, 2))[:count]
    points = np.concatenate([depots, random.uniform(size=(count, customers, 2))], axis=1)
    for _ in range(count, COUNT):
        random.uniform(size=(customers, 2))
    demand = random.randint(1, MOST_DEMAND + 1, size=(count, customers))
    return points, np.pad(demand, ((0, 0), (1, 0))).astype(np.int64)
