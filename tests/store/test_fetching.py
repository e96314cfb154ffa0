"""Remote shards that are downloaded several at once."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest

import feedline as fl
from feedline.dataset import table_of
from feedline.runtime.locks import folder_lock
from feedline.store.location import RemoteFolder
from feedline.store.remote import FETCHERS

ROWS = 400_000


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 400_000)
    url = f"memory://{tmp_path.name}"
    fl.Dataset.from_arrays({"x": np.arange(ROWS)}).save(url)
    yield url
    fsspec.filesystem("memory").rm(url, recursive=True)


def before_downloads(monkeypatch, act):
    names, download = [], RemoteFolder.download

    def watched(folder, name, to):
        names.append(name)
        act(len(names))
        download(folder, name, to)

    monkeypatch.setattr(RemoteFolder, "download", watched)
    return names


@pytest.mark.parametrize("rows", [slice(None), np.arange(ROWS)[::-1000]])
def test_shards_are_fetched_at_once_and_each_once(url, monkeypatch, rows):
    together = threading.Barrier(FETCHERS, timeout=20)
    names = before_downloads(monkeypatch, lambda n: n <= FETCHERS and together.wait())
    data = fl.read(url)
    found = data["x"] if isinstance(rows, slice) else table_of(data).take(rows, ["x"])["x"]
    assert np.array_equal(found, np.arange(ROWS)[rows])
    assert len(names) == len(set(names)) >= 8


def test_readers_share_a_small_cache(url, monkeypatch, cache_folder):
    monkeypatch.setenv("FEEDLINE_SHARD_CACHE_MB", "1")
    shards, held = cache_folder / "shards", []

    def count(_):
        time.sleep(0.02)
        with folder_lock(shards, wait=True):
            held.append(len([*shards.glob("[!.]*"), *shards.glob("*/partial")]))

    before_downloads(monkeypatch, count)
    starts = range(0, ROWS, ROWS // 8)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: fl.read(url)[n : n + 1]["x"][0], starts)) == list(starts)
    assert max(held) == 2  # shards of 400 KB


def test_an_abandoned_download_gives_up_its_room(url, monkeypatch, cache_folder):
    left = cache_folder / "shards" / f".download-{1 << 50}-gone.arrow"
    left.mkdir(parents=True)
    (left / "partial").write_bytes(b"half")
    assert fl.read(url)[:1]["x"] == [0] and not left.exists()


def test_a_download_outlasts_the_clearing_of_the_cache(url, monkeypatch, cache_folder):
    before_downloads(monkeypatch, lambda n: n == 1 and shutil.rmtree(cache_folder / "shards"))
    assert fl.read(url)[:1]["x"] == [0]
