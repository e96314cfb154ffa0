"""Full disks, and file systems that lack locks or cannot sync."""

import errno
import fcntl
import os
import stat
import threading

import filelock
import pytest

import feedline as fl
from feedline.runtime.atomic import write_whole
from feedline.runtime.locks import folder_lock

DATA = fl.Dataset.from_arrays({"x": [1, 2]})


def failing(number):
    def fail(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize("job", ["file", "store", "shard", "cache"])
def test_a_full_disk_is_named(tmp_path, monkeypatch, job, number):
    (tmp_path / "a").write_text("1 1:1\n")
    monkeypatch.setattr(
        "feedline.store.shard.crc32" if job == "shard" else "os.fsync", failing(number)
    )
    with pytest.raises(OSError, match=str(tmp_path / "full")) as caught:
        if job == "file":
            fl.write(DATA, tmp_path / "full", "npz")
        elif job == "cache":
            fl.read(tmp_path / "a", cache=tmp_path / "full")
        else:
            DATA.save(tmp_path / "full")
    assert caught.value.errno == number


def test_a_folder_that_cannot_be_synced_is_no_fault(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            failing(errno.EINVAL)()

    monkeypatch.setattr(os, "fsync", fsync)
    assert len(DATA.save(tmp_path / "store")) == 2


def test_macos_is_asked_for_a_full_sync(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    with write_whole(tmp_path / "a") as out:
        out.write(b"a")
    assert asked == [51, 51]  # the file, and its folder


def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(filelock.FileLock, "acquire", failing(errno.ENOLCK))
    with pytest.raises(OSError, match=r"has no locks.*-o flock.*store"):
        DATA.save(tmp_path / "store")


def test_who_waits_for_a_folder_that_is_moved_away_locks_a_new_one(tmp_path):
    folder, seen = tmp_path / "a", []

    def wait():
        with folder_lock(folder, wait=True), folder_lock(folder, wait=False) as again:
            seen.append((folder.is_dir(), again))

    with folder_lock(folder, wait=False) as locked:
        waiting = threading.Thread(target=wait)
        waiting.start()
        waiting.join(0.1)
        assert locked and not seen
        folder.rename(tmp_path / "b")
    waiting.join()
    assert seen == [(True, False)]
