from contextlib import ExitStack

import pytest
from web_server import serving


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("feedline.runtime.retries.FIRST_WAIT_SECONDS", 0.0001)


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda answer: servers.enter_context(serving(answer))
