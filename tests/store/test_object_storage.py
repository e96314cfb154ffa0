"""Stores on S3-compatible servers that these tests start on loopback."""

import pickle
import shutil
import socket
import subprocess
import sys
import time
import uuid

import fsspec
import numpy as np
import pytest
from plain import assert_same
from records import libsvm_text
from transactions import writing

import feedline as fl
from feedline.store.location import RemoteFolder
from feedline.store.opening import open_store
from feedline.store.writer import StoreWriter

pytestmark = pytest.mark.frameworks


@pytest.fixture(scope="module", params=["moto", *["rclone"] * bool(shutil.which("rclone"))])
def s3(request, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path_factory.mktemp("s3")
    command = {
        "moto": [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
        "rclone": [
            "rclone",
            "serve",
            "s3",
            f"--addr=127.0.0.1:{port}",
            "--auth-key=tests,secret",
            folder,
        ],
    }[request.param]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # rclone sends the whole object's checksum with a range of it.
        patch.setenv("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
        patch.setenv("no_proxy", "127.0.0.1")
        settings = {"key": "tests", "secret": "secret", "endpoint_url": f"http://127.0.0.1:{port}"}
        patch.setitem(fsspec.config.conf, "s3", settings)
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            system = fsspec.filesystem("s3")
            system.mkdir("bucket")
            yield system
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def url(s3):
    return f"s3://bucket/{uuid.uuid4().hex}"


def test_write_read_append_and_overwrite(s3, url, clicks):
    wanted = fl.read(clicks)
    s3.put_file(str(clicks), f"{url}.libsvm")
    assert_same(fl.convert(f"{url}.libsvm", url), wanted)
    opened = fl.read(url)
    assert_same(opened.take([399, 0, 200]), wanted.take([399, 0, 200]))
    assert_same(wanted[:9].save(url, append=True), fl.concat([wanted, wanted[:9]]))
    assert_same(pickle.loads(pickle.dumps(opened)), wanted)
    open_store(url).verify(2)
    with pytest.raises(FileExistsError):
        wanted.save(url)
    assert_same(wanted[:3].save(url, overwrite=True), wanted[:3])
    assert len(s3.ls(url, refresh=True)) == 2


def test_an_epoch_fetches_each_shard_once_into_a_bounded_cache(url, monkeypatch, cache_folder):
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 80_000)
    monkeypatch.setenv("FEEDLINE_SHARD_CACHE_MB", "1")
    fl.Dataset.from_arrays({"x": np.arange(400_000)}).save(url)
    fetched, download = [], RemoteFolder.download
    monkeypatch.setattr(RemoteFolder, "download", lambda *a: fetched.append(a[1]) or download(*a))
    data = fl.read(url)
    assert not fetched
    seen = []
    for batch in fl.Loader(data, 1000, order=fl.by_block(block_rows=10_000, window_blocks=3)):
        seen.append(batch["x"])
    assert np.array_equal(np.sort(np.concatenate(seen)), np.arange(400_000))
    assert len(set(fetched)) == 40 and len(fetched) <= 42  # the window ends on its first blocks
    assert sum(path.stat().st_size for path in cache_folder.glob("shards/*")) <= 2**20


def test_damage_is_found_on_fetching(s3, url, clicks):
    fl.convert(clicks, url)
    first, second, *_ = s3.glob(f"{url}/*.arrow")
    content = bytearray(s3.cat_file(first))
    content[len(content) // 2] ^= 1
    s3.pipe_file(first, bytes(content))
    s3.rm_file(second)
    data = fl.read(url)
    with pytest.raises(fl.StoreError, match="checksum"):
        data[:1]["label"]
    with pytest.raises(fl.StoreError, match="missing"):
        data[open_store(url).manifest.shards[0].rows :]["label"]


def test_of_two_writers_one_wins_whole(url, clicks):
    with writing(url) as slower:
        slower.add({"x": np.arange(1000)})
        with pytest.raises(fl.StoreError, match="unfinished"):
            fl.read(url)
        slower._wait_until_stored()
        fl.convert(clicks, url)
        with pytest.raises(fl.StoreError, match="another process"):
            slower.commit()
    assert_same(fl.read(url), fl.read(clicks))


def test_an_interrupted_upload_goes_on(s3, url, clicks, monkeypatch):
    clicks.write_text(libsvm_text(600))
    add, calls = StoreWriter.add, iter(range(14))

    def interrupted(*arguments, **options):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        add(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StoreWriter, "add", interrupted)
        fl.convert(clicks, url)
    kept = set(s3.glob(f"{url}/*.arrow"))
    assert_same(fl.convert(clicks, url), fl.read(clicks))
    assert kept and kept < set(s3.glob(f"{url}/*.arrow"))
