"""Work and memory grow no faster than a store does."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from records import libsvm_text
from transactions import writing

import feedline as fl
from feedline.store import opening, shuffle
from feedline.store.location import LocalFolder
from feedline.store.writer import StoreWriter


def numbered(rows):
    ids = fl.Ragged.from_lengths(np.arange(2 * rows), [2] * rows)
    return fl.Dataset.from_arrays({"row": np.arange(rows), "ids": ids})


def test_ten_times_the_shards_write_ten_times_the_journal(tmp_path, monkeypatch):
    written, write = [], LocalFolder.write
    monkeypatch.setattr(LocalFolder, "write", lambda *a: written.append(len(a[2])) or write(*a))

    def journal_bytes(shards):
        written.clear()
        with writing(tmp_path / str(shards)) as writer:
            for number in range(shards):
                writer.add({"x": np.arange(250)}, bookmark=number)
        assert len(written) >= shards
        return sum(written)

    assert journal_bytes(200) < 11 * journal_bytes(20)


def test_a_write_goes_on_from_the_last_checkpoint_whose_shards_are_there(tmp_path):
    def write(until):
        with writing(tmp_path / "store") as writer:
            for number in range(first := writer.bookmark or 0, 12):
                if number == until:
                    raise KeyboardInterrupt
                writer.add({"x": np.arange(250) + 250 * number}, bookmark=number + 1)
            writer.commit()
        return first

    for until in 4, 9:
        with pytest.raises(KeyboardInterrupt):
            write(until)
    next(tmp_path.glob("store/part-000006-*")).unlink()
    assert write(None) == 6
    assert fl.read(tmp_path / "store")["x"].tolist() == list(range(3000))
    assert not list(tmp_path.glob("store/*unfinished*"))


def test_an_append_maps_no_shard_until_its_rows_are_read(tmp_path, monkeypatch):
    numbered(2000).save(tmp_path)
    mapped, map_shard = [], opening.map_shard
    monkeypatch.setattr(opening, "map_shard", lambda *a: mapped.append(1) or map_shard(*a))
    grown, unread = (fl.convert(numbered(3), tmp_path, append=True) for _ in range(2))
    assert (len(grown), grown.skipped, mapped) == (2003, [], [])
    assert grown["row"][-4:].tolist() == [1999, 0, 1, 2]
    numbered(1).save(tmp_path, overwrite=True)
    assert grown["row"][0] == 0
    with pytest.raises(fl.StoreError, match="replaced or removed after it was opened"):
        unread["row"]


@pytest.mark.parametrize("group_runs", [1, 3, 8])
def test_merging_in_groups_leaves_the_shuffled_order_alone(tmp_path, monkeypatch, group_runs):
    source = numbered(1100).save(tmp_path / "source")
    plain = fl.convert(source, tmp_path / "plain", shuffle=True, seed=5)
    monkeypatch.setattr(shuffle, "GROUP_RUNS", group_runs)
    monkeypatch.setattr(shuffle, "DRAWS_A_STEP", 50)
    grouped = fl.convert(source, tmp_path / "grouped", shuffle=True, seed=5)
    assert grouped["row"].tolist() == plain["row"].tolist()
    assert grouped["ids"].values[::2].tolist() == (2 * plain["row"]).tolist()
    assert plain["row"][:8].tolist() == [709, 667, 646, 836, 786, 544, 138, 170]  # as in 0.1


def test_a_shuffle_in_groups_goes_on_after_an_interruption(tmp_path, monkeypatch):
    path = tmp_path / "clicks"
    path.write_text(libsvm_text(400))
    wanted = fl.convert(path, tmp_path / "whole", shuffle=True)["label"].tolist()
    monkeypatch.setattr(shuffle, "GROUP_RUNS", 3)
    riffle, interruptions = shuffle._riffle, 0

    def interrupted(*arguments):
        for piece in riffle(*arguments):
            if next(pieces, None) is None:
                raise KeyboardInterrupt
            yield piece

    monkeypatch.setattr(shuffle, "_riffle", interrupted)
    while not (tmp_path / "store" / "manifest.json").exists():
        pieces = iter(range(11))
        try:
            fl.convert(path, tmp_path / "store", shuffle=True)
        except KeyboardInterrupt:
            interruptions += 1
            assert interruptions < 60
    assert interruptions > 3
    assert fl.read(tmp_path / "store")["label"].tolist() == wanted


def test_a_shuffle_passes_skipped_lines_on_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_LINES_A_BATCH", 30)
    (tmp_path / "clicks").write_text("1 1:1\n1 x\n" * 100)
    counts, add = [], StoreWriter.add

    def counted(writer, chunk, *, skipped=(), **options):
        counts.append(len(skipped) * (writer.folder.path.name == "store"))
        add(writer, chunk, skipped=skipped, **options)

    monkeypatch.setattr(StoreWriter, "add", counted)
    with pytest.warns(match="skipped 100 bad lines"):
        data = fl.convert(
            tmp_path / "clicks", tmp_path / "store", "libsvm", on_error="skip", shuffle=True
        )
    assert [bad.line for bad in data.skipped] == list(range(2, 201, 2))
    assert max(counts) == 30


def test_a_later_write_removes_what_an_interrupted_shuffle_left(tmp_path, monkeypatch):
    (tmp_path / "clicks").write_text(libsvm_text(100))

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(shuffle, "_riffle", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fl.convert(tmp_path / "clicks", tmp_path / "store", shuffle=True)
    assert (tmp_path / "store" / ".shuffling").exists()
    fl.convert(tmp_path / "clicks", tmp_path / "store", overwrite=True)
    assert not (tmp_path / "store" / ".shuffling").exists()


def test_a_pickled_store_that_was_replaced_says_so_when_it_is_read(tmp_path):
    pickled = pickle.dumps(fl.Loader(numbered(10).save(tmp_path), 5))
    numbered(10).save(tmp_path, overwrite=True)
    loader = pickle.loads(pickled)
    with pytest.raises(fl.StoreError, match="replaced or removed after it was opened"):
        next(iter(loader))


OUT_OF_MAPS = """
import mmap, sys, feedline as fl
fl.read(sys.argv[1])
spare = int(sys.argv[2]) - len(open("/proc/self/maps").readlines())
held = [mmap.mmap(-1, 1) for _ in range(spare - 100)]
try:
    fl.read(sys.argv[1])
except OSError as error:
    print(error)
"""


@pytest.mark.memory
def test_running_out_of_mappings_names_the_limit(tmp_path):
    limit = Path("/proc/sys/vm/max_map_count")
    if not limit.exists() or int(limit.read_text()) > 300_000:
        pytest.skip("this system has no such limit within reach")
    numbered(20_000).save(tmp_path)
    assert len(os.listdir(tmp_path)) > 200
    command = [sys.executable, "-c", OUT_OF_MAPS, tmp_path, limit.read_text()]
    assert "vm.max_map_count" in subprocess.check_output(command, text=True)
