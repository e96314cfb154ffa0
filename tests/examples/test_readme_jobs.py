import re

import numpy as np
import pytest
from pages import ROOT, run_blocks

pytestmark = pytest.mark.frameworks


def test_the_whole_jobs_of_the_readme_run_at_a_small_size(tmp_path):
    jobs = re.search(r"```text\n(# Raw Criteo.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    rows = np.random.default_rng(0).integers(0, 2, (300, 40)).tolist()
    lines = ("\t".join([*map(str, row[:14]), *(f"68fd1e6{n}" for n in row[14:])]) for row in rows)
    (tmp_path / "train.txt").write_text("\n".join(lines))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_blocks([("sh", jobs.replace("100000", "200").replace("1000", "30"))], tmp_path)
    assert (tmp_path / "tours.png").read_bytes().startswith(b"\x89PNG")
