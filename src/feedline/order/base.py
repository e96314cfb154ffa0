"""An order says which row stands at each place of an epoch, as a pure function.

Saved states and promised sequences depend on every order's arithmetic. It uses integers and the
permutation of `feedline._native.order` alone, and a change to it needs a new ORDER_VERSION.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from feedline.columns.column import Array, Int64Array
from feedline.runtime.errors import WrongArgument
from feedline.tables.base import Table

ORDER_VERSION = 1


class Epoch(NamedTuple):
    """The numbers that determine the sequence of rows in one epoch."""

    key: int
    # The global batch size at the start of this epoch. A resume does not change it.
    global_batch: int
    # What `key` was derived from, for sequences that go on across epochs.
    seed: int
    number: int


class EpochOrder(ABC):
    """An order applied to a table: it gives the row at each place of any epoch. Immutable."""

    # The number of places in an epoch. Each place holds one row.
    size: int
    # For an order that sizes batches by a budget: each one's first place, and then `size`.
    batch_edges: Int64Array | None = None
    # For an order that reads in blocks: the rows of one block.
    block_rows: int = 0
    weighted = False
    shuffles = True

    @property
    def units(self) -> int:
        """The rows of an epoch, or its batches if a budget sizes them."""
        return self.size if self.batch_edges is None else len(self.batch_edges) - 1

    @abstractmethod
    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, Array | None]:
        """The rows at `places`, and their weights if `weighted`. It may overwrite `places`."""

    @abstractmethod
    def options(self) -> list[object]:
        """The order's name and options as JSON values, for the fingerprint."""

    def blocks(self, places: range, epoch: Epoch) -> list[range]:
        """The runs of rows to keep in memory for `places`, in order of first use."""
        return []


class Order(ABC):
    """The options of an order, which a user passes to a Loader as `order=`."""

    @abstractmethod
    def arrange(self, table: Table) -> EpochOrder:
        """Check the options against `table` and do the work that all epochs share."""


def column_name(name: object) -> str:
    if not isinstance(name, str):
        raise WrongArgument(f"column must be the name of a column, not {type(name).__name__}")
    return name
