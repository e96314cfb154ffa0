"""Aggregates, histories of other events, and as-of joins, beside plain Python and pandas."""

import gc
import math
import pickle
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from plain import as_dict, as_lists
from twins import point_in_time as twin

import feedline as fl
from feedline.dataset import table_of
from feedline.features import Pipeline, Vocabulary
from feedline.tables.events import index_events

of = fl.Dataset.from_arrays
ALL = ["sum", "mean", "min", "max"]
STATISTICS = {"value": ALL, "click": ["sum", "mean"]}


def random_log(seed, count=300, groups=3):
    rng = np.random.default_rng(seed)
    times = rng.integers(-50, 150, count)
    return of(
        {
            "row": np.arange(count),
            "item": rng.geometric(0.7, count).clip(max=groups),
            "shop": rng.choice(["a", "b"], count, p=[0.9, 0.1]),
            "time": np.sort(times) if seed % 2 else times,
            "value": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "click": (rng.random(count) < 0.1).astype(np.int8),
            "shown": rng.random(count) < 0.8,
        }
    )


def figures_of(data, prefix="_"):
    return {name[len(prefix) :]: data[name] for name in data.schema if name.startswith(prefix)}


def assert_figures(found, wanted):
    assert list(found) == list(wanted)
    for name, values in wanted.items():
        assert found[name].dtype == (np.int64 if name.startswith("count") else np.float32)
        with np.errstate(over="ignore"):
            values = np.array(values).astype(found[name].dtype)
        np.testing.assert_allclose(found[name], values, rtol=1e-6, atol=1e-12, err_msg=name)


OPTIONS = [
    {"by": ["item"], "time": "time"},
    {"by": ["item", "shop"], "time": "time", "delay": 3, "where": "shown"},
    {"by": ["shop"], "time": "time", "delay": 0.5, "where": "click"},
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("seed", [0, 1])
def test_own_events(seed, options, any_size):
    log, windows = random_log(seed), [0, 2.5, 20, 150, None]
    rows = as_dict(log)
    found = log.with_aggregates(STATISTICS, windows=windows, prefix="_", **options)
    assert_figures(
        figures_of(found), twin.aggregates(rows, rows, STATISTICS, windows=windows, **options)
    )
    past = as_dict(log.with_history(["row", "shop"], length=5, **options))
    for name in ("row", "shop"):
        assert past[f"history_{name}"] == twin.histories(rows, rows, name, length=5, **options)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("cuts", [[], [250], [0, 100, 101, 150, 200, 250, 290]])
def test_other_events_in_any_number_of_days(options, cuts, any_size):
    log, asking = random_log(0), random_log(1, 80, groups=5).select("item", "shop", "time")
    events = log[: cuts[0]] if cuts else log
    for start, stop in zip(cuts, [*cuts[1:], None], strict=False):
        events = fl.concat([events, log[start:stop]])
    rows, all_events, windows = as_dict(asking), as_dict(log), [20, None]
    found = asking.with_aggregates(
        STATISTICS, windows=windows, prefix="_", events=events, **options
    )
    wanted = twin.aggregates(rows, all_events, STATISTICS, windows=windows, **options)
    assert_figures(figures_of(found), wanted)
    for own in (options | {"length": 4}, {"by": options["by"], "time": None}):
        past = pickle.loads(
            pickle.dumps(asking.with_history(["row", "shop"], events=events, **own))
        )
        for name in ("row", "shop"):
            assert as_lists(past[f"history_{name}"]) == twin.histories(
                rows, all_events, name, **own
            )


def test_a_mask_speaks_of_the_events():
    log, asking = random_log(0), random_log(1, 20).select("item", "time")
    options = {"by": "item", "time": "time", "events": fl.concat([log[:200], log[200:]])}
    for name in ("shown", "click"):
        masked = asking.with_history("row", where=log[name], **options)
        assert as_dict(masked) == as_dict(asking.with_history("row", where=name, **options))


@pytest.mark.parametrize("outlier", [1e300, 1e17, np.inf, -np.inf])
def test_a_huge_value_outside_the_window_has_no_effect(outlier):
    rng = np.random.default_rng(0)
    values = rng.random(700) * 10.0 ** rng.integers(-8, 2, 700)
    values[[3, 4, 400]], values[500:650] = (outlier, -outlier / 3, outlier), 0
    log = of({"item": [1] * 700, "time": range(700), "value": values})
    options, rows = {"by": ["item"], "time": "time", "windows": [1, 7, 130, 390]}, as_dict(log)
    found = log.with_aggregates({"value": ALL}, prefix="_", **options)
    assert_figures(figures_of(found), twin.aggregates(rows, rows, {"value": ALL}, **options))


def features(rows, events=None):
    rows = rows.with_history("row", by="shop", time="time", length=7, events=events)
    return rows.with_aggregates(
        STATISTICS, by="item", time="time", windows=[10, 120, None], events=events
    )


def made(data):
    names = [name for name in data.schema if name.startswith(("history_", "item_"))]
    return repr(as_dict(data.select(names)))  # As text, NaN equals itself.


@pytest.mark.parametrize("seed", range(8))
def test_no_event_at_or_after_a_rows_time_changes_that_row(seed):
    log, other = random_log(seed, 600), random_log(seed + 100, 500)
    now = np.random.default_rng(seed).choice(log["time"])
    later = other.with_columns(time=now + other["time"] % 9, value=other["value"] * 1e20)
    present = log.filter(log["time"] == now).with_columns(
        value=np.full(np.sum(log["time"] == now), 1e30)
    )
    changed = features(fl.concat([log.filter(log["time"] < now), present, later]))
    original = features(log).sort_by("time", "row")
    kept = np.sum(log["time"] <= now)
    assert made(changed[:kept].sort_by("time", "row")) == made(original[:kept])


@pytest.mark.parametrize("seed", range(8))
def test_a_request_gets_the_features_that_its_row_had_in_training(seed):
    log = random_log(seed, 600)
    chosen = np.random.default_rng(seed).choice(600, 40)
    request = of({name: log.take(chosen)[name] for name in ("item", "shop", "time")})
    assert made(features(request, events=log)) == made(features(log).take(chosen))


def test_names_units_and_text_spans():
    start = np.datetime64("2024-03-01", "s")
    times = start + np.array([0, 3600, 86_400], "m8[s]")
    log = of({"item": [1] * 3, "at": times, "click": [1, 0, 1]})
    asking = of({"item": [1, 1, 2], "at": times[-1] + np.array([0, 1, 2], "m8[ms]")})
    options = {"by": "item", "time": "at", "windows": ["1d", "23h", None]}
    found = as_dict(asking.with_aggregates({"click": "mean"}, events=log, **options))
    assert list(found)[2:] == [
        *("item_count_1d", "item_click_mean_1d", "item_count_23h", "item_click_mean_23h"),
        *("item_count", "item_click_mean", "item_since"),
    ]
    assert (found["item_count_1d"], found["item_count_23h"]) == ([2, 2, 0], [1, 1, 0])
    assert found["item_since"] == pytest.approx([82_800, 0.001, math.nan], nan_ok=True)
    events = asking.with_columns(click=[1] * 3, at=asking["at"] - np.timedelta64(1500, "ms"))
    late = as_dict(log.with_aggregates(by=["item", "click"], time="at", events=events, delay="1s"))
    assert late["item_click_count"] == [0, 0, 2]
    assert late["item_click_since"][2] == pytest.approx(1.499)


@pytest.mark.parametrize("own", [np.int8, np.int64, np.uint64, np.float32, np.float64])
@pytest.mark.parametrize("theirs", [np.int16, np.uint64, np.float32])
def test_times_of_different_dtypes(own, theirs):
    events = of({"k": [1] * 9, "t": (np.arange(9) * 1.5).astype(theirs), "x": range(9)})
    asking = of({"k": [1] * 30, "t": (np.arange(30) / 2).astype(own)})
    options = {"by": ["k"], "time": "t", "windows": [2, 3.5, 10**30], "delay": 1}
    found = asking.with_aggregates(events=events, prefix="_", **options)
    rows, earlier = as_dict(asking), as_dict(events)
    assert_figures(figures_of(found), twin.aggregates(rows, earlier, {}, **options))
    wanted = [sum(t <= now for t in earlier["t"]) - 1 for now in rows["t"]]
    assert asking.join(events, "k", as_of="t")["x"].tolist() == wanted


def test_a_row_that_only_asks_may_lack_its_key():
    events = of({"user": ["a", "b"], "time": [1, 2], "item": [7, 8]})
    asking = of({"user": ["", "c", "a"], "time": [5, 5, 5]})
    options = {"by": "user", "time": "time"}
    assert asking.with_aggregates(events=events, **options)["user_count"].tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="empty text"):
        events.with_aggregates(events=asking, **options)
    for rows, none in [(asking, events[:0]), (asking[:0], events)]:
        found = rows.with_aggregates({"item": ALL}, events=none, windows=[3], **options)
        assert found["user_item_sum_3"].tolist() == [0] * len(rows)
        assert not len(rows.with_history("item", events=none, **options)["history_item"].values)


def test_a_request_needs_no_types_for_columns_without_a_value():
    times = np.array(["2024-05-01", "2024-05-02"], "M8[s]")
    log = of({"user": ["a", "a"], "item": ["x", "y"], "time": times, "click": [1, 0]})
    prices = of({"item": ["x"], "time": times[:1], "price": [2.5]})

    def served(rows):
        rows = rows.with_history("item", by="user", time="time", events=log)
        rows = rows.with_aggregates(by="item", time="time", windows=["1d"], events=log)
        return rows.join(prices, "item", as_of="time")

    nothing = of({"user": [], "item": [], "time": []})
    guest = served(of({"user": [None], "item": ["x"], "time": times[1:]}))
    assert as_lists(guest["history_item"]) == [[]] and guest["item_count_1d"].tolist() == [1]
    assert (len(served(nothing)), served(nothing).schema) == (0, guest.schema)
    assert len(nothing.join(prices, "item", as_of="time")["price"]) == 0
    assert len(nothing.join(prices.select("item", "price"), "item")["price"]) == 0
    with pytest.raises(ValueError, match="cannot be compared"):
        served(of({"user": [None, 7], "item": ["x", "x"], "time": times}))


def test_the_index_is_kept_with_the_events_and_freed_with_them(monkeypatch):
    indexed = []

    def counting(table, *arguments):
        indexed.append(table.rows)
        return index_events(table, *arguments)

    monkeypatch.setattr("feedline.tables.lookback.index_events", counting)
    log, request = random_log(0), random_log(1, 5).select("item", "shop", "time")
    for events in (log, log, *(fl.concat([log, random_log(2, n)]) for n in (7, 8))):
        features(request, events)
    assert indexed == [300, 300, 7, 7, 8, 8]
    table = weakref.ref(table_of(log))
    gc.disable()
    del log, events
    assert table() is None
    gc.enable()


def test_splits_know_when_the_events_are_the_rows_themselves():
    log = random_log(1)
    train, test = log.split_at("time", [100])
    for rows, events in [(log, None), (log, log), (test, log), (test, fl.concat([train, test]))]:
        found = rows.with_aggregates(by="item", time="time", windows=[1], events=events)
        with pytest.raises(ValueError, match='"item_count_1" of row'):
            found.split([0.5, 0.5], seed=0)
        assert len(features(rows, events).split_at("time", [120])) == 2
    assert len(features(test, train).split([0.5, 0.5], seed=0)) == 2
    assert len(log.with_history("row", by="item", events=log).split([0.5, 0.5], seed=0)) == 2


def test_splits_know_a_copy_of_the_log_as_its_events(tmp_path):
    log = random_log(0)
    log.save(tmp_path / "log")
    copies = [
        fl.read(tmp_path / "log"),
        pickle.loads(pickle.dumps(log)),
        Pipeline([Vocabulary("shop")]).fit(log).transform(log),
        fl.convert(log, tmp_path / "by_item", sort_by=["item", "time"]),
    ]
    shown = log.filter(log["shown"])
    pairs = [(rows, copy) for copy in copies for rows in (log, shown, fl.read(tmp_path / "log"))]
    for rows, events in [*pairs, (shown, shown.save(tmp_path / "shown"))]:
        found = rows.with_aggregates(by="item", time="time", events=events)
        with pytest.raises(ValueError, match="split_last would leak"):
            found.split_last([9], by="shop", time="time")
        assert len(found.split_at("time", [120])) == 2
    found = log.with_aggregates(by="item", time="time", events=random_log(2))
    assert len(found.split_last([9], by="shop", time="time")) == 2


@pytest.mark.parametrize("keys", [["item"], ["item", "shop"]])
@pytest.mark.parametrize("seed", [0, 1])
def test_as_of_is_pandas_merge_asof(keys, seed, any_size):
    log = random_log(seed, groups=5).select("row", "item", "shop", "time")
    other = random_log(seed + 7, 120, groups=4)
    prices = of({**{key: other[key] for key in keys}, "from": other["time"], "price": other["row"]})
    frames = [data.to_arrow().to_pandas() for data in (log.sort_by("time"), prices.sort_by("from"))]
    merged = pd.merge_asof(*frames, left_on="time", right_on="from", by=keys).sort_values("row")
    wanted = merged["price"].fillna(-1).tolist()
    found = log.join(prices, keys, as_of=("time", "from"), missing="fill")
    assert list(found.schema) == [*log.schema, "price"]
    assert pickle.loads(pickle.dumps(found))["price"].tolist() == wanted
    dropped = log.join(prices, keys, as_of=("time", "from"), missing="drop")
    assert dropped["price"].tolist() == [price for price in wanted if price >= 0]
    with pytest.raises(ValueError, match=f"row {wanted.index(-1)} of .* at or before its time"):
        log.join(prices, keys, as_of=("time", "from"))


def test_figures_joined_as_of_the_time_allow_a_split_by_time():
    behaviours = random_log(0).with_aggregates(by="item", time="time").select(
        "item", "time", "item_count"
    )  # fmt: skip
    log = random_log(1).join(behaviours, "item", as_of="time", missing="fill")
    assert len(log.split_at("time", [100])) == 2
    with pytest.raises(ValueError, match="would leak"):
        log.split([0.5, 0.5], seed=0)


def test_several_keys_everywhere():
    log = of({"a": [1, 1, 2, 2, 1], "b": ["x", "y", "x", "x", "x"], "item": [5, 6, 7, 8, 9]})
    other = of({"c": [2, 1, 1, np.nan, np.nan], "d": ["x", "y", "x", "x", "x"], "n": range(5)})
    assert log.join(other, ["a", "b"], key=["c", "d"])["n"].tolist() == [2, 1, 0, 0, 2]
    assert log.split_last([1], by=["a", "b"])[1]["item"].tolist() == [8, 9]
    assert as_lists(log.with_history("item", by=["a", "b"])["history_item"])[3:] == [[7], [5]]
    unseen = fl.negatives(log, "item", 60, unseen_by=["a", "b"])
    (batch,) = fl.Loader(log, 5, transform=unseen, outputs={"drawn": "negatives"})
    assert [sorted(set(row)) for row in batch["drawn"][:3]] == [[6, 7, 8], [5, 7, 8, 9], [5, 6, 9]]
    with pytest.raises(ValueError, match=r"has 1, 'x' in .* more than once.*as_of="):
        log.join(log, ["a", "b"], prefix="its ")


LOG = of(
    {
        "k": [1, 1],
        "t": [1, 2],
        "at": np.array([1, 2], "M8[s]"),
        "word": ["a", "b"],
        "lists": [[1], [1, 2]],
    }
)
ZONED = LOG.with_columns(at=pa.array([1, 2], pa.timestamp("s", "UTC")))
UNZONED = LOG.with_columns(at=pa.array([1, 2], pa.timestamp("s")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": ["7d"]}, "unit is unknown.*times="),
        ({"windows": [7], "time": "at"}, "needs a unit"),
        ({"windows": ["7 days"], "time": "at"}, 'such as "30m"'),
        ({"windows": [-1]}, "at least 0"),
        ({"delay": np.nan}, "delay must"),
        ({"time": None}, "needs time="),
        ({"time": "word"}, "is text"),
        ({"statistics": ["t"]}, "must map columns"),
        ({"statistics": {"t": "median"}}, '"sum", "mean"'),
        ({"statistics": {"word": "sum"}}, "numbers or booleans"),
        ({"statistics": {"lists": "sum"}}, "one value a row"),
        ({"where": "t"}, "a column that has 2"),
        ({"events": LOG.select("k")}, 'no column "t"'),
        ({"events": LOG.with_columns(t=LOG["at"])}, "cannot be compared"),
        ({"events": UNZONED, "time": "at"}, "without a zone"),
        ({"events": {"k": [1]}}, "expected a Dataset"),
    ],
)
def test_wrong_aggregates_say_what_to_do(options, message):
    with pytest.raises(ValueError, match=message):
        ZONED.with_aggregates(**{"by": "k", "time": "t"} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LOG.with_history("t", by="k", delay=1), "delay needs time="),
        (lambda: LOG.join(LOG, "k", as_of=("t",)), "as_of must name"),
        (lambda: LOG.join(LOG, "k", as_of=("t", "at")), "cannot be compared"),
        (lambda: LOG.join(LOG, ["k", "t"], key="k"), "on names 2"),
        (lambda: LOG.join(LOG, "lists", key="k", as_of="t", prefix="_"), "one value a row"),
    ],
)
def test_wrong_look_ups_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call()
