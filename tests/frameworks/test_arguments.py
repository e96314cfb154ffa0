import re
import subprocess
import sys

import pytest
from pages import ROOT

import feedline as fl
from feedline.frameworks import hand_over
from feedline.frameworks.versions import OLDEST


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match='to must be one of "numpy", "torch", "jax"'):
        fl.Dataset.from_arrays({"x": [1]}).batch(to="pytorch")
    with pytest.raises(ValueError, match='needs to="torch"'):
        hand_over("numpy", "cuda")


@pytest.mark.parametrize("to", ["torch", "jax"])
def test_a_missing_framework_is_named_with_its_extra(to):
    code = f"""
import sys
sys.modules[{to!r}] = None
import feedline as fl
fl.Dataset.from_arrays({{"x": [1]}}).batch(to={to!r})"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f'pip install "feedline[{to}]"' in done.stderr


@pytest.mark.parametrize("path", ["pyproject.toml", "tests/requirements.txt"])
def test_the_lower_bounds_are_the_oldest_releases_that_are_not_refused(path):
    bounds = re.findall(r"([\w-]+)(?:\[.*?])?>=(\d+)\.(\d+)", (ROOT / path).read_text())
    found = {name.replace("-", "_"): (int(major), int(minor)) for name, major, minor in bounds}
    assert (found | {"lightning": found["pytorch_lightning"]}).items() >= OLDEST.items()
