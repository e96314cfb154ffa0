"""Parameters and optimiser states, saved after two steps. Never rewrite the samples."""

import json
from pathlib import Path

import pytest
import torch

from feedline import nn

FOLDER = Path(__file__).parent / "weights"
SAMPLES = json.loads((FOLDER / "optimizers.json").read_text())


@pytest.mark.parametrize("name", SAMPLES)
def test_an_optimiser_takes_the_step_that_it_would_have_taken(name):
    saved, expected = SAMPLES[name]
    parameters = nn.init_parameters(
        [("w", [3], name, "float32")], weights=FOLDER / "parameters.safetensors"
    )
    slots = {
        key: torch.tensor(value) if isinstance(value, list) else value
        for key, value in saved["state"]["0"].items()
    }
    optimizer = nn.optimizer(name, parameters, 1.0)
    optimizer.load_state_dict(saved | {"state": {0: slots}})
    parameters["w"].grad = torch.tensor([0.5, -1.0, 2.0])
    optimizer.step()
    assert parameters["w"].tolist() == pytest.approx(expected, rel=1e-6)
