"""One table for several columns, new columns, and the parts of times."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from plain import as_dict
from twins import features as twin

import feedline as fl
from feedline.features import Hash, Log1p, Pipeline, Standardize, TimeParts, Vocabulary

LOG = {"item": [7, 9], "history": [[9.0, np.nan], [8]], "pair": [[8, 7], [9, 9]]}


def applied(steps, columns):
    data = fl.Dataset.from_arrays(columns)
    pipeline = Pipeline(steps).fit(data)
    return as_dict(pipeline.transform(data)), pipeline


def test_one_vocabulary_for_columns_of_any_shape():
    ready, pipeline = applied([Vocabulary(list(LOG))], LOG)
    assert ready == {"item": [4, 3], "history": [[3, 1], [5]], "pair": [[5, 4], [3, 3]]}
    assert {name: fields.sizes for name, fields in pipeline.fields.items()} == dict.fromkeys(
        LOG, (6,)
    )
    with pytest.raises(ValueError, match=r'"pair" held numbers of shape \[2\]'):
        pipeline(LOG | {"pair": [[1, 2, 3]] * 2})


def test_one_hash_for_columns_of_any_shape():
    a, b, c, gap = (twin.hashed(text, 1000) for text in ("7", "8", "9", ""))
    wanted = {"item": [a, c], "history": [[c, gap], [b]], "pair": [[b, a], [c, c]]}
    assert applied([Hash(list(LOG), 1000)], LOG)[0] == wanted
    assert as_dict(Pipeline([Hash(list(LOG), 1000)])(LOG)) == wanted


def test_into_keeps_the_old_column():
    steps = [Vocabulary("n", into="id"), Standardize("n", into="z"), Hash("id", 50, into="h")]
    ready, pipeline = applied(steps, {"n": [1, 5]})
    hashes = [twin.hashed(text, 50) for text in "34"]
    assert ready == {"n": [1, 5], "id": [3, 4], "z": [-1, 1], "h": hashes}
    assert list(pipeline.fields) == ["id", "h"]
    assert pipeline.decode("id", [4]).to_pylist() == [5]
    with pytest.raises(ValueError, match='the new column "z", but the data has one'):
        pipeline({"n": [1], "z": [0]})


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_time_parts_equal_those_of_datetime(unit):
    seconds = np.random.default_rng(0).integers(-(2**31), 2**32, 500).tolist()
    times = [datetime(1970, 1, 1) + timedelta(seconds=s) for s in [*seconds, -1, 0, 951782400]]
    step = TimeParts("at", ["hour", "weekday", "day", "month"])
    ready, pipeline = applied([step], {"at": np.array([*times, None], f"M8[{unit}]")})
    assert list(ready) == ["at", "at_hour", "at_weekday", "at_day", "at_month"]
    assert ready["at_hour"] == [t.hour for t in times] + [24]
    assert ready["at_weekday"] == [t.weekday() for t in times] + [7]
    assert ready["at_day"] == [t.day - 1 for t in times] + [31]
    assert ready["at_month"] == [t.month - 1 for t in times] + [12]
    assert [fields.width for fields in pipeline.fields.values()] == [25, 8, 32, 13]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Vocabulary([]), "list of different names"),
        (lambda: Hash(["a", "a"], 9), "list of different names"),
        (lambda: Vocabulary(["a", "b"], into="c"), "one column"),
        (lambda: Log1p("a", into="a"), "a new column"),
        (lambda: TimeParts("at", ["year"]), "weekday"),
        (lambda: TimeParts("at", []), "at least one"),
        (lambda: applied([TimeParts("at", "hour")], {"at": ["2024-01-01"]}), "takes times"),
        (lambda: applied([Vocabulary(["a", "b"])], {"a": [1], "b": ["x"]}), "text or numbers"),
        (lambda: applied([Vocabulary("a", into="b")], {"a": [1], "b": [2]}), "has one already"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
