import io

import pytest
from plain import as_dict

import feedline as fl

CLEAN = {"id": [1, 2], "name": ["a; b", "c"], "price": [1.5, 2.0]}
ROWS = "1,a; b,1.5\n2,c,2\n"


def read(text, format="csv"):
    return as_dict(fl.read(io.BytesIO(text.encode()), format))


@pytest.mark.parametrize(
    "text",
    [
        f"id,name,price\n{ROWS}",
        f"\ufeffid,name,price\n{ROWS}".replace("\n", "\r\n"),
        f"id,name,price\n{ROWS}".replace("\n", "\r"),
        f"Shop report\n\nid,name,price\n{ROWS}",
        f"Shop report,,\n,,\nid,name,price\n{ROWS},,\n,,\n",
        f"Sales, 2024\nid,name,price\n{ROWS}",
        f"# Exported: May 1, 2024, 9:30\n# Source: shop\nid,name,price\n{ROWS}",
        pytest.param("# a note; and; more\n" * 300 + f"id,name,price\n{ROWS}", id="preamble"),
        f"Details,,Values\nid,name,price\n{ROWS}",
        f"sep=,\nid,name,price\n{ROWS}",
        f"id,name,price\n{ROWS}".replace("\n", ",\n"),
        "id,name,price\n" + ROWS.replace("\n", ",\n"),
        ",id,name,price\n,1,a; b,1.5\n,2,c,2\n",
        ' id , "name", price \n1 , "a; b" , 1.5\n  \n 2, c ,2',
        'id;name;price\n1;"a; b";1,5\n2;c;2\n',
        "id\tname\tprice\n1\ta; b\t1.5\n2\tc\t2\n",
    ],
)
@pytest.mark.parametrize("format", ["csv", None])
def test_an_ordinary_variant_reads_as_the_clean_file(text, format):
    assert read(text, format) == CLEAN


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,b\nx,y\nz,\n", {"a": ["x", "z"], "b": ["y", ""]}),
        ("Names\na,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("a,b\nx,y\n1,2\n", {"a": ["x", "1"], "b": ["y", "2"]}),
        ("a,,c\nx,y,z\n", {"a": ["x"], "column_2": ["y"], "c": ["z"]}),
        (",a\n0,x\n", {"column_1": [0], "a": ["x"]}),
        (",0,1\n0,5,6\n", {"column_1": [0], "0": [5], "1": [6]}),
        ("land,2019,2020\nDE,5,6\n", {"land": ["DE"], "2019": [5], "2020": [6]}),
        ("id,10\n1,5\n", {"id": [1], "10": [5]}),
        ("name\nx\n\ny\n", {"name": ["x", "y"]}),
        ('name\n"x, y"\nz\n', {"name": ["x, y", "z"]}),
        ("a,b\n1,x;y\n2,z;w\n", {"a": [1, 2], "b": ["x;y", "z;w"]}),
        ("#,name\n1,x\n", {"#": [1], "name": ["x"]}),
    ],
)
def test_headers(text, columns):
    assert read(text) == columns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6\n", ":1: expected a header.*names="),
        ("\n1,Toy Story,Comedy\n2,Heat,Crime\n", ":2: expected a header"),
        ("0,1,2\n4,5,6\n", ":1: expected a header"),
        ("116,341,n/a\n4,5,6\n", ":1: expected a header"),
        ("Heat,1995\nUp,2009\n", ":1: expected a header"),
        ("a,b,a\n1,2,3\n", ':1: 2 columns are named "a"'),
        ("a,b\n1,2,3\n4,5,6\n", ":1: the header has a name for 2 of the 3 cells"),
        ("a,b\nu,v,w\nx,y,z\n", ":1: the header has a name for 2 of the 3 cells"),
        ("a,b,c\n1,2\n4,5,6\n", ":2: expected 3 cells, found 2"),
        ("a,b,c\n1\n", ":2: expected 3 cells, found 1"),
        ("a,b,c\nx,y\n", ":2: expected 3 cells, found 2"),
        ("a,b,\n1,2,3\n", ":2: expected 2 cells"),
    ],
)
def test_no_record_is_taken_for_a_header(text, message):
    with pytest.raises(fl.FormatError, match=message):
        read(text)


def test_a_separator_of_several_characters():
    text = "id::title\n1::Heat, The: 2\n"
    assert read(text, fl.Csv(delimiter="::")) == {"id": [1], "title": ["Heat, The: 2"]}


@pytest.mark.parametrize(
    "titles",
    ["Report,Sales\nDate,2024-05-01\n\n", "Report,Sales,\nShops,12,\n,,\n", "2024,,\n,,\n"],
)
@pytest.mark.parametrize("format", ["csv", fl.Csv(names=list(CLEAN))])
def test_titles_with_values_stand_apart_from_the_header(titles, format):
    assert read(f"{titles}id,name,price\n{ROWS}", format) == CLEAN


def test_a_title_and_a_table_that_start_in_the_second_column():
    text = ",Sales in May,,\n,,,\n,shop,city,kind\n,north,rome,a\n,south,oslo,b\n"
    assert read(text) == {"shop": ["north", "south"], "city": ["rome", "oslo"], "kind": ["a", "b"]}


def test_a_title_as_wide_as_the_table_is_in_doubt():
    text = "Report:,Sales\n,\nshop,total\nnorth,1\nsouth,2\n"
    with pytest.raises(fl.FormatError, match=r":1: .*a title or a header.*header=True"):
        read(text)
    assert read(text, fl.Csv(header=True))["Sales"] == ["total", "1", "2"]


def test_a_first_record_with_gaps_is_not_dropped_as_a_title():
    text, names = "guest,,\n17,3.5,1\n18,4.5,2\n", ["a", "b", "c"]
    with pytest.raises(fl.FormatError, match=r":1: .*a title or a record.*header=False"):
        read(text, fl.Csv(names=names))
    assert read(text, fl.Csv(names=names, header=False))["a"] == ["guest", "17", "18"]


def test_a_word_among_numbers_after_an_empty_line_is_no_header():
    text = "name,age\nann,\n\nbob,unknown\ncy,45\ndi,28\n"
    assert read(text)["name"] == ["ann", "bob", "cy", "di"]
