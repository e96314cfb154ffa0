"""How a loader follows the epoch numbers that a trainer gives to its sampler."""

from feedline.loader.cursor import Cursor


class TrainerEpochs:
    """Moves a cursor by a trainer's count of epochs, where that says more than the cursor knows.

    A trainer's epoch number mostly moves the loader only forward: Accelerate starts it at 0 after
    every resume, and Lightning repeats it for each validation. It cannot be ignored, since it is
    all that Lightning tells a reloaded loader, or one that resumes at an epoch's end.
    """

    def __init__(self, cursor: Cursor, offset: int = 0, *, restored: bool = False) -> None:
        self._cursor = cursor
        # The loader's epoch at the trainer's epoch 0.
        self.offset = offset
        # Where a loaded state put the cursor.
        self._restored = cursor.position if restored else None
        self._told: int | None = None
        self.set_by_hand = False

    def follow(self, count: int) -> None:
        """Note that the trainer is about to run its epoch `count`."""
        cursor, told = self._cursor, self._told
        upcoming, wanted = cursor.upcoming, count + self.offset
        # Lightning calls `iter` before it names the first epoch of a run.
        waiting = cursor.latest if cursor.latest and not cursor.latest.delivered else None
        if told is None and count and self.set_by_hand and upcoming.epoch not in (0, count):
            raise ValueError(
                f"the trainer starts at its epoch {count}, but the loader was set to epoch "
                f"{upcoming.epoch}, so a resumed run may differ from the unbroken one. Leave the "
                "epoch to the trainer, and choose another order with seed=."
            )
        rewound = told is not None and 0 < count < told + bool(waiting)
        if wanted > upcoming.epoch or rewound:
            cursor.start_epoch(wanted)
            if waiting:
                waiting.redirected = True
        elif count == 0 and (told != 0 or waiting) and cursor.position != self._restored:
            self.offset = upcoming.epoch  # A new run starts where the loader stands.
        self._told = count
        cursor.peeks = 0  # A trainer may take just one batch of each epoch.
