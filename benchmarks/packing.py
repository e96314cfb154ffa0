"""Packing against the same rules in plain Python."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, seconds
from feedline import packing
from tests.twins import packing as twin

PEER = "plain Python"


def bench_ten_items(folder: Path) -> Iterator[Row]:
    data = packing.generate(20_000, 10, seed=0)
    few = data["items"].values.reshape(-1, 10, 3)[:200].tolist()

    def plain() -> list[float]:
        return [twin.pack(items)[-1] for items in few]

    assert plain() == data["baseline"][: len(few)].tolist()
    taken = seconds({"ours": lambda: packing.label(data, threads=1), PEER: plain})
    ours, theirs = len(data) / taken["ours"], len(few) / taken[PEER]
    yield Row("pack ten items, one thread", "orders/s", ours, PEER, theirs, 100)


def bench_rules(folder: Path) -> Iterator[Row]:
    data = packing.generate(2000, 9, seed=0)
    shuffled = np.random.default_rng(0).random((len(data), 9)).argsort(axis=1) + 1
    chance = packing.score(data["items"], shuffled).mean()
    for rule in ("surface", "least_waste", "search"):
        mean = packing.label(data, sequence=rule)["baseline"].mean()
        yield Row(f'nine items by "{rule}"', "mean area", mean, "a random sequence", chance)
