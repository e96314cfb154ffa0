"""Train self-attentive sequential recommendation (Kang and McAuley 2018) on a log.

Each line of the file is a user and an item, and a user's lines are in order of time. A user's last
item is the test, and the one before it chooses the epoch. Each is ranked among 100 unseen items.
"""

import argparse
from copy import deepcopy

import torch
from torch import nn
from torch.nn.functional import normalize, softplus

import feedline as fl
from feedline.features import Pipeline, Vocabulary

LENGTH = 50
SCALE = 8
FIRST_ITEM = 3  # a Vocabulary keeps the ids below it for padding, missing and unknown
OUTPUTS = {"history": fl.pad("history_item", side="left"), "item": "item", "negatives": "negatives"}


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
        """A softmax at every place, over the item that follows and the whole batch's negatives."""
        history = batch["history"].values[:, -LENGTH:]
        following = torch.cat([history[:, 1:], batch["item"][:, None]], dim=1)[history > 0]
        vectors = self(history)[history > 0]
        positive = (vectors * normalize(self.items(following))).sum(1)
        negative = vectors @ normalize(self.items(batch["negatives"].flatten())).T
        return softplus(negative.logsumexp(1) - positive).mean()

    def vectors(self):
        """A function from histories to users' vectors, and the vectors of all items."""
        self.eval()
        return lambda history: self(history[:, -LENGTH:])[:, -1], normalize(self.items.weight)


@torch.no_grad()
def evaluate(user_vectors, item_vectors, loader, *, among_all=False):
    """Hit rate and NDCG at 10. A tie counts against the held-out item."""
    ranks = []
    for batch in loader:
        history, item = batch["history"].values, batch["item"][:, None]
        users = user_vectors(history)
        if among_all:
            scores = users @ item_vectors.T
            own = scores.gather(1, item)
            rivals = scores.scatter_(1, torch.cat([history, item], 1), -torch.inf)[:, FIRST_ITEM:]
        else:
            scores = item_vectors[torch.cat([item, batch["negatives"]], 1)] @ users[..., None]
            own, rivals = scores[:, :1, 0], scores[:, 1:, 0]
        ranks.append((~(rivals < own)).sum(1))
    ranks = torch.cat(ranks)
    hits = (ranks < 10).float()
    return hits.mean().item(), (hits / torch.log2(ranks + 2)).mean().item()


def batches(data, negatives):
    order = fl.by_length("history_item")
    return fl.Loader(data, 128, order=order, transform=negatives, outputs=OUTPUTS, to="torch")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="lines of a user and an item")
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args(arguments)

    log = fl.read(args.file, fl.Csv(names=["user", "item"]))
    ids = Pipeline([Vocabulary("item")]).fit(log)
    log = ids.transform(log).with_history("item", by="user")
    train, valid, test = log.split_last([1, 1], by="user")
    _, sequences = train.split_last([1], by="user")  # a user's last row holds all the others
    loader = batches(sequences, fl.negatives(train, "item", 2, unseen_by="user"))
    rivals = fl.negatives(log, "item", 100, unseen_by="user", distinct=True, fixed=True)
    valid, test = batches(valid, rivals), batches(test, rivals)

    torch.manual_seed(0)
    items = ids.fields["item"].width
    model = SelfAttentive(items)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 5e-3, args.epochs * len(loader), pct_start=0.1
    )
    best = -1
    for epoch in loader.epochs(args.epochs):
        model.train()
        for batch in loader:
            optimizer.zero_grad(set_to_none=False)
            model.loss(batch).backward()
            optimizer.step()
            schedule.step()
        if (args.epochs - 1 - epoch) % 5 == 0:
            hit_rate, ndcg = evaluate(*model.vectors(), valid)
            print(f"epoch {epoch}: validation hit rate {hit_rate:.4f}, NDCG {ndcg:.4f}", flush=True)
            if ndcg > best:
                best, weights = ndcg, deepcopy(model.state_dict())
    model.load_state_dict(weights)

    counts = train.select("item").batch(to="torch")["item"].bincount(minlength=items).float()
    methods = {
        "model": model.vectors(),
        "popularity": (lambda history: torch.ones(len(history), 1), counts[:, None]),
    }
    results = {}
    for name, vectors in methods.items():
        for among in "100", "all":
            results[name, among] = hit_rate, ndcg = evaluate(
                *vectors, test, among_all=among == "all"
            )
            print(f"{name}, among {among} unseen: hit rate at 10 {hit_rate:.4f}, NDCG {ndcg:.4f}")
    return results


if __name__ == "__main__":
    main()
