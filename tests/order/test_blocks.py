import threading
from itertools import product

import numpy as np
import pytest
from epochs import numbered, sequence_of

import feedline as fl
from feedline.dataset import table_of
from feedline.tables.chunked import Chunked


def test_every_row_comes_once_for_any_block_and_window():
    data = numbered(30).select("row")
    for rows, block_rows, window_blocks in product(range(1, 31), (1, 2, 5, 7), (1, 2, 3, 6)):
        order = fl.by_block(block_rows=block_rows, window_blocks=window_blocks)
        loader = fl.Loader(data[:rows], 11, order=order, seed=rows, prefetch=0)
        assert sorted(sequence_of(loader)) == list(range(rows))


def test_data_sorted_by_label_is_in_proportion_all_through_the_epoch():
    rows = 100_300
    data = fl.Dataset.from_arrays({"label": np.arange(rows) >= 0.75 * rows})
    order = fl.by_block(block_rows=1000, window_blocks=8)
    shares = [b["label"].mean() for b in fl.Loader(data, 1000, order=order, tail="drop")]
    # Blocks chosen freely would give a deviation of 0.15.
    assert min(shares) > 0.05 and max(shares) < 0.45 and np.std(shares) < 0.05


class Disk(Chunked):
    """Notes what is in memory, and refuses to give rows that are not."""

    def __init__(self, data):
        super().__init__(table_of(data).parts)
        self.holders = np.zeros(self.rows, int)
        self.most_held = 0
        self.reads = []
        self.lock = threading.Lock()

    def expect(self, start, stop):
        with self.lock:
            self.reads.append(stop - start)
            self.holders[start:stop] += 1
            self.most_held = max(self.most_held, (self.holders > 0).sum())

    def release(self, start, stop):
        with self.lock:
            self.holders[start:stop] -= 1

    def take_batches(self, rows, cuts, names):
        if not (self.holders[rows] > 0).all():
            pytest.fail("rows were taken that had not been read ahead")
        return super().take_batches(rows, cuts, names)


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize(
    "view",
    [
        lambda data: data,
        lambda data: data[5_000:-777],
        lambda data: data[::-1].select("row"),
        lambda data: data.filter(data["label"] == 0),
        lambda data: data.split([0.9, 0.1], seed=0)[0],
        lambda data: data.take(np.arange(1, len(data))),
        lambda data: fl.concat([data[100_000:], data[:100_000]]),
        lambda data: data.with_columns(query=data["row"] // 2).group_by("query")[::1],
    ],
)
def test_rows_are_read_once_in_long_runs_and_let_go(view, prefetch):
    disk = Disk(fl.Dataset.from_arrays({"row": range(400_100), "label": [0, 0, 0, 0, 1] * 80_020}))
    data = view(fl.Dataset(disk))
    order = fl.by_block(block_rows=10_000, window_blocks=3)
    loader = fl.Loader(data, 100, order=order, rank=1, world_size=8, prefetch=prefetch)
    assert sum(1 for _ in loader) == len(loader)
    block = np.median(disk.reads)
    assert block >= 10_000 and len(disk.reads) <= len(data) / 10_000 + 3 + 3
    assert disk.most_held <= (3 + 5) * max(disk.reads)
    assert not (disk.holders > 0).any()


def test_a_resume_reads_one_window():
    disk = Disk(fl.Dataset.from_arrays({"row": range(100_000)}))
    order = fl.by_block(block_rows=1000, window_blocks=4)
    with fl.Loader(fl.Dataset(disk), 10, order=order, prefetch=0) as loader:
        loader.load_state_dict(loader.state_dict() | {"units": 77_770})
        batches = iter(loader)
        assert next(batches)["row"].tolist() != [] and disk.reads == [1000] * 6
    assert not disk.holders.any()
