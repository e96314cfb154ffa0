"""How fast a user's own file is read and batched on this machine."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from feedline.columns.chunks import chunk_rows
from feedline.dataset import Dataset
from feedline.loader.loader import Loader


class Speed(NamedTuple):
    rows: int
    read_seconds: float
    batch_rows_per_second: float | None


def measure(read: Callable[[], Dataset], batch_size: int, seconds: float) -> Speed:
    """Time one read, and then shuffled batches of all columns but text for about `seconds`."""
    start = time.perf_counter()
    data = read()
    read_seconds = time.perf_counter() - start
    names = [name for name, kind in data.schema.items() if not kind.text]
    if not (names and len(data)):
        return Speed(len(data), read_seconds, None)
    rows = 0
    with Loader(data.select(names), batch_size, shuffle=True) as loader:
        start = time.perf_counter()
        for batch in loader.repeat():
            rows += chunk_rows(batch)
            if time.perf_counter() - start >= seconds:
                break
        return Speed(len(data), read_seconds, rows / (time.perf_counter() - start))
