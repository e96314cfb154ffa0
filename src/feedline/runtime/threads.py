"""The package's thread pool, and an ordered map over it."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Timer, get_ident, local
from typing import Any, TypeVar

from feedline.runtime.arguments import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

# After Ctrl-C, an upload that is under way gets this long to finish.
GRACE_SECONDS = 3
CPU_QUOTA = "/sys/fs/cgroup/cpu.max"

# On a pool's thread, `given_up` has an event for that pool and for each that it works for.
_of_thread = local()


class ThreadPool(ThreadPoolExecutor):
    """A pool of up to `count` threads. With none, `submit` does the work in the caller."""

    def __init__(self, count: int) -> None:
        # The threads must not refer to the pool, or dropping it would not end them.
        members: set[int] = set()
        self._given_up = Event()
        given_up = (*getattr(_of_thread, "given_up", ()), self._given_up)

        def join() -> None:
            members.add(get_ident())
            _of_thread.given_up = given_up

        super().__init__(max(count, 1), "feedline", join)
        self._members = members
        self._has_threads = count > 0

    def submit(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        if self._has_threads:
            with suppress(RuntimeError):  # A pool takes no work once the main thread has ended.
                return super().submit(work, *args, **kwargs)
        done: Future[Result] = Future()
        done.set_result(work(*args, **kwargs))
        return done

    def includes_caller(self) -> bool:
        return get_ident() in self._members

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, work that waits for a server or a lock ends too."""
        if cancel_futures:
            self._given_up.set()
        super().shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if kind is KeyboardInterrupt:
            limit = Timer(GRACE_SECONDS, self._given_up.set)
            limit.daemon = True
            limit.start()
        self.shutdown()


def stop_if_given_up() -> None:
    """Call this in a long wait. It raises once nobody wants this thread's result any more."""
    if any(event.is_set() for event in getattr(_of_thread, "given_up", ())):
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
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
        # A container's quota does not show in the mask. Without one, the file says "max".
        with suppress(OSError, ValueError), open(CPU_QUOTA) as quota:
            allowed, period = map(int, quota.read().split())
            cores = min(cores, -(-allowed // period))
        return cores
    return os.cpu_count() or 1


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
