"""The samplers of a Loader's DataLoader, through which trainers move it and rebuild it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torch.utils.data import DistributedSampler, SequentialSampler

from feedline.loader.adapters.training_loops import lightning_is_starting_epoch
from feedline.loader.batch_maker import Position
from feedline.loader.cursor import EpochPass
from feedline.loader.ranks import running_ranks
from feedline.loader.source import BatchSource

SHARDED_TWICE = (
    "this loader already gives only this rank's rows, and accelerator.prepare() would shard them "
    "again. Leave it out of prepare(), and pass it to accelerator.register_for_checkpointing()."
)


class BatchKey(NamedTuple):
    """What a worker needs to make one batch."""

    start: Position
    step: int
    # False if another tool has built a DataLoader of its own from our parts.
    own_dataloader: bool


class StepSampler(DistributedSampler, SequentialSampler):
    """A sampler of the keys of one pass.

    Its base classes keep Lightning from replacing it, under DDP and with `overfit_batches`.
    """

    def __init__(self, source: BatchSource) -> None:
        split = source.maker.split
        super().__init__(source, split.world_size, split.rank, shuffle=False)
        self.source = source
        # The pass that our DataLoader is starting, whose deliveries it counts itself.
        self.starting: EpochPass | None = None
        # Whether `set_epoch` was called since the last pass, as a prepared DataLoader does.
        self.announced = False
        # The epoch that was named to the batch sampler alone, as Hugging Face's Trainer does.
        self.resumed_epoch: int | None = None

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Iterator[BatchKey]:
        return self.keys(read_ahead=0)

    def set_epoch(self, epoch: int) -> None:
        if not lightning_is_starting_epoch():  # Its `fit` is followed step by step instead.
            self.announced, self.resumed_epoch = True, None
            self.source.trainer_epochs.follow(int(epoch))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last key, for torchdata, which allows for its own read-ahead."""
        return self.source.state_of_cursor()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.source.load_state_dict(state_dict)

    def keys(self, read_ahead: int) -> Iterator[BatchKey]:
        current = self.starting
        if current is None:
            return self._counting(read_ahead)
        return (BatchKey(current.start, step, True) for step in range(current.steps.count))

    def _counting(self, read_ahead: int) -> Iterator[BatchKey]:
        self.announced = False
        current = self.source.begin_pass()
        current.read_ahead = read_ahead
        for step in range(current.steps.count):
            current.delivered += 1
            yield BatchKey(current.start, step, False)
        if read_ahead == 1:  # The tool asks for one more as it delivers the last batch.
            current.read_ahead = 0


class StepBatchSampler:
    """The same keys in lists of one, since Accelerate keeps only a DataLoader's batch sampler."""

    def __init__(self, sampler: StepSampler, keys_in_workers: int) -> None:
        self.sampler = sampler
        self._keys_in_workers = keys_in_workers
        self._loaded = False

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[list[BatchKey]]:
        sampler = self.sampler
        if sampler.starting is None:
            self._begin_for_another_tool()
        # A prepared DataLoader holds one batch back, to know which is the last.
        return ([key] for key in sampler.keys(self._keys_in_workers + sampler.announced))

    @property
    def drop_last(self) -> bool:
        """Accelerate reads this only when it shards, which makes it the place to refuse that."""
        if self.sampler.num_replicas > 1:
            raise ValueError(SHARDED_TWICE)
        return False

    def set_epoch(self, epoch: int) -> None:
        self.sampler.announced, self.sampler.resumed_epoch = False, epoch

    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.sampler.load_state_dict(state_dict)
        self._loaded = True

    def _begin_for_another_tool(self) -> None:
        sampler, cursor = self.sampler, self.sampler.source.cursor
        if sampler.announced:
            if sampler.num_replicas > 1 and running_ranks() > 1:  # as with dispatch_batches=True
                raise ValueError(SHARDED_TWICE)
        elif sampler.resumed_epoch is not None:
            cursor.start_epoch(sampler.resumed_epoch)
            sampler.resumed_epoch = None
        elif cursor.upcoming.units and not self._loaded:
            raise ValueError(
                "this loader already resumes within its epoch, so skip_first_batches would skip "
                "batches that were never trained on. Iterate over the loader itself."
            )
