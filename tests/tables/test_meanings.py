"""What columns remember of their ids, their zones, and the appends that brought their rows."""

import datetime
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Log1p, Pipeline, Vocabulary

of = fl.Dataset.from_arrays
LOG = of({"user": [1, 1, 2, 2, 3], "item": [7, 7, 8, 8, 9], "time": range(5)})


def encoded(*steps, log=LOG):
    return Pipeline(list(steps)).fit(log).transform(log)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: data.with_history("item", by="user", time="time"),
        lambda data: data.split_last([1], by="user"),
        lambda data: data.split([0.5, 0.5], by="user"),
        lambda data: data.group_by("user"),
        lambda data: data.k_core({"user": 1}),
        lambda data: fl.negatives(data, "item", 1, unseen_by="user"),
    ],
)
def test_unknown_users_are_no_group(call, tmp_path):
    ids = encoded(Vocabulary("user", min_count=2))
    for data in (ids, ids[::-1][::-1], ids.save(tmp_path / "s"), pickle.loads(pickle.dumps(ids))):
        with pytest.raises(ValueError, match=r'row 4 of "user" is 2.*unknown.*into="user_id"'):
            call(data)
    call(ids[:4])
    call(ids.with_columns(user=ids["user"]))  # An array is plain again.
    call(encoded(Vocabulary("user", min_count=2, into="user_id")))


def test_an_unknown_id_matches_nothing_in_a_join():
    pipeline = Pipeline([Vocabulary("item", min_count=2)]).fit(LOG)
    items = pipeline.transform(of({"item": [7, 8, 9, 10], "brand": [70, 80, 90, 100]}))
    log = pipeline.transform(LOG)
    assert log.join(items, "item", missing="fill")["brand"].tolist() == [70, 70, 80, 80, -1]
    by_id = of({"item": range(5), "brand": range(5)})
    assert log.join(by_id, "item", missing="drop")["brand"].tolist() == [3, 3, 4, 4]
    past = log.with_history("item", by="user", time="time", prefix="past_")
    assert past.schema["past_item"].meaning.ids == log.schema["item"].meaning.ids


def test_negatives_never_draw_a_reserved_id():
    log = encoded(Vocabulary("item", min_count=2))
    (batch,) = fl.Loader(log, 5, transform=fl.negatives(log, "item", 50))
    assert [sorted(set(row)) for row in batch["negatives"].tolist()] == [[4]] * 2 + [[3]] * 2 + [
        [3, 4]
    ]


@pytest.mark.parametrize("users", [[1.0, np.nan], ["a", ""]])
def test_a_row_without_a_user_has_seen_nothing(users):
    log = of({"user": [users[0]] * 2, "item": [7, 8]})
    rows = of({"user": users[1:], "item": [9]})
    unseen = fl.negatives(log, "item", 50, unseen_by="user")
    (batch,) = fl.Loader(rows, 1, transform=unseen, outputs={"negatives": "negatives"})
    assert set(batch["negatives"][0]) == {7, 8}


def test_ids_of_two_fits_are_neither_stacked_nor_joined():
    first, second = (encoded(Vocabulary("item"), log=log) for log in (LOG, LOG[2:]))
    with pytest.raises(ValueError, match="two fits"):
        fl.concat([first, second])
    with pytest.raises(ValueError, match="two fits"):
        first.join(second[1:].select("item", "time"), "item", prefix="its ")
    assert len(fl.concat([first, first[:2]])) == 7


def hours(zone, *clock, unit="s"):
    """Hours of the 27th of October 2024 in UTC. Berlin's clocks went back at 1."""
    start = np.datetime64("2024-10-27", unit)
    return of({"t": pa.array(start + np.array(clock, "m8[h]")).cast(pa.timestamp(unit, zone))})


@pytest.mark.parametrize(
    ("zone", "boundary", "before"),
    [
        ("Europe/Berlin", "2024-10-27", 1),
        ("Europe/Berlin", datetime.date(2024, 10, 27), 1),
        ("Europe/Berlin", datetime.datetime(2024, 10, 27, 3), 5),
        ("Europe/Berlin", "2024-10-27T00:00Z", 3),
        ("Europe/Berlin", np.datetime64("2024-10-27"), 3),
        ("-01:00", "2024-10-27 00:00:00.5", 5),
        ("UTC", "2024-10-27", 3),
        (None, "2024-10-27", 3),
    ],
)
def test_a_boundary_without_an_offset_is_in_the_columns_zone(zone, boundary, before):
    assert len(hours(zone, *range(-3, 4)).split_at("t", [boundary])[0]) == before


def test_boundaries_in_doubt_are_refused():
    with pytest.raises(ValueError, match=r"happens twice.*2024-10-27T02:30:00\+02:00"):
        hours("Europe/Berlin", 0).split_at("t", ["2024-10-27 02:30"])
    with pytest.raises(ValueError, match="without an offset"):
        hours(None, 0).split_at("t", ["2024-10-27T00:00Z"])


def test_zones_travel_and_units_mix(tmp_path):
    plain = of({"t": np.array(["2024-10-27T02"], "M8[ms]")})
    data = fl.concat([hours("Asia/Tokyo", 0), hours("UTC", 1, unit="ns"), plain])
    wanted = hours("Asia/Tokyo", 0, 1, 2, unit="ns").to_arrow()
    for same in (
        data,
        data.save(tmp_path / "store"),
        pickle.loads(pickle.dumps(data.sort_by("t"))),
        fl.Dataset.from_arrow(wanted),
        of({"t": pl.from_arrow(wanted)["t"]}),
    ):
        assert same.to_arrow().equals(wanted)
    with pytest.raises(ValueError, match="without a zone"):
        fl.concat([data, hours(None, 0)])
    with pytest.raises(ValueError, match=r"9999-12-31.*cannot hold"):
        fl.concat([data, of({"t": np.array(["NaT", "9999-12-31"], "M8[s]")})])


def test_a_time_too_far_for_the_keys_unit_matches_nothing():
    other = hours("UTC", 1, unit="ns").with_columns(x=[10])
    far = of({"t": np.array(["9999-12-31", "2024-10-27T01"], "M8[s]")})
    assert far.join(other, "t", missing="fill")["x"].tolist() == [-1, 10]


def test_times_are_keys_in_any_unit():
    other = hours("UTC", 2, 1).with_columns(x=[20, 10])
    late = of({"t": np.array(["2024-10-27T01:00:00.001"], "M8[ms]")})
    rows = fl.concat([hours("UTC", 1, 2, 3, unit="ms"), late])
    assert rows.join(other, "t", missing="fill")["x"].tolist() == [10, 20, -1, -1]
    with pytest.raises(ValueError, match="without a zone"):
        hours(None, 1).join(other, "t")
    advised = hours(None, 1).with_columns(t=hours(None, 1)["t"])
    assert advised.join(other, "t")["x"].tolist() == [10]


VIEWS = {
    "store": lambda data: data,
    "views": lambda data: data.filter(data["row"] % 7 > 0)[5:].sort_by("row").select("row", "user"),
    "histories": lambda data: data.with_history("row", by="row").with_columns(x=data["row"]),
    "part": lambda data: data.split([0.9, 0.1], seed=5)[0],
    "groups": lambda data: data.group_by(["row", "user"]),
    "sorted": lambda data: data.sort_by("user"),
    "reversed": lambda data: data.with_columns(x=data["row"])[::-1].with_history("x", by="row"),
    "sorted groups": lambda data: data.sort_by("user").group_by(["row", "user"]),
    "encoded": lambda data: Pipeline([Log1p("row", into="x")]).fit(data).transform(data[::-1]),
}


@pytest.mark.parametrize("by", [None, "user"])
@pytest.mark.parametrize("view", VIEWS)
def test_an_append_moves_no_row_to_another_part(view, by, tmp_path):
    rng, parts_before, start = np.random.default_rng(0), [set()] * 3, 0
    for count in [5000, 1, 700, *[3] * 30, 4500]:
        rows = np.arange(start, start := start + count)
        day = of({"row": rows, "user": rng.integers(0, start // 4, count)})
        data = VIEWS[view](day.save(tmp_path / "store", append=start > count))
        split = data.split([0.7, 0.1, 0.2], seed=0, by=by)
        parts = [set(part["row"].tolist()) for part in split]
        assert all(before <= now for before, now in zip(parts_before, parts, strict=True))
        assert sorted(set.union(*parts)) == sorted(data["row"])
        assert sum(map(len, split)) == len(data)
        parts_before = parts
    shares = [len(part) / len(data) for part in split]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.03 if by else 0.001)
    if by:
        assert not set(split[0]["user"]) & set(split[2]["user"])


def core(log):
    return log.k_core({"user": 4, "item": 3})


def sequences(log):
    return log.group_by("user", sort_by="time")


def replaced(log, times):
    for _ in range(times):
        log = log.with_columns(row=log["row"]).select("row")[::-1]
    return log


GAINING_OLD_ROWS = {
    "core": (core, "row"),
    "core by user": (core, "user"),
    "core of a sorted log": (lambda log: core(log.sort_by("time")), "row"),
    "core of a core": (lambda log: core(log).k_core({"item": 5}), "user"),
    "views of a core": (lambda log: core(log).sort_by("time").select("row"), "row"),
    "replaced columns": (lambda log: replaced(core(log), 1), "row"),
    "long chain": (lambda log: replaced(core(log), 400), "row"),
    "joined core": (
        lambda log: core(log).join(of({"item": range(2000), "x": range(2000)}), "item"),
        "row",
    ),
    "pickled core": (lambda log: pickle.loads(pickle.dumps(core(log))), "row"),
    "histories": (lambda log: core(log).with_history("item", by="user", time="time"), "user"),
    "encoded core": (lambda log: encoded(Log1p("time"), log=core(log)), "row"),
    "groups of a core": (lambda log: sequences(core(log)), "user"),
    "groups of a sorted log": (lambda log: sequences(log.sort_by("item")), "user"),
    "sorted groups of a core": (lambda log: sequences(core(log)).sort_by("user"), "user"),
    "part of a core": (lambda log: core(log).split([0.8, 0.2], seed=1)[0], "row"),
    "part of a sorted log": (lambda log: log.sort_by("time").split([0.8, 0.2], seed=1)[0], "row"),
    "part of groups": (lambda log: sequences(core(log)).split([0.8, 0.2], seed=1)[0], "user"),
    "users of a core": (lambda log: core(log).split([0.8, 0.2], seed=1, by="user")[0], "user"),
    "windows": (lambda log: sequences(log).windows("item", 2), "user"),
    "windows of a core": (lambda log: sequences(core(log)).windows("item", 3, stride=1), "user"),
}


@pytest.mark.parametrize("view", GAINING_OLD_ROWS)
def test_an_append_that_changes_old_groups_moves_none(view, tmp_path):
    (make, key), rng = GAINING_OLD_ROWS[view], np.random.default_rng(1)
    parts_before, start = [set()] * 3, 0
    for count in [3000, 1, 600, *[20] * 8, 2500]:
        rows = np.arange(start, start := start + count)
        drawn = {name: rng.integers(0, start // 5, count) for name in ["user", "item", "time"]}
        data = make(of({"row": rows, **drawn}).save(tmp_path / "store", append=start > count))
        split = data.split([0.7, 0.1, 0.2], seed=0, by=None if key == "row" else key)
        parts = [set(part[key].tolist()) for part in split]
        assert all(before <= now for before, now in zip(parts_before, parts, strict=True))
        assert sorted(key for part in parts for key in part) == sorted(set(data[key]))
        parts_before = parts
    assert [len(part) / len(data) for part in split] == pytest.approx([0.7, 0.1, 0.2], abs=0.03)


def test_an_append_moves_no_window_of_stored_sequences(tmp_path):
    held_out = []
    for day in range(2):
        items = np.arange(4000 * day, 4000 * (day + 1)).reshape(-1, 8)
        store = of({"items": items}).save(tmp_path / "store", append=day > 0)
        test = store.windows("items", 4).split([0.8, 0.2], seed=0)[1]
        held_out.append({item for item in test["items"].values.tolist() if item < 4000})
    assert len(held_out[0]) == 800
    assert held_out[0] == held_out[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda ids, plain: ids.join(plain.select("item")[1::2], "item", missing="fill"),
        lambda ids, plain: plain.take(np.arange(20_000) % 5).join(ids[::2].select("item"), "item"),
        lambda ids, plain: ids.with_aggregates(by="item", time="time", events=plain),
        lambda ids, plain: fl.concat([ids, plain]),
    ],
)
def test_values_beyond_the_last_id_are_raw(call):
    ids = encoded(Vocabulary("item"))
    with pytest.raises(ValueError, match=r'"item" has [89].* below 6.*into='):
        call(ids, LOG)
    assert len(call(ids, LOG.with_columns(item=ids["item"]))) >= len(LOG)


def test_an_absent_id_suggests_that_the_other_side_is_raw():
    with pytest.raises(ValueError, match="If that has raw values"):
        encoded(Vocabulary("item")).join(of({"item": [1, 2, 3], "price": [5, 6, 7]}), "item")


def test_sessions_that_were_numbered_apart_do_not_mix(tmp_path):
    def numbered(log):
        return log.with_sessions(by="user", time="time", gap=30)

    first, second = numbered(LOG[:2]), numbered(LOG[2:])
    first.save(tmp_path / "store")
    with pytest.raises(ValueError, match="numbered apart"):
        fl.concat([first, second])
    with pytest.raises(ValueError, match="numbered apart"):
        second.save(tmp_path / "store", append=True)
    shifted = second.with_columns(session=second["session"] + 1)
    assert shifted.save(tmp_path / "store", append=True)["session"].tolist() == [0, 0, 1, 1, 2]
    whole = fl.concat([numbered(LOG)[:2], numbered(LOG.save(tmp_path / "log"))[2:]])
    assert whole["session"].tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("gap", [np.timedelta64(30, "m"), np.timedelta64(5, "ns")])
def test_a_timedelta_is_no_number(gap):
    with pytest.raises(ValueError, match='such as "30m"'):
        LOG.with_sessions(by="user", time="time", gap=gap)
