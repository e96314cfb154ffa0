"""A sorted store of more than 2**32 rows, checked against arithmetic. It needs 25 GB of disk."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.event_logs import alone
from benchmarks.harness import Row
from feedline.formats.base import Bookmark, Piece
from feedline.store.building import build_store
from feedline.store.source import RowSource

ONLY_WHEN_NAMED = True
USERS, DAYS, EVENTS_A_DAY, ITEMS, LENGTH = 44_000, 250, 400, 251, 50
EVENTS_A_USER = DAYS * EVENTS_A_DAY
USERS_A_PIECE = 40
BY = {"by": "user", "time": "day"}


class OrderedEvents(RowSource):
    """Events of four bytes that are made in order, since a sort would need three times the disk.

    A row's item is its number modulo a prime, so a number that was cut to 32 bits shows.
    """

    sorted = True

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        rows = USERS_A_PIECE * EVENTS_A_USER
        days = np.tile(np.arange(DAYS, dtype=np.uint8).repeat(EVENTS_A_DAY), USERS_A_PIECE)
        items = (np.arange(rows + ITEMS) % ITEMS).astype(np.uint8)
        for first in range(0, USERS, USERS_A_PIECE):
            users = np.arange(first, first + USERS_A_PIECE, dtype=np.uint16).repeat(EVENTS_A_USER)
            own_items = items[first * EVENTS_A_USER % ITEMS :][:rows]
            yield Piece({"user": users, "day": days, "item": own_items}, "")


def write(store: str) -> None:
    build_store(OrderedEvents(), store, "refuse")


def _check(batch: dict[str, np.ndarray], rows: np.ndarray) -> None:
    assert np.array_equal(batch["user"], rows // EVENTS_A_USER)
    assert np.array_equal(batch["item"], rows % ITEMS)
    for number, row in enumerate(rows.tolist()):
        end = row - row % EVENTS_A_DAY  # Events of the same day are not earlier.
        earlier = range(max(end - LENGTH, row - row % EVENTS_A_USER), end)
        assert batch["history_item"].row(number).tolist() == [r % ITEMS for r in earlier]


def start(store: str) -> None:
    log = fl.read(store).with_history("item", length=LENGTH, **BY)
    train, valid, test = log.split_last([1, 1], **BY)
    assert len(train) == USERS * (EVENTS_A_USER - 2) > 2**32
    for rows in np.arange(2**32 - 500, 2**32 + 500), np.arange(len(log) - 1000, len(log)):
        _check(log.take(rows).batch(), rows)
    lasts = np.arange(USERS - 1100, USERS) * EVENTS_A_USER + EVENTS_A_USER - 1
    _check(valid[-1100:].batch(), lasts - 1)
    _check(test[-1100:].batch(), lasts)
    outputs = {name: name for name in log.schema} | {"row": fl.row_numbers()}
    highest = 0
    for batch in islice(fl.Loader(train, 256, shuffle=True, outputs=outputs), 4):
        _check(batch, batch["row"] + batch["row"] // (EVENTS_A_USER - 2) * 2)
        highest = max(highest, batch["row"].max())
    assert highest > 2**32
    last_user = fl.read(store).group_by("user", sort_by="day")[-1:]["item"].values
    assert np.array_equal(last_user, np.arange(len(log) - EVENTS_A_USER, len(log)) % ITEMS)


def bench_histories(folder: Path) -> Iterator[Row]:
    task = f"{USERS * EVENTS_A_USER / 1e9:g} billion events"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        store, cache = Path(scratch, "store"), Path(scratch, "cache")
        for name, job in ("writing", write), ("first start", start), ("further start", start):
            run = alone(job, store, cache=cache)
            yield Row(f"{task}: {name}", "s", run.seconds)
            yield Row(f"{task}: {name}", "CPU s", run.cpu_seconds)
            yield Row(f"{task}: {name}", "private MB", run.private_mb)
