"""The state of Keras's and Lightning's training loops, read from the call stack.

Neither tells a loader where it stands, so all use of their internals is kept here.
"""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

KERAS = ("keras.",)
LIGHTNING = ("lightning.pytorch.loops.", "pytorch_lightning.loops.")


class KerasEpoch(NamedTuple):
    """The epoch that Keras's `fit` is beginning."""

    number: int
    steps_per_epoch: int | None
    # The processes among which `keras.distribution` deals out the batches.
    shards: int


class LightningEpoch(NamedTuple):
    """The epoch that Lightning's `fit` is beginning, or going back into."""

    number: int
    has_all_batches: bool


def take_over_keras_epoch() -> KerasEpoch | None:
    """Make the calling `fit` ask for batches 0, 1, 2 and so on. None outside its training loop."""
    loop = next(_calls(KERAS, "fit", "evaluate", "predict"), None)
    if loop is None or not {"epoch", "epoch_iterator"} <= loop.f_locals.keys():
        return None
    iterator = loop.f_locals["epoch_iterator"]
    adapter = iterator.data_adapter
    adapter.shuffle = False
    # With `steps_per_epoch`, it would go on with batches that it fetched in the epoch before.
    iterator._current_iterator = None
    if adapter.enqueuer is not None:
        adapter.enqueuer.shuffle = False
        adapter.enqueuer.ready_queue.queue.clear()
    shards = getattr(adapter, "_num_data_shards", 1)
    return KerasEpoch(loop.f_locals["epoch"], iterator.steps_per_epoch, shards)


def keras_is_resetting() -> bool:
    """Whether Keras ends an epoch only to start again, as after a peek to build the model."""
    return any(_calls(KERAS, "reset"))


def lightning_epoch_by_steps() -> LightningEpoch | None:
    """The true epoch of a calling `fit` that has `max_steps`, or None.

    Resumed at an epoch's end, such a run takes one more batch into that epoch, and from then on
    gives samplers a number that is one too high.
    """
    call = next(_calls(LIGHTNING, "on_advance_start"), None)
    if call is None or (loop := call.f_locals["self"]).max_steps == -1:
        return None
    batches = loop.epoch_loop
    goes_back = batches.restarting and not getattr(batches, "restarted_on_train_batch_end", True)
    complete = goes_back and batches.batch_progress.current.completed >= loop.max_batches
    return LightningEpoch(loop.epoch_progress.current.completed, complete)


def _calls(modules: tuple[str, ...], *functions: str) -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name in functions and module.startswith(modules):
            yield frame
        frame = frame.f_back
