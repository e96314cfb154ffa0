"""Copies to a GPU. Each race is forced by keeping one stream busy, so none passes by luck."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ragged_data import sparse_data

import feedline as fl
from feedline.frameworks import hand_over

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:Sparse")]

SIZE = 1 << 20
BUSY_CYCLES = 1_000_000_000


@pytest.fixture
def torch():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    yield torch
    torch.cuda.synchronize()


@pytest.fixture
def hand(torch):
    """A hand-over with its memory and kernels ready: getting either makes all streams wait."""
    torch.cuda.empty_cache()
    hand = hand_over("torch", "cuda")
    torch.cuda._sleep(1)
    with torch.cuda.stream(hand._stream):
        torch.cuda._sleep(1)
    warm = [hand(filled(-1))["x"] for _ in range(4)]
    warm += [tensor.clone() for tensor in warm]
    warm += [torch.empty(SIZE, dtype=torch.int64, pin_memory=True) for _ in range(6)]
    torch.cuda.synchronize()
    return hand


def filled(number):
    return {"x": np.full(SIZE, number, np.int64)}


def holds(tensor, number):
    return (tensor.cpu().numpy() == number).all()


@pytest.mark.parametrize("own_stream", [False, True])
def test_the_model_waits_for_a_late_copy_and_the_host_does_not(torch, hand, own_stream):
    stream = torch.cuda.Stream() if own_stream else torch.cuda.current_stream()
    with torch.cuda.stream(stream), ThreadPoolExecutor(1) as prefetch:
        seen = torch.zeros(SIZE, dtype=torch.int64, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(hand._stream):
            torch.cuda._sleep(BUSY_CYCLES)
        batch = hand.receive(prefetch.submit(hand.send, filled(7)).result())
        seen.copy_(batch["x"])
        assert not hand._stream.query()
        assert holds(seen, 7)


def test_late_copies_keep_their_own_pinned_memory(torch, hand):
    with torch.cuda.stream(hand._stream):
        torch.cuda._sleep(BUSY_CYCLES)
    sent = [hand.send(filled(number)) for number in range(3)]
    assert all(holds(hand.receive(sent[number])["x"], number) for number in range(3))


def test_copies_overlap_a_slow_model_and_leave_its_batch_alone(torch, hand):
    batch = hand(filled(1))
    torch.cuda._sleep(BUSY_CYCLES)
    seen = batch["x"].clone()
    del batch
    later = [hand.send(filled(2)) for _ in range(3)]
    hand._stream.synchronize()
    assert not torch.cuda.current_stream().query()
    assert holds(seen, 1)
    assert holds(hand.receive(later[-1])["x"], 2)


def test_a_loader_gives_the_same_batches_as_on_the_host(torch):
    ids = [[7, 3, 7], [], [1], [], [], [0, 2]] * 5
    data = sparse_data(ids, ids).with_columns(big=np.full(30, 2**64 - 1, np.uint64))
    outputs = {"csr": fl.csr(8), "padded": fl.pad("ids"), "big": "big"}
    outputs["fields"] = fl.by_field(fl.Fields([2, 6]), fl.coo)
    on_host = fl.Loader(data, 2, shuffle=True, outputs=outputs)
    on_gpu = fl.Loader(data, 2, shuffle=True, outputs=outputs, to="torch", device="cuda")
    for wanted, found in zip(on_host, on_gpu, strict=True):
        assert all(part.is_cuda for part in (found["csr"], found["big"], *found["padded"]))
        assert found["csr"].to_dense().tolist() == wanted["csr"].toarray().tolist()
        assert found["padded"].values.tolist() == wanted["padded"].values.tolist()
        assert found["fields"]["1"].indices.tolist() == wanted["fields"]["1"].indices.tolist()
        assert found["big"].tolist() == wanted["big"].tolist()


def test_tensors_of_any_kind_arrive_and_own_their_memory(torch):
    """Else a kept label would keep its whole batch on the GPU, and torch.save would refuse it."""
    numbers = np.arange(24).reshape(2, 3, 4)
    fixed = numbers.astype(np.float16)
    fixed.flags.writeable = False
    batch = {
        "odd": np.array([True, False, True]),
        "turned": numbers.T,
        "backwards": numbers[::-1, :, ::2],
        "fixed": fixed,
        "empty": np.zeros((0, 3), np.float32),
        "scalar": np.float64(2.5),
        "time": np.array([5, 7], "datetime64[s]"),
    }
    found = hand_over("torch", "cuda")(batch)
    for key, wanted in hand_over("torch")(batch).items():
        assert found[key].is_cuda and found[key].dtype == wanted.dtype
        assert torch.equal(found[key].cpu(), wanted)
        assert found[key].untyped_storage().nbytes() == wanted.nbytes


def test_many_threads_feed_a_busy_model_the_right_rows(torch):
    data = fl.Dataset.from_arrays({"x": np.arange(4 * SIZE), "y": -np.arange(4.0 * SIZE)})
    loader = fl.Loader(data, SIZE // 16, shuffle=True, to="torch", device="cuda", prefetch=8)
    seen = []
    for batch in loader:
        torch.cuda._sleep(BUSY_CYCLES // 200)
        seen.append(batch["x"] - batch["y"])
    wanted = [2 * batch["x"] for batch in fl.Loader(data, SIZE // 16, shuffle=True)]
    assert np.array_equal(torch.cat(seen).cpu().numpy(), np.concatenate(wanted))


@pytest.mark.parametrize("device", [None, "gpu", "cuda:0"])
def test_jax_gets_the_same_batches_on_its_gpu(device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU
    import jax

    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    ids = [[7, 3, 7], [], [1], [], [], [0, 2]] * 5
    data, outputs = sparse_data(ids, ids), {"csr": fl.csr(8), "padded": fl.pad("ids")}
    on_host = fl.Loader(data, 6, shuffle=True, outputs=outputs)
    on_gpu = fl.Loader(data, 6, shuffle=True, outputs=outputs, to="jax", device=device)
    for wanted, found in zip(on_host, list(on_gpu), strict=True):
        assert all(part.devices() == {jax.devices()[0]} for part in jax.tree.leaves(found))
        assert found["csr"].todense().tolist() == wanted["csr"].toarray().tolist()
        assert found["padded"].values.tolist() == wanted["padded"].values.tolist()


def test_a_users_own_tensors_reach_the_gpu(torch):
    own = {"dense": torch.arange(4), "there": torch.arange(4).cuda()}
    batch = hand_over("torch", "cuda")(own | {"sparse": torch.arange(4).to_sparse()})
    assert all(value.is_cuda and value.to_dense().sum() == 6 for value in batch.values())
