import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public files. A wrong path fails; only an unset variable skips."""
    if not os.environ.get("FEEDLINE_TEST_DATA"):
        pytest.skip("FEEDLINE_TEST_DATA is not set")
    return Path(os.environ["FEEDLINE_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def expected(real_data):
    return json.loads((real_data / "expected.json").read_text())


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Keeps every test out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FEEDLINE_CACHE", str(folder))
    return folder
