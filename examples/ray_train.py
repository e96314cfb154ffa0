"""Logistic regression with Ray Train. Each worker reads its own share of every step from a store.

Started again with the same --folder, it goes on from the last checkpoint, with any --workers.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import ray.train
import ray.train.torch
import torch
from torch.nn import functional

import feedline as fl
import feedline.ray

SAVE_EVERY = 500


class Logistic(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weights = torch.nn.EmbeddingBag(width, 1, mode="sum", include_last_offset=True)
        torch.nn.init.zeros_(self.weights.weight)
        self.bias = torch.nn.Parameter(torch.zeros(1))

    def forward(self, ids, offsets, values):
        return self.weights(ids, offsets, values)[:, 0] + self.bias


def logits_of(model, batch):
    return model(batch["ids"].values, batch["ids"].offsets, batch["values"].values)


def train_on_worker(config):
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    loader = fl.Loader(
        config["train"], 256, shuffle=True, rank=rank, world_size=workers, to="torch"
    )
    model = Logistic(config["width"])
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.2)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint := ray.train.get_checkpoint():
        for name, state in saved_in(checkpoint).items():
            parts[name].load_state_dict(state)

    shared_model, steps = ray.train.torch.prepare_model(model), 0
    for _ in loader.epochs(config["epochs"]):
        for batch in loader:
            optimizer.zero_grad()
            logits, labels = logits_of(shared_model, batch), (batch["label"] > 0).float()
            functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimizer.step()
            steps += 1
            # All ranks take the same steps, so all report together. 0 is an epoch's end.
            if loader.step % SAVE_EVERY == 0:
                report({"steps": steps}, parts if rank == 0 else None)


def report(metrics, parts):
    """A loader's state is the same on every rank, so one rank saves for all."""
    if parts is None:
        return ray.train.report(metrics)
    with tempfile.TemporaryDirectory() as folder:
        torch.save({name: part.state_dict() for name, part in parts.items()}, f"{folder}/state.pt")
        ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(folder))


def saved_in(checkpoint):
    with checkpoint.as_directory() as folder:
        return torch.load(f"{folder}/state.pt", weights_only=True)


def generate(rows, width=2000):
    """Rows of 20 ids, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    ids = fl.Ragged.from_lengths(rng.integers(0, width, 20 * rows), np.full(rows, 20))
    values = ids._replace(values=rng.random(20 * rows, np.float32))
    data = fl.Dataset.from_arrays({"ids": ids, "values": values})
    logits = data.to_scipy(width) @ rng.normal(0, 2, width)
    return data.with_columns(label=rng.logistic(size=rows) < logits)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="libsvm with two classes; by default generated")
    parser.add_argument("--folder", type=Path, required=True, help="one that all nodes share")
    parser.add_argument("--rows", type=int, default=500_000, help="rows to generate")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args(arguments)

    store = args.folder.resolve() / "store"
    if not (store / "manifest.json").exists():
        feedline.ray.convert(args.file or generate(args.rows), store, "libsvm")
    data = fl.read(store)
    width = 1 + max(int(batch["ids"].values.max(initial=0)) for batch in fl.Loader(data, 65_536))
    # A view of a store travels to the workers as the store's name, without its rows.
    train, test = data.split([0.9, 0.1], seed=0)

    result = ray.train.torch.TorchTrainer(
        train_on_worker,
        train_loop_config={"train": train, "width": width, "epochs": args.epochs},
        scaling_config=ray.train.ScalingConfig(num_workers=args.workers),
        run_config=ray.train.RunConfig(
            name="run",
            storage_path=str(store.parent),
            failure_config=ray.train.FailureConfig(max_failures=3),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
        ),
    ).fit()

    model, right = Logistic(width), 0
    model.load_state_dict(saved_in(result.checkpoint)["model"])
    for batch in fl.Loader(test, 4096, to="torch"):
        right += ((logits_of(model, batch) > 0) == (batch["label"] > 0)).sum().item()
    print(f"accuracy {right / len(test):.4f}")
    return {"accuracy": right / len(test), "steps": result.metrics["steps"]}


if __name__ == "__main__":
    main()
