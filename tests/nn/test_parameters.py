import pickle

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from scipy import stats

import feedline as fl
from feedline.nn import init_parameters

pytestmark = pytest.mark.frameworks

XAVIER = (6 / (20 + 30 + 40)) ** 0.5


@pytest.mark.parametrize(
    ("method", "law"),
    [
        ("normal", stats.norm(0, 0.001)),
        ("tnormal", stats.truncnorm(-2, 2, 0, 0.001)),
        ("uniform", stats.uniform(-0.001, 0.002)),
        ("xavier", stats.uniform(-XAVIER, 2 * XAVIER)),
    ],
)
def test_random_methods_follow_their_law_and_the_generator(method, law):
    def draw(seed):
        specs = [("w", (20, 30, 40), method, "float64")]
        made = init_parameters(specs, generator=torch.Generator().manual_seed(seed))
        return made["w"].detach().numpy().ravel()

    assert stats.kstest(draw(0), law.cdf).pvalue > 0.001
    assert np.array_equal(draw(0), draw(0))
    assert not np.array_equal(draw(0), draw(1))


def test_constants_keep_their_order_shape_and_dtype():
    made = init_parameters(
        [
            ("z", [2], "zero", torch.float64),
            ("o", 1, "one", np.float32),
            ("c", (), -2, np.dtype("float16")),
        ]
    )
    assert [(name, p.tolist(), p.dtype, p.requires_grad) for name, p in made.items()] == [
        ("z", [0, 0], torch.float64, True),
        ("o", [1], torch.float32, True),
        ("c", -2, torch.float16, True),
    ]


@pytest.mark.parametrize("kind", ["arrays", "tensors", "npz", "safetensors"])
def test_copies_given_weights(kind, tmp_path):
    arrays = {"fm": np.arange(6, dtype=np.float32).reshape(2, 3)}
    np.savez(tmp_path / "w.npz", **arrays)
    save_file(arrays, tmp_path / "w.safetensors")
    in_memory = {"arrays": arrays, "tensors": {"fm": torch.from_numpy(arrays["fm"])}}
    weights = in_memory.get(kind, tmp_path / f"w.{kind}")
    made = init_parameters([("v", (2, 3), "fm", "float32")], weights=weights)
    arrays["fm"] += 1
    assert made["v"].tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(ValueError, match=r'"v" has the shape \[4, 2, 3\], but "fm" .* \[2, 3\]'):
        init_parameters([("v", (4, 2, 3), "fm", "float32")], weights=weights)
    with pytest.raises(ValueError, match='"xavier", "fm", not \'ffm\''):
        init_parameters([("v", (2, 3), "ffm", "float32")], weights=weights)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: pickle.dump({"w": np.ones(1)}, file),
        lambda file: torch.save({"w": torch.ones(1)}, file),
        lambda file: np.savez(file, w=np.array([{}])),
    ],
)
def test_never_unpickles(write, tmp_path):
    with (tmp_path / "weights").open("wb") as file:
        write(file)
    with pytest.raises(fl.FormatError, match="A pickle is never read"):
        init_parameters([], weights=tmp_path / "weights")


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ([("w", [1], "zero")], "name, shape, method, dtype"),
        ([("w", [1], "zero", "float32")] * 2, "two parameters"),
        ([("a.b", [1], "zero", "float32")], "another name"),
        ([("values", [1], "zero", "float32")], "another name"),
        ([("w", [-1], "zero", "float32")], 'each size of "w"'),
        ([("w", [1], "zero", "int32")], 'dtype of "w"'),
    ],
)
def test_wrong_specs(specs, message):
    with pytest.raises(ValueError, match=message):
        init_parameters(specs)


def test_the_deviation_and_the_range_can_be_set():
    specs = [(method, [20_000], method, "float64") for method in ("normal", "tnormal", "uniform")]
    made = init_parameters(specs, generator=torch.Generator().manual_seed(0), std=3, low=1, high=5)
    laws = stats.norm(0, 3), stats.truncnorm(-2, 2, 0, 3), stats.uniform(1, 4)
    for values, law in zip(made.values(), laws, strict=True):
        assert stats.kstest(values.detach().numpy(), law.cdf).pvalue > 0.001
    for wrong in {"std": 0}, {"low": 1}, {"high": float("nan")}:
        with pytest.raises(ValueError, match="std must be above 0 and low at most high"):
            init_parameters(specs, **wrong)
