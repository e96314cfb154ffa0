"""Version 2 of a loader's state, in every order. Never rewrite the samples."""

import json
from pathlib import Path

import numpy as np
import pytest

import feedline as fl

HERE = Path(__file__).parent
ORDER_SAMPLES = json.loads((HERE / "order_states_2.json").read_text())
SAMPLES = json.loads((HERE / "loader_states_2.json").read_text())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_state_gives_the_rest_of_its_epoch_and_tells_grown_data(name):
    data, (state, rest) = fl.read(HERE / "1" / "store"), SAMPLES[name]
    options = {"shuffle": True, "outputs": {"row": "row"}}
    loader = fl.Loader(data, 2, **options)
    loader.load_state_dict(state)
    assert [batch["row"].tolist() for batch in loader] == rest
    assert loader.state_dict().get("epoch_offset") == state.get("epoch_offset")
    with pytest.raises(ValueError, match="grown from 12 to 24 rows"):
        fl.Loader(fl.concat([data, data]), 2, **options).load_state_dict(state)


@pytest.mark.parametrize(
    ("name", "batch_size", "order"),
    [
        ("file", 4, None),
        ("by_length", 4, fl.by_length("items")),
        ("budget", None, fl.by_length("items", budget=16)),
        ("sample", 4, fl.sample("row")),
        ("downsample", 4, fl.downsample("label", {False: 0.5})),
        ("mix", 4, fl.mix("label", {True: 0.5, False: 0.5})),
        ("by_block", 4, fl.by_block(block_rows=5, window_blocks=2)),
    ],
)
def test_each_order_goes_on_with_the_same_rows(name, batch_size, order):
    rows, (state, rest) = np.arange(40), ORDER_SAMPLES[name]
    items = [list(range(row % 7 + 1)) for row in rows]
    data = fl.Dataset.from_arrays({"row": rows, "label": rows % 4 == 0, "items": items})
    loader = fl.Loader(data, batch_size, order=order, rank=1, world_size=2, tail="pad")
    loader.load_state_dict(state)
    assert [batch["row"].tolist() for batch in loader] == rest
