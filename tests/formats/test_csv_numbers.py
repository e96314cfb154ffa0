"""Columns of numbers as people write them: read as numbers, or refused with calls that work."""

import contextlib
import io
import math
import random
import re
import warnings

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline._native import scan as native
from feedline.sources import blocks

NAN = math.nan


@pytest.fixture(params=[1, 1 << 20], autouse=True)
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)
    monkeypatch.setattr("feedline.formats.csv.files._SAMPLE_BYTES", request.param)


def read(text, format=None):
    return fl.read(io.BytesIO(text.encode()), format)


def table_of(cells, separator="\t"):
    return f"n{separator}x\n" + "".join(f"1{separator}{cell}\n" for cell in cells)


def by_each_advice(text, format=None):
    with pytest.raises(fl.FormatError) as refusal:
        read(text, format)
    calls = re.findall(r'fl\.Csv\((?:"[^"]*"|[^()"])*\)', refusal.value.reason)
    return [as_dict(read(text, eval(call))) for call in calls]


@pytest.mark.parametrize(
    "cells", [["007", "7"], ["7", "8", "00"], ["1.5", "2.5", "-01"], ["", "1", "0" + "1" * 17]]
)
def test_a_leading_zero_makes_a_column_text(tmp_path, cells):
    assert as_dict(read(table_of(cells)))["x"] == cells
    assert as_dict(fl.convert(io.BytesIO(table_of(cells).encode()), tmp_path))["x"] == cells


def test_a_given_type_overrules_a_leading_zero(tmp_path):
    assert read(table_of(["007"]), fl.Csv(types={"x": "int64"}))["x"].tolist() == [7]
    assert read("1,007,05\n", fl.Ratings(names=["a", "b", "c"]))["b"].tolist() == [7]
    fl.convert(io.BytesIO(table_of([0]).encode()), tmp_path)
    grown = fl.convert(io.BytesIO(table_of(["007"]).encode()), tmp_path, append=True)
    assert grown["x"].tolist() == [0, 7]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "?", "-", "—", "00.5"], [1.5, NAN, NAN, NAN, 0.5]),
        (["?", "3", "<NA>"], [NAN, 3.0, NAN]),
        (["$19.75", "-$2", "$-3", "$ 4", ""], [19.75, -2.0, -3.0, 4.0, NAN]),
        (["5 €", "6\xa0€"], [5, 6]),
        (["?", "-"], None),
        (["$", "$a"], None),
        (["1995", "unknown", "1996", "V"], None),
        (["1.2.3.4", "10.0.0.1", "8.8.8.8"], None),
        (["555 0100", "555 0199"], None),
        (["Up", "Heat", "Fly", "Jaws", "8.5", "1 2"], None),
    ],
)
def test_gaps_and_currencies_are_numbers_and_codes_are_text(cells, values):
    assert repr(as_dict(read(table_of(cells)))["x"]) == repr(values or cells)


@pytest.mark.parametrize(
    ("cells", "separator", "readings"),
    [
        (["1.5", "unknown", "2.5", "n.a."], ",", [[1.5, NAN, 2.5, NAN]]),
        (["1", "2", "#DIV/0!"], ",", [[1.0, 2.0, NAN]]),
        (["1", ".", "2", "--"], ",", [[1.0, NAN, 2.0, NAN]]),
        (["1,500", "20"], "\t", [[1500, 20], [1.5, 20.0], [[1, 500], [20]]]),
        (["$1,299.50", "$5"], "\t", [[1299.5, 5.0]]),
        (["881.250.949", "7"], ",", [[881250949, 7]]),
        (["1.234.000,5", "1.000.000", "2,5", "none"], "\t", [[1234000.5, 1e6, 2.5, NAN]]),
        (["1 234,5", "3"], "\t", [[1234.5, 3.0]]),
        (["11|12", "4"], ",", [[[11, 12], [4]]]),
        ([f"{n} 0.5" for n in range(20)], ",", [[[float(n), 0.5] for n in range(20)]]),
        (["$1", "€2"], ",", []),
        (["1.5", "(3.5)", "2.5-", "4.5"], ",", []),
    ],
)
def test_numbers_that_would_be_text_are_refused(cells, separator, readings):
    found = [columns["x"] for columns in by_each_advice(table_of(cells, separator))]
    assert repr(found) == repr([*readings, cells])


@pytest.mark.parametrize("mark", ".,")
def test_marks_before_three_digits_are_refused_beside_semicolons(mark):
    found = by_each_advice(table_of([f"1{mark}250", f"23{mark}000"], ";"))
    assert [columns["x"] for columns in found] == [[1250, 23000], [1.25, 23]]
    assert read(table_of([f"1{mark}250", f"0{mark}500"], ";"))["x"].tolist() == [1.25, 0.5]
    assert read(f"a;x\n2{mark}5;1{mark}250\n")["x"].tolist() == [1.25]


@pytest.mark.parametrize("first", ["8.416.729", "1,234.5", "$5", "3 €", "555 22", "8|2"])
def test_a_first_record_with_marked_numbers_is_no_header(first):
    text = f"{first}\tunknown\n7\t3\n12\t4\n"
    with pytest.raises(fl.FormatError, match=r":1: expected a header.*names="):
        read(text)
    assert len(read(text, fl.Csv(names=["a", "b"], types={"a": "text"}))) == 3


def test_a_word_that_recurs_among_numbers_shows_no_header():
    with pytest.raises(fl.FormatError, match=r":1: expected a header.*names="):
        read("2024-01-11;unknown\n2024-01-21;1.5\n2024-01-19;unknown\n2024-01-23;2.5\n")


def test_one_name_above_lists_is_not_offered_as_columns():
    lists, texts = by_each_advice("items\n97\n621 871\n418 247 22\n")
    assert (lists["items"][1], texts["items"][1]) == ([621, 871], "621 871")


def test_entries_of_a_list_are_not_offered_as_lists():
    assert as_dict(read("1\t2|3\t4|5\n", fl.Csv(names=["a", "*b"])))["b"] == [["2|3", "4|5"]]
    assert as_dict(read("a\tb\n1\t2|3 4|5\n", fl.Csv(lists={"b": " "})))["b"] == [["2|3", "4|5"]]


def test_one_call_reads_all_columns_of_lists():
    text = "288 196;3737 19450;1\n281 463 558;3647 4342 6855;0\n"
    lists, texts = by_each_advice(text, fl.Csv(names=["a", "b", "c"]))
    assert lists["a"] == [[288, 196], [281, 463, 558]]
    assert lists["b"] == [[3737, 19450], [3647, 4342, 6855]]
    assert texts["a"] == ["288 196", "281 463 558"]


@pytest.mark.parametrize("header", ["a,b", '"a","b"', "\ufeffa,b", '\ufeff"a","b"', "a , b,"])
@pytest.mark.parametrize("format", [None, fl.Ratings(names=["a", "b"]), fl.Csv(names=["a", "*b"])])
def test_the_header_of_a_joined_file_is_passed_over(header, format):
    data = read(f"a,b,\n1,2\n{header}\n3,4\n", format)
    assert (data["a"].tolist(), data["b"].ravel().tolist()) == ([1, 3], [2, 4])


@pytest.mark.parametrize(("header", "row"), [("b,a", "4,3"), ("A,B", "3,4")])
def test_another_header_in_a_joined_file_is_refused(header, row):
    parts = "a,b\n1,2\n", f"{header}\n{row}\n"
    with pytest.raises(fl.FormatError, match=r":3: this is the header again.*as a list"):
        read("".join(parts))
    apart = fl.read([io.BytesIO(part.encode()) for part in parts])
    assert as_dict(apart) == {"a": [1, 3], "b": [2, 4]}


def test_a_record_that_may_equal_the_header_stays():
    assert as_dict(read("word\nup\nword\nfly\n", fl.Csv(header=True))) == {
        "word": ["up", "word", "fly"]
    }
    assert len(read("0,1\n0,1\n", fl.Csv(header=True))) == 1
    assert read("price\n1\nprice\n2\n3\n")["price"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("place", range(4))
def test_a_quoted_gap_in_the_only_column_is_a_row(place):
    cells, values = ["1.5"] * 4, [1.5] * 4
    cells[place], values[place] = '""', NAN
    text = "\n".join(cells) + "\n\n"
    for data in read("x\n" + text), read(text, fl.Csv(names=["x"])):
        assert repr(data["x"].tolist()) == repr(values)


def test_reals_are_float32_just_if_it_gives_their_digits_back():
    rng = random.Random(0)
    for _ in range(60):
        places = rng.randint(0, 4)
        cell = f"{rng.choice([-1, 1]) * 2 ** rng.uniform(12, 26):.{places}f}"
        back = f"{float(np.float32(cell)):.{places}f}" == cell
        shorter = float(str(np.float32(cell))) == float(cell) and abs(float(cell)) < 2**24
        dtype = "float32" if abs(float(cell)) <= 2**14 or back or shorter else "float64"
        expected = np.array([0.1, float(cell)], dtype)
        for found in read(table_of([0.1, cell]))["x"], read(f"0.1 1:1\n{cell} 1:1\n")["label"]:
            np.testing.assert_array_equal(found, expected, strict=True, err_msg=cell)


@pytest.mark.parametrize(
    ("first", "more"), [("x\n0.5\n", "x\n86400.001\n"), ("1 1:1", "16777217 1:1")]
)
def test_an_append_that_would_lose_digits_is_refused(tmp_path, first, more):
    fl.convert(io.BytesIO(first.encode()), tmp_path)
    with pytest.raises(fl.FormatError, match="would round"):
        fl.convert(io.BytesIO(more.encode()), tmp_path, append=True)


@pytest.mark.parametrize("vectors", [True, False])
def test_runs_of_bare_numbers_are_pythons(vectors, request):
    native.allow_vector_code(vectors)
    request.addfinalizer(lambda: native.allow_vector_code(True))
    rng = random.Random(0)

    def whole(most):
        return str(rng.randrange(10 ** rng.randint(1, most)))

    def real(most):
        places = "".join(rng.choices("0123456789", k=rng.randint(0, most)))
        return rng.choice(["", "-"]) + whole(most) + rng.choice(["", f".{places}", f".{places}"])

    odd = ["", "-7", "+7", "007", "-0", ".", "-", "-.", ".5", "1.2.3", "1:", "/", "1e3", "9" * 17]
    for cell in odd:
        columns = {"i": [whole(16) for _ in range(13)], "b": [whole(2) for _ in range(13)]}
        columns |= {"f": [real(4) for _ in range(13)], "d": [real(9) for _ in range(13)]}
        types = {"i": "int64", "b": "int8", "f": "float32", "d": "float64"}
        for name, cells in columns.items():
            cells[rng.randrange(13)] = cell
            text = table_of(cells).encode()
            with warnings.catch_warnings(action="ignore"):
                format = fl.Csv(types={"x": types[name]})
                found = fl.read(io.BytesIO(text), format, on_error="skip")["x"]
            expected = [value for c in cells if (value := by_python(c, types[name])) is not None]
            assert found.tobytes() == np.array(expected, types[name]).tobytes(), cells
    for place in range(8):
        for usual, cell, dtype in ("1", "01", "text"), ("0.5", "86400.001", "float64"):
            kind = read(table_of([usual] * place + [cell] + [usual] * 8)).schema["x"]
            assert kind.text if dtype == "text" else kind.dtype == dtype


def by_python(cell, dtype):
    """The value of a cell, or None if `dtype` cannot hold it."""
    with contextlib.suppress(ValueError):
        if "float" in dtype:
            return NAN if cell in ("", "-") else float(cell)
        value = int(float(cell) if "e" in cell else cell)
        return value if abs(value) <= np.iinfo(dtype).max else None


def test_only_the_labels_of_libsvm_widen(tmp_path):
    text = "0.1 1:0.5\n16777217 1:16777217\n"
    for data in read(text), fl.convert(io.BytesIO(text.encode()), tmp_path):
        assert data["label"].tolist() == [0.1, 16777217]
        assert data["values"].values.dtype == "float32"
    assert read(text, fl.Libsvm(dtype="float32"))["label"].dtype == "float32"


@pytest.mark.parametrize(
    ("cell", "times"),
    [
        ("04/03/2024", ["2024-03-04", "2024-04-03"]),
        ("31.01.2024 17:05", ["2024-01-31T17:05"]),
        ("01-Jan-1995", ["1995-01-01"]),
        ("881250949000", ["1997-12-04T15:55:49"]),
    ],
)
def test_a_time_of_another_form_gets_its_patterns(cell, times):
    with pytest.raises(fl.FormatError, match=r":2: .*not a time") as refusal:
        read(table_of([cell]), fl.Csv(times={"x": "iso"}))
    options = re.findall(r"times=(\{.*?\})", refusal.value.reason)
    found = [read(table_of([cell]), fl.Csv(times=eval(option)))["x"][0] for option in options]
    assert found == list(map(np.datetime64, times))


@pytest.mark.parametrize("form", ["({}.50)", "{}.50-", "($1,20{})"])
@pytest.mark.parametrize("count", [1, 4, 30])
def test_the_negatives_of_accounts_do_not_make_text(form, count):
    cells = ["1.25", "7", *(form.format(n) for n in range(count))]
    assert [table["x"] for table in by_each_advice(table_of(cells))] == [cells]


def test_a_typeset_apostrophe_may_mark_thousands():
    cells = ["1\u2019234", "350"]
    assert [table["x"] for table in by_each_advice(table_of(cells))] == [[1234, 350], cells]


@pytest.mark.parametrize("cell", ["[1,2]", "(1, 2)", "{1,2}"])
def test_lists_in_any_brackets_are_refused(cell):
    with pytest.raises(fl.FormatError, match="brackets"):
        read(table_of([cell]), fl.Csv(lists={"x": ","}))


@pytest.mark.parametrize("cells", [["1995", "2001-", "1999"], ["(1995)", "(1996)", "1997"]])
def test_years_with_marks_are_text(cells):
    assert as_dict(read(table_of(cells)))["x"] == cells
