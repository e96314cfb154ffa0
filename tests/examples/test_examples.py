import importlib.util
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

import feedline as fl
from feedline import packing

pytestmark = pytest.mark.frameworks


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def example(name):
    path = Path(__file__).parents[2] / "examples" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run(name, *arguments):
    return example(name).main([*map(str, arguments)])


def test_pairwise_models_beat_logistic_regression():
    lr, fm, pnn = (run("clicks", "--rows", 60_000, "--model", m) for m in ("lr", "fm", "pnn"))
    assert lr["auc"] > 0.6
    for pairwise in fm, pnn:
        assert pairwise["auc"] > lr["auc"] + 0.05
        assert pairwise["log loss"] < lr["log loss"]


def test_the_click_model_and_its_measures_equal_plain_ones():
    clicks, rng = example("clicks"), np.random.default_rng(0)
    rows = [rng.choice(5, rng.integers(0, 4), replace=False).tolist() for _ in range(50)]
    dense, label = rng.random((50, 2), np.float32), rng.integers(0, 2, 50)
    data = fl.Dataset.from_arrays({"ids": rows, "dense": dense, "label": label})
    bags = clicks.Bags(data.schema, {"ids": fl.Fields([2, 3])})
    batch = data.batch({"bags": bags, "clicks": clicks.clicks_of}, to="torch")
    table = rng.normal(0, 0.3, (7, 4)).astype(np.float32)
    wanted = []
    for ids, reals in zip(rows, dense, strict=True):
        fields = [table[[i for i in ids if (i < 2) == first]].sum(0) for first in (True, False)]
        fields += list(table[5:] * reals[:, None])
        pairs = sum(a[1:] @ b[1:] for i, a in enumerate(fields) for b in fields[:i])
        wanted.append(1 / (1 + np.exp(-sum(field[0] for field in fields) - pairs)))
    found = clicks.evaluate("fm", {"table": torch.from_numpy(table), "bias": 0}, [batch])
    assert found == pytest.approx((roc_auc_score(label, wanted), log_loss(label, wanted)), 1e-5)


@pytest.mark.parametrize(
    ("file", "featindex"),
    [
        ("libsvm/ipinyou_train.fm.txt", "ipinyou/featindex.fm.txt"),
        ("ipinyou/2259.test.yzx.txt", "ipinyou/featindex.txt"),
        ("slots/dnn.txt", None),
        ("slots/logistic_regression.txt", None),
        ("slots/bst.txt", None),
        ("criteo/train_1000.txt", None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*featindex")
def test_clicks_takes_real_files(file, featindex, real_data, tmp_path):
    fields = ["--featindex", real_data / featindex] if featindex else []
    saved = tmp_path / "saved"
    result = run("clicks", real_data / file, *fields, "--model", "pnn", "--checkpoint", saved)
    assert np.isfinite(result["log loss"])
    assert torch.load(saved, weights_only=True)["weights"]["table"].abs().max() > 0.01


@pytest.mark.parametrize("file", ["criteo/train_1000.txt", "csv/avazu_sample.txt"])
def test_clicks_takes_a_prepared_folder(file, real_data, tmp_path, command):
    again, out = tmp_path / "most of its rows", tmp_path / "prepared"
    again.write_text("".join((real_data / file).read_text().splitlines(True)[:-1]))
    code, _, errors = command(
        "prepare", real_data / file, "--out", out, "--apply", again, "--min-count", 1
    )
    assert code == 0, errors
    assert run("clicks", out, "--by-block", 4)["auc"] > 0.8  # on the rows that it learned


def test_the_pointer_network_comes_close_to_the_optimum():
    result = run("pointer_network", "--rows", 20_000, "--epochs", 1)
    assert result["optimum"] == pytest.approx(2.12, abs=0.04)
    assert result["optimum"] <= result["length"] < 1.02 * result["optimum"]


def test_the_pointer_network_takes_a_real_file(real_data):
    result = run("pointer_network", real_data / "pointer/tsp_10_test_exact.txt")
    assert result["optimum"] < result["length"] < 4.5  # a random tour: 5.2


def test_the_packing_policy_beats_a_random_sequence_on_a_file(tmp_path):
    fl.write(packing.generate(5000, (6, 10), seed=1), tmp_path / "orders.csv", "orders")
    areas = run("packing_policy", tmp_path / "orders.csv", "--epochs", 1)
    assert areas["policy"] < 0.97 * areas["random"]


def test_the_routing_policy_learns_and_draws_its_routes(tmp_path):
    flags = ["--rows", 1600, "--tests", 12, "--picture", tmp_path / "routes.svg"]
    untrained, gaps = (run("routing_policy", *flags, "--epochs", epochs) for epochs in (0, 1))
    assert 0 < gaps["best sample"] < gaps["greedy"] < 0.85 * untrained["greedy"]
    assert "policy: length" in (tmp_path / "routes.svg").read_text()


@pytest.mark.parametrize("name", ["logistic_jax", "logistic_keras"])
def test_logistic_regression_tells_mushrooms_apart(name, real_data):
    assert run(name, real_data / "libsvm/agaricus.txt.train", "--epochs", 2)["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("clicks", ["--rows", 6000, "--model", "pnn"]),
        ("pointer_network", ["--rows", 600, "--cities", 4, 7]),
        ("packing_policy", ["--rows", 700]),
        ("routing_policy", ["--rows", 128, "--tests", 2]),
        ("logistic_jax", ["--rows", 1500]),
        ("logistic_keras", ["--rows", 1500]),
    ],
)
def test_a_stopped_run_goes_on_to_the_same_result(name, arguments, tmp_path, monkeypatch):
    module, saved, positions = example(name), tmp_path / "saved", []
    module.SAVE_EVERY = 2
    monkeypatch.chdir(tmp_path)
    arguments = [*map(str, arguments), "--epochs", "2"]
    unbroken = module.main(arguments)
    state_dict = fl.Loader.state_dict

    def stop_at_the_second_save(loader):
        positions.append((loader.epoch, loader.step))
        if len(positions) == 2:
            raise KeyboardInterrupt
        return state_dict(loader)

    monkeypatch.setattr(fl.Loader, "state_dict", stop_at_the_second_save)
    with pytest.raises(KeyboardInterrupt):
        module.main([*arguments, "--checkpoint", str(saved)])
    resumed = module.main([*arguments, "--checkpoint", str(saved)])
    assert positions[2] == positions[1]  # and not the first save again
    assert resumed | {"waiting": 0} == pytest.approx(unbroken | {"waiting": 0}, rel=1e-6)


def test_next_item_learns_a_walk_that_popularity_cannot(tmp_path):
    lengths = [1, 2, 3, 70, *[6, 7, 8, 9] * 100]
    lines = [f"u{u} i{(7 * u + t) % 200}\n" for u, n in enumerate(lengths) for t in range(n)]
    (tmp_path / "log.txt").write_text("".join(lines))
    results = run("next_item", tmp_path / "log.txt", "--epochs", 10)
    assert results["model", "100"] >= results["model", "all"] > (0.8, 0)
    assert results["popularity", "100"] < (0.3, 0)


def test_next_item_sees_neither_the_future_nor_padding():
    model = example("next_item").SelfAttentive(9).eval()
    whole, shorter = model(torch.tensor([[3, 4, 5], [3, 4, 8]])), model(torch.tensor([[4, 5]]))
    torch.testing.assert_close(whole[0, :2], whole[1, :2])
    torch.testing.assert_close(model(torch.tensor([[0, 0, 4, 5]]))[:, 2:], shorter)
    assert not torch.allclose(whole[0, 1:], shorter[0])


def test_next_item_ranks_among_unseen_items():
    module, rng = example("next_item"), np.random.default_rng(0)
    scores = rng.integers(20, size=40)
    rows = [3 + rng.permutation(37) for _ in range(50)]
    columns = {
        "history_item": [row[30 + number % 7 :] for number, row in enumerate(rows)],
        "item": [row[0] for row in rows],
        "negatives": [row[1:21] for row in rows],
    }
    data, table = fl.Dataset.from_arrays(columns), torch.tensor(scores).float()
    results = module.evaluate(lambda seen: table.repeat(len(seen), 1), data, None)
    for among, found in results.items():
        rivals = [row[1 : 30 + n % 7 if among == "all" else 21] for n, row in enumerate(rows)]
        above = [scores[r] >= scores[row[0]] for r, row in zip(rivals, rows, strict=True)]
        ranks = np.array([own.sum() for own in above])
        wanted = (ranks < 10).mean(), ((ranks < 10) / np.log2(ranks + 2)).mean()
        assert (found["hit@10"], found["ndcg@10"]) == pytest.approx(wanted)


def test_click_rates_help_and_a_request_gets_its_training_row(real_data):
    results = run("click_rates", real_data / "logs" / "ml-100k")
    assert results["same"]
    for model in ("XGBoost", "network"):
        assert results[model, "with"] > 0.74 and results[model, "without"] < 0.62


def test_the_click_model_learns_from_the_history_alone(tmp_path):
    # Each user likes all films or none, and the later users are new.
    module, rng = example("history_clicks"), np.random.default_rng(0)
    starts = np.repeat([0, *module.BOUNDARIES], [200, 20, 20])
    tables = {
        "inter": ["user_id:token\titem_id:token\trating:float\ttimestamp:float"]
        + [
            f"{user}\t{rng.integers(1, 9)}\t{1 + user % 2 * 4}\t{start + step}"
            for user, start in enumerate(starts)
            for step in range(10)
        ],
        "item": ["item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_seq"]
        + [
            f"{item}\tFilm {item}\t199{item}\t{'Drama' + ' War' * (item % 2)}"
            for item in range(1, 9)
        ],
        "user": ["user_id:token\tage:token\tgender:token\toccupation:token\tzip_code:token"]
        + [f"{user}\t{rng.integers(18, 70)}\tF\twriter\t0{user}" for user in range(len(starts))],
    }
    for suffix, lines in tables.items():
        (tmp_path / f"films.{suffix}").write_text("\n".join(lines))
    results = run("history_clicks", tmp_path / "films", "--epochs", 6)
    assert results["model"] > 0.9 and results["rate"] < 0.65

    (_, _, test), _ = module.read(tmp_path / "films")
    found = module.auc(lambda batch: batch["item"] + batch["click"], test)
    assert found == pytest.approx(roc_auc_score(test["click"], test["item"] + test["click"]))
