"""The README's chart: `python -m benchmarks.chart ROWS.json docs/speed.svg`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.harness import Row

# The start of a task, a peer, and the label.
SHOWN = [
    ("read clicks.libsvm", "XGBoost", "read libsvm"),
    ("read clicks.libsvm", "scikit-learn", "read libsvm"),
    ("read criteo.tsv", "Polars", "read Criteo"),
    ("criteo.tsv to", "Polars", "Criteo to ids on disk"),
    ("shuffled batches of 256, clicks", "SciPy", "shuffled batches"),
    ("shuffled batches of 256, clicks", "tf.data", "shuffled batches"),
    ("shuffled batches of 256, clicks", "Hugging Face Datasets", "shuffled batches"),
    ("shuffled batches of 256, clicks", "DataLoader", "shuffled batches"),
    ("padded tensors", "DataLoader", "padded batches"),
]


def draw(rows: list[Row], dest: str) -> None:
    ratios = {}
    for task, peer, label in SHOWN:
        row = next(r for r in rows if r.task.startswith(task) and r.peer.startswith(peer))
        ratios[f"{label}, against {peer}"] = row.ours / (row.theirs or 0)
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#2a6f97"
    )
    axes.bar_label(bars, [f"{ratio:.{ratio < 10:d}f}x" for ratio in ratios.values()], padding=3)
    axes.set(xscale="log", xlabel="times as fast as the peer, on two cores")
    axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    axes.set_xlim(min(1, 0.6 * min(ratios.values())), 2 * max(ratios.values()))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "feedline"}):
        figure.savefig(dest, metadata={"Date": None} if dest.endswith(".svg") else None)


if __name__ == "__main__":
    draw([Row(**row) for row in json.loads(Path(sys.argv[1]).read_text())], sys.argv[2])
