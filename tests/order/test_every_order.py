"""What holds for every order, on every kind of view."""

import hashlib
import json
import pickle

import numpy as np
import pytest
from epochs import batches_of, in_lockstep, numbered, on_ranks, rows_of, sequence_of
from plain import as_dict

import feedline as fl

ORDERS = {
    "file": lambda data: {},
    "shuffle": lambda data: {"shuffle": True},
    "by_length": lambda data: {"order": fl.by_length("items")},
    "budget": lambda data: {"order": fl.by_length("items", budget=48)},
    "sample": lambda data: {"order": fl.sample(data["row"] % 3, count=len(data) + 7)},
    "downsample": lambda data: {"order": fl.downsample("label", {0: 0.5})},
    "mix": lambda data: {"order": fl.mix("label", {0: 0.5, 1: 0.5}, count=len(data) // 2 * 2)},
    "by_block": lambda data: {"order": fl.by_block(block_rows=7, window_blocks=3)},
}
VIEWS = {
    "whole": lambda: numbered(53),
    "filtered": lambda: numbered(700).filter(np.arange(700) % 13 == 1),
    "split": lambda: numbered(5000).split([0.99, 0.01], seed=1)[1],
    "joined": lambda: fl.concat([numbered(90)[60:], numbered(90)[50::-2]]),
    "log": lambda: (
        numbered(60)
        .with_columns(user=np.arange(60) % 7)
        .select("row", "label", "user")
        .sort_by("user")
        .k_core({"user": 2})
        .with_history("label", by="user", length=3)
        .join(numbered(60).select("row", "items"), "row")
        .split_last([1], by="user")[0]
    ),
}


class Case:
    def __init__(self, order, data):
        self.order, self.data = order, data

    def loaders(self, world_size=1, batch_size=4, **options):
        batch_size = None if self.order == "budget" else batch_size
        options = {"seed": 5, **ORDERS[self.order](self.data), **options}
        return on_ranks(world_size, self.data, batch_size, **options)

    def assert_whole_epoch(self, sequence):
        rows = self.data["row"].tolist()
        if self.order == "sample":
            assert len(sequence) == len(rows) + 7
            assert set(sequence) <= {row for row in rows if row % 3}
        elif self.order == "downsample":
            rare = {row for row in rows if row % 4 == 0}
            assert rare <= set(sequence) <= set(rows)
            assert len(sequence) == len(set(sequence))
            assert len(sequence) - len(rare) == round((len(rows) - len(rare)) / 2)
        elif self.order == "mix":
            assert len(sequence) == len(rows) // 2 * 2 and set(sequence) <= set(rows)
            assert sum(row % 4 == 0 for row in sequence) == len(rows) // 2
        else:
            assert sorted(sequence) == sorted(rows)


@pytest.fixture(params=[(order, view) for order in ORDERS for view in VIEWS], ids="-".join)
def case(request):
    order, view = request.param
    return Case(order, VIEWS[view]())


@pytest.mark.parametrize("tail", ["keep", "pad"])
def test_an_epoch_has_each_row_once_in_equal_steps(case, tail):
    for world_size, batch_size in [(1, 1), (1, 100), (2, 4), (3, 2), (5, 3)]:
        loaders = case.loaders(world_size, batch_size, tail=tail)
        for _ in range(2):
            batches = in_lockstep(loaders)
            assert len(batches) == world_size * len(loaders[0])
            case.assert_whole_epoch(sequence_of(batches))
            for batch in batches:
                assert (
                    batch["items"].values == np.repeat(batch["row"], batch["items"].lengths)
                ).all()
                if case.order == "budget":
                    assert len(batch["row"]) * batch["items"].lengths.max() <= 48
                else:
                    assert (1 if tail == "keep" else batch_size) <= len(batch["row"]) <= batch_size


def test_drop_gives_the_whole_steps_of_pad(case):
    padded = batches_of(in_lockstep(case.loaders(3, tail="pad")))
    dropped = batches_of(in_lockstep(case.loaders(3, tail="drop")))
    assert dropped == padded[: len(dropped)]
    assert len(padded) - len(dropped) in (0, 3)
    assert all(dropped)


def test_only_seed_and_epoch_decide_the_order(case):
    (loader,) = case.loaders(prefetch=2)
    epochs = [batches_of(loader), batches_of(loader)]
    assert epochs == [
        [rows_of(case.loaders()[0].batch(epoch, step)) for step in range(len(loader))]
        for epoch in range(2)
    ]
    others = [epochs[1], batches_of(case.loaders(seed=6)[0])]
    assert all((other == epochs[0]) == (case.order == "file") for other in others)


def states_after_each_step(loaders, epochs=2):
    """The batches of an unbroken run, and each state with the number of batches before it."""
    batches, states = [], [(loaders[0].state_dict(), 0)]
    for _ in range(epochs):
        for step in zip(*loaders, strict=True):
            batches += step
            assert all(loader.state_dict() == loaders[0].state_dict() for loader in loaders)
            states.append((json.loads(json.dumps(loaders[0].state_dict())), len(batches)))
    return batches, states


def resumed(loaders, state, epochs=2):
    for loader in loaders:
        loader.load_state_dict(state)
    return [batch for _ in loaders[0].epochs(epochs) for batch in in_lockstep(loaders)]


@pytest.mark.parametrize("tail", ["keep", "drop", "pad"])
def test_a_resume_at_any_step_equals_the_unbroken_run(case, tail):
    def noise(columns, rng):
        columns["noise"] = rng.random(len(columns["row"]))

    options = {"tail": tail, "transform": [noise, fl.negatives(case.data, "row", 2)]}
    batches, states = states_after_each_step(case.loaders(2, **options))
    wanted = list(map(as_dict, batches))
    loaders = case.loaders(2, seed=99, **options)
    for state, done in states:
        assert list(map(as_dict, resumed(loaders, state))) == wanted[done:]


@pytest.mark.parametrize(("world_size", "batch_size"), [(3, 4), (1, 5), (2, 7)])
def test_a_resume_on_other_steps_finishes_the_same_sequence(case, world_size, batch_size):
    batches, states = states_after_each_step(case.loaders(2), epochs=1)
    keeping, padding = (case.loaders(world_size, batch_size, tail=t) for t in ("keep", "pad"))
    for state, done in states[1:-1]:
        rest = sequence_of(batches[done:])
        assert sequence_of(resumed(padding, state, epochs=1)) == rest
        if len(rest) >= world_size:
            assert sequence_of(resumed(keeping, state, epochs=1)) == rest
        else:
            with pytest.raises(ValueError, match=r'tail="pad".*tail="drop"'):
                resumed(keeping, state)


def test_negatives_survive_a_resume_on_other_steps(case):
    def negatives_of(batches):
        return [row for batch in batches for row in batch["negatives"][batch["valid"]].tolist()]

    options = {"tail": "pad", "transform": fl.negatives(case.data, "row", 2, unseen_by="label")}
    batches, states = states_after_each_step(case.loaders(2, **options), epochs=1)
    loaders = case.loaders(3, 5, seed=99, **options)
    for state, done in states[1:-1]:
        assert negatives_of(resumed(loaders, state, epochs=1)) == negatives_of(batches[done:])


def test_an_epoch_survives_a_new_shape_at_every_step(case):
    rng = np.random.default_rng(0)
    state, sequence = case.loaders()[0].state_dict(), []
    while state["epoch"] == 0:
        loaders = case.loaders(*rng.integers(1, 4, 2), tail="pad")
        for loader in loaders:
            loader.load_state_dict(state)
            sequence += rows_of(next(iter(loader)))
        state = loaders[-1].state_dict()
    case.assert_whole_epoch(sequence)


def test_a_loader_pickles_in_the_middle_of_a_pass(case):
    (loader,) = case.loaders(prefetch=2)
    batches = iter(loader)
    next(batches), next(batches)
    copy = pickle.loads(pickle.dumps(loader))
    assert copy.state_dict() == loader.state_dict()
    copy.load_state_dict(copy.state_dict())
    assert batches_of(copy) == batches_of(batches)


def test_a_state_is_refused_by_every_other_order():
    data = numbered(53)
    loaders = [Case(order, data).loaders()[0] for order in ORDERS]
    for order in (
        fl.by_length("items", budget=49),
        fl.sample(data["row"] % 4, count=60),
        fl.sample(data["row"] % 3),
        fl.downsample("label", {0: 0.6}),
        fl.mix("label", {0: 0.5, 1: 0.5}),
        fl.mix("label", {0: 0.4, 1: 0.6}),
        fl.by_block(block_rows=7, window_blocks=4),
    ):
        loaders.append(fl.Loader(data, None if hasattr(order, "budget") else 4, order=order))
    for saved in loaders:
        for loader in loaders:
            if loader is not saved:
                with pytest.raises(ValueError, match="another order"):
                    loader.load_state_dict(saved.state_dict())


# The same seed gives the same batches in every release. Never update these: a change to an order
# needs a new ORDER_VERSION, and the old one kept.
PINNED = {
    "file": ([2200, 3022, 2230, 1507], "30de12493b67a348", "c9548b158b76a87d-66a844ce6e5f9b5c"),
    "shuffle": ([129, 4658, 52, 759], "a89d2f1943115d09", "c9548b158b76a87d-fb9653eca6b497e5"),
    "by_length": (
        [6745, 7108, 3995, 1432],
        "624fc270d5dda4ab",
        "c9548b158b76a87d-1d4f97d316531288",
    ),
    "budget": ([6690, 4688, 8813, 717], "17d172ab85a2094b", "c9548b158b76a87d-d960fc659fe8944c"),
    "sample": ([6638, 5819, 593, 4489], "d04dd22b2024006e", "c9548b158b76a87d-ae811a9454a28a67"),
    "downsample": (
        [207, 3808, 4481, 3022],
        "3709b39a9918c2b1",
        "c9548b158b76a87d-0de1156432ad6cf2",
    ),
    "mix": ([2096, 1869, 1900, 3975], "3e6be672809f5a72", "c9548b158b76a87d-558f02ae4dc48d61"),
    "by_block": ([5810, 1364, 4668, 4133], "82395088d186920e", "c9548b158b76a87d-c1e4b6a85888eec1"),
}


@pytest.mark.parametrize("order", ORDERS)
def test_sequences_and_fingerprints_are_pinned(order):
    assert pin(order) == PINNED[order]


def pin(order):
    data = numbered(9000).split([0.9, 0.1], seed=0)[0]
    loaders = Case(order, data).loaders(3, 50)
    epochs = [batches_of(in_lockstep(loaders)) for _ in range(2)]
    digest = hashlib.sha256(json.dumps(epochs).encode()).hexdigest()[:16]
    hashes, _, rows = loaders[0].state_dict()["fingerprint"].rpartition("-")
    assert int(rows) == len(data)
    return epochs[0][0][:4], digest, hashes
