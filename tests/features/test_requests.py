"""A request gets what its row got in training, in whatever form it comes."""

import pickle
from datetime import datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from plain import as_lists

import feedline as fl
from feedline.columns.chunks import schema_of
from feedline.features import (
    Bucketize,
    Hash,
    Log1p,
    MinMax,
    Pipeline,
    Standardize,
    TimeParts,
    Vocabulary,
)

ROWS = 40
STEPS = [
    Vocabulary("site", min_count=2),
    Vocabulary("user", min_count=2, dtype="int32"),
    Vocabulary(["item", "history"], min_count=2),
    Vocabulary("sessions"),
    Vocabulary("pair", shared=True),
    Hash("tags", 99),
    Hash("city", 99),
    Bucketize("price", [0.7, 1], into="bucket"),
    MinMax("price", into="scaled"),
    Standardize("price"),
    Log1p("views"),
    Standardize("point"),
    TimeParts("at", ["hour", "weekday", "day", "month"]),
]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)

    def gappy(value):
        return None if rng.random() < 0.25 else value

    def number():
        return gappy(int(rng.zipf(1.5)) % 1000)

    def word():
        return gappy(f"é{rng.zipf(1.5)}")

    def several(draw):
        return gappy([draw() for _ in range(rng.integers(3))])

    return [
        {
            "site": word(),
            "user": number(),
            "item": number(),
            "history": several(number),
            "sessions": several(lambda: several(word)),
            "pair": [number(), number()],
            "tags": several(word),
            "city": number(),
            "price": gappy(float(rng.choice([0.7, 0.99999999, 0.1, 3.3]))),
            "views": several(number),
            "point": [gappy(rng.random()), gappy(rng.random())],
            "at": gappy(datetime(2024, 1, 1) + timedelta(hours=int(rng.integers(9999)))),
            "weights": several(rng.random),
        }
        for _ in range(ROWS)
    ]


@pytest.fixture(scope="module")
def arrow(rows):
    table = pa.Table.from_pylist(rows)
    types = {
        "pair": pa.list_(pa.int64(), 2),
        "point": pa.list_(pa.float32(), 2),
        "price": pa.float32(),
        "weights": pa.list_(pa.float32()),
    }
    return table.cast(pa.schema((f.name, types.get(f.name, f.type)) for f in table.schema))


@pytest.fixture(scope="module")
def trained(arrow, tmp_path_factory):
    data, folder = fl.Dataset.from_arrow(arrow), tmp_path_factory.mktemp("saved")
    pipeline = Pipeline(STEPS).fit(data)
    pipeline.save(folder)
    return Pipeline.load(folder), pipeline.transform(data)


def assert_served(served, wanted):
    assert schema_of(served) == wanted.schema
    for name in wanted.schema:
        assert as_lists(served[name]) == as_lists(wanted[name]), name


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("form", ["records", "lists", "tuples", "pandas", "polars"])
def test_each_request_equals_its_row_in_training(rows, trained, form):
    pipeline, wanted = trained
    if form in ("pandas", "polars"):
        frame = pytest.importorskip(form).DataFrame
    make = {
        "records": lambda rows: rows,
        "lists": columns_of,
        "tuples": lambda rows: {name: tuple(own) for name, own in columns_of(rows).items()},
    }.get(form, lambda rows: frame(columns_of(rows)))
    for start, stop in [(row, row + 1) for row in range(ROWS)] + [(0, ROWS)]:
        served = pipeline(make(rows[start:stop]))
        served["at"] = served["at"].astype("M8[us]")
        assert_served(served, wanted[start:stop])


def test_an_arrow_table_and_no_rows(arrow, trained):
    pipeline, wanted = trained
    assert_served(pipeline(arrow), wanted)
    assert_served(pipeline([]), wanted[:0])
    assert_served(pickle.loads(pickle.dumps(pipeline))(arrow[3:4]), wanted[3:4])


def test_the_result_suits_a_layout(rows, trained):
    served = trained[0]([rows[0] | {"history": None}])
    assert type(served) is dict  # as JAX and other frameworks take
    assert fl.pad("history", length=2)(served).mask.tolist() == [[False, False]]


def test_a_key_that_some_records_lack_is_a_gap_and_a_zone_counts(rows, trained):
    late = datetime(2024, 3, 5, 23, tzinfo=timezone(timedelta(hours=-2)))
    served = trained[0]([rows[0] | {"at": late}, {"pair": [1, 1], "point": [0, 0]}])
    assert (served["site"][1], served["at_hour"].tolist()) == (1, [1, 24])


@pytest.mark.parametrize("values", [[2**60 + 1, None], [np.int64(2**60 + 1), np.nan]])
def test_a_large_id_beside_a_gap_is_exact(values):
    data = fl.Dataset.from_arrays({"a": [2**60, 2**60 + 1]})
    assert Pipeline([Vocabulary("a")]).fit(data)({"a": values})["a"].tolist() == [4, 1]


def test_a_request_sees_an_update():
    first, later = (fl.Dataset.from_arrays({"a": [word]}) for word in "xy")
    pipeline = Pipeline([Vocabulary("a")]).fit(first)
    assert pipeline({"a": ["y"]})["a"].tolist() == [2]
    assert pipeline.update(later)({"a": ["y"]})["a"].tolist() == [4]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("user", "7"),
        ("user", 0.5),
        ("user", 2**70),
        ("site", 7),
        ("site", "\ud800"),
        ("history", ["7"]),
        ("tags", [7]),
        ("price", "0.7"),
        ("pair", [1, 2, 3]),
        ("pair", 1),
        ("pair", None),
        ("point", [1.0]),
        ("at", "2024-01-01"),
        ("at", 1_700_000_000),
    ],
)
def test_another_type_or_shape_names_its_column(rows, trained, name, value):
    with pytest.raises(ValueError, match=f'"{name}"'):
        trained[0]([rows[0] | {name: value}])


def test_absent_and_uneven_columns_are_named(rows, trained):
    request = columns_of(rows[:2])
    with pytest.raises(ValueError, match='"site" has 1'):
        trained[0](request | {"site": ["a"]})
    for name in "site", "history":
        with pytest.raises(KeyError, match=f'no column "{name}"'):
            trained[0]({key: own for key, own in request.items() if key != name})
