import numpy as np
import pytest
from epochs import batches_of, in_lockstep, numbered, on_ranks, sequence_of
from scipy.stats import chisquare

import feedline as fl
from feedline import tsp


def test_a_budget_counts_rows_times_the_longest():
    loader = fl.Loader(numbered(3, [2, 2, 8]), None, order=fl.by_length("items", budget=12))
    assert [batch["items"].lengths.tolist() for batch in loader] == [[2, 2], [8]]


@pytest.mark.parametrize("budget", [300, 301, 1000, 7777, 10**9])
def test_a_budget_gives_the_batch_sizes_of_a_greedy_pass_over_sorted_rows(budget):
    lengths = np.random.default_rng(budget).integers(0, 301, 600)
    sizes = [0]
    for length in sorted(lengths):
        if (sizes[-1] + 1) * max(length, 1) > budget:
            sizes.append(0)
        sizes[-1] += 1
    loader = fl.Loader(numbered(600, lengths), None, order=fl.by_length("items", budget=budget))
    for _ in range(2):
        found = [batch["items"].lengths for batch in loader]
        assert sorted(map(len, found)) == sorted(sizes)
        assert all(len(batch) * batch.max() <= budget for batch in found)


@pytest.mark.parametrize(("rows", "world_size"), [(5_000, 1), (10_111, 1), (30_000, 4)])
def test_little_padding_and_other_batches_each_epoch(rows, world_size):
    lengths = np.random.default_rng(0).integers(5, 501, rows)
    data = numbered(rows, lengths)
    loaders = on_ranks(world_size, data, 128, order=fl.by_length("items"), outputs={"row": "row"})
    first, second = (batches_of(in_lockstep(loaders)) for _ in range(2))
    assert sum(len(rows) * lengths[rows].max() for rows in first) < 1.05 * lengths.sum()
    assert len({*map(frozenset, first)} & {*map(frozenset, second)}) < 0.1 * len(first)
    longest = [lengths[rows].max() for rows in first[::world_size]]
    assert abs(np.corrcoef(longest, range(len(longest)))[0, 1]) < 0.5


@pytest.mark.parametrize(("batch_size", "budget"), [(4, None), (None, 45)])
def test_drop_favours_no_length(batch_size, budget):
    order = fl.by_length("items", budget=budget)
    loaders = on_ranks(3, numbered(22, range(1, 23)), batch_size, order=order, tail="drop")
    seen = np.bincount([row for _ in range(300) for row in sequence_of(in_lockstep(loaders))])
    assert seen.max() < 300 and chisquare(300 - seen).pvalue > 1e-4


def test_wrong_arguments_say_what_to_do():
    data = numbered(3, [2, 13, 8])
    for batch_size, order, message in [
        (None, fl.by_length("items", budget=12), 'row 1 of "items" has 13 entries, but budget=12'),
        (4, fl.by_length("items", budget=20), "pass batch_size=None"),
        (None, fl.by_length("items"), "batch_size must be"),
        (4, fl.by_length("label"), "needs a ragged column"),
        (4, fl.by_length("nothing"), 'no column "nothing"'),
    ]:
        with pytest.raises(ValueError, match=message):
            fl.Loader(data, batch_size, order=order)
    with pytest.raises(ValueError, match="budget must be"):
        fl.by_length("items", budget=0)


def test_more_rows_than_memory_can_sort_are_refused_before_any_is_read():
    with pytest.raises(ValueError, match=r"1,000,000,000,000 rows.*shuffle=True"):
        fl.Loader(tsp.instances(10**12, (5, 9), seed=0), 4, order=fl.by_length("points"))


def test_a_column_that_memory_cannot_hold_is_refused_but_its_slice_is_not():
    endless = tsp.instances(10**12, (5, 9), seed=0)
    for data in endless, endless[::2]:
        with pytest.raises(ValueError, match=r'rows of "points" needs about [\d,]+ GB.*a slice'):
            data["points"]
    assert len(endless[:1000]["points"].lengths) == 1000
