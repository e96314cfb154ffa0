import numpy as np
import pytest
from epochs import numbered, sequence_of
from scipy.stats import chisquare

import feedline as fl


def test_the_weights_add_up_to_each_class():
    classes = np.random.default_rng(0).choice([0, 1, 2, 3], 1000, p=[0.7, 0.2, 0.09, 0.01])
    data = numbered(1000).with_columns(label=classes.astype(np.float32))
    (batch,) = fl.Loader(data, 1000, order=fl.downsample("label", {0: 0.1, 1.0: 0.5, 3: 1e-9}))
    labels, counts = batch["label"].astype(int), np.bincount(classes)
    assert batch["sample_weight"].dtype == np.float32
    assert np.bincount(labels).tolist() == [
        round(counts[0] / 10),
        round(counts[1] / 2),
        counts[2],
        1,
    ]
    np.testing.assert_allclose(np.bincount(labels, batch["sample_weight"]), counts, rtol=1e-6)
    assert (np.diff(labels) != 0).sum() > len(labels) / 2


def test_each_epoch_chooses_anew():
    loader = fl.Loader(numbered(40), 40, order=fl.downsample("label", {0: 0.2}), prefetch=0)
    seen = np.bincount([row for _ in range(300) for row in sequence_of(loader)])
    assert (seen[::4] == 300).all()
    assert chisquare(np.delete(seen, np.s_[::4])).pvalue > 1e-4


@pytest.mark.parametrize(
    ("column", "frequent"),
    [
        (["no", "no", "yes", "no", "no"], "no"),
        ([False, False, True, False, False], 0),
        (np.array([0.1, 0.1, 1, 0.1, 0.1], np.float32), 0.1),
        (fl.Ragged.from_lengths([-1, -1, 1, -1, -1], [1] * 5), np.int64(-1)),
    ],
)
def test_classes_of_any_type(column, frequent):
    data = numbered(5).with_columns(label=column)
    order = fl.downsample("label", {frequent: 0.25})
    (batch,) = fl.Loader(data, 5, order=order, outputs={"row": "row"})
    assert batch["sample_weight"].tolist() == [1 if row == 2 else 4 for row in batch["row"]]
    assert len(batch["row"]) == 2


def test_a_class_that_no_row_has_is_an_error():
    for column, listed in [([-1, 1, -1], "-1, 1"), (["b", "a", "b"], "'a', 'b'")]:
        with pytest.raises(ValueError, match=f"class 0. Among its classes are {listed}"):
            data = numbered(3).with_columns(label=column)
            fl.Loader(data, 2, order=fl.downsample("label", {0: 0.5}))


@pytest.mark.parametrize("shares", [{0: 0}, {0: 1.5}, {0: "0.1"}, {0: np.nan}, {}, 0.1, {None: 1}])
def test_wrong_shares_are_refused(shares):
    with pytest.raises(ValueError, match="must"):
        fl.downsample("label", shares)
