"""Predict clicks on MovieLens from counts and rates as they were at the time, then serve a request.

It reads the three tables of ml-100k in RecBole's layout. A rating of 4 or 5 counts as a click.
XGBoost and a small network learn from the earliest ratings, and the latest are the test.
"""

import argparse

import torch
import xgboost
from torch import nn

import feedline as fl
from feedline import metrics
from feedline.features import Bucketize, Log1p, Pipeline, Stack, Standardize, Vocabulary

TEST_FROM = "1998-04-01"
PROFILE = ["age", "gender", "job", "year"]
WINDOWS = {"user": ["10m", "1d", None], "item": ["7d", None]}


def read(stem):
    def table(suffix, *names, **options):
        return fl.read(f"{stem}.{suffix}", fl.Csv(names=names, header=True, **options))

    log = table("inter", "user", "item", "rating", "time", times={"time": "s"})
    log = Pipeline([Bucketize("rating", [4], into="click")]).fit(log).transform(log)
    users = table("user", "user", "age", "gender", "job", "zip", types={"zip": "text"})
    films = table("item", "item", "title", "year", "genres", types={"year": "text"})
    return log, users.select("user", *PROFILE[:3]), films.select("item", "year")


def features(rows, users, films, events=None):
    """For training, the rows are their own events. A request names the log as `events`."""
    figures = {"click": "mean", "rating": "mean"}
    for by, windows in WINDOWS.items():
        rows = rows.with_aggregates(figures, by=by, time="time", windows=windows, events=events)
    return rows.join(users, "user").join(films, "item")


def matrix_of(columns, train):
    """A pipeline that gives one standardised matrix, "x"."""
    steps = [Vocabulary(name) for name in PROFILE[1:]]
    steps += [Log1p(name) for name in columns if "count" in name or "since" in name]
    return Pipeline([*steps, Stack(columns, into="x"), Standardize("x")]).fit(train)


def boosted_trees(train):
    model = xgboost.XGBClassifier(n_estimators=200, max_depth=4, learning_rate=0.05)
    model.fit(train["x"], train["click"])
    return lambda data: model.predict_proba(data["x"])[:, 1]


def network(train, epochs=3):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(*train.schema["x"].shape, 64), nn.ReLU(), nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    loader = fl.Loader(train.select("x", "click"), 512, shuffle=True, to="torch")
    for _ in loader.epochs(epochs):
        for batch in loader:
            optimizer.zero_grad()
            logits, clicks = model(batch["x"])[:, 0], batch["click"].float()
            nn.functional.binary_cross_entropy_with_logits(logits, clicks).backward()
            optimizer.step()
    return lambda data: model(data.select("x").batch(to="torch")["x"]).sigmoid()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help="the files' path without .inter, .item or .user")
    log, users, films = read(parser.parse_args(arguments).stem)

    train, test = features(log, users, films).split_at("time", [TEST_FROM])
    aggregates = [name for name in train.schema if name.startswith(("user_", "item_"))]
    results = {}
    for kind, columns in ("without", PROFILE), ("with", PROFILE + aggregates):
        pipeline = matrix_of(columns, train)
        ready = pipeline.transform(test)
        for name, fit in ("network", network), ("XGBoost", boosted_trees):
            predict = fit(pipeline.transform(train))
            results[name, kind] = area = metrics.auc(predict(ready), ready["click"])
            print(f"{name} {kind} the aggregates: test AUC {area:.4f}")

    asked = fl.Dataset.from_arrays({name: test[-1:][name] for name in ("user", "item", "time")})
    served = pipeline.transform(features(asked, users, films, events=log))
    results["same"] = served["x"].tolist() == ready[-1:]["x"].tolist()
    print(f"a request: chance of a click {predict(served)[0]:.3f}")
    print(f"its features equal those of its row in the log: {results['same']}")
    return results


if __name__ == "__main__":
    main()
