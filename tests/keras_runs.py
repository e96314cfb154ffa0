"""Broken and unbroken runs of Keras's `fit`, for whichever backend this process has."""

from contextlib import suppress
from itertools import islice

import keras
import numpy as np

import feedline as fl

ROWS, STEPS, EPOCHS = 10, 5, 3
DATA = fl.Dataset.from_arrays(
    {"x": np.arange(ROWS, dtype="f4")[:, None], "label": np.zeros(ROWS, "f4")}
)


def new_loader():
    return fl.Loader(DATA, ROWS // STEPS, shuffle=True)


class LastBatch(keras.Metric):
    """The rows that the model was last given, as the digits of one number."""

    def __init__(self):
        super().__init__(name="rows")
        self.rows = self.add_variable((), "zeros")

    def update_state(self, labels, rows, sample_weight=None):
        self.rows.assign(10 * rows[0, 0] + rows[1, 0])

    def result(self):
        return self.rows.value


class Interrupted(Exception):
    pass


def new_model():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=[LastBatch()])
    return model


def fit(model, loader, *callbacks, workers=1, stop_at=None, **options):
    """The batches that were trained on, and the loader's state after each epoch."""
    seen, states = [], []

    def begin(epoch, logs):
        if epoch == stop_at:
            raise Interrupted

    recorder = keras.callbacks.LambdaCallback(
        on_epoch_begin=begin,
        on_train_batch_end=lambda step, logs: seen.append(list(divmod(int(logs["rows"]), 10))),
        on_epoch_end=lambda epoch, logs: states.append(loader.state_dict()),
    )
    batches = loader.as_keras_dataset(x="x", workers=workers)
    with suppress(Interrupted):
        model.fit(batches, epochs=EPOCHS, callbacks=[recorder, *callbacks], verbose=0, **options)
    return seen, states


def check_keras_resumes(folder):
    stream = [batch["x"][:, 0].tolist() for batch in islice(new_loader().repeat(), EPOCHS * STEPS)]
    model = new_model()
    for options in ({}, {"steps_per_epoch": 3}, {"steps_per_epoch": 2, "workers": 2}):
        steps = options.get("steps_per_epoch", STEPS)
        whole, states = fit(model, new_loader(), **options)
        assert whole == stream[: EPOCHS * steps], options
        for epoch in (1, 2):
            restored = new_loader()
            restored.load_state_dict(states[epoch - 1])
            for loader in (restored, new_loader()):
                rest, _ = fit(model, loader, initial_epoch=epoch, **options)
                assert rest == whole[epoch * steps :], (options, epoch)

    def run(stop_at):
        backup = keras.callbacks.BackupAndRestore(f"{folder}/backup")
        validation = fl.Loader(DATA, 2).as_keras_dataset(x="x")
        options = {"validation_data": validation, "validation_steps": 2}
        return fit(new_model(), new_loader(), backup, stop_at=stop_at, **options)[0]

    assert run(stop_at=2) + run(stop_at=None) == stream
