"""A shuffle within a moving window of shuffled blocks, for stores larger than memory."""

from dataclasses import dataclass

from feedline._native import order as native
from feedline.columns.column import Int64Array
from feedline.order.base import Epoch, EpochOrder, Order
from feedline.order.plain import Shuffled
from feedline.runtime.arguments import whole_number
from feedline.tables.base import Table

LARGEST_WINDOW = 65_536


def by_block(*, block_rows: int, window_blocks: int) -> Order:
    """Shuffle within a moving window of blocks, for a store that is larger than memory.

    The window has one block from each of `window_blocks` regions of the data, so a store sorted by
    label or by day is in proportion throughout the epoch. It wraps around: an epoch reads its first
    `window_blocks - 1` blocks again at its end. Data that fits into it is shuffled fully.

    Memory holds the window and up to five blocks more, if a step of all ranks is shorter than half
    a block. Only iteration reads ahead; `Loader.batch`, `as_dataloader` and `as_keras_dataset` do
    not. Nor is anything read ahead for a `take` of scattered rows.

    Args:
        block_rows: The rows of a block. Choose 10 to 50 MB, or a shard's rows for a store at a URL.
            On a slice, split or filter it counts the view's rows, and those between are read too.
        window_blocks: The blocks that are mixed at a time: as many as memory allows, up to 65,536.

    Returns:
        An order, for a Loader's `order=`.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"x": range(100)})
        >>> loader = fl.Loader(data, 32, order=fl.by_block(block_rows=10, window_blocks=4))
        >>> sorted(x for batch in loader for x in batch["x"].tolist()) == list(range(100))
        True
    """
    return ByBlock(
        whole_number("block_rows", block_rows, least=1),
        whole_number("window_blocks", window_blocks, least=1, most=LARGEST_WINDOW),
    )


@dataclass(frozen=True)
class ByBlock(Order):
    """The options of `by_block`."""

    block_rows: int
    window_blocks: int

    def arrange(self, table: Table) -> EpochOrder:
        fits = table.rows <= self.block_rows * self.window_blocks
        return (_OneWindow if fits else _Windowed)(self, table.rows)


class _OneWindow(Shuffled):
    """The block order of data that fits into one window, which is a full shuffle."""

    def __init__(self, order: ByBlock, rows: int) -> None:
        super().__init__(rows)
        self.block_rows = order.block_rows
        self._window_blocks = order.window_blocks

    def options(self) -> list[object]:
        return ["by_block", self.block_rows, self._window_blocks]

    def blocks(self, places: range, epoch: Epoch) -> list[range]:
        starts = range(0, self.size, self.block_rows)
        return [range(start, min(start + self.block_rows, self.size)) for start in starts]


class _Windowed(_OneWindow):
    """The block order of larger data, which is shuffled within a moving window."""

    def choose(self, places: Int64Array, epoch: Epoch) -> tuple[Int64Array, None]:
        self._window(epoch).apply(places)
        return places, None

    def blocks(self, places: range, epoch: Epoch) -> list[range]:
        window = self._window(epoch)
        full_blocks, short_rows = divmod(self.size, self.block_rows)
        reach = range(
            places[0] // self.block_rows, places[-1] // self.block_rows + self._window_blocks
        )
        # Slots wrap around after the short block for the rows that it has, else before it.
        counts = {full_blocks, full_blocks + bool(short_rows)}
        blocks = []
        for slot in dict.fromkeys(slot % count for slot in reach for count in counts):
            start = window.block_start(slot)
            rows = self.block_rows if slot < full_blocks else short_rows
            blocks.append(range(start, start + rows))
        return blocks

    def _window(self, epoch: Epoch) -> native.MovingWindow:
        return native.MovingWindow(self.size, self.block_rows, self._window_blocks, epoch.key)
