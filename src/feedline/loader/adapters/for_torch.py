"""A Loader as a `torch.utils.data.DataLoader`.

A worker has only a copy of the loader, so a position kept there would be lost. The parent process
keeps it, and asks the workers for each batch by the start of the pass and the step.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch.utils.data as torch_data

from feedline.frameworks import hand_over
from feedline.frameworks.base import Batch, HandOver
from feedline.loader.adapters.for_torch_samplers import BatchKey, StepBatchSampler, StepSampler
from feedline.loader.cursor import EpochPass
from feedline.loader.source import BatchSource
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument

OWN_OPTIONS = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


def as_dataloader(
    source: BatchSource, num_workers: int, options: Mapping[str, Any]
) -> "DataLoader":
    for name in OWN_OPTIONS:
        if name in options:
            raise WrongArgument(f"as_dataloader takes no {name}: the Loader decides on the batches")
    workers = whole_number("num_workers", num_workers)
    sampler = StepSampler(source)
    loader = DataLoader(
        TorchBatches(source, sampler),
        batch_sampler=StepBatchSampler(sampler, workers * (options.get("prefetch_factor") or 2)),
        num_workers=workers,
        **{"collate_fn": _unchanged, **options},
    )
    # Tools look for either sampler, but the constructor takes only one.
    object.__setattr__(loader, "sampler", sampler)
    return loader


class TorchBatches(torch_data.Dataset):
    """A PyTorch dataset whose items are whole batches, so that any worker can make any."""

    def __init__(self, source: BatchSource, sampler: StepSampler) -> None:
        self.source = source
        self.sampler = sampler
        self._on_cpu = hand_over("torch")
        # A worker must not touch a GPU, nor start JAX.
        self._in_worker = self._on_cpu if source.hand_over.stays_on_cpu else HandOver()
        self.in_parent = HandOver() if source.hand_over.stays_on_cpu else source.hand_over

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, key: BatchKey | int) -> Batch:
        if not isinstance(key, BatchKey):
            return self._in_worker(self.source.numpy_batch(self.source.epoch, key))
        batch = self.source.maker.batch(key.start, key.step)
        if key.own_dataloader:
            return self._in_worker(batch)
        # Another tool's DataLoader never calls `in_parent`, so the conversion ends here.
        if self.source.hand_over.stays_on_cpu or torch_data.get_worker_info():
            return self._on_cpu(batch)
        return self.source.hand_over(batch)

    def __getitems__(self, keys: list[BatchKey | int]) -> Batch | list[Batch]:
        """Our batch sampler names one whole batch, which a `collate_fn` gets without a list."""
        batches = [self[key] for key in keys]
        return batches[0] if len(keys) == 1 and isinstance(keys[0], BatchKey) else batches


class DataLoader(torch_data.DataLoader):
    """A DataLoader that moves its Loader by the batches delivered, not by those made ahead."""

    def __iter__(self) -> Iterator[Batch]:
        sampler = self.dataset.sampler
        current = sampler.starting = self.dataset.source.begin_pass()
        try:
            batches = self._deliver(current, super().__iter__())
            return self.dataset.source.in_step_with_lightning(current, batches, self.__iter__)
        finally:
            sampler.starting = None

    def state_dict(self) -> dict[str, Any]:
        return self.dataset.source.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.dataset.source.load_state_dict(state_dict)

    def set_epoch(self, epoch: int) -> None:
        self.dataset.source.set_epoch(epoch)

    def _deliver(self, current: EpochPass, made: Iterator[Batch]) -> Iterator[Batch]:
        cursor = self.dataset.source.cursor
        with cursor.watching(current):
            for batch in made:
                cursor.refuse_outdated(current)
                batch = self.dataset.in_parent(batch)
                current.delivered += 1
                yield batch


def _unchanged(batch: Batch) -> Batch:
    return batch
