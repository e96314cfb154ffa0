"""A Loader as a `torch.utils.data.DataLoader`.

Its workers are copies, in which an epoch would be lost. So the parent keeps the position and asks
for each batch by a key that says all about it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from feedline.frameworks import hand_over
from feedline.frameworks.base import Batch, HandOver
from feedline.loader.cursor import Pass
from feedline.loader.recipe import Position
from feedline.runtime.arguments import whole_number
from feedline.runtime.extras import import_extra

if TYPE_CHECKING:
    from feedline.loader.loader import Loader

torch_data: Any = import_extra("torch.utils.data", "torch")

OWN_OPTIONS = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


def as_dataloader(loader: Loader, num_workers: int, options: Mapping[str, Any]) -> Any:
    for name in OWN_OPTIONS:
        if name in options:
            raise ValueError(f"as_dataloader takes no {name}: the Loader decides on the batches")
    batches = Batches(loader)
    return DataLoader(
        batches,
        batch_size=None,
        sampler=Keys(batches),
        num_workers=whole_number("num_workers", num_workers),
        **{"collate_fn": _unchanged, **options},
    )


class Batches(torch_data.Dataset):
    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        # The pass that a DataLoader is starting, whose deliveries it counts itself.
        self.starting: Pass | None = None
        # A worker must not touch a GPU, nor start JAX.
        on_cpu = loader._to_cpu_tensors
        self.in_worker = hand_over("torch") if on_cpu else HandOver()
        self.in_parent = HandOver() if on_cpu else loader._hand_over

    def __len__(self) -> int:
        return len(self.loader)

    def __getitem__(self, key: tuple[Position, int] | int) -> Batch:
        if not isinstance(key, tuple):
            return self.in_worker(self.loader._numpy_batch(self.loader.epoch, key))
        start, step = key
        recipe = self.loader._recipe
        return self.in_worker(recipe.batch(recipe.steps(start), step))


class Keys(torch_data.Sampler):
    def __init__(self, batches: Batches) -> None:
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
        current = self._batches.loader._begin()
        for step in range(current.steps.count):
            current.delivered += 1
            yield current.start, step


class DataLoader(torch_data.DataLoader):
    """Moves its Loader by the batches delivered, not by those that the workers have made."""

    def __iter__(self) -> Iterator[Batch]:
        current = self.dataset.starting = self.dataset.loader._begin()
        try:
            return self._deliver(current, super().__iter__())
        finally:
            self.dataset.starting = None

    def state_dict(self) -> dict[str, Any]:
        return self.dataset.loader.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.dataset.loader.load_state_dict(state_dict)

    def set_epoch(self, epoch: int) -> None:
        self.dataset.loader.set_epoch(epoch)

    def _deliver(self, current: Pass, made: Iterator[Batch]) -> Iterator[Batch]:
        for batch in made:
            self.dataset.loader._cursor.refuse_overtaken(current)
            batch = self.dataset.in_parent(batch)
            current.delivered += 1
            yield batch


def _unchanged(batch: Batch) -> Batch:
    return batch
