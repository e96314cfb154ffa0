"""The package's thread pool, and an ordered map over it."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Timer, local
from typing import ParamSpec, TypeVar

from feedline.runtime.arguments import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")
P = ParamSpec("P")

# After Ctrl-C, an upload that is under way gets this long to finish.
GRACE_SECONDS = 3
CPU_QUOTA = "/sys/fs/cgroup/cpu.max"

# On a pool's thread, `given_up` lists the events of the pools that it works for, its own last.
_of_thread = local()


class ThreadPool(ThreadPoolExecutor):
    """A pool of up to `count` threads. With none, `submit` does the work in the caller."""

    def __init__(self, count: int) -> None:
        self._has_threads, self._given_up = count > 0, Event()
        # The threads must not refer to the pool, or dropping it would not end them.
        events = (*_given_up_events(), self._given_up)
        super().__init__(max(count, 1), "feedline", setattr, (_of_thread, "given_up", events))

    def submit(
        self, work: Callable[P, Result], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[Result]:
        if self._has_threads:
            with suppress(RuntimeError):  # A pool takes no work once the main thread has ended.
                return super().submit(work, *args, **kwargs)
        done: Future[Result] = Future()
        done.set_result(work(*args, **kwargs))
        return done

    def includes_caller(self) -> bool:
        return self._given_up in _given_up_events()[-1:]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, work that waits for a server or a lock ends too."""
        if cancel_futures:
            self._given_up.set()
        super().shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            limit = Timer(GRACE_SECONDS, self._given_up.set)
            limit.daemon = True
            limit.start()
        self.shutdown()


def _given_up_events() -> tuple[Event, ...]:
    return getattr(_of_thread, "given_up", ())


def stop_if_given_up() -> None:
    """Call this in a long wait. It raises once nobody wants this thread's result any more."""
    if any(event.is_set() for event in _given_up_events()):
        raise CancelledError


def pause(seconds: float) -> None:
    """Sleep, unless this thread's work is given up."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        stop_if_given_up()
        time.sleep(min(left, 0.1))


def thread_count(threads: int | None) -> int:
    """The `threads` argument as a number: by default, the cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, least=1)
    has_mask = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_mask else os.cpu_count() or 1
    # A container's quota does not show in the mask. Without one, the file says "max".
    with suppress(OSError, ValueError), open(CPU_QUOTA) as quota:
        allowed, period = map(int, quota.read().split())
        cores = min(cores, -(-allowed // period))
    return cores


def result_of(future: Future[Result]) -> Result:
    """`future.result()` in short waits: once Polars is imported, a long one ignores Ctrl-C."""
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
    pool = ThreadPool(threads)
    pending: deque[Future[Result]] = deque()

    def submitted() -> Iterator[Future[Result]]:
        try:
            yield from (pool.submit(work, item) for item in items)
        except Exception as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            yield failed

    try:
        for future in submitted():
            pending.append(future)
            if len(pending) >= 2 * threads:
                yield result_of(pending.popleft())
        while pending:
            yield result_of(pending.popleft())
    finally:
        if stop is not None:
            stop.set()
        pool.shutdown(cancel_futures=True)
