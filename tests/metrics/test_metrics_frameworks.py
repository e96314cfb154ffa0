"""The metrics on tensors, on two ranks, and beside LightGBM and ranx."""

import json
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl
from feedline import metrics


@pytest.mark.parametrize("stays", [False, True])
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_tensors(framework, stays, monkeypatch):
    monkeypatch.setattr("feedline.metrics.true_ranks.on_accelerator", lambda _: stays)
    scores = np.random.default_rng(0).integers(0, 9, (3, 20)).astype(np.float32)
    data = fl.Dataset.from_arrays({"true": [[1], [2, 3], []], "seen": [[4, 5], [3], [6, 7, 8]]})
    outputs = {"true": "true", "seen": fl.pad("seen")}
    batch, plain = data.batch(outputs, to=framework), data.batch(outputs)
    if framework == "torch":
        import torch

        tensor = torch.tensor(scores, dtype=torch.bfloat16, requires_grad=True)
    else:
        import jax.numpy as jnp

        tensor = jnp.asarray(scores, jnp.bfloat16)
    wanted = metrics.ranks(scores, plain["true"], exclude=plain["seen"]).values.tolist()
    assert metrics.ranks(tensor, batch["true"], exclude=batch["seen"]).values.tolist() == wanted
    assert metrics.auc(tensor[0], tensor[1] > 4, by=tensor[2] > 4) == metrics.auc(
        scores[0], scores[1] > 4, by=scores[2] > 4
    )


TWO_RANKS = """
import json, sys, numpy as np, torch.distributed as dist, feedline as fl
from feedline import metrics
rank = int(sys.argv[1])
dist.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
rng = np.random.default_rng(0)
data = fl.Dataset.from_arrays({"scores": rng.random((21, 9)), "item": rng.integers(0, 9, 21)})
ranking, whole = metrics.Ranking([3]), metrics.Ranking([3])
for batch in fl.Loader(data, 4, tail="pad", rank=rank, world_size=2, to="torch"):
    ranking.update(batch["scores"], batch["item"], valid=batch["valid"])
whole.update(data["scores"], data["item"])
alone = [own.result(distributed=False) for own in (ranking, whole)]
print(json.dumps([ranking.result(), *alone]))
dist.destroy_process_group()
"""


def test_two_ranks_give_the_result_of_one(tmp_path):
    command = [sys.executable, "-c", TWO_RANKS]
    meeting = f"file://{tmp_path}/meeting"
    ranks = [subprocess.Popen([*command, str(n), meeting], stdout=subprocess.PIPE) for n in (0, 1)]
    for process in ranks:
        summed, own, whole = json.loads(process.communicate()[0].splitlines()[-1])
        assert summed == pytest.approx(whole) and own != pytest.approx(whole)


def test_ndcg_is_lightgbms():
    import lightgbm

    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 12, 80)
    relevance, features = rng.geometric(0.7, sizes.sum()) - 1, rng.random((sizes.sum(), 3))
    start, found = rng.random(sizes.sum()), {}
    data = lightgbm.Dataset(features, relevance, group=sizes, init_score=start)
    options = {"objective": "lambdarank", "eval_at": [3, 50], "verbose": -1, "num_threads": 1}
    model = lightgbm.train(options, data, 2, [data], callbacks=[lightgbm.record_evaluation(found)])
    scores, queries = start + model.predict(features), np.arange(80).repeat(sizes)
    for k in (3, 50):
        wanted = found["training"][f"ndcg@{k}"][-1]
        assert metrics.ndcg(scores, relevance, by=queries, k=k) == pytest.approx(wanted)


def test_a_ranking_is_ranxs(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    import ranx

    rng = np.random.default_rng(0)
    scores, lengths = rng.random((30, 40)), rng.integers(1, 6, 30)
    picks = [rng.permutation(40) for _ in lengths]
    true, seen = [own[:n] for own, n in zip(picks, lengths, strict=True)], np.array(picks)[:, -7:]
    judged = {str(row): dict.fromkeys(map(str, items), 1) for row, items in enumerate(true)}
    run = {str(r): {str(i): scores[r, i] for i in picks[r][:-7]} for r in range(30)}
    names = {
        f"{n}@10": f"{n.replace('hit', 'hit_rate')}@10" for n in ("hit", "recall", "ndcg", "mrr")
    }
    theirs = ranx.evaluate(ranx.Qrels(judged), ranx.Run(run), list(names.values()))
    ranking = metrics.Ranking(10)
    ranking.update(scores, fl.Ragged.from_lengths(np.concatenate(true), lengths), exclude=seen)
    assert ranking.result() == pytest.approx({name: theirs[own] for name, own in names.items()})
