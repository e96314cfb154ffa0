"""What the examples learn at their full size, and how long the click trainer waits for batches."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row
from benchmarks.workloads import workload


def trained(example: str, *arguments: object) -> dict[Any, Any]:
    with contextlib.redirect_stdout(io.StringIO()):
        return importlib.import_module(f"examples.{example}").main([*map(str, arguments)])


def bench_clicks(folder: Path) -> Iterator[Row]:
    results = {model: trained("clicks", "--model", model) for model in ("lr", "fm", "pnn")}
    for model in "fm", "pnn":
        auc, linear = results[model]["auc"], results["lr"]["auc"]
        yield Row(f"{model} on planted pairs", "AUC", auc, "logistic regression", linear, 1.1)
    for model, result in results.items():
        yield Row(f"{model} waits for batches", "%", 100 * result["waiting"], limit=3)


def bench_criteo(folder: Path) -> Iterator[Row]:
    result = trained("clicks", workload(folder, "criteo.tsv"), "--epochs", 1)
    yield Row("fm on criteo.tsv waits for batches", "%", 100 * result["waiting"], limit=3)


def bench_by_block(folder: Path) -> Iterator[Row]:
    data, fields = importlib.import_module("examples.clicks").generate(1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        store, featindex = Path(scratch, "sorted"), Path(scratch, "featindex.txt")
        data.take(np.argsort(data["label"], kind="stable")).save(store)
        owners = np.repeat(fields.names, fields.sizes)
        featindex.write_text("".join(f"{name}:{i}\t{i}\n" for i, name in enumerate(owners)))
        full = trained("clicks", store, "--featindex", featindex)["auc"]
        blocks = trained("clicks", store, "--featindex", featindex, "--by-block", 512)["auc"]
    task = "by_block on a store sorted by label"
    yield Row(task, "AUC", blocks, "a full shuffle", full)
    yield Row(task, "AUC from a full shuffle's", abs(full - blocks), limit=0.005)


def bench_pointer_network(folder: Path) -> Iterator[Row]:
    result = trained("pointer_network")
    gap = 100 * (result["length"] / result["optimum"] - 1)
    yield Row("pointer network, 5 cities", "% above the optimum", gap, limit=2)


def bench_packing_policy(folder: Path) -> Iterator[Row]:
    areas = trained("packing_policy")
    for peer, name in ("a random sequence", "random"), ("the default rule", "baseline"):
        yield Row("packing policy", "mean area", areas["policy"], peer, areas[name])


def real_logs() -> Iterator[Path]:
    """The folder of public logs, or nothing where the tests' real files are not at hand."""
    if folder := os.environ.get("FEEDLINE_TEST_DATA"):
        yield Path(folder, "logs")
    else:
        print("left out: a benchmark on public logs needs FEEDLINE_TEST_DATA", file=sys.stderr)


def bench_next_item(folder: Path) -> Iterator[Row]:
    published = {"hit rate at 10": 0.741, "NDCG at 10": 0.536}
    for logs in real_logs():
        start = time.perf_counter()
        results = trained("next_item", logs / "video_games.txt")
        minutes = (time.perf_counter() - start) / 60
        for among in "100", "all":
            task = f"next item on Video Games, among {among} unseen"
            figures = results["model", among], results["popularity", among], published.items()
            for ours, popular, (unit, paper) in zip(*figures, strict=True):
                if among == "100":
                    yield Row(task, unit, ours, "SASRec's paper", paper, round(1 - 0.02 / paper, 3))
                yield Row(task, unit, ours, "popularity", popular)
        yield Row("next item on Video Games, the whole run", "minutes", minutes, limit=20)


def bench_next_item_on_beauty(folder: Path) -> Iterator[Row]:
    published = {"hit rate at 10": 0.0605, "NDCG at 10": 0.0318}
    for logs in real_logs():
        found = trained("next_item", logs / "beauty.txt")["model", "all"]
        for ours, (unit, paper) in zip(found, published.items(), strict=True):
            yield Row(
                "next item on Beauty, among all unseen", unit, ours, "SASRec in S3-Rec", paper, 1
            )


def bench_click_rates(folder: Path) -> Iterator[Row]:
    for logs in real_logs():
        results = trained("click_rates", logs / "ml-100k")
        for model in ("XGBoost", "network"):
            task, peer = f"{model} with aggregates on ml-100k, split by time", "the same without"
            yield Row(task, "AUC", results[model, "with"], peer, results[model, "without"])


def bench_history_clicks(folder: Path) -> Iterator[Row]:
    for logs in real_logs():
        result = trained("history_clicks", logs / "ml-100k")
        task = "attention over the history on ml-100k, split by time"
        yield Row(task, "AUC", result["model"], "each film's click rate", result["rate"])
