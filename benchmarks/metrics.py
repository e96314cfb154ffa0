"""A full ranking's figures, and the AUC of all rows and by user."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, race, timed
from feedline import metrics

ROWS, ITEMS, SEEN, K = 1024, 40_000, 50, 10
SAMPLED_USERS = 2000


def bench_ranking(folder: Path) -> Iterator[Row]:
    import torch

    torch.manual_seed(0)
    scores = torch.randn(ROWS, ITEMS)
    seen, true = torch.randint(ITEMS // 2, (ROWS, SEEN)), torch.randint(ITEMS // 2, ITEMS, (ROWS,))
    scores[torch.arange(ROWS), true] += 3.5
    exclude, masked = fl.Ragged(seen.reshape(-1), torch.arange(ROWS + 1) * SEEN), scores.clone()

    def ours() -> float:
        ranking = metrics.Ranking(K)
        ranking.update(scores, true, exclude=exclude)
        return ranking.result()[f"hit@{K}"]

    def top_k() -> float:
        best = masked.scatter_(1, seen, -torch.inf).topk(K).indices  # in place, which is fastest
        return (best == true[:, None]).any(1).double().mean().item()

    assert ours() == top_k()
    task, peer = (
        f"rank [{ROWS:,}, {ITEMS:,}] scores, {SEEN} excluded a row",
        "masking and torch.topk",
    )
    yield from race(task, "rows/s", ROWS, ours, {peer: top_k}, {peer: 3})


def bench_auc(folder: Path) -> Iterator[Row]:
    from sklearn.metrics import roc_auc_score

    rng, rows, user_count = np.random.default_rng(0), 10_000_000, 100_000
    labels, users = rng.random(rows) < 0.25, rng.integers(0, user_count, rows)
    scores = rng.standard_normal(rows, np.float32) + labels
    taken, area = timed(lambda: roc_auc_score(labels, scores))
    assert abs(metrics.auc(scores, labels) - area) < 1e-9
    peer = "scikit-learn"
    yield from race(
        "AUC of 10 million rows",
        "M rows/s",
        10,
        lambda: metrics.auc(scores, labels),
        {peer: taken},
        {peer: 5},
    )
    few = users < SAMPLED_USERS
    groups = np.split(
        np.flatnonzero(few)[np.argsort(users[few])], np.cumsum(np.bincount(users[few]))[:-1]
    )
    taken, areas = timed(lambda: [roc_auc_score(labels[own], scores[own]) for own in groups])
    wanted = np.average(areas, weights=list(map(len, groups)))
    assert abs(metrics.auc(scores[few], labels[few], by=users[few]) - wanted) < 1e-9
    peer = f"a loop over scikit-learn, from {SAMPLED_USERS:,} users"
    peers = {peer: taken * user_count / SAMPLED_USERS}
    yield from race(
        "the same by 100,000 users",
        "M rows/s",
        10,
        lambda: metrics.auc(scores, labels, by=users),
        peers,
        {peer: 50},
    )
