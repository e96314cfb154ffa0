"""What is made from a store is the same in every process and start."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.features import Pipeline, Vocabulary

LOG = fl.Dataset.from_arrays(
    {"user": np.arange(60) % 7, "item": np.arange(60) % 11, "time": np.arange(60)}
)
VIEWS = {
    "k_core": lambda log: log.k_core({"user": 9}),
    "one seed": lambda log: log.split([0.5, 0.5], seed=0)[0],
    "another seed": lambda log: log.split([0.5, 0.5], seed=1)[0],
    "columns": lambda log: log[:30].select("item", "user"),
    "slice": lambda log: log[:30],
    "concat": lambda log: fl.concat([log[:15], log[45:]]),
    "sessions": lambda log: log.with_sessions(by="user", time="time", gap=7),
    "other sessions": lambda log: log.with_sessions(by="user", time="time", gap=6),
}


@pytest.fixture
def store(tmp_path):
    fl.convert(LOG, tmp_path / "log", sort_by=["user", "time"])
    return tmp_path / "log"


@pytest.mark.parametrize("name", VIEWS)
def test_every_rank_and_start_can_transform_the_same_view(store, tmp_path, name):
    ids = Pipeline([Vocabulary("item")]).fit(LOG)

    def rank(view):
        return as_dict(ids.transform(view(fl.read(store)), dest=tmp_path / "ids"))

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(rank, [VIEWS[name]] * 3))
    assert found == [as_dict(ids.transform(VIEWS[name](fl.read(store))))] * 3
    for other in VIEWS.keys() - {name}:
        with pytest.raises(FileExistsError, match="other input"):
            rank(VIEWS[other])


def test_the_same_view_of_other_rows_is_other_input(tmp_path):
    LOG.save(tmp_path / "log")[:9].save(tmp_path / "part")
    assert len(fl.read(tmp_path / "log")[:9].save(tmp_path / "part")) == 9
    with pytest.raises(FileExistsError, match="other input"):
        LOG[::-1].save(tmp_path / "log", overwrite=True)[:9].save(tmp_path / "part")


def test_a_view_is_appended_as_often_as_it_is_given(store, tmp_path):
    part = fl.read(store)[:9]
    part.save(tmp_path / "part")
    assert [len(part.save(tmp_path / "part", append=True)) for _ in range(2)] == [18, 27]


def test_the_ids_of_a_grown_store_split_alike_after_a_pickle(tmp_path):
    LOG[:40].save(tmp_path / "log")
    grown = LOG[40:].save(tmp_path / "log", append=True)
    ids = pickle.loads(pickle.dumps(Pipeline([Vocabulary("item")]).fit(LOG).transform(grown)))
    first, second = (data.split([0.5, 0.5], seed=0)[0]["time"].tolist() for data in (grown, ids))
    assert first == second
