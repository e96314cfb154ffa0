import itertools

import numpy as np
import pytest
from ragged_data import laid_out, ragged, sparse_data
from twins import layouts as twin

import feedline as fl


def lists(padded):
    return tuple(part.tolist() for part in padded)


@pytest.mark.parametrize("dtype", ["int64", "int8", "float16", "uint64"])
def test_every_option_equals_the_twin(dtype):
    rng = np.random.default_rng(0)
    cuts = [(None, None), (9, None), (1, "first"), (1, "last"), (4, "first"), (4, "last")]
    for (length, keep), multiple, fill, side, terminal, count in itertools.product(
        cuts, [1, 4], [0, 99], ["right", "left"], [None, 0, 77], [0, 1, 6]
    ):
        rows, _ = twin.random_entries(rng, count, range(1, 50), longest=9)
        options = {"length": length, "keep": keep, "multiple": multiple, "fill": fill}
        options |= {"side": side, "terminal": terminal}
        padded = laid_out({"a": ragged(rows, dtype)}, fl.pad("a", **options))
        assert lists(padded) == twin.pad(rows, **options), options
        assert [part.dtype for part in padded] == [dtype, "int64", "bool"]


def test_entries_keep_their_own_axes():
    points = fl.Ragged.from_lengths(np.arange(6.0).reshape(3, 2), [1, 2])
    padded = laid_out({"p": points}, fl.pad("p", terminal=-1, fill=np.nan))
    wanted = [[[0, 1], [-1, -1], [np.nan] * 2], [[2, 3], [4, 5], [-1, -1]]]
    np.testing.assert_array_equal(padded.values, wanted)
    assert padded.mask.tolist() == [[True, True, False], [True] * 3]


def test_a_rectangular_column_is_rows_of_one_length():
    rows = [[1, 2], [3, 4]]
    assert lists(laid_out({"a": rows}, fl.pad("a", terminal=9))) == twin.pad(rows, terminal=9)


def test_times_are_padded():
    times = ragged([[5], [6, 7]], "datetime64[s]")
    padded = laid_out({"t": times}, fl.pad("t", fill=-1))
    assert padded.values.dtype == "datetime64[s]"
    assert padded.values.view(np.int64).tolist() == [[5, -1], [6, 7]]


def test_a_row_too_long_is_named():
    data = {"items": ragged([[1], [1, 2, 3]])}
    with pytest.raises(ValueError, match=r'row 1 of "items" has 3 entries, but length=2.*keep='):
        laid_out(data, fl.pad("items", length=2))
    with pytest.raises(ValueError, match="3 entries and the terminal, but length=3"):
        laid_out(data, fl.pad("items", length=3, terminal=0))


def test_an_output_past_the_limit_names_the_row_that_caused_it():
    lengths = np.zeros(3000, np.int64)
    lengths[1234] = 100_000
    data = {"a": fl.Ragged.from_lengths(np.zeros(100_000, np.int64), lengths)}
    with pytest.raises(ValueError, match=r'row 1234 of "a" has 100000 entries.*2\.24 GiB'):
        laid_out(data, fl.pad("a"))
    assert laid_out(data, fl.pad("a", length=5, keep="last")).values.shape == (3000, 5)


@pytest.mark.parametrize(
    ("dtype", "symbol"),
    [("uint64", -1), ("int8", 300), ("int64", 0.5), ("int32", np.nan), ("float32", 1e99), ("?", 2)],
)
def test_a_symbol_that_the_dtype_would_change_is_refused(dtype, symbol):
    for option in "fill", "terminal":
        with pytest.raises(ValueError, match=f"cannot hold {option}="):
            laid_out({"a": ragged([[1], []], dtype)}, fl.pad("a", **{option: symbol}))


@pytest.mark.parametrize(
    "options",
    [{"length": 0}, {"multiple": 0}, {"side": "up"}, {"keep": "first"}, {"fill": "0"}],
    ids=str,
)
def test_wrong_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fl.pad("a", **options)


@pytest.fixture
def queries():
    ids, values = twin.random_entries(np.random.default_rng(1), 9, range(5))
    data = sparse_data(ids, values).with_columns(qid=[7, 7, 3, 7, 5, 3, 7, 5, 1], label=range(9))
    return data.group_by("qid"), [[0, 1, 3, 6], [2, 5], [4, 7], [8]], ids, values


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"side": "left", "multiple": 3},
        {"length": 3, "keep": "last"},
        {"length": 1, "keep": "first"},
    ],
    ids=str,
)
def test_a_layout_is_padded_by_group(queries, options):
    data, groups, ids, values = queries
    documents = twin.dense(ids, values, 5)
    wanted = twin.pad([[documents[i] for i in group] for group in groups], fill=[0] * 5, **options)
    assert lists(laid_out(data, fl.pad(fl.dense(5), **options))) == wanted
    assert lists(laid_out(data, fl.pad("label", **options))) == twin.pad(groups, **options)


def test_two_levels_are_padded(queries):
    data, groups, ids, _ = queries
    outer = laid_out(data, fl.pad(fl.pad("ids", fill=-1), fill=-1))
    inner = outer.values
    assert outer.lengths.tolist() == [4, 2, 2, 1]
    assert inner.lengths.tolist() == twin.pad([[len(ids[i]) for i in g] for g in groups])[0]
    assert inner.values[inner.mask].tolist() == [x for g in groups for i in g for x in ids[i]]
    assert (inner.values[~inner.mask] == -1).all()


def test_a_function_and_fields_are_padded_by_group(queries):
    data, groups, _, _ = queries
    doubled = laid_out(data, fl.pad(lambda members: 2 * members["label"]))
    assert doubled.values.tolist() == twin.pad([[2 * i for i in group] for group in groups])[0]
    fields = laid_out(data, fl.pad(fl.by_field(fl.Fields([2, 3]), fl.dense))).values
    whole = laid_out(data, fl.pad(fl.dense(5))).values
    np.testing.assert_array_equal(np.concatenate(list(fields.values()), axis=2), whole)


def test_each_entry_of_a_ragged_column_can_be_one_hot():
    padded = laid_out({"a": ragged([[1], [0, 1]])}, fl.pad(fl.one_hot("a", 2)))
    assert padded.values.tolist() == [[[0, 1], [0, 0]], [[1, 0], [0, 1]]]


def test_an_error_in_a_member_names_the_row_of_its_group():
    data = sparse_data([[0], [1], [9]], [[1], [1], [1]]).with_columns(q=[4, 4, 2]).group_by("q")
    with pytest.raises(ValueError, match='row 1 of "ids" has the id 9'):
        laid_out(data, fl.pad(fl.dense(5)))


def test_what_cannot_be_padded_says_what_to_do(queries):
    data, _, ids, values = queries
    for layout, remedy in [
        (fl.pad("ids"), r'fl.pad\(fl.pad\("ids"\)\)'),
        (fl.pad("qid"), "nothing to pad"),
        (fl.dense(5), r"fl.pad\(fl.dense"),
        (fl.pad(fl.coo(5)), "gave a Coo"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            laid_out(data, layout)
    with pytest.raises(ValueError, match=r"call fl\.dense"):
        fl.pad(fl.dense)
    with pytest.raises(ValueError, match="group_by"):
        laid_out(sparse_data(ids, values), fl.pad(fl.dense(5)))
