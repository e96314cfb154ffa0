import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
from keras_runs import check_keras_resumes
from pages import ROOT
from plain import as_dict

import feedline as fl

pytestmark = pytest.mark.frameworks

ROWS = 23


@pytest.fixture
def data():
    ids = [[row % 7, 7 + row % 3][: row % 3] for row in range(ROWS)]
    return fl.Dataset.from_arrays(
        {"row": range(ROWS), "ids": ids, "label": np.arange(ROWS, dtype=np.float32) % 2}
    )


def rows_of(batches):
    return [np.asarray(batch["row"]).tolist() for batch in batches]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"num_workers": 1, "multiprocessing_context": "spawn", "persistent_workers": True},
    ],
)
def test_a_dataloader_gives_the_same_epochs_as_tensors(data, tmp_path, options):
    data.save(tmp_path / "store")
    plain = fl.Loader(data, 4, shuffle=True)
    wrapped = fl.Loader(fl.read(tmp_path / "store"), 4, shuffle=True).as_dataloader(**options)
    assert isinstance(wrapped, torch.utils.data.DataLoader) and len(wrapped) == len(plain)
    for _ in range(2):
        batches = list(wrapped)
        assert isinstance(batches[0]["ids"].values, torch.Tensor)
        assert list(map(as_dict, batches)) == list(map(as_dict, plain))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_dataloader_counts_what_it_delivered_and_resumes(data):
    wanted = rows_of(fl.Loader(data, 4, shuffle=True))
    first = fl.Loader(data, 4, shuffle=True).as_dataloader(num_workers=2)
    next(iter(first))
    batches = iter(first)
    assert rows_of([next(batches), next(batches)]) == wanted[:2]
    second = fl.Loader(data, 4, shuffle=True).as_dataloader()
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert rows_of(second) == wanted[2:]


def test_a_dataloader_rebuilt_from_its_parts_counts_epochs(data):
    plain = fl.Loader(data, 4, shuffle=True)
    ours = fl.Loader(data, 4, shuffle=True).as_dataloader()
    rebuilt = torch.utils.data.DataLoader(ours.dataset, batch_size=None, sampler=ours.sampler)
    for loader in (rebuilt, ours, rebuilt):
        assert rows_of(loader) == rows_of(plain)
    assert rows_of([ours.dataset[1]]) == rows_of([plain.batch(3, 1)])


def test_a_dataloader_hands_over_to_a_device_in_the_parent(data):
    batch = next(iter(fl.Loader(data, 4, to="torch", device="meta").as_dataloader()))
    assert batch["row"].device.type == "meta"


def test_a_dataloader_refuses_to_batch_or_shuffle_again(data):
    with pytest.raises(ValueError, match="takes no shuffle"):
        fl.Loader(data, 4).as_dataloader(shuffle=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_bare_loader_in_a_worker_is_refused(data):
    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(fl.Loader(data, 4))

    with pytest.raises(RuntimeError, match="as_dataloader"):
        list(torch.utils.data.DataLoader(Wrapper(), num_workers=1, multiprocessing_context="fork"))


def test_a_tf_dataset_has_ragged_and_sparse_tensors_and_a_new_order_each_pass(data):
    outputs = {
        "row": "row",
        "ids": "ids",
        "coo": fl.coo(10),
        "csr": fl.csr(10),
        "dense": fl.dense(10),
        "padded": fl.pad("ids"),
        "fields": fl.by_field(fl.Fields([7, 3])),
        "jagged": fl.jagged(["ids"]),
    }
    plain = fl.Loader(data, 4, shuffle=True, outputs=outputs)
    dataset = fl.Loader(data, 4, shuffle=True, outputs=outputs).as_tf_dataset()
    assert len(dataset) == len(plain)
    assert dataset.element_spec["dense"].shape.as_list() == [None, 10]
    assert dataset.element_spec["coo"].shape.as_list() == [None, 10]
    assert dataset.element_spec["padded"].values.shape.as_list() == [None, None]
    for _ in range(2):
        for found, wanted in zip(dataset, plain, strict=True):
            assert found["ids"].to_list() == as_dict({"ids": wanted["ids"]})["ids"]
            for sparse in (found["coo"], found["csr"]):
                np.testing.assert_array_equal(tf.sparse.to_dense(sparse), wanted["dense"])
            np.testing.assert_array_equal(found["padded"].mask, wanted["padded"].mask)
            for name, field in wanted["fields"].items():
                np.testing.assert_array_equal(found["fields"][name].ids, field.ids)
            assert found["jagged"].keys.numpy().tolist() == [b"ids"]


def test_a_tf_dataset_counts_what_it_delivered_and_resumes(data):
    wanted = rows_of(fl.Loader(data, 4, shuffle=True))
    first, second = (fl.Loader(data, 4, shuffle=True) for _ in range(2))
    batches = iter(first.as_tf_dataset())
    assert rows_of([next(batches), next(batches)]) == wanted[:2]
    second.load_state_dict(first.state_dict())
    resumed = second.as_tf_dataset()
    assert rows_of(resumed) == wanted[2:]
    assert len(rows_of(resumed)) == len(wanted)


def test_a_tf_dataset_nests_ragged_tensors(data):
    groups = data.group_by("label")
    (batch,) = fl.Loader(groups, 2).as_tf_dataset()
    assert batch["ids"].to_list() == as_dict(groups)["ids"]


@pytest.mark.parametrize("layout", [fl.dense, fl.csr, fl.coo])
def test_keras_fits_on_a_new_order_each_epoch(data, layout):
    seen = set()

    def note(columns, rng):
        seen.add(tuple(columns["row"].tolist()))

    outputs = {"x": layout(10), "label": "label"}
    loader = fl.Loader(data, 8, shuffle=True, transform=note, outputs=outputs, tail="pad")
    inputs = keras.Input((10,), sparse=layout is not fl.dense)
    model = keras.Sequential([inputs, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(loader.as_keras_dataset(x="x"), epochs=2, verbose=0)
    plain = fl.Loader(data, 8, shuffle=True, tail="pad")
    assert seen == {tuple(rows) for _ in range(2) for rows in rows_of(plain)}
    assert loader.epoch == 2


def test_keras_resumes_from_every_epochs_end(tmp_path):
    check_keras_resumes(tmp_path)


def test_keras_resumes_from_every_epochs_end_on_jax(tmp_path):
    """Unlike TensorFlow, this backend takes a batch to build the model."""
    code = "import sys, keras_runs; keras_runs.check_keras_resumes(sys.argv[1])"
    settings = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-c", code, tmp_path], env=os.environ | settings, check=True)


def test_keras_gets_inputs_target_and_weights(data):
    loader = fl.Loader(data, 20, order=fl.downsample("label", {0: 0.5}), tail="pad")
    inputs, target, weights = loader.as_keras_dataset()[0]
    assert list(inputs) == ["row", "ids"]
    assert weights.tolist() == [*(2 - target[:17]), 0, 0, 0]
    ((rows, _),) = loader.as_keras_dataset(x=["row", "ids"], y=None)[0]
    assert rows.tolist() == inputs["row"].tolist()
    with pytest.raises(ValueError, match="no 'click'"):
        loader.as_keras_dataset(y="click")


def test_keras_evaluates_only_the_real_rows_but_predicts_the_padded_ones():
    x = np.arange(8, dtype=np.float32)[:, None]
    loader = fl.Loader(fl.Dataset.from_arrays({"x": x, "label": x}), 5, tail="pad")
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.0), "mae", metrics=["mae"])
    batches = loader.as_keras_dataset(x="x")
    assert model.evaluate(batches, verbose=0) == pytest.approx([3.5, 3.5])
    history = model.fit(x, x, epochs=2, validation_data=batches, verbose=0).history
    assert history["val_loss"] == history["val_mae"] == pytest.approx([3.5, 3.5])
    assert len(model.predict(batches, verbose=0)) == 10


def test_an_old_keras_is_refused_by_name(data, monkeypatch):
    monkeypatch.setattr(keras, "__version__", "3.3.3")
    with pytest.raises(ImportError, match=r"needs keras 3\.\d+ or later, but 3\.3\.3"):
        fl.Loader(data, 4).as_keras_dataset()
