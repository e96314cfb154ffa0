"""The README's chart: `python -m benchmarks.chart ROWS.json docs/speed.svg`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.harness import Row

# The start of a task, a peer, and the label. Of several such tasks the shortest is meant.
SHOWN = [
    ("read clicks.libsvm", "XGBoost", "first read of libsvm"),
    ("read clicks.libsvm", "scikit-learn", "first read of libsvm"),
    ("read criteo.tsv", "Polars", "first read of Criteo"),
    ("read log.csv", "Polars", "first read of a CSV"),
    ("read reviews.parquet", "pyarrow", "read Parquet of text"),
    ("read reviews.jsonl", "pyarrow", "read JSON Lines"),
    ("criteo.tsv to", "Polars", "Criteo to ids on disk"),
    ("read log.csv, 5-core", "Polars", "a log to split histories"),
    ("count and mean by item", "Polars", "point-in-time aggregates"),
    ("rank [", "masking and torch.topk", "a full ranking"),
    ("shuffled batches of 1,024", "vectorised NumPy", "histories and negatives"),
    ("shuffled batches of 256, clicks", "SciPy", "shuffled batches"),
    ("shuffled batches of 256, clicks", "DataLoader", "shuffled batches"),
    ("shuffled batches of 256, clicks", "Hugging Face Datasets", "shuffled batches"),
    ("shuffled batches of 256, wide", "SciPy", "batches of very wide rows"),
    ("padded tensors", "DataLoader, padded beforehand", "padded batches"),
]


def draw(rows: list[Row], dest: str) -> None:
    ratios = {}
    for task, peer, label in SHOWN:
        found = (r for r in rows if r.task.startswith(task) and r.peer.startswith(peer))
        row = min(found, key=lambda r: len(r.task))
        ratios[f"{label}, against {peer}"] = row.ours / (row.theirs or 0)
    figure = Figure(figsize=(8.5, 5.1), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if ratio >= 1 else "#bc4b2a" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2g}x" for ratio in ratios.values()], padding=3)
    axes.set(xscale="log", xlabel="times as fast as the peer, on two cores")
    axes.set_xticks([0.5, 1, 3, 10, 30], ["0.5", "1", "3", "10", "30"])
    axes.set_xlim(min(1, 0.5 * min(ratios.values())), 2 * max(ratios.values()))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "feedline"}):
        figure.savefig(dest, metadata={"Date": None} if dest.endswith(".svg") else None)


if __name__ == "__main__":
    draw([Row(**row) for row in json.loads(Path(sys.argv[1]).read_text())], sys.argv[2])
