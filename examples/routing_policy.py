"""Learn by REINFORCE to route vehicles through 20 customers (after POMO, Kwon et al. 2020).

Attention scores each leg of an instance. Several samples drive by those scores, and each is
rewarded for being shorter than their mean. Training needs no labels: only the test set has them.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import feedline as fl
from feedline import vrp

CUSTOMERS, SAMPLES = 20, 12
SAVE_EVERY = 200
OUTPUTS = {"points": fl.pad("points"), "demand": fl.pad("demand"), "capacity": "capacity"}


class Policy(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.embed = nn.Linear(7, width)
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True)
        self.compare = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.ends = nn.Linear(width, 2 * 3 * 16)
        self.per_distance = nn.Parameter(torch.tensor([-1.5, 0.0, 0.0]))

    def forward(self, batch):
        """Scores [3, rows, a, b] for going to b: from a, with room left, and while a waits."""
        points, share = batch["points"].values, batch["demand"].values / batch["capacity"][:, None]
        away, distances = points - points[:, :1], torch.cdist(points, points)
        each = [distances[:, 0], 3 * share, 1.0 * (share == 0)]
        nodes = [away, nn.functional.normalize(away, dim=2), torch.stack(each, 2)]
        ends = self.ends(self.compare(self.embed(torch.cat(nodes, 2)))).unflatten(2, (2, 3, 16))
        learned = torch.einsum("rakw,rbkw->krab", *ends.unbind(2)) / 4
        return learned + 10 * self.per_distance[:, None, None, None] * distances


def drive(policy, batch, samples, greedy=False):
    """Routes [rows, samples, steps] with 0 for the depot, and their log probabilities."""
    (leg, per_room, if_waiting), demand = policy(batch), batch["demand"].values
    capacity, rows = batch["capacity"][:, None], torch.arange(len(demand))[:, None]
    here = torch.zeros(len(demand), samples, dtype=torch.long)
    room, waiting = capacity + here, (demand > 0)[:, None].repeat(1, samples, 1)

    def logits(here, share, waiting, allowed):
        own = leg[rows, here] + share[..., None] * per_room[rows, here]
        others = waiting.float() @ if_waiting / (1 + waiting.sum(2, keepdim=True))
        return (own + others).masked_fill(~allowed, -torch.inf)

    steps = []
    with torch.no_grad():
        while waiting.any():
            allowed = waiting & (demand[:, None] <= room[..., None])
            allowed[..., 0] = (here > 0) | ~allowed.any(2)
            state = here, room / capacity, waiting, allowed
            noise = 0 if greedy else -(-torch.rand(allowed.shape).clamp(1e-9).log()).log()
            here = (logits(*state) + noise).argmax(2)
            steps.append((*state, here))
            room = torch.where(here > 0, room - demand.gather(1, here), capacity)
            waiting = waiting.scatter(2, here[..., None], False)
    # One pass over all steps is much quicker than a gradient through the loop.
    *states, chosen = (torch.cat(part, 1) for part in zip(*steps, strict=True))
    each_choice = logits(*states).log_softmax(2).gather(2, chosen[..., None])
    return chosen.view(len(rows), -1, samples).mT, each_choice.view(len(rows), -1, samples).sum(1)


def add_seed(columns, rng):
    """The loader's generator is fixed by the position, so a resumed run samples alike."""
    return {**columns, "seed": rng.integers(2**62, size=len(columns["capacity"]))}


def loss_of(policy, batch):
    torch.manual_seed(batch["seed"][0])
    routes, log_probability = drive(policy, batch, SAMPLES)
    lengths = torch.from_numpy(vrp.route_length(batch, routes))  # it checks every route too
    return ((lengths - lengths.mean(1, keepdim=True)) * log_probability).mean()


@torch.no_grad()
def evaluate(policy, test):
    """The mean gaps to the labels, and the first instance's best routes."""
    torch.manual_seed(0)
    greedy, _ = drive(policy, test.batch(OUTPUTS, to="torch"), 1, greedy=True)
    [turned] = fl.Loader(
        test, len(test), transform=vrp.augment(all=True), outputs=OUTPUTS, to="torch"
    )
    sampled = drive(policy, turned, SAMPLES)[0].reshape(len(test), 8 * SAMPLES, -1)
    gaps = vrp.gap(test, sampled)
    means = {"greedy": vrp.gap(test, greedy).mean(), "best sample": gaps.min(1).mean()}
    return means, sampled[0, gaps[0].argmin()]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_600, help="instances to train on")
    parser.add_argument("--tests", type=int, default=64, help="instances to label and test on")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument(
        "--picture", default="routes.png", help="a label beside the policy's routes"
    )
    parser.add_argument("--checkpoint", type=Path, help="a file to save to and resume from")
    args = parser.parse_args(arguments)

    train = vrp.instances(args.rows, CUSTOMERS, seed=0)
    test = vrp.load(CUSTOMERS, "test", count=args.tests, effort=0.2)
    transform, outputs = [vrp.augment(), add_seed], OUTPUTS | {"seed": "seed"}
    loader = fl.Loader(train, 32, shuffle=True, transform=transform, outputs=outputs, to="torch")

    torch.manual_seed(0)
    policy = Policy()
    optimizer = torch.optim.Adam(policy.parameters(), 1e-3)
    parts = {"policy": policy, "optimizer": optimizer, "loader": loader}
    if args.checkpoint and args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)

    for _ in loader.epochs(args.epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(policy, batch).backward()
            optimizer.step()
            if loader.step % SAVE_EVERY:  # 0 at an epoch's end
                continue
            print(f"greedy gap {evaluate(policy, test)[0]['greedy']:.1%}", flush=True)
            if args.checkpoint:
                torch.save({n: p.state_dict() for n, p in parts.items()}, f"{args.checkpoint}.new")
                Path(f"{args.checkpoint}.new").replace(args.checkpoint)

    gaps, routes = evaluate(policy, test)
    print("mean gap to the labels:", ", ".join(f"{name} {gap:.1%}" for name, gap in gaps.items()))
    figure = vrp.plot(test[:1], test["routes"].row(0), routes)
    for axes, name in zip(figure.axes, ["PyVRP", "policy"], strict=True):
        axes.set_title(f"{name}: {axes.get_title()}")
    figure.savefig(args.picture)
    print(f"{args.picture} shows the first instance")
    return gaps


if __name__ == "__main__":
    main()
