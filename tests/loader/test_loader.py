import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from epochs import batches_of, numbered, on_ranks, rows_of
from plain import as_dict

import feedline as fl


@pytest.fixture(params=[0, 2])
def loader(request):
    return fl.Loader(numbered(18), 4, shuffle=True, prefetch=request.param)


def epoch_of(loader, epoch):
    return [rows_of(loader.batch(epoch, step)) for step in range(len(loader))]


def test_a_batch_has_every_column_of_its_rows():
    data = numbered(1000)
    for batch in fl.Loader(data, 7, shuffle=True):
        assert type(batch) is dict
        assert as_dict(batch) == as_dict(data.take(batch["row"]))


def test_an_epoch_ends_with_its_last_batch(loader):
    stood = [(loader.epoch, loader.step) for _ in loader]
    assert stood == [(0, 1), (0, 2), (0, 3), (0, 4), (1, 0)]
    assert batches_of(islice(loader, 5)) == epoch_of(loader, 1)
    assert batches_of(loader) == epoch_of(loader, 2)


def test_a_look_is_undone(loader):
    iter(loader)
    for _ in range(2):
        assert rows_of(next(iter(loader))) == epoch_of(loader, 0)[0]
        assert loader.state_dict()["units"] == 4
    loader.set_epoch(0)
    assert batches_of(loader) == epoch_of(loader, 0)


def test_a_look_after_a_resume_is_undone_to_the_resumed_place(loader):
    loader.load_state_dict(loader.state_dict() | {"units": 8})
    next(iter(loader))
    assert batches_of(loader) == epoch_of(loader, 0)[2:]


def test_a_shuffled_loader_refuses_to_give_one_batch_for_ever(loader):
    for _ in range(12):
        next(iter(loader)), next(iter(loader)), list(loader)
    for _ in loader.epochs(24):
        next(iter(loader))
    for _ in range(10):
        next(iter(loader))
    with pytest.raises(RuntimeError, match=r"loader\.repeat\(\)"):
        iter(loader)
    batches = loader.repeat()
    assert [rows_of(next(batches)) for _ in range(len(loader))] == epoch_of(loader, 24)


def test_a_loader_in_file_order_gives_its_first_batch_as_often_as_asked():
    loader = fl.Loader(numbered(9), 2)
    assert [rows_of(next(iter(loader))) for _ in range(20)] == [[0, 1]] * 20


@pytest.mark.parametrize("clone", [copy.copy, lambda loader: pickle.loads(pickle.dumps(loader))])
@pytest.mark.parametrize("taken", [0, 1, 3])
def test_a_copy_made_within_an_epoch_gives_the_rest_of_it(loader, clone, taken):
    batches = iter(loader)
    list(islice(batches, taken))
    other = clone(loader)
    rest = [rows for _ in other.epochs(1) for rows in batches_of(other)]
    assert rest == batches_of(batches) == epoch_of(loader, 0)[taken:]


def test_a_copy_made_after_a_look_skips_nothing(loader):
    next(iter(loader))
    assert batches_of(pickle.loads(pickle.dumps(loader))) == epoch_of(loader, 0)


def failing(row, times, error=OSError):
    failures = iter(range(times))

    def transform(columns, rng):
        if row in columns["row"] and next(failures, None) is not None:
            raise error

    return transform


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("row", [0, 2, 6])
def test_after_an_error_the_epoch_goes_on_at_the_batch_that_failed(prefetch, error, row):
    loader = fl.Loader(numbered(10), 2, transform=failing(row, 1, error), prefetch=prefetch)
    epochs, seen = [], []
    for epoch in loader.epochs(2):
        epochs.append(epoch)
        with suppress(error):
            for batch in loader:
                seen += rows_of(batch)
    assert epochs == [0, 0, 1] and seen == list(range(10)) * 2


def test_epochs_end_even_if_a_batch_always_fails():
    loader = fl.Loader(numbered(10), 2, transform=failing(6, 100))
    epochs = []
    for epoch in loader.epochs(2):
        epochs.append(epoch)
        with pytest.raises(OSError):
            list(loader)
    assert epochs == [0, 0, 1, 1]


def test_an_abandoned_pass_counts_until_the_next_begins(loader):
    list(islice(loader, 2))
    assert (loader.epoch, loader.step, loader.state_dict()["units"]) == (0, 2, 8)
    assert batches_of(loader) == epoch_of(loader, 1)


def test_set_epoch_keeps_the_position_in_the_current_epoch(loader):
    list(islice(loader, 2))
    loader.set_epoch(0)
    assert batches_of(loader) == epoch_of(loader, 0)[2:]
    loader.set_epoch(7)
    assert batches_of(loader) == epoch_of(loader, 7)
    loader.set_epoch(7)
    assert batches_of(loader) == epoch_of(loader, 7)


def test_set_epoch_of_the_current_epoch_leaves_a_running_pass_alone(loader):
    found = []
    for batch in loader:
        found.append(rows_of(batch))
        loader.set_epoch(loader.epoch)
    assert found == epoch_of(loader, 0)


@pytest.mark.parametrize("taken", [0, 1, 2, 5])
def test_epochs_go_on_however_far_each_pass_got(loader, taken):
    found = {epoch: batches_of(islice(loader, taken)) for epoch in loader.epochs(3)}
    assert found == {epoch: epoch_of(loader, epoch)[:taken] for epoch in range(3)}
    assert list(loader.epochs(3)) == []


def test_listing_the_epochs_moves_nothing(loader):
    loader.load_state_dict(loader.state_dict() | {"epoch": 1, "units": 12})
    assert list(loader.epochs(3)) == [1, 2]
    assert batches_of(loader) == epoch_of(loader, 1)[3:]


def test_repeat_runs_through_epochs_until_closed(loader):
    batches = loader.repeat()
    wanted = [rows for epoch in range(3) for rows in epoch_of(loader, epoch)]
    assert batches_of(islice(batches, 12)) == wanted[:12]
    loader.close()
    assert list(batches) == [] and (loader.epoch, loader.step) == (2, 2)


@pytest.mark.parametrize(
    "move", [iter, lambda x: x.set_epoch(3), lambda x: x.load_state_dict(x.state_dict())]
)
def test_an_overtaken_iterator_does_not_end_quietly(loader, move):
    batches = iter(loader)
    next(batches)
    move(loader)
    with pytest.raises(RuntimeError, match="out of date"):
        next(batches)


def test_batch_is_pure_and_thread_safe():
    loader = fl.Loader(numbered(500), 5, shuffle=True)
    with ThreadPoolExecutor(4) as pool:
        found = batches_of(pool.map(lambda step: loader.batch(0, step), np.arange(100)))
    assert (loader.epoch, loader.step) == (0, 0) and found == batches_of(loader)
    with pytest.raises(IndexError, match="steps 0 to 99"):
        loader.batch(0, 100)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_batch_owns_writable_memory(shuffle):
    data = numbered(30_000)
    loader = fl.Loader(data, 600, shuffle=shuffle, tail="pad")
    kept = []
    for step, batch in enumerate(loader):
        if step % 3 == 0:
            kept.append(batch)
            continue
        for array in (batch["row"], batch["valid"], *batch["items"]):
            array[:] = 0
    list(loader)
    assert [as_dict(b) for b in kept] == [as_dict(loader.batch(0, s)) for s in range(0, 50, 3)]


def test_a_transform_runs_before_the_layouts_with_a_generator_of_its_own():
    def negatives(columns, rng):
        return {"next": columns["items"].slice(1), "negative": rng.integers(2**62, size=1)}

    def run(seed):
        outputs = {"next": fl.pad("next"), "negative": "negative"}
        loaders = on_ranks(2, numbered(16), 4, seed=seed, transform=negatives, outputs=outputs)
        return [batch for loader in loaders for _ in range(2) for batch in loader]

    assert run(0)[0]["next"].lengths.tolist() == [0, 6, 2, 9]
    drawn = [int(batch["negative"][0]) for seed in (0, 1, 0) for batch in run(seed)]
    assert len(set(drawn[:16])) == 16 and drawn[16:] == drawn[:8]


def test_a_transform_may_add_rows_if_it_extends_valid():
    def twice(*names):
        def transform(columns, rng):
            return {name: np.tile(columns[name], 2) for name in names}

        outputs = {"x": fl.one_hot("row", 2)}
        return list(fl.Loader(numbered(2), 3, tail="pad", transform=transform, outputs=outputs))

    (batch,) = twice("row", "valid")
    assert as_dict(batch) == {"x": [[1, 0], [0, 1], [1, 0]] * 2, "valid": [True, True, False] * 2}
    with pytest.raises(ValueError, match='made 6 rows of 3, so it must change "valid"'):
        twice("row")


def test_a_transform_may_turn_text_into_numbers():
    data = fl.Dataset.from_arrays({"word": ["a", "bcd"]})
    with pytest.raises(ValueError, match="is text"):
        fl.Loader(data, 2)
    loader = fl.Loader(
        data, 2, transform=lambda c, rng: {"size": np.array([len(w.as_py()) for w in c["word"]])}
    )
    assert next(iter(loader))["size"].tolist() == [1, 3]


def test_a_loader_on_a_store_pickles_as_its_path(tmp_path):
    numbered(50_000).save(tmp_path / "store")
    loader = fl.Loader(fl.read(tmp_path / "store")[5:], 8, shuffle=True)
    next(iter(loader))
    pickled = pickle.dumps(loader)
    assert len(pickled) < 5000
    assert as_dict(pickle.loads(pickled).batch(1, 9)) == as_dict(loader.batch(1, 9))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 2.5}, "batch_size must be"),
        ({"data": {"x": [1]}}, "expected a Dataset"),
        ({"shuffle": "no"}, "shuffle must be"),
        ({"seed": -1}, "seed must be"),
        ({"order": [2, 0, 1]}, "data.take"),
        ({"order": fl.by_length}, "order must be"),
        ({"transform": "row"}, "transform must be"),
        ({"outputs": {"x": "nothing"}}, 'no column "nothing"'),
        ({"outputs": {"valid": "row"}, "tail": "pad"}, 'adds "valid"'),
        ({"tail": "last"}, '"keep", "drop", "pad"'),
        ({"rank": 1}, "needs world_size"),
        ({"world_size": 2}, "needs rank"),
        ({"rank": 2, "world_size": 2}, "from 0 to 1"),
        ({"to": "pandas"}, "to must be"),
        ({"prefetch": -1}, "prefetch must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_arguments_are_checked_at_the_door(options, message):
    with pytest.raises(ValueError, match=message):
        fl.Loader(**{"data": numbered(9), "batch_size": 2, **options})


def test_outputs_may_name_what_the_order_and_the_tail_add():
    data = fl.Dataset.from_arrays({"label": [[0], [0], [0], [0]]})
    order, outputs = fl.downsample("label", {0: 0.5}), {"w": "sample_weight", "valid": "valid"}
    (batch,) = fl.Loader(data, 3, order=order, tail="pad", outputs=outputs)
    assert batch["w"].tolist() == [2, 2, 2]
    assert batch["valid"].tolist() == [True, True, False]
