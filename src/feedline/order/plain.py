"""Every row once: in file order, or fully shuffled."""

from feedline._native import order as native
from feedline.columns.column import Int64Array
from feedline.order.base import Epoch, EpochOrder


class InFileOrder(EpochOrder):
    """An order that gives every row once, in the sequence of the data."""

    shuffles = False

    def __init__(self, rows: int) -> None:
        self.size = rows

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        return places, None

    def options(self) -> list[object]:
        return ["file"]


class Shuffled(InFileOrder):
    """An order that gives every row once, in a new permutation each epoch."""

    shuffles = True

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        native.permute(places, self.size, epoch.key)
        return places, None

    def options(self) -> list[object]:
        return ["shuffle"]
