import json
from pathlib import Path

import pytest
from plain import as_dict, assert_same

import feedline as fl


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_option_is_a_flag(command):
    Path("a").write_text('"x|1.200|24010210|1|2\ny|?|24010311|3|4\n')
    flags = ["--names", "s,n,at,*x", "--no-header", "--no-quoted", "--missing", "?"]
    flags += ["--thousands", ".", "--times", "at=%y%m%d%H", "--columns", "x,at,n,s"]
    assert command("convert", "a", "store", *flags)[0] == 0
    format = fl.Csv(
        names=["s", "n", "at", "*x"],
        quoted=False,
        missing=["?"],
        thousands=".",
        times={"at": "%y%m%d%H"},
    )
    assert_same(fl.read("store"), fl.read("a", format).select("x", "at", "n", "s"))
    _, out, _ = command("info", "store", "--columns", "n", "--json")
    assert list(json.loads(out)["columns"]) == ["n"]


@pytest.mark.parametrize(
    ("text", "flags", "format"),
    [
        ("userId,movieId\n1,2\n", ["--names", "user,item", "--header"], "csv"),
        ("1::2\n", ["--names", "user,item"], "csv"),
        ("u1,i2\n", ["--names", "user,item"], "csv"),
        ("1 2\n", ["--names", "user,item"], "csv"),
        ("1,2\n", ["--names", "user,*item"], "csv"),
        ("user item\n1 2\n", ["--delimiter", " "], "csv"),
    ],
)
def test_names_or_a_delimiter_need_no_format(command, text, flags, format):
    Path("a").write_text(text)
    found = json.loads(command("info", "a", "--json", *flags)[1])
    assert (found["format"], found["rows"], list(found["columns"])) == (format, 1, ["user", "item"])


def test_info_shows_what_was_decided(command):
    Path("a").write_text("sep=;\nSales \x1b[31m\n\nshop;total\nnorth;1,5\n")
    found = json.loads(command("info", "a", "--json")[1])
    assert (found["separator"], found["header_line"]) == (";", 4)
    assert [title["line"] for title in found["passed_over"]] == [1, 2]
    lines = [" ".join(line.split()) for line in command("info", "a")[1].splitlines()]
    assert {'separator ";"', "header line 4", 'passed over line 2: "Sales \\x1b[31m"'} < set(lines)
    Path("b").write_text("1\t2\n")
    found = json.loads(command("info", "b", "--no-header", "--json")[1])
    assert (found["separator"], found["header_line"], found["passed_over"]) == ("\t", None, [])


def test_prepare_reads_a_table_without_a_header(command):
    Path("a").write_text("1|a|?\n0|b|2.5\n1|a|1\n")
    flags = ["--names", "label,site,price", "--missing", "?"]
    assert command("prepare", "a", "--out", "out", *flags)[0] == 0
    assert as_dict(fl.read("out/train"))["label"] == [1, 0, 1]
    assert fl.read("out/train")["dense"].shape == (3, 1)


def test_flags_of_an_append_add_to_the_options_of_the_store(command):
    Path("a").write_text("1,ff,0.5\n")
    Path("b").write_text("2,10,-9\n")
    assert command("convert", "a", "store", "--names", "n,site,x", "--hex", "site")[0] == 0
    assert command("convert", "b", "store", "--append", "--missing", "-9")[::2] == (0, "")
    assert str(fl.read("store")["x"].tolist()) == "[0.5, nan]"
    assert fl.read("store")["site"].tolist() == [255, 16]
