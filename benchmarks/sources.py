"""Compressed text and the svmlight drop-in."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import feedline as fl
from benchmarks.harness import Row, race
from benchmarks.workloads import workload
from feedline import svmlight
from feedline.runtime.atomic import write_whole


def bench_gzip(folder: Path) -> Iterator[Row]:
    plain, packed = workload(folder, "clicks.libsvm"), folder / "clicks.libsvm.gz"
    if not packed.exists():
        with write_whole(packed) as out:
            out.write(gzip.compress(plain.read_bytes(), 6))

    def decompress() -> int:
        codec, size = zlib.decompressobj(31), 0
        with packed.open("rb") as stored:
            while part := stored.read(1 << 16):
                size += len(codec.decompress(part))
        return size

    assert decompress() == plain.stat().st_size
    assert np.array_equal(fl.read(packed)["ids"].values, fl.read(plain)["ids"].values)
    peer = "zlib, decompressing alone"
    yield from race(
        "read clicks.libsvm.gz",
        "MB/s",
        plain.stat().st_size / 1e6,
        lambda: fl.read(packed),
        {peer: decompress},
        {peer: 2},
    )


def bench_svmlight(folder: Path) -> Iterator[Row]:
    from sklearn import datasets

    path = workload(folder, "clicks.libsvm")
    X, y = svmlight.load_svmlight_file(path)
    theirs, labels = datasets.load_svmlight_file(path)
    assert (theirs != X).nnz == 0 and np.array_equal(y, labels)
    megabytes = path.stat().st_size / 1e6
    peers = {"scikit-learn": lambda: datasets.load_svmlight_file(path)}
    yield from race(
        "load_svmlight_file", "MB/s", megabytes, lambda: svmlight.load_svmlight_file(path), peers
    )

    X = X[:50_000]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # as it demands

    def dumped(module) -> io.BytesIO:
        module.dump_svmlight_file(X, y[:50_000], out := io.BytesIO())
        out.seek(0)
        return out

    for module in (svmlight, datasets):
        assert (
            svmlight.load_svmlight_file(dumped(module), zero_based=True)[0].data == X.data
        ).all()
    peers = {"scikit-learn": lambda: dumped(datasets)}
    yield from race(
        "dump_svmlight_file",
        "rows/s",
        X.shape[0],
        lambda: dumped(svmlight),
        peers,
        {"scikit-learn": 10},
    )
