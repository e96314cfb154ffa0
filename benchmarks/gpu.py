"""Criteo-shaped batches from a store to a CUDA device. Without one, there are no rows."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

import feedline as fl
from benchmarks.harness import OURS, Row, race, seconds
from benchmarks.workloads import COUNTS, FIELD_SIZES

BATCH, STEPS = 65_536, 256
RESIDENT = "tensors kept on the GPU and indexed there"
Batch = dict[str, torch.Tensor]


class Dlrm(nn.Module):
    """DLRM with the layers that its authors give for Criteo's Kaggle set."""

    def __init__(self) -> None:
        super().__init__()
        vectors = len(FIELD_SIZES) + 1
        left, right = torch.tril_indices(vectors, vectors, -1)
        self.register_buffer("pairs", left * vectors + right)
        self.register_buffer("starts", torch.tensor(FIELD_SIZES.cumsum() - FIELD_SIZES).int())
        self.embedding = nn.Embedding(int(FIELD_SIZES.sum()), 16)
        self.bottom = _layers(COUNTS, 512, 256, 64, 16)
        self.top = nn.Sequential(_layers(16 + len(left), 512, 256), nn.Linear(256, 1))

    def forward(self, counts: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        dense = self.bottom(counts)
        vectors = torch.cat([dense[:, None], self.embedding(ids + self.starts).to(dense.dtype)], 1)
        products = (vectors @ vectors.mT).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([dense, products], 1))[:, 0]


def _layers(*sizes: int) -> nn.Module:
    linear = map(nn.Linear, sizes, sizes[1:])
    return nn.Sequential(*(part for layer in linear for part in (layer, nn.ReLU())))


class Resident:
    """All rows on the GPU, which shuffles and gathers them itself."""

    def __init__(self, data: fl.Dataset) -> None:
        self.columns = {key: part.cuda() for key, part in data.batch(to="torch").items()}

    def __iter__(self) -> Iterator[Batch]:
        for rows in torch.randperm(BATCH * STEPS, device="cuda").split(BATCH):
            yield {key: column.index_select(0, rows) for key, column in self.columns.items()}


def clicks(store: Path) -> fl.Dataset:
    """A store of 2.7 GB. Its rows repeat, which a gather cannot profit from."""
    rng, rows = np.random.default_rng(0), 16 * BATCH
    columns = {
        "label": (rng.random(rows) < 0.25).astype(np.float32),
        "counts": rng.random((rows, COUNTS), np.float32),
        "ids": ((rng.zipf(1.2, (rows, len(FIELD_SIZES))) - 1) % FIELD_SIZES).astype(np.int32),
    }
    return fl.Dataset.from_arrays(columns).take(np.arange(BATCH * STEPS) % rows).save(store)


def drain(batches: Iterable[Batch]) -> None:
    deque(batches, maxlen=0)
    torch.cuda.synchronize()


def trainer(*, reads_loss: bool) -> Callable[[Iterable[Batch]], float]:
    """A function that trains for an epoch, and returns the share of it spent in `next`.

    A loop that reads each loss keeps the host from running ahead, so no delay of it is hidden.
    """
    torch.manual_seed(0)
    model = Dlrm().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def train(batches: Iterable[Batch]) -> float:
        blocked, start = 0.0, time.perf_counter()
        asked = start
        for batch in batches:
            blocked += time.perf_counter() - asked
            with torch.autocast("cuda", torch.bfloat16):
                logits = model(batch["counts"], batch["ids"])
                loss = nn.functional.binary_cross_entropy_with_logits(logits, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if reads_loss:
                loss.item()
            asked = time.perf_counter()
        assert loss.item() < 0.6, "the model has not learnt the rate of clicks"
        return blocked / (time.perf_counter() - start)

    return train


def training_rows(loader: fl.Loader, resident: Resident, *, reads_loss: bool) -> Iterator[Row]:
    train, ready, blocked = trainer(reads_loss=reads_loss), list(resident), []
    train(ready)
    jobs = {
        OURS: lambda: blocked.append(train(loader)),
        RESIDENT: partial(train, resident),
        "ready": partial(train, ready),
    }
    taken = seconds(jobs, patience=8)
    ours, theirs, least = (taken[name] for name in jobs)
    task = "DLRM, batches of 65,536" + ", each loss read" * reads_loss
    yield Row(task, "rows/s", BATCH * STEPS / ours, RESIDENT, BATCH * STEPS / theirs)
    yield Row(f"{task}: a step on ready batches", "ms", 1000 * least / STEPS)
    yield Row(f"{task}: time over that on ready batches", "%", 100 * (ours / least - 1), limit=3)
    yield Row(f"{task}: host's time in next()", "%", 100 * float(np.median(blocked)))


def bench_cuda(folder: Path) -> Iterator[Row]:
    if not torch.cuda.is_available():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        data = clicks(Path(scratch, "clicks"))
        resident = Resident(data)
        loader = fl.Loader(data, BATCH, shuffle=True, to="torch", device="cuda")
        assert _checksum(loader) == _checksum(resident), "the GPU holds other rows"
        yield from race(
            "shuffled Criteo batches of 65,536 from a store to the GPU",
            "rows/s",
            BATCH * STEPS,
            partial(drain, loader),
            {RESIDENT: partial(drain, resident)},
        )
        for reads_loss in (False, True):
            yield from training_rows(loader, resident, reads_loss=reads_loss)


def _checksum(batches: Iterable[Batch]) -> int:
    """Of an epoch's rows, whatever the shuffle."""
    total = 0
    for batch in batches:
        bits = torch.column_stack([batch[key].view(torch.int32) for key in sorted(batch)])
        hashes = (bits * torch.arange(1, bits.shape[1] + 1, device=bits.device)).sum(1)
        total += (hashes ^ hashes >> 13).sum().item()
    return total
