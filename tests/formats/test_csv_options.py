import io
import json
import math
import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.formats.base import ScanOptions
from feedline.sources import blocks
from feedline.sources.files import resolve

NAN = math.nan


@pytest.fixture(params=[1, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)
    monkeypatch.setattr("feedline.formats.csv.files._SAMPLE_BYTES", request.param)


def read(text, on_error="raise", **options):
    return fl.read(io.BytesIO(text.encode()), fl.Csv(**options), on_error=on_error, threads=2)


def shown(data):
    return repr(dict(data.schema)), repr(as_dict(data))


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "::", " ", "   "])
@pytest.mark.parametrize("above", ["", "user~item\n", "USER~Item\n", "Clicks\n\n", "# a note\n"])
def test_names_are_the_columns_with_or_without_their_header(separator, above):
    text = f"{above}1~a\n2~b\n".replace("~", separator)
    assert as_dict(read(text, names=["user", "item"])) == {"user": [1, 2], "item": ["a", "b"]}


def test_a_header_that_spells_the_names_gives_their_order():
    assert as_dict(read("item,user\n5,1\n", names=["user", "item"])) == {"user": [1], "item": [5]}


def test_header_says_what_the_first_record_is():
    text = "u,i\n1,2\n"
    with pytest.raises(fl.FormatError, match=r":1: .*header=True.*header=False"):
        read(text, names=["a", "b"])
    assert as_dict(read(text, names=["a", "b"], header=True)) == {"a": [1], "b": [2]}
    assert as_dict(read("7,8\n1,2\n", header=True)) == {"7": [1], "8": [2]}
    assert as_dict(read("u,i\nv,j\n", header=False)) == {
        "column_1": ["u", "v"],
        "column_2": ["i", "j"],
    }
    with pytest.raises(fl.FormatError, match="3 names, but the records have 2"):
        read("1,2\n", names=["a", "b", "c"])


@pytest.mark.parametrize(
    ("text", "kind", "rest"),
    [
        ("1,2,3\n4,5,6\n", "int64[2]", [[2, 3], [5, 6]]),
        ("1,2,3,\n4,5,6.5\n", "float32[2]", [[2.0, 3.0], [5.0, 6.5]]),
        ("1,2.5,3\n4,5,\n", "float32[2]", [[2.5, 3.0], [5.0, NAN]]),
        ("1,2,3\n4,5,\n", "int64[*]", [[2, 3], [5]]),
        ("1 2  3 \n4 5 6\n7\n", "int64[*]", [[2, 3], [5, 6], []]),
        ("1,2,3\n4,5,6\n7,8,9,1.5\n", "float32[*]", [[2.0, 3.0], [5.0, 6.0], [8.0, 9.0, 1.5]]),
        ('1,a,b\n2,"c,""",d\n', "text[*]", [["a", "b"], ['c,"', "d"]]),
        ("id,x1,x2\n1,2,3\n", "int64[2]", [[2, 3]]),
        ("1\n2\n", "int64[*]", [[], []]),
    ],
)
def test_a_starred_name_takes_the_remaining_cells(tmp_path, any_block_size, text, kind, rest):
    data = read(text, names=["id", "*x"])
    assert (repr(data.schema["x"]), repr(as_dict(data)["x"])) == (kind, repr(rest))
    stored = fl.convert(io.BytesIO(text.encode()), tmp_path, fl.Csv(names=["id", "*x"]))
    assert shown(stored) == shown(data)


def test_a_bad_entry_of_the_rest_costs_its_row_alone():
    data = read("1,2,3\n4,x,6\n7,8,9\n", "skip", names=["id", "*x"], types={"x": "int8"})
    assert shown(data) == ("{'id': int64, 'x': int8[2]}", "{'id': [1, 7], 'x': [[2, 3], [8, 9]]}")


@pytest.mark.parametrize("separator", "\t|")
def test_a_table_that_is_regular_with_quotes_and_without_is_refused(any_block_size, separator):
    text = 'id~title~n\n1~"Open~5\n2~Plain~6\n3~Vinyl 12"~7\n'.replace("~", separator)
    with pytest.raises(fl.FormatError, match=r":2: .*quoted=False.*quoted=True"):
        read(text, "skip")
    assert as_dict(read(text, quoted=False))["title"] == ['"Open', "Plain", 'Vinyl 12"']
    assert as_dict(read(text, quoted=True))["n"] == [7]
    assert as_dict(read(text.replace(separator, ",")))["n"] == [7]


def test_further_spellings_of_a_gap(any_block_size):
    text = "a,b,c,d\n" + "1,?,?,ff\n—,2.5,x,?\n-999,-999,y,\n" * 3
    data = read(text, missing=["?", "—", "-999"], hex=["d"])
    expected = {
        "a": [1.0, NAN, NAN],
        "b": [NAN, 2.5, NAN],
        "c": ["?", "x", "y"],
        "d": [255, -1, -1],
    }
    assert repr(as_dict(data)) == repr({name: cells * 3 for name, cells in expected.items()})


@pytest.mark.parametrize(
    ("mark", "cells", "values"),
    [
        (".", ["1.200", "23.000", "7", "-1.234.567"], [1200, 23000, 7, -1234567]),
        (".", ["1.200,5", "0,25"], [1200.5, 0.25]),
        (".", ["0.125", "12.5"], [0.125, 12.5]),
        (",", ["1,200.5", "12,34,567"], [1200.5, 1234567.0]),
        ("'", ["1'200", "3"], [1200, 3]),
        ("\u202f", ["1\u202f200,5", "3"], [1200.5, 3.0]),
    ],
)
def test_marks_of_thousands(any_block_size, mark, cells, values):
    text = "n;x\n" + "".join(f"1;{cell}\n" for cell in cells)
    assert repr(as_dict(read(text, thousands=mark))["x"]) == repr(values)


def test_a_group_of_digits_beside_the_other_decimal_mark_is_refused(tmp_path, any_block_size):
    text = "item;price;views\n1;3,5;1.200\n2;4,25;23.000\n"
    for columns in (None, ["views"]):
        with pytest.raises(fl.FormatError, match=r':2: .*thousands="\."'):
            fl.read(io.BytesIO(text.encode()), columns=columns)
    with pytest.raises(fl.FormatError, match=r':2: .*thousands=","'):
        read("price;views\n3.5;1,200\n")
    with pytest.raises(fl.FormatError, match=r":2: .*decimals elsewhere"):
        read("n;x\n1;1.200\n2;0.125\n", thousands=".")
    assert as_dict(read("a;b\n3,5;0.125\n4,5;1.125\n"))["b"] == [0.125, 1.125]


@pytest.mark.parametrize("zoned", [False, True])
def test_iso_times_are_pythons(any_block_size, zoned):
    rng = random.Random(0)
    cells = (
        ["2014-04-07T10:51:09.277Z"] if zoned else ["2024-02-29", "20240229T1015", "2024-01-01 10"]
    )
    for _ in range(40):
        zone = timezone(timedelta(minutes=15 * rng.randint(-48, 48))) if zoned else None
        time = datetime(1, 1, 2, tzinfo=zone) + timedelta(microseconds=rng.randrange(3 * 10**17))
        cells.append(time.isoformat(rng.choice("T "), rng.choice(["minutes", "seconds", "auto"])))
    times = [datetime.fromisoformat(cell) for cell in cells]
    expected = [t.astimezone(UTC).replace(tzinfo=None) if t.tzinfo else t for t in times]
    data = read("n,at\n" + "".join(f"1,{c}\n" for c in [*cells, "", "NA"]), times={"at": "iso"})
    assert data["at"].dtype == "datetime64[us]"
    assert data["at"].tolist() == [*expected, None, None]


def zones(text, **options):
    pieces = fl.Csv(**options)._scan(resolve(io.BytesIO(text.encode())), ScanOptions())
    return {name: meaning.zone for piece in pieces for name, meaning in piece.meanings.items()}


def test_times_know_whether_they_have_a_zone(any_block_size):
    text = "a,b,c,d\n,,,\n,2024-01-01,5,\n2024-01-01T10:00+01:00,2024-01-02,6,\n"
    found = zones(text, times={"a": "iso", "b": "iso", "c": "s", "d": "iso"})
    assert found == {"a": "UTC", "b": "", "c": "UTC"}


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("offsets", [("", "+01:00"), ("Z", "")])
def test_times_with_and_without_an_offset_do_not_mix(any_block_size, offsets, on_error):
    text = "u,t\n1,2024-01-01 12:00:00{}\n1,\n1,2024-01-01 12:30:00{}\n".format(*offsets)
    with pytest.raises(fl.FormatError, match=r':4: column "t" has times with an offset'):
        read(text, on_error, times={"t": "iso"})


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_counts_since_1970_are_numpys(unit):
    counts = [0, -5, 881250949 * 1000 ** ["s", "ms", "us", "ns"].index(unit) + 1]
    data = read("n,t\n" + "".join(f"1,{c}\n" for c in [*counts, ""]), times={"t": unit})
    np.testing.assert_array_equal(data["t"], np.array([*counts, "NaT"], f"datetime64[{unit}]"))


@pytest.mark.parametrize(
    ("pattern", "start"),
    [("iso", "1970-01-01 00:00:0"), ("%Y/%m/%d %S.%f", "1970/01/01 "), ("s", "")],
)
def test_times_get_nanoseconds_where_they_have_them(any_block_size, tmp_path, pattern, start):
    def source(*seconds):
        return io.BytesIO(("t\n" + "".join(f"{start}{cell}\n" for cell in seconds)).encode())

    format, cells = fl.Csv(times={"t": pattern}), ["1.5", "2.000000000", "2.0000001"]
    expected = np.array([1_500_000_000, 2_000_000_000, 2_000_000_100], "datetime64[ns]")
    for data in fl.read(source(*cells), format), fl.convert(source(*cells), tmp_path / "a", format):
        np.testing.assert_array_equal(data["t"], expected, strict=True)
    grown = fl.convert(source("3.0"), tmp_path / "a", append=True)
    assert grown["t"][-1] == np.datetime64(3, "s")
    assert fl.convert(source(*cells[:2]), tmp_path / "b", format)["t"].dtype == "datetime64[us]"
    with pytest.raises(fl.FormatError, match=r":2: .*would round"):
        fl.convert(source(cells[2]), tmp_path / "b", append=True)


def test_a_far_time_does_not_wrap_around_among_nanoseconds():
    with pytest.raises(fl.FormatError, match=r":2: .*outside the years"):
        read("t\n9999-12-31\n2024-01-01T00:00:00.0000001\n", times={"t": "iso"})


def test_seconds_keep_their_fraction():
    found = read("t\n881250949.25\n-0.5\n", times={"t": "s"})["t"]
    np.testing.assert_array_equal(found, np.array([881250949250, -500], "datetime64[ms]"))


@pytest.mark.parametrize(
    "pattern",
    ["%y%m%d%H", "%d-%b-%Y", "%B %d %Y %I:%M %p", "%d.%m.%Y %H:%M:%S.%f", "%Y/%m/%d %H%M%z %%"],
)
def test_patterns_are_strptimes(pattern):
    rng, start = random.Random(0), datetime(1969, 1, 1, tzinfo=timezone(timedelta(hours=-3.5)))
    times = [start + timedelta(microseconds=rng.randrange(3 * 10**15)) for _ in range(100)]
    cells = [time.strftime(pattern) for time in times]
    parsed = [datetime.strptime(cell, pattern) for cell in cells]
    expected = [t.astimezone(UTC).replace(tzinfo=None) if t.tzinfo else t for t in parsed]
    assert read("at\n" + "\n".join(cells), times={"at": pattern})["at"].tolist() == expected


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        *(
            ("iso", cell)
            for cell in ["2023-02-29", "2024-01-01T24:00", "2024-01-01x", "1700000000"]
        ),
        *(("s", cell) for cell in ["1700000000000", "2024-01-01", "1e3"]),
        ("%y%m%d%H", "1410210"),
        ("%d/%m/%Y", "1/13/2024"),
    ],
)
def test_a_time_that_does_not_exist_is_a_bad_line(pattern, cell):
    with pytest.raises(fl.FormatError, match=r":3: .*not a time"):
        read(f"n,at\n1,\n2,{cell}\n", times={"at": pattern})


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["0.1", "1700000030.25"], "float64"),
        (["16777217", "0.1"], "float64"),
        (["0.1", "-16777217.0"], "float64"),
        (["0.1", "1e39"], "float64"),
        (["0.1", "16777218", "1e10", "inf", "16777.25", "99999.99"], "float32"),
    ],
)
def test_large_reals_and_the_small_ones_before_them_are_exact(any_block_size, cells, dtype):
    data = read("x\n" + "\n".join(cells))
    np.testing.assert_array_equal(data["x"], np.array(cells, float).astype(dtype), strict=True)
    assert read("x\n0.1\n16777217", dtype="float32")["x"].dtype == "float32"


def test_what_is_left_out_is_not_parsed():
    text = b"a,b,c\n1,\xff,99999999999999999999999\n2,\xfe,1\n"
    assert as_dict(fl.read(io.BytesIO(text), columns=["a"])) == {"a": [1, 2]}


def appended(first, more, store, format=None, **options):
    fl.convert(io.BytesIO(first.encode()), store, format)
    return fl.convert(io.BytesIO(more.encode()), store, format, append=True, **options)


def test_appended_rows_are_read_with_the_types_of_the_store(tmp_path):
    data = appended("click,site,price\n1,abc,1.5\n", "price,click,site\n2,1.0,077\n", tmp_path)
    assert shown(data) == (
        "{'click': int64, 'site': text, 'price': float32}",
        "{'click': [1, 1], 'site': ['abc', '077'], 'price': [1.5, 2.0]}",
    )


@pytest.mark.parametrize(
    ("first", "good", "bad", "message"),
    [
        ("1", "2", "2.5", "not an integer"),
        ("1", "2", "", "not an integer"),
        ("0.5", "2", "16777217", "would round"),
        ("", "2", str(2**53 + 1), "would round"),
        ("0.5", "2", "x", "not a number"),
    ],
)
def test_an_appended_cell_that_does_not_fit_is_an_error(tmp_path, first, good, bad, message):
    with pytest.raises(fl.FormatError, match=f":3: .*{message}.*the store has"):
        appended(f"n,x\n1,{first}\n", f"n,x\n1,{good}\n1,{bad}\n", tmp_path)
    assert len(fl.read(tmp_path)) == 1


def test_an_appended_rest_keeps_the_shape_of_the_store(tmp_path):
    format = fl.Csv(names=["id", "*x"])
    data = appended("1,2\n3,4,5\n", "6,7\n", tmp_path / "a", format)
    assert as_dict(data)["x"] == [[2], [4, 5], [7]]
    with pytest.raises(fl.FormatError, match=r":2: .*2 entries"):
        appended("1,2,3\n", "4,5,6\n7,8\n", tmp_path / "b", format)


def test_every_option_reaches_a_store_a_bookmark_and_the_cache(tmp_path, any_block_size):
    (path := tmp_path / "a").write_text('"x|1.200|24010210|1|2\ny|?|24010311|3|4\n')
    format = fl.Csv(
        names=["s", "n", "at", "*x"],
        header=False,
        quoted=False,
        missing=["?"],
        thousands=".",
        times={"at": "%y%m%d%H"},
    )
    data = fl.read(path, format)
    assert (
        repr(dict(data.schema)) == "{'s': text, 'n': float64, 'at': datetime64[us], 'x': int64[2]}"
    )
    assert_same(fl.convert(path, tmp_path / "store", format), data)
    assert_same(fl.read(path, format, cache=tmp_path / "cache"), data)
    first, *later = format._scan(resolve(path), ScanOptions())
    resumed = format._scan(resolve(path), ScanOptions(), json.loads(json.dumps(first.bookmark)))
    assert repr([p.chunk["x"] for p in resumed]) == repr([p.chunk["x"] for p in later])


def test_a_few_hex_tokens_of_which_one_is_digits_are_text():
    assert read("n,x\n1,a73ee510\n2,12345678\n3,a73ee510\n").schema["x"].text


@pytest.mark.parametrize(
    "options",
    [
        {"names": "a,b"},
        {"names": []},
        {"names": ["*a", "b"]},
        {"names": ["a", "*a"]},
        {"header": 0.5},
        {"quoted": "no"},
        {"missing": [-1]},
        {"thousands": "1"},
        {"times": {"a": "%Q"}},
        {"times": {"a": "date"}},
        {"times": {"a": "iso"}, "types": {"a": "text"}},
        {"lists": {"a": "|"}, "names": ["*a"]},
    ],
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fl.Csv(**options)


def test_truth_values_in_any_letter_case(any_block_size, tmp_path):
    text = "n,clicked\n1,True\n2,FALSE\n3, true\n4,0\n5,1\n"
    clicked = read(text, types={"clicked": bool})["clicked"]
    assert clicked.dtype == bool and clicked.tolist() == [True, False, True, False, True]
    for cell in ("2", "", "truer"):
        with pytest.raises(fl.FormatError, match=r"7.*is not true, false, 1 or 0"):
            read(f"{text}6,{cell}\n", types={"clicked": "bool"})
    (tmp_path / "log.csv").write_text(text)
    fl.Dataset.from_arrays({"n": [0], "clicked": [False]}).save(tmp_path / "store")
    assert fl.convert(tmp_path / "log.csv", tmp_path / "store", append=True)["clicked"].sum() == 3
