from itertools import chain, product

import pytest
from epochs import batches_of, in_lockstep, numbered, on_ranks, sequence_of

import feedline as fl


def test_five_rows_on_two_ranks_in_batches_of_two():
    def ranks(tail):
        return on_ranks(2, numbered(5), 2, tail=tail)

    assert list(map(batches_of, ranks("drop"))) == [[[0, 1]], [[2, 3]]]
    assert list(map(batches_of, ranks("keep"))) == [[[0, 1], [3]], [[2], [4]]]
    assert [(b["row"].tolist(), b["valid"].tolist()) for b in in_lockstep(ranks("pad"))] == [
        ([0, 1], [True, True]),
        ([2, 3], [True, True]),
        ([4, 0], [True, False]),
        ([1, 2], [False, False]),
    ]


def test_keep_fails_only_where_no_equal_steps_exist():
    data = numbered(25)
    for rows, world_size, batch_size in product(range(1, 26), range(1, 6), range(1, 4)):
        steps = -(-rows // (world_size * batch_size))
        if rows < steps * world_size:
            with pytest.raises(ValueError, match=r'tail="pad".*tail="drop"'):
                on_ranks(world_size, data[:rows], batch_size)
            continue
        batches = in_lockstep(on_ranks(world_size, data[:rows], batch_size))
        assert sequence_of(batches) == list(range(rows))
        sizes = [len(batch["row"]) for batch in batches]
        assert len(sizes) == steps * world_size and 0 < min(sizes) <= max(sizes) <= batch_size
        assert set(sizes[: -2 * world_size]) <= {batch_size}


def test_pad_goes_round_an_epoch_shorter_than_a_step():
    outputs = {"row": "row", "number": fl.row_numbers()}
    (batch,) = fl.Loader(numbered(3), 8, shuffle=True, tail="pad", outputs=outputs)
    first = batch["row"][:3].tolist()
    assert batch["row"].tolist() == (first * 3)[:8]
    assert batch["number"].tolist() == [*first, -1, -1, -1, -1, -1]


def test_an_epoch_of_no_steps_is_an_error():
    with pytest.raises(ValueError, match="takes 6 rows, but an epoch has 5"):
        on_ranks(2, numbered(5), 3, tail="drop")
    with pytest.raises(ValueError, match="no rows"):
        fl.Loader(numbered(5)[:0], 3)


def test_a_budget_cuts_its_last_batches_so_that_every_rank_has_one():
    order = fl.by_length("items", budget=12)
    for rows, world_size, seed in product(range(8, 20), (2, 3, 4), range(3)):
        data = numbered(rows, [4] * rows)
        batches = batches_of(in_lockstep(on_ranks(world_size, data, None, order=order, seed=seed)))
        assert all(batches) and sorted(chain(*batches)) == list(range(rows))


def test_a_budget_of_single_rows_cannot_keep_an_uneven_tail():
    with pytest.raises(ValueError, match=r'tail="pad".*tail="drop"'):
        on_ranks(2, numbered(5, [9] * 5), None, order=fl.by_length("items", budget=12))


def test_a_budget_of_mostly_single_rows_keeps_the_tail_of_every_epoch():
    data, order = numbered(29, [9] * 21 + [3] * 8), fl.by_length("items", budget=12)
    loaders, resumed = (on_ranks(4, data, None, order=order) for _ in range(2))
    for _ in range(20):
        steps = [(batches_of(step), loaders[0].state_dict()) for step in zip(*loaders, strict=True)]
        batches = [rows for step, _ in steps for rows in step]
        assert all(batches) and sorted(chain(*batches)) == list(range(29))
        for done, (_, state) in enumerate(steps[:-1], 1):
            for loader in resumed:
                loader.load_state_dict(state)
            assert batches_of(in_lockstep(resumed)) == batches[4 * done :]
