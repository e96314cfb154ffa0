import numpy as np
import pytest
from epochs import numbered, sequence_of
from scipy.stats import chisquare

import feedline as fl


@pytest.mark.parametrize("scale", [1, 1e-300, 1e307])
def test_rows_are_drawn_in_proportion_and_independently(scale):
    shares = np.array([0, 0.1, 0.2, 0, 0.7, 0])
    order = fl.sample(shares * 10 * scale, count=60_000)
    rows = np.array(sequence_of(fl.Loader(numbered(6), 10_000, order=order)))
    pairs = np.bincount(rows[::2] * 6 + rows[1::2], minlength=36)
    fair = np.outer(shares, shares).ravel() * 30_000
    assert not pairs[fair == 0].any()
    assert chisquare(pairs[fair > 0], fair[fair > 0]).pvalue > 1e-4


def test_weights_may_be_a_column_and_are_copied():
    data = numbered(20)
    weights = data["label"].astype(float)
    order = fl.sample(weights)
    weights[:] = 1
    by_name = sequence_of(fl.Loader(data, 8, order=fl.sample("label")))
    assert len(by_name) == 20 and by_name == sequence_of(fl.Loader(data, 8, order=order))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "row 1 has -1"),
        ([1, 1, np.nan], "row 2 has nan"),
        ([np.inf, 1, 1], "row 0 has inf"),
        ([0, 0, 0], "above 0"),
        ([1, 1], "2 weights, but the data has 3 rows"),
        ([[1, 1, 1]], "one number a row"),
        ("items", "one value a row"),
    ],
)
def test_wrong_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        fl.Loader(numbered(3), 2, order=fl.sample(weights))
