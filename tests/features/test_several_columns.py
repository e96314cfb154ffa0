"""`Stack`, `Cross` and `align`."""

import numpy as np
import pytest
from plain import as_dict, as_lists
from twins import features as twin

import feedline as fl
from feedline.features import Cross, Hash, Pipeline, Stack, Standardize, Vocabulary


def table(**columns):
    return fl.Dataset.from_arrays(columns)


def fitted(data, *steps):
    return Pipeline(steps).fit(data)


@pytest.mark.parametrize("buckets", [1, 1000, 2**32])
def test_a_cross_equals_its_twin_in_training_and_in_a_request(buckets, tmp_path):
    rng = np.random.default_rng(0)
    raw = {
        "text": ["é" * n for n in rng.integers(0, 30, 200)],
        "whole": rng.choice([-1, -7, 0, 7, 2**62], 200).tolist(),
        "real": rng.choice([np.nan, 7.0, -3.0], 200).tolist(),
    }
    wanted = [twin.crossed(row, buckets) for row in zip(*raw.values(), strict=True)]
    fitted(table(**raw), Cross(list(raw), buckets, into="x")).save(tmp_path)
    pipeline = Pipeline.load(tmp_path)
    assert pipeline.transform(table(**raw))["x"].tolist() == wanted == pipeline(raw)["x"].tolist()
    assert pipeline.fields["x"].sizes == (buckets,)


def test_a_cross_tells_order_and_borders_apart_and_spreads_evenly():
    cross = Pipeline([Cross(["a", "b"], 2**32, into="x")])
    assert len(set(cross({"a": [1, 2, 12, -1, 1], "b": [2, 1, -1, 12, 1]})["x"].tolist())) == 5
    assert cross({"a": [7], "b": [1]})["x"] == cross({"a": [7.0], "b": [True]})["x"]
    a, b = np.divmod(np.arange(250_000), 500)
    ids = cross({"a": a, "b": b})["x"]
    assert len(np.unique(ids)) > 249_950
    assert np.bincount(ids % 100).std() < 1.3 * 2500**0.5


@pytest.mark.parametrize(
    ("dtypes", "wanted"),
    [
        (("int32", "int32"), "int32"),
        (("bool", "int64"), "int64"),
        (("uint8", "int8"), "int16"),
        (("int64", "float64"), "float32"),
    ],
)
def test_a_stack_is_whole_if_all_columns_are_also_in_a_request(dtypes, wanted):
    data = table(a=np.array([1, 0], dtypes[0]), b=np.array([5, 6], dtypes[1]))
    pipeline = fitted(data, Stack(["b", "a"], into="x"))
    for x in pipeline.transform(data)["x"], pipeline({"a": [1, 0], "b": [5, 6]})["x"]:
        np.testing.assert_array_equal(x, np.array([[5, 1], [6, 0]], wanted), strict=True)
    np.testing.assert_array_equal(pipeline({"a": [None], "b": [5]})["x"], [[5, np.nan]])


def test_later_steps_treat_a_stack_as_fields_also_on_groups():
    data = table(user=[1, 1], a=[1, 3], b=[10.0, 0.0])
    pipeline = fitted(data, Stack(["a", "b"], into="x"), Standardize("x"))
    assert pipeline.transform(data)["x"].tolist() == [[-1, 1], [1, -1]]
    assert as_lists(pipeline.transform(data.group_by("user"))["x"]) == [[[-1, 1], [1, -1]]]
    assert list(pipeline.select("x")({"a": [1], "b": [0]})) == ["a", "b", "x"]


def test_a_stack_of_ids_has_their_fields_and_follows_their_updates(tmp_path):
    monday, tuesday = table(a=["x", "y"], b=[5, 5]), table(a=["z"], b=[5])
    pipeline = fitted(monday, Vocabulary("a"), Vocabulary("b"), Stack(["a", "b"], into="ids"))
    pipeline.transform(monday, dest=tmp_path)
    both = pipeline.update(tuesday).transform(tuesday, dest=tmp_path, append=True)
    assert pipeline.fields["ids"] == fl.Fields({"a": 6, "b": 4})
    assert pipeline.decode("ids", both["ids"][:, 0], field="a").to_pylist() == ["x", "y", "z"]
    with pytest.raises(ValueError, match="would share columns"):
        both.batch({"x": fl.csr(10, ids="ids")})


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["n", "text"], 'takes numbers, but "text"'),
        (["n", "grid"], 'single values, but "grid"'),
        (["n", "list"], "differ in length"),
        (["list", "other"], "differ in length"),
        (["n", "huge"], "no whole type"),
        (["n", "n"], "different names"),
        (["n", "x"], "new column"),
    ],
)
def test_columns_that_cannot_be_stacked(names, message):
    columns = {"n": [1, 2], "text": ["a", "b"], "grid": [[1, 2], [3, 4]]}
    data = table(**columns, list=[[1], [2, 3]], other=[[1, 2], [3]], huge=np.uint64([1, 2]))
    with pytest.raises(ValueError, match=message):
        fitted(data, Stack(names, into="x")).transform(data)


def test_a_stack_never_wraps_around():
    pipeline = fitted(table(a=np.int8([1])), Stack(["a"], into="x"))
    with pytest.raises(ValueError, match="was int8 in the fit"):
        pipeline({"a": [300]})


@pytest.mark.parametrize(
    ("steps", "column"),
    [
        ([Vocabulary("item", min_count=2)], "item"),
        ([Vocabulary("item", min_count=2, into="id")], "id"),
        ([Vocabulary(["item", "seen"], min_count=2)], "item"),
        ([Hash("item", 2**32), Vocabulary("item", min_count=2)], "item"),
    ],
)
def test_an_aligned_table_gives_each_row_of_a_log_what_a_join_does(steps, column):
    log = table(item=list("aabbbccde"), seen=[["b", "c"]] + [[]] * 8)
    items = table(item=list("zdba"), price=[9, 4, 2, 1], tags=[[9], [4], [2, 2], [1]])
    pipeline = fitted(log, *steps)
    aligned = pipeline.align(column, items)
    assert len(aligned) == pipeline.fields[column].width == 6
    assert as_dict(aligned.take(pipeline.transform(log)[column])) == {
        "price": [1, 1, 2, 2, 2, 0, 0, 0, 0],
        "tags": [[1]] * 2 + [[2, 2]] * 3 + [[]] * 4,
    }


def test_align_takes_another_key_and_refuses_what_is_in_doubt():
    log = table(item=[7, 8], grid=[[1, 2], [3, 4]], site=[1, 2])
    pipeline = fitted(log, Vocabulary("item"), Vocabulary("grid"), Hash("site", 9))
    aligned = pipeline.align("item", table(sku=[8.0, np.nan], name=["b", "?"]), key="sku")
    assert as_dict(aligned) == {"name": ["", "", "", "", "b"]}
    for column, items, message in [
        ("item", table(item=[7, 8, 7], x=[1, 2, 3]), 'has 7 in "item" more than once'),
        ("item", pipeline.transform(log), "needs the raw values"),
        ("item", table(item=["7"], x=[1]), "held numbers"),
        ("grid", log, "has several"),
        ("site", log, "only a Vocabulary"),
    ]:
        with pytest.raises(ValueError, match=message):
            pipeline.align(column, items)
