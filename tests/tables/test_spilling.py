"""On a sorted store, calls keep their arrays in the cache, and give the same rows."""

import errno
import os
import pickle
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.features import Pipeline, Vocabulary
from feedline.runtime.scratch import saved_arrays
from feedline.tables import paged

of = fl.Dataset.from_arrays
BY = {"by": "user", "time": "time"}


def sorted_store(log, folder, *names):
    return fl.convert(log, folder / "sorted", sort_by=names)


@pytest.fixture
def small_rows_spill(monkeypatch, tmp_path):
    monkeypatch.setattr("feedline.tables.spilling.LEAST_SPILLED_ROWS", 1)
    monkeypatch.setattr("feedline.runtime.scratch.LEAST_MAPPED_BYTES", 1)
    # So that groups lie across runs of the sort, and across shards.
    monkeypatch.setattr("feedline.store.sorting.MOST_RUN_ROWS", 128)
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 4000)
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def random_log(seed, text=False, count=400):
    rng = np.random.default_rng(seed)
    users = rng.geometric(0.12, count)
    return of(
        {
            "user": [f"u{user}" for user in users] if text else users,
            "item": rng.geometric(0.1, count),
            "time": rng.integers(0, 40, count),
            "value": np.where(rng.random(count) < 0.1, np.nan, rng.integers(1, 6, count)),
            "click": rng.random(count) < 0.5,
        }
    )


def drawn(log, **options):
    unseen = fl.negatives(log, "item", 3, unseen_by="user", **options)
    (batch,) = fl.Loader(
        log, 999, transform=pickle.loads(pickle.dumps(unseen)), outputs={"x": "negatives"}
    )
    return [of(batch)]


FIGURES = {"value": ["mean", "min", "max"], "click": "sum"}
CALLS = {
    "k_core": lambda log: [log.k_core({"user": 5, "item": 4})],
    "history": lambda log: [log.with_history(["item", "user"], length=3, **BY)],
    "delayed": lambda log: [log.with_history("item", delay=2, **BY)],
    "untimed": lambda log: [log.with_history("item", by="user")],
    "where": lambda log: [log.with_history(["item", "user"], where="click", **BY)],
    "by item": lambda log: [log.with_history("value", by="item", time="time")],
    "events": lambda log: [log[::3].with_history("item", events=log, **BY)],
    "two days": lambda log: [log.with_history("item", events=fl.concat([log, log[:9]]), **BY)],
    "aggregates": lambda log: [log.with_aggregates(FIGURES, windows=[5, None], **BY)],
    "asking": lambda log: [log[::2].with_aggregates(FIGURES, where=log["click"], events=log, **BY)],
    "as of": lambda log: [log.join(log[::5], "user", as_of="time", prefix="_", missing="drop")],
    "sessions": lambda log: [log.with_sessions(gap=3, **BY)],
    "repeats": lambda log: [log.drop_repeats("item", **BY)],
    "split_last": lambda log: log.with_history("item", **BY).split_last([2, 1], by="user"),
    "split_at": lambda log: log.split_at("time", [20, 35]) + log.split_at("time", 38, by="user"),
    "split": lambda log: log.with_history("item", **BY).split([0.7, 0.3], seed=0, by="user"),
    "groups": lambda log: [
        log.group_by("user", sort_by="time").windows("item", 4),
        log.group_by("item"),
    ],
    "sort_by": lambda log: [log.sort_by("value", "item")],
    "negatives": lambda log: drawn(log) + drawn(log, power=0.75),
}
VIEWS = [
    lambda log: log,
    lambda log: log.filter(log["item"] % 5 > 0),
    lambda log: log.filter(log["item"] % 5 != 1),
    lambda log: log.split_last([1], **BY)[0][7:],
    lambda log: log.k_core({"user": 3, "item": 3}).split([0.8, 0.2], seed=1, by="user")[0],
]


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("call", CALLS)
def test_a_sorted_store_gives_the_rows_that_memory_gives(call, text, small_rows_spill, tmp_path):
    log = random_log(list(CALLS).index(call), text)
    store, memory = sorted_store(log, tmp_path, "user", "time"), log.sort_by("user", "time")
    encode = Pipeline([Vocabulary("item")]).fit(log).transform
    pairs = [(view(memory), view(store)) for view in VIEWS]
    for plain, stored in [*pairs, (encode(memory), encode(store, dest=tmp_path / "ids"))]:
        assert stored._table.from_sorted_store and not plain._table.from_sorted_store
        wanted = repr([as_dict(part) for part in CALLS[call](plain)])
        for _ in ("made", "mapped"):
            found = CALLS[call](stored)
            assert repr([as_dict(pickle.loads(pickle.dumps(part))) for part in found]) == wanted
    assert any(small_rows_spill.glob("*/*.npy"))


def test_figures_by_item_come_from_a_second_store(small_rows_spill, tmp_path):
    log, by_item = random_log(0), {"by": "item", "time": "time", "windows": [5, None]}
    store = sorted_store(log, tmp_path, "user", "time")
    events = fl.convert(store, tmp_path / "by_item", sort_by=["item", "time"])
    wanted = log.sort_by("user", "time").with_aggregates(FIGURES, **by_item)
    found = store.with_aggregates(FIGURES, events=events, **by_item)
    assert repr(as_dict(found)) == repr(as_dict(wanted))


def test_a_further_start_maps_what_the_first_made(small_rows_spill, tmp_path, monkeypatch):
    sorted_store(random_log(0), tmp_path, "user", "time")

    def start():
        log = fl.read(tmp_path / "sorted").k_core({"user": 5, "item": 5})
        log = log.with_history("item", length=5, **BY).with_aggregates(FIGURES, **BY)
        train = log.split_last([1, 1], by="user")[0]
        return train, fl.negatives(train, "item", 2, unseen_by="user")

    first = start()
    monkeypatch.setattr("feedline.tables.keys.GroupNumbers.add", None)
    train, _ = again = start()
    assert repr(as_dict(train)) == repr(as_dict(first[0]))
    assert train["user_count"].tobytes() not in pickle.dumps(again)
    assert len(pickle.dumps(again[1])) < 1000


def test_of_ranks_that_start_together_one_builds(tmp_path):
    together, made = threading.Barrier(3), []

    def make():
        made.append(time.sleep(0.1))  # so that the others find the lock taken
        return {"rows": np.arange(5)}

    def rank(_):
        together.wait()
        return saved_arrays(tmp_path / "entry", make)["rows"].tolist()

    with ThreadPoolExecutor(3) as ranks:
        assert list(ranks.map(rank, range(3))) == [[0, 1, 2, 3, 4]] * 3
    assert len(made) == 1


def test_an_entry_that_is_damaged_or_unfinished_is_made_again(small_rows_spill, tmp_path):
    store = sorted_store(random_log(0), tmp_path, "user", "time")
    wanted = repr(as_dict(store.with_aggregates(FIGURES, **BY)))
    for damage in (
        lambda path: os.truncate(path, 200),
        lambda path: os.truncate(path, 0),
        os.remove,
    ):
        damage(next(small_rows_spill.glob("with_aggregates-*/1.npy")))
        assert repr(as_dict(store.with_aggregates(FIGURES, **BY))) == wanted


def test_a_full_disk_leaves_nothing_in_the_cache(small_rows_spill, tmp_path, monkeypatch):
    def save(out, array):
        if array.dtype == np.float32:
            raise OSError(errno.ENOSPC, "No space left on device")

    store = sorted_store(random_log(0), tmp_path, "user", "time")
    monkeypatch.setattr(np, "save", save)
    with pytest.raises(OSError, match=r"No space.*cache"):
        store.with_aggregates(FIGURES, **BY)
    assert not list(small_rows_spill.glob("with_aggregates-*"))


def test_blocks_of_cached_columns_are_read_ahead(small_rows_spill, tmp_path, monkeypatch):
    log = sorted_store(random_log(0, count=5000), tmp_path, "user", "time")
    counts, asked = log.with_aggregates(**BY).select("user_count"), []
    monkeypatch.setattr(paged, "read_ahead", lambda _, *rows: asked.append(rows))
    loader = fl.Loader(counts, 500, order=fl.by_block(block_rows=1000, window_blocks=2))
    assert sum(batch["user_count"].sum() for batch in loader) == counts["user_count"].sum() > 0
    assert {(first, first + 1000) for first in range(0, 5000, 1000)} == set(asked)


def test_a_leak_is_still_refused(small_rows_spill, tmp_path):
    log = sorted_store(random_log(0), tmp_path, "user", "time").with_history("item", **BY)
    for _ in ("made", "mapped"):
        with pytest.raises(ValueError, match="would leak"):
            log.split_at("item", [5])


def peak_bytes(call):
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return kept, peak


@pytest.fixture(scope="module")
def large_log():
    rng, rows = np.random.default_rng(0), 3_000_000
    columns = {"user": rng.integers(0, 5000, rows), "item": rng.integers(0, 20_000, rows)}
    return of(columns | {"time": rng.integers(0, 10**18, rows), "value": rng.random(rows)})


@pytest.mark.memory
def test_a_sorted_store_needs_a_few_bits_a_row(large_log, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("feedline.tables.pieces.thread_count", lambda _: 1)
    store = sorted_store(large_log, tmp_path, "user", "time")

    def start():
        log = store.k_core({"user": 580}).with_history("item", length=50, **BY)
        train = log.with_aggregates({"value": "mean"}, **BY).split_last([1, 1], **BY)[0]
        return train, train.group_by("user"), fl.negatives(train, "item", 2, unseen_by="user")

    kept, peak = peak_bytes(start)
    assert kept < len(store) and peak < 3 * len(store)
    clicks = store["value"] < 0.5
    _, peak = peak_bytes(lambda: store.with_history("item", by="user", where=clicks))
    assert peak < 3 * len(store)


@pytest.mark.memory
@pytest.mark.parametrize(
    "call",
    [
        lambda log: log.sort_by("user", "time"),
        lambda log: log.group_by("user"),
        lambda log: fl.negatives(log, "item", 1, unseen_by="user"),
    ],
)
def test_calls_in_memory_peak_at_twice_what_they_keep(large_log, call, monkeypatch):
    monkeypatch.setattr("feedline.tables.pieces.thread_count", lambda _: 1)
    kept, peak = peak_bytes(lambda: call(large_log))
    assert peak < 2 * kept


@pytest.mark.parametrize("seed", range(6))
def test_keys_of_any_width_sort_as_numpy_sorts_them(seed, any_size):
    rng = np.random.default_rng(seed)
    pools = [
        np.array([-(2**63), 2**63 - 1, -1, 0, 5]),
        np.uint64([0, 2**64 - 1, 2**63, 8]),
        np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-300, 0.1]),
        np.float32([3, 1024, -8]),
        np.array(["NaT", "1960-01-01", "2024-01-01"], "M8[ns]"),
        np.array(["", "b", "ab", "é", "a"]),
        np.array([True, False]),
        np.int8([7]),
    ]
    keys = [rng.choice(pools[number], 300) for number in rng.permutation(len(pools))[: seed + 1]]
    data = of({"row": range(300)} | {str(number): key for number, key in enumerate(keys)})
    assert data.sort_by(list(data.schema)[1:])["row"].tolist() == np.lexsort(keys[::-1]).tolist()


@pytest.mark.parametrize("rows", [24, 25, 5000, 600_000])
def test_skewed_keys_sort_as_numpy_sorts_them(rows):
    rng = np.random.default_rng(rows)
    keys = rng.integers(2**63, size=rows) >> rng.choice(
        [0, 30, 50, 63], rows, p=[0.1, 0.1, 0.1, 0.7]
    )
    found = of({"key": keys, "row": np.arange(rows)}).sort_by("key")["row"]
    assert np.array_equal(found, keys.argsort(kind="stable"))
