"""Several generators that run at once, while their items still come one after another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any, Generic, TypeVar

from feedline.runtime.threads import ThreadPool

Item = TypeVar("Item")

# So many items of a generator may wait in the form that it gave them.
MOST_UNFINISHED = 4


def chain_ahead(
    generators: Iterable[Generator[Item, None, None]],
    threads: int,
    finish: Callable[[Item], tuple[Item, int] | None],
    room: float,
) -> Generator[Item, None, None]:
    """The items of all generators in order, with `threads` of them under way. Errors keep order.

    An item whose generator's turn has not come is offered to `finish`, on that generator's thread.
    This gives its replacement and that one's bytes, or None. A generator rests at `room` bytes.
    """
    pools = [ThreadPool(1) for _ in range(threads)]
    lanes: deque[_Lane[Item]] = deque()
    try:
        for items, pool in zip(generators, cycle(pools)):
            lanes.append(_Lane(items, pool, finish, room, its_turn=not lanes))
            lanes[-1].wake()
            if len(lanes) == threads:
                yield from lanes[0].drained()
                lanes.popleft()
        while lanes:
            yield from lanes[0].drained()
            lanes.popleft()
    finally:
        for lane in lanes:
            lane.stopped = True
        for wait in (False, True):
            for pool in pools:
                pool.shutdown(wait, cancel_futures=True)
        for lane in lanes:
            lane.items.close()


class _Lane(Generic[Item]):
    """One generator and its waiting items. Its job ends when they fill the room, and starts anew.

    A thread that waited for room would keep a program from exiting that has left a scan half read.
    """

    def __init__(
        self,
        items: Generator[Item, None, None],
        pool: ThreadPool,
        finish: Callable[[Item], tuple[Item, int] | None],
        room: float,
        its_turn: bool,
    ) -> None:
        self.items, self.stopped = items, False
        self._pool, self._finish, self._room, self._its_turn = pool, finish, room, its_turn
        # Items, each with whether it is finished, and at last the exception that ended them.
        self._ready: SimpleQueue[Any] = SimpleQueue()
        self._unfinished = 0
        self._running = False
        self._lock = Lock()

    def wake(self) -> None:
        with self._lock:
            if self._running or not self._has_room():
                return
            self._running = True
        self._pool.submit(self._fill)

    def drained(self) -> Generator[Item, None, None]:
        self._its_turn = True
        self.wake()
        while not isinstance(entry := self._next(), BaseException):
            with self._lock:
                self._unfinished -= not entry[1]
            self.wake()
            yield entry[0]
        if not isinstance(entry, StopIteration):
            raise entry

    def _next(self) -> Any:
        while True:
            with suppress(Empty):  # in short waits, which Ctrl-C ends
                return self._ready.get(timeout=0.1)

    def _has_room(self) -> bool:
        wanted = self._its_turn or self._room > 0
        return wanted and not self.stopped and self._unfinished < MOST_UNFINISHED

    def _fill(self) -> None:
        try:
            while True:
                with self._lock:
                    self._running = self._has_room()
                    if not self._running:
                        return
                item = next(self.items)
                finished = None if self._its_turn else self._finish(item)
                item, size = finished or (item, 0)
                with self._lock:
                    self._room -= size
                    self._unfinished += not finished
                self._ready.put((item, bool(finished)))
        except StopIteration:
            self._ready.put(StopIteration())  # without a traceback, which would hold this lane
        except BaseException as error:
            self._ready.put(error)
