from itertools import islice

import numpy as np
import pytest
from epochs import numbered, sequence_of
from twins import sampling as twin

import feedline as fl


def labelled(labels):
    return fl.Dataset.from_arrays({"row": np.arange(len(labels)), "label": labels})


def rows_of_epochs(data, shares, epochs, count=None, seed=0):
    order = fl.mix("label", shares, count=count)
    loader = fl.Loader(data, 997, order=order, seed=seed, outputs={"row": "row"}, prefetch=0)
    return [row for _ in range(epochs) for row in sequence_of(loader)]


@pytest.mark.parametrize("seed", range(12))
def test_the_sequence_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(1, 14)
    labels = [*range(classes), *rng.geometric(0.6, rng.integers(900)).tolist()]
    shares = dict(enumerate(rng.dirichlet(np.ones(classes)).tolist()))
    count = int(rng.integers(1, 400))
    wanted = list(islice(twin.mixed_rows(labels, shares, seed), 3 * count))
    assert rows_of_epochs(labelled(labels), shares, 3, count, seed) == wanted


@pytest.mark.parametrize(
    "weights",
    [
        [1],
        [1, 1, 1],
        [9999, 1],
        [300] + [1] * 300,
        [1.618**i for i in range(20)],
        [1 / i for i in range(1, 500)],
    ],
    ids=len,
)
def test_every_stretch_has_the_shares_even_across_epochs(weights):
    shares = np.array(weights) / sum(weights)
    labels = np.arange(2000) % (len(shares) + 1)
    found = labels[rows_of_epochs(labelled(labels), dict(enumerate(shares)), 5)]
    assert len(found) == 10_000 and found.max() < len(shares)
    for value, share in enumerate(shares):
        ahead = np.cumsum(found == value) - share * np.arange(len(found))
        assert np.ptp(ahead) < 3.4


def test_no_row_repeats_before_its_class_is_used_up():
    labels = np.repeat([0, 1, 2], [700, 30, 1])
    rows = np.array(rows_of_epochs(labelled(labels), {0: 0.5, 1: 0.25, 2: 0.25}, 40, count=140))
    for value in range(3):
        members = np.flatnonzero(labels == value)
        walk = rows[labels[rows] == value]
        laps = walk[: len(walk) // len(members) * len(members)].reshape(-1, len(members))
        assert len(laps) >= 4 and (np.sort(laps) == members).all()
        assert len(np.unique(laps, axis=0)) == (len(laps) if len(members) > 1 else 1)


def test_a_far_epoch_is_reached_at_once():
    loader = fl.Loader(numbered(40), 40, order=fl.mix("label", {0: 0.5, 1: 0.5}, count=2**55))
    assert loader.batch(2**63 - 1, len(loader) - 2)["label"].sum() == 20


@pytest.mark.parametrize(
    ("column", "classes"),
    [
        (["no", "no", "yes", "maybe"], ("no", "yes")),
        (np.array([0.1, 0.1, 1, 3], np.float32), (0.1, 1)),
        (np.array([2**63, 2**63, 0, 2**63 + 1], np.uint64), (2**63, False)),
        (fl.Ragged.from_lengths([-1, -1, 1, 0], [1] * 4), (np.int64(-1), 1.0)),
    ],
)
def test_classes_of_any_type(column, classes):
    data = numbered(4).with_columns(label=column)
    assert sorted(rows_of_epochs(data, dict.fromkeys(classes, 0.5), 1)) == [0, 1, 2, 2]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([-1, 1], "class 0. Among its classes are -1, 1"),
        (["0", "1"], "class 0. Among its classes are '0', '1'"),
        ([0, 1, np.nan], 'row 2 of "label" has no class'),
        (["a", ""], 'row 1 of "label" has no class'),
        ([[0, 1], [1]], "one value a row"),
    ],
)
def test_a_column_without_the_classes_is_an_error(labels, message):
    with pytest.raises(ValueError, match=message):
        rows_of_epochs(labelled(labels), {0: 0.5, 1: 0.5}, 1)


@pytest.mark.parametrize(
    "shares", [{1: 0.5}, {0: 0.7, 1: 0.7}, {0: 3, 1: 1}, {0: 1, 1: 0}, {0: np.nan}, {}, [0.5, 0.5]]
)
def test_wrong_shares_are_refused(shares):
    with pytest.raises(ValueError, match="must"):
        fl.mix("label", shares)


@pytest.mark.parametrize("order", [fl.mix, fl.downsample])
def test_a_share_that_no_real_holds(order):
    with pytest.raises(ValueError, match="above 0 and at most 1"):
        order("label", {0: 10**400})
