import pickle

import numpy as np
import pytest

import feedline as fl
from feedline.dataset import table_of
from feedline.store.mapped import Mapped


def columns(start, stop):
    rows = np.arange(start, stop)
    return {"row": rows, "items": fl.Ragged.from_lengths(rows.repeat(rows % 4), rows % 4)}


def mapped(start, stop, name="somewhere"):
    """Never stream or save this: no file would bring back the pages that it releases."""
    return fl.Dataset(Mapped([columns(start, stop)], name))


def check(data):
    seen = []
    for batch in fl.Loader(data, 7, shuffle=True):
        rows = batch["row"]
        assert batch["items"].lengths.tolist() == (rows % 4).tolist()
        assert batch["items"].values.tolist() == rows.repeat(rows % 4).tolist()
        seen += rows.tolist()
    assert sorted(seen) == list(range(len(data)))


def test_joined_shards_are_gathered_without_a_call_to_each(monkeypatch):
    monkeypatch.setattr(Mapped, "take_batches", None)
    check(fl.concat([mapped(0, 30), mapped(30, 30), mapped(30, 100)]))


def test_a_view_among_the_parts_keeps_its_rows():
    check(fl.concat([mapped(0, 50)[:30], mapped(30, 100)]))


def test_damage_is_reported_with_the_name_of_its_store():
    bad = mapped(30, 100, "second")
    table_of(bad).parts[0]["items"].offsets[9] = 10**9
    with pytest.raises(fl.StoreError, match="second"):
        list(fl.Loader(fl.concat([mapped(0, 30, "first"), bad]), 7, shuffle=True))


def test_joined_stores_pickle_as_their_paths_after_use(tmp_path):
    fl.Dataset.from_arrays(columns(0, 300)).save(tmp_path / "a")
    fl.Dataset.from_arrays(columns(300, 1000)).save(tmp_path / "b")
    data = fl.concat([fl.read(tmp_path / name) for name in "ab"])
    check(data)
    assert len(pickle.dumps(data)) < 4000
    check(pickle.loads(pickle.dumps(data)))
