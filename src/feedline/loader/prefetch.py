"""Batches made ahead of their use, in threads."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from feedline.frameworks.base import Batch, HandOver
from feedline.loader.batch_maker import BatchMaker
from feedline.loader.parallelism import Parallelism, bytes_of
from feedline.loader.readahead import BLOCKS_AHEAD, ReadAhead
from feedline.order.steps import Steps
from feedline.runtime.threads import ThreadPool, result_of


class BatchGroup(NamedTuple):
    """The consecutive batches that one task made, and the error that ended it early, if any."""

    batches: deque[Batch]
    error: BaseException | None


class Prefetcher:
    """Makes batches in background threads, some groups ahead of the training loop."""

    def __init__(
        self, maker: BatchMaker, steps: Steps, hand: HandOver, parallelism: Parallelism
    ) -> None:
        self._maker, self._steps, self._hand, self._parallelism = maker, steps, hand, parallelism
        self._threads = parallelism.most_threads(steps.split.world_size)
        self._process = os.getpid()
        self._batch_threads = ThreadPool(self._threads)
        self._read_threads = ThreadPool(BLOCKS_AHEAD if self._threads else 0)
        self._read_ahead = ReadAhead(maker.table, steps, self._read_threads)
        self._submitted = 0
        self._stopped = False

    def groups(self) -> Iterator[BatchGroup]:
        """Yield the groups in order, until `close`. The threads end before the last is yielded."""
        pending: deque[tuple[range, Future[BatchGroup]]] = deque()
        while not self._stopped:
            if os.getpid() != self._process:
                raise RuntimeError("an iterator does not survive a fork. Call iter(loader) again.")
            try:
                self._fill(pending, max(self._parallelism.depth(self._threads), 1))
                steps, made = pending.popleft()
                group = result_of(made)
                self._fill(pending, 0 if group.error else self._parallelism.depth(self._threads))
            except Exception:
                if self._stopped:  # by another thread, which cancelled the task
                    return
                raise
            if steps.stop == self._steps.count or group.error:
                self.close()
            yield group

    def close(self) -> None:
        """Drop what has not started, and wait for the batches that are being made."""
        self._stopped = True
        if os.getpid() == self._process:
            # The garbage collector may drop an iterator in one of these very threads.
            wait = not (
                self._batch_threads.includes_caller() or self._read_threads.includes_caller()
            )
            self._read_threads.shutdown(wait, cancel_futures=True)
            self._batch_threads.shutdown(wait, cancel_futures=True)
            self._read_ahead.release_all()

    def _fill(self, pending: deque[tuple[range, Future[BatchGroup]]], depth: int) -> None:
        while len(pending) < depth and self._submitted < self._steps.count:
            steps = range(self._submitted, self._steps.count)[: self._group_size()]
            reads = []
            if self._steps.order.block_rows:
                oldest = pending[0][0] if pending else steps
                reads = self._read_ahead.cover(range(oldest.start, steps.stop))
            pending.append((steps, self._batch_threads.submit(self._make, steps, reads)))
            self._submitted = steps.stop

    def _group_size(self) -> int:
        size = self._parallelism.group_size(self._submitted) if self._threads else 1
        if block_rows := self._steps.order.block_rows:
            # All blocks of the groups under way stay in memory, so a group spans half a block.
            return max(1, min(size, block_rows // (self._steps.split.global_batch * 2)))
        return size

    def _make(self, steps: range, reads: list[Future[None]]) -> BatchGroup:
        batches: deque[Batch] = deque()
        start, size, error = time.thread_time(), 0, None
        try:
            for read in reads:
                with suppress(Exception):  # The batch that needs these rows raises it again.
                    read.result()
            for batch in self._maker.batches(self._steps, steps) if not self._stopped else ():
                size = size or bytes_of(batch)
                batches.append(self._hand.send(batch))
                if self._stopped:
                    break
        except BaseException as raised:
            error = raised
        # Processor time, because waiting for the GIL must not make the groups smaller.
        self._parallelism.record((time.thread_time() - start) / len(steps), size)
        return BatchGroup(batches, error)
