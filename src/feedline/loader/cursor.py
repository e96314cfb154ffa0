"""The position of a loader, and how iterating over it moves that position."""

from collections.abc import Iterator

from feedline.loader.batch_maker import BatchMaker, Position


class EpochPass:
    """One iteration over a loader, from `start` to the end of that epoch."""

    def __init__(self, maker: BatchMaker, start: Position) -> None:
        self.start = start
        self.steps = maker.steps(start)
        self.delivered = 0
        # The value of `delivered` when `set_epoch` was last called with this pass's own epoch.
        self.kept_at = 0

    @property
    def finished(self) -> bool:
        return self.delivered == self.steps.count


class Cursor:
    """Tracks a loader's position, and decides where its next pass begins."""

    def __init__(self, maker: BatchMaker, seed: int) -> None:
        self._maker = maker
        self._start = maker.start_of(seed, 0)
        # The latest pass, which began at `_start`, until something else moves the cursor.
        self.latest: EpochPass | None = None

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
        """Where a new pass would begin. A pass that gave at most one batch does not count."""
        latest = self.latest
        if latest is None or (latest.delivered <= 1 and not latest.finished):
            return self._start
        return self.position if latest.kept_at == latest.delivered else self._next_epoch()

    def begin(self) -> EpochPass:
        self.move_to(self.upcoming)
        self.latest = EpochPass(self._maker, self._start)
        return self.latest

    def move_to(self, position: Position) -> None:
        if position.units == 0:
            position = self._maker.start_of(position.seed, position.epoch)
        elif self._maker.steps(position).count == 0:  # Larger steps than before drop the rest.
            position = self._maker.start_of(position.seed, position.epoch + 1)
        self._start, self.latest = position, None

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.position.epoch:
            self.move_to(self._maker.start_of(self.seed, epoch))
        elif self.latest is not None:
            self.latest.kept_at = self.latest.delivered

    def epochs(self, count: int) -> Iterator[int]:
        epoch = self.upcoming.epoch
        while epoch < count:
            before = self.latest
            yield epoch
            # A loop that was left after one batch must not stay in its epoch for ever.
            if self.latest is not before and self.upcoming.epoch <= epoch:
                self.move_to(self._maker.start_of(self.seed, epoch + 1))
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
