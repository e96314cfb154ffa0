"""Sessions, repeats, splits of whole groups and windows, beside their plain twins."""

import pickle
import tracemalloc

import numpy as np
import pytest
from epochs import in_lockstep, on_ranks
from plain import as_dict
from twins import logs as twin

import feedline as fl
from feedline.features import Pipeline, Vocabulary

of = fl.Dataset.from_arrays


def random_log(seed, count=150):
    rng = np.random.default_rng(seed)
    times = rng.integers(-20, 100, count)
    return of(
        {
            "row": np.arange(count),
            "user": rng.geometric(0.3, count),
            "item": rng.integers(0, 6, count),
            "kind": rng.choice(["view", "cart", ""], count),
            "time": np.sort(times) if seed % 2 else times,
        }
    )


@pytest.mark.parametrize(("scale", "gap"), [(1, 0), (1, 4), (1, 2.5), (0.25, 1.5)])
@pytest.mark.parametrize("seed", [0, 1])
def test_sessions(seed, scale, gap, any_size):
    log = random_log(seed)
    log = log.with_columns(time=log["time"] * scale)
    found = log.with_sessions(by="user", time="time", gap=gap, into="visit")["visit"]
    wanted = twin.sessions(as_dict(log), by="user", time="time", gap=gap)
    assert found.dtype == np.int64
    assert len(set(zip(found, wanted, strict=True))) == len(set(found)) == len(set(wanted))


def test_sessions_of_datetimes_go_whole_to_the_part_of_their_last_row():
    at = np.datetime64("2024-03-01T23:00", "ms") + np.array([0, 31, 59, 61, 100], "m8[m]")
    log = of({"user": [1] * 5, "at": at}).with_sessions(by="user", time="at", gap="30m")
    assert log["session"].tolist() == [0, 1, 1, 1, 2]
    parts = log.split_at("at", ["2024-03-02"], by="session")
    assert [part["session"].tolist() for part in parts] == [[0], [1, 1, 1, 2]]
    assert len(log[:0].with_sessions(by="user", time="at", gap="1s", into="s")["s"]) == 0


def test_a_group_that_moves_to_a_later_part_may_leak():
    log = of({"session": [1, 2, 1], "item": [7, 7, 8], "time": [1, 2, 9]})
    past = log.with_history("item", by="session", time="time")
    assert len(past.split_at("time", [5], by="session")[0]) == 1
    with pytest.raises(ValueError, match='"item_count" of row 1 is made from row 0'):
        log.with_aggregates(by="item", time="time").split_at("time", [5], by="session")


def test_a_share_is_no_boundary():
    for times, shares in [([5, 6], 0.8), (range(99), [0.8, 0.9]), ([8.8e8, 8.9e8], [0.5])]:
        with pytest.raises(ValueError, match=r'not a share.*sort_by\("t"\)'):
            of({"t": times}).split_at("t", shares)
    assert [len(part) for part in of({"t": [0.9, 1]}).split_at("t", 0.8)] == [0, 2]


@pytest.mark.parametrize("adjacent", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
def test_repeats(seed, adjacent, any_size):
    log = random_log(seed)
    for columns, time in [(["item"], "time"), (["item", "kind"], False)]:
        options = {"by": "user", "time": time, "adjacent": adjacent}
        found = log.drop_repeats(columns, **options)
        assert as_dict(found) == twin.drop_repeats(as_dict(log), columns, **options)
        assert len(found) < len(log)


def test_gaps_repeat_each_other_but_unknown_ids_are_refused():
    log = of({"user": [1] * 4, "item": [np.nan, -np.nan, 7, 8]})
    assert len(log.drop_repeats("item", by="user")) == 3
    ids = Pipeline([Vocabulary("item", min_count=2)]).fit(log).transform(log[2:])
    with pytest.raises(ValueError, match="into="):
        ids.drop_repeats("item", by="user")


def sequences(place, folder):
    log = random_log(0).select("user", "item", "kind")
    users = log.group_by("user")
    users = users.with_columns(tags=[[row] * (row % 3) for row in range(len(users))])
    return {
        "groups": lambda: users,
        "fixed": lambda: of(
            {"item": np.arange(21).reshape(3, 7), "kind": np.ones((3, 7, 2)), "x": [[1, 2]] * 3}
        ),
        "view": lambda: users[::-1].filter(np.arange(len(users)) != 3),
        "store": lambda: users.save(folder)[1:],
        "concat": lambda: fl.concat([users[4:], users[:4]]),
        "histories": lambda: log.with_history(["item", "kind"], by="user", prefix="_")[::7],
    }[place]()


@pytest.mark.parametrize(("length", "stride"), [(1, None), (4, None), (5, 4), (6, 1), (900, 2)])
@pytest.mark.parametrize("place", ["groups", "fixed", "view", "store", "concat", "histories"])
def test_windows(place, length, stride, tmp_path):
    data = sequences(place, tmp_path / "store")
    cut = ["_item", "_kind"] if place == "histories" else ["item", "kind"]
    found = data.windows(cut[0], length, stride=stride)
    wanted = twin.windows(as_dict(data), cut, length, stride or length)
    assert as_dict(found) == as_dict(pickle.loads(pickle.dumps(found))) == wanted
    assert as_dict(found[:0]) == as_dict(data[:0].windows(cut[0], length))


def test_each_event_but_a_users_first_is_a_target_once_on_any_ranks():
    log = random_log(1, 900).select("user", "row")
    data = log.group_by("user").windows("row", 11, stride=10)
    before = on_ranks(2, data, 4, shuffle=True, tail="keep")
    passes = [iter(loader) for loader in before]
    batches = [next(batches) for _ in range(3) for batches in passes]
    after = on_ranks(3, pickle.loads(pickle.dumps(data)), 5, shuffle=True, tail="keep")
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    targets = [batch["row"].slice(1).values for batch in batches + in_lockstep(after)]
    firsts = log.drop_repeats("user", by="user")["row"]
    assert sorted(np.concatenate([*targets, firsts])) == list(range(900))


def test_a_window_does_not_gather_the_rest_of_its_row():
    log = of({"user": np.zeros(10**6, np.int8), "item": np.arange(10**6)})
    data = log.group_by("user").windows("item", 10)
    tracemalloc.start()
    assert data[-500:]["item"].values.tolist() == list(range(995_000, 10**6))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_a_split_keeps_the_overlapping_windows_of_a_row_together(tmp_path):
    users = sequences("groups", None)
    overlapping = users.windows("item", 5, stride=2)
    for data in (overlapping, overlapping.save(tmp_path / "store")):
        with pytest.raises(ValueError, match=r'would leak.*by="user"'):
            data.split([0.5, 0.5], seed=0)
        assert all(map(len, data.split([0.5, 0.5], seed=0, by="user")))
    assert all(map(len, users.windows("item", 5).split([0.5, 0.5], seed=0)))
    with pytest.raises(ValueError, match="before that column is made"):
        users.select("item").windows("item", 5, stride=2).split([0.5, 0.5], seed=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.with_sessions(by="user", time="time", gap="30m"), "unit is unknown"),
        (lambda d: d.with_sessions(by="user", time="time", gap=-1), "gap must"),
        (lambda d: d.with_sessions(by="user", time="time", gap=1, into="row"), "another into="),
        (lambda d: d.with_sessions(by="kind", time="time", gap=1), "empty text"),
        (lambda d: d.drop_repeats("item", by="user"), "runs backwards"),
        (lambda d: d.drop_repeats("item", by="user", adjacent="yes"), "adjacent must"),
        (lambda d: d.windows("item", 3), "ragged column.*group_by"),
        (lambda d: d.group_by("user").windows("item", 3, stride=4), "from 1 to 3"),
        (lambda d: d.group_by("user").windows("item", 0), "length must"),
    ],
)
def test_wrong_arguments_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call(random_log(0))
