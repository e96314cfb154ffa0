import json
import logging

import fsspec
import pytest
from local_ray import local_cluster


@pytest.fixture(scope="session")
def cluster():
    with local_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def s3_settings():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    yield {"key": "tests", "secret": "secret", "endpoint_url": url}
    server.stop()


@pytest.fixture
def s3(s3_settings, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", s3_settings)
    system = fsspec.filesystem("s3")
    system.mkdir("bucket")
    yield system
    system.rm("bucket", recursive=True)


@pytest.fixture(scope="module")
def ray(cluster, s3_settings):
    """Ray, connected. The tests of other folders run without its threads and signal handlers."""
    import ray
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.WARNING)
    settings = {"FSSPEC_S3": json.dumps(s3_settings), "no_proxy": "127.0.0.1"}
    with ray.init(cluster.address, runtime_env={"env_vars": settings}):
        yield ray


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr("feedline.ray.tasks.TASK_BYTES", 4000)
    monkeypatch.setattr("feedline.store.writer.ADOPTED_SECONDS", 0)
