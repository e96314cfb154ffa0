"""Batches made ahead of their use, in threads."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from feedline.frameworks.base import Batch
from feedline.loader.pace import Cost, Pace, bytes_of
from feedline.loader.readahead import BLOCKS_AHEAD, ReadAhead
from feedline.loader.recipe import Recipe
from feedline.order.steps import Steps
from feedline.runtime.threads import result_of, thread_count


class Group(NamedTuple):
    batches: deque[Any]
    # What the batch after these raised.
    error: BaseException | None
    cost: Cost


Task: TypeAlias = tuple[range, Future[Group]]


class Threads:
    """A pool that starts on first use. Without threads, `submit` does the work itself."""

    def __init__(self, count: int) -> None:
        self._members: set[int] = set()
        self._pool = (
            ThreadPoolExecutor(count, "feedline", _join, (self._members,)) if count else None
        )

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        if self._pool is not None:
            with suppress(RuntimeError):  # A pool takes no work once the main thread has ended.
                return self._pool.submit(work, *arguments)
        done: Future[Any] = Future()
        done.set_result(work(*arguments))
        return done

    def stop(self, *, wait: bool) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait, cancel_futures=True)

    @property
    def include_caller(self) -> bool:
        return threading.get_ident() in self._members


def _join(members: set[int]) -> None:
    members.add(threading.get_ident())


class Prefetch:
    """The batches of `steps`, each passed through `send`, with `depth` groups under way."""

    def __init__(
        self, recipe: Recipe, steps: Steps, send: Callable[[Batch], Any], depth: int, pace: Pace
    ) -> None:
        self._recipe = recipe
        self._steps = steps
        self._send = send
        self._depth = depth
        self._pace = pace
        self._process = os.getpid()
        self._makers = Threads(min(depth, thread_count(None)))
        self._readers = Threads(BLOCKS_AHEAD if depth else 0)
        self._read_ahead = ReadAhead(recipe.table, steps, self._readers.submit)
        self._submitted = 0
        self.stopped = False

    def groups(self) -> Iterator[Group]:
        """Ends early after `close`. The threads have ended when the last group is given."""
        pending: deque[Task] = deque()
        while not self.stopped:
            if os.getpid() != self._process:
                raise RuntimeError("an iterator does not survive a fork. Call iter(loader) again.")
            try:
                self._fill(pending, max(self._depth, 1))
                steps, made = pending.popleft()
                group = result_of(made)
                self._pace.record(group.cost)
                self._fill(pending, 0 if group.error else self._depth)
            except Exception:
                if self.stopped:  # by another thread, which cancelled the task
                    return
                raise
            if steps.stop == self._steps.count or group.error:
                self.close()
            yield group

    def close(self) -> None:
        """Drop what has not started, and wait for the batches that are being made."""
        self.stopped = True
        if os.getpid() == self._process:
            # The garbage collector may drop an iterator in one of these very threads.
            wait = not (self._makers.include_caller or self._readers.include_caller)
            self._readers.stop(wait=wait)
            self._makers.stop(wait=wait)
            self._read_ahead.release_all()

    def _fill(self, pending: deque[Task], depth: int) -> None:
        while len(pending) < depth and self._submitted < self._steps.count:
            steps = range(self._submitted, self._steps.count)[: self._group_size()]
            reads = []
            if self._steps.arrangement.block_rows:
                oldest = pending[0][0] if pending else steps
                reads = self._read_ahead.cover(range(oldest.start, steps.stop))
            pending.append((steps, self._makers.submit(self._make, steps, reads)))
            self._submitted = steps.stop

    def _group_size(self) -> int:
        size = self._pace.group_size(self._submitted) if self._depth else 1
        if block_rows := self._steps.arrangement.block_rows:
            # The steps of all ranks move the window, and the groups under way must hold it all.
            return max(1, min(size, block_rows // (self._steps.dealing.global_batch * 2)))
        return size

    def _make(self, steps: range, reads: list[Future[Any]]) -> Group:
        batches: deque[Any] = deque()
        start, size, error = time.thread_time(), 0, None
        try:
            for read in reads:
                with suppress(Exception):  # Taking the rows meets the same fault, at its batch.
                    read.result()
            for batch in self._recipe.batches(self._steps, steps) if not self.stopped else ():
                size = size or bytes_of(batch)
                batches.append(self._send(batch))
                if self.stopped:
                    break
        except BaseException as raised:
            error = raised
        return Group(batches, error, Cost((time.thread_time() - start) / len(steps), size))
