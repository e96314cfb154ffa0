"""Rows with every kind of sort key, and their order by Python's own sort."""

import numpy as np
from plain import as_lists

import feedline as fl

KEYS = [
    ["few"],
    ["text", "time"],
    ["real", "flag"],
    ["wide", "few"],
    ["row"],
    ["falling"],
    ["same"],
]


def sortable(rows):
    rng = np.random.default_rng(rows)
    lengths = rng.integers(3, size=rows)
    texts = ["", "a", "ab", "B", "é", "\U0001f600", "\uffff"]
    columns = {
        "row": np.arange(rows + 1),
        "falling": -np.arange(rows + 1),
        "same": np.zeros(rows + 1, np.int8),
        "few": rng.integers(-2, 3, rows + 1),
        "wide": rng.choice(np.uint64([0, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]), rows + 1),
        "real": rng.choice(np.float32([np.nan, -np.inf, -0.0, 0.0, 1.5, np.inf]), rows + 1),
        "flag": rng.random(rows + 1) < 0.5,
        "text": rng.choice(texts, rows + 1).tolist(),
        "time": rng.choice(np.array(["NaT", "1960", "2024"], "M8[s]"), rows + 1),
        "pair": rng.random((rows + 1, 2)),
        "ids": fl.Ragged.from_lengths(np.arange(lengths.sum() + 1), [*lengths, 1]),
    }
    return fl.Dataset.from_arrays(columns)[:rows]


def in_order(data, names):
    columns = [data[n].tolist() if n == "time" else as_lists(data[n]) for n in names]

    def key(row):
        values = (column[row] for column in columns)
        return [(1, 0) if value is None or value != value else (0, value) for value in values]

    return sorted(range(len(data)), key=key)
