"""A recommender's batches from a log and a table of items, beside vectorised NumPy."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, race
from benchmarks.workloads import workload

BATCH, LENGTH, NEGATIVES, STEPS = 1024, 50, 4, 1000


class NumpyBatches:
    """Histories as spans of one sorted array, and negatives by rejection against sorted pairs."""

    def __init__(self, train: fl.Dataset, items: fl.Dataset) -> None:
        user, item, time = (train[name] for name in ("user", "item", "time"))
        order = np.lexsort((time, user))
        self.user, self.item, time = user[order], item[order], time[order]
        new_user = np.append(True, self.user[1:] != self.user[:-1])
        new_time = new_user | np.append(True, time[1:] != time[:-1])
        first, end = (
            np.maximum.accumulate(np.arange(len(new)) * new) for new in (new_user, new_time)
        )
        self.start = np.maximum(first, end - LENGTH)
        self.length = end - self.start
        # A row of windows is copied in one piece, which beats an index for each entry.
        self.windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(self.item, (0, LENGTH)), LENGTH
        )
        self.brand = np.zeros(items["item"].max() + 1, np.int64)
        self.brand[items["item"]] = items["brand"]
        self.catalogue = np.unique(item)
        self.seen = np.unique(user * len(self.brand) + item)
        self.rng = np.random.default_rng(0)
        self.shuffled = self.rng.permutation(len(user))

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        for first in range(0, len(self.user), BATCH):
            rows = self.shuffled[first : first + BATCH]
            user, length = self.user[rows], self.length[rows]
            mask = np.arange(LENGTH) < length[:, None]
            history = self.windows[self.start[rows]]
            history *= mask
            brands = self.brand.take(history)
            yield user, self.item[rows], history, mask, brands, self.negatives(user)

    def negatives(self, user: np.ndarray) -> np.ndarray:
        drawn = np.empty(len(user) * NEGATIVES, np.int64)
        base = user.repeat(NEGATIVES) * len(self.brand)
        wanted = np.argsort(base)  # searches in rising order share the cache
        while len(wanted):
            drawn[wanted] = self.catalogue[self.rng.integers(len(self.catalogue), size=len(wanted))]
            pairs = base[wanted] + drawn[wanted]
            wanted = wanted[self.seen.take(self.seen.searchsorted(pairs), mode="clip") == pairs]
        return drawn.reshape(-1, NEGATIVES)


def loader_and_peer(folder: Path) -> tuple[fl.Loader, NumpyBatches]:
    items = fl.read(workload(folder, "items.csv"), columns=["item", "brand"])
    log = fl.read(workload(folder, "log.csv")).k_core({"user": 5, "item": 5})
    log = log.with_history("item", by="user", time="time", length=LENGTH)
    log = log.join(items, "history_item", key="item", prefix="history_")
    train, _, _ = log.split_last([1, 1], by="user", time="time")
    negatives = fl.negatives(train, "item", NEGATIVES, unseen_by="user")
    outputs = {name: name for name in ("user", "item", "negatives")}
    outputs |= {name: fl.pad(name, length=LENGTH) for name in ("history_item", "history_brand")}
    loader = fl.Loader(train, BATCH, shuffle=True, transform=negatives, outputs=outputs)
    return loader, NumpyBatches(train, items)


def bench_batches(folder: Path) -> Iterator[Row]:
    loader, peer = loader_and_peer(folder)

    def ours() -> Iterator[tuple[np.ndarray, ...]]:
        for batch in loader:
            history, _, mask = batch["history_item"]
            brands = batch["history_brand"].values
            yield batch["user"], batch["item"], history, mask, brands, batch["negatives"]

    assert _checksum(ours(), peer) == _checksum(iter(peer), peer), "NumPy gives other batches"
    name = "vectorised NumPy"
    yield from race(
        "shuffled batches of 1,024: padded history, its brands, four unseen negatives",
        "rows/s",
        STEPS * BATCH,
        lambda: deque(islice(ours(), STEPS), maxlen=0),
        {name: lambda: deque(islice(peer, STEPS), maxlen=0)},
        {name: 7},
    )


def _checksum(epoch: Iterator[tuple[np.ndarray, ...]], peer: NumpyBatches) -> int:
    """Of an epoch's rows, whatever the shuffle. The negatives must be unseen."""
    factors = np.random.default_rng(0).integers(2**62, size=2 + 3 * LENGTH)
    total = 0
    for user, *columns, negatives in epoch:
        hashes = np.column_stack([user, *columns]) @ factors
        total += sum((hashes ^ hashes >> 29).tolist())
        pairs = np.sort(user[:, None] * len(peer.brand) + negatives, axis=None)
        assert len(pairs) == NEGATIVES * len(user)
        assert (peer.seen.take(peer.seen.searchsorted(pairs), mode="clip") != pairs).all()
    return total
