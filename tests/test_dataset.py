import pickle
import tracemalloc
from collections import defaultdict

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from plain import as_dict, as_lists, assert_same
from records import chosen, dataset_of, plain_rows

import feedline as fl
from feedline.dataset import table_of


@pytest.fixture(params=["memory", "store"])
def both(request, tmp_path, monkeypatch):
    rows = plain_rows(60)
    data = dataset_of(rows)
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 2000)
    return rows, data.save(tmp_path / "store") if request.param == "store" else data


def numbered(count):
    return fl.Dataset.from_arrays({"row": np.arange(count)})


def test_chains_of_views_equal_lists(both):
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows, data = both
        for _ in range(4):
            count = len(data)
            step = rng.integers(5)
            if step == 0:
                cut = slice(*rng.integers(-70, 70, 2).tolist(), int(rng.choice([1, 1, 2, -1, -3])))
                data, numbers = data[cut], range(count)[cut]
            elif step == 1 and count:
                numbers = rng.integers(-count, count, 30).tolist()
                data = data.take(numbers)
            elif step == 2:
                mask = rng.random(count) < 0.7
                data, numbers = data.filter(mask), np.flatnonzero(mask)
            elif step == 3:
                data, numbers = fl.concat([data, data[:5]]), [*range(count), *range(min(count, 5))]
            else:
                data, numbers = data.with_columns(row=-data["row"]), range(count)
                rows = rows | {"row": [-row for row in rows["row"]]}
            rows = chosen(rows, numbers)
        assert as_dict(data) == rows
        assert data.to_arrow().to_pydict() == rows
        assert as_dict(pickle.loads(pickle.dumps(data))) == rows


def test_columns_are_read_only_and_do_not_follow_their_source():
    source = np.arange(4)
    data = fl.Dataset.from_arrays({"x": source, "r": fl.Ragged.from_lengths(source, [1, 1, 2, 0])})
    source[0] = 9
    assert data["x"][0] == data["r"].values[0] == 0
    for array in (data["x"], *data["r"], data.take([1])["x"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    assert np.shares_memory(data["x"], data[1:]["x"])


def test_schema_and_repr(both):
    schema = both[1].schema
    assert (schema["grid"].dtype, schema["grid"].shape) == (np.int16, (2, 3))
    assert schema["points"].shape == (None, 2)
    assert schema["nested"].shape == (None, None)
    assert repr(both[1].select("name", "ids")) == "Dataset(60 rows; name: text, ids: uint64[*])"


@pytest.mark.parametrize("count", [0, 1, 511, 512, 513, 5000])
@pytest.mark.parametrize("share", [0, 0.01, 0.15, 0.5, 0.99, 1])
def test_filter_equals_flatnonzero(count, share):
    mask = np.random.default_rng(count).random(count) < share
    mask[count // 3 : count // 3 + count // 20] = False
    data, wanted = numbered(count).filter(mask), np.flatnonzero(mask).tolist()
    assert data["row"].tolist() == data.batch()["row"].tolist() == wanted
    assert data[3:-5]["row"].tolist() == wanted[3:-5]


def test_split_without_a_seed_follows_the_rows():
    parts = numbered(10).split([0.7, 0, 0.3])
    assert [part["row"].tolist() for part in parts] == [list(range(7)), [], [7, 8, 9]]


@pytest.mark.parametrize("count", [0, 1, 5, 4096, 4097, 30_001])
@pytest.mark.parametrize("fractions", [[0.9, 0.1], [0.5, 0.0001, 0.0001, 0.4998], [1.0], [0, 1]])
def test_seeded_split_gives_each_row_once_and_each_run_its_share(count, fractions):
    parts = [part["row"] for part in numbered(count).split(fractions, seed=3)]
    assert sorted(np.concatenate(parts)) == list(range(count))
    for rows, fraction in zip(parts, fractions, strict=True):
        assert abs(len(rows) - fraction * count) <= 1
        whole_runs = np.bincount(rows // 4096, minlength=8)[: count // 4096]
        assert (abs(whole_runs - fraction * 4096) < 3).all()


def test_seeded_split_is_fair():
    data = numbered(300)
    picks = np.concatenate([data.split([0.9, 0.1], seed=seed)[1]["row"] for seed in range(400)])
    assert scipy.stats.chisquare(np.bincount(picks, minlength=300)).pvalue > 0.001


def test_split_of_two_billion_rows_keeps_no_index():
    million = numbered(1_000_000)
    data = fl.concat([million] * 2000)
    tracemalloc.start()
    train, valid = data.split([0.99, 0.01], seed=1)
    last = valid[-3:]["row"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(train), len(valid)) == (1_980_000_000, 20_000_000)
    assert (last >= 1_000_000 - 2 * 4096).all()
    assert peak < 5e6


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_split_by_keeps_groups_whole(seed):
    users = np.random.default_rng(0).integers(0, 300, 3000)
    parts = numbered(3000).with_columns(user=users).split([0.8, 0.2], seed=seed, by="user")
    assert not set(parts[0]["user"]) & set(parts[1]["user"])
    assert sorted(np.concatenate([part["row"] for part in parts])) == list(range(3000))
    assert abs(len(parts[1]) - 600) < 25


@pytest.mark.parametrize("sort_by", [None, "time", "name"])
def test_group_by_equals_a_dict_of_lists(both, sort_by, tmp_path):
    rng = np.random.default_rng(1)
    extra = {"user": rng.integers(0, 9, 60).tolist(), "time": rng.integers(0, 5, 60).tolist()}
    rows, data = both[0] | extra, both[1].with_columns(extra)
    members = defaultdict(list)
    for number, user in enumerate(rows["user"]):
        members[user].append(number)
    groups = [sorted(m, key=rows[sort_by or "row"].__getitem__) for m in members.values()]
    wanted = {name: [[rows[name][n] for n in group] for group in groups] for name in rows}
    wanted["user"] = list(members)
    grouped = data.group_by("user", sort_by=sort_by)
    assert as_dict(grouped) == wanted
    assert as_dict(grouped.save(tmp_path / "groups").take([3, 0])) == chosen(wanted, [3, 0])


def test_group_by_and_sort_by_several_columns():
    data = fl.Dataset.from_arrays(
        {"a": [1, 2, 1, 1, 1], "b": list("xxyxx"), "t": [5, 0, 0, 5, 4], "u": [9, 0, 0, 8, 10]}
    )
    assert as_dict(data.group_by(["a", "b"], sort_by=["t", "u"])) == {
        "a": [1, 2, 1],
        "b": ["x", "x", "y"],
        "t": [[4, 5, 5], [0], [0]],
        "u": [[10, 8, 9], [0], [0]],
    }


def test_an_array_chooses_rows_of_a_ragged_column(both):
    rows, data = both
    for name in ("ids", "tags", "nested"):
        assert as_lists(data[name][np.array([1, 0, -1])]) == chosen(rows, [1, 0, -1])[name]
        assert (
            as_lists(data[name][data["flag"]]) == chosen(rows, np.flatnonzero(rows["flag"]))[name]
        )
        assert as_lists(data[name][[]]) == []
    ids = data["ids"]
    assert ids[0] is ids.values
    assert ids[np.int64(1)] is ids.offsets
    with pytest.raises(IndexError):
        ids[[60]]


def test_concat_widens_float32_beside_float64(tmp_path):
    def part(*times, dtype):
        column = np.array(times, dtype)
        lists = fl.Ragged.from_lengths(column, [0, 2])
        return fl.Dataset.from_arrays({"time": column, "lists": lists, "x": np.float32([1, 2])})

    narrow, wide = part(0.5, 2, dtype="f4"), part(1700000030.25, 3, dtype="f8")
    data = fl.concat([narrow, wide, narrow.save(tmp_path / "narrow")])
    for same in (data, data.save(tmp_path / "all")):
        assert repr(same) == "Dataset(6 rows; time: float64, lists: float64[*], x: float32)"
        assert same["time"].tolist() == [0.5, 2, 1700000030.25, 3, 0.5, 2]
        assert as_lists(same.take([3, 1]).batch()["lists"]) == [[1700000030.25, 3], [0.5, 2]]
    assert data[:2]["time"].dtype == np.float64


def test_names_cannot_steer_a_terminal():
    assert repr(fl.Dataset.from_arrays({"a\x1b]0;x\x07": [1]})).isprintable()


def test_a_split_into_many_parts_takes_little_memory():
    tracemalloc.start()
    parts = numbered(3).split([1 / 2000] * 2000, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(map(len, parts)) == 3
    assert peak < 4e6


def test_group_by_text_and_by_equal_reals():
    data = fl.Dataset.from_arrays({"t": ["b", "a", "b", "c"], "x": [0.0, -0.0, 0.5, 0.5]})
    assert as_lists(data.group_by("t")["t"]) == ["b", "a", "c"]
    assert as_lists(data.group_by("x")["t"]) == [["b", "a"], ["b", "c"]]
    assert len(data[:0].group_by("t")) == 0


def test_from_arrow_takes_slices_nulls_and_dictionaries():
    table = pa.table(
        {
            "lists": pa.array([[9], [1, 2], None, [3]]),
            "gaps": pa.chunked_array([[1, 2], [None, 4]]),
            "word": pa.array(["x", "y", None, "y"]).dictionary_encode(),
        }
    )
    data = fl.Dataset.from_arrow(table.slice(1))
    assert as_lists(data["lists"]) == [[1, 2], [], [3]]
    np.testing.assert_array_equal(data["gaps"], [2, np.nan, 4])
    assert as_lists(data["word"]) == ["y", "", "y"]
    assert_same(fl.Dataset.from_arrow(table[:0]).select("lists"), data.select("lists")[:0])


def test_from_arrays_keeps_large_ids_exact():
    data = fl.Dataset.from_arrays({"id": [1, 2**64 - 1], "ids": [[1], [2**63 + 1, 2]]})
    assert as_dict(data) == {"id": [1, 2**64 - 1], "ids": [[1], [2**63 + 1, 2]]}


def test_from_arrays_takes_any_memory_layout(tmp_path):
    grid = np.arange(12, dtype=">i4").reshape(3, 4).T
    days = np.array(["2024-02-29", "NaT", "1970-01-01", "2000-01-01"], "M8[D]")
    data = fl.Dataset.from_arrays({"grid": grid, "day": days, "none": np.ones((4, 0))})
    for copy in (data, data.save(tmp_path / "store")):
        assert copy.take([3, 1])["grid"].tolist() == grid[[3, 1]].tolist()
        np.testing.assert_array_equal(copy.take([0, 1])["day"], days[:2])
        assert copy.take([0])["none"].shape == (1, 0)


def test_equal_offsets_are_shared(both):
    taken = table_of(both[1]).take(np.array([5, 1]), ["ids", "values", "points"])
    assert taken["ids"].offsets is taken["values"].offsets
    assert taken["ids"].offsets is not taken["points"].offsets


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d["lable"], 'no column "lable". The columns are: "row"'),
        (lambda d: d.take([5]), "no row 5 among 5"),
        (lambda d: d.take(np.array([2**64 - 1], np.uint64)), "no row 18446744073709551615"),
        (lambda d: d.take([True, False]), "use filter"),
        (lambda d: d.filter([0, 1, 1, 0, 1]), "use take"),
        (lambda d: d.filter([True]), "5 booleans"),
        (lambda d: d.split([0.5, 0.4]), "add up to 1"),
        (lambda d: d.split([1.5, -0.5]), "at least 0"),
        (lambda d: d.split([1], seed=-1), "seed must"),
        (lambda d: d.with_columns(x=[1]), '"x" has 1 rows, but the data has 5'),
        (lambda d: d.with_columns(x=fl.Ragged([1], [0, 2])), "rise from 0 to 1"),
        (lambda d: d.with_columns(x=[1, "a", 2, 3, 4]), "one type"),
        (lambda d: d.with_columns(x=np.ones((5, 2))).group_by("x"), "one value a row"),
        (lambda d: fl.concat([d, d.with_columns(row=np.ones(5))]), "row: float64"),
        (lambda d: fl.Dataset.from_arrow(pa.table({"x": [2**60 + 1, None]})), "exactly"),
        (lambda d: fl.Dataset.from_arrow(pa.table({"x": [b"a"]})), "binary"),
    ],
)
def test_wrong_arguments_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call(numbered(5))


@pytest.mark.parametrize("large", [2**53 + 1, 2**63 + 1])
def test_signed_and_unsigned_ids_together_stay_exact(large):
    rows = [np.array([large], np.uint64), np.array([1, 2])]
    assert as_lists(fl.Dataset.from_arrays({"a": rows})["a"]) == [[large], [1, 2]]
    flat = [np.uint64(large), np.int64(1)]
    assert fl.Dataset.from_arrays({"a": flat})["a"].tolist() == [large, 1]


def test_missing_entries_are_neither_unmasked_nor_rounded():
    with pytest.raises(ValueError, match="masked"):
        fl.Dataset.from_arrays({"a": np.ma.array([1, 2], mask=[False, True])})
    with pytest.raises(ValueError, match="too large for float64"):
        fl.Dataset.from_arrays({"a": pl.Series([2**53 + 1, None])})
    assert str(fl.Dataset.from_arrays({"a": pl.Series([3, None])})["a"].tolist()) == "[3.0, nan]"


def test_an_array_is_no_source():
    with pytest.raises(ValueError, match="from_arrow"):
        fl.read(np.ones((2, 2)))


def test_filtering_again_and_again():
    data, left = fl.Dataset.from_arrays({"x": range(1500)}), np.arange(1500)
    for step in range(1400):
        keep = np.arange(len(left)) != step * 7 % len(left)
        data, left = data.filter(keep), left[keep]
    assert data["x"].tolist() == left.tolist()
