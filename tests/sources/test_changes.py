"""Local files that another program changes while they are read, or between two passes."""

import gzip
import os
import pickle
import time
from types import SimpleNamespace

import numpy as np
import pytest

import feedline as fl
from feedline.ingest.scanning import Scan
from feedline.runtime.errors import SourceChanged
from feedline.sources import on_disk
from feedline.sources.files import check_unchanged, resolve

ROWS = 40_000


def text(label, rows=ROWS):
    return b"".join(b"%d %d:123456\n" % (label, 10**6 + row) for row in range(rows))


def overwrite(path, content):
    with open(path, "r+b") as file:
        file.write(content)


def append(path, content):
    with open(path, "ab") as file:
        file.write(content)


def replace(path):
    path.with_name("new").write_bytes(path.read_bytes())
    path.with_name("new").replace(path)


def edit_and_set_the_time_back(path):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        overwrite(path, b"7")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "cut": lambda path: os.truncate(path, path.stat().st_size - 17),
    "rewritten": lambda path: overwrite(path, path.read_bytes()[::-1]),
    "rewritten longer": lambda path: path.write_bytes(text(0, 2 * ROWS)),
    "replaced": replace,
    "backdated": edit_and_set_the_time_back,
}


def aged(path, seconds=60):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.sources.blocks.BLOCK_BYTES", 50_000)
    (tmp_path / "log").write_bytes(text(1))
    return aged(tmp_path / "log")


@pytest.fixture
def half_way(monkeypatch):
    """Runs a function once, when a reader is past the first 250 KB of a file."""

    def arrange(change):
        fill, pending = on_disk.OnDisk.read_checked, [change]

        def interrupted(file, descriptor, view, start):
            if start > 250_000 and pending:
                pending.pop()()
            return fill(file, descriptor, view, start)

        monkeypatch.setattr(on_disk.OnDisk, "read_checked", interrupted)
        return pending

    return arrange


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("job", ["read", "cache", "convert"])
def test_a_change_during_the_read_leaves_nothing(log, half_way, tmp_path, change, job):
    half_way(lambda: CHANGES[change](log))
    out = tmp_path / "out"
    with pytest.raises(SourceChanged, match=r"log: the file was .* while it was read"):
        if job == "convert":
            fl.convert(log, out, on_error="skip")
        else:
            fl.read(log, cache=job == "cache" and out, on_error="skip")
    assert [*out.rglob("*.json"), *out.rglob("*.arrow")] == []


@pytest.mark.parametrize("change", [*CHANGES, "removed"])
@pytest.mark.parametrize("name", ["libsvm", "libsvm.gz", "libsvm.zip", "parquet", "npz", "csv"])
def test_a_change_between_two_passes(tmp_path, name, change):
    path = tmp_path / name
    if name == "csv":
        path.write_text("a,b\n" + "1,2\n" * 50)
    else:
        path.write_bytes(text(1, 50))
        fl.write(fl.read(path), path, name.partition(".")[0])
    scan = Scan.of(aged(path))
    assert scan.collect()[0].rows == 50
    CHANGES.get(change, os.unlink)(path)
    with pytest.raises(SourceChanged):
        scan.collect()


@pytest.mark.parametrize("change", ["cut", "rewritten", "rewritten longer"])
def test_a_file_that_the_user_has_opened_is_checked_too(log, half_way, change):
    with log.open("rb") as stream:
        stream.readline()
        assert len(fl.read(stream)) == ROWS - 1
    half_way(lambda: CHANGES[change](log))
    with log.open("rb") as stream, pytest.raises(SourceChanged):
        fl.read(stream)


def test_a_rewrite_that_coarse_times_hide(tmp_path, monkeypatch):
    monkeypatch.setattr(on_disk, "_written", lambda then, now: False)
    (tmp_path / "a").write_bytes(text(1))
    scan = Scan.of(tmp_path / "a")
    overwrite(tmp_path / "a", text(0))
    with pytest.raises(SourceChanged, match="rewritten"):
        scan.collect()


@pytest.mark.parametrize("packed", [bytes, lambda content: gzip.compress(content, 0)])
def test_a_log_is_read_up_to_the_size_that_it_had(log, half_way, packed):
    log.write_bytes(packed(text(1)))
    pending = half_way(lambda: append(log, packed(text(0, 5))))
    assert np.array_equal(fl.read(log, cache=True)["label"], np.ones(ROWS)) and not pending
    assert len(fl.read(log, cache=True)) == ROWS + 5


def test_half_a_line_of_a_log_is_no_record(log, half_way):
    append(log, b"1 5:12")
    half_way(lambda: append(log, b"3456\n"))
    with pytest.raises(SourceChanged, match="half a line"):
        fl.read(log)


@pytest.mark.parametrize(
    "harmless", [os.unlink, lambda path: path.chmod(0o400), lambda path: os.link(path, f"{path}2")]
)
def test_what_leaves_the_bytes_alone_is_no_change(log, half_way, harmless):
    pending = half_way(lambda: harmless(log))
    assert len(fl.read(log)) == ROWS and not pending


def test_a_file_that_is_resolved_again_may_not_even_grow(log):
    files = resolve(log)
    check_unchanged(files)
    append(log, b"1\n")
    with pytest.raises(SourceChanged, match="grew") as caught:
        check_unchanged(files)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_another_node_may_have_a_copy(log, monkeypatch):
    sent, then = pickle.dumps(resolve(log)[0]), int(log.stat().st_mtime)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="another"))
    replace(log)
    with pytest.raises(SourceChanged, match="all nodes share"):
        pickle.loads(sent).head(5)
    os.utime(log, (then, then))
    assert pickle.loads(sent).head(5) == b"1 100"
