import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "faults.py"


@pytest.mark.parametrize(
    "scenario",
    [
        "new",
        "overwrite",
        "append",
        "shuffle",
        "sort",
        "cache",
        "full-disk",
        "full-sort",
        "read-only-cache",
    ],
)
def test_a_fault_leaves_the_old_rows_or_the_new_and_the_next_run_goes_on(scenario):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = subprocess.run(
            [sys.executable, "-W", "ignore:This process", SCRIPT, scenario, folder],
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stderr) == (0, "")
