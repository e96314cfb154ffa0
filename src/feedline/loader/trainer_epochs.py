"""How a loader's position follows that of a trainer."""

from weakref import ref

from feedline.loader.adapters.training_loops import LightningStep
from feedline.loader.batch_maker import BatchMaker, Position
from feedline.loader.cursor import Cursor


class TrainerEpochs:
    """Relates a trainer's count of epochs to the loader's. A run starts where the loader stands."""

    def __init__(self, cursor: Cursor, offset: int = 0, *, restored: bool = False) -> None:
        self._cursor = cursor
        # The loader's epoch at the trainer's epoch 0.
        self.offset = offset
        # Where a loaded state put the cursor.
        self._restored = cursor.position if restored else None
        self._told: int | None = None
        self._lightning_loop: ref[object] | None = None
        self.set_by_hand = False

    def follow(self, count: int) -> None:
        """Note that a trainer has named its epoch `count` to the sampler.

        The number mostly moves the loader only forward, since Accelerate starts it at 0 after
        every resume, and Lightning repeats it for each validation.
        """
        cursor, told, epoch = self._cursor, self._told, self._cursor.upcoming.epoch
        if told is None and self.set_by_hand and epoch != count:
            self.offset = epoch  # The first run was set to start there too.
        if count + self.offset > epoch or 0 < count < (told or 0):
            cursor.start_epoch(count + self.offset)
        elif count == 0 and told != 0 and cursor.position != self._restored:
            self.offset = epoch
        self._told = count
        cursor.peeks = 0  # A trainer may take just one batch of each epoch.

    def position_at(self, step: LightningStep, standing: Position, maker: BatchMaker) -> Position:
        """Where a loader that is `standing` must be, to give the batch for Lightning's `step`.

        Lightning's counts decide, since it hands a loader its state only after some checkpoints,
        and the state may include a batch that was never trained on.
        """
        is_new = not (self._lightning_loop and self._lightning_loop() is step.loop)
        if step.saved and (is_new or step.resuming):
            self.offset = step.saved.get("epoch_offset", 0)
        elif (is_new or self.set_by_hand) and not step.resuming:
            self.offset = max(standing.epoch - step.passes, 0)
        self._lightning_loop, self.set_by_hand, self._cursor.peeks = ref(step.loop), False, 0

        start = maker.start_of(standing.seed, self.offset + step.passes)
        steps = maker.steps(start)
        here, one_ahead = (start._replace(units=steps.start_of(step.batches + n)) for n in (0, 1))
        if standing.epoch != start.epoch or not standing.units or standing == one_ahead:
            return here
        # The batch size or the ranks may have changed, and then only the state knows the units.
        if standing.units != (step.batches + 1) * standing.global_batch:
            return standing
        units = step.batches * standing.global_batch
        return standing._replace(units=units) if units else here
