"""The line formats, from file to finished dataset and back, beside other readers."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import (
    Row,
    by_feedline,
    in_fresh_process,
    megabytes,
    race,
    race_first_reads,
    timed,
)
from benchmarks.workloads import workload

PLAIN_READ = "read() alone, one thread"
PER_LINE = "Python, line by line"


def read_plainly(path: Path) -> None:
    buffer = bytearray(2 << 20)
    with path.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass


def by_xgboost(path: Path) -> Callable:
    import xgboost

    def read():
        with warnings.catch_warnings(action="ignore"):
            return xgboost.DMatrix(f"{path}?format=libsvm", nthread=-1, silent=True)

    return read


def by_sklearn(path: Path) -> Callable:
    from sklearn.datasets import load_svmlight_file

    return lambda: load_svmlight_file(str(path), dtype=np.float32, zero_based=True)


def race_warm_libsvm(path: Path) -> Iterator[Row]:
    sklearn_seconds, (matrix, labels) = timed(by_sklearn(path))
    data, booster = fl.read(path, "libsvm"), by_xgboost(path)().get_data()
    assert np.array_equal(data["label"], labels)
    assert np.array_equal(data["values"].values, matrix.data)
    assert np.array_equal(data["ids"].values, matrix.indices)
    assert np.array_equal(booster.indices, matrix.indices)
    assert np.allclose(booster.data, matrix.data)  # XGBoost does not round exactly
    del data, matrix, booster
    peers = {"XGBoost": by_xgboost(path), "scikit-learn": sklearn_seconds}
    peers[PLAIN_READ] = lambda: read_plainly(path)
    task = f"read {path.name}, warm"
    yield from race(task, "MB/s", megabytes(path), lambda: fl.read(path, "libsvm"), peers)


def bench_libsvm(folder: Path) -> Iterator[Row]:
    path = workload(folder, "clicks.libsvm")
    read_plainly(path)
    peers = {"XGBoost": by_xgboost, "scikit-learn": by_sklearn}
    yield from race_first_reads(path, by_feedline, peers, {"XGBoost": 7, "scikit-learn": 50})
    yield from race_warm_libsvm(path)


def bench_libsvm_shapes(folder: Path) -> Iterator[Row]:
    for name in ("wide.libsvm", "narrow.libsvm", "precise.libsvm"):
        yield from race_warm_libsvm(workload(folder, name))


def bench_memory(folder: Path) -> Iterator[Row]:
    path = workload(folder, "clicks.libsvm", times=10)
    _, peak, arrays = in_fresh_process(
        "import feedline as fl\n"
        "from feedline.columns.chunks import chunk_bytes\n"
        "from feedline.dataset import table_of\n"
        f"print(sum(map(chunk_bytes, table_of(fl.read({str(path)!r})).chunks())) / 1e6)"
    )
    yield Row(f"peak memory of reading {path.name}", "MB", peak, limit=1.3 * float(arrays) + 150)


def bench_slots(folder: Path) -> Iterator[Row]:
    path = workload(folder, "clicks.slots")
    listed = fl.Slots(sparse=["label", "feat_idx"], dense={"feat_value": 39})

    def per_line():
        rows = []
        with path.open() as lines:
            for line in lines:
                slots = {"label": [], "feat_idx": [], "feat_value": []}
                for token in line.split():
                    name, value = token.split(":")
                    slots[name].append(float(value) if name == "feat_value" else int(value))
                label, ids, values = slots.values()
                rows.append((np.array(label), np.array(ids), np.array(values, np.float32)))
        return rows

    slow, rows = timed(per_line)
    data, (_, ids, values) = fl.read(path, listed), zip(*rows, strict=True)
    assert np.array_equal(data["feat_idx"].values, np.concatenate(ids))
    assert np.array_equal(data["feat_value"], values)
    for task, format in (("slots listed", listed), ("slots found", fl.Slots())):
        yield from race(
            f"read {path.name}, {task}",
            "MB/s",
            megabytes(path),
            lambda format=format: fl.read(path, format),
            {PER_LINE: slow},
            {PER_LINE: 25},
        )


def bench_pointer(folder: Path) -> Iterator[Row]:
    path = workload(folder, "tsp.txt")

    def per_line():
        rows = []
        with path.open() as lines:
            for line in lines:
                before, after = line.split("output")
                points = np.array(list(map(float, before.split())), np.float32).reshape(-1, 2)
                rows.append((points, np.array(list(map(int, after.split()[:-1])))))
        return rows

    slow, rows = timed(per_line)
    data, (points, tours) = fl.read(path, "pointer"), zip(*rows, strict=True)
    assert np.array_equal(data["points"].values, np.concatenate(points))
    assert np.array_equal(data["tour"].values, np.concatenate(tours))
    yield from race(
        f"read {path.name}",
        "MB/s",
        megabytes(path),
        lambda: fl.read(path, "pointer"),
        {PER_LINE: slow},
        {PER_LINE: 20},
    )


def bench_writing(folder: Path) -> Iterator[Row]:
    from sklearn.datasets import dump_svmlight_file

    data = fl.read(workload(folder, "clicks.libsvm"), "libsvm")[:100_000]
    matrix, labels = data.to_scipy(), np.array(data["label"])
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        yield from race(
            "write libsvm",
            "rows/s",
            len(data),
            lambda: fl.write(data, ours, "libsvm"),
            {"scikit-learn": lambda: dump_svmlight_file(matrix, labels, str(theirs))},
            {"scikit-learn": 10},
        )
        for path in (ours, theirs):
            assert (fl.read(path, "libsvm").to_scipy() != matrix).nnz == 0
