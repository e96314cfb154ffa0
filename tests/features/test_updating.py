"""Vocabularies that grow, the way back from ids, and stores that remember their fit."""

import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict, as_lists, assert_same

import feedline as fl
from feedline.features import Bucketize, Hash, Log1p, Pipeline, Standardize, Vocabulary


def table(**columns):
    return fl.Dataset.from_arrays(columns)


class PlainVocabulary:
    """The rules in plain Python, with `gap` for a missing value."""

    def __init__(self, gap, min_count=1, max_size=10**9):
        self.ids, self.counts = {gap: 1}, Counter()
        self.min_count, self.max_size = min_count, max_size

    def update(self, values):
        new = Counter(value for value in values if value not in self.ids)
        for value in sorted(new, key=lambda value: (-new[value], value)):
            if new[value] >= self.min_count and len(self.ids) + 2 < self.max_size:
                self.ids[value] = len(self.ids) + 2
        self.counts.update(self.encode(values))

    def encode(self, values):
        return [self.ids.get(value, 2) for value in values]


@pytest.mark.parametrize("seed", range(24))
def test_for_any_cut_into_days_no_id_changes_and_decode_undoes_transform(seed, tmp_path):
    rng = np.random.default_rng(seed)
    gap, spell = [(-1, lambda n: n * 7 - 20), ("", lambda n: "aé字"[n % 3] * (n % 19) + str(n))][
        seed % 2
    ]
    options = [{}, {"min_count": 2}, {"max_size": 25}][seed % 3]

    def drawn(count):
        return [gap if n == 3 else spell(n) for n in (rng.zipf(1.3, count) % 500).tolist()]

    items, histories = drawn(150), [drawn(rng.integers(4)) for _ in range(150)]
    log = table(item=items, history=histories)
    cuts = [0, *sorted(rng.integers(1, 151, rng.integers(1, 6)).tolist()), 150]
    pipeline = Pipeline([Vocabulary(["item", "history"], **options)])
    plain, known = PlainVocabulary(gap, **options), {}
    for start, stop in pairwise(cuts):
        (pipeline.update if start else pipeline.fit)(log[start:stop], threads=1 + seed % 2)
        plain.update(items[start:stop] + [v for row in histories[start:stop] for v in row])
        if rng.random() < 0.3:
            pipeline.save(tmp_path)
            pipeline = Pipeline.load(tmp_path)
        ready = pipeline.transform(log)
        assert as_dict(ready) == {
            "item": plain.encode(items),
            "history": [plain.encode(row) for row in histories],
        }
        assert not known or pipeline({"item": list(known), "history": [None] * len(known)})[
            "item"
        ].tolist() == list(known.values())
        known = dict(plain.ids)
        size = pipeline.fields["history"].width
        assert pipeline.counts("item").tolist() == [plain.counts[i] for i in range(size)]
        assert pipeline.decode("history", ready["history"]).to_pylist() == [
            [v if known.get(v, 0) > 2 else None for v in row] for row in histories
        ]


def test_each_field_grows_and_is_decoded_apart():
    pipeline = Pipeline([Vocabulary("a")]).fit(table(a=[[7, 1], [8, 1]]))
    pipeline.update(table(a=[[9, 7], [8, -1]]))
    assert pipeline({"a": [[7, 1], [9, 7]]})["a"].tolist() == [[3, 3], [5, 4]]
    assert pipeline.fields["a"].sizes == (6, 5)
    assert pipeline.decode("a", [3, 4, 5], field=0).to_pylist() == [7, 8, 9]
    assert pipeline.decode("a", np.int32([[4, 0]]), field="a_1").to_pylist() == [[7, None]]
    counts = pipeline.counts("a", field=1)
    assert (counts.dtype, counts.tolist()) == (np.int64, [0, 1, 0, 2, 1])
    for call, message in [
        (lambda: pipeline.decode("a", [3]), "Pass field="),
        (lambda: pipeline.decode("a", [5], field=1), "ids run from 0 to 4, but found 5"),
        (lambda: pipeline.decode("a", [-1], field=1), "but found -1"),
        (lambda: pipeline.decode("a", [3.5], field=1), "whole numbers"),
        (lambda: pipeline.counts("a", field=2), "field"),
        (lambda: pipeline.counts("b"), 'no ids in "b"'),
        (lambda: Pipeline([Hash("a", 9)]).fit(table(a=[1])).decode("a", [1]), "only a Vocabulary"),
        (lambda: pipeline.update(table(a=[[1, 2, 3]])), r'"a" held numbers of shape \[2\]'),
        (lambda: pipeline.update(table(b=[1])), 'no column "a"'),
        (lambda: Pipeline([Vocabulary("a")]).update(table(a=[1])), "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert pipeline.fields["a"].sizes == (6, 5)


def test_shared_fields_are_decoded_with_their_offsets_and_cannot_grow():
    data = table(a=[[7, 1], [8, 1]], b=[5, 6])
    pipeline = Pipeline([Vocabulary("a", shared=True)]).fit(data)
    ids = pipeline.transform(data)["a"]
    assert pipeline.decode("a", ids).to_pylist() == [[7, 1], [8, 1]]
    assert pipeline.decode("a", ids[:, 1], field=1).to_pylist() == [1, 1]
    assert pipeline.counts("a").tolist() == np.bincount(ids.ravel()).tolist()
    with pytest.raises(ValueError, match="would shift the ids"):
        pipeline.update(data)
    steady = Pipeline([Hash("a", 9, shared=True), Vocabulary("b", shared=True)]).fit(data)
    assert steady.update(table(b=[4])).decode("b", 5).to_pylist() == [4]


def test_scalers_and_buckets_stay():
    steps = [Standardize("x", into="z"), Bucketize("x", 2, into="b"), Vocabulary("b", into="v")]
    first, later = table(x=[1.0, 3.0]), table(x=[np.nan, 90.0])
    pipeline = Pipeline(steps).fit(first)
    before = pipeline.transform(first)
    assert_same(pipeline.update(later).update(later[:0]).transform(first), before)
    assert pipeline.transform(later)["v"].tolist() == [5, 4]


def test_signed_and_unsigned_numbers_never_merge():
    large = table(a=np.uint64([2**64 - 5, 2**64 - 1]))
    pipeline = Pipeline([Vocabulary("a")]).fit(large).update(table(a=[6, -1]))
    assert pipeline.decode("a", [3, 4, 5]).to_pylist() == [2**64 - 5, 2**64 - 1, 6]
    assert pipeline.counts("a")[3:].tolist() == [1, 1, 1]
    for first, later in (large, table(a=[-5])), (table(a=[-5]), large):
        with pytest.raises(ValueError, match='"a" mixes uint64'):
            Pipeline([Vocabulary("a")]).fit(first).update(later)


def test_a_selection_encodes_a_side_table_and_goes_its_own_way():
    log = table(item=["a", "b"], history=[["c"], []], views=[1, 2])
    steps = [Vocabulary(["item", "history"]), Log1p("views", into="log"), Standardize("log")]
    pipeline = Pipeline(steps).fit(log)
    items = pipeline.select("item")
    side = table(item=["c", "z"], title=["C", "Z"])
    assert as_dict(items.transform(side)) == {"item": [5, 2], "title": ["C", "Z"]}
    for name in "views", "log":
        assert pipeline.select(name)({"views": [2]})["log"].tolist() == [1]
    assert items.update(side).fields["item"].width == 7
    assert pipeline.fields["item"].width == 6
    with pytest.raises(ValueError, match='no step reads or writes "title"'):
        pipeline.select("title")


@pytest.mark.parametrize("spell", [int, str])
def test_a_store_takes_rows_of_its_fit_and_of_its_updates_alone(spell, tmp_path):
    monday, tuesday, other = (
        table(a=list(map(spell, a)), x=[1.0, 2.0]) for a in ([1, 2], [3, 3], [4, 4])
    )

    def fitted(data=monday, scaler=Standardize):
        return Pipeline([Vocabulary("a"), scaler("x")]).fit(data)

    pipeline, store = fitted(), tmp_path / "store"
    pipeline.transform(monday, dest=store, append=True)
    pipeline.save(tmp_path / "saved")
    grown = Pipeline.load(tmp_path / "saved").update(tuesday)
    assert as_lists(grown.transform(tuesday, dest=store, append=True)["a"]) == [3, 4, 5, 5]
    for refused in (
        fitted().update(other),
        fitted(fl.concat([monday, tuesday])),
        fitted(scaler=Log1p).update(tuesday),
    ):
        with pytest.raises(ValueError, match="two fits"):
            refused.transform(other, dest=store, append=True)
    grown = pickle.loads(pickle.dumps(grown)).update(other)
    assert as_lists(grown.transform(other, dest=store, append=True)["a"]) == [3, 4, 5, 5, 6, 6]
    assert len(pipeline.transform(monday, dest=store, overwrite=True)) == 2
    with pytest.raises(ValueError, match="needs dest"):
        pipeline.transform(monday, append=True)


def test_a_store_keeps_its_fit_whichever_call_writes_or_appends(tmp_path):
    monday, tuesday = table(a=[1, 2]), table(a=[9])
    pipeline, other = (Pipeline([Vocabulary("a")]).fit(day) for day in (monday, tuesday))
    pipeline.transform(monday, dest=tmp_path / "days")
    store = tmp_path / "joined"
    fl.convert(tmp_path / "days", store)
    with pytest.raises(ValueError, match="two fits"):
        other.transform(tuesday, dest=store, append=True)
    with pytest.raises(ValueError, match="two fits"):
        other.transform(tuesday).save(store, append=True)
    assert pipeline.transform(tuesday).save(store, append=True)["a"].tolist() == [3, 4, 2]


def test_ids_are_not_appended_to_raw_values(tmp_path):
    raw = table(a=[1, 2]).save(tmp_path)
    with pytest.raises(ValueError, match="has raw values"):
        Pipeline([Vocabulary("a")]).fit(raw).transform(table(a=[1]), dest=tmp_path, append=True)


def test_decoded_values_have_the_shape_of_the_ids():
    pipeline = Pipeline([Vocabulary("a")]).fit(table(a=["x", "y"]))
    assert pipeline.decode("a", np.full((2, 1, 3), 4)).type == pa.list_(
        pa.list_(pa.large_string(), 3), 1
    )
    assert pipeline.decode("a", [[3], [], [4, 1]]).to_pylist() == [["x"], [], ["y", None]]
    assert pipeline.decode("a", []).to_pylist() == []
