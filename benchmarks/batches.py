"""Shuffled batches beside other loaders, and what the Loader promises about time and memory."""

from __future__ import annotations

import gc
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import feedline as fl
from benchmarks import batch_peers as peers
from benchmarks.batch_peers import Epoch
from benchmarks.harness import OURS, Row, in_fresh_process, race, seconds, uncached
from benchmarks.workloads import workload

INT32 = fl.Libsvm(id_dtype="int32")


def bench_shuffled(folder: Path) -> Iterator[Row]:
    data = fl.read(workload(folder, "clicks.libsvm"), INT32)[:280_000]
    rivals = peers.arrays(data, 256) | peers.loaders(data, 256)
    yield from _race_sparse("clicks.libsvm", data, rivals, {"SciPy": 2.5})


def bench_wide(folder: Path) -> Iterator[Row]:
    data = fl.read(workload(folder, "wide.libsvm"), INT32)[:280_000]
    yield from _race_sparse("wide.libsvm", data, peers.arrays(data, 256), {"SciPy": 1.1})


def bench_narrow(folder: Path) -> Iterator[Row]:
    data = fl.read(workload(folder, "narrow.libsvm"), INT32)[:280_000]
    yield from _race_sparse("narrow.libsvm", data, peers.arrays(data, 256), {})


def bench_litdata(folder: Path) -> Iterator[Row]:
    """Both sides read their own files, from the page cache."""
    rows = fl.read(workload(folder, "clicks.libsvm"), INT32)[:65_536]
    with TemporaryDirectory(dir=folder) as scratch:
        rows.save(Path(scratch, "store"))
        rivals = {"LitData": peers.litdata(rows, 256, Path(scratch, "chunks"))}
        stored = fl.read(Path(scratch, "store"))
        yield from _race_sparse("65,536 stored rows of clicks.libsvm", stored, rivals, {})


def bench_padded(folder: Path) -> Iterator[Row]:
    data = fl.read(workload(folder, "tsp.txt"), "pointer")
    outputs = {"points": fl.pad("points"), "tour": fl.pad("tour")}
    ours = fl.Loader(data, 128, shuffle=True, outputs=outputs, to="torch")
    peer = "DataLoader, padded beforehand"
    yield from _race_epochs(
        "padded tensors, batches of 128, tsp.txt",
        len(data),
        lambda: ((b["points"].values, b["tour"].values, b["tour"].lengths) for b in ours),
        {peer: peers.padded_tours(data, 128)},
        _padded_rows,
        {peer: 1.2},
    )


def bench_mapped(folder: Path) -> Iterator[Row]:
    data = fl.read(_store(folder, times=1))
    loader = fl.Loader(data, 4096, shuffle=True)
    source = np.ones(_size_of(data), np.uint8)
    copy = partial(np.copyto, source.copy(), source)
    task = "shuffled batches of 4,096 from a mapped store"
    peer = "a sequential copy"
    yield from race(
        task, "MB/s", len(source) / 1e6, _run(loader.__iter__), {peer: copy}, {peer: 0.5}
    )


def bench_joined(folder: Path) -> Iterator[Row]:
    whole = fl.read(_store(folder, times=1))
    edges = np.linspace(0, len(whole), 9, dtype=int).tolist()
    stores = [folder / f"batches.eighth{number}.store" for number in range(8)]
    for store, (start, stop) in zip(stores, pairwise(edges), strict=True):
        if not (store / "manifest.json").exists():
            whole[start:stop].save(store)
    joined = fl.concat([fl.read(store) for store in stores])
    ours, one = (fl.Loader(data, 256, shuffle=True) for data in (joined, whole))
    for got, wanted in zip(ours, one, strict=True):
        assert np.array_equal(got["ids"].values, wanted["ids"].values), "other batches"
    task, peer = "shuffled batches of 256 from eight joined stores", "one store"
    yield from race(
        task, "rows/s", len(whole), _run(ours.__iter__), {peer: _run(one.__iter__)}, {peer: 0.85}
    )


def bench_by_length(folder: Path) -> Iterator[Row]:
    lengths = np.random.default_rng(0).integers(5, 501, 20_000)
    items = fl.Ragged.from_lengths(np.zeros(lengths.sum(), np.int8), lengths)
    data, outputs = fl.Dataset.from_arrays({"x": items}), {"x": fl.pad("x")}
    loader = fl.Loader(data, 128, order=fl.by_length("x"), outputs=outputs)
    padding = 100 * (1 - lengths.sum() / sum(batch["x"].mask.size for batch in loader))
    yield Row("by_length on lengths 5 to 500, batches of 128", "% padding", padding, limit=5)


def bench_resume(folder: Path) -> Iterator[Row]:
    data = fl.read(_store(folder, times=1))
    loader = fl.Loader(data, 256, shuffle=True)
    state = loader.state_dict()

    def resume(share: float) -> None:
        for _ in range(20):
            loader.load_state_dict(state | {"units": int(share * len(data))})
            next(iter(loader))

    late, early = partial(resume, 0.9), {"at 1% of it": partial(resume, 0.01)}
    yield from race("resume at 90% of an epoch, to the first batch", "resumes/s", 20, late, early)


def bench_waiting(folder: Path) -> Iterator[Row]:
    """The worst consumer: its steps are plain Python, and never let go of the GIL."""
    loader = fl.Loader(fl.read(_store(folder, times=1)), 256, shuffle=True)
    start, working = time.perf_counter(), 0.0
    for _ in loader:
        step = time.perf_counter()
        while time.perf_counter() < step + 1e-3:
            pass
        working += time.perf_counter() - step
    waiting = 100 * (1 - working / (time.perf_counter() - start))
    yield Row("waiting for batches of 256 between Python steps of 1 ms", "%", waiting, limit=3)


def bench_cold(folder: Path) -> Iterator[Row]:
    store = _store(folder, times=10)
    files = sorted(path for path in store.iterdir() if path.is_file())
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    block_rows, window_blocks = 32_768, 8
    epoch = f"""
import time, feedline as fl
data = fl.read({str(store)!r})
order = fl.by_block(block_rows={block_rows}, window_blocks={window_blocks})
start = time.perf_counter()
assert sum(len(batch["label"]) for batch in fl.Loader(data, 4096, order=order)) == len(data)
print(time.perf_counter() - start, len(data))"""
    ours, theirs, peaks = [], [], []
    for _ in range(5):
        theirs.append(_seconds_to_read([uncached(path) for path in files]))
        for path in files:
            uncached(path)
        _, peak, output = in_fresh_process(epoch)
        taken, rows = map(float, output.split())
        ours.append(taken)
        peaks.append(peak)
    task = "an epoch by_block with a cold page cache"
    speeds = [megabytes / statistics.median(taken) for taken in (ours, theirs)]
    yield Row(task, "MB/s", speeds[0], "reading the files in sequence", speeds[1], target=0.7)
    window = megabytes / rows * block_rows * window_blocks
    yield Row(f"{task}, window of {window:.0f} MB", "peak MB", max(peaks), limit=window + 300)


def _race_sparse(
    name: str, data: fl.Dataset, rivals: Mapping[str, list[Epoch]], targets: Mapping[str, float]
) -> Iterator[Row]:
    ours = fl.Loader(data, 256, shuffle=True)
    yield from _race_epochs(
        f"shuffled batches of 256, {name}",
        len(data),
        lambda: ((b["label"], b["ids"].offsets, b["ids"].values, b["values"].values) for b in ours),
        rivals,
        _sparse_rows,
        targets,
    )


def _race_epochs(
    task: str,
    rows: int,
    ours: Epoch,
    rivals: Mapping[str, list[Epoch]],
    rows_of: Callable[..., Iterator[tuple[Any, ...]]],
    targets: Mapping[str, float],
) -> Iterator[Row]:
    """Each peer has several ways to do the work, and its fastest counts."""
    wanted = _contents(ours, rows_of)
    for peer, ways in rivals.items():
        for way in ways:
            assert _contents(way, rows_of) == wanted, f"{peer} gives other batches"
        gc.freeze()  # Or the collection before each turn would walk all of the frameworks' objects.
        jobs = {OURS: _run(ours)} | {str(n): _run(way) for n, way in enumerate(ways)}
        taken = seconds(jobs, patience=2)
        own, best = taken.pop(OURS), min(taken.values())
        yield Row(task, "rows/s", rows / own, peer, rows / best, targets.get(peer))


def _contents(
    epoch: Epoch, rows_of: Callable[..., Iterator[tuple[Any, ...]]]
) -> tuple[list[int], dict[int, int]]:
    """The sizes of the batches and the exact rows in them, whatever the shuffle."""
    sizes, rows = [], Counter[int]()
    for batch in epoch():
        sizes.append(len(batch[0]))
        rows.update(map(hash, rows_of(*map(np.asarray, batch))))
    return sizes, dict(rows)


def _sparse_rows(labels: Any, offsets: Any, ids: Any, values: Any) -> Iterator[tuple[Any, ...]]:
    def cut(array: Any, edges: Any) -> list[bytes]:
        whole = array.tobytes()
        return [whole[start:stop] for start, stop in pairwise((edges * array.itemsize).tolist())]

    each = np.arange(len(labels) + 1)
    return zip(cut(labels, each), cut(ids, offsets), cut(values, offsets), strict=True)


def _padded_rows(points: Any, tours: Any, lengths: Any) -> Iterator[tuple[Any, ...]]:
    assert points.shape[1] == tours.shape[1] == lengths.max()
    padding = np.arange(lengths.max()) >= lengths[:, None]
    assert not points[padding].any() and not tours[padding].any()
    for row, length in enumerate(lengths.tolist()):
        yield points[row, :length].tobytes(), tours[row, :length].tobytes()


def _run(epoch: Epoch) -> Callable[[], object]:
    return lambda: deque(epoch(), maxlen=0)


def _size_of(data: fl.Dataset) -> int:
    ids, values = data["ids"], data["values"]
    return sum(array.nbytes for array in (data["label"], *ids, values.values))


def _store(folder: Path, *, times: int) -> Path:
    store = folder / f"batches.{times}x.store"
    if not (store / "manifest.json").exists():
        fl.convert([workload(folder, "clicks.libsvm")] * times, store)
    return store


def _seconds_to_read(files: list[Path]) -> float:
    buffer, start = bytearray(1 << 20), time.perf_counter()
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - start
