"""The views of an interaction log, beside their plain twins."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from epochs import in_lockstep, on_ranks
from plain import as_dict, as_lists
from records import chosen, dataset_of, plain_rows
from twins import logs as twin

import feedline as fl

of = fl.Dataset.from_arrays

KEYS = {
    "small": lambda n: n,
    "signed": lambda n: (n - 3).astype(np.int8),
    "scattered": lambda n: (n - 3) * 10**15,
    "unsigned": lambda n: ~n.astype(np.uint64),
    "real": lambda n: np.where(n == 0, np.resize([0.0, -0.0], len(n)), n).astype(np.float32),
    "text": lambda n: np.array([f"é{k}" for k in n]),
}
TIMES = {
    "whole": lambda n: n - 4,
    "beyond reals": lambda n: n + 2**62,
    "unsigned": lambda n: n.astype(np.uint64) + np.uint64(2**63 - 4),
    "real": lambda n: np.where(n == 4, np.resize([0.0, -0.0], len(n)), (n - 4) / 3),
    "datetime": lambda n: (n - 4).astype("M8[us]"),
}


def random_log(seed, keys="small", times="whole", count=60):
    """Columns of every kind, in several chunks. Odd seeds give a log in order of time."""
    rng = np.random.default_rng(seed)
    when = rng.integers(0, 9, count)
    data = dataset_of(plain_rows(count, seed)).with_columns(
        user=KEYS[keys](rng.geometric(0.25, count) - 1),
        item=KEYS[keys](rng.integers(0, 14, count)),
        time=TIMES[times](np.sort(when) if seed % 2 else when),
    )
    return as_dict(data), data


def catalogue(keys="small", count=14):
    items = dataset_of(plain_rows(count, 9)).select("row", "grid", "ids", "values", "name", "tags")
    return items.with_columns(item=KEYS[keys](np.arange(count)[::-1]))


FILLING = {"row": -1, "grid": [[-1] * 3] * 2, "ids": [], "values": [], "name": "", "tags": []}


@pytest.mark.parametrize(
    "columns", [["time"], ["name"], ["user", "time"], ["flag", "name", "item"]]
)
def test_sort_by(columns):
    rows, data = random_log(0)
    assert as_dict(data.sort_by(*columns)) == twin.sort_by(rows, *columns)
    assert as_dict(data.sort_by(columns)) == twin.sort_by(rows, *columns)


@pytest.mark.parametrize("keys", KEYS)
def test_k_core(keys):
    for seed, least in enumerate([{"user": 4}, {"user": 3, "item": 4}, {"item": 5, "user": 2}]):
        rows, data = random_log(seed, keys)
        assert 0 < len(data.k_core(least)) < len(data)
        assert as_dict(data.k_core(least)) == twin.k_core(rows, least)
    assert len(data.k_core({"user": 10**30})) == 0


def test_k_core_follows_a_long_chain_of_losses():
    """A path hangs off a cycle, and each of its rows goes only once the one before has."""
    path = np.random.default_rng(0).permutation(200_000)
    data = of(
        {"user": np.r_[path // 2 + 1, 0, 0, 1, 1], "item": np.r_[(path + 1) // 2, 0, -1, 0, -1]}
    )
    core = data.k_core({"user": 2, "item": 2})
    assert sorted(zip(core["user"].tolist(), core["item"].tolist(), strict=True)) == [
        (0, -1), (0, 0), (1, -1), (1, 0), (1, 0),
    ]  # fmt: skip


@pytest.mark.parametrize(("keys", "times"), [*zip(KEYS, [*TIMES, "whole"], strict=True)])
@pytest.mark.parametrize("seed", [0, 1])
def test_histories_and_last_rows(keys, times, seed, any_size):
    rows, data = random_log(seed, keys, times)
    for options in [
        {"time": False},
        {"time": "time"},
        {"time": "time", "length": 2, "where": "flag", "prefix": "past "},
        {"time": False, "length": 1, "where": np.arange(60) % 3 > 0},
    ]:
        for columns in ("item", list(rows)):
            found = data.with_history(columns, by="user", **options)
            assert as_dict(found) == twin.with_history(rows, columns, by="user", **options)
    for counts, time in [([1], False), ([1, 1], "time"), ([2, 0, 3], "time"), ([], False)]:
        parts = data.split_last(counts, by="user", time=time)
        assert [*map(as_dict, parts)] == twin.split_last(rows, counts, by="user", time=time)


@pytest.mark.parametrize("seed", range(12))
def test_no_history_holds_a_simultaneous_or_later_event(seed):
    rng = np.random.default_rng(seed)
    count, kind = int(rng.integers(500, 3000)), list(TIMES)[seed % len(TIMES)]
    ticks = rng.integers(0, rng.choice([2, 30, 1000]), count)
    users, times = rng.integers(0, rng.choice([1, 5, 80]), count), TIMES[kind](ticks)
    log = of({"row": np.arange(count), "user": users, "time": times})
    log = [log, log.sort_by("time"), log.sort_by("user", "time")[::-1]][seed % 3]
    where = rng.random(count) < 0.7 if seed % 2 else None
    log = log.with_history("row", by="user", time="time", length=seed * 5 or None, where=where)
    seen = 0
    for part in log.split_last([2], by="user", time="time"):
        for batch in fl.Loader(part, 500, shuffle=True):
            past = batch["history_row"]
            own = batch["row"].repeat(past.lengths)
            assert (ticks[past.values] < ticks[own]).all()
            assert (users[past.values] == users[own]).all()
            seen += len(own)
    assert seen > 0


@pytest.mark.parametrize("length", [1, 50, None])
def test_histories_take_32_bytes_a_row_whatever_their_length(length):
    numbers = np.arange(200_000)
    log = of({"user": numbers % 7, **dict.fromkeys("abcde", numbers), "f": numbers.astype("i4")})
    tracemalloc.start()
    log = log.with_history(list("abcdef"), by="user", time="a", length=length)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept / len(log) < 32.2
    assert log[-1:]["history_e"].values[-1] == 199_992


def test_a_masked_entry_is_not_true():
    log = of({"user": [1, 1, 1], "item": [7, 8, 9]})
    mask = np.ma.array([True, True, True], mask=[True, False, False])
    assert log.filter(mask)["item"].tolist() == [8, 9]
    histories = as_dict(log.with_history("item", by="user", where=mask))["history_item"]
    assert histories == [[], [], [8]]


@pytest.mark.parametrize("times", TIMES)
def test_split_at(times):
    rows, data = random_log(0, times=times)
    for ticks in ([], [4], [0, 2, 2, 7, 20]):
        boundaries = TIMES[times](np.array(ticks, np.int64))
        wanted = twin.split_at(rows, "time", boundaries.tolist())
        assert [*map(as_dict, data.split_at("time", boundaries))] == wanted
        assert [*map(as_dict, data.split_at("time", boundaries.tolist()))] == wanted


NOON = datetime.datetime(2024, 3, 1, 13, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))
DAYS = np.array(["2024-02-29", "2024-03-01", "2024-03-01T12"], "M8[ns]")


@pytest.mark.parametrize(
    ("values", "boundaries", "sizes"),
    [
        (np.float32([0.6, 0.7, 0.8]), [0.7], [1, 2]),
        (np.float32([2**24, 2**24 + 2]), [2**24 + 1], [1, 1]),
        (np.uint8([0, 1, 2]), [-np.inf, -1, 0.5, 2**70], [0, 0, 1, 2, 0]),
        (np.float32([2**24, 2**24 + 2]), [2**24 + 0.5], [1, 1]),
        ([2.0**53, 2.0**53 + 2], [2**53 + 1], [1, 1]),
        ([-np.inf, 0, np.inf], [-np.inf, -(10**400), 10**400, np.inf], [0, 1, 1, 0, 1]),
        ([1, 2, 3], 2, [1, 2]),
        ([1, 2, 3], np.array(2), [1, 2]),
        ([1, 2, 3], pa.array([2, 3]), [1, 1, 1]),
        (DAYS, ["20240301", "2024-03-01T13:00+01:00", "2024-03-02T00:00Z"], [1, 1, 1, 0]),
        (DAYS, "2024-03", [1, 2]),
        (DAYS, [datetime.date(2024, 3, 1), NOON, "9999"], [1, 1, 1, 0]),
        (DAYS.astype("M8[s]"), ["2024-03-01T00:00:00.5"], [2, 1]),
        (DAYS, ["2024-03-01T00:00:00.000000001Z"], [2, 1]),
        (DAYS, ["2024-03-01 01:00:00.000000001+01:00"], [2, 1]),
        (DAYS, ["2024-03-01T00:00:00.0000000001", "9999-12-31T23:59:59.999999999"], [2, 1, 0]),
    ],
)
def test_boundaries_as_people_write_them(values, boundaries, sizes):
    assert [len(part) for part in of({"t": values}).split_at("t", boundaries)] == sizes


@pytest.mark.parametrize("text", ["1709251200", "1709251200000", "202403", "3/1/2024", "now"])
def test_text_that_is_no_date_is_no_far_year(text):
    with pytest.raises(ValueError, match='a time such as "2024-03-01"'):
        of({"t": DAYS}).split_at("t", [text])


def test_a_time_that_falls_only_between_chunks_is_followed():
    log = fl.concat([of({"user": [1, 1], "time": times}) for times in ([3, 4], [1, 2])])
    assert log.split_last([1], by="user", time="time")[1]["time"].tolist() == [4]


def test_concat_asks_for_a_list():
    with pytest.raises(TypeError, match="list of datasets"):
        fl.concat(of({"t": [1]}))


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize(
    ("missing", "count"), [("raise", 14), ("drop", 9), ("fill", 9), ("fill", 0)]
)
def test_join(keys, missing, count):
    log = random_log(0, keys)[1].select("user", "item").with_history("item", by="user", length=3)
    items = catalogue(keys)[:count]
    pairs = np.stack([np.asarray(log["item"])] * 2, axis=1)
    cases = [(log, "item"), (log, "history_item"), (log.group_by("user"), "history_item")]
    for data, on in [*cases, (log.with_columns(pair=pairs), "pair")][
        : 1 if missing == "drop" else 4
    ]:
        options = {"key": "item", "prefix": "its ", "missing": missing}
        found = data.join(items, on, **options)
        wanted = twin.join(as_dict(data), as_dict(items), on, **options, filling=FILLING)
        assert as_dict(found) == wanted
        assert of({name: found[name] for name in found.schema}).schema == found.schema


def test_join_matches_values_across_types_and_never_missing_ones():
    def joined(on, key):
        other = of({"k": key, "x": np.arange(len(key))})
        return of({"k": on}).join(other, "k", missing="fill")["x"].tolist()

    assert joined([-1, 5, 0], np.uint64([2**64 - 1, 5])) == [-1, 1, -1]
    assert joined(np.uint64([2**64 - 1, 5]), [-1, 5]) == [-1, 1]
    assert joined([np.nan, 5.0, -0.0], np.int16([0, 5])) == [-1, 1, 0]
    assert joined([2**53 + 1, 2**53, 0], [np.nan, 2.0**53, np.nan]) == [-1, 1, -1]
    assert joined(["", "a", "A"], ["", "", "a"]) == [-1, 2, -1]
    other = of({"k": [1], "real": np.float32([2]), "day": DAYS[:1]})
    filled = of({"k": [1, 2]}).join(other, "k", missing="fill")
    assert np.isnan(filled["real"]).tolist() == np.isnat(filled["day"]).tolist() == [False, True]


def test_only_keys_that_are_in_a_history_must_be_present():
    log = of({"user": [1, 1, 1], "item": [7, 8, 9]}).with_history("item", by="user")
    items = of({"history_item": [7, 8], "brand": [70, 80]})
    assert as_lists(log.join(items, "history_item")["brand"]) == [[], [70], [70, 80]]
    assert as_lists(log[:2].join(items[:1], "history_item")["brand"]) == [[], [70]]
    with pytest.raises(ValueError, match='row 2 of "history_item" has 8'):
        log.join(items[:1], "history_item")


def random_view(rng, rows, data, items, prefix):
    count = len(data)
    match rng.integers(9):
        case 0:
            return twin.sort_by(rows, "time", "item"), data.sort_by("time", "item")
        case 1:
            return twin.k_core(rows, {"user": 2, "item": 2}), data.k_core({"user": 2, "item": 2})
        case 2:
            return twin.split_at(rows, "time", [-3])[1], data.split_at("time", [-3])[1]
        case 3:
            part = rng.integers(2)
            parts = data.split_last([3], by="user", time="time")
            return twin.split_last(rows, [3], by="user", time="time")[part], parts[part]
        case 4:
            options = {"by": "user", "time": "time", "length": 2, "prefix": prefix}
            columns = ["item", str(rng.choice(list(rows)))]
            return twin.with_history(rows, columns, **options), data.with_history(
                columns, **options
            )
        case 5:
            on = str(rng.choice([name for name in rows if name.endswith("item")]))
            options = {"key": "item", "prefix": prefix}
            return twin.join(rows, as_dict(items), on, **options), data.join(items, on, **options)
        case 6:
            return chosen(rows, [*range(count), *range(count)[::3]]), fl.concat([data, data[::3]])
        case 7:
            mask = rng.random(count) < 0.8
            return chosen(rows, np.flatnonzero(mask)), data.filter(mask)
    turned = {name: data[name] for name in data.schema if name[0].isdigit()}  # Arrays are plain.
    return rows | {"time": [-t for t in rows["time"]]}, data.with_columns(
        turned, time=-data["time"]
    )


@pytest.mark.parametrize("place", ["memory", "store", "flattened"])
def test_views_compose_in_any_order_and_pickle(place, tmp_path, monkeypatch):
    start, whole = random_log(0, count=40)
    whole, items = whole.select("user", "item", "time", "tags"), catalogue().select("item", "name")
    if place == "store":
        monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 1000)
        whole, items = whole.save(tmp_path / "log"), items.save(tmp_path / "items")
    if place == "flattened":
        monkeypatch.setattr("feedline.tables.flattening.flattened.__defaults__", (2,))
    for seed in range(25):
        rng, rows, data = np.random.default_rng(seed), {n: start[n] for n in whole.schema}, whole
        for step in range(6):
            rows, data = random_view(rng, rows, data, items, f"{step} ")
        assert as_dict(data) == data.to_arrow().to_pydict() == rows
        assert as_dict(pickle.loads(pickle.dumps(data))) == rows
        if seed % 8 == 0:
            assert as_dict(data.save(tmp_path / str(seed))) == rows


def test_views_of_no_rows():
    log = random_log(0)[1][:0].select("user", "item", "time").sort_by("time").k_core({"user": 2})
    log = log.with_history("item", by="user", time="time", where=[])
    log = log.join(catalogue().select("item", "ids"), "history_item", key="item")
    parts = [*log.split_last([1], by="user"), *log.split_at("time", [0])]
    assert [as_dict(part.batch()) for part in parts] == [{name: [] for name in log.schema}] * 4


def test_a_resume_on_other_ranks_gives_the_remaining_rows_whole():
    log = random_log(0)[1].select("row", "user", "item", "time").k_core({"user": 3})
    log = log.with_history("item", by="user", time="time", length=4)
    log = log.join(catalogue().select("item", "ids"), "history_item", key="item", prefix="history_")
    train = log.split_last([1], by="user", time="time")[0]
    before = on_ranks(2, train, 4, shuffle=True, tail="keep")
    passes = [iter(loader) for loader in before]
    batches = [next(batches) for _ in range(3) for batches in passes]
    after = on_ranks(3, pickle.loads(pickle.dumps(train)), 2, shuffle=True, tail="keep", prefetch=2)
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    batches = [as_dict(batch) for batch in batches + in_lockstep(after)]
    found = {name: [row for batch in batches for row in batch[name]] for name in train.schema}
    assert twin.sort_by(found, "row") == as_dict(train)


FLAWED = {
    "user": [1, 1, 2],
    "gap": [1, np.nan, 2],
    "half": [1, 2.5, 3],
    "word": ["a", "b", ""],
    "day": np.array(["2024-01-01", "NaT", "2024-01-02"], "M8[s]"),
    "lists": [[1], [], [1, 9]],
}
OTHER = of({"user": [1], "flag": [True]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.sort_by(), "at least one column"),
        (lambda d: d.sort_by("lists"), "one value a row"),
        (lambda d: d.k_core(5), "such as"),
        (lambda d: d.k_core({"usr": 5}), 'no column "usr"'),
        (lambda d: d.k_core({"user": 1.5}), 'count for "user"'),
        (lambda d: d.k_core({"gap": 1}), 'row 1 of "gap" is NaN'),
        (lambda d: d.k_core({"day": 1}), 'row 1 of "day" is NaT'),
        (lambda d: d.group_by(["user", "gap"]), 'row 1 of "gap" is NaN'),
        (lambda d: d.split([1], by="word"), 'row 2 of "word" is empty text'),
        (lambda d: d.split_last(1, by="user"), r"such as \[1\]"),
        (lambda d: d.split_last([0.1], by="user"), "whole number"),
        (lambda d: d.split_last([1], by="word"), 'row 2 of "word" is empty text'),
        (lambda d: d.split_last([1], by=[np.arange(3)]), "one column.*with_columns"),
        (lambda d: d.split_last([1], by="user", time="day"), 'row 1 of "day" is NaT'),
        (lambda d: d.split_at("gap", [1]), 'row 1 of "gap" is NaN'),
        (lambda d: d.split_at("word", ["a"]), "is text"),
        (lambda d: d.split_at("user", [2, 1]), "rising"),
        (lambda d: d.split_at("user", ["2024-01-01"]), "must be a number"),
        (lambda d: d.split_at("user", [np.nan]), "must be a number"),
        (lambda d: d.split_at("day", [1700000000]), "must be a time"),
        (lambda d: d.with_history("user", by="gap"), "is NaN"),
        (lambda d: d.with_history("user", by="user", time="word"), "times="),
        (lambda d: d.with_history("user", by="user", length=0), "length must"),
        (lambda d: d.with_history("user", by="user", where="user"), "3 booleans"),
        (lambda d: d.with_history("user", by="user", where=[True]), "3 booleans"),
        (lambda d: d.with_history("user", by="user", prefix=""), "another prefix="),
        (lambda d: d.join(d, "user"), 'would add "gap"'),
        (lambda d: d.join(d, "user", prefix="_"), 'has 1 in "user" more than once'),
        (lambda d: d.join(OTHER, "user"), 'row 2 of "user" has 2.*missing="drop"'),
        (lambda d: d.join(OTHER, "gap", key="user"), 'row 1 of "gap" has nan'),
        (lambda d: d.join(OTHER, "lists", key="user"), 'row 2 of "lists" has 9'),
        (lambda d: d.join(OTHER, "lists"), "key="),
        (lambda d: d.join(OTHER, "lists", key="user", missing="drop"), "one key a row"),
        (lambda d: d.join(OTHER, "word", key="user"), "cannot be compared"),
        (lambda d: d.join(OTHER, "user", missing="fill"), 'no value for "flag"'),
        (lambda d: d.join(OTHER.select("user"), "half", key="user", missing="fill"), "2.5"),
        (lambda d: d.join(OTHER, "user", missing="left"), "one of"),
        (lambda d: d.join({"user": [1]}, "user"), "expected a Dataset"),
    ],
)
def test_wrong_arguments_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call(of(FLAWED))
