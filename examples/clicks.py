"""Predict clicks by logistic regression, a factorisation machine or an inner-product network."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import feedline as fl
from feedline import metrics, nn
from feedline.features import Log1p, Pipeline, Vocabulary

SAVE_EVERY = 200


def generate(rows):
    """Clicks that depend on single features a little, and on pairs of features a lot."""
    rng, fields = np.random.default_rng(0), fl.Fields([7, 24, 30, 50, 50, 100, 200, 1000])
    ids = (rng.random((rows, len(fields))) ** 2 * fields.sizes).astype(int) + fields.offsets
    single, vectors = rng.normal(0, 0.3, fields.width), rng.normal(0, 0.45, (fields.width, 3))
    pairs = (vectors[ids].sum(1) ** 2 - (vectors[ids] ** 2).sum(1)).sum(1) / 2
    clicked = rng.logistic(size=rows) < single[ids].sum(1) + pairs - 1.5
    return fl.Dataset.from_arrays({"label": clicked, "ids": ids}), fields


def load(args):
    """Training and test data, and the Fields of each column of ids."""
    if args.file and Path(args.file, "pipeline").exists():  # made by `feedline prepare`
        train, test = Path(args.file, "train"), Path(args.file, "test")
        if test.exists() and "label" in fl.read(test):
            parts = fl.read(train), fl.read(test)
        else:
            parts = fl.read(train).split([0.9, 0.1], seed=0)
        return *parts, Pipeline.load(Path(args.file, "pipeline")).fields
    data, fields = (fl.read(args.file), None) if args.file else generate(args.rows)
    if "ids" in data:
        fields = fl.Fields.from_featindex(args.featindex) if args.featindex else fields
        if fields is None:
            raise SystemExit("pass --featindex, which says to which field each id belongs")
        return *data.split([0.9, 0.1], seed=0), {"ids": fields}

    for name, kind in data.schema.items():  # a slot with k values in every row is k fields
        if kind.ragged and np.ptp(data[name].lengths) == 0:
            data = data.with_columns({name: data[name].values.reshape(len(data), -1)})
    if "click" in data:
        features = [name for name in data.schema if name != "click"]
        data = data.select(features).with_columns(label=data["click"])
    train, test = data.split([0.9, 0.1], seed=0)
    pipeline = Pipeline(
        Log1p(name) if data.schema[name].dtype.kind == "f" else Vocabulary(name, min_count=2)
        for name in sorted(data.schema.keys() - {"label"})
    ).fit(train)
    return pipeline.transform(train), pipeline.transform(test), pipeline.fields


def is_real(kind):
    return kind.dtype.kind == "f" and len(kind.shape) == 1 and not kind.ragged


class Bags:
    """A layout for one `embedding_bag` call: a bag for each field and row, field after field."""

    def __init__(self, schema, fields):
        self.layouts = [fl.by_field(fields[name], ids=name) for name in fields]
        self.reals = sorted(n for n in schema.keys() - {"label", "values"} if is_real(schema[n]))
        self.sizes = [size for name in fields for size in fields[name].sizes]
        self.sizes += [1 for name in self.reals for _ in range(*schema[name].shape)]

    def __call__(self, columns):
        bags = [field for layout in self.layouts for field in layout(columns).values()]
        for name in self.reals:  # a real is a field of one id, weighted by its value
            rows = len(columns[name])
            bags += [(np.zeros(rows, int), real, np.arange(rows + 1)) for real in columns[name].T]
        ids, values, offsets = zip(*bags, strict=True)
        counts = [len(part) for part in ids]
        ids = np.concatenate(ids) + np.repeat(np.cumsum([0, *self.sizes[:-1]]), counts)
        starts = np.stack(offsets)[:, :-1] + np.cumsum([0, *counts[:-1]])[:, None]
        return ids, np.concatenate(values, dtype=np.float32), starts


def new_weights(model, sizes, rank=8, hidden=64):
    inputs = len(sizes) * rank + len(sizes) ** 2
    specs = [("bias", [], "zero"), ("table", [sum(sizes), 1 + rank * (model != "lr")], "tnormal")]
    if model == "pnn":
        specs += [("hidden", [inputs, hidden], "xavier"), ("shift", [hidden], "zero")]
        specs += [("output", [hidden], "xavier")]
    generator = torch.Generator().manual_seed(0)
    return nn.init_parameters([(*spec, "float32") for spec in specs], generator=generator)


def logits_of(model, weights, bags):
    ids, values, starts = bags
    summed = functional.embedding_bag(
        ids, weights["table"], starts.ravel(), mode="sum", per_sample_weights=values, sparse=True
    )
    by_field = summed.unflatten(0, starts.shape).transpose(0, 1)  # [rows, fields, 1 + rank]
    linear, vectors = weights["bias"] + by_field[..., 0].sum(1), by_field[..., 1:]
    if model == "lr":
        return linear
    if model == "fm":
        return linear + (vectors.sum(1) ** 2 - (vectors**2).sum(1)).sum(1) / 2
    inputs = torch.cat([vectors.flatten(1), (vectors @ vectors.mT).flatten(1)], dim=1)
    return linear + (inputs @ weights["hidden"] + weights["shift"]).relu() @ weights["output"]


def clicks_of(columns):
    return (columns["label"] > 0).ravel().astype(np.float32)


@torch.no_grad()
def evaluate(model, weights, batches):
    pairs = [(logits_of(model, weights, batch["bags"]), batch["clicks"]) for batch in batches]
    logits, clicks = map(torch.cat, zip(*pairs, strict=True))
    auc = metrics.auc(logits, clicks) if clicks.min() < clicks.max() else np.nan
    return auc, functional.binary_cross_entropy_with_logits(logits, clicks).item()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", help="libsvm, slots, Criteo or a prepared folder; by default generated"
    )
    parser.add_argument("--featindex", help="the fields of a libsvm or iPinYou file")
    parser.add_argument("--model", choices=["lr", "fm", "pnn"], default="fm")
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to generate")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default=0.05, help="Adagrad's learning rate")
    parser.add_argument(
        "--by-block", type=int, metavar="ROWS", help="shuffle within 64 blocks of so many rows"
    )
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    # Leave the loader a core: PyTorch's idle threads spin, and would keep it waiting.
    torch.set_num_threads(min(torch.get_num_threads(), max(1, os.cpu_count() - 1)))
    train, test, fields = load(args)
    outputs = {"bags": Bags(train.schema, fields), "clicks": clicks_of}
    order = fl.by_block(block_rows=args.by_block, window_blocks=64) if args.by_block else None
    loader = fl.Loader(train, 1024, shuffle=True, order=order, outputs=outputs, to="torch")
    test_batches = fl.Loader(test, 4096, outputs=outputs, to="torch")

    weights = new_weights(args.model, outputs["bags"].sizes)
    optimizer = nn.optimizer("adagrad", weights, args.lr)
    parts = {"weights": weights, "optimizer": optimizer, "loader": loader}
    if args.checkpoint and args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)

    waiting = working = 0.0
    for epoch in loader.epochs(args.epochs):
        asked = time.perf_counter()
        for batch in loader:
            given = time.perf_counter()
            optimizer.zero_grad()
            logits = logits_of(args.model, weights, batch["bags"])
            loss = functional.binary_cross_entropy_with_logits(
                logits, batch["clicks"], reduction="sum"
            )
            loss.backward()
            optimizer.step()
            waiting, working = waiting + given - asked, working + time.perf_counter() - given
            if args.checkpoint and loader.step % SAVE_EVERY == 0:  # 0 at an epoch's end
                torch.save({n: p.state_dict() for n, p in parts.items()}, f"{args.checkpoint}.new")
                Path(f"{args.checkpoint}.new").replace(args.checkpoint)
            asked = time.perf_counter()
        auc, log_loss = evaluate(args.model, weights, test_batches)
        print(f"epoch {epoch}: AUC {auc:.4f}, log loss {log_loss:.4f}", flush=True)

    auc, log_loss = evaluate(args.model, weights, test_batches)
    share = waiting / (waiting + working) if working else 0.0
    print(f"AUC {auc:.4f}, log loss {log_loss:.4f}; {share:.1%} of training waited for batches")
    return {"auc": auc, "log loss": log_loss, "waiting": share}


if __name__ == "__main__":
    main()
