"""Work on several threads whose results come back in order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import TypeVar

from feedline.runtime.arguments import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The `threads` argument as a number: by default, the cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, least=1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def result_of(future: Future[Result]) -> Result:
    """`future.result()`, but a wait without a timeout is deaf to Ctrl-C once Polars is imported."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()


def map_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    *,
    stop: Event | None = None,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item, with at most two items a thread under way.

    Errors come in order too: one from `items` waits for the results before it. Closing the
    generator drops what has not started and waits for the rest, so keep each item short, or have
    it watch `stop`, which is set then.
    """
    if threads == 1 and stop is None:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="feedline")
    pending: deque[Future[Result]] = deque()
    remaining = iter(items)
    try:
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception as error:
                pending.append(Future())
                pending[-1].set_exception(error)
                break
            pending.append(pool.submit(work, item))
            if len(pending) >= 2 * threads:
                yield result_of(pending.popleft())
        while pending:
            yield result_of(pending.popleft())
    finally:
        if stop is not None:
            stop.set()
        pool.shutdown(cancel_futures=True)


class Background(ThreadPoolExecutor):
    """One job at a time beside the caller. `wait` for the last before you `start` the next."""

    def __init__(self) -> None:
        super().__init__(1, "feedline")
        self._job: Future[None] | None = None

    def start(self, job: Callable[..., None], *arguments: object) -> None:
        self._job = self.submit(job, *arguments)

    def wait(self) -> None:
        """Raises what the job raised."""
        if self._job is not None:
            result_of(self._job)
