import pickle

import numpy as np
import pyarrow as pa
import pytest
from ragged_data import ragged, sparse_data

import feedline as fl
from feedline.layouts.base import Columns, assemble, needed_columns

LAYOUTS = [
    fl.pad("ids", length=2),
    fl.pad(fl.one_hot("ids", 3)),
    fl.coo(3),
    fl.csr(3),
    fl.dense(3),
    fl.one_hot("ids", 3),
    fl.by_field(fl.Fields([1, 2])),
    fl.by_field(fl.Fields([1, 2]), fl.coo),
]


@pytest.fixture
def data():
    return sparse_data([[0, 2], [1]], [[1, 2], [3]]).with_columns(label=[0, 1], note=["a", "b"])


def test_only_what_is_read_is_gathered(data):
    def needed(output):
        return needed_columns({"x": output}, data.schema)

    assert needed("label") == ("label",)
    assert needed(fl.pad("values")) == ("values",)
    assert needed(fl.csr(3)) == ("ids", "values")
    assert needed(fl.csr(3, values=None)) == ("ids",)
    assert needed(fl.row_numbers()) == ()
    assert needed(lambda columns: None) == tuple(data.schema)


@pytest.mark.parametrize("outputs", [None, {"x": "note"}, {"x": fl.one_hot("note", 2)}])
def test_text_asks_for_a_vocabulary(data, outputs):
    with pytest.raises(ValueError, match=r'"note" is text.*Vocabulary'):
        data.batch(outputs)
    with pytest.raises(ValueError, match=r'"note" is text.*Vocabulary'):
        assemble(Columns({"note": pa.array(["a"], pa.large_string())}, np.arange(1)), outputs)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["label"], "must map each key"),
        ({}, "must map each key"),
        ({"x": 3}, "column's name or a layout"),
        ({"x": "lable"}, 'no column "lable"'),
        ({"x": fl.row_numbers}, r"fl.row_numbers\(...\)"),
        ({"x": lambda columns: columns["lable"]}, 'no column "lable"'),
    ],
)
def test_wrong_outputs_are_explained(data, outputs, message):
    with pytest.raises(ValueError, match=message):
        data.batch(outputs)


def test_a_batch_owns_writable_memory(data):
    batch = data.select("label", "ids").batch()
    batch["label"][:] = batch["ids"].values[:] = 9
    assert (data["label"].tolist(), data["ids"].values.tolist()) == ([0, 1], [0, 2, 1])


def test_row_numbers_mark_the_filling():
    rows = np.array([4, 2, 0])
    assert fl.row_numbers()(Columns({}, rows)).tolist() == [4, 2, 0]
    assert fl.row_numbers()(Columns({}, rows, rows > 0)).tolist() == [4, 2, -1]


@pytest.mark.parametrize("layout", [*LAYOUTS, fl.jagged("ids"), fl.row_numbers()])
def test_layouts_pickle(data, layout):
    copy = pickle.loads(pickle.dumps(layout))
    assert repr(data.batch({"x": copy})) == repr(data.batch({"x": layout}))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_errors_name_the_row_of_the_dataset_and_not_of_the_batch(layout):
    with pytest.raises(ValueError, match='row 4107 of "ids"'):
        layout(Columns({"ids": ragged([[0], [1, 2, 3]])}, np.array([12, 4107])))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("offsets", [[0, 1, 9], [0, 3, 2], [-5, 0, 2], [0, 2], []])
def test_offsets_that_a_transform_got_wrong_are_an_error(layout, offsets):
    column = fl.Ragged(np.array([0, 1]), np.array(offsets, np.int32))
    with pytest.raises(ValueError, match=r"offsets must rise|rows in a batch of 2"):
        layout(Columns({"ids": column}, np.arange(2)))


@pytest.mark.parametrize("layout", [*LAYOUTS, fl.row_numbers()])
def test_a_layout_takes_a_plain_dict(layout, data):
    data = data.select("ids")
    wanted = repr(data.batch({"x": layout})["x"])
    assert repr(layout(data.batch())) == wanted
    assert (
        repr(layout({"ids": [np.array(row, data.schema["ids"].dtype) for row in ([0, 2], [1])]}))
        == wanted
    )
    with pytest.raises(ValueError, match=r"data\.batch"):
        layout(data)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_that_a_transform_made_are_laid_out(layout):
    strided = {"ids": np.array([[0, 9, 2], [1, 9, 1]])[:, ::2]}
    compact = {"ids": strided["ids"].copy()}
    rows = np.arange(2)
    assert repr(layout(Columns(strided, rows))) == repr(layout(Columns(compact, rows)))


def test_a_shuffled_loader_gives_rows_that_join_back_and_names_the_one_at_fault():
    data = fl.Dataset.from_arrays({"label": np.arange(10) * 2})
    outputs = {"label": "label", "row": fl.row_numbers()}
    batches = list(fl.Loader(data, 4, shuffle=True, outputs=outputs, tail="pad"))
    rows, labels = (np.concatenate([batch[key] for batch in batches]) for key in ("row", "label"))
    assert sorted(rows) == [-1, -1, *range(10)]
    assert (labels == 2 * rows)[rows >= 0].all()
    with pytest.raises(ValueError, match='row 9 of "label" has the class 18'):
        list(fl.Loader(data, 4, shuffle=True, outputs={"y": fl.one_hot("label", 18)}))


LAYOUTS_OF_N = [fl.pad("n"), fl.one_hot("n", 9), fl.jagged("n"), fl.coo(9, ids="n")]


def transformed(data, added, layout):
    loader = fl.Loader(data, 2, transform=lambda columns, _: columns | added, outputs={"x": layout})
    return loader.batch(0, 0)["x"]


@pytest.mark.parametrize("layout", LAYOUTS_OF_N)
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1, 2], [3]], '"n" is of type list'),
        (3, '"n" is of type int'),
        (fl.Ragged(np.arange(5), np.array([0, 9, 5])), "offsets"),
        (fl.Ragged(np.arange(5), np.array([1, 2, 5])), "offsets"),
        (fl.Ragged(np.arange(5), np.array([0, 2, 4])), "offsets"),
    ],
)
def test_a_layout_refuses_what_is_no_column(layout, column, message):
    with pytest.raises(ValueError, match=message):
        transformed(fl.Dataset.from_arrays({"a": [0, 1]}), {"n": column}, layout)


def test_a_transform_may_add_other_things_beside_groups():
    groups = fl.Dataset.from_arrays({"q": [0, 0, 1], "a": [1, 0, 1]}).group_by("q")
    padded = transformed(groups, {"rate": 0.5, "notes": ["a"]}, fl.pad(fl.one_hot("a", 2)))
    assert padded.values.tolist() == [[[0, 1], [1, 0]], [[0, 1], [0, 0]]]
