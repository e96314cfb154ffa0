import io
import json
import pickle
import resource
import sys
import threading
import zlib
from collections import Counter

import numpy as np
import polars
import pyarrow as pa
import pytest
import scipy.stats
from plain import as_dict, assert_same
from records import dataset_of, libsvm_text, plain_rows
from transactions import writing

import feedline as fl
from feedline.columns.chunks import join_chunks
from feedline.store.shard import write_shard


def shards(store):
    return sorted(store.glob("*.arrow"))


def test_a_store_equals_its_source_and_opens_in_other_libraries(clicks, tmp_path):
    store = tmp_path / "store"
    assert_same(fl.convert(clicks, store), fl.read(clicks))
    assert_same(fl.read(store), fl.read(clicks))
    assert len(shards(store)) > 3
    wanted = as_dict(fl.read(clicks))
    tables = [pa.ipc.open_file(path).read_all() for path in shards(store)]
    assert pa.concat_tables(tables).to_pydict() == wanted
    assert polars.read_ipc(store / "*.arrow").to_dict(as_series=False) == wanted
    assert json.loads((store / "manifest.json").read_text())["shared_offsets"] == [
        ["ids", "values"]
    ]


@pytest.mark.parametrize("count", [0, 1, 50])
def test_every_kind_of_column_survives(tmp_path, count):
    data = dataset_of(plain_rows(count))
    data.save(tmp_path / "store")
    assert_same(fl.read(tmp_path / "store"), data)


def test_offsets_that_are_equal_only_in_some_shards_stay_apart(tmp_path):
    first = fl.Dataset.from_arrays({"a": [[1], [2, 3]], "b": [[4], [5, 6]]})
    second = fl.Dataset.from_arrays({"a": [[1], [2, 3]], "b": [[4, 5], [6]]})
    first.save(tmp_path / "store")
    assert_same(second.save(tmp_path / "store", append=True), fl.concat([first, second]))


def test_a_late_column_reaches_the_earlier_shards(clicks, tmp_path):
    clicks.write_text(libsvm_text(400) + "1:2.5 qid:7 3:1\n")
    data = fl.convert(clicks, tmp_path / "store")
    assert_same(data, fl.read(clicks))
    assert {"qid", "weight"} <= data.schema.keys()
    assert polars.read_ipc(tmp_path / "store/*.arrow").height == 401


def test_skipped_lines_are_kept_with_the_rows(clicks, tmp_path):
    clicks.write_text("1 x\n" + libsvm_text(400) + "1 2:y\n")
    for name, shuffle in (("plain", False), ("shuffled", True)):
        with pytest.warns(UserWarning, match="skipped 2 bad lines") as warned:
            fl.convert(clicks, tmp_path / name, "libsvm", on_error="skip", shuffle=shuffle)
        assert [warning.filename for warning in warned] == [__file__]
        found = fl.read(tmp_path / name)[:5].skipped
        assert [(bad.path, bad.line) for bad in found] == [(str(clicks), 1), (str(clicks), 402)]


def test_overwrite_replaces_only_a_store(clicks, tmp_path):
    store, notes = tmp_path / "store", tmp_path / "notes"
    old = fl.convert(clicks, store)
    (store / "README").write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fl.convert(clicks, store, shuffle=True)
    before = set(shards(store))
    assert len(old[:3].save(store, overwrite=True)) == 3
    assert not before & set(shards(store))
    assert (store / "README").read_text() == "mine"
    assert old["label"].tolist() == list(range(400))
    notes.mkdir()
    (notes / "manifest.json").write_text("{}")
    for dest in (notes, clicks):
        with pytest.raises(FileExistsError, match="not a store"):
            fl.convert(clicks, dest, overwrite=True)
    assert [path.name for path in notes.iterdir()] == ["manifest.json"]


def test_bad_data_leaves_the_old_store_or_nothing(clicks, tmp_path):
    store = tmp_path / "store"
    fl.convert(clicks, store)
    before = sorted(store.iterdir())
    clicks.write_text(libsvm_text(400, 1) + "1 2:x\n")
    for dest, options in ((store, {"overwrite": True}), (store, {"append": True})):
        with pytest.raises(fl.FormatError, match=":401: "):
            fl.convert(clicks, dest, **options)
    assert sorted(store.iterdir()) == before
    for shuffle in (False, True):
        with pytest.raises(fl.FormatError):
            fl.convert(clicks, tmp_path / "new", shuffle=shuffle)
        assert not (tmp_path / "new").exists()


def test_append_leaves_readers_what_they_opened(clicks, tmp_path):
    store = tmp_path / "store"
    opened = fl.convert(clicks, store, append=True)
    pickled = pickle.dumps(opened)
    assert len(pickled) < 700
    grown = fl.convert(io.BytesIO(libsvm_text(100, 400).encode()), store, append=True)
    assert grown["label"].tolist() == list(range(500))
    assert polars.read_ipc(store / "*.arrow")["label"].to_list() == list(range(500))
    assert len(opened) == len(pickle.loads(pickled)) == 400
    with pytest.warns(UserWarning, match="none added"):
        assert len(fl.convert(clicks, store, append=True)) == 500
    fl.convert(clicks, store, overwrite=True)
    with pytest.raises(fl.StoreError, match="replaced or removed after it was opened"):
        pickle.loads(pickled)["label"]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("1 qid:1 2:1", "libsvm"),
        ("1 2", fl.Libsvm(binary=True)),
    ],
)
def test_append_refuses_another_schema(clicks, tmp_path, text, format):
    fl.convert(clicks, tmp_path / "store")
    with pytest.raises(ValueError, match="cannot append the columns"):
        fl.convert(io.BytesIO(text.encode()), tmp_path / "store", format, append=True)
    assert len(fl.read(tmp_path / "store")) == 400


def test_a_second_writer_is_refused(clicks, tmp_path):
    with writing(tmp_path / "store") as first:
        with pytest.raises(fl.StoreError, match="another process is writing"):
            fl.convert(clicks, tmp_path / "store")
        with pytest.raises(fl.StoreError, match="unfinished"):
            fl.read(tmp_path / "store")
        first.add({"x": np.arange(3)})
        first.commit()
    assert fl.read(tmp_path / "store")["x"].tolist() == [0, 1, 2]


def test_more_shards_than_file_descriptors(tmp_path):
    fl.Dataset.from_arrays({"x": np.arange(250 * 300)}).save(tmp_path / "store")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        data = fl.read(tmp_path / "store")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(shards(tmp_path / "store")) == 300
    assert data["x"].sum() == sum(range(75_000))


def test_no_piece_of_ordinary_size_makes_a_shard_too_large(tmp_path):
    """Several shards wait in memory, so each excess counts several times."""
    pieces = [fl.Dataset.from_arrays({"x": np.arange(100) + 100 * n}) for n in range(60)]
    data = fl.concat(pieces).save(tmp_path / "store")
    rows = [pa.ipc.open_file(path).get_batch(0).num_rows for path in shards(tmp_path / "store")]
    assert max(rows) == 200  # 250 would fit
    assert data["x"].tolist() == list(range(6000))


def test_shuffle_keeps_rows_whole_and_follows_the_seed(clicks, tmp_path):
    data = fl.convert(clicks, tmp_path / "a", shuffle=True)
    order = data["label"].astype(int)
    assert sorted(order) == list(range(400))
    assert_same(data, fl.read(clicks).take(order))
    assert abs(scipy.stats.spearmanr(order, range(400)).statistic) < 0.15
    fl.convert(clicks, tmp_path / "plain")
    assert_same(fl.convert(tmp_path / "plain", tmp_path / "b", shuffle=True), data)
    other = fl.convert(clicks, tmp_path / "c", shuffle=True, seed=1)
    assert other["label"].tolist() != order.tolist()
    assert not list(tmp_path.glob("*/.shuffling"))
    assert_same(fl.convert(data[:0], tmp_path / "empty", shuffle=True), data[:0])


def test_shuffle_across_runs_makes_every_order_equally_likely(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.store.shuffle.RUN_BYTES", 16)  # two rows a run
    source = fl.Dataset.from_arrays({"x": np.arange(3)}).save(tmp_path / "source")
    orders = Counter(
        tuple(fl.convert(source, tmp_path / "out", shuffle=True, seed=seed, overwrite=True)["x"])
        for seed in range(150)
    )
    assert len(orders) == 6
    assert scipy.stats.chisquare(list(orders.values())).pvalue > 0.001


@pytest.mark.parametrize("rows", [10, 140, 250, 600])
def test_an_interrupted_write_keeps_a_bookmark_whatever_the_size_of_its_chunks(tmp_path, rows):
    def write(until):
        with writing(tmp_path / "store") as writer:
            first = writer.bookmark or 0
            for start in range(first, 4200, rows):
                if start >= until:
                    raise KeyboardInterrupt
                writer.add({"x": np.arange(start, min(start + rows, 4200))}, bookmark=start + rows)
            writer.commit()
        return first

    with pytest.raises(KeyboardInterrupt):
        write(3000)
    assert 2500 <= write(4200) <= 3200
    assert fl.read(tmp_path / "store")["x"].tolist() == list(range(4200))


def test_a_glob_names_stores_in_natural_order(tmp_path, command):
    for day in (10, 2):
        fl.Dataset.from_arrays({"day": [day]}).save(tmp_path / f"day_{day}")
    assert fl.read(tmp_path / "day_*")["day"].tolist() == [2, 10]
    assert command("check", tmp_path / "day_*")[:2] == (0, "ok: 2 rows\n")
    with pytest.raises(ValueError, match="day_2 is a store within the source"):
        fl.read(tmp_path, "libsvm", on_error="skip")


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
def test_a_folder_whose_name_is_not_utf8(tmp_path):
    data = fl.Dataset.from_arrays({"x": [4]}).save(tmp_path / "caf\udce9")
    assert data["x"].tolist() == [4]


@pytest.mark.parametrize("least_part_bytes", [1, 1 << 30])
def test_a_shard_of_several_chunks_has_the_bytes_of_their_join(
    tmp_path, monkeypatch, least_part_bytes
):
    monkeypatch.setattr("feedline.store.encoding.LEAST_PART_BYTES", least_part_bytes)
    rng = np.random.default_rng(0)

    def chunk(rows):
        inner = fl.Ragged.from_lengths(rng.random((6 * rows, 2)), [3] * 2 * rows)
        return {
            "strided": rng.integers(100, size=(3, rows), dtype=np.int16).T,
            "every other": rng.random(2 * rows)[::2],
            "flag": rng.random(rows) < 0.5,
            "none": np.zeros((rows, 0)),
            "time": rng.integers(9, size=rows).astype("M8[s]"),
            "text": pa.array(["é" * (n % 4) for n in range(rows + 3)], pa.large_string())[2:-1],
            "blank": pa.array([""] * rows, pa.large_string()),
            "words": fl.Ragged.from_lengths(
                pa.array(["a", "bc"] * rows, pa.large_string()), [2] * rows
            ),
            "nested": fl.Ragged.from_lengths(inner, [2] * rows),
        }

    chunks = [chunk(rows) for rows in (5, 0, 301, 1)]
    joined = write_shard(tmp_path / "joined", [join_chunks(chunks)])
    shard = write_shard(tmp_path / "parts", chunks)
    assert shard[1:] == joined[1:]
    assert not any(chunks)  # which frees each column once it is joined
    content = (tmp_path / "parts").read_bytes()
    assert (shard.rows, shard.bytes, shard.crc32) == (307, len(content), zlib.crc32(content))
    pa.ipc.open_file(content).read_all().validate(full=True)


def test_shards_do_not_depend_on_the_threads(clicks, tmp_path):
    found = []
    for threads in 1, 16:
        data = fl.convert(clicks, tmp_path / str(threads), threads=threads)
        found.append([(shard.file[:12], *shard[1:]) for shard in data._table.manifest.shards])
    assert found[0] == found[1] and len(found[0]) > 4


def test_no_checkpoint_passes_a_shard_that_failed_after_later_ones_were_stored(
    tmp_path, monkeypatch
):
    later_stored = threading.Event()

    def failing(path, chunks):
        if path.name.startswith("part-000002"):
            assert later_stored.wait(30)
            raise OSError("the disk is gone")
        shard = write_shard(path, chunks)
        if path.name.startswith("part-000005"):
            later_stored.set()
        return shard

    def write():
        with writing(tmp_path, threads=8) as writer:
            for number in range(first := writer.bookmark or 0, 7):
                writer.add({"x": np.arange(250) + 250 * number}, bookmark=number + 1)
            writer.commit()
        return first

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the disk is gone"):
        patch.setattr("feedline.store.writer.write_shard", failing)
        write()
    assert write() == 2
    assert fl.read(tmp_path)["x"].tolist() == list(range(1750))
