"""Where a loader stands, and how passes over it move that."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.loader.recipe import Position, Recipe


class Pass:
    """One iteration, from `start` to the end of that epoch."""

    def __init__(self, recipe: Recipe, start: Position) -> None:
        self.start = start
        self.steps = recipe.steps(start)
        self.delivered = 0
        # What it had delivered when `set_epoch` asked to stay in its epoch.
        self.kept_at = 0

    @property
    def finished(self) -> bool:
        return self.delivered == self.steps.count


class Cursor:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._recipe = recipe
        self._start = recipe.start_of(seed, 0)
        # The latest pass, which began at `_start`, until something else moves the cursor.
        self.latest: Pass | None = None

    @property
    def seed(self) -> int:
        return self._start.seed

    @property
    def position(self) -> Position:
        """Counts every batch delivered, also those of a pass that was abandoned."""
        if self.latest is None:
            return self._start
        if self.latest.finished:
            return self._next_epoch()
        return self._start._replace(units=self.latest.steps.start_of(self.latest.delivered))

    @property
    def upcoming(self) -> Position:
        """Where a new pass would begin. A pass that gave one batch at most was only a look."""
        latest = self.latest
        if latest is None or (latest.delivered <= 1 and not latest.finished):
            return self._start
        return self.position if latest.kept_at == latest.delivered else self._next_epoch()

    def begin(self) -> Pass:
        self.move_to(self.upcoming)
        self.latest = Pass(self._recipe, self._start)
        return self.latest

    def move_to(self, position: Position) -> None:
        if position.units == 0:
            position = self._recipe.start_of(position.seed, position.epoch)
        elif self._recipe.steps(position).count == 0:  # Larger steps than before drop the rest.
            position = self._recipe.start_of(position.seed, position.epoch + 1)
        self._start, self.latest = position, None

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.position.epoch:
            self.move_to(self._recipe.start_of(self.seed, epoch))
        elif self.latest is not None:
            self.latest.kept_at = self.latest.delivered

    def epochs(self, count: int) -> Iterator[int]:
        epoch = self.upcoming.epoch
        while epoch < count:
            before = self.latest
            yield epoch
            # A loop that was left after one batch must not stay in its epoch for ever.
            if self.latest is not before and self.upcoming.epoch <= epoch:
                self.move_to(self._recipe.start_of(self.seed, epoch + 1))
            epoch = max(epoch + 1, self.upcoming.epoch)

    def refuse_overtaken(self, current: Pass) -> None:
        """Ending such a pass quietly would lose the rest of its epoch."""
        if current is not self.latest and not current.finished:
            raise RuntimeError(
                "this iterator is out of date: its loader was iterated again, or moved by "
                "set_epoch or load_state_dict. For two passes at once, make two loaders."
            )

    def _next_epoch(self) -> Position:
        return self._recipe.start_of(self.seed, self._start.epoch + 1)
