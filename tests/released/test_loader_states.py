"""Version 2 of a loader's state, saved on the store of version 1. Never rewrite the sample."""

import json
from pathlib import Path

import pytest

import feedline as fl

HERE = Path(__file__).parent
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
