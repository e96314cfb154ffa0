import json
import os
import re
import signal
from pathlib import Path

import pytest

from feedline.cli import main

NO_REAL_DATA = "FEEDLINE_TEST_DATA is not set"

if "PYTEST_XDIST_WORKER" in os.environ:
    # Else PyTorch's idle threads spin on the core that another worker needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_runtest_setup():
    # A background job starts with Ctrl-C ignored, and Ray Train leaves its own handler behind.
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--light", action="store_true", help="leave out what needs a framework")


def pytest_ignore_collect(collection_path, config):
    ours = collection_path.is_relative_to(Path(__file__).parent) and collection_path.suffix == ".py"
    if ours and not collection_path.name.startswith("test_"):
        return True  # a helper has no doctests, and may import a framework
    heavy = collection_path.name in ("nn", "examples") or "_frameworks." in collection_path.name
    heavy |= collection_path.name.startswith("for_")  # the loader's adapters
    return (heavy and config.getoption("--light")) or None


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this hook too
def pytest_collection_modifyitems(items, config):
    if config.getoption("--light"):
        items[:] = [item for item in items if not item.get_closest_marker("frameworks")]
    if hasattr(config, "workerinput"):
        # One worker runs a whole file, and one all of tests/cluster, so that Ray starts once.
        for item in items:
            group = "cluster" if item.path.parent.name == "cluster" else item.nodeid.split("::")[0]
            item.add_marker(pytest.mark.xdist_group(group))


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    ids = [test.nodeid for test in skipped if NO_REAL_DATA in test.longreprtext]
    names = {re.split(r"[\[@]", id)[0] for id in ids}  # without parameters and group
    if names:
        terminalreporter.section(f"skipped, because {NO_REAL_DATA}")
        terminalreporter.line("\n".join(sorted(names)))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public files. A wrong path fails; only an unset variable skips."""
    if not os.environ.get("FEEDLINE_TEST_DATA"):
        pytest.skip(NO_REAL_DATA)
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


@pytest.fixture
def command(capsys):
    """Runs `feedline ...` in this process, and gives its exit code, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return exit.value.code, *capsys.readouterr()

    return run
