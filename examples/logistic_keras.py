"""Logistic regression in Keras, on batches that are sparse matrices."""

import argparse
import json
from pathlib import Path

import keras
import numpy as np

import feedline as fl


def generate(rows, width=2000):
    """Rows of 20 ids without values, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    ids = rng.integers(0, width, (rows, 20))
    label = rng.logistic(size=rows) < rng.normal(size=width)[ids].sum(1)
    return fl.Dataset.from_arrays({"label": label, "ids": ids})


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="libsvm with two classes; by default generated")
    parser.add_argument("--rows", type=int, default=500_000, help="rows to generate")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    data = fl.read(args.file, "libsvm") if args.file else generate(args.rows)
    data = data.with_columns(label=np.float32(data["label"] > 0))  # some files write -1 for 0
    width = data.to_scipy().shape[1]
    outputs = {"x": fl.csr(width), "label": "label"}
    train, test = data.split([0.9, 0.1], seed=0)
    loader = fl.Loader(train, 256, shuffle=True, outputs=outputs)

    linear = keras.layers.Dense(1, "sigmoid", kernel_initializer="zeros")
    model = keras.Sequential([keras.Input([width], sparse=True), linear])
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    model.optimizer.build(model.trainable_variables)
    variables = [*model.weights, *model.optimizer.variables]
    if args.checkpoint and args.checkpoint.exists():
        with np.load(args.checkpoint, allow_pickle=False) as saved:
            for number, variable in enumerate(variables):
                variable.assign(saved[f"arr_{number}"])
            loader.load_state_dict(json.loads(saved["loader"].item()))

    # Keras asks for an epoch's batches by number, so the loader's position is a whole epoch.
    batches = loader.as_keras_dataset(x="x")
    for epoch in loader.epochs(args.epochs):
        model.fit(batches, initial_epoch=epoch, epochs=epoch + 1, shuffle=False, verbose=2)
        if args.checkpoint:
            position = json.dumps(loader.state_dict())
            np.savez(f"{args.checkpoint}.new.npz", *variables, loader=position)
            Path(f"{args.checkpoint}.new.npz").replace(args.checkpoint)

    test_batches = fl.Loader(test, 1024, outputs=outputs).as_keras_dataset(x="x")
    loss, accuracy = model.evaluate(test_batches, verbose=0)
    print(f"accuracy {accuracy:.4f}, log loss {loss:.4f}")
    return {"accuracy": accuracy, "log loss": loss}


if __name__ == "__main__":
    main()
