"""Several generators that run at once, while their items still come one after another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from itertools import cycle
from typing import Generic, TypeVar

from feedline.runtime.threads import ThreadPool, result_of

Item = TypeVar("Item")

# A generator rests once this many of its items wait without having been finished.
MOST_UNFINISHED = 4


def chain_ahead(
    generators: Iterable[Generator[Item, None, None]],
    threads: int,
    finish: Callable[[Item], tuple[Item, int] | None],
    room: float,
) -> Generator[Item, None, None]:
    """The items of all generators in order, with `threads` of them under way. Errors keep order.

    An item whose generator's turn has not come is offered to `finish`, on that generator's thread.
    `finish` gives a replacement and its bytes, or None. A generator rests at `room` such bytes.
    """
    pools = [ThreadPool(1) for _ in range(threads)]
    lanes: deque[_Lane[Item]] = deque()
    try:
        for items, pool in zip(generators, cycle(pools)):
            lanes.append(_Lane(items, pool, finish, room, early=bool(lanes)))
            if len(lanes) == threads:
                yield from lanes[0].drained()
                lanes.popleft()
        while lanes:
            yield from lanes[0].drained()
            lanes.popleft()
    finally:
        for lane in lanes:
            lane.early = False
        for joined in (False, True):
            for pool in pools:
                pool.shutdown(joined, cancel_futures=True)
        for lane in lanes:
            lane.items.close()


class _Lane(Generic[Item]):
    """One generator, which a thread runs ahead until its turn comes or its room is full.

    No job waits for room, since that would keep a program with a half-read scan from exiting.
    """

    def __init__(
        self,
        items: Generator[Item, None, None],
        pool: ThreadPool,
        finish: Callable[[Item], tuple[Item, int] | None],
        room: float,
        early: bool,
    ) -> None:
        self.items, self.early = items, early
        self._pool, self._finish, self._room, self._unfinished = pool, finish, room, 0
        self._ready: deque[Item] = deque()
        self._jobs = deque([pool.submit(self._advance, None)])

    def drained(self) -> Generator[Item, None, None]:
        self.early = False
        while True:
            while len(self._jobs) <= MOST_UNFINISHED:
                self._jobs.append(self._pool.submit(self._advance, self._jobs[-1]))
            with suppress(Exception):  # it is raised below, after the items that came before it
                result_of(self._jobs[0])
            while self._ready:
                yield self._ready.popleft()
            if not self._jobs.popleft().result():
                return

    def _advance(self, before: Future[bool] | None) -> bool:
        """Make one item, or all that have room while the lane is early. False at the end."""
        for item in self.items if before is None or before.result() else ():
            finished = self._finish(item) if self.early else None
            self._ready.append(finished[0] if finished else item)
            self._room -= finished[1] if finished else 0
            self._unfinished += not finished
            if not self.early or self._room <= 0 or self._unfinished >= MOST_UNFINISHED:
                return True
        return False
