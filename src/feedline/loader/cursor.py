"""The position of a loader, and how iterating over it moves that position."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from feedline.loader.batch_maker import BatchMaker, Position

MOST_PEEKS = 10


class EpochPass:
    """One iteration over a loader, from `start` to the end of that epoch."""

    def __init__(self, maker: BatchMaker, start: Position) -> None:
        self.start = start
        self.steps = maker.steps(start)
        self.delivered = 0
        # The value of `delivered` when `set_epoch` was last called with this pass's own epoch.
        self.kept_at = 0
        # How many of `delivered` another tool may have fetched, but not yet passed on.
        self.read_ahead = 0
        self.raised = False
        self.dropped = False

    @property
    def finished(self) -> bool:
        return self.delivered == self.steps.count

    @property
    def was_peek(self) -> bool:
        """True if the pass gave at most one batch, as `next(iter(loader))` does. It is undone."""
        return self.delivered <= 1 + self.read_ahead and not (self.finished or self.raised)


class Cursor:
    """Tracks a loader's position, and decides where its next pass begins."""

    def __init__(self, maker: BatchMaker, seed: int) -> None:
        self._maker = maker
        self._start = maker.start_of(seed, 0)
        # The latest pass, which began at `_start`, until something else moves the cursor.
        self.latest: EpochPass | None = None
        # The number of passes in a row that gave one batch and were undone.
        self.peeks = 0

    @property
    def seed(self) -> int:
        return self._start.seed

    @property
    def position(self) -> Position:
        """The position after the last batch delivered, even if its pass was left early."""
        if self.latest is None:
            return self._start
        if self.latest.finished:
            return self._next_epoch()
        return self._start._replace(units=self.latest.steps.start_of(self.latest.delivered))

    @property
    def upcoming(self) -> Position:
        """Where a new pass would begin."""
        latest = self.latest
        if latest is None or latest.was_peek:
            return self._start
        goes_on = latest.raised or latest.kept_at == latest.delivered
        return self.position if goes_on else self._next_epoch()

    def detached(self) -> "Cursor":
        """A copy of this cursor for a pickle: the same position, but no running pass."""
        peeked = self.latest is not None and self.latest.was_peek and self.latest.dropped
        cursor = Cursor(self._maker, self.seed)
        cursor._start = self._start if peeked else self.position
        return cursor

    def begin(self) -> EpochPass:
        latest = self.latest
        self.peeks = self.peeks + bool(latest.delivered) if latest and latest.was_peek else 0
        self.move_to(self.upcoming)
        if self.peeks == MOST_PEEKS and self._maker.order.shuffles:
            raise RuntimeError(
                f"next(iter(loader)) gave the same batch {MOST_PEEKS} times, since a pass of one "
                "batch is undone. For a new batch each time, call batches = loader.repeat() once, "
                "and then next(batches). For the same one, call loader.batch(0, 0)."
            )
        self.latest = EpochPass(self._maker, self._start)
        return self.latest

    @contextmanager
    def watching(self, current: EpochPass) -> Iterator[None]:
        """Wraps the generator that delivers `current`, to note how it ends."""
        process = os.getpid()
        try:
            yield
        except GeneratorExit:
            current.dropped = True
            raise
        except BaseException:
            current.raised = os.getpid() == process  # A fork is no fault of the pass.
            raise

    def move_to(self, position: Position) -> None:
        if position.units == 0:
            position = self._maker.start_of(position.seed, position.epoch)
        elif self._maker.steps(position).count == 0:  # Only a tail is left, which is dropped.
            position = self._maker.start_of(position.seed, position.epoch + 1)
        self._start, self.latest = position, None

    def start_epoch(self, epoch: int) -> None:
        self.move_to(self._maker.start_of(self.seed, epoch))

    def advance(self, steps: int) -> None:
        """Count `steps` steps as delivered, across the ends of epochs."""
        while steps:
            current = self.begin()
            current.delivered = min(steps, current.steps.count)
            steps -= current.delivered
            self.move_to(self.position)

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.position.epoch:
            self.start_epoch(epoch)
        elif self.latest is not None:
            self.latest.kept_at = self.latest.delivered

    def epochs(self, count: int) -> Iterator[int]:
        epoch, retried = self.upcoming.epoch, None
        while epoch < count:
            before = self.latest
            yield epoch
            latest = self.latest
            if latest and latest is not before and latest.raised and self.position != retried:
                # The caller caught an error. The epoch goes on, unless that batch fails again.
                epoch, retried = self.position.epoch, self.position
                continue
            # A loop that was left after one batch must not stay in its epoch for ever.
            if latest is not before and self.upcoming.epoch <= epoch:
                self.start_epoch(epoch + 1)
            epoch = max(epoch + 1, self.upcoming.epoch)

    def refuse_outdated(self, current: EpochPass) -> None:
        """Raise if the cursor has left `current` unfinished: ending quietly would lose rows."""
        if current is not self.latest and not current.finished:
            raise RuntimeError(
                "this iterator is out of date: its loader was iterated again, or moved by "
                "set_epoch or load_state_dict. For two passes at once, make two loaders."
            )

    def _next_epoch(self) -> Position:
        return self._maker.start_of(self.seed, self._start.epoch + 1)
