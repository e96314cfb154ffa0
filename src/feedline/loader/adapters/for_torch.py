"""A Loader as a `torch.utils.data.DataLoader`.

A worker has only a copy of the loader, so a position kept there would be lost. The parent process
keeps it, and asks the workers for each batch by the start of the pass and the step.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from feedline.frameworks import hand_over
from feedline.frameworks.base import Batch, HandOver
from feedline.loader.batch_maker import Position
from feedline.loader.cursor import EpochPass
from feedline.loader.source import BatchSource
from feedline.runtime.arguments import whole_number
from feedline.runtime.extras import import_extra

torch_data: Any = import_extra("torch.utils.data", "torch")

OWN_OPTIONS = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


def as_dataloader(source: BatchSource, num_workers: int, options: Mapping[str, Any]) -> Any:
    for name in OWN_OPTIONS:
        if name in options:
            raise ValueError(f"as_dataloader takes no {name}: the Loader decides on the batches")
    batches = TorchBatches(source)
    return DataLoader(
        batches,
        batch_size=None,
        sampler=StepSampler(batches),
        num_workers=whole_number("num_workers", num_workers),
        **{"collate_fn": _unchanged, **options},
    )


class TorchBatches(torch_data.Dataset):
    """A PyTorch dataset whose items are whole batches, so that any worker can make any."""

    def __init__(self, source: BatchSource) -> None:
        self.source = source
        # The pass that a DataLoader is starting, whose deliveries it counts itself.
        self.starting: EpochPass | None = None
        # A worker must not touch a GPU, nor start JAX.
        on_cpu = source.stays_on_cpu
        self.in_worker = hand_over("torch") if on_cpu else HandOver()
        self.in_parent = HandOver() if on_cpu else source.hand_over

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, key: tuple[Position, int] | int) -> Batch:
        if not isinstance(key, tuple):
            return self.in_worker(self.source.numpy_batch(self.source.epoch, key))
        return self.in_worker(self.source.maker.batch(*key))


class StepSampler(torch_data.Sampler):
    """A PyTorch sampler that yields the key of each batch of one pass."""

    def __init__(self, batches: TorchBatches) -> None:
        self._batches = batches

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[tuple[Position, int]]:
        current = self._batches.starting
        if current is None:
            return self._counting()
        return ((current.start, step) for step in range(current.steps.count))

    def _counting(self) -> Iterator[tuple[Position, int]]:
        """For a tool that builds a DataLoader of its own from our parts."""
        current = self._batches.source.begin_pass()
        for step in range(current.steps.count):
            current.delivered += 1
            yield current.start, step


class DataLoader(torch_data.DataLoader):
    """A DataLoader that moves its Loader by the batches delivered, not by those made ahead."""

    def __iter__(self) -> Iterator[Batch]:
        current = self.dataset.starting = self.dataset.source.begin_pass()
        try:
            return self._deliver(current, super().__iter__())
        finally:
            self.dataset.starting = None

    def state_dict(self) -> dict[str, Any]:
        return self.dataset.source.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.dataset.source.load_state_dict(state_dict)

    def set_epoch(self, epoch: int) -> None:
        self.dataset.source.set_epoch(epoch)

    def _deliver(self, current: EpochPass, made: Iterator[Batch]) -> Iterator[Batch]:
        for batch in made:
            self.dataset.source.cursor.refuse_outdated(current)
            batch = self.dataset.in_parent(batch)
            current.delivered += 1
            yield batch


def _unchanged(batch: Batch) -> Batch:
    return batch
