import numpy as np
import pytest

import feedline as fl

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"])
def test_torchrec_takes_ids_of_every_integer_type(dtype):
    torchrec = pytest.importorskip("torchrec", reason="TorchRec is not installed")
    seen = fl.Ragged.from_lengths(np.array([1, 2, 3], dtype), [2, 1])
    data = fl.Dataset.from_arrays({"user": np.array([8, 9], dtype), "seen": seen})
    batch = data.batch({"x": fl.jagged(["user", "seen"])}, to="torch")
    ids = torchrec.KeyedJaggedTensor.from_lengths_sync(*batch["x"])
    assert ids.permute([1, 0]).values().tolist() == [1, 2, 3, 8, 9]

    table = torchrec.EmbeddingBagConfig(10, 4, "table", feature_names=["user", "seen"])
    bags = torchrec.EmbeddingBagCollection([table])
    weights = bags.embedding_bags["table"].weight
    assert bags(ids)["user"].equal(weights[8:])
    assert bags(ids)["seen"][0].allclose(weights[1] + weights[2])
