"""Learn by REINFORCE in which sequence to pack an order's boxes (after Hu et al. 2017).

The policy gives each item a priority. Sorting by priority plus Gumbel noise samples a sequence,
and the reward is how far its area lies below the order's `baseline`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import feedline as fl
from feedline import packing

SAMPLES = 8
SAVE_EVERY = 200
OUTPUTS = {"items": fl.pad("items"), "baseline": "baseline", "noise": "noise"}


class Policy(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width))
        self.compare = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True)
        self.priority = nn.Linear(width, 1)

    def forward(self, items):
        """Priorities [rows, items], lowest for padding. Neither turning nor units matter."""
        sides = items.values.float().sort(dim=2).values
        sides = sides / sides.amax(dim=(1, 2), keepdim=True)
        hidden = self.compare(self.embed(2 * sides - 1), src_key_padding_mask=~items.mask)
        return self.priority(hidden)[..., 0].masked_fill(~items.mask, -1e4)


def add_noise(columns, rng):
    """The loader's generator is fixed by the position, so a resumed run samples alike."""
    lengths = columns["items"].lengths
    noise = rng.gumbel(size=(len(lengths), SAMPLES, lengths.max()))
    return {**columns, "noise": noise.astype(np.float32)}


def pack_by(priorities, items):
    """For priorities [rows, samples, items]: the items' order, and the area that it gives."""
    real = items.mask[:, None]
    order = priorities.masked_fill(~real, -torch.inf).argsort(dim=2, descending=True)
    return order, torch.from_numpy(packing.score(items, (order + 1) * real))


def loss_of(policy, batch):
    items, priorities = batch["items"], policy(batch["items"])[:, None]
    order, areas = pack_by(priorities + batch["noise"], items)
    chosen = priorities.expand_as(order).gather(2, order)
    each_choice = chosen - chosen.flip(2).logcumsumexp(2).flip(2)  # among the items still left
    log_probability = (each_choice * items.mask[:, None]).sum(2)
    advantage = 1 - areas / batch["baseline"][:, None]
    return -(advantage * log_probability).mean()


@torch.no_grad()
def evaluate(policy, data):
    """Mean areas over `data`, read in file order."""
    totals = {"random": 0.0, "baseline": data["baseline"].sum(), "policy": 0.0, "best sample": 0.0}
    for batch in fl.Loader(data, 512, transform=add_noise, outputs=OUTPUTS, to="torch"):
        items, priorities = batch["items"], policy(batch["items"])[:, None]
        totals["random"] += pack_by(batch["noise"], items)[1].mean(1).sum()
        totals["policy"] += pack_by(priorities, items)[1].sum()
        totals["best sample"] += pack_by(priorities + batch["noise"], items)[1].amin(1).sum()
    return {name: float(total) / len(data) for name, total in totals.items()}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="orders with a baseline; by default generated")
    parser.add_argument("--rows", type=int, default=100_000, help="orders to generate")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    if args.file:
        data = fl.read(args.file, "orders")
    else:
        data = packing.generate(args.rows, (6, 10), seed=0)
    train, test = data.split([0.9, 0.1], seed=0)
    loader = fl.Loader(train, 128, shuffle=True, transform=add_noise, outputs=OUTPUTS, to="torch")

    torch.manual_seed(0)
    policy = Policy()
    optimizer = torch.optim.Adam(policy.parameters(), 1e-3)
    parts = {"policy": policy, "optimizer": optimizer, "loader": loader}
    if args.checkpoint and args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)

    for epoch in loader.epochs(args.epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(policy, batch).backward()
            optimizer.step()
            if args.checkpoint and loader.step % SAVE_EVERY == 0:  # 0 at an epoch's end
                torch.save({n: p.state_dict() for n, p in parts.items()}, f"{args.checkpoint}.new")
                Path(f"{args.checkpoint}.new").replace(args.checkpoint)
        print(f"epoch {epoch}: mean area {evaluate(policy, test)['policy']:,.1f}", flush=True)

    areas = evaluate(policy, test)
    print("mean area:", ", ".join(f"{name} {area:,.1f}" for name, area in areas.items()))
    return areas


if __name__ == "__main__":
    main()
