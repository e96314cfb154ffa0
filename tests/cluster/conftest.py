import logging

import pytest
from local_ray import local_cluster


@pytest.fixture(scope="session")
def cluster():
    with local_cluster() as started:
        yield started


@pytest.fixture(scope="module")
def ray(cluster):
    """Ray, connected. The tests of other folders run without its threads and signal handlers."""
    import ray
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.WARNING)
    with ray.init(cluster.address):
        yield ray


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr("feedline.ray.tasks.TASK_BYTES", 4000)
    monkeypatch.setattr("feedline.store.writer.ADOPTED_SECONDS", 0)
