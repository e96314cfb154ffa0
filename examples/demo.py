"""Read a libsvm file, store it, and stream shuffled batches into a logistic regression.

Usage: python examples/demo.py [FILE]    (without a file, clicks are generated)
"""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import expit

import feedline as fl

BATCH_SIZE = 256
LEAST_STEPS = 1000
# Larger ids share weights, so that any file fits in memory.
WEIGHTS = 1 << 22


def generate(path: Path, rows: int = 200_000, fields: int = 20, size: int = 500) -> Path:
    """Each row has one id a field, and a label drawn from the sum of those ids' effects."""
    rng = np.random.default_rng(0)
    ids = rng.integers(size, size=(rows, fields)) + size * np.arange(fields)
    clicked = rng.random(rows) < expit(rng.normal(size=fields * size)[ids].sum(axis=1))
    entries = fl.Ragged.from_lengths(ids.ravel(), np.full(rows, fields))
    fl.write(fl.Dataset.from_arrays({"label": 1.0 * clicked, "ids": entries}), path, "libsvm")
    return path


def logits(weights: np.ndarray, batch: dict) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and each entry's row. The last weight is the bias."""
    ids, rows = batch["ids"], len(batch["label"])
    row_of = np.repeat(np.arange(rows), ids.lengths)
    terms = weights[ids.values % WEIGHTS] * batch["values"].values
    return np.bincount(row_of, terms, rows) + weights[-1], row_of


def train(data: fl.Dataset) -> np.ndarray:
    """Adagrad on the log loss. A label above 0 is a click."""
    weights, squares = np.zeros(WEIGHTS + 1), np.full(WEIGHTS + 1, 1e-6)
    loader = fl.Loader(data, BATCH_SIZE, shuffle=True, seed=0)
    epochs = max(2, min(LEAST_STEPS // len(loader), 100))
    start = time.perf_counter()
    for _ in loader.epochs(epochs):
        for batch in loader:
            scores, row_of = logits(weights, batch)
            errors = expit(scores) - (batch["label"] > 0)
            touched, place = np.unique(batch["ids"].values % WEIGHTS, return_inverse=True)
            gradient = np.bincount(place, errors[row_of] * batch["values"].values)
            touched, gradient = np.append(touched, -1), np.append(gradient, errors.sum())
            squares[touched] += gradient**2
            weights[touched] -= 0.2 * gradient / np.sqrt(squares[touched])
    rate = epochs * len(data) / (time.perf_counter() - start)
    print(f"trained   {epochs} epochs at {rate:,.0f} rows a second")
    return weights


def main(file: str | None, folder: Path) -> None:
    source = file or generate(folder / "clicks.libsvm")
    start = time.perf_counter()
    data = fl.convert(source, folder / "store", "libsvm")
    print(f"stored    {data} in {time.perf_counter() - start:.2f} s")
    if len(data) < 10:
        raise ValueError(f"{source} has {len(data)} rows, but training and testing need 10")
    seen, held_out = data.split([0.9, 0.1], seed=0)

    batches = fl.Loader(seen, BATCH_SIZE, shuffle=True).repeat()
    start = time.perf_counter()
    rows = sum(len(next(batches)["label"]) for _ in range(LEAST_STEPS))
    print(f"shuffled  batches alone at {rows / (time.perf_counter() - start):,.0f} rows a second")
    del batches

    weights = train(seen)
    right = sum(
        np.sum((logits(weights, batch)[0] > 0) == (batch["label"] > 0))
        for batch in fl.Loader(held_out, 4096)
    )
    print(f"held-out accuracy {right / len(held_out):.4f} on {len(held_out):,} rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        try:
            main(sys.argv[1] if sys.argv[1:] else None, Path(scratch))
        except (ValueError, OSError) as error:
            sys.exit(f"error: {error}")
