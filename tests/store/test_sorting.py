"""`convert(sort_by=)`, against Python's own stable sort."""

import io
import itertools
import pickle

import numpy as np
import pytest
from plain import as_dict, assert_same
from sortable import KEYS, in_order, sortable

import feedline as fl
from feedline.features import Pipeline, Vocabulary
from feedline.ingest.scanning import Scan
from feedline.store import sorting
from feedline.store.writer import StoreWriter


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 100_000)
    monkeypatch.setattr(sorting, "MOST_RUN_ROWS", 128)


@pytest.mark.parametrize("merged_runs", [2, 256])
@pytest.mark.parametrize("names", KEYS, ids=",".join)
def test_the_order_is_that_of_a_stable_sort(tmp_path, monkeypatch, names, merged_runs):
    monkeypatch.setattr(sorting, "MERGED_RUNS", merged_runs)
    data = sortable(700)
    stored = fl.convert(data, tmp_path, sort_by=names)
    assert stored["row"].tolist() == in_order(data, names)
    assert_same(stored, data.sort_by(names))
    assert not (tmp_path / ".shuffling").exists()


@pytest.mark.parametrize("rows", [0, 1, 128, 129, 256])
def test_any_count_of_rows(tmp_path, rows):
    data = sortable(rows)
    assert_same(fl.convert(data, tmp_path, sort_by="text", threads=1), data.sort_by("text"))


def test_no_step_grows_with_one_user_who_has_most_events(tmp_path, monkeypatch):
    sizes, sort = [], sorting.sorted_rows
    monkeypatch.setattr(sorting, "MOST_RUN_ROWS", 1024)
    monkeypatch.setattr(sorting, "sorted_rows", lambda *a, **k: sizes.append(a[0]) or sort(*a, **k))
    users = np.maximum(np.random.default_rng(0).integers(-200, 100, 5000), 0)
    stored = fl.convert(fl.Dataset.from_arrays({"user": users}), tmp_path, sort_by="user")
    assert stored["user"].tolist() == sorted(users) and max(sizes) <= 1024


def test_an_interrupted_sort_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "MERGED_RUNS", 3)
    source = sortable(600).save(tmp_path / "source")
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 2000)
    add = StoreWriter.add

    def interrupted(*arguments, **options):
        if next(calls) == 4:
            raise KeyboardInterrupt
        add(*arguments, **options)

    monkeypatch.setattr(StoreWriter, "add", interrupted)
    for attempt in range(40):  # noqa: B007
        calls = itertools.count()
        try:
            stored = fl.convert(source, tmp_path / "sorted", sort_by=["few", "real"])
            break
        except KeyboardInterrupt:
            continue
    assert attempt > 3 and stored["row"].tolist() == in_order(source, ["few", "real"])


def test_the_store_remembers_until_an_append(tmp_path):
    data = sortable(20)
    stored = fl.convert(data, tmp_path / "a", sort_by="few")
    pickled, pipeline = pickle.dumps(stored), Pipeline([Vocabulary("text")]).fit(data)
    kept = [
        fl.read(tmp_path / "a"),
        stored.save(tmp_path / "copy"),
        pipeline.transform(stored, dest=tmp_path / "ids"),
        stored.k_core({"few": 4})[1:]
        .with_history("row", by="few", time=False)
        .save(tmp_path / "part"),
        data[:0].save(tmp_path / "a", append=True),
    ]
    ended = [
        fl.convert(stored, tmp_path / "shuffled", shuffle=True),
        stored[::-1].save(tmp_path / "reversed"),
        fl.convert(data, tmp_path / "a", append=True, sort_by="few"),
    ]
    assert all(part._table.from_sorted_store for part in [*kept, pickle.loads(pickled)])
    assert not any(part._table.from_sorted_store for part in ended)


def test_the_command_and_its_mistakes(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("user,time\n2,1\n1,5\n1,3\n")
    assert command("convert", "log.csv", "a", "--sort-by", "user,time")[0] == 0
    assert as_dict(fl.read("a")) == {"user": [1, 1, 2], "time": [3, 5, 1]}
    assert command("convert", "log.csv", "a", "--sort-by", "time")[0] == 1
    assert command("convert", "log.csv", "b", "--sort-by", "time", "--shuffle")[0] == 2
    with pytest.raises(ValueError, match="one value a row"):
        fl.convert(io.BytesIO(b"1 1:1 2:1\n"), "b", sort_by="ids")
    monkeypatch.setattr(Scan, "fill", None)
    with pytest.raises(ValueError, match='no column "item"'):
        fl.convert("log.csv", "b", sort_by="item")
    assert not (tmp_path / "b").exists()
