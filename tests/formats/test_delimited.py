"""Criteo, ratings and orders: first lines and options. The shared suite covers their records."""

import io
import math

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl

NAMES = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]
CLICK = ["1", "-2", "", *map(str, range(11)), "ffffffff", *(f"{n:08x}" for n in range(24)), ""]
TABLES = {
    "criteo": [NAMES, CLICK, ["0", *CLICK[1:]], CLICK],
    "ratings": [
        ["user", "item", "rating"],
        *(row.split() for row in ["1 2 3.5", "4 5 1", "6 7 2"]),
    ],
    "orders": [
        row.split()
        for row in [
            "order l1 w1 h1 l2 w2 h2 baseline",
            "1 2 3 4.5 5 6 7 99.5",
            "2 2 3 4 0 0 0 52",
            "3 1 1 1 1 1 1 10",
        ]
    ],
}
MOVIELENS = ["user", "item", "rating", "timestamp"]


def text_of(rows, separator=",", form="{}", end="\n"):
    return "".join(separator.join(map(form.format, row)) + end for row in rows)


def read(text, format, **options):
    return fl.read(io.BytesIO(text.encode()), format, **options)


VARIANTS = {
    "header": text_of,
    "tabs": lambda rows: text_of(rows, "\t"),
    "decimal-commas": lambda rows: text_of(rows, ";").replace(".", ","),
    "quotes": lambda rows: text_of(rows, form='"{}"'),
    "spaces": lambda rows: text_of(rows, "\t", " {} "),
    "tab-after-each-line": lambda rows: text_of(rows, end="\t\n"),
    "upper-case": lambda rows: text_of(rows).upper(),
    "title": lambda rows: "Export, 2024\n# Source: shop\n\n" + text_of(rows, ";"),
    "padded-title": lambda rows: text_of([["Top 100", *[""] * (len(rows[0]) - 1)], *rows]),
    "title-alone": lambda rows: "2024 report\n" + text_of(rows[1:]),
    "units": lambda rows: text_of([rows[0], ["-"] * len(rows[0]), *rows[1:]]),
    "excel-hint": lambda rows: "sep=;\n" + text_of(rows, ";"),
    "empty-rows": lambda rows: ",,,\n" + text_of(rows, end="\n" + "," * (len(rows[0]) - 1) + "\n"),
    "trailing-separator": lambda rows: text_of(rows, end=",\n"),
    "trailing-separator-alone": lambda rows: text_of(rows[1:], end=",\n"),
    "many-blank-lines": lambda rows: "\n" * 3000 + text_of(rows),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("format", TABLES)
def test_an_ordinary_variant_reads_as_the_clean_file(format, variant):
    clean = read(text_of(TABLES[format][1:]), format)
    assert len(clean) == 3
    assert_same(read(VARIANTS[variant](TABLES[format]), format), clean)


DAMAGES = {
    "first-cell": lambda cells: ["x" + cells[0], *cells[1:]],
    "first-cell-empty": lambda cells: ["", *cells[1:]],
    "two-cells": lambda cells: ["x", "y", *cells[2:]],
    "cell-lost": lambda cells: cells[:1] + cells[2:],
    "cell-added": lambda cells: cells[:1] + cells,
    "cut-short": lambda cells: cells[:1],
    "separators-lost": lambda cells: [" ".join(cells)],
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("header", [0, 1])
@pytest.mark.parametrize("format", TABLES)
def test_a_damaged_first_record_is_an_error_and_no_title(format, header, damage):
    names, first, *rest = TABLES[format]
    text = text_of([names] * header + [DAMAGES[damage](first), *rest])
    with pytest.raises(fl.FormatError) as raised:
        read(text, format)
    assert raised.value.line == 1 + header
    with pytest.warns(UserWarning, match="skipped 1 bad line"):
        assert_same(read(text, format, on_error="skip"), read(text_of(rest), format))


@pytest.mark.parametrize("format", TABLES)
def test_a_header_alone_is_empty_but_other_text_is_an_error(format):
    data = read(text_of(TABLES[format][:1]), format)
    assert (len(data), data.schema) == (0, read(text_of(TABLES[format]), format).schema)
    for text in (
        "just some words\n",
        "A3X,B00K,5.0\n",
        "a,b,c\nd,e,f\n",
        "user,item,rating\nA3X,B00K,5.0\n",
    ):
        with pytest.raises(fl.FormatError, match='format="csv"'):
            read(text, format)


def test_criteo_signs_and_gaps():
    data = read(text_of([CLICK], "\t"), None)
    assert data["dense"][0, 0] == -2
    assert math.isnan(data["dense"][0, 1])
    assert data["sparse"][0, [0, -1]].tolist() == [4294967295, -1]


def test_criteo_columns_are_found_by_name():
    rows = TABLES["criteo"]
    clean = read(text_of(rows), "criteo")
    other_names = ["click", *(f"dense_{n}" for n in range(13)), *(f"cat_{n}" for n in range(26))]
    for changed in (
        [row[::-1] for row in rows],
        [[*row[1:], row[0]] for row in rows],
        [[cell, *row] for cell, row in zip(["Id", 7, 8, 9], rows, strict=True)],
        [[cell, *row] for cell, row in zip(["", 0, 1, 2], rows, strict=True)],
        [[*row, cell] for cell, row in zip(["note", "a", "", "b"], rows, strict=True)],
        [other_names, *rows[1:]],
    ):
        assert_same(read(text_of(changed), "criteo"), clean)
    assert_same(read(text_of(rows), fl.Criteo(labelled=False)), clean.select("dense", "sparse"))
    with pytest.raises(fl.FormatError, match=':1: the header lacks the column "I1"'):
        read(text_of([row[:1] + row[2:] for row in rows]), "criteo")
    with pytest.raises(fl.FormatError, match=':1: the header lacks the column "label"'):
        read(text_of([row[1:] for row in rows]), fl.Criteo(labelled=True))
    with pytest.raises(fl.FormatError, match=':2: expected an Id, found "Total"'):
        read(text_of([["Id", *NAMES], ["Total", *CLICK]]), "criteo")


def test_criteo_tells_whether_there_is_a_label():
    assert "label" in read(text_of([CLICK[:20], CLICK], "\t"), "criteo").schema
    assert "label" not in read(text_of([CLICK[1:20]], "\t"), "criteo").schema
    assert "label" not in read(text_of([CLICK[1:]], "\t", end="\t\n"), "criteo").schema
    with pytest.raises(fl.FormatError, match="labelled=True"):
        read(text_of([CLICK[:20]], "\t"), "criteo")
    assert read(text_of([CLICK[:20]], "\t"), fl.Criteo(labelled=True))["label"].tolist() == [1]


def test_ratings_keep_ids_exact_and_scale_the_label():
    data = read("16777217\t3\t4.5\n", fl.Ratings(scale=5))
    assert as_dict(data) == {"ids": [[16777217, 3]], "label": [np.float32(0.9)]}
    named = read("16777217\t3\t4\t9\n", fl.Ratings(names=MOVIELENS, scale=5))
    assert as_dict(named) == dict(
        zip(MOVIELENS, [[16777217], [3], [np.float32(0.8)], [9]], strict=True)
    )
    assert read(f"{2**64 - 1},1,2\n", fl.Ratings(id_dtype="uint64"))["ids"][0, 0] == 2**64 - 1


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("196\t242\t3.5\t881250949\n", None),
        ("196::242::3.5::881250949\n", "::"),
        ("196 242 3.5 881250949\n", None),
        ("userId,movieId,rating,timestamp\n196,242,3.5,881250949\n", None),
        ("Timestamp,Rating,Movie ID,User ID\n881250949,3.5,242,196\n", None),
        ("venue,user_id,rating,timestamp\n242,196,3.5,881250949\n", None),
    ],
)
def test_movielens(text, delimiter):
    data = read(text, fl.Ratings(names=MOVIELENS, delimiter=delimiter))
    assert list(as_dict(data).items()) == list(
        zip(MOVIELENS, [[196], [242], [3.5], [881250949]], strict=True)
    )


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("1~2~5\n", "ratings", "delimiter="),
        ("user,item,rating\nu7,i9,good\n1,2,3\n", "ratings", ':2: expected an id, found "u7"'),
        ("userId,movieId,rating,timestamp\n1,2,5,9\n", "ratings", r'names=\["userId", "movieId"'),
        ("rating,item,user\n5,2,1\n", "ratings", 'calls it "user"'),
        ("user,item,rating\n1,2,\n3,4,\n", "ratings", ":2: expected a rating, but that cell"),
        ("1,2,5,9\n", fl.Ratings(names=MOVIELENS[:3]), "3 names, but the records have 4"),
        ("rating,a,b\n5,2,1\n", fl.Ratings(names=MOVIELENS[:3]), "another order"),
        ("1\t2\t4,5\n", "ratings", "decimal comma"),
        ("baseline,h,w,l,order\n9,3,2,1,7\n", "orders", '"baseline" as cell 1'),
        ("order,Width,Length,Height,baseline\n7,3,2,1,9\n", "orders", '"Width" as cell 2'),
        ("order,l1,l2,w1,w2,h1,h2,area\n7,1,1,2,2,3,3,9\n", "orders", '"l2" as cell 3'),
        ("7,1,2,3,9\n", fl.Orders(items=2), "has 1 items, but items=2"),
    ],
)
def test_the_message_says_what_to_pass(text, format, message):
    with pytest.raises(fl.FormatError, match=message):
        read(text, format)


def test_a_column_named_as_ids_never_turns_real():
    format = fl.Ratings(names=["user", "shop_id", "rating"])
    data = read("16777217.0,-1,4.0\n", format)
    assert repr(as_dict(data)) == repr({"user": [16777217], "shop_id": [-1], "rating": [4.0]})
    with pytest.raises(fl.FormatError, match=':2: expected an integer for "shop_id"'):
        read("1,2,3\n1,2.5,3\n", format)


def test_orders_drop_their_padding():
    data = read("1,2,3,4,0,0,0,9\n2,2,3,4,,,,9\n3,2,3,4,9,,,\n4,2,3,4,0.0,0.0,0.0,,,,9\n", "orders")
    assert as_dict(data)["items"] == [[[2, 3, 4]]] * 4


def test_orders_are_written_as_they_are_read(tmp_path):
    items = fl.Ragged.from_lengths(np.array([[30, 20, 0.1]], np.float32), [1, 0])
    data = fl.Dataset.from_arrays({"order": [7, 8], "items": items, "baseline": [0.1, 0.0]})
    fl.write(data, tmp_path / "orders.csv", "orders")
    assert (tmp_path / "orders.csv").read_text() == "7,30,20,0.1,0.1\n8,0,0,0,0\n"
    flat = fl.Ragged(np.zeros((1, 3), np.float32), items.offsets)
    with pytest.raises(ValueError, match=r"row 0 .* not positive"):
        fl.write(data.with_columns({"items": flat}), tmp_path / "flat.csv", "orders")
    with pytest.raises(ValueError, match=r"row 1 .* items=1"):
        fl.write(data, tmp_path / "one.csv", fl.Orders(items=1))


@pytest.mark.parametrize(
    ("format", "options"),
    [
        (fl.Criteo, {"labelled": "no"}),
        (fl.Criteo, {"id_dtype": "uint64"}),
        (fl.Ratings, {"scale": 0}),
        (fl.Ratings, {"scale": 5, "names": ["a", "b"]}),
        (fl.Ratings, {"names": "user"}),
        (fl.Ratings, {"names": ["a", "a"]}),
        (fl.Ratings, {"names": []}),
        (fl.Orders, {"items": 0}),
        (fl.Orders, {"delimiter": "."}),
    ],
)
def test_wrong_options(format, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        format(**options)


@pytest.mark.parametrize("first", ["", '""', "Unnamed: 0"])
def test_row_numbers_are_not_taken_for_ids(tmp_path, first):
    (tmp_path / "a").write_text(f"{first},user,item,rating\n0,7,31,4\n")
    with pytest.raises(fl.FormatError, match=r'names=\["row", "user", "item", "rating"\]'):
        fl.read(tmp_path / "a", "ratings")
    named = fl.Ratings(names=["row", "user", "item", "rating"])
    assert fl.read(tmp_path / "a", named)["user"].tolist() == [7]


@pytest.mark.parametrize("before", [0, 200])
def test_a_point_beside_semicolons_may_mark_thousands_in_orders(before):
    text = b"1;2;3;4;5\n" * before + b"2;30;20;10;1.100\n"
    with pytest.raises(fl.FormatError, match=rf':{before + 1}: the point in "1.100"'):
        fl.read(io.BytesIO(text), "orders")
    assert fl.read(io.BytesIO(text), fl.Orders(delimiter=";"))["baseline"][-1] == 1.1
    assert fl.read(io.BytesIO(b"0;1;1;1;0.5\n" + text), "orders")["baseline"][-1] == 1.1
