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


def test_a_missing_extra_is_named_with_its_install_command():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[plot]"'):
        import_extra("no_such_library", "plot")
