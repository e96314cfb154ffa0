"""The k-core and the leave-one-out split of MovieLens 100K, beside RecBole's.

The figures come from RecBole 1.2.1's `Dataset(config).build()` on ml-100k.inter, with
`user_inter_num_interval` and `item_inter_num_interval` at "[least,inf)", and `eval_args` of
`{"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user"}`. RecBole keeps times as
float32, which makes ties of those within about a minute. So it also ran on a copy whose times
were replaced by their dense ranks, which float32 holds exactly.
"""

import hashlib

import numpy as np
import pytest

import feedline as fl

# For train, validation and test: the rows, and a digest of their sorted (user, item) pairs.
RECBOLE = {
    ("float32", 5, 5): [
        (97401, "6e195f6402375a3d"),
        (943, "607a5129074e0b1e"),
        (943, "7020ba95ff35b526"),
    ],
    ("exact", 5, 5): [
        (97401, "ae3ff15bc9df3995"),
        (943, "10b9ae007e967170"),
        (943, "a607896562cfdd68"),
    ],
    ("exact", 50, 100): [
        (40153, "2a5bea4d7f6d62ff"),
        (390, "3558ae8c618fb5d2"),
        (390, "96f6f07a807ea186"),
    ],
}


@pytest.mark.parametrize(("times", "users", "items"), RECBOLE)
def test_the_parts_are_recboles(real_data, times, users, items):
    log = fl.read(real_data / "logs" / "ml-100k.inter")
    user, item, _, time = log.schema
    if times == "float32":
        log = log.with_columns({time: log[time].astype(np.float32)})
    found = []
    for part in log.k_core({user: users, item: items}).split_last([1, 1], by=user, time=time):
        pairs = sorted(zip(part[user].tolist(), part[item].tolist(), strict=True))
        found.append((len(pairs), hashlib.sha256(repr(pairs).encode()).hexdigest()[:16]))
    assert found == RECBOLE[times, users, items]
