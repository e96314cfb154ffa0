import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from plain import as_lists
from ragged_data import laid_out, ragged
from twins import features as twin

import feedline as fl
from feedline.features import Pipeline, Vocabulary

SPELLINGS = {
    "int64": lambda n: n * 2654435761 % 2**40 - 2**39 if n != 3 else -1,
    "int32": lambda n: n - 3,
    "uint64": lambda n: 2**64 - n if n % 2 else n,
    "float64": lambda n: float(n - 9) if n != 3 else np.nan,
    "str": lambda n: "" if n == 3 else "aé字😀z"[n % 5] * (n % 23) + str(n),
}


def drawn(seed, count, dtype):
    numbers = np.random.default_rng(seed).zipf(1.2, count) % 3000 + 1
    return [SPELLINGS[dtype](n) for n in numbers.tolist()]


def fitted(step, column):
    return Pipeline([step]).fit(fl.Dataset.from_arrays({step.column: column}))


@pytest.mark.parametrize("dtype", SPELLINGS)
@pytest.mark.parametrize("options", [{}, {"min_count": 3}, {"max_size": 50}, {"max_size": 3}])
def test_ids_equal_the_twin(dtype, options):
    train, test = drawn(0, 20_000, dtype), drawn(1, 2000, dtype)
    known = twin.vocabulary(train, **options)
    pipeline = fitted(Vocabulary("a", **options), np.array(train, dtype))
    assert pipeline({"a": np.array(test, dtype)})["a"].tolist() == twin.ids(known, test)
    assert pipeline.fields["a"].sizes == (len(known) + 3,)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("count", [3, 26])
def test_each_field_has_its_own_ids(shared, count):
    grid = np.array([drawn(field, 1500, "int64") for field in range(count)]).T
    pipeline = fitted(Vocabulary("a", min_count=2, shared=shared, dtype="int32"), grid)
    found, fields = pipeline({"a": grid})["a"], pipeline.fields["a"]
    split = laid_out({"a": found}, fl.by_field(fields, ids="a"))
    assert found.dtype == np.int32
    for field, values in enumerate(grid.T.tolist()):
        known = twin.vocabulary(values, 2)
        wanted = twin.ids(known, values)
        assert fields.sizes[field] == len(known) + 3
        assert (found[:, field] - shared * fields.offsets[field]).tolist() == wanted
        assert split[f"a_{field}"].ids.tolist() == wanted


def test_by_field_notices_ids_that_are_not_of_the_fields():
    fields = fitted(Vocabulary("a"), [[7, 8]]).fields["a"]
    with pytest.raises(ValueError, match='has the id 4, but field "a_0" has 4 ids'):
        laid_out({"ids": [[4, 3]]}, fl.by_field(fields))


def test_ragged_and_grouped_columns_keep_their_rows():
    data = fl.Dataset.from_arrays({"user": [1, 2, 1], "tags": [["x", "y"], [], ["y", ""]]})
    pipeline = Pipeline([Vocabulary("tags")]).fit(data)
    assert as_lists(pipeline.transform(data)["tags"]) == [[4, 3], [], [3, 1]]
    assert as_lists(pipeline.transform(data.group_by("user"))["tags"]) == [[[4, 3], [3, 1]], [[]]]


def test_a_request_need_not_have_the_dtype_or_the_lengths_of_the_training_data():
    pipeline = fitted(Vocabulary("a"), ragged([[5, 5], [-2]]))
    assert pipeline({"a": [[5, -2], [-2, 6]]})["a"].offsets.tolist() == [0, 2, 4]
    assert as_lists(pipeline({"a": [[5, -2], [-2, 6]]})["a"]) == [[3, 4], [4, 2]]
    assert pipeline({"a": [5.0, np.nan]})["a"].tolist() == [3, 1]
    assert pipeline({"a": np.uint64([5, 2**64 - 2, 2**64 - 1])})["a"].tolist() == [3, 2, 2]
    unsigned = fitted(Vocabulary("a"), np.uint64([5, 2**64 - 2, 2**64 - 1]))
    assert unsigned({"a": [5, -2, -1]})["a"].tolist() == [3, 2, 1]
    words = fitted(Vocabulary("a"), [["x"], []])
    assert as_lists(words({"a": [[]]})["a"]) == [[]]
    assert as_lists(words({"a": [None]})["a"]) == [[]]


def test_data_unlike_the_training_data_is_refused():
    for train, test, message in [
        (["7"], [7], "held text when it was fitted, but now holds int64"),
        ([7], ["7"], "held numbers when it was fitted, but now holds text"),
        ([[1, 2]], [[1, 2, 3]], r"of shape \[2\]"),
        ([[1, 2]], [1, 2], r"of shape \[2\]"),
        ([7], [7.5], "holds 7.5.*Bucketize"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(Vocabulary("a"), train)({"a": test})


def test_threads_that_build_a_table_together_all_find_every_value():
    values = np.arange(240_000).reshape(-1, 12)
    data = fl.Dataset.from_arrays({"x": values})
    pipeline = Pipeline([Vocabulary("x")]).fit(data, threads=8)
    wanted = np.broadcast_to(3 + np.arange(len(values))[:, None], values.shape)
    assert np.array_equal(pipeline.transform(data, threads=8)["x"], wanted)
    unbuilt = pickle.loads(pickle.dumps(pipeline))
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(unbuilt, [{"x": values}] * 8):
            assert np.array_equal(found["x"], wanted)
