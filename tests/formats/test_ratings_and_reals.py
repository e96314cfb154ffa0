"""Ratings, slots and libsvm as people have them: read exactly, or refused with sound advice."""

import io
import re

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.sources import blocks

NAMED = fl.Ratings(names=["user", "item", "time"])


def read(text, format=None):
    return fl.read(io.BytesIO(text.encode()), format)


def advised(text, format, problem):
    """The rows that the call which the refusal suggests gives."""
    with pytest.raises(fl.FormatError, match=problem) as refusal:
        read(text, format)
    return as_dict(read(text, eval(re.search(r"fl\.\w+\(.*?\)", str(refusal.value))[0])))


def test_a_time_is_no_label():
    text = "1\t5\t4\t978300761\n2\t6\t3\t978300760\n"
    rows = advised(text, "ratings", ':1: .*"978300761" looks like a time')
    assert rows == {
        "user": [1, 2],
        "item": [5, 6],
        "rating": [4, 3],
        "time": [978300761, 978300760],
    }
    assert read(text, fl.Ratings(dtype="float64"))["label"].tolist() == [978300761, 978300760]


def test_row_numbers_as_r_writes_them_are_no_ids():
    text = '"item"\t"user"\t"rating"\n"1"\t5\t7\t4\n'
    rows = advised(text, "ratings", "has 3 names, but the records have 4 cells")
    assert rows == {"row": [1], "item": [5], "user": [7], "rating": [4]}
    assert read(text, fl.Ratings(names=["row", "user", "item", "rating"]))["user"].tolist() == [7]
    assert read("My ratings, May 2019\n5,7,4\n", "ratings")["ids"].tolist() == [[5, 7]]


def test_a_header_with_recboles_types_orders_the_names():
    text = "item_id:token\tuser_id:token\trating:float\n500\t1\t4\n"
    rows = as_dict(read(text, fl.Ratings(names=["user", "item", "rating"])))
    assert rows == {"user": [1], "item": [500], "rating": [4]}


def test_ids_as_savetxt_writes_them():
    out = io.StringIO()
    np.savetxt(out, [[1, 2**53 - 1, 4.5], [0, 120, 3]], delimiter=",")
    assert read(out.getvalue(), "ratings")["ids"].tolist() == [[1, 2**53 - 1], [0, 120]]


@pytest.mark.parametrize(
    "cell", ["1.23457E+11", "1.500000000000000000e+00", "1.0000000000000000e+16"]
)
def test_an_id_that_has_lost_digits_is_refused(cell):
    with pytest.raises(fl.FormatError, match=":1: expected an id"):
        read(f"{cell},2,4\n", "ratings")


def test_an_empty_rating_is_named():
    with pytest.raises(fl.FormatError, match=":2: expected a rating, but that cell is empty"):
        read("user,item,rating\n7,31,\n", "ratings")


@pytest.mark.parametrize("lines", [1, 3])
def test_a_bad_first_label_of_criteo_is_named(lines):
    record = "\t".join(["0", *"1" * 13, *["68fd1e64"] * 26]) + "\n"
    with pytest.raises(fl.FormatError, match=':1: expected a label, found "n/a"'):
        read("n/a" + (record * lines)[1:])


@pytest.mark.parametrize(
    ("text", "line"),
    [("3 1:0.5\n 1:0.25 2:1\n4 2:1\n", 2), (" 1:0.25 2:1\n" * 300 + "4 2:1\n", 301)],
)
def test_a_row_without_a_label_is_no_weighted_row(text, line):
    rows = advised(text, "libsvm", f":{line}: .*multilabel")
    assert (rows["label"][-2:], rows["ids"][-2:]) == ([[], [4]], [[1, 2], [2]])


@pytest.mark.parametrize("text", [" 3:1 1:0.5\n 1:0.25 2:1\n", "3 1:0.5\n1:0.25 2:1\n"])
def test_weights_still_read(text):
    data = read(text, "libsvm")
    assert (data["label"].tolist(), data["weight"].tolist()) == ([3, 1], [1, 0.25])


def test_large_reals_are_exact():
    assert read("1,5,978300761.0\n", NAMED)["time"].tolist() == [978300761]
    assert read("uid:20000001\nuid:20000003.0\n")["uid"].values.tolist() == [20000001, 20000003]
    assert read("t:1700000030.25\n", fl.Slots(dense={"t": 1}))["t"].tolist() == [1700000030.25]


@pytest.mark.parametrize(
    ("cell", "dtype", "wanted"),
    [
        ("16777215.5", None, "float64"),
        ("20000.1", None, "float32"),
        ("33554432.0", None, "float32"),
        ("nan", None, "float32"),
        ("-16777217.0", None, "float64"),
        ("1e300", None, "float64"),
        ("978300761.0", "float32", "float32"),
    ],
)
def test_only_a_large_real_that_float32_would_change_widens(cell, dtype, wanted):
    data = read(f"1,5,0.5\n1,5,{cell}\n", fl.Ratings(names=NAMED.names, dtype=dtype))
    np.testing.assert_array_equal(data["time"], np.array([0.5, float(cell)], wanted), strict=True)


@pytest.mark.parametrize("large", ["20000001", "20000001.5"])
@pytest.mark.parametrize("place", [0, 150, 299])
@pytest.mark.parametrize("slots", [False, True])
def test_one_large_value_anywhere_widens_all_rows(tmp_path, monkeypatch, large, place, slots):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 1000)
    cells = ["3"] * 200 + ["0.1"] * 50 + ["4"] * 50
    cells[place] = large
    (path := tmp_path / "log").write_text(
        "".join(f"{'time:' if slots else '1,2,'}{c}\n" for c in cells)
    )
    format = "slots" if slots else NAMED
    for data in fl.read(path, format), fl.convert(path, tmp_path / "store", format):
        assert (data["time"].values if slots else data["time"]).tolist() == list(map(float, cells))


def test_ratings_are_appended_with_the_types_of_the_store(tmp_path):
    fl.convert(io.BytesIO(b"1,5,978300761.5\n"), tmp_path, NAMED)
    grown = fl.convert(io.BytesIO(b"1,5,0.123456789\n"), tmp_path, NAMED, append=True)
    assert grown["time"].tolist() == [978300761.5, 0.123456789]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_block_with_many_slots_is_scanned_in_parts(tmp_path, end):
    lines = [f"s{row % 1500}:{row}" for row in range(6000)]
    lines[4321] = "s0:x"
    (tmp_path / "slots").write_text(end.join(lines), newline="")
    scan = fl.ingest.scanning.Scan.of(tmp_path / "slots", "slots", on_error="skip")
    pieces = list(scan.pieces())
    assert len(pieces) > 1
    assert [bad.line for piece in pieces for bad in piece.skipped] == [4322]
    assert [row for p in pieces for row in p.chunk["s7"].values.tolist()] == [7, 1507, 3007, 4507]
    rest = scan.pieces(pieces[0].bookmark)
    assert [piece.bookmark for piece in rest][-1] == pieces[-1].bookmark
