from itertools import permutations, product

import numpy as np
import pytest
from twins import packing as twin

import feedline as fl
from feedline._native import packing as native
from feedline.packing import generate, pack, score

RULES = ["surface", "least_waste", "search"]
KINDS = {
    "whole": lambda rng, n: rng.integers(1, 60, (n, 3)),
    "many ties": lambda rng, n: rng.integers(1, 4, (n, 3)),
    "eighths": lambda rng, n: rng.integers(1, 30, (n, 3)) / 8,
    "tenths": lambda rng, n: rng.integers(1, 9, (n, 3)) / 10,
    "float32": lambda rng, n: rng.random((n, 3), np.float32) + np.float32(0.01),
    "alike": lambda rng, n: np.tile(rng.random(3) + 0.1, (n, 1)),
    "rods and sheets": lambda rng, n: 10 ** rng.uniform(-4, 4, (n, 3)),
    "the whole range": lambda rng, n: 10 ** rng.uniform(-30, 30, (n, 3)),
}


def random_sequences(rng, *shape):
    return rng.random(shape).argsort(axis=-1) + 1


@pytest.mark.parametrize("kind", ["whole", "many ties", "eighths"])
@pytest.mark.parametrize("rule", ["surface", "least_waste", "given"])
def test_equals_the_plain_twin(kind, rule):
    rng = np.random.default_rng(0)
    for count in [*range(1, 13)] * 4 + [25]:
        items = KINDS[kind](rng, count).tolist()
        sequence = random_sequences(rng, count).tolist() if rule == "given" else rule
        found = [np.asarray(part).tolist() for part in pack(items, sequence=sequence)]
        assert found == list(twin.pack(items, sequence))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", RULES)
def test_every_packing_is_lawful(kind, rule):
    rng = np.random.default_rng(1)
    for count in [*range(1, 13)] * 2 + [200 if rule == "surface" else 20]:
        items = KINDS[kind](rng, count)
        packing = pack(items, sequence=rule)
        twin.check(items.tolist(), packing)
        assert score(items[None], packing.sequence[None]) == [packing.area]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [0.1, 1 / 59, 2.54, 1e-9])
def test_the_unit_of_the_sides_changes_no_packing(unit, dtype):
    rng = np.random.default_rng(3)
    for rule, longest in product(RULES, [4, 9, 60, 1500] * 3):
        whole = rng.integers(1, longest, (9, 3))
        scaled = whole.astype(dtype) * dtype(unit)
        wanted, found = pack(whole, sequence=rule), pack(scaled, sequence=rule)
        twin.check(scaled.tolist(), found)
        assert found.sequence.tolist() == wanted.sequence.tolist()
        assert found.positions / unit == pytest.approx(wanted.positions)
        sequences = random_sequences(rng, 1, 5, 9)
        areas = score(scaled[None], sequences) / unit**2
        assert areas == pytest.approx(score(whole[None], sequences))


@pytest.mark.parametrize("part", ["positions", "sizes", "bin", "sequence"])
def test_the_check_finds_a_spoiled_packing(part):
    items = [[1, 2, 3], [1, 2, 3], [2, 2, 2]]
    packing = pack(items)
    getattr(packing, part)[:] = getattr(packing, part)[0] + (part == "bin")
    with pytest.raises(AssertionError):
        twin.check(items, packing)


def test_an_item_is_turned_into_a_gap():
    packing = pack([[4, 4, 2], [4, 3, 1], [1, 1, 4]])
    assert (packing.bin.tolist(), packing.sizes[2].tolist()) == ([4, 4, 3], [4, 1, 1])


def test_an_empty_order_needs_no_bin():
    assert pack([]).area == 0
    assert pack([], sequence="search").positions.shape == (0, 3)
    assert score(np.zeros((0, 4, 3)), np.zeros((0, 2, 4), int)).shape == (0, 2)


def test_the_search_is_never_worse_and_mostly_finds_the_best_sequence():
    orders = generate(40, 5, seed=0)["items"].values.reshape(40, 5, 3)
    every = np.array(list(permutations(range(1, 6))))
    best = score(orders, np.broadcast_to(every, (40, *every.shape))).min(axis=1)
    searched = np.array([pack(items, sequence="search").area for items in orders])
    assert (best <= searched).all()
    assert (searched <= [pack(items).area for items in orders]).all()
    assert (searched == best).mean() > 0.8


def test_score_takes_each_shape_of_items_and_sequences():
    rng = np.random.default_rng(2)
    ragged = generate(300, (1, 9), seed=1)["items"]
    lengths = ragged.lengths
    mask = np.arange(11) < lengths[:, None]
    right, left = np.zeros((2, 300, 11, 3), np.float32)
    right[mask] = left[mask[:, ::-1]] = ragged.values
    sequences = random_sequences(rng, 300, 4, 11)
    sequences[sequences > lengths[:, None, None]] = 0
    wanted = [[pack(ragged.row(i), sequence=s).area for s in sequences[i]] for i in range(300)]
    first = sequences[:, 0]
    for items in ragged, right, left, right.tolist():
        for threads in 1, 3:
            assert score(items, sequences, threads=threads).tolist() == wanted
        for given in (
            first,
            first.astype(np.uint8),
            fl.Ragged.from_lengths(first[first > 0], lengths),
        ):
            assert score(items, given).tolist() == [row[0] for row in wanted]


@pytest.mark.parametrize("side", [0, -1, np.nan, np.inf, 1e31])
def test_a_bad_side_is_named(side):
    items = [[1, 1, 1], [2, side, 2]]
    with pytest.raises(ValueError, match=r"item 2 of the order measures 2 x .* positive"):
        pack(items)
    with pytest.raises(ValueError, match="item 2 of row 1 "):
        score([[[1, 1, 1], [0, 0, 0]], items], [[1, 0], [1, 2]])


def test_zeros_between_items_are_no_padding():
    with pytest.raises(ValueError, match="item 2 of row 0 measures 0 x 0 x 0"):
        score([[[1, 1, 1], [0, 0, 0], [1, 1, 1]]], [[1, 2]])


@pytest.mark.parametrize(
    ("sequence", "fault"),
    [
        ([0, 1, 2], "leaves out item 3"),
        ([1, 2, 2], "repeats item 2"),
        ([1, 2, 4], "names item 4"),
        ([1, 2, -1], "names item -1"),
    ],
)
def test_a_bad_sequence_is_named(sequence, fault):
    items = np.ones((2, 3, 3))
    with pytest.raises(ValueError, match=f"the sequence {fault}, but must name each item from 1"):
        pack(items[0], sequence=sequence)
    with pytest.raises(ValueError, match=f"row 1, sample 0 {fault}"):
        score(items, [[[1, 2, 3]], [sequence]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pack(np.ones((201, 3))), "201 items, but the limit is 200"),
        (lambda: pack([1, 2, 3]), r"shape \[items, 3\]"),
        (lambda: pack([[1, 2, 3], [1, 2]]), "differ in length"),
        (lambda: pack([["1", "2", "3"]]), "must be numbers"),
        (lambda: pack([[1, 2, 3]], sequence="best"), '"surface", "least_waste", "search"'),
        (lambda: pack([[1, 2, 3]], sequence=[1.0]), "whole numbers"),
        (lambda: pack([[1, 2, 3]], sequence=1), "a rule or a list"),
        (lambda: score([[1, 2, 3]], [[1]]), "For one order, use pack"),
        (lambda: score([[[1, 2, 3]]], [[1], [1]]), "one row for each order"),
        (lambda: score(fl.Ragged(np.ones((1, 3)), [0, 2]), [[1, 2]]), "offsets of items"),
        (lambda: score(fl.Ragged(np.ones((1, 2)), [0, 1]), [[1]]), "3 sides"),
    ],
)
def test_wrong_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("offsets", "order"), [([0, 3], 0), ([2, 1], 0), ([-1, 1], 0), ([0, 2], -1)]
)
def test_the_kernel_checks_its_offsets(offsets, order):
    arrays = map(np.array, (offsets, [order], [1, 2], [0, 2]))
    with pytest.raises(ValueError, match="offsets"):
        native.score(np.ones((2, 3)), *arrays)


def test_score_takes_lists_of_rows_and_heeds_masks():
    items, sequences = [[[3, 1, 1], [2, 2, 2], [1, 1, 1]], [[1, 2, 3]]], [[3, 1, 2], [1]]
    assert score(items, sequences).tolist() == [26, 11]
    data = fl.Dataset.from_arrays({"i": items, "s": sequences})
    batch = data.batch({"i": fl.pad("i", fill=7, terminal=0), "s": fl.pad("s", fill=-1)})
    assert score(batch["i"], batch["s"]).tolist() == [26, 11]
