"""A limit on the bytes that one `take` may allocate, however many tables it passes through.

How long rows are shows only as they are gathered. So whoever is about to allocate for them spends
from the budget first, and a reader whose budget ran out asks again for fewer rows.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from feedline._native import gather as native

OverBudget = native.OverBudget
UNLIMITED = sys.maxsize

_left: ContextVar[int] = ContextVar("bytes left", default=UNLIMITED)
bytes_left = _left.get


@contextmanager
def budget(most_bytes: int) -> Iterator[None]:
    token = _left.set(most_bytes)
    try:
        yield
    finally:
        _left.reset(token)


def spend(count: int) -> None:
    if (left := _left.get()) != UNLIMITED:
        if count > left:
            raise OverBudget("these rows are too long")
        _left.set(left - count)
