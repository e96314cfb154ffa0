"""Archives behind chained URLs, FTP, and files that change on an fsspec file system."""

import gzip
import io
import tarfile
import threading

import fsspec
import numpy as np
import pytest

import feedline as fl
from feedline.ingest.scanning import Scan
from feedline.runtime.errors import SourceChanged
from feedline.sources import behind_url
from feedline.sources.files import resolve


def tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def test_the_cache_tells_archives_apart_and_sees_them_change(tmp_path, cache_folder):
    for name, label in [("a", 1), ("b", 2), ("a", 3)]:
        archive = tar(tmp_path / f"{name}.tar", {"train": b"%d 3:1\n" % label})
        assert fl.read(f"tar://train::{archive}", cache=True)["label"].tolist() == [label]
    assert len(list(cache_folder.iterdir())) == 2


def test_a_packed_tar_must_pass_its_checksum(tmp_path):
    packed = gzip.compress(tar(tmp_path / "a.tar", {"train": b"1 3:1\n"}).read_bytes(), 0)
    (tmp_path / "good.tar.gz").write_bytes(packed)
    (tmp_path / "bad.tar.gz").write_bytes(packed.replace(b"1 3:1", b"0 3:1"))
    assert fl.read(f"tar://train::{tmp_path}/good.tar.gz")["label"].tolist() == [1]
    with pytest.raises(fl.FormatError, match="damaged"):
        fl.read(f"tar://train::{tmp_path}/bad.tar.gz")


def days(count=6, rows=20_000):
    return {f"day_{day}": b"%d 3:1\n" % day * rows for day in range(count)}


def test_threads_share_a_tar_archive(tmp_path):
    data = fl.read(f"tar://day_*::{tar(tmp_path / 'a.tar', days())}", threads=4)
    assert np.array_equal(data["label"], np.repeat(range(6), 20_000))


@pytest.fixture
def ftp(tmp_path):
    from pyftpdlib import authorizers, handlers, ioloop, servers

    class Handler(handlers.FTPHandler):
        authorizer = authorizers.DummyAuthorizer()
        authorizer.add_user("ann", "secret", str(tmp_path))
        authorizer.add_user("bob", "a/b", str(tmp_path))

    server = servers.FTPServer(("127.0.0.1", 0), Handler, ioloop.IOLoop())
    over = threading.Event()

    def run():
        while not over.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    thread = threading.Thread(target=run)
    thread.start()
    yield f"ftp://ann:secret@127.0.0.1:{server.address[1]}"
    over.set()
    thread.join()


@pytest.mark.filterwarnings("ignore:The async.* module is deprecated")
def test_threads_share_an_ftp_connection_and_outlast_its_end(ftp, tmp_path):
    for name, content in days().items():
        (tmp_path / name).write_bytes(content)
    scan = Scan.of(f"{ftp}/day_*", threads=4)
    scan.files[0]._source._system.ftp.sock.shutdown(2)
    labels = fl.Dataset(scan.collect()[0])["label"]
    assert np.array_equal(labels, np.repeat(range(6), 20_000))


@pytest.mark.filterwarnings("ignore:The async.* module is deprecated")
def test_an_ftp_password_with_a_slash_goes_into_the_settings(ftp, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("1 3:1\n")
    with pytest.raises(ValueError, match=r"fsspec\.config\.conf"):
        fl.read(ftp.replace("ann:secret", "bob:a/b") + "/a")
    monkeypatch.setitem(fsspec.config.conf, "ftp", {"password": "a/b"})
    assert len(fl.read(ftp.replace("ann:secret", "bob") + "/a")) == 1


@pytest.mark.parametrize("later", [b"b" * 5000, b"b" * 10, b"a" * 9000, None])
def test_an_object_that_changes_between_two_ranges(tmp_path, monkeypatch, later):
    monkeypatch.setattr(behind_url, "READ_AHEAD_BYTES", 1000)
    system, path = fsspec.filesystem("memory"), str(tmp_path / "a")
    system.pipe(path, b"a" * 5000)
    with resolve(f"memory://{path}")[0].open() as stream:
        assert stream.read(1500) == b"a" * 1500
        system.pipe(path, later) if later else system.rm(path)
        with pytest.raises(SourceChanged):
            stream.read()
