import hashlib
import json
import pickle
from collections import Counter
from decimal import localcontext

import numpy as np
import pytest
from epochs import in_lockstep, on_ranks
from plain import as_lists
from scipy.stats import chisquare
from twins import sampling as twin

import feedline as fl


def make_log(rows=200, users=12, items=40, seed=0):
    rng = np.random.default_rng(seed)
    item = 7 * (rng.random(rows) ** 2 * items).astype(np.int32) - 20
    return fl.Dataset.from_arrays(
        {"row": np.arange(rows), "user": rng.integers(users, size=rows) * 1000, "item": item}
    )


def seen_in(log):
    seen = {}
    for user, item in zip(as_lists(log["user"]), as_lists(log["item"]), strict=True):
        seen.setdefault(user, set()).add(item)
    return seen


def drawn(data, transform, batch_size=64, **options):
    """The negatives of each row of the first epoch."""
    outputs = {"negatives": "negatives"}
    loader = fl.Loader(data, batch_size, transform=transform, outputs=outputs, **options)
    return [row for batch in loader for row in as_lists(batch["negatives"])]


def by_row(batches):
    return {
        row: negatives
        for batch in batches
        for row, negatives in zip(batch["row"].tolist(), batch["negatives"].tolist(), strict=True)
    }


@pytest.mark.parametrize("power", [0, 1, 3, -1])
@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize("unseen_by", [None, "user"])
@pytest.mark.parametrize("fixed", [False, True])
def test_the_draws_equal_their_twin(power, distinct, unseen_by, fixed):
    log, data = make_log(), make_log(60, users=14, items=45, seed=1)
    options = {"unseen_by": unseen_by, "power": power, "distinct": distinct, "fixed": fixed}
    transform = fl.negatives(log, "item", 12, **options)
    batch = fl.Loader(data, 35, shuffle=True, seed=3, transform=transform).batch(2, 1)
    weights, key = twin.weights_of(log["item"].tolist(), power), twin.negatives_key(3, 2, fixed)
    seen = seen_in(log) if unseen_by else {}
    rows = zip(*(batch[name].tolist() for name in data.schema), strict=True)
    wanted = [
        twin.negatives(
            weights, seen.get(user, ()), item, 12, distinct, key, row if fixed else place
        )
        for place, (row, user, item) in enumerate(rows, 35)
    ]
    assert batch["negatives"].tolist() == wanted
    assert batch["negatives"].dtype == np.int32 and batch["negatives"].flags.writeable


@pytest.mark.parametrize("power", [0, 0.75, -0.5])
def test_unseen_values_come_in_proportion(power):
    log = make_log()
    user, seen = 0, seen_in(log)[0]
    counts = Counter(item for item in log["item"].tolist() if item not in seen)
    own, _ = counts.most_common(1)[0]
    del counts[own]
    data = fl.Dataset.from_arrays({"user": [user] * 10_000, "item": [own] * 10_000})
    wanted = np.array(list(counts.values()), float) ** power
    for distinct, count in (False, 3), (True, 1):
        transform = fl.negatives(
            log, "item", count, unseen_by="user", power=power, distinct=distinct
        )
        found = Counter(np.ravel(drawn(data, transform, 5000)).tolist())
        assert found.keys() == counts.keys()
        expected = wanted / wanted.sum() * found.total()
        assert chisquare([found[item] for item in counts], expected).pvalue > 1e-4


@pytest.mark.parametrize("power", [0, 0.75, 1000])
def test_a_user_with_one_item_left_gets_it(power):
    items = np.arange(100_000)
    log = fl.Dataset.from_arrays({"user": items == 777, "item": items})
    log = fl.concat([log, log[:500]]).with_columns(user=np.append(items == 777, [0] * 500))
    transform = fl.negatives(log, "item", 4, unseen_by="user", power=power)
    assert drawn(log[1000:21_000], transform, 4096) == [[777] * 4] * 20_000


@pytest.mark.parametrize("power", [0, 2])
def test_distinct_can_take_all_that_is_left_and_no_more(power):
    log = make_log(20_000, items=3000)
    left = set(log["item"].tolist()) - seen_in(log)[log["user"][0]]
    options = {"unseen_by": "user", "power": power, "distinct": True}
    (row,) = drawn(log[:1], fl.negatives(log, "item", len(left), **options))
    assert sorted(row) == sorted(left)
    with pytest.raises(ValueError, match=f'"user" {log["user"][0]} .* only {len(left):,} of'):
        drawn(log[:1], fl.negatives(log, "item", len(left) + 1, **options))


def test_a_user_who_has_seen_all_is_named():
    log = fl.Dataset.from_arrays({"user": ["bo", "ann", "ann"], "item": [1, 1, 2]})
    transform = fl.negatives(log, "item", 1, unseen_by="user")
    assert drawn(log[:1], transform) == [[2]]
    with pytest.raises(ValueError, match=r"\"user\" 'ann' .* none of the 2 values"):
        drawn(log, transform)
    with pytest.raises(ValueError, match="its own value"):
        drawn(log, fl.negatives(log[:2], "item", 1))


def test_users_may_be_text_or_reals_and_items_reals():
    log = make_log()
    transform = fl.negatives(log, "item", 3, unseen_by="user")
    wanted = drawn(log, transform)
    reals = log.with_columns(user=log["user"] * 1.0, item=log["item"] * 1.0)
    assert drawn(reals, transform) == wanted
    for other in reals, log.with_columns(user=[f"ü{user}" for user in log["user"]]):
        transform = pickle.loads(pickle.dumps(fl.negatives(other, "item", 3, unseen_by="user")))
        assert drawn(other, transform) == wanted


def test_neither_the_order_of_the_log_nor_its_grouping_matters(tmp_path):
    log = make_log()
    options = {"unseen_by": "user", "power": 0.75}
    wanted = drawn(log, fl.negatives(log, "item", 3, **options))
    for same in log[::-1], log.group_by("user"), log.save(tmp_path / "store"):
        with localcontext(prec=2):
            assert drawn(log, fl.negatives(same, "item", 3, **options)) == wanted


@pytest.mark.parametrize("order", [None, fl.sample(np.ones(200)), fl.mix("user", {0: 1})])
def test_a_place_has_the_same_negatives_under_any_steps(order):
    log = make_log()
    options = {"shuffle": True, "order": order}
    options["transform"] = fl.negatives(log, "item", 4, unseen_by="user")
    wanted = drawn(log, **options)
    assert len(set(map(tuple, wanted))) > 190  # though rows repeat
    for world_size, batch_size, tail in (1, 7, "keep"), (3, 5, "pad"), (4, 1, "keep"):
        batches = in_lockstep(on_ranks(world_size, log, batch_size, tail=tail, **options))
        assert np.concatenate([b["negatives"] for b in batches])[:200].tolist() == wanted


def test_fixed_negatives_follow_the_row_and_the_seed():
    log = make_log()
    for fixed in True, False:
        transform = fl.negatives(log, "item", 4, fixed=fixed)
        loader = fl.Loader(log, 16, transform=transform)
        first, second = by_row(loader), by_row(loader)
        shuffled = by_row(in_lockstep(on_ranks(3, log, 5, shuffle=True, transform=transform)))
        assert (first == second, first == shuffled) == (fixed, fixed)
        assert first != by_row(fl.Loader(log, 16, seed=1, transform=transform))


@pytest.mark.parametrize("by", ["user", "session"])
def test_each_entry_of_a_ragged_column_gets_its_own(by):
    log = make_log()
    groups = log.with_columns(session=log["row"] % 9).group_by(by)
    found = drawn(groups, fl.negatives(log, "item", 3, unseen_by="user"), 5)
    weights, key = twin.weights_of(log["item"].tolist(), 0), twin.negatives_key(0, 0, False)
    seen, users = seen_in(log), log["user"].tolist()
    assert found == [
        [
            twin.negatives(weights, seen[users[row]], log["item"][row], 3, False, key, place, entry)
            for entry, row in enumerate(rows)
        ]
        for place, rows in enumerate(as_lists(groups["row"]))
    ]


@pytest.mark.parametrize(
    ("items", "wanted"),
    [
        ([[1, 2], [2, 2]], [[[2], [1]], [[1], [1]]]),
        ([[], [1]], [[], [[2]]]),
        ([[[1], []], [[2, 1]]], [[[[2]], []], [[[1], [2]]]]),
    ],
)
def test_the_negatives_have_the_shape_of_their_column(items, wanted):
    data = fl.Dataset.from_arrays({"item": items})
    transform = fl.negatives(fl.Dataset.from_arrays({"item": [1, 2]}), "item", 1)
    assert drawn(data, transform, 1) == drawn(data, transform, 2) == wanted


def test_two_in_one_list_draw_apart():
    log = make_log()
    first, second = fl.negatives(log, "item", 4), fl.negatives(log, "item", 4, into="more")
    (batch,) = fl.Loader(log, 200, transform=[first, second])
    assert batch["negatives"].tolist() == drawn(log, first)
    assert (batch["negatives"] == batch["more"]).mean() < 0.1
    with pytest.raises(ValueError, match="into="):
        fl.Loader(log, 200, transform=[first, first])


def test_other_transforms_do_not_disturb_the_draws():
    log = make_log()
    transform = fl.negatives(log, "item", 4, unseen_by="user")

    def plain(columns, rng):
        return {**columns, "noise": rng.random(len(columns["item"]))}

    wanted = drawn(log, transform)
    assert drawn(log, [plain, transform], 7) == wanted
    assert drawn(log, lambda columns, rng: transform(plain(columns, rng), rng), 9) == wanted


def test_after_a_change_of_rows_they_follow_the_generator():
    log = make_log()
    transform, fixed = (fl.negatives(log, "item", 4, fixed=fixed) for fixed in (False, True))

    def doubled(columns, rng):
        return {name: column.repeat(2) for name, column in columns.items()}

    def halved(columns, rng):
        return {name: column[: len(column) // 2] for name, column in columns.items()}

    found = drawn(log, [doubled, transform])
    assert found == drawn(log, [doubled, transform]) != drawn(log, [doubled, transform], seed=1)
    assert len(set(map(tuple, found))) > 390
    for steps in [doubled, fixed], [doubled, halved, fixed], lambda c, r: fixed(doubled(c, r), r):
        with pytest.raises(ValueError, match="fixed=True"):
            drawn(log, steps)


def test_it_can_be_called_without_a_loader():
    transform = fl.negatives(fl.Dataset.from_arrays({"item": [1, 2]}), "item", 2)
    columns = {"item": [2, 1]}
    assert transform(columns, np.random.default_rng(0))["negatives"].tolist() == [[1, 1], [2, 2]]
    assert list(columns) == ["item"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"item": ["a", "b"]}, {}, "Vocabulary"),
        ({"item": [1.5, 2]}, {}, "whole"),
        ({"item": [np.nan, 2]}, {}, "row 0"),
        ({"item": [1, np.inf]}, {}, "row 1"),
        ({"item": [1, 2**63]}, {}, "row 1"),
        ({"user": [[1], [1, 2]]}, {"unseen_by": "user"}, "one value"),
        ({}, {"unseen_by": "visitor"}, 'no column "visitor"'),
        ({}, {"count": 0}, "count must"),
        ({}, {"count": 10**9}, "limit"),
        ({}, {"power": np.inf}, "power must"),
        ({}, {"power": 10**400}, "power must"),
        ({}, {"distinct": "yes"}, "distinct must"),
        ({}, {"into": "item"}, "into="),
    ],
)
def test_wrong_input_is_refused_in_the_log_and_in_a_batch(columns, options, message):
    good = fl.Dataset.from_arrays({"user": [1, 2], "item": [1, 2]})
    bad = good.with_columns(columns)
    for log, data in (bad, good), (good, bad):
        with pytest.raises(ValueError, match=message):
            drawn(data, fl.negatives(log, "item", **{"count": 1} | options))


def test_users_of_another_kind_and_an_empty_log_are_refused():
    log = make_log()
    named = log.with_columns(user=[str(user) for user in log["user"]])
    for one, other in (log, named), (named, log):
        with pytest.raises(ValueError, match="text"):
            drawn(one, fl.negatives(other, "item", 1, unseen_by="user"))
    with pytest.raises(ValueError, match="no values"):
        fl.negatives(log[:0], "item", 1)


# The same seed gives the same negatives in every release. Never update these.
PINNED = [
    ({}, "1cc7c34d9c03291e"),
    ({"unseen_by": "user", "fixed": True}, "c84dd0ceda3e954a"),
    ({"unseen_by": "user", "power": 0.75, "distinct": True}, "2eec0c4b4d521afb"),
]


@pytest.mark.parametrize(("options", "digest"), PINNED)
def test_the_draws_are_pinned(options, digest):
    assert pin(options) == digest


def pin(options):
    rows = np.arange(3000)
    log = fl.Dataset.from_arrays({"user": rows % 41, "item": rows**2 % 1009 * (rows % 7) // 9})
    transform = fl.negatives(log, "item", 30, **options)
    found = [drawn(data, transform, shuffle=True, seed=5) for data in (log, log.group_by("user"))]
    return hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]


@pytest.mark.parametrize("users", [["a", ""], [1, np.nan]])
def test_the_log_must_have_a_user_in_each_row(users):
    with pytest.raises(ValueError, match='row 1 of "user"'):
        fl.negatives(
            fl.Dataset.from_arrays({"user": users, "item": [1, 2]}), "item", 1, unseen_by="user"
        )
