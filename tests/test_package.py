import subprocess
import sys

import pytest

import feedline as fl
from feedline.runtime.extras import import_extra


def test_every_public_name_is_there():
    assert [name for name in fl.__all__ if not hasattr(fl, name)] == []
    assert not hasattr(fl, "Npz")


def test_importing_loads_no_framework_and_no_scipy():
    script = "from feedline import *; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"torch", "jax", "tensorflow", "ray", "scipy", "pandas", "fsspec", "rich", "typer"}
    assert "feedline" in loaded and not heavy & set(loaded)


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_reading_lists_and_reals_loads_no_pandas(tmp_path, format):
    """It would be most of the time of a small first read."""
    path = tmp_path / "rows"
    path.write_text('{"x": 0.5, "ids": [1]}\n{"x": 2.5, "ids": [2, 3]}\n')
    if format == "parquet":
        fl.write(fl.read(path), path := tmp_path / "written", format)
    script = "import feedline, sys; feedline.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert "pandas" not in loaded.split()


def test_a_missing_extra_is_named_with_its_install_command():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[plot]"'):
        import_extra("no_such_library", "plot")
