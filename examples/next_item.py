"""Train self-attentive sequential recommendation (Kang and McAuley 2018) on a log.

Each line of the file is a user and one or more items, in order of time. A user's last item is the
test, and the one before it chooses the epoch. Each is ranked among 100 unseen items, and among all.
"""

import argparse
from copy import deepcopy

import torch
from torch import nn
from torch.nn.functional import normalize, softplus

import feedline as fl
from feedline import metrics
from feedline.features import Pipeline, Vocabulary

LENGTH = 50
SCALE = 8
RIVALS = 256  # of the negatives of a batch, which all its places share
FIRST_ITEM = 3  # a Vocabulary keeps the ids below it for padding, missing and unknown


class SelfAttentive(nn.Module):
    """Scores an item by its cosine with a history's vector, which serves rare items well."""

    def __init__(self, items, width=64):
        super().__init__()
        self.items = nn.Embedding(items, width, sparse=True)
        nn.init.normal_(self.items.weight, std=0.02)
        self.items.weight.grad = torch.zeros(items, width)  # each step adds a few rows to it
        self.positions = nn.Parameter(torch.zeros(LENGTH, width))
        self.first = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.5))
        self.block = nn.TransformerEncoderLayer(
            width, 1, width, 0, batch_first=True, norm_first=True
        )
        self.last = nn.LayerNorm(width)

    def forward(self, history):
        """For each place of histories padded on the left, a vector that scores the next item."""
        places = torch.arange(history.shape[1])
        hidden = self.first(self.items(history) + self.positions[-len(places) :])
        # No place attends to later ones or to padding, but each does to itself.
        masked = (places > places[:, None]) | (history[:, None] == 0) & (places != places[:, None])
        return SCALE * normalize(self.last(self.block(hidden, masked)), dim=2)

    def loss(self, batch):
        """A sampled softmax at every place, less the logarithm of each item's chance of a draw."""
        items, _, known = batch["item"]
        places = known[:, :-1]
        vectors = self(items[:, :-1])[places]
        own = (vectors * normalize(self.items(items[:, 1:][places]))).sum(1)
        own = own - batch["item_log_q"].values[:, 1:][places]
        rivals = vectors @ normalize(self.items(batch["negatives"].values[:RIVALS, 0])).T
        rivals = rivals - batch["negatives_log_q"].values[:RIVALS, 0]
        return softplus(rivals.logsumexp(1) - own).mean()

    def scores(self, history):
        return self.eval()(history[:, -LENGTH:])[:, -1] @ normalize(self.items.weight).T


@torch.no_grad()
def evaluate(scores_of, data, rivals):
    """The figures at 10, among 100 unseen items and among all."""
    outputs = {"seen": fl.pad("history_item", side="left"), "item": "item", "rivals": "negatives"}
    order, sampled, full = fl.by_length("history_item"), metrics.Ranking(10), metrics.Ranking(10)
    for batch in fl.Loader(data, 256, order=order, transform=rivals, outputs=outputs, to="torch"):
        scores, item = scores_of(batch["seen"].values), batch["item"]
        sampled.update(scores.gather(1, torch.cat([item[:, None], batch["rivals"]], 1)), 0 * item)
        scores[:, :FIRST_ITEM] = -torch.inf
        full.update(scores, item, exclude=batch["seen"])
    return {"100": sampled.result(), "all": full.result()}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="lines of a user and items")
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args(arguments)

    lines = fl.read(args.file, fl.Csv(names=["user", "*item"])).windows("item", 1)
    log = lines.with_columns(item=lines["item"].values)
    ids = Pipeline([Vocabulary("item")]).fit(log)
    log = ids.transform(log).with_history("item", by="user")
    train, valid, test = log.split_last([1, 1], by="user")
    rivals = fl.negatives(log, "item", 100, unseen_by="user", distinct=True, fixed=True)
    users = train.select("user", "item").group_by("user")
    windows = users.windows("item", LENGTH + 1, stride=LENGTH)
    outputs = {name: fl.pad(name, side="left") for name in ("item", "item_log_q")}
    loader = fl.Loader(
        windows.filter(windows["item"].lengths > 1),
        128,
        order=fl.by_length("item"),
        transform=fl.negatives(train, "item", 1, power=0.5, log_q=True),
        outputs=outputs | {name: name for name in ("negatives", "negatives_log_q")},
        to="torch",
    )

    torch.manual_seed(0)
    model = SelfAttentive(ids.fields["item"].width)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    steps, best = args.epochs * len(loader), -1
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps, pct_start=0.1)
    for epoch in loader.epochs(args.epochs):
        model.train()
        for batch in loader:
            optimizer.zero_grad(set_to_none=False)
            model.loss(batch).backward()
            optimizer.step()
            schedule.step()
        if (args.epochs - 1 - epoch) % 5 == 0:
            ndcg = evaluate(model.scores, valid, rivals)["100"]["ndcg@10"]
            print(f"epoch {epoch}: validation NDCG {ndcg:.4f}", flush=True)
            if ndcg > best:
                best, weights = ndcg, deepcopy(model.state_dict())
    model.load_state_dict(weights)

    counts = torch.tensor(train["item"]).bincount(minlength=len(model.items.weight)).float()
    methods = {"model": model.scores, "popularity": lambda seen: counts.repeat(len(seen), 1)}
    results = {}
    for name, scores_of in methods.items():
        for among, found in evaluate(scores_of, test, rivals).items():
            results[name, among] = hit_rate, ndcg = found["hit@10"], found["ndcg@10"]
            print(f"{name}, among {among} unseen: hit rate at 10 {hit_rate:.4f}, NDCG {ndcg:.4f}")
    return results


if __name__ == "__main__":
    main()
