"""Built-in transforms after one another, and inside a user's own."""

import numpy as np
import pytest

import feedline as fl

LOG = fl.Dataset.from_arrays({"item": [1, 1, 1, 2, 3]})
LISTS = fl.Dataset.from_arrays({"item": [[1, 2, 3], [2]]})
HIDE = fl.mask("item", 1, token=9)


def first(data, transform, **options):
    return fl.Loader(data, len(data), transform=transform, **options).batch(0, 0)


def test_no_negatives_replace_the_chances_of_others():
    def drawn(power, into):
        return fl.negatives(LOG, "item", 1, power=power, log_q=True, into=into)

    with pytest.raises(ValueError, match='"item_log_q" already'):
        first(LOG, [drawn(1, "popular"), drawn(0, "uniform")])
    batch = first(LOG, [drawn(1, "some"), drawn(1, "more")])
    assert np.exp(batch["item_log_q"]) == pytest.approx([0.6, 0.6, 0.6, 0.2, 0.2])


def test_negatives_need_the_items_before_they_are_hidden():
    drawn = fl.negatives(LOG, "item", 20)
    with pytest.raises(ValueError, match=r"Put fl\.mask after it"):
        first(LISTS, [HIDE, drawn])
    batch = first(LISTS, [drawn, HIDE])
    assert (batch["negatives"].values != batch["target"].values[:, None]).all()


@pytest.mark.parametrize(
    ("transform", "name"),
    [
        ([HIDE, lambda columns, rng: {"labels": columns["target"]}], "labels"),
        (lambda columns, rng: HIDE({"item": columns["item"]}, rng), "target"),
    ],
)
def test_the_target_is_never_padded_with_a_class(transform, name):
    batch = first(LISTS, transform, outputs={"y": fl.pad(name)})
    assert batch["y"].values.tolist() == [[1, 2, 3], [2, -100, -100]]
