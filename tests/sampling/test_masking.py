"""Masked items, and the chances that a sampled softmax corrects for."""

import pickle

import numpy as np
import pytest
import scipy.stats
from epochs import in_lockstep, on_ranks
from plain import as_dict

import feedline as fl

of = fl.Dataset.from_arrays


def sequences(lengths, dtype=np.int64):
    items = fl.Ragged.from_lengths((np.arange(sum(lengths)) % 100 + 3).astype(dtype), lengths)
    return of({"row": range(len(lengths)), "items": items})


def masked(data, share, seed=0, token=1):
    (batch,) = fl.Loader(data, len(data), transform=fl.mask("items", share, token=token), seed=seed)
    return batch["items"], batch["target"]


def test_entries_are_hidden_independently_with_their_chance():
    data = sequences([60] * 2000)
    items, target = masked(data, 0.3)
    hidden = items.values == 1
    assert np.array_equal(np.where(hidden, target.values, items.values), data["items"].values)
    assert (target.values[~hidden] == -100).all()
    assert scipy.stats.binomtest(int(hidden.sum()), len(hidden), 0.3).pvalue > 0.001
    grid = hidden.reshape(2000, 60)
    for pairs in (grid[:, 1:] & grid[:, :-1], grid[1:] & grid[:-1], grid[1:, 1:] & grid[:-1, :-1]):
        assert pairs.mean() == pytest.approx(0.09, abs=0.005)
    assert not np.array_equal(masked(data, 0.3, seed=1)[0].values, items.values)


def test_a_row_loses_at_least_one_entry_at_any_place():
    items, target = masked(sequences([0, 5] * 1000 + [0], np.int8), 0, token=300)
    hidden = (items.values == 300).reshape(1000, 5)
    assert (hidden.sum(1) == 1).all() and target.lengths[::2].sum() == 0
    assert scipy.stats.chisquare(hidden.sum(0)).pvalue > 0.001
    assert masked(sequences([0, 0]), 0.5)[1].lengths.tolist() == [0, 0]


def test_lists_of_one_length_are_masked_like_ragged_ones():
    data = sequences([4] * 9)
    fixed = masked(data.with_columns(items=data["items"].values.reshape(9, 4)), 0.3)
    for found, wanted in zip(fixed, masked(data, 0.3), strict=True):
        assert np.array_equal(found, wanted.values.reshape(9, 4))


def test_padding_is_no_target():
    transform = [fl.mask("items", 1, token=1), lambda columns, rng: dict(columns)]
    outputs = {"x": fl.pad("items"), "y": fl.pad("target"), "chosen": fl.pad("target", fill=0)}
    (batch,) = fl.Loader(sequences([1, 2]), 2, transform=transform, outputs=outputs)
    assert batch["x"].values.tolist() == [[1, 0], [1, 1]]
    assert batch["y"].values.tolist() == [[3, -100], [4, 5]]
    assert batch["chosen"].values.tolist() == [[3, 0], [4, 5]]


def test_a_token_that_an_item_has_is_refused():
    with pytest.raises(ValueError, match='"items" has the id 5 already'):
        masked(sequences([1, 2]), 0.5, token=5)
    assert masked(sequences([1, 2]), 1, token=6)[0].values.tolist() == [6, 6, 6]


def test_masks_and_chances_outlast_a_resume_on_other_ranks():
    data = sequences(np.arange(50) % 9)
    transform = [
        fl.negatives(data, "items", 2, power=1, log_q=True),
        fl.mask("items", 0.3, token=1),
    ]
    options = {"shuffle": True, "tail": "keep", "transform": pickle.loads(pickle.dumps(transform))}
    before = on_ranks(2, data, 4, **options)
    passes = [iter(loader) for loader in before]
    batches = [next(batches) for _ in range(3) for batches in passes]
    after = on_ranks(3, data, 2, **options)
    for loader in after:
        loader.load_state_dict(before[0].state_dict())

    def rows(batches):
        return sorted(
            row for batch in batches for row in zip(*as_dict(batch).values(), strict=True)
        )

    whole = fl.Loader(data, 7, **options)
    first = rows(whole)
    assert rows(batches + in_lockstep(after)) == first != rows(whole)


@pytest.mark.parametrize("power", [0, 0.75, 1, -1])
def test_log_q_is_the_logarithm_of_the_share_of_the_draws(power):
    log = of({"item": np.repeat([5, 10**12, -3], [2, 4, 9])})
    unseen = fl.negatives(log, "item", 20_000, power=power, log_q=True, into="drawn")
    (batch,) = fl.Loader(of({"item": [77, 5]}), 2, transform=unseen)
    drawn, log_q = batch["drawn"], batch["drawn_log_q"]
    assert log_q.dtype == batch["item_log_q"].dtype == np.float32
    for item in (5, 10**12, -3):
        (chance,) = np.exp(np.unique(log_q[drawn == item]))
        assert chance == pytest.approx((drawn[0] == item).mean(), abs=0.012)
    total = 2.0**power + 4.0**power + 9.0**power
    assert np.exp(batch["item_log_q"]) == pytest.approx([1 / total, 2.0**power / total])


def test_in_batch_negatives_need_no_draws():
    data = of({"items": [[7, 7], [], [8]]})
    (batch,) = fl.Loader(data, 3, transform=fl.negatives(data, "items", 0, power=1, log_q=True))
    assert batch["negatives"].values.shape == (3, 0)
    assert batch["items_log_q"].lengths.tolist() == [2, 0, 1]
    assert np.exp(batch["items_log_q"].values) == pytest.approx([2 / 3, 2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: fl.mask("items", 15, token=1), "from 0 to 1"),
        (lambda data: fl.mask("items", 0.2, token=0.5), "token must"),
        (lambda data: fl.mask("item", 0.2, token=1), 'no column "item"'),
        (lambda data: fl.mask("row", 0.2, token=1), "lists of ids"),
        (lambda data: fl.mask("items", 0.2, token=1, target="row"), "another target="),
        (lambda data: fl.negatives(data, "items", 1, log_q=True, distinct=True), "independent"),
    ],
)
def test_wrong_arguments_say_what_to_do(make, message):
    data = sequences([1, 2])
    with pytest.raises(ValueError, match=message):
        fl.Loader(data, 2, transform=make(data))
