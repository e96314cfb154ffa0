import pickle

import numpy as np
import pytest
from ragged_data import ragged, sparse_data

import feedline as fl
from feedline.frameworks import hand_over

pytestmark = pytest.mark.frameworks


@pytest.fixture
def jax():
    import jax

    yield jax
    jax.config.update("jax_enable_x64", False)


def test_layouts_go_through_jit(jax):
    data = sparse_data([[7, 3, 7], []], [[1, 2, 4], []])
    batch = data.batch({"csr": fl.csr(8), "ids": fl.pad("ids", length=4)}, to="jax")

    @jax.jit
    def sums(batch):
        return batch["csr"] @ jax.numpy.ones(8), batch["ids"].values.sum(axis=1)

    assert [part.tolist() for part in sums(batch)] == [[7, 0], [17, 0]]


@pytest.mark.parametrize(
    ("fits", "beyond", "dtype"),
    [(2**31 - 1, 2**31, "int64"), (-(2**31), -(2**31) - 1, "int64"), (2**32 - 1, 2**63, "uint64")],
)
def test_ids_are_never_wrapped(jax, fits, beyond, dtype):
    data = fl.Dataset.from_arrays({"ids": ragged([[fits], [beyond]], dtype)})
    assert data[:1].batch(to="jax")["ids"].values.tolist() == [fits]
    with pytest.raises(ValueError, match=rf"batch\['ids'\].* holds {beyond}.*jax_enable_x64"):
        data.batch(to="jax")
    jax.config.update("jax_enable_x64", True)
    assert data.batch(to="jax")["ids"].values.tolist() == [fits, beyond]


def test_devices(jax):
    device = jax.devices("cpu")[0]
    for given in device, "cpu", "cpu:0":
        assert hand_over("jax", given)({"x": np.zeros(2)})["x"].devices() == {device}
    for wrong in "cpu:99", "abacus", 0:
        with pytest.raises(ValueError, match="device"):
            hand_over("jax", wrong)


def test_unpickling_looks_up_no_device(monkeypatch):
    import jax

    device = jax.devices("cpu")[0]
    sharding = jax.sharding.SingleDeviceSharding(device)
    pickles = [pickle.dumps(hand_over("jax", given)) for given in ("cpu", device, sharding)]
    with monkeypatch.context() as patch:
        patch.delattr(jax, "local_devices")
        *copies, sharded = map(pickle.loads, pickles)
    assert [copy({"x": np.ones(1)})["x"].devices() for copy in copies] == [{device}] * 2
    with pytest.raises(RuntimeError, match="sharding does not pickle"):
        sharded({"x": np.ones(1)})


def test_another_frameworks_tensors_are_converted():
    import jax
    import torch

    assert isinstance(hand_over("jax")({"x": torch.ones(2)})["x"], jax.Array)
    assert hand_over("torch", "meta")({"x": jax.numpy.ones(2)})["x"].is_meta
