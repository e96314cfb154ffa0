import pickle
import threading

import numpy as np
import pytest
from ragged_data import ragged, sparse_data
from scipy.sparse import coo_array

import feedline as fl
from feedline.frameworks import hand_over

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:Sparse")]


@pytest.fixture
def torch():
    import torch

    return torch


def test_tensors_share_the_memory_of_the_batch_and_keep_its_structure(torch):
    array = np.arange(3)
    batch = {"a": {"b": fl.Ragged(array, array)}, "c": [array, "name", (1, 2)], "d": np.float32(2)}
    handed = pickle.loads(pickle.dumps(hand_over("torch")))(batch)
    assert type(handed["a"]["b"]) is fl.Ragged
    assert handed["a"]["b"].values.data_ptr() == handed["c"][0].data_ptr() == array.ctypes.data
    assert handed["c"][1:] == ["name", (1, 2)]
    assert handed["d"].dtype == torch.float32


def test_arrays_that_torch_cannot_share_are_copied():
    fixed = np.arange(3)
    fixed.flags.writeable = False
    backwards = np.arange(3)[::-1]
    handed = hand_over("torch")({"fixed": fixed, "backwards": backwards, "one": backwards[:1]})
    handed["fixed"] += 1
    assert (fixed.tolist(), handed["backwards"].tolist()) == ([0, 1, 2], [2, 1, 0])
    assert handed["one"].tolist() == [2]


def test_large_ids_and_times_are_exact(torch):
    data = fl.Dataset.from_arrays({"id": np.uint64([2**64 - 1]), "at": np.array([5], "M8[ms]")})
    batch = data.batch(to="torch")
    assert (batch["id"].dtype, batch["id"].tolist()) == (torch.uint64, [2**64 - 1])
    assert batch["at"].tolist() == [5]


def test_sparse_layouts_pass_the_checks_of_torch(torch):
    data = sparse_data([[7, 3, 7], []], [[1, 2, 4], []])
    batch = data.batch({"csr": fl.csr(8), "coo": fl.coo(8), "dense": fl.dense(8)}, to="torch")
    csr, (indices, values, shape) = batch["csr"], batch["coo"]
    parts = csr.crow_indices(), csr.col_indices(), csr.values()
    checked = torch.sparse_csr_tensor(*parts, csr.shape, check_invariants=True)
    coo = torch.sparse_coo_tensor(
        indices.T, values, shape, is_coalesced=True, check_invariants=True
    )
    assert checked.to_dense().tolist() == coo.to_dense().tolist() == batch["dense"].tolist()
    assert (csr @ torch.ones(8)).tolist() == [7, 0]


def test_any_scipy_matrix_of_a_users_layout_is_converted():
    matrix = coo_array(([1.0, 2.0, 4.0], ([0, 0, 0], [1, 0, 1])))
    assert hand_over("torch")({"x": matrix})["x"].to_dense().tolist() == [[2, 5]]


def test_offsets_fit_an_embedding_bag(torch):
    ids = fl.Dataset.from_arrays({"ids": ragged([[0, 2], [], [1]])}).batch(to="torch")["ids"]
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.eye(3), mode="sum", include_last_offset=True)
    assert bag(*ids).tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_devices():
    assert hand_over("torch", "meta")({"x": np.zeros(2)})["x"].is_meta
    with pytest.raises(ValueError, match=r"PyTorch sees \d+ GPUs"):
        hand_over("torch", "cuda:99")
    with pytest.raises(ValueError, match="not a device of PyTorch"):
        hand_over("torch", "gpu")


def test_copies_to_a_device_other_than_cuda_are_made_by_the_caller(torch, monkeypatch):
    copies = []
    monkeypatch.setattr(
        torch.Tensor, "to", lambda _, device: copies.append((device.type, threading.get_ident()))
    )
    list(fl.Loader(fl.Dataset.from_arrays({"x": range(6)}), 2, to="torch", device="mps"))
    assert copies == [("mps", threading.get_ident())] * 3


def test_a_users_own_tensors_follow_the_device(torch):
    own = torch.arange(3)
    handed = hand_over("torch", "meta")({"own": own, "parts": fl.Ragged(own, np.arange(2))})
    assert handed["own"].is_meta and handed["parts"].values.is_meta
    assert hand_over("torch")({"own": own})["own"] is own


def test_a_gpu_is_not_opened_by_unpickling(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: pytest.fail("a stream was made"))
    assert not pickle.loads(pickle.dumps(hand_over("torch", "cuda:0"))).stays_on_cpu
