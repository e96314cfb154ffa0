"""Train a pointer network (Vinyals et al. 2015) on optimal travelling-salesman tours.

At each step the network points at a position of its input: 0 to stop, or a city from 1.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import feedline as fl
from feedline import tsp

SAVE_EVERY = 200
OUTPUTS = {"points": fl.pad("points"), "targets": fl.pad("tour", terminal=0)}


class PointerNetwork(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.embed = nn.Linear(2, width)
        self.stop, self.first = (nn.Parameter(torch.randn(1, width)) for _ in range(2))
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True) for _ in range(2)
        )
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.key = nn.Linear(width, width)

    def encode(self, points):
        """A vector for each position [rows, 1 + cities, width], and which of them are cities."""
        cities = self.embed(4 * points.values.float() - 2)
        stop = self.stop.expand(len(cities), 1, -1)
        hidden = torch.cat([stop, cities[:, :1] + self.first, cities[:, 1:]], dim=1)
        for layer in self.encoder:
            hidden = layer(hidden, src_key_padding_mask=nn.functional.pad(~points.mask, (1, 0)))
        return hidden, nn.functional.pad(points.mask, (1, 0))

    def point(self, encoded, unvisited, previous, state=None):
        """Logits [rows, steps, positions] for what follows each position in `previous`."""
        inputs = encoded.take_along_dim(previous[..., None], dim=1)
        queries, state = self.decoder(inputs, state)
        logits = queries @ self.key(encoded).mT
        allowed = torch.cat([~unvisited.any(2, keepdim=True), unvisited[..., 1:]], dim=2)
        return logits.masked_fill(~allowed, -torch.inf), state

    def loss(self, points, targets):
        encoded, is_city = self.encode(points)
        tours = targets.values.long()
        previous = nn.functional.pad(tours[:, :-1], (1, 0))
        visited = nn.functional.one_hot(previous, is_city.shape[1]).cumsum(1) > 0
        logits, _ = self.point(encoded, is_city[:, None] & ~visited, previous)
        return nn.functional.cross_entropy(logits[targets.mask], tours[targets.mask])

    @torch.no_grad()
    def tours(self, points):
        """The likeliest city at each step: [rows, cities], with zeros after a tour's end."""
        encoded, unvisited = self.encode(points)
        chosen, state = [torch.zeros(len(encoded), 1, dtype=torch.int64)], None
        for _ in range(points.mask.shape[1]):
            logits, state = self.point(encoded, unvisited[:, None], chosen[-1], state)
            chosen.append(logits.argmax(2))
            unvisited = unvisited.scatter(1, chosen[-1], False)
        return torch.cat(chosen[1:], dim=1)


def mean_length(model, data):
    batches = fl.Loader(data, 512, outputs=OUTPUTS, to="torch")
    total = sum(tsp.tour_length(b["points"], model.tours(b["points"])).sum() for b in batches)
    return float(total) / len(data)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="tours in the unit square; by default generated")
    parser.add_argument("--cities", type=int, nargs="+", default=[5], help="N, or FEWEST MOST")
    parser.add_argument("--rows", type=int, default=100_000, help="instances to generate")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    if args.file:
        train, test = fl.read(args.file).split([0.9, 0.1], seed=0)
        test = tsp.label(test[:1000])  # published labels are not always optimal
    else:
        cities = args.cities[0], args.cities[-1]
        train = tsp.load(cities, "train", count=args.rows)
        test = tsp.load(cities, "test", count=1000)
    loader = fl.Loader(train, 128, order=fl.by_length("tour"), outputs=OUTPUTS, to="torch")

    torch.manual_seed(0)
    model = PointerNetwork()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if args.checkpoint and args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)

    for epoch in loader.epochs(args.epochs):
        for batch in loader:
            optimizer.zero_grad()
            model.loss(batch["points"], batch["targets"]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            if args.checkpoint and loader.step % SAVE_EVERY == 0:  # 0 at an epoch's end
                torch.save({n: p.state_dict() for n, p in parts.items()}, f"{args.checkpoint}.new")
                Path(f"{args.checkpoint}.new").replace(args.checkpoint)
        print(f"epoch {epoch}: mean length {mean_length(model, test):.4f}", flush=True)

    length, optimum = mean_length(model, test), float(test["length"].mean())
    print(f"mean length {length:.4f}, optimum {optimum:.4f}: {length / optimum - 1:.2%} longer")
    return {"length": length, "optimum": optimum}


if __name__ == "__main__":
    main()
