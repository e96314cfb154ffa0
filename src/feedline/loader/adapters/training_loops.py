"""The state of Keras's and Lightning's training loops, read from the call stack.

Neither tells a loader where it stands, so all use of their internals is kept here.
"""

import inspect
from collections.abc import Iterator, Mapping, Sized
from types import FrameType
from typing import Any, NamedTuple

from feedline.frameworks.versions import refuse_old

KERAS = ("keras.",)
LIGHTNING = ("lightning.pytorch.loops.", "pytorch_lightning.loops.")
# Stands for the length of an epoch that Lightning does not know.
MOST_STEPS = 2**32
TRAINERS = (*LIGHTNING, "transformers.trainer", "accelerate.data_loader")


class KerasEpoch(NamedTuple):
    """The epoch that Keras's `fit` is beginning."""

    number: int
    steps_per_epoch: int | None
    # The processes among which `keras.distribution` deals out the batches.
    shards: int


class LightningStep(NamedTuple):
    """The training step for which Lightning's `fit` is fetching a batch."""

    # Identifies the Trainer.
    loop: object
    # The passes over the loader before this one, and the batches of this pass that are done.
    passes: int
    batches: int
    # True if the loader has no batch left to give in the trainer's epoch.
    exhausted: bool
    resuming: bool
    # The loader's state in the checkpoint, if Lightning has not handed it over.
    saved: Mapping[str, Any] | None


def refuse_old_trainers() -> None:
    """Raise if a trainer is calling whose release is too old."""
    for frame in _calls(TRAINERS):
        refuse_old(frame.f_globals["__name__"].partition(".")[0])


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


def keras_is_evaluating() -> bool:
    return any(_calls(KERAS, "evaluate"))


def keras_is_resetting() -> bool:
    """Whether Keras ends an epoch only to start again, as after a peek to build the model."""
    return any(_calls(KERAS, "reset"))


def lightning_is_starting_epoch() -> bool:
    return any(_calls(LIGHTNING, "on_advance_start"))


def lightning_step(source: Sized) -> LightningStep | None:
    """The step of a calling `fit`, or None unless `source` feeds one of its training loaders."""
    call = next(_calls(LIGHTNING, "advance"), None)
    if call is None or not call.f_globals["__name__"].endswith("training_epoch_loop"):
        return None
    trainer = call.f_locals["self"].trainer
    loop, loaders = trainer.fit_loop, trainer.fit_loop._combined_loader
    stateful = [each for each in loaders.flattened if hasattr(each, "state_dict")]
    sources = [getattr(getattr(each, "dataset", None), "source", None) for each in stateful]
    if source not in sources:
        return None
    saved = dict(enumerate(loop._combined_loader_states_to_load)).get(sources.index(source))
    epoch = 0 if trainer.overfit_batches else loop.epoch_progress.current.completed
    done, steps = loop.epoch_loop.batch_progress.current.completed, loop.max_batches
    # Beside a longer loader, this one starts again as often as the trainer's epoch needs.
    cycles = loaders._mode == "max_size_cycle"
    each_epoch = -(-min(steps, MOST_STEPS) // len(source)) if cycles else 1
    passes, batches = divmod(done, len(source))
    exhausted = done >= steps or passes >= each_epoch
    passes += epoch * each_epoch
    return LightningStep(loop, passes, batches, exhausted, loop.is_resuming, saved)


def _calls(modules: tuple[str, ...], *functions: str) -> Iterator[FrameType]:
    """The calling frames in `modules`, innermost first: all, or those of the named `functions`."""
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(modules) and (frame.f_code.co_name in functions or not functions):
            yield frame
        frame = frame.f_back
