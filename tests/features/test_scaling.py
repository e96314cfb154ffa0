import bisect
import math
import statistics

import numpy as np
import pytest
from plain import as_lists
from ragged_data import ragged

import feedline as fl
from feedline.features import Bucketize, Log1p, MinMax, Pipeline, Standardize, quantiles


def applied(step, train, test=None):
    pipeline = Pipeline([step]).fit(fl.Dataset.from_arrays({"a": train}))
    return pipeline({"a": train if test is None else test})["a"]


def test_log1p_equals_the_math_module():
    counts = [*range(4100), 0.5, 1e-30, 4095.5, 1e300, math.inf]
    wanted = np.float32([math.log1p(count) for count in counts])
    np.testing.assert_array_equal(applied(Log1p("a"), counts), wanted, strict=True)
    assert applied(Log1p("a"), [np.nan, -1, -0.5, -np.inf]).tolist() == [0] * 4
    assert as_lists(applied(Log1p("a"), ragged([[0, -3], []]))) == [[0, 0], []]


def test_min_max_fits_each_field_on_its_finite_values():
    train = [[2, 7, np.nan], [6, 7, np.nan], [np.nan, np.inf, np.nan]]
    test = [[3, 8, 5], [10, np.nan, np.nan]]
    assert applied(MinMax("a"), train, test).tolist() == [[0.25, 1, 5], [2, 0, 0]]
    assert applied(MinMax("a", minima=0), [2, 8]).tolist() == [0.25, 1]
    assert applied(MinMax("a", ranges=12), [2, 8]).tolist() == [0, 0.5]


def test_min_max_takes_the_constants_of_paddlerec():
    minima, ranges = (
        [0, -3, *[0] * 11],
        [20, 603, 100, 50, 64000, 500, 100, 50, 500, 10, 10, 10, 50],
    )
    counts = np.arange(13.0) - 1
    wanted = np.float32(
        [(c - low) / span for c, low, span in zip(counts, minima, ranges, strict=True)]
    )
    found = applied(MinMax("a", minima=minima, ranges=ranges), [counts])
    np.testing.assert_array_equal(found[0], wanted)
    with pytest.raises(ValueError, match="1 fields, but 13 minima"):
        applied(MinMax("a", minima=minima), [1.0])


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (-1e15, 1), (1e-310, 1e-311), (0, 1e305)])
def test_standardize_equals_the_statistics_module(centre, spread):
    values = (centre + spread * np.random.default_rng(0).standard_normal(500)).tolist()
    mean, deviation = statistics.mean(values), statistics.pstdev(values)
    train = np.stack([[*values, np.nan], np.full(501, 0.1)], axis=1)
    found = applied(Standardize("a"), train)
    wanted = [*((value - mean) / deviation for value in values), 0]
    np.testing.assert_allclose(found[:, 0], wanted, rtol=1e-6)
    assert not found[:, 1].any()


def test_given_boundaries_equal_bisect():
    boundaries, values = [-1, 0.7, 5], [-np.inf, -1, 0, 0.7, 4.99, 5, np.inf]
    wanted = [*(bisect.bisect_right(boundaries, value) for value in values), 4]
    for dtype in "float32", "float64":
        found = applied(Bucketize("a", boundaries), np.array([*values, np.nan], dtype))
        assert found.tolist() == wanted
    assert applied(Bucketize("a", boundaries), [-2, -1, 1]).tolist() == [0, 1, 2]


def test_quantiles_fill_the_buckets_evenly():
    rng = np.random.default_rng(0)
    spread = [rng.standard_normal(8000), -rng.exponential(1e9, 8000), rng.permutation(8000)]
    skewed = np.where(np.arange(8000) < 7900, 0, 9)
    train = np.stack([*spread, skewed, np.full(8000, np.nan)], axis=1)
    pipeline = Pipeline([Bucketize("a", 8)]).fit(fl.Dataset.from_arrays({"a": train}))
    found = pipeline({"a": train})["a"].T
    assert pipeline.fields["a"].sizes == (9, 9, 9, 3, 2)
    np.testing.assert_allclose([np.bincount(ids) for ids in found[:3]], 1000, atol=2)
    assert (np.bincount(found[3]).tolist(), set(found[4])) == ([7900, 100], {1})


@pytest.mark.parametrize("step", [Log1p("a"), MinMax("a"), Standardize("a"), Bucketize("a", 2)])
def test_text_and_times_are_refused(step):
    for column in ["1"], np.array([1], "M8[s]"):
        with pytest.raises(ValueError, match='takes numbers, but "a" is'):
            applied(step, column)


@pytest.mark.parametrize(("rows", "step"), [(100, 36), (300_000, 1), (300_000, 1000)])
def test_timestamps_that_lie_close_together_fill_the_buckets_evenly(rows, step):
    data = fl.Dataset.from_arrays({"at": 1_700_000_000_000 + step * np.arange(rows)})
    ids = Pipeline([Bucketize("at", 4)]).fit(data).transform(data)["at"]
    np.testing.assert_allclose(np.bincount(ids), rows / 4, rtol=0.003)


def test_quantiles_are_rounded_alike_for_any_order_and_any_merge(monkeypatch):
    monkeypatch.setattr(quantiles, "MOST_VALUES", 50)
    rng = np.random.default_rng(0)
    fields = [1e9 + rng.random(900), -rng.integers(0, 9, 900), rng.standard_normal(900)]
    rows, found = np.stack([*fields, np.full(900, np.nan)], axis=1), []
    for parts in 1, 7, 300:
        whole = quantiles.Quantiles(4)
        for part in np.array_split(rng.permutation(rows), parts):
            own = quantiles.Quantiles(4)
            own.add(part)
            whole.merge(own.export())
        found.append(whole.boundaries(3, 1))
    assert found[0] == found[1] == found[2]
    for boundaries, values in zip(found[0], fields, strict=False):
        np.testing.assert_allclose(boundaries, np.sort(values)[[300, 600]], atol=0.2, rtol=0)
