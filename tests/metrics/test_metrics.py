"""The metrics beside brute force and scikit-learn, and on a published table."""

import numpy as np
import pytest
from plain import as_lists
from sklearn.metrics import ndcg_score, roc_auc_score
from twins import metrics as twin

import feedline as fl
from feedline import metrics


def ragged(rows):
    return fl.Ragged.from_lengths(
        np.array([i for row in rows for i in row], int), [*map(len, rows)]
    )


def random_batch(seed, dtype=np.float32, rows=40, items=70):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, [3, 1000][seed % 2], (rows, items)).astype(dtype)
    if scores.dtype.kind == "f":
        scores[rng.random(scores.shape) < 0.05] = -np.inf
    true = [rng.integers(0, items, rng.choice([0, 1, 1, 4, 40])).tolist() for _ in range(rows)]
    exclude = [rng.integers(0, items, rng.integers(0, 30)).tolist() for _ in range(rows)]
    return scores, true, exclude


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
@pytest.mark.parametrize("seed", range(4))
def test_ranks(seed, dtype, monkeypatch):
    monkeypatch.setattr("feedline.metrics.true_ranks.on_accelerator", lambda _: seed > 1)
    monkeypatch.setattr(
        "feedline.metrics.true_ranks.shares_of", lambda n, least: [range(999), range(999, n)]
    )
    scores, true, exclude = random_batch(seed, dtype)
    wanted = list(map(twin.ranks, scores.tolist(), true, exclude))
    padded = fl.pad("x", side="left")({"x": ragged(exclude)})
    for excluded in (ragged(exclude), padded):
        assert as_lists(metrics.ranks(scores, ragged(true), exclude=excluded)) == wanted
    one = np.arange(40)
    alone = [twin.ranks(row, [item], [])[0] for row, item in zip(scores.tolist(), one, strict=True)]
    assert metrics.ranks(np.asfortranarray(scores), one).tolist() == alone


@pytest.mark.parametrize("seed", range(4))
def test_the_means_of_batches_and_of_their_sum(seed):
    scores, true, exclude = random_batch(seed)
    valid, halves = np.arange(40) % 7 > 0, [metrics.Ranking([1, 10, 99]) for _ in range(2)]
    rows = [
        {n: v for k in (1, 10, 99) for n, v in twin.figures(set(twin.ranks(*row)), k).items()}
        for *row, counts in zip(scores.tolist(), true, exclude, valid, strict=True)
        if counts and row[1]
    ]
    scores[~valid] = np.nan
    for number, at in enumerate([slice(0, 15), slice(15, 15), slice(15, 40)]):
        options = {"exclude": ragged(exclude[at]), "valid": valid[at]}
        halves[number % 2].update(scores[at], ragged(true[at]), **options)
    wanted = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    assert (halves[0] + halves[1]).result() == pytest.approx(wanted, abs=1e-12)


def test_a_constant_model_scores_worst():
    ranking = metrics.Ranking(9)
    ranking.update(np.zeros((10, 10)), np.arange(10))
    assert set(ranking.result().values()) == {0}


@pytest.mark.parametrize("levels", [4, 10**6])
@pytest.mark.parametrize("values", [(0, 1), (False, True), (-1.0, 1.0)])
def test_auc_is_scikit_learns(levels, values):
    rng = np.random.default_rng(levels)
    labels, users = rng.random(2000) < 0.2, rng.geometric(0.03, 2000)
    scores = (rng.integers(0, levels, 2000) + labels * levels // 4).astype(np.float32) - 1
    given = np.array(values)[labels.astype(int)]
    assert metrics.auc(scores[:, None], given) == pytest.approx(roc_auc_score(labels, scores))
    mixed = [users == user for user in set(users) if len(set(labels[users == user])) == 2]
    areas = [roc_auc_score(labels[rows], scores[rows]) for rows in mixed]
    wanted = np.average(areas, weights=[rows.sum() for rows in mixed])
    for by in (users, [f"u{user}" for user in users]):
        assert metrics.auc(scores, given, by=by) == pytest.approx(wanted)


@pytest.mark.parametrize("k", [None, 1, 5])
def test_ndcg(k):
    rng = np.random.default_rng(0)
    queries, relevance = rng.geometric(0.05, 600), rng.geometric(0.7, 600) - 1
    scores = rng.integers(0, 5, 600)
    own = [queries == query for query in set(queries)]
    wanted = np.mean([twin.ndcg(scores[rows], relevance[rows].tolist(), k) for rows in own])
    assert metrics.ndcg(scores, relevance, by=queries, k=k) == pytest.approx(wanted)
    scores, relevance = rng.random((30, 20)), rng.integers(0, 4, (30, 20))
    found = metrics.ndcg(scores.ravel(), relevance.ravel(), by=np.arange(600) // 20, k=k)
    assert found == pytest.approx(ndcg_score(2**relevance - 1, scores, k=k))


@pytest.mark.parametrize(
    ("held_out", "wanted"),
    [
        (True, [0.0080, 0.0044, 0.0152, 0.0068, 0.0217, 0.0084]),  # Zhou et al., S3-Rec, 2020
        (False, [0.0075, 0.0041, 0.0115, 0.0055, 0.0203, 0.0076]),
    ],
)
def test_popularity_on_amazon_beauty(real_data, held_out, wanted):
    users = fl.read(real_data / "logs" / "beauty.txt", fl.Csv(names=["user", "*items"]))
    items = users["items"]
    counts = np.bincount((items if held_out else items.slice(None, -2)).values, minlength=12_102)
    popularity = (counts * 2**14 - np.arange(12_102)).astype(np.float32)  # ties to the lower id
    popularity[0] = -np.inf
    ranking = metrics.Ranking([5, 10, 20])
    for batch in fl.Loader(users, 2048):
        scores = np.broadcast_to(popularity, (len(batch["user"]), 12_102))
        ranking.update(scores, batch["items"].slice(-1), exclude=batch["items"].slice(None, -1))
    found = ranking.result()
    assert [round(found[f"{n}@{k}"], 4) for k in (5, 10, 20) for n in ("hit", "ndcg")] == wanted


SCORES = np.array([[1, 2, 3], [1, np.nan, 3.0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.ranks(SCORES, [0, 0]), "row 1 of scores has NaN"),
        (lambda: metrics.ranks(SCORES, [0, 1]), "row 1 of scores has NaN"),
        (lambda: metrics.ranks([0, 1], SCORES), "Scores come first"),
        (lambda: metrics.ranks(SCORES[:1], [3]), "item 3, but the scores have 3 columns"),
        (lambda: metrics.ranks(SCORES[:1], [0], exclude=[[-1]]), "row 0 of exclude"),
        (lambda: metrics.ranks(SCORES, [0]), "for each of 2 rows"),
        (lambda: metrics.ranks(SCORES, [0.5, 1]), "whole numbers"),
        (lambda: metrics.Ranking([]), "at least one cut-off"),
        (lambda: metrics.Ranking(0), "k must"),
        (lambda: metrics.Ranking(1).result(), "no row"),
        (lambda: metrics.Ranking(1).update(SCORES, [0, 0], valid=[True]), "2 booleans"),
        (lambda: metrics.Ranking(1) + metrics.Ranking(2), "the other"),
        (lambda: metrics.auc([0, 1, 1], [0.1, 0.7, 0.9]), "two values.*Scores come first"),
        (lambda: metrics.auc([0.1, 0.2], [1, 1]), "both labels"),
        (lambda: metrics.auc([0.1, np.nan], [0, 1]), "row 1 of scores"),
        (lambda: metrics.auc([0.1, 0.2], [0, 1, 1]), "2 numbers"),
        (lambda: metrics.auc([0.1, 0.2], [0, 1], by=[1, 2]), "no group"),
        (lambda: metrics.auc([0.1, 0.2], [0, 1], by=[1, np.nan]), "is NaN"),
        (lambda: metrics.ndcg([0, 1], [0.1, 0.7], by=[1, 1]), "whole.*Scores come first"),
        (lambda: metrics.ndcg([0, 1], [-1, 1], by=[1, 1]), "from 0"),
        (lambda: metrics.ndcg([0, 1], [0, 1], by=[1]), "each of 2 rows"),
    ],
)
def test_wrong_input_says_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_items_may_be_lists_of_different_lengths():
    scores = [[0.9, 0.5, 0.7], [0.1, 0.2, 0.3]]
    assert metrics.ranks(scores, [1, 0], exclude=[[0, 2], []]).tolist() == [1, 3]
    found = metrics.ranks(scores, [[1, 2], [2]])
    assert (found.values.tolist(), found.lengths.tolist()) == ([3, 2, 1], [2, 1])
