"""The interface that the Loader and its framework adapters share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

from feedline.frameworks.base import Batch, HandOver
from feedline.loader import state
from feedline.loader.adapters.training_loops import lightning_step, refuse_old_trainers
from feedline.loader.batch_maker import BatchMaker
from feedline.loader.cursor import Cursor, EpochPass
from feedline.loader.parallelism import Parallelism
from feedline.loader.prefetch import Prefetcher
from feedline.loader.ranks import (
    refuse_dataloader_worker,
    refuse_hidden_jax_processes,
    refuse_hidden_ranks,
    refuse_unequal_seeds,
    running_ranks,
)
from feedline.loader.trainer_epochs import TrainerEpochs
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import NoSuchRow


class BatchSource:
    """The working part of a Loader: it holds the position and runs one pass at a time."""

    def __init__(
        self,
        maker: BatchMaker,
        seed: int,
        hand_over: HandOver,
        parallelism: Parallelism,
        world_size_given: bool,
    ) -> None:
        self.maker = maker
        self.cursor = Cursor(maker, seed)
        self.trainer_epochs = TrainerEpochs(self.cursor)
        self.hand_over = hand_over
        self._parallelism = parallelism
        self._world_size_given = world_size_given
        self._length = maker.steps(self.cursor.position).count
        self._prefetcher: Prefetcher | None = None

    def __len__(self) -> int:
        return self._length

    @property
    def epoch(self) -> int:
        return self.cursor.position.epoch

    def set_epoch(self, epoch: int) -> None:
        self.cursor.set_epoch(whole_number("epoch", epoch, most=state.LAST_EPOCH))
        self.trainer_epochs.set_by_hand = True

    def state_dict(self) -> dict[str, Any]:
        if self.cursor.latest is not None and self.cursor.latest.read_ahead:
            raise RuntimeError(
                "accelerator.prepare() or skip_first_batches has rebuilt this loader's DataLoader, "
                "which reads ahead, so a state would skip batches. Leave the loader out of both, "
                "and pass it to accelerator.register_for_checkpointing()."
            )
        return self.state_of_cursor()

    def state_of_cursor(self) -> dict[str, Any]:
        return state.to_state(self.cursor.position, self._fingerprint, self.trainer_epochs.offset)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        position, offset = state.from_state(state_dict, self._fingerprint, self.maker)
        self.cursor.move_to(position)
        self.trainer_epochs = TrainerEpochs(self.cursor, offset, restored=True)

    def numpy_batch(self, epoch: int, step: int, *, padded: bool = True) -> Batch:
        epoch = whole_number("epoch", epoch, most=state.LAST_EPOCH)
        if whole_number("step", step) >= len(self):
            raise NoSuchRow(f"there is no step {step}: an epoch has steps 0 to {len(self) - 1}")
        return self.maker.batch(self.maker.start_of(self.cursor.seed, epoch), int(step), padded)

    def begin_pass(self) -> EpochPass:
        """Start a pass whose batches the caller makes, and counts in `delivered`."""
        refuse_dataloader_worker()
        if not self._world_size_given:
            refuse_hidden_ranks()  # The process group may have started after the loader was made.
            if not self.hand_over.spans_processes:
                refuse_hidden_jax_processes()
        refuse_old_trainers()
        if self.maker.order.shuffles and running_ranks() == self.maker.split.world_size > 1:
            refuse_unequal_seeds(self._fingerprint, self.cursor.seed)
        self.end_pass()
        return self.cursor.begin()

    def in_step_with_lightning(
        self, current: EpochPass, batches: Iterator[Batch], again: Callable[[], Iterator[Batch]]
    ) -> Iterator[Batch]:
        """Yield the `batches` of `current`, or those of a new pass if Lightning stands elsewhere.

        This waits for the first `next`, since Lightning calls `iter` before it loads a checkpoint.
        """
        if step := lightning_step(self):
            standing = self.cursor.upcoming
            if step.saved and step.resuming and step.batches and not step.exhausted:
                standing, _ = state.from_state(step.saved, self._fingerprint, self.maker)
            wanted = self.trainer_epochs.position_at(step, standing, self.maker)
            if step.exhausted:
                return
            if wanted != current.start or current is not self.cursor.latest:
                del batches  # This ends a DataLoader's workers.
                self.cursor.move_to(wanted)
                batches = again()
        yield from batches

    def end_pass(self) -> None:
        prefetcher, self._prefetcher = self._prefetcher, None
        if prefetcher is not None:
            prefetcher.close()

    def iterate(self, hand: HandOver) -> Iterator[Batch]:
        """Start a pass whose batches are made ahead in threads, and converted by `hand`."""
        current = self.begin_pass()
        self._prefetcher = Prefetcher(self.maker, current.steps, hand, self._parallelism)
        batches = self._deliver(current, self._prefetcher, hand)
        return self.in_step_with_lightning(current, batches, lambda: self.iterate(hand))

    def __getstate__(self) -> dict[str, object]:
        """A pickle has the data, the options and the position, but no threads."""
        cursor = self.cursor.detached()
        epochs = TrainerEpochs(cursor, self.trainer_epochs.offset)
        return self.__dict__ | {"_prefetcher": None, "cursor": cursor, "trainer_epochs": epochs}

    @cached_property
    def _fingerprint(self) -> str:
        return state.fingerprint(self.maker.table, self.maker.order)

    def _deliver(self, current: EpochPass, made: Prefetcher, hand: HandOver) -> Iterator[Batch]:
        with closing(made), self.cursor.watching(current):
            for batches, error in made.groups():
                while batches and self.cursor.latest is current and self._prefetcher is made:
                    batch = hand.receive(batches.popleft())
                    current.delivered += 1
                    yield batch
                if batches:
                    break
                if error:
                    raise error
        self.cursor.refuse_outdated(current)
