from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare

import feedline as fl
from feedline._native import order as native
from feedline.dataset import table_of
from feedline.tables.bits import packed
from feedline.tables.views import Filtered


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.99, 1])
@pytest.mark.parametrize("rows", [1, 64, 511, 512, 513, 20_000])
def test_a_filter_finds_each_of_its_rows(rows, share):
    rng = np.random.default_rng(rows)
    mask = rng.random(rows) < share
    view = Filtered(table_of(fl.Dataset.from_arrays({"row": range(rows)})), packed(mask))
    positions = rng.permutation(view.rows)
    assert view.locate(positions).tolist() == np.flatnonzero(mask)[positions].tolist()


def share(sizes, part, key):
    rows = np.arange(sizes[part], dtype=np.int64)
    native.select_share(np.array(sizes, np.int64), part, key, rows)
    return rows


@pytest.mark.parametrize("sizes", [[3, 2], [4096, 0], [1, 8191], [9000, 700, 2589], [5] * 900])
def test_shares_hold_each_row_once(sizes):
    rows = np.concatenate([share(sizes, part, 7) for part in range(len(sizes))])
    assert sorted(rows.tolist()) == list(range(sum(sizes)))


def test_each_run_gives_a_share_of_its_own():
    runs, within = np.divmod(share([3072 * 200, 1024 * 200], 1, 7), 4096)
    assert (np.bincount(runs) == 1024).all()
    assert chisquare(np.bincount(within, minlength=4096)).pvalue > 1e-4
    chosen = [set(within[runs == run].tolist()) for run in range(20)]
    assert all(190 < len(a & b) < 320 for a, b in combinations(chosen, 2))  # 256 by chance


def test_kernels_refuse_what_lies_outside():
    def at(position):
        return np.array([position], np.int64)

    words, counts = np.ones(8, np.uint64), np.array([0, 8], np.int64)
    window = native.MovingWindow(10, 3, 2, 0)
    for call in (
        lambda: native.select_bits(words, counts, at(8)),
        lambda: native.select_share(counts, 1, 0, at(8)),
        lambda: native.select_share(counts, 2, 0, at(0)),
        lambda: native.permute_between(counts, 0, at(8)),
        lambda: native.permute_between(counts, 0, at(-1)),
        lambda: window.apply(at(10)),
        lambda: window.block_start(4),
    ):
        with pytest.raises(IndexError):
            call()
    with pytest.raises(ValueError, match="counts"):
        native.select_bits(words[:7], counts, at(0))
    with pytest.raises(ValueError, match="window"):
        native.MovingWindow(10, 3, 4, 0)
