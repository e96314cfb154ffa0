import copy

import numpy as np
import pytest
from epochs import numbered

import feedline as fl
from feedline.features import Hash, Pipeline
from feedline.tables.base import Table


def test_a_list_is_applied_in_order_with_one_generator():
    def add(columns, rng):
        columns["row"] += 1
        columns["first"] = rng.random(3)

    def scale(columns, rng):
        return {"row": columns["row"] * 10, "first": columns["first"], "second": rng.random(3)}

    def both(columns, rng):
        add(columns, rng)
        return scale(columns, rng)

    listed, joined = (
        fl.Loader(numbered(3), 3, transform=t).batch(0, 0) for t in ([add, scale], both)
    )
    assert listed["row"].tolist() == [10, 20, 30]
    assert repr(listed) == repr(joined)


def test_each_step_sees_the_added_columns_as_the_last_left_them():
    def doubled(columns, rng):
        return {name: columns[name].repeat(2) for name in ("row", "valid")}

    def rows_alone(columns, rng):
        assert len(columns.valid) == len(columns.rows) == len(columns["valid"]) == 6
        return {"row": columns["row"]}

    steps = (doubled, rows_alone, rows_alone)
    (batch,) = fl.Loader(numbered(2), 3, tail="pad", transform=steps)
    assert batch["valid"].tolist() == [True] * 4 + [False] * 2


def test_an_empty_list_changes_nothing_and_a_wrong_step_is_refused():
    assert fl.Loader(numbered(2), 2, transform=[]).batch(0, 0)["row"].tolist() == [0, 1]
    with pytest.raises(ValueError, match="or a list of them, not 'row'"):
        fl.Loader(numbered(2), 2, transform=[print, "row"])


def test_a_pipeline_may_encode_the_items_that_get_negatives():
    log = fl.Dataset.from_arrays({"item": ["a", "b"]})
    ids = Pipeline([Hash("item", 1000)]).fit(log)
    (batch,) = fl.Loader(log, 2, transform=[ids, fl.negatives(ids.transform(log), "item", 1)])
    assert batch["negatives"][:, 0].tolist() == batch["item"][::-1].tolist()


def test_built_in_transforms_gather_only_what_is_read_and_are_checked_at_once():
    data = numbered(8).with_columns(user=np.arange(8) % 2)
    transform = fl.negatives(data, "row", 2, unseen_by="user")
    loader = fl.Loader(data, 4, transform=transform, outputs={"x": "negatives", "y": "label"})
    assert loader._source.maker._names == ("row", "label", "user")
    with pytest.raises(ValueError, match='no column "negative"'):
        fl.Loader(data, 4, transform=transform, outputs={"x": "negative"})
    with pytest.raises(ValueError, match='no column "user"'):
        fl.Loader(data.select("row"), 4, transform=transform)


class Watched(Table):
    """Notes which columns are gathered."""

    def __init__(self, data):
        self.table, self.gathered = fl.dataset.table_of(data), set()
        self.rows, self.schema = self.table.rows, self.table.schema

    def take(self, rows, names):
        self.gathered.update(names)
        return self.table.take(rows, names)


def in_place(columns, rng):
    columns["x"] = columns["row"] * 2


@pytest.mark.parametrize(
    ("transform", "output"),
    [
        (lambda columns, rng: {"x": columns["row"] * 2}, "x"),
        (lambda columns, rng: columns | {"x": columns.get("row") * 2}, "x"),
        ([in_place, lambda columns, rng: columns.copy()], "x"),
        (in_place, fl.pad("x")),
        (None, lambda columns: columns["row"] * 2),
    ],
)
def test_a_column_is_gathered_only_if_it_is_read(transform, output):
    table = Watched(numbered(50).with_columns(row=np.arange(50)[:, None]))
    loader = fl.Loader(fl.Dataset(table), 4, transform=transform, outputs={"x": output})
    values = [getattr(batch["x"], "values", batch["x"]) for batch in loader]
    assert np.concatenate(values).ravel().tolist() == list(range(0, 100, 2))
    assert table.gathered == {"row"}


@pytest.mark.parametrize(
    "built_in",
    [fl.negatives(numbered(50), "row", 2, into="y"), Pipeline([Hash("row", 9, into="y")])],
)
def test_a_built_in_transform_beside_a_function_gathers_no_other_column(built_in):
    table, outputs = Watched(numbered(50)), {"x": "x", "y": "y"}
    list(fl.Loader(fl.Dataset(table), 4, transform=[built_in, in_place], outputs=outputs))
    assert table.gathered == {"row"}


@pytest.mark.parametrize(
    "copied",
    [
        dict,
        copy.copy,
        copy.deepcopy,
        lambda columns: {**columns},
        lambda columns: {} | columns,
        lambda columns: dict(columns.items()),
        lambda columns: dict(zip(columns, columns.values(), strict=True)),
        lambda columns: {name: columns.pop(name) for name in list(columns)},
        lambda columns: {name: columns.setdefault(name, None) for name in columns},
        lambda columns: dict(columns.popitem() for _ in range(len(columns))),
    ],
)
def test_columns_that_are_not_gathered_yet_act_as_a_dict(copied):
    data = numbered(4).select("row", "label")
    [batch] = fl.Loader(data, 4, transform=lambda columns, rng: copied(columns))
    assert {name: batch[name].tolist() for name in batch} == {
        n: data[n].tolist() for n in data.schema
    }
