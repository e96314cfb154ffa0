"""Train a click model that attends to the user's history (after Zhou et al. 2018) on MovieLens.

It reads the three tables of ml-100k in RecBole's layout. A rating of 4 or 5 counts as a click. The
model learns from the earliest ratings, later ones choose the epoch, and the latest are the test.
"""

import argparse
from copy import deepcopy

import torch
from torch import nn

import feedline as fl
from feedline import metrics
from feedline.features import Bucketize, Pipeline, Vocabulary

BOUNDARIES = [889_228_800, 891_388_800]  # 7 March and 1 April 1998: about 80%, 10% and 10%
FILM, PERSON = ["item", "year", "genres"], ["age", "gender", "job"]
PAST = ["history_item", "history_year", "history_rating"]


def encoded(data, *steps):
    return Pipeline(steps).fit(data).transform(data)


def read(stem):
    def table(suffix, *names, **options):
        return fl.read(f"{stem}.{suffix}", fl.Csv(names=names, header=True, **options))

    log = table("inter", "user", "item", "rating", "time")
    users = table("user", "user", "age", "gender", "job", "zip", types={"zip": "text"})
    users = encoded(users, Bucketize("age", 6), Vocabulary("gender"), Vocabulary("job"))
    films = table(
        "item", "item", "title", "year", "genres", types={"year": "text"}, lists={"genres": " "}
    )
    films = encoded(films, Vocabulary("year"), Vocabulary("genres"))

    log = log.with_columns(click=log["rating"] >= 4)
    log = log.with_history(["item", "rating"], by="user", time="time", length=30)
    log = log.join(users, "user").join(films, "item")
    log = log.join(films.select("item", "year"), "history_item", key="item", prefix="history_")
    sizes = {name: int(users[name].max()) + 1 for name in PERSON}
    sizes |= {name: int(films[name].max()) + 1 for name in ("item", "year")}
    return log.split_at("time", BOUNDARIES), sizes | {
        "genres": int(films["genres"].values.max()) + 1,
        "rating": 6,
    }


class InterestNetwork(nn.Module):
    def __init__(self, sizes, width=16):
        super().__init__()
        self.tables = nn.ModuleDict({name: nn.Embedding(n, width) for name, n in sizes.items()})
        for table in self.tables.values():
            nn.init.normal_(table.weight, std=0.02)
        self.attention = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.top = nn.Sequential(nn.Linear(5 * width, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, batch):
        embed = self.tables
        film = embed["item"](batch["item"]) + embed["year"](batch["year"])
        genres = (embed["genres"](batch["genres"].values) * batch["genres"].mask[..., None]).sum(1)
        person = sum(embed[name](batch[name]) for name in PERSON)
        past = sum(embed[name.removeprefix("history_")](batch[name].values) for name in PAST)
        mask, query = batch["history_item"].mask, film[:, None].expand_as(past)
        scores = self.attention(torch.cat([past, query, past * query], dim=2))[..., 0]
        weights = scores.masked_fill(~mask, -1e9).softmax(1) * mask  # an empty history gives zeros
        interest = (weights[..., None] * past).sum(1)
        return self.top(torch.cat([film, genres, person, interest, film * interest], dim=1))[:, 0]


def batches(data, size, **options):
    outputs = {name: name for name in ("click", "item", "year", *PERSON)}
    outputs |= {name: fl.pad(name) for name in ("genres", *PAST)}
    return fl.Loader(data, size, outputs=outputs, to="torch", **options)


@torch.no_grad()
def auc(model, data):
    pairs = [(model(batch), batch["click"]) for batch in batches(data, 2048)]
    return metrics.auc(*map(torch.cat, zip(*pairs, strict=True)))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help="the files' path without .inter, .item or .user")
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args(arguments)

    (train, valid, test), sizes = read(args.stem)
    loader = batches(train, 256, shuffle=True)
    torch.manual_seed(0)
    model = InterestNetwork(sizes)
    optimizer = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    best = -1
    for epoch in loader.epochs(args.epochs):
        for batch in loader:
            optimizer.zero_grad()
            clicks = batch["click"].float()
            nn.functional.binary_cross_entropy_with_logits(model(batch), clicks).backward()
            optimizer.step()
        found = auc(model, valid)
        print(f"epoch {epoch}: validation AUC {found:.4f}", flush=True)
        if found > best:
            best, weights = found, deepcopy(model.state_dict())
    model.load_state_dict(weights)

    seen = train.select("item", "click").batch(to="torch")
    shown = seen["item"].bincount(minlength=sizes["item"])
    rates = (seen["item"][seen["click"]].bincount(minlength=len(shown)) + 1) / (shown + 2)
    results = {"model": auc(model, test), "rate": auc(lambda batch: rates[batch["item"]], test)}
    print(f"test AUC {results['model']:.4f}; by each film's click rate alone {results['rate']:.4f}")
    return results


if __name__ == "__main__":
    main()
