import io
import itertools
import os
import subprocess
import sys

import pyarrow as pa
import pytest
from plain import assert_same
from records import libsvm_text

import feedline as fl
from feedline.ingest.scanning import Scan
from feedline.runtime.locks import LOCK
from feedline.sources.files import File
from feedline.store.cache import entries, remove_entry
from feedline.store.location import LocalFolder

COARSE = "feedline.sources.on_disk.COARSE_SECONDS"


@pytest.fixture
def builds(monkeypatch):
    started, pieces = [], Scan.pieces
    monkeypatch.setattr(
        Scan, "pieces", lambda *given, **k: started.append(1) or pieces(*given, **k)
    )
    return started


def test_a_second_read_scans_nothing(clicks, builds, cache_folder, tmp_path):
    assert_same(fl.read(clicks, cache=True), fl.read(clicks, "libsvm", cache=True))
    assert len(builds) == len(list(cache_folder.iterdir())) == 1
    assert_same(fl.read(clicks, cache=tmp_path / "other"), fl.read(clicks))
    assert len(list((tmp_path / "other").iterdir())) == 1


def test_other_options_have_their_own_entry(clicks, builds):
    for _ in range(2):
        for dtype in ("float32", "float64"):
            assert fl.read(clicks, fl.Libsvm(dtype=dtype), cache=True)["label"].dtype == dtype
    assert len(builds) == 2


def test_the_order_of_slots_counts(tmp_path):
    (tmp_path / "slots").write_text("1 5 1 6\n")
    for slots in ({"a": 1, "b": 1}, {"b": 1, "a": 1}):
        data = fl.read(tmp_path / "slots", fl.Slots(sparse=slots, counted=True), cache=True)
        assert [data[name][0] for name in slots] == [5, 6]


def test_a_changed_side_file_counts(clicks, tmp_path):
    for groups in ([400], [150, 250]):
        (tmp_path / "query").write_text("\n".join(map(str, groups)))
        data = fl.read(clicks, fl.Libsvm(query_file=tmp_path / "query"), cache=True)
        assert len(set(data["qid"])) == len(groups)


def test_a_rewrite_that_coarse_times_hide(clicks, monkeypatch, cache_folder):
    status = clicks.stat()
    assert fl.read(clicks, cache=True)["label"][0] == 0
    clicks.write_text("7" + libsvm_text(400)[1:])
    os.utime(clicks, ns=(status.st_atime_ns, status.st_mtime_ns))
    monkeypatch.setattr(COARSE, -1000)  # and it is read much later
    assert fl.read(clicks, cache=True)["label"][0] == 7
    assert len(list(cache_folder.iterdir())) == 1


def test_a_file_that_has_been_still_is_not_hashed_again(clicks, monkeypatch, builds):
    fl.read(clicks, cache=True)
    monkeypatch.setattr(COARSE, -1000)
    fl.read(clicks, cache=True)
    monkeypatch.setattr(File, "_hash", None)
    assert len(fl.read(clicks, cache=True)) == 400
    assert len(builds) == 1


def test_a_damaged_entry_is_built_again(clicks, cache_folder):
    fl.read(clicks, cache=True)
    next(cache_folder.glob("*/*.arrow")).write_bytes(b"cut")
    assert_same(fl.read(clicks, cache=True), fl.read(clicks))


def test_skipped_lines_are_reported_from_the_cache_too(clicks):
    clicks.write_text("1 1:1\n1 x:1\n")
    for _ in range(2):
        with pytest.warns(UserWarning, match="skipped 1 bad line"):
            assert fl.read(clicks, cache=True, on_error="skip").skipped[0].line == 2
    with pytest.raises(fl.FormatError):
        fl.read(clicks, cache=True)


def test_a_stream_is_refused():
    with pytest.raises(ValueError, match="cannot be cached"):
        fl.read(io.BytesIO(b"1 1:1"), cache=True)


def test_four_processes_build_once(clicks):
    script = """if True:
        import sys, time
        import feedline as fl
        from feedline.ingest.scanning import Scan
        pieces = Scan.pieces
        Scan.pieces = lambda *given: print("built") or time.sleep(0.3) or pieces(*given)
        print("ready", flush=True), input()
        print(fl.read(sys.argv[1], cache=True)["ids"].values.sum())
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", script, clicks], **pipes) for _ in range(4)]
    assert [job.stdout.readline() for job in jobs] == ["ready\n"] * 4
    for job in jobs:
        print(file=job.stdin, flush=True)
    words = sorted(word for job in jobs for word in job.communicate()[0].split())
    assert words == [str(fl.read(clicks)["ids"].values.sum())] * 4 + ["built"]


def test_a_url_is_no_cache_folder(tmp_path):
    (tmp_path / "a").write_text("1 1:1\n")
    with pytest.raises(ValueError, match="local folder"):
        fl.read(tmp_path / "a", cache="memory://cache")


def test_an_entry_is_known_without_its_lock_file(clicks, cache_folder):
    fl.read(clicks, cache=True)
    for lock in cache_folder.glob(f"*/{LOCK}"):
        lock.unlink()
    (cache_folder / f"mine-{'0' * 24}").mkdir()
    [entry] = entries(cache_folder)
    assert remove_entry(entry)
    assert [path.name[:4] for path in cache_folder.iterdir()] == ["mine"]


def test_a_clear_at_any_step_of_a_read_does_not_break_it(tmp_path, cache_folder, monkeypatch):
    source = tmp_path / "a"
    source.write_text("1 1:1\n0 2:1\n")
    left = -1

    def clearing_first(function):
        def step(*arguments, **options):
            nonlocal left
            left -= 1
            if left == 0:
                for entry in list(entries(cache_folder)):
                    remove_entry(entry)
            return function(*arguments, **options)

        return step

    for owner, name in [(os, "open"), (os, "scandir"), (LocalFolder, "read"), (pa, "memory_map")]:
        monkeypatch.setattr(owner, name, clearing_first(getattr(owner, name)))
    for damaged in (False, True):
        for steps in itertools.count(1):
            left = -1
            fl.read(source, cache=True)
            if damaged:
                next(cache_folder.glob("*/*.arrow")).unlink()
            left = steps
            assert fl.read(source, cache=True)["label"].tolist() == [1, 0]
            if left > 0:
                break
        assert steps > 2


@pytest.mark.parametrize(
    ("folder", "file", "entry"),
    [(0o755, 0o644, 0o755), (0o755, 0o640, 0o750), (0o755, 0o600, 0o700), (0o700, 0o644, 0o700)],
)
def test_an_entry_is_no_more_open_than_its_source(tmp_path, folder, file, entry):
    source = tmp_path / "home" / "a"
    source.parent.mkdir()
    source.write_text("1 1:1\n")
    before = os.umask(0o022)
    try:
        source.parent.chmod(folder)
        source.chmod(file)
        fl.read(source, cache=tmp_path / "kept")
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "kept").iterdir()] == [entry]


def test_a_folder_of_the_user_may_have_the_name_of_one_of_ours(tmp_path):
    shard = f"part-000000-{'0' * 16}.arrow"
    for root, names in ("ours", (shard, "tsp20_test.txt")), ("theirs", ("a.csv", "results.csv")):
        for folder, name in zip(("shards", "published"), names, strict=True):
            (tmp_path / root / folder).mkdir(parents=True)
            (tmp_path / root / folder / name).touch()
    fl.Dataset.from_arrays({"x": [1]}).save(tmp_path / "stores" / "shards")
    found = [len(list(entries(tmp_path / root))) for root in ("ours", "theirs", "stores")]
    assert found == [2, 0, 0]
