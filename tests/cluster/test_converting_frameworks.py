import dataclasses
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain import as_dict, assert_same

import feedline as fl
import feedline.ray
from feedline.sources.on_disk import OnDisk
from feedline.store.location import LocalFolder

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray", "small_tasks")]


def lines_of(count, first=0):
    """Row r has the label r."""
    return [f"{r} {r + 1}:0.5 {r + 7}:{r % 9}" for r in range(first, first + count)]


def saved(path, lines, end="\n", start=""):
    text = (start + "".join(line + end for line in lines)).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def shards_of(store):
    manifest = json.loads((store / "manifest.json").read_text())
    listed = [shard["file"] for shard in manifest["shards"] + manifest["skipped"]]
    assert {*listed, "manifest.json"} == {n for n in os.listdir(store) if n != ".writing.lock"}
    return [shard["file"] for shard in manifest["shards"]]


def both_fail(error, source, folder, *format, **options):
    """The message, which is the same on one machine."""
    with pytest.raises(error) as alone:
        fl.convert(source, folder / "store", *format, **options)
    with pytest.raises(error) as on_ray:
        feedline.ray.convert(source, folder / "store", *format, **options)
    assert str(on_ray.value) == str(alone.value)
    return on_ray.value


def watched(on_piece):
    """Libsvm that calls `on_piece` with the first label of each piece, wherever it is scanned."""

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Watched(fl.Libsvm):
        def _finish(self, chunk, dialect):
            if len(chunk["label"]):
                on_piece(int(chunk["label"][0]))
            return super()._finish(chunk, dialect)

    return Watched()


def test_files_of_every_sort_give_their_rows_in_order(tmp_path):
    files = [
        saved(tmp_path / "a", lines_of(900), "\r\n", "\ufeff"),
        saved(tmp_path / "empty", []),
        saved(tmp_path / "b.gz", lines_of(400, 900)),
        *(saved(tmp_path / f"c{n}", lines_of(5, 1300 + 5 * n)) for n in range(20)),
        saved(tmp_path / "d", ["# nothing"] * 900 + lines_of(100, 1400)),
    ]
    data = feedline.ray.convert(files, tmp_path / "store", "libsvm")
    assert data["label"].tolist() == list(range(1500))
    assert_same(data, fl.read(files, "libsvm"))
    assert data["ids"].offsets.tolist() == data["values"].offsets.tolist()
    shards = shards_of(tmp_path / "store")
    assert shards == sorted(shards) and 6 < len(shards) < 12


def test_both_nodes_scan_and_the_driver_does_not(tmp_path, ray):
    def note(label):
        (tmp_path / f"node-{ray.get_runtime_context().get_node_id()}-{os.getpid()}").touch()
        deadline = time.monotonic() + 60
        while len(list(tmp_path.glob("node-*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)

    feedline.ray.convert(saved(tmp_path / "a", lines_of(900)), tmp_path / "store", watched(note))
    _, nodes, processes = zip(*(p.name.split("-") for p in tmp_path.glob("node-*")), strict=True)
    assert len(set(nodes)) == 2 and str(os.getpid()) not in processes


@pytest.mark.parametrize("row", [0, 450, 899])
def test_a_column_of_one_task_is_in_all_rows(tmp_path, row):
    lines = lines_of(900)
    lines[row] = f"{row} qid:5 1:1"
    source = saved(tmp_path / "a", lines)
    assert_same(feedline.ray.convert(source, tmp_path / "store"), fl.read(source))
    assert (shards := shards_of(tmp_path / "store")) == sorted(shards)


def test_real_files_of_each_format(tmp_path, real_data, monkeypatch):
    seen = set()
    for path in sorted(real_data.glob("*/*"), key=lambda path: -path.stat().st_size):
        if path.parent in seen or not path.is_file():
            continue
        try:
            wanted = fl.read(path)
        except ValueError:
            continue
        seen.add(path.parent)
        monkeypatch.setattr("feedline.ray.tasks.TASK_BYTES", path.stat().st_size // 3)
        assert_same(feedline.ray.convert(path, tmp_path / path.parent.name), wanted)
    assert len(seen) >= 5


def test_the_types_of_a_csv_follow_from_all_its_files(tmp_path):
    numbers = saved(tmp_path / "a.csv", ["zip,n"] + [f"0{r},{r}" for r in range(900)])
    text = saved(tmp_path / "b.csv", ["zip,n", "none,1.5"])
    data = feedline.ray.convert([numbers, text], tmp_path / "store")
    assert as_dict(data[899:]) == {"zip": ["0899", "none"], "n": [899.0, 1.5]}


def test_parquet_files_widen_and_disagree_as_on_one_machine(tmp_path):
    columns = [
        {"x": range(900)},
        {"x": [1, None] * 450},
        {"y": pa.array([], pa.int8())},
        {"y": [1]},
    ]
    files = [tmp_path / f"{n}.parquet" for n in range(4)]
    for file, table in zip(files, columns, strict=True):
        pq.write_table(pa.table(table), file)
    assert_same(feedline.ray.convert(files[:3], tmp_path / "wide"), fl.read(files[:3]))
    empty_first = [files[2], files[0]]  # each a task of its own
    assert_same(feedline.ray.convert(empty_first, tmp_path / "late"), fl.read(empty_first))
    assert both_fail(fl.FormatError, files, tmp_path).path == str(files[3])


@pytest.mark.parametrize("lines", [[], ["# nothing"] * 900])
def test_files_without_rows_have_their_columns(tmp_path, lines):
    source = saved(tmp_path / "a", lines)
    data = feedline.ray.convert(source, tmp_path / "store", "libsvm")
    assert_same(data, fl.read(source, "libsvm"))


def test_the_first_bad_line_is_reported_and_nothing_is_left(tmp_path):
    lines = lines_of(1500)
    lines[700] = lines[1400] = "1 17:abc"
    files = [saved(tmp_path / "a", lines_of(500)), saved(tmp_path / "b", lines), tmp_path / "c"]
    files[2].write_text("\n".join(lines), encoding="utf-16")
    error = both_fail(fl.FormatError, files, tmp_path, "libsvm")
    assert (error.path, error.line) == (str(files[1]), 701)
    assert not (tmp_path / "store").exists()


def test_skipped_lines_have_their_numbers_in_the_file(tmp_path):
    lines = lines_of(1500)
    bad = [3, *range(400, 1000), 1499]
    for row in bad:
        lines[row] = f"{row} 17:abc and more"
    files = [saved(tmp_path / name, lines) for name in "ab"]
    with pytest.warns(UserWarning, match="skipped 1,204 bad lines"):
        data = feedline.ray.convert(files, tmp_path / "store", "libsvm", on_error="skip")
        wanted = fl.read(files, "libsvm", on_error="skip")
    assert_same(data, wanted)
    assert [error.line for error in data.skipped] == [row + 1 for row in bad] * 2
    assert list(map(str, data.skipped)) == list(map(str, wanted.skipped))
    shards_of(tmp_path / "store")


def test_append_overwrite_and_shuffle(tmp_path):
    first, second = saved(tmp_path / "a", lines_of(600)), saved(tmp_path / "b", lines_of(600, 600))
    store = tmp_path / "store"
    fl.convert(first, store)
    both_fail(FileExistsError, second, tmp_path)
    ranked = saved(tmp_path / "c", ["1 qid:1 1:1", *lines_of(600)])
    assert "cannot append" in str(both_fail(ValueError, ranked, tmp_path, "libsvm", append=True))
    assert_same(feedline.ray.convert(second, store, append=True), fl.read([first, second]))
    with pytest.warns(UserWarning, match="none added"):
        fl.convert(second, store, append=True)
    assert (shards := shards_of(store)) == sorted(shards)
    shuffled = feedline.ray.convert([first, second], store, overwrite=True, shuffle=True, seed=3)
    assert_same(shuffled, fl.convert([first, second], tmp_path / "alone", shuffle=True, seed=3))
    shards_of(store)


def test_a_worker_killed_after_it_wrote_a_shard_leaves_no_trace(tmp_path):
    killed, store = tmp_path / "killed", tmp_path / "store"

    def die_once_a_shard_is_written(label):
        if label > 300 and not killed.exists():
            creating = LocalFolder.creating

            def create_and_die(folder, name):
                with creating(folder, name) as path:
                    path.write_bytes(b"half a shard")
                killed.write_text(name)
                os.kill(os.getpid(), signal.SIGKILL)

            LocalFolder.creating = create_and_die

    source = saved(tmp_path / "a", lines_of(900))
    data = feedline.ray.convert(source, store, watched(die_once_a_shard_is_written))
    assert_same(data, fl.read(source))
    assert killed.read_text() not in shards_of(store)


KILLED_DRIVER = """
import os, signal, sys
import feedline.ray, feedline.ray.tasks, feedline.store.writer
from feedline.store.location import LocalFolder

def write_and_die(folder, name, content, write=LocalFolder.write, saved=[]):
    write(folder, name, content)
    saved.append(content.count(b".arrow"))
    if sum(saved) >= 3:
        os.kill(os.getpid(), signal.SIGKILL)

LocalFolder.write, feedline.ray.tasks.TASK_BYTES = write_and_die, 4000
feedline.store.writer.ADOPTED_SECONDS = 0
feedline.ray.convert(sys.argv[1], sys.argv[2], "libsvm", on_error="skip")
"""


def test_a_killed_driver_goes_on_from_its_finished_shards(tmp_path):
    lines = lines_of(1500)
    lines[0], lines[100], lines[1400] = "0 qid:1 1:1", "bad", "bad"
    source, store = saved(tmp_path / "a", lines), tmp_path / "store"
    driver = subprocess.run([sys.executable, "-c", KILLED_DRIVER, source, store], check=False)
    assert driver.returncode == -signal.SIGKILL
    assert not (store / "manifest.json").exists()
    kept = min(path.name for path in store.glob("part-*"))
    subprocess.run(["cp", "-r", store, tmp_path / "copy"], check=False)
    with pytest.warns(UserWarning, match="skipped 2 bad lines"):
        data = feedline.ray.convert(source, store, "libsvm", on_error="skip")
        alone = fl.convert(source, tmp_path / "copy", "libsvm", on_error="skip")
        wanted = fl.read(source, "libsvm", on_error="skip")
    assert shards_of(store)[0] == kept
    assert [error.line for error in data.skipped] == [101, 1401]
    assert_same(data, wanted)
    assert_same(alone, wanted)


def test_a_destination_that_is_another_folder_on_the_workers(tmp_path, monkeypatch):
    # Each process has a working folder of its own, as each node has a disk of its own.
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fl.StoreError, match="a worker does not see the folder"):
        feedline.ray.convert(saved(tmp_path / "a", lines_of(900)), "/proc/self/cwd/own-store")
    assert not (tmp_path / "own-store").exists()


def test_shards_that_the_driver_does_not_find_make_no_store(tmp_path, monkeypatch):
    names = LocalFolder.names
    hidden = lambda folder: {name for name in names(folder) if "-000002-" not in name}  # noqa: E731
    monkeypatch.setattr(LocalFolder, "names", hidden)
    with pytest.raises(fl.StoreError, match="lost shards"):
        feedline.ray.convert(saved(tmp_path / "a", lines_of(900)), tmp_path / "store")
    assert not (tmp_path / "store" / "manifest.json").exists()


def test_json_lines_are_cut_and_agree_on_their_keys(tmp_path):
    records = [{"row": r, "seen": [{"item": r}], "note": None} for r in range(300)]
    records[-1] |= {"seen": [{"at": "2020-01-01"}], "note": "late"}
    path = saved(tmp_path / "a", map(json.dumps, records))
    data = feedline.ray.convert(path, tmp_path / "whole", "jsonl")
    assert len(shards_of(tmp_path / "whole")) > 2
    assert_same(data, fl.read(path, "jsonl"))
    saved(path, map(json.dumps, [*records[:250], {"row": "x"}, *records[250:]]))
    assert both_fail(fl.FormatError, path, tmp_path, "jsonl").line == 251


def test_columns_may_be_late_or_the_keys_of_folders_and_are_appended(tmp_path):
    def day(number, lines):
        (tmp_path / f"day={number}").mkdir()
        return saved(tmp_path / f"day={number}" / "part", lines)

    columns, store = ["qid", "day", "values"], tmp_path / "store"
    files = [day(1, lines_of(400)), day(2, ["1 qid:5 2:0.1"]), day(3, lines_of(400))]
    wide = fl.Libsvm(dtype="float64")
    feedline.ray.convert(files[:2], store, wide, columns=columns)
    data = feedline.ray.convert(files[1:], store, columns=columns, append=True)
    assert_same(data, fl.read(files, wide, columns=columns))


def test_a_source_that_is_another_file_on_the_workers(tmp_path, monkeypatch):
    other = {"local_path": saved(tmp_path / "other", lines_of(800)), "_machine": "the driver"}
    monkeypatch.setattr(OnDisk, "__getstate__", lambda place: vars(place) | other, raising=False)
    with pytest.raises(OSError, match="a worker finds no such file, or one of another size"):
        feedline.ray.convert(saved(tmp_path / "a", lines_of(900)), tmp_path / "store")


def test_wrong_arguments(tmp_path):
    with pytest.raises(ValueError, match="is a stream"):
        feedline.ray.convert(io.BytesIO(b"1 1:1\n"), tmp_path / "store")
    with pytest.raises(ValueError, match="no node has more than 1"):
        feedline.ray.convert(saved(tmp_path / "a", lines_of(9)), tmp_path / "store", threads=2)
