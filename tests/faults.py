"""Jobs that are killed, or run out of disk, at each step that touches the file system.

Run as `python faults.py SCENARIO FOLDER`: it forks, which is unsafe in a test process.
"""

import errno
import itertools
import math
import os
import resource
import shutil
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import filelock  # noqa: F401  (so that no fork has to import it)
from records import libsvm_text

import feedline as fl
from feedline.sources import blocks
from feedline.store.opening import open_store

OLD, NEW = list(range(1000, 1030)), list(range(200))
STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"}


def killed_at(step, job):
    """Whether `job`, in a child process, was still running at its `step`-th step."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL), status
        return status != 0
    steps = itertools.count()

    def hook(event, arguments):
        if event in STEPS and ".py" not in str(arguments[0]) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    job()
    os._exit(0)


def labels(source, **options):
    return fl.read(source, **options)["label"].astype(int).tolist()


def prepare(scenario):
    shutil.rmtree("store", ignore_errors=True)
    if scenario in ("overwrite", "append"):
        fl.convert("old.libsvm", "store")


def kills(scenario):
    special = {"new": {}, "cache": {}, "sort": {"sort_by": "label"}}
    options = special.get(scenario, {scenario: True})

    def job():
        if scenario == "cache":
            return fl.read("new.libsvm", cache="store")
        return fl.convert("new.libsvm", "store", **options)

    prepare(scenario)
    wanted = job()["label"].astype(int).tolist()
    assert sorted(wanted) == NEW + OLD * (scenario == "append")
    reused = 0
    for step in itertools.count(0, 3 if scenario in ("shuffle", "sort") else 1):
        prepare(scenario)
        if not killed_at(step, job):
            break
        left = set(Path("store").rglob("*.arrow")) if scenario != "append" else set()
        found = None
        if scenario in ("overwrite", "append"):
            found = labels("store")
            assert found in (OLD, wanted), step
        elif scenario != "cache":
            with suppress(fl.StoreError, FileNotFoundError, ValueError):
                found = labels("store")
            assert found in (None, wanted), step
        if found != wanted:
            if scenario == "append":
                old = {shard.file for shard in open_store("store").manifest.shards}
                left = {path for path in Path("store").glob("*.arrow") if path.name not in old}
            data = job()
            assert data["label"].astype(int).tolist() == wanted, step
            assert len(list(Path("store").rglob("*.arrow"))) >= len(data._table.manifest.shards)
            reused += any(path.exists() for path in left)
    assert step > 15 and reused > 2, (step, reused)


def full_disk():
    """A file size limit fails writes as a full disk does."""
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    for scenario, size in itertools.product(("overwrite", "append"), (0, 300, 1200, 2500)):
        prepare(scenario)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, unlimited[1]))
        try:
            fl.convert("new.libsvm", "store", **{scenario: True})
            raise AssertionError("the write went through")
        except OSError as error:
            assert "too large" in str(error)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        assert labels("store") == OLD
        fl.convert("new.libsvm", "store", **{scenario: True})
        assert labels("store") == OLD * (scenario == "append") + NEW


def full_disk_in_a_sort():
    """The disk is full at each write in turn, be it of the rows, the runs or the result."""
    write_shard, kept_some = fl.store.writer.write_shard, False
    for room in itertools.count(0, 2):
        prepare("overwrite")
        written = itertools.count()

        def filling(path, chunks, room=room, written=written):
            if next(written) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write_shard(path, chunks)

        fl.store.writer.write_shard = filling
        with suppress(OSError):
            fl.convert("new.libsvm", "store", sort_by="label", overwrite=True)
            break
        assert labels("store") == OLD
        fl.store.writer.write_shard = partial(
            filling, room=math.inf, written=(again := itertools.count())
        )
        fl.convert("new.libsvm", "store", sort_by="label", overwrite=True)
        assert labels("store") == NEW and not Path("store/.shuffling").exists()
        kept_some |= next(again) < room
    assert room > 10 and kept_some


def read_only_cache():
    assert labels("new.libsvm", cache="store") == NEW
    for folder in (Path("store"), *Path("store").iterdir()):
        folder.chmod(0o555)
    if os.geteuid() == 0:  # root writes anywhere
        os.seteuid(65534)
    assert labels("new.libsvm", cache="store") == NEW
    try:
        labels("old.libsvm", cache="store")
        raise AssertionError("the write went through")
    except OSError as error:
        assert "Set FEEDLINE_CACHE" in str(error), error
    finally:
        os.seteuid(os.getuid())
        for folder in (Path("store"), *Path("store").iterdir()):
            folder.chmod(0o755)


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    os.fsync = lambda descriptor: None  # only a power cut would show the difference
    blocks.BLOCK_BYTES = 500
    fl.store.writer.SHARD_BYTES = fl.store.shuffle.RUN_BYTES = 2000
    fl.store.sorting.RUN_BYTES, fl.store.sorting.MERGED_RUNS = 4000, 2
    Path("old.libsvm").write_text(libsvm_text(len(OLD), OLD[0]))
    Path("new.libsvm").write_text(libsvm_text(len(NEW)))
    special = {
        "full-disk": full_disk,
        "full-sort": full_disk_in_a_sort,
        "read-only-cache": read_only_cache,
    }
    special.get(sys.argv[1], lambda: kills(sys.argv[1]))()
