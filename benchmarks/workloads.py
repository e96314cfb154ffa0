"""Seeded files of about 100 MB, shaped like the public data of each format."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from feedline.runtime.atomic import write_whole

COUNTS = 13
FIELD_SIZES = np.geomspace(4, 300_000, 26).astype(int)
ITEMS = 40_000


def workload(folder: Path, name: str, *, times: int = 1) -> Path:
    """The path of a workload, written if need be. `times` gives a file that repeats it."""
    path = folder / (name if times == 1 else f"{times}x.{name}")
    if not path.exists():
        with write_whole(path) as out:
            if times == 1:
                for line in LINES[name](np.random.default_rng(0)):
                    out.write(f"{line}\n".encode())
            for _ in range(times if times > 1 else 0):
                with workload(folder, name).open("rb") as once:
                    shutil.copyfileobj(once, out)
    return path


def _impressions(rng: Generator, rows: int) -> Iterator[tuple[int, list[float], list[int]]]:
    clicked = rng.random(rows) < 0.25
    counts = rng.random((rows, COUNTS)) ** 4
    within_field = (rng.zipf(1.2, (rows, len(FIELD_SIZES))) - 1) % FIELD_SIZES
    ids = within_field + np.cumsum([COUNTS + 1, *FIELD_SIZES[:-1]])
    for row in range(rows):
        yield int(clicked[row]), counts[row].tolist(), ids[row].tolist()


def _clicks_libsvm(rng: Generator) -> Iterator[str]:
    for label, counts, ids in _impressions(rng, 280_000):
        pairs = [f"{place + 1}:{count:.6g}" for place, count in enumerate(counts)]
        yield " ".join([str(label), *pairs, *(f"{i}:1" for i in ids)])


def _clicks_slots(rng: Generator) -> Iterator[str]:
    for label, counts, ids in _impressions(rng, 80_000):
        tokens = [f"feat_idx:{i}" for i in (*range(1, COUNTS + 1), *ids)]
        tokens += [f"feat_value:{value}" for value in (*counts, *[1.0] * len(ids))]
        yield " ".join([*tokens, f"label:{label}"])


def _criteo(rng: Generator) -> Iterator[str]:
    for label, counts, ids in _impressions(rng, 400_000):
        cells = [str(label)]
        cells += ["" if count <= 0.002 else str(int(3000 * count)) for count in counts]
        cells += ["" if i % 11 == 0 else format(i * 2654435761 & 0xFFFFFFFF, "08x") for i in ids]
        yield "\t".join(cells)


def _tours(rng: Generator) -> Iterator[str]:
    for _ in range(48_000):
        cities = int(rng.integers(40, 61))
        coordinates = rng.random(2 * cities).tolist()
        between = (2 + rng.permutation(cities - 1)).tolist()
        yield " ".join(map(str, [*coordinates, "output", 1, *between, 1, ""]))


def _orders(rng: Generator) -> Iterator[str]:
    for number in range(1_000_000):
        items = int(rng.integers(4, 11))
        sides = rng.integers(10, 400, 3 * items).tolist()
        yield ",".join(map(str, [number, *sides, 100 * sum(sides)]))


def _events(rng: Generator, rows: int) -> Iterator[tuple[int, int, float, int]]:
    """(user, item, rating, time), oldest first. A user's events often share a time."""
    weights = rng.lognormal(0, 1.2, rows // 70)
    per_user = rng.multinomial(rows, weights / weights.sum())
    users = np.arange(len(per_user)).repeat(per_user)
    popularity = np.arange(20.0, ITEMS + 20) ** -1.2
    items = _item_ids(rng)[rng.choice(ITEMS, rows, p=popularity / popularity.sum())]
    hours = rng.integers(0, 3, rows).cumsum()
    joined = rng.integers(900_000_000, 1_400_000_000, len(per_user))
    first_event = per_user.cumsum() - per_user
    times = joined[users] + 3600 * (hours - hours[first_event[users]])
    ratings = rng.integers(1, 11, rows) / 2
    by_time = times.argsort(kind="stable")
    return zip(
        *(part[by_time].tolist() for part in (users + 1, items, ratings, times)), strict=True
    )


def _item_ids(rng: Generator) -> np.ndarray:
    return rng.permutation(np.arange(1, 5 * ITEMS, 5))


def _log(rng: Generator) -> Iterator[str]:
    yield "user,item,rating,time"
    for user, item, rating, time in _events(rng, 4_000_000):
        yield f"{user},{item},{rating},{time}"


def _items(rng: Generator) -> Iterator[str]:
    yield "item,brand,price,tags"
    for item in _item_ids(rng).tolist():
        tags = rng.choice(20, rng.integers(1, 5), replace=False).tolist()
        brand, cents = rng.integers(900), rng.integers(100, 9000)
        yield f"{item},{brand},{cents / 100}," + "|".join(map(str, tags))


def _reviews(rng: Generator) -> Iterator[str]:
    for user, item, rating, time in _events(rng, 450_000):
        review = {
            "user": f"U{user * 2654435761:016X}",
            "item": f"B{item:09}",
            "rating": rating,
            "time": 1000 * time,
            "tags": user % 4 * [item % 7],
            "text": int(rng.integers(1, 12)) * "a few plain words ",
        }
        yield json.dumps(review)


def _libsvm_of(rows: int, entries: int, spelling: str) -> Callable[[Generator], Iterator[str]]:
    def lines(rng: Generator) -> Iterator[str]:
        ids = np.cumsum(rng.integers(1, 1_000_000 // entries, (rows, entries)), axis=1)
        values = rng.standard_normal((rows, entries))
        for row in range(rows):
            pairs = zip(ids[row].tolist(), values[row].tolist(), strict=True)
            yield f"{row % 2} " + " ".join(f"{i}:{value:{spelling}}" for i, value in pairs)

    return lines


LINES: dict[str, Callable[[Generator], Iterator[str]]] = {
    "clicks.libsvm": _clicks_libsvm,
    "clicks.slots": _clicks_slots,
    "criteo.tsv": _criteo,
    "tsp.txt": _tours,
    "orders.csv": _orders,
    "log.csv": _log,
    "items.csv": _items,
    "reviews.jsonl": _reviews,
    "wide.libsvm": _libsvm_of(2_500, 3_000, ".4f"),
    "narrow.libsvm": _libsvm_of(2_300_000, 3, ".4f"),
    "precise.libsvm": _libsvm_of(100_000, 37, ".17g"),
}
