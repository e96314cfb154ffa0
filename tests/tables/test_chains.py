"""Views derived from views in a loop, and views whose rows grow long without notice."""

import pickle

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.columns.chunks import chunk_bytes, chunk_rows
from feedline.dataset import table_of

of = fl.Dataset.from_arrays
ROWS, STEPS = 12, 400
NEXT = of({"x": np.arange(ROWS + STEPS), "next": np.arange(ROWS + STEPS) + 1})

# Each drops the oldest of 13 rows.
WINDOWS = {
    "slice": lambda d: d[1:],
    "filter": lambda d: d.filter(np.arange(13) > 0),
    "take": lambda d: d.take(range(1, 13)),
    "sort_by": lambda d: d.sort_by("x")[1:],
    "split_last": lambda d: d.split_last([12], by="user")[1],
    "split_at": lambda d: d.split_at("x", [d[1:2]["x"][0]])[1],
    "k_core": lambda d: d.with_columns(old=np.arange(13) == 0).k_core({"old": 2}),
    "with_history": lambda d: d.with_history("x", by="user")[1:],
    "join": lambda d: d.join(NEXT, "x")[1:],
}


@pytest.mark.parametrize("window", WINDOWS)
def test_a_sliding_window_goes_on_for_ever(window):
    events = of({"x": np.arange(ROWS + STEPS), "user": np.zeros(ROWS + STEPS, int)})
    data = events[:ROWS]
    for step in range(150):
        new = events[ROWS + step : ROWS + step + 1]
        data = WINDOWS[window](fl.concat([data.select("x", "user"), new]))
        assert table_of(data).depth <= 48
    wanted = as_dict(WINDOWS[window](events[149 : 150 + ROWS]))
    assert wanted["x"] == list(range(150, 150 + ROWS))
    assert as_dict(pickle.loads(pickle.dumps(data)).batch()) == wanted


def test_joins_that_each_build_on_the_last():
    data = NEXT[:ROWS].select("x")
    names = ["x", *(f"{step} next" for step in range(STEPS))]
    for step in range(STEPS):
        data = data.join(NEXT, names[step], key="x", prefix=f"{step} ").select(names[step + 1])
    data = pickle.loads(pickle.dumps(data))
    assert data[names[-1]].tolist() == list(range(STEPS, STEPS + ROWS))


def test_a_flattened_chain_still_reads_its_store_and_knows_its_histories(tmp_path):
    store = of({"x": np.arange(5000), "user": np.arange(5000) % 3}).save(tmp_path / "store")
    data = store[:20]
    data = data.with_history("x", by="user")
    for _ in range(40):
        data = fl.concat([data[1:], data[:1]])
        assert len(data._skipped) == 1
    assert data["x"].tolist() == list(range(20))
    assert data.skipped == []
    assert str(tmp_path).encode() in pickle.dumps(data.select("x"))
    with pytest.raises(ValueError, match="would leak"):
        data.split([0.5, 0.5], seed=0)


def short_then_long(values=None):
    lengths = np.r_[np.ones(3000, int), np.full(300, 500)]
    values = np.zeros(lengths.sum(), np.int64) if values is None else values(lengths.sum())
    return of({"key": np.arange(3300), "x": fl.Ragged.from_lengths(values, lengths)})


def users():
    return of({"user": np.r_[np.arange(3000), np.full(600, -1)], "x": np.arange(3600)})


GROWING = {
    "split": lambda: short_then_long().split([0.99, 0.01], seed=0)[0],
    "text": lambda: short_then_long(lambda n: ["a"] * n).take(range(3300)),
    "concat": lambda: fl.concat(
        [short_then_long()[i : i + 10] for i in range(0, 3300, 10)]
    ).sort_by("key"),
    "groups": lambda: of(
        {"g": np.r_[:3000, 3000 + np.arange(150_000) // 500], "x": np.arange(153_000)}
    ).group_by("g"),
    "histories": lambda: users().with_history("x", by="user"),
    "wide histories": lambda: (
        users().with_columns(x=np.ones((3600, 3))).with_history("x", by="user")
    ),
    "join": lambda: of({"key": np.arange(3300)}).join(short_then_long(), "key"),
}


@pytest.mark.parametrize("view", GROWING)
def test_reading_a_view_is_bounded_when_its_rows_grow(view, monkeypatch):
    monkeypatch.setattr("feedline.tables.base.STREAMED_BYTES", 30_000)
    table = table_of(GROWING[view]())
    chunks = list(table.stream())
    assert sum(map(chunk_rows, chunks)) == table.rows
    assert max(map(chunk_bytes, chunks)) <= 8 * 30_000 < sum(map(chunk_bytes, chunks)) / 4
