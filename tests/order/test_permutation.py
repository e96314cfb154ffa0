import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare
from twins import permutation as twin

from feedline._native import order as native

# Seeds are fixed, so this is the chance that a sound permutation was unlucky once and for all.
SIGNIFICANCE = 1e-4


def permuted(positions, size, seed, epoch=0):
    images = np.array(positions, np.int64)
    native.permute(images, size, native.derive(seed, epoch))
    return images


def assert_uniform(values, bins):
    assert chisquare(np.bincount(values, minlength=bins)).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("size", sorted({0, *(2**k + d for k in range(21) for d in (-1, 0, 1))}))
def test_every_position_comes_once(size):
    images = permuted(np.arange(size), size, seed=size)
    assert len(images) == size and (np.bincount(images, minlength=size) == 1).all()


@pytest.mark.parametrize("size", [1, 5, 256, 257, 2048, 2049, 2**17, 2**17 + 1, 2 * 10**9, 2**55])
def test_it_equals_its_twin(size):
    positions = np.random.default_rng(size).integers(size, size=23).tolist()
    key = twin.derive(2**64 - 1, 3)
    wanted = [twin.image(position, size, key) for position in positions]
    assert permuted(positions, size, 2**64 - 1, 3).tolist() == wanted


def test_seed_and_epoch_are_not_interchangeable():
    assert permuted(range(50), 50, 0, 1).tolist() != permuted(range(50), 50, 1, 0).tolist()


@pytest.mark.parametrize("size", [3, 4, 5])
def test_all_orders_of_a_few_rows_are_equally_likely(size):
    rows = np.arange(size)
    counts = Counter(permuted(rows, size, seed).tobytes() for seed in range(100_000))
    assert len(counts) == math.factorial(size)
    assert chisquare(list(counts.values())).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("size", [256, 257, 300, 1025, 2049])
def test_a_pair_lands_anywhere_and_at_any_distance(size):
    """Weak Feistel networks keep the distance of positions that share their low or high half."""
    images = np.array([permuted([0, 1, 16, 32, 64], size, seed) for seed in range(30_000)])
    assert_uniform(images[:, 0], size)
    for other in images.T[1:]:
        assert_uniform((other - images[:, 0]) % size - 1, size - 1)


@pytest.mark.parametrize("size", [257, 2049, 2**17 + 1, 10**6])
def test_neighbours_part_within_one_shuffle(size):
    low = 1 << (size - 1).bit_length() // 2
    shuffles = np.array([permuted(np.arange(size), size, seed) for seed in range(10**6 // size)])
    for lag in (1, 2, low):
        distances = ((shuffles[:, lag:] - shuffles[:, :-lag]) % size - 1).ravel()
        bins = min(size - 1, 1024)
        fair = np.bincount(np.arange(size - 1) % bins) / (size - 1) * len(distances)
        assert chisquare(np.bincount(distances % bins), fair).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("size", [2 * 10**9, 2**40 + 12345])
def test_the_first_rows_of_a_huge_epoch_are_spread_in_high_and_low_bits(size):
    images = permuted(np.arange(200_000), size, seed=0)
    for digits in (images * 32 // size, images % 32):
        assert_uniform(digits[::2] * 32 + digits[1::2], 1024)


def test_odd_and_even_permutations_are_equally_likely():
    """A Feistel network that joins its halves with xor gives even ones only."""

    def parity(images):
        return np.triu(images[:, None] > images).sum() % 2

    assert_uniform([parity(permuted(np.arange(512), 512, seed)) for seed in range(200)], 2)


@pytest.mark.parametrize("position", [-1, 300])
def test_a_position_outside_is_refused(position):
    with pytest.raises(IndexError):
        permuted([position], 300, seed=0)
