"""Keeps in memory the blocks that an order is about to use, and no others."""

from concurrent.futures import Executor, Future

from feedline.order.steps import Steps
from feedline.tables.base import Table

# The blocks read beyond the window. Each has a thread, so that the disk is never idle.
BLOCKS_AHEAD = 2


class ReadAhead:
    """Reads blocks before their steps and releases them after, on `threads`."""

    def __init__(self, table: Table, steps: Steps, threads: Executor) -> None:
        self._table = table
        self._steps = steps
        self._submit = threads.submit
        self._held: dict[range, Future[None]] = {}
        self._leaving: dict[range, Future[None]] = {}
        self._rounds = range(0)
        self._needed: list[Future[None]] = []

    def cover(self, steps: range) -> list[Future[None]]:
        """Hold the blocks of `steps` and the next few, and return the reads that `steps` need."""
        order, epoch = self._steps.order, self._steps.epoch
        block_rows = order.block_rows
        first = self._steps.start_of(steps.start)
        stop = min(self._steps.start_of(steps.stop), order.size)
        rounds = range(first // block_rows, (stop - 1) // block_rows + 1)
        if rounds != self._rounds:
            self._rounds = rounds
            self._leaving = {block: job for block, job in self._leaving.items() if not job.done()}
            further = min(stop + BLOCKS_AHEAD * block_rows, order.size)
            wanted = dict.fromkeys(order.blocks(range(first, further), epoch))
            for block in [block for block in self._held if block not in wanted]:
                del self._held[block]
                self._leaving[block] = self._submit(self._table.release, block.start, block.stop)
            for block in wanted:
                if block not in self._held:
                    self._held[block] = self._submit(self._table.expect, block.start, block.stop)
            self._needed = [self._held[b] for b in order.blocks(range(first, stop), epoch)]
        self._needed = [read for read in self._needed if not read.done()]
        return self._needed

    def release_all(self) -> None:
        """Release every block. Call it after the threads stop, which cancels waiting releases."""
        blocks = [*self._held, *(b for b, job in list(self._leaving.items()) if job.cancelled())]
        self._held, self._leaving = {}, {}
        for block in blocks:
            self._table.release(block.start, block.stop)
