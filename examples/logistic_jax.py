"""Logistic regression in JAX. Every batch has the same shape, so each function compiles once."""

import argparse
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import feedline as fl

SAVE_EVERY = 200


def generate(rows, width=2000):
    """Rows of 5 to 30 ids, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 31, rows)
    ids = fl.Ragged.from_lengths(rng.integers(0, width, lengths.sum()), lengths)
    values = ids._replace(values=rng.random(lengths.sum(), np.float32))
    data = fl.Dataset.from_arrays({"ids": ids, "values": values})
    logits = data.to_scipy(width) @ rng.normal(0, 2, width)
    return data.with_columns(label=rng.logistic(size=rows) < logits)


def logits_of(weights, batch):
    # Padding has the value 0, so it adds nothing. The last weight is the bias.
    return (weights[batch["ids"].values] * batch["values"].values).sum(1) + weights[-1]


@jax.jit
def summed_loss(weights, batch):
    signs = jnp.where(batch["label"] > 0, 1, -1)
    return jnp.sum(jax.nn.softplus(-signs * logits_of(weights, batch)), where=batch["valid"])


@jax.jit
def count_right(weights, batch):
    return jnp.sum((logits_of(weights, batch) > 0) == (batch["label"] > 0), where=batch["valid"])


@jax.jit
def adagrad_step(weights, squares, batch):
    grad = jax.grad(summed_loss)(weights, batch)
    squares = squares + grad**2
    return weights - 0.3 * grad / jnp.sqrt(squares), squares


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="libsvm with two classes; by default generated")
    parser.add_argument("--rows", type=int, default=500_000, help="rows to generate")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    data = fl.read(args.file, "libsvm") if args.file else generate(args.rows)
    width, longest = data["ids"].values.max() + 1, data["ids"].lengths.max()
    outputs = {name: fl.pad(name, length=longest) for name in ("ids", "values")}
    options = {"outputs": {**outputs, "label": "label"}, "tail": "pad", "to": "jax"}
    train, test = data.split([0.9, 0.1], seed=0)
    loader = fl.Loader(train, 256, shuffle=True, **options)

    weights, squares = jnp.zeros(width + 1), jnp.full(width + 1, 0.1)
    if args.checkpoint and args.checkpoint.exists():
        with np.load(args.checkpoint, allow_pickle=False) as saved:
            weights, squares = saved["weights"], saved["squares"]
            loader.load_state_dict(json.loads(saved["loader"].item()))

    for epoch in loader.epochs(args.epochs):
        for batch in loader:
            weights, squares = adagrad_step(weights, squares, batch)
            if args.checkpoint and loader.step % SAVE_EVERY == 0:  # 0 at an epoch's end
                position = json.dumps(loader.state_dict())
                np.savez(
                    f"{args.checkpoint}.new.npz", weights=weights, squares=squares, loader=position
                )
                Path(f"{args.checkpoint}.new.npz").replace(args.checkpoint)
        print(f"epoch {epoch} done", flush=True)

    test_batches = fl.Loader(test, 256, **options)
    loss = sum(summed_loss(weights, batch).item() for batch in test_batches) / len(test)
    accuracy = sum(count_right(weights, batch).item() for batch in test_batches) / len(test)
    print(f"accuracy {accuracy:.4f}, log loss {loss:.4f}")
    return {"accuracy": accuracy, "log loss": loss}


if __name__ == "__main__":
    main()
