"""Rows of another type than the fit's get the same results, or a refusal."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Bucketize, Pipeline, Stack, Standardize, TimeParts, Vocabulary

of = fl.Dataset.from_arrays


def test_wider_reals_get_the_buckets_of_the_fit():
    values = np.arange(1, 10) / 10
    pipeline = Pipeline([Bucketize("x", 9)]).fit(of({"x": values.astype(np.float32)}))
    narrow, wide = (pipeline.transform(of({"x": values.astype(t)}))["x"] for t in ("f4", "f8"))
    assert narrow.tolist() == wide.tolist() and len(set(wide)) == 9


@pytest.mark.parametrize("zones", [("Asia/Tokyo", None), (None, "UTC")])
def test_times_have_a_zone_in_both_or_neither(zones):
    fitted, other = (pa.array([datetime(2024, 1, 2, 8)], pa.timestamp("s", z)) for z in zones)
    pipeline = Pipeline([TimeParts("t", "hour")]).fit(of({"t": fitted}))
    with pytest.raises(ValueError, match="offset or zone"):
        pipeline.transform(of({"t": other}))
    with pytest.raises(ValueError, match="offset or zone"):
        pipeline(pa.table({"t": other}))
    assert pipeline({"t": np.array(["2024-01-02T08"], "M8[s]")})["t_hour"].tolist() == [8]


def test_a_gap_in_one_row_of_a_stack_rounds_no_other():
    times = 1_700_000_000 + np.arange(0, 100, 10)
    train = of({"time": times, "n": np.arange(10)})
    pipeline = Pipeline([Stack(["time", "n"], into="x"), Standardize("x", into="z")]).fit(train)
    wanted = pipeline.transform(train)["z"][5].tolist()
    rows = {"time": times[[5, 1]], "n": [5, np.nan]}
    assert pipeline(rows)["z"][0].tolist() == wanted
    assert pipeline.transform(of(rows))["z"][0].tolist() == wanted


def test_a_gap_among_unsigned_ids_names_its_column():
    pipeline = Pipeline([Vocabulary("u")]).fit(of({"u": np.array([2**63 + 1, 5], np.uint64)}))
    with pytest.raises(ValueError, match='"u" is uint64'):
        pipeline({"u": [2**63 + 1, None]})
