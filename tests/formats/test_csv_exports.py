"""Files as R, pandas, spreadsheets and scripts write them."""

import re

import pytest

import feedline as fl


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / "table"
        path.write_text(text)
        return path

    return write


def by_each_advice(path):
    with pytest.raises(fl.FormatError) as refusal:
        fl.read(path)
    calls = re.findall(r"fl\.Csv\([^()]*\)", refusal.value.reason)
    return [fl.read(path, eval(call)).to_arrow().to_pydict() for call in calls]


@pytest.mark.parametrize(
    "text",
    [
        "Ann,Rome,NA\nBob,Oslo,40\nCy,Bern,3\n",
        "Ann,Rome,?\nBob,Oslo,40\nCy,Bern,3\n",
        "ann@example.org,yes\nbob@example.com,no\ncy@example.net,maybe\n",
        "up,https://example.org/a\nfly,https://example.com/\nheat,http://example.net\n",
        "12:30:00,a\n13:45:10,b\n",
        "img/a.jpg,cat\nimg/b.jpg,dog\nc.jpg,cow\n",
    ],
)
def test_a_first_record_with_a_gap_or_an_address_is_no_header(write, text):
    assert by_each_advice(write(text))[0]["a"] == [row.split(",")[0] for row in text.split()]


@pytest.mark.parametrize("text", ["user.name,file.path\na.b,c.png\nd,e.png\n", "NA,EU\n1,2\n3,4\n"])
def test_names_with_points_or_like_gaps_stay_a_header(write, text):
    assert list(fl.read(write(text)).schema) == text.split()[0].split(",")


@pytest.mark.parametrize("between", [" ", "\t", ",", ";"])
def test_write_table_of_r(write, between):
    plain = '"user"_"x"\n"a b"_1.5\n"c"_2\n'.replace("_", between)
    rows = {"user": ["a b", "c"], "x": [1.5, 2]}
    assert fl.read(write(plain)).to_arrow().to_pydict() == rows
    named = '"user"_"x"\n"1"_"a b"_1.5\n"2"_"c"_2\n'.replace("_", between)
    assert by_each_advice(write(named)) == [{"row": [1, 2], **rows}]


def test_a_padded_title_above_two_columns_of_text(write):
    assert by_each_advice(write("Staff,\nname,city\nAnn,Rome\n")) == [
        {"name": ["Ann"], "city": ["Rome"]},
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("{'a': 'x', 'b': 'y'}\n{'a': 'z', 'b': 'w'}\n", "Python dicts"),
        ('["a", 2]\n["b", 5]\n', "JSON lists"),
        ("[1,2,3]\n[4,5,6]\n", "JSON lists"),
        ('{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}', "lines=True"),
        ('{"columns":["a"],"index":[0,1],"data":[[1],[2]]}\n', "lines=True"),
        ('{"a":{"x":1,"y":2},"b":{"x":"s","y":null}}', "lines=True"),
        ('{"schema":{"fields":[{"name":"a"}]},"data":[{"a":1},{"a":2}]}', "lines=True"),
    ],
)
def test_what_only_resembles_json_lines_is_refused_by_name(write, text, kind):
    with pytest.raises(fl.FormatError, match=kind):
        fl.read(write(text))


@pytest.mark.parametrize(
    "text", ['{"a":{"x":1,"y":2},"b":{"x":3,"y":4}}\n', '{"a":{"x":1,"y":2},"b":{"x":3,"z":4}}']
)
def test_one_nested_record_is_no_frame(write, text):
    assert fl.read(write(text))["b.x"].tolist() == [3]


def test_names_in_brackets_are_no_json(write):
    assert len(fl.read(write("[a],[b]\n"))) == 0


def test_brackets_never_become_part_of_a_list(write):
    with pytest.raises(fl.FormatError, match=r":3: .* in brackets"):
        fl.read(write('u,h\n0,\n1,"[1, 2]"\n2,[]\n'), fl.Csv(lists={"h": ","}))
    tokens = fl.read(write("u,h\n1,[CLS] hi [SEP]\n"), fl.Csv(lists={"h": " "}))
    assert tokens["h"].row(0).to_pylist() == ["[CLS]", "hi", "[SEP]"]


def test_appended_columns_match_the_store_in_any_letter_case(write, tmp_path):
    fl.convert(write("site,price\nabc,1.5\n"), tmp_path / "store")
    both = fl.convert(write("Price,SITE\n2,007\n"), tmp_path / "store", append=True)
    assert both.to_arrow().to_pydict() == {"site": ["abc", "007"], "price": [1.5, 2]}


@pytest.mark.parametrize(
    "cells",
    [
        [f"192.168.10.{last}" for last in range(100, 120)],
        ["121.131.192.242", "", "10.0.0.1", "-", "172.16.254.100", "unknown", "203.110.113.195"],
        ["192.168.100.200", "2001:db8::1", "192.168.101.201"],
        ["14.10.295", "14.11.301", "15.12.118"],
    ],
)
def test_ip_addresses_and_versions_are_text(write, cells):
    data = fl.read(write("ip,n\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert data.to_arrow()["ip"].to_pylist() == cells


@pytest.mark.parametrize("other", ["881.250.949", "17"])
def test_a_number_that_could_be_an_address_is_known_by_its_column(write, other):
    tables = by_each_advice(write(f"views,n\n1.200.100.250,1\n{other},2\n"))
    assert tables[0]["views"] == [1_200_100_250, int(other.replace(".", ""))]


@pytest.mark.parametrize("text", ['he said "hi"', '5"', '{"a":1,"b":2}'])
def test_quotes_that_spark_escapes_are_not_offered_as_ordinary_characters(write, text):
    def table(escape):
        return write('a,b\n1,"{}"\n2,x\n'.format(text.replace('"', escape + '"')))

    with pytest.raises(fl.FormatError, match=r':2: .*Spark.*option\("escape"') as refusal:
        fl.read(table("\\"))
    assert "quoted=False" not in str(refusal.value)
    assert fl.read(table('"')).to_arrow()["b"].to_pylist() == [text, "x"]


def test_a_featindex_is_refused_with_calls_that_read_it(write):
    path = write("truncate\t0\n1:other\t1\n2:other\t2\n1:3\t3\n")
    with pytest.raises(fl.FormatError, match=r"fl\.Fields\.from_featindex"):
        fl.read(path)
    table = {"feature": ["truncate", "1:other", "2:other", "1:3"], "id": [0, 1, 2, 3]}
    assert by_each_advice(path) == [table]
