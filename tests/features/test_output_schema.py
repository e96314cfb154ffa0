"""What the columns that a pipeline writes remember."""

import pickle

import pytest
from plain import as_lists

import feedline as fl
from feedline.columns.chunks import with_meanings
from feedline.columns.meaning import UTC, Lineage, Meaning
from feedline.dataset import table_of
from feedline.features import Bucketize, Hash, Log1p, Pipeline, Vocabulary


def table(**columns):
    return fl.Dataset.from_arrays(columns)


def ids_of(data, name):
    return data.schema[name].meaning.ids


def test_ids_remember_their_fields_and_only_a_vocabulary_reserves_some():
    data = table(a=["x", "y"], grid=[[1, 2], [1, 3]], n=[1.0, 2.0], label=[0, 1])
    steps = [
        Vocabulary("a"),
        Hash("grid", 9, shared=True),
        Bucketize("n", [2], into="b"),
        Log1p("n"),
    ]
    ready = Pipeline(steps).fit(data).transform(data)
    found = {n: (i.fields, i.reserved, i.shared) for n in ready.schema if (i := ids_of(ready, n))}
    assert found == {
        "a": ((("a", 5),), True, False),
        "grid": ((("grid_0", 9), ("grid_1", 9)), False, True),
        "b": ((("b", 3),), False, False),
        "n": ((), False, False),
    }


def test_each_update_extends_the_fits_of_its_columns_and_of_those_made_from_them(tmp_path):
    monday, tuesday = table(a=[1, 2], b=[1, 1]), table(a=[3], b=[1])
    pipeline = Pipeline([Vocabulary("a"), Vocabulary("b"), Hash("a", 9, into="c")]).fit(monday)

    def fits(pipeline, name="a"):
        return ids_of(pipeline.transform(monday), name).fits

    first = {name: fits(pipeline, name) for name in "abc"}
    pipeline.update(tuesday).save(tmp_path)
    for name in "abc":
        [before, after] = fits(pipeline, name)
        assert (before,) == first[name] and (before == after) == (name == "b")
    copies = Pipeline.load(tmp_path), pickle.loads(pickle.dumps(pipeline)), pipeline.select("a")
    assert {fits(copy) for copy in copies} == {fits(pipeline)}
    assert fits(Pipeline([Vocabulary("a")]).fit(tuesday))[0] not in fits(pipeline)


def test_a_fit_is_told_by_its_own_step_and_never_changes():
    data = table(a=["x", "y"], b=["x", "y"], n=[1.0, 2.0])
    one = Pipeline([Vocabulary("a"), Log1p("n")]).fit(data).transform(data)
    other = Pipeline([Vocabulary("b", into="c", dtype="int32")]).fit(data).transform(data)
    assert ids_of(one, "a").fits == ids_of(other, "c").fits == ("10b69b59bfcc6759",)


@pytest.mark.parametrize(("encoded", "lost"), [("item", None), ("user", "user")])
def test_lineage_zones_and_appends_pass_through(encoded, lost):
    data = table(user=[1, 1], item=[7, 8], at=[0, 1], history=[[], [7]])
    made, own = Meaning(lineage=(Lineage(("user",), "at"),)), table_of(data)
    own.schema = with_meanings(own.schema, {"history": made, "at": Meaning(zone=UTC)})
    own.appended_at = (1,)
    steps = [Hash("history", 5, into="hashed"), Vocabulary([encoded, "history"])]
    ready = Pipeline(steps).fit(data).transform(data)
    for name in "history", "hashed":
        assert ready.schema[name].meaning.lineage == (Lineage(("user",), "at", lost=lost),)
    assert ready.schema["at"].meaning.zone == UTC
    assert table_of(ready).appended_at == (1,)


@pytest.mark.parametrize("layout", [fl.coo, fl.csr, fl.dense])
def test_two_fields_never_share_a_column_of_a_matrix(layout):
    raw, outputs = table(grid=[[1, 2], [1, 3]]), {"x": layout(9, ids="grid")}
    apart, shared = (Pipeline([Vocabulary("grid", shared=s)]).fit(raw) for s in (False, True))
    with pytest.raises(ValueError, match="would share columns"):
        apart.transform(raw).batch(outputs)
    with pytest.raises(ValueError, match="would share columns"):
        fl.Loader(raw, 2, transform=apart, outputs=outputs)

    assert tuple(shared.transform(raw).batch(outputs)["x"].shape) == (2, 9)
    each = {"x": fl.by_field(apart.fields["grid"], fl.dense, ids="grid")}
    [batch] = fl.Loader(raw, 2, transform=apart, outputs=each)
    assert as_lists(batch["x"]["grid_1"]) == [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1]]


def test_by_field_refuses_fields_that_count_otherwise_than_the_ids():
    raw = table(grid=[[1, 2], [1, 3]])
    pipeline = Pipeline([Vocabulary("grid")]).fit(raw)
    layout = fl.by_field(fl.Fields(pipeline.fields["grid"].sizes), ids="grid")
    with pytest.raises(ValueError, match="would misread them"):
        pipeline.transform(raw).batch({"x": layout})
