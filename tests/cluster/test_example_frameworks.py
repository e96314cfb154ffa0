import math
import runpy
from pathlib import Path

import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray")]


@pytest.mark.timeout(900)  # five processes import PyTorch
def test_two_workers_share_each_step_and_one_goes_on_from_their_checkpoint(tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ray_train.py"))["main"]
    common = ["--folder", str(tmp_path), "--rows", "30000"]
    first = main([*common, "--epochs", "2", "--workers", "2"])
    assert first["steps"] == 2 * math.ceil(27_000 / 512)
    assert first["accuracy"] > 0.8
    second = main([*common, "--epochs", "3", "--workers", "1"])
    assert second["steps"] == math.ceil(27_000 / 256)
    assert second["accuracy"] > 0.8
