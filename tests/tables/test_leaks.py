"""No split may put a row into an earlier part than a row that it was made from."""

import pickle
import re

import numpy as np
import pytest

import feedline as fl
from feedline.features import Pipeline, Vocabulary

of = fl.Dataset.from_arrays
ROWS = 24


class Chain:
    """A log under random calls, beside the rows that each of its made columns comes from."""

    def __init__(self, seed, folder):
        self.rng = rng = np.random.default_rng(seed)
        self.folder = folder
        times = rng.integers(0, 12, ROWS)
        self.data = of(
            {
                "row": np.arange(ROWS),
                "user": rng.integers(0, 5, ROWS),
                "item": rng.integers(0, 6, ROWS),
                "time": np.sort(times) if seed % 2 else times,
            }
        )
        self.sources = {}  # for each made column and row, a set of rows
        self.steps = 0

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def step(self, change=None):
        self.steps += 1
        changes = [self.history, self.rows, self.rows, self.columns, self.encode, self.join]
        self.data = (change or self.pick([*changes, self.store]))(self.data)
        self.sources = {name: rows for name, rows in self.sources.items() if name in self.data}

    def history(self, data):
        by, time = self.pick(["user", "user", "item"]), self.pick(["time", "time", False])
        column, prefix = self.pick(["row", *self.sources]), f"{self.steps} "
        made = data.with_history(column, by=by, time=time, length=self.pick([1, 3]), prefix=prefix)
        rows, groups = data["row"].tolist(), data[by]
        when = data[time] if time else np.arange(len(data))
        inherited, sources = self.sources.get(column, {}), {}
        for at, row in enumerate(rows):
            earlier = data["row"][(groups == groups[at]) & (when < when[at])].tolist()
            sources[row] = set(earlier).union(*(inherited.get(other, ()) for other in earlier))
        self.sources[prefix + column] = sources
        return made

    def rows(self, data):
        half, rng = len(data) // 2, self.rng
        return self.pick(
            [
                lambda: data.filter(rng.random(len(data)) < 0.85),
                lambda: data.take(rng.permutation(len(data))),
                lambda: data.sort_by(self.pick(["user", "item", "time"])),
                lambda: data[::-1],
                lambda: data[1:],
                lambda: fl.concat([data[half:], data[:half]]),
                lambda: self.split(data)[0],
            ]
        )()

    def columns(self, data):
        name = self.pick(["user", "item", "time", *self.sources])
        if name not in self.sources and self.rng.random() < 0.7:
            return data.with_columns({name: self.rng.permutation(data[name])})
        return data.select(other for other in data.schema if other != name)

    def encode(self, data):
        name = self.pick(["user", "item", *self.sources])
        into = self.pick([None, f"{self.steps} ids"])
        encoded = Pipeline([Vocabulary(name, into=into)]).fit(data).transform(data)
        if into and name in self.sources:
            self.sources[into] = self.sources[name]
        return encoded

    def join(self, data):
        if not self.sources:
            return data
        on, name = self.pick(list(self.sources)), f"{self.steps} joined"
        joined = data.join(of({"key": [5], name: [1.0]}), on, key="key", missing="fill")
        self.sources[name] = self.sources[on]
        return joined

    def store(self, data):
        folder, half = self.folder / str(self.steps), len(data) // 2
        match self.rng.integers(4):
            case 0:
                return data.save(folder)
            case 1:
                data[half:].save(folder)
                return data[:half].save(folder, append=True)
            case 2:
                data.save(folder / "plain")
                return fl.convert(folder / "plain", folder / "shuffled", shuffle=True)
        return pickle.loads(pickle.dumps(data))

    def split(self, data):
        by, seed = self.pick(["user", "item"]), self.pick([None, 0])
        parts = self.pick(
            [
                lambda: data.split([0.6, 0.2, 0.2], seed=seed),
                lambda: data.split([0.6, 0.4], seed=seed, by=by),
                lambda: data.split_at(self.pick(["time", "time", "row"]), [5, 9]),
                lambda: data.split_last([1, 1], by=by, time=self.pick([None, "time", False])),
            ]
        )()
        for number, part in enumerate(parts):
            held_out = {row for later in parts[number + 1 :] for row in later["row"].tolist()}
            for name, sources in self.sources.items():
                assert not any(sources[row] & held_out for row in part["row"].tolist()), name
        return parts


def test_no_chain_of_calls_makes_a_training_row_from_a_held_out_one(tmp_path):
    passed = refused = 0
    for seed in range(250):
        chain = Chain(seed, tmp_path / str(seed))
        chain.step(chain.history)
        for _ in range(5):
            try:
                chain.step()
                parts = chain.split(chain.data)
                passed += bool(chain.sources) and sum(len(part) > 0 for part in parts) > 1
            except ValueError:
                refused += 1
    assert passed > 100 and refused > 100


NEWEST_FIRST = of({"user": [1, 2] * 4, "item": range(18, 10, -1), "time": range(8, 0, -1)})
TIMED = NEWEST_FIRST.with_history("item", by="user", time="time", length=1)
UNTIMED = NEWEST_FIRST.select("user", "item").with_history("item", by="user")


@pytest.mark.parametrize(
    "data",
    [
        TIMED,
        UNTIMED,
        UNTIMED[::-1],
        TIMED.with_history("user", by="item", time="time"),
        TIMED.join(of({"history_item": range(20), "x": range(20)}), "history_item").select(
            "user", "item", "time", "x"
        ),
    ],
)
def test_each_call_that_the_refusal_names_passes(data):
    with pytest.raises(ValueError, match="split would leak") as caught:
        data.split([0.5, 0.5], seed=1)
    calls = re.search(r"Use (.*)\.$", str(caught.value))[1].split(" or ")
    names = {"data": data, "counts": [1], "fractions": [0.5, 0.5], "boundaries": [5]}
    for call in calls:
        assert all(len(part) for part in eval(f"data.{call}", names))


def test_the_rows_decide_and_not_the_kind_of_split():
    assert len(TIMED.sort_by("time").split([0.75, 0.25])[1]) == 2
    assert len(TIMED.split_at("item", [15])[1]) == 4
    assert len(TIMED.sort_by("user").split([0.5, 0.5])[1]) == 4
    assert len(UNTIMED.sort_by("user").split_last([1], by="user")[1]) == 2
    with pytest.raises(ValueError, match=r'"history_item" of row 0 is made from row 6'):
        TIMED.split([0.75, 0.25])
    with pytest.raises(ValueError, match="may be made"):
        fl.concat([UNTIMED[4:], UNTIMED[:4]]).split_last([1], by="user")


@pytest.mark.parametrize("name", ["user", "time"])
def test_a_lost_group_or_time_is_named(name):
    gone = TIMED.select(other for other in TIMED.schema if other != name)
    for data in (gone, gone.with_columns({name: range(8)}), TIMED.with_columns({name: range(8)})):
        with pytest.raises(ValueError, match=f'by "{name}", which is gone or was replaced'):
            data.split_at("item", [15])
    assert len(gone.filter(gone["item"] > 14)) == len(gone.take([0, 3, 1, 2])) == 4


def test_grouping_keeps_what_a_split_could_still_part():
    assert len(TIMED.group_by("user").select("history_item").split([0.5, 0.5], seed=0)[0]) == 1
    by_item = TIMED.group_by(["user", "item"])
    assert len(by_item.split([0.5, 0.5], seed=0, by="user")[0]) == 4
    for data in (by_item, TIMED.group_by("item")):
        with pytest.raises(ValueError, match="would leak"):
            data.split([0.5, 0.5], seed=0)


def test_histories_joined_from_another_table_keep_their_groups_whole():
    latest = TIMED.split_last([1], by="user")[1].select("user", "history_item")
    joined = NEWEST_FIRST.join(latest, "user")
    assert len(joined.split([0.5, 0.5], by="user")[0]) == 4
    with pytest.raises(ValueError, match='by="user"'):
        joined.split_at("time", [5])


def test_split_last_goes_by_the_time_of_the_histories(real_data):
    log = fl.read(real_data / "logs" / "ml-100k.inter")
    user, item, _, time = log.schema
    train, test = log.with_history(item, by=user, time=time).split_last([1], by=user)
    held_out = dict(zip(test[user].tolist(), test[item].tolist(), strict=True))
    past = train[f"history_{item}"]
    own = np.array([held_out[key] for key in train[user].tolist()])
    assert len(train) == 99_057
    assert not (past.values == own.repeat(past.lengths)).any()


DAYS = np.array(["2024-03-03", "NaT", "2024-03-01"], "M8[s]")


@pytest.mark.parametrize(
    "times",
    [{"at": DAYS}, {"Timestamp": [3, np.nan, 1]}, {"time": ["2024-03-03", "", "2024-03-01"]}],
)
def test_the_order_of_the_rows_is_refused_where_all_times_contradict_it(times):
    log, (name,) = of({"user": [1, 1, 1], "item": [7, 8, 9], **times}), times
    for call in (
        lambda data, **time: data.with_history("item", by="user", **time),
        lambda data, **time: data.split_last([1], by="user", **time)[1],
    ):
        with pytest.raises(ValueError, match=f'"{name}" runs backwards .* at row 2'):
            call(log)
        assert call(log, time=False)["item"][-1] == 9
        assert call(log.with_columns(seen=DAYS[::-1]))["item"][-1] == 9
        joined = log.select("user", "item").join(log.select("item", name), "item")
        assert call(joined)["item"][-1] == 9
    assert len(log.with_columns(user=[1, 1, 2]).with_history("item", by="user")) == 3


@pytest.mark.parametrize("way", ["view", "store", "encoded"])
def test_windows_of_grouped_histories_stay_together(way, tmp_path):
    log = of({"user": [1] * 4 + [2] * 4, "item": range(8), "time": range(8)})
    users = log.with_history("item", by="user", time="time").group_by("user")
    if way == "store":
        users = users.save(tmp_path / "users")
    if way == "encoded":
        users = Pipeline([Vocabulary("history_item")]).fit(users).transform(users)
    assert [*map(len, users.select("history_item").split([0.5, 0.5], seed=0))] == [1, 1]
    windows = users.windows("item", 2)
    with pytest.raises(ValueError, match=r'would leak.*by="user"'):
        windows.split([0.25, 0.75])
    assert [*map(len, windows.split([0.5, 0.5], by="user"))] == [2, 2]
    assert [*map(len, windows.select("item").split([0.25, 0.75]))] == [1, 3]


def test_a_copied_part_of_the_log_is_still_the_log(tmp_path):
    rng = np.random.default_rng(0)
    log = of({"item": rng.integers(0, 9, 400), "time": 2 * np.arange(400)})
    part = log.filter(rng.random(400) < 0.3).save(tmp_path / "part")
    for rows, events in (log, part), (part, log):
        with pytest.raises(ValueError, match="would leak"):
            rows.with_aggregates(by="item", time="time", events=events).split([0.5, 0.5], seed=0)
    other = part.with_columns(time=part["time"] + 1)
    rows = log.with_aggregates(by="item", time="time", events=other)
    assert [*map(len, rows.split([0.5, 0.5], seed=0))] == [200, 200]


def test_another_log_of_the_same_days_is_no_copy():
    rng = np.random.default_rng(0)
    visits, sales = (
        of({"shop": rng.integers(0, 5, n), "day": np.arange(n) % 9}) for n in (900, 600)
    )
    rows = visits.with_aggregates(by="shop", time="day", events=sales)
    assert [*map(len, rows.split([0.5, 0.5], seed=0))] == [450, 450]
