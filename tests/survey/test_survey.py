import io
import json
import sys
import tracemalloc
from bisect import bisect_right
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.survey.counting import ValueCounter


@pytest.fixture
def info(command, tmp_path, monkeypatch):
    """Gives the JSON of `feedline info`. A dict of columns stands for a store of them."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = list(arguments)
        for place, word in enumerate(words):
            if isinstance(word, dict):
                words[place] = f"store{place}"
                fl.Dataset.from_arrays(word).save(words[place], overwrite=True)
        code, out, errors = command("info", *words, "--json")
        assert (code, errors) == (0, "")
        return json.loads(out)

    return run


def check_field(found, values):
    """`values` are Python's, with None for a gap."""
    counts = Counter(value for value in values if value is not None)
    assert (found["exact"], found["distinct"]) == (True, len(counts))
    assert [(each["value"], each["percent"]) for each in found["most_frequent"]] == [
        (value, pytest.approx(100 * count / counts.total()))
        for value, count in counts.most_common(10)
    ]
    numbers = [value for value in counts.elements() if not isinstance(value, str)]
    if not numbers:
        assert found["histogram"] is None
        return
    starts, last, percent = found["histogram"].values()
    assert (starts[0], last) == (min(numbers), max(numbers)) and len(starts) <= 20
    bins = Counter(bisect_right(starts, value) - 1 for value in numbers)
    assert percent == pytest.approx([100 * bins[n] / len(numbers) for n in range(len(starts))])
    widths = np.diff(np.array(starts, object)).astype(float)
    assert widths == pytest.approx(widths[:1].repeat(len(widths)), rel=1e-3)


def random_columns(rng, rows):
    reals = rng.integers(-40, 40, rows) / 8
    return {
        "whole": rng.zipf(1.5, rows) % 1000 - 3,
        "huge": rng.choice([-(2**63) + 1, 2**63 - 1, 2**60, 2**60 + 1], rows),
        "unsigned": rng.choice(np.array([0, 2**64 - 1, 2**64 - 2], np.uint64), rows),
        "small": rng.integers(-128, 128, rows).astype(np.int8),
        "flag": rng.random(rows) < 0.2,
        "real": np.where(rng.random(rows) < 0.2, np.nan, reals).astype(np.float32),
        "text": ["é" * int(n) for n in rng.integers(0, 6, rows)],
        "fields": rng.integers(0, [2, 50, 5000], (rows, 3)),
        "lists": fl.Ragged.from_lengths(
            rng.integers(0, 9, rows), rng.multinomial(rows, [1 / rows] * rows)
        ),
    }


def plain(column):
    if isinstance(column, fl.Ragged):
        return column.values.tolist()
    values = column if isinstance(column, list) else column.tolist()
    return [None if value == "" or value != value else value for value in values]


def fields_of(column):
    return list(map(plain, column.T)) if getattr(column, "ndim", 1) == 2 else [plain(column)]


@pytest.mark.parametrize("rows", [1, 70, 3000])
def test_figures_are_those_of_brute_force(info, rows):
    columns = random_columns(np.random.default_rng(rows), rows)
    found = info(columns)["columns"]
    for name, column in columns.items():
        for field, values in zip(found[name]["fields"], fields_of(column), strict=True):
            check_field(field, values)
        assert found[name]["missing"] == sum(own.count(None) for own in fields_of(column))
    check_field(found["lists"]["lengths"], columns["lists"].lengths.tolist())
    check_field(found["text"]["lengths"], [len(text.encode()) for text in columns["text"]])


def test_the_comparison_is_that_of_brute_force(info):
    rng = np.random.default_rng(0)
    data, fresh = random_columns(rng, 150), random_columns(rng, 40)
    first, second = map(fl.Dataset.from_arrays, (data, fresh))
    fl.concat([second, first.take([3, 3, 77])]).save("other")
    found = info(data, "--against", "other")["against"]
    assert (found["rows"], found["rows_in_both"]["entries"]) == (43, 3)
    for name in data:
        pairs = zip(fields_of(data[name]), fields_of(fresh[name]), strict=True)
        expected = [sum(v is not None and v not in own for v in theirs) for own, theirs in pairs]
        assert [share["entries"] for share in found["unseen"][name]] == expected


def test_rows_differ_by_the_order_and_the_cuts_of_their_lists(info):
    data = {"a": [[1, 2], [3], []], "b": [[3], [], [0]]}
    other = {"a": [[2, 1], [1], [], [], [3]], "b": [[3], [2, 3], [], [0, 0], []]}
    assert info(data, "--against", other)["against"]["rows_in_both"]["entries"] == 1


def test_equal_values_match_whatever_their_dtype(info):
    times = np.array(["2024-01-01", "2024-01-03", "NaT"], "M8[s]")
    data = {"n": [1, 2, 3], "x": np.float32([0.1, 0.2, 0]), "at": times, "label": [0, 1, 0]}
    other = {"n": [1.0, 2.5, 3.0], "x": [0.1, 0.2, -0.0], "at": times.astype("M8[ms]")}
    found = info(data | {"zip": [1, 2, 3]}, "--against", other | {"zip": list("123")})["against"]
    assert found["rows_in_both"] == {
        "entries": 2,
        "percent": pytest.approx(200 / 3),
        "exact": True,
        "by": ["n", "x", "at"],
    }
    unseen = {name: share["entries"] for name, [share] in found["unseen"].items()}
    assert unseen == {"n": 1, "x": 0, "at": 0}


def test_a_column_that_widens_or_comes_late_is_counted_as_it_is_read(info):
    Path("parts").mkdir()
    for number, (unit, values) in enumerate([("s", [1, 2, 2]), ("ms", [2, None, 1])]):
        at = np.array(["2024-01-01"] * 3, f"M8[{unit}]")
        pq.write_table(pa.table({"n": values, "at": at}), f"parts/{number}.parquet")
    found = info("parts")["columns"]
    check_field(found["n"]["fields"][0], [1, 2, 2, 2, None, 1])
    assert found["at"]["fields"][0]["distinct"] == 1
    Path("a").write_text("1 1:1\n" * 3)
    Path("b").write_text("1 qid:7 1:1\n")
    check_field(info("a", "b")["columns"]["qid"]["fields"][0], [-1, -1, -1, 7])
    assert info("a", "b", "--against", "a", "b")["against"]["unseen"]["qid"][0]["entries"] == 0


@pytest.mark.parametrize("unit", ["M8[D]", "int64"])
def test_times_that_overlap(info, unit):
    def against(first, last):
        data, other = ({"time": np.arange(*span).astype(unit)} for span in [(0, 10), (first, last)])
        found = info(data, "--against", other)["against"]["times"]["time"]
        span = found["overlap"] and np.array(found["overlap"], unit).astype(int).tolist()
        return span, found["not_later"]["percent"]

    assert against(8, 12) == ([8, 9], 50)
    assert against(10, 12) == (None, 0)
    assert against(-5, -1) == (None, 100)


def test_times_with_and_without_a_zone_are_not_compared(info, command):
    for name, zone in ("a", "Europe/Paris"), ("b", None):
        pq.write_table(pa.table({"at": pa.array([5], pa.timestamp("ms", zone))}), name)
    assert info("a", "--against", "b")["against"]["times"] == {}
    assert (
        "not compared: datetime64[ms] in Europe/Paris" in command("info", "a", "--against", "b")[1]
    )


def test_figures_are_exact_up_to_the_limit_and_marked_beyond(info, command):
    values = np.arange(100_001) * 1024
    found = info({"at": values % values[-1], "past": values})["columns"]
    check_field(found["at"]["fields"][0], (values % values[-1]).tolist())
    [past] = found["past"]["fields"]
    assert (past["exact"], past["most_frequent"]) == (False, [])
    assert past["distinct"] == pytest.approx(100_001, rel=0.03)
    lines = command("info", "store0")[1].splitlines()
    assert ["~" in line for line in lines[-2:]] == [False, True]


def test_estimates_are_close_even_if_the_rows_are_sorted(info):
    # The frequent values come at the very start and the very end.
    values = np.concatenate([[5] * 100_000, np.arange(10, 700_010), [7] * 200_000])
    other = np.arange(490_010, 790_010)
    found = info({"n": values}, "--against", {"n": other})
    [field] = found["columns"]["n"]["fields"]
    assert field["distinct"] == pytest.approx(700_002, rel=0.03)
    assert field["most_frequent"] == [
        {"value": 7, "percent": pytest.approx(20, abs=0.5)},
        {"value": 5, "percent": pytest.approx(10, abs=0.5)},
    ]
    expected, _ = np.histogram(values, [*field["histogram"]["starts"], np.inf])
    assert field["histogram"]["percent"] == pytest.approx(expected / 10_000, abs=0.5)
    [unseen], both = found["against"]["unseen"]["n"], found["against"]["rows_in_both"]
    assert (unseen["exact"], unseen["percent"]) == (False, pytest.approx(30, abs=1))
    assert (both["exact"], both["entries"]) == (False, pytest.approx(210_000, rel=0.02))
    # A small test set is compared exactly with any amount of data.
    both = info({"n": values}, "--against", {"n": [-1, 0, 1, 123_456]})["against"]["rows_in_both"]
    assert (both["exact"], both["entries"]) == (True, 1)


@pytest.mark.memory
def test_the_values_that_are_kept_do_not_grow_with_the_rows():
    def peak(rows):
        counter = ValueCounter()
        tracemalloc.start()
        for start in range(0, rows, 50_000):
            counter.add(np.arange(start, start + 50_000))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(counter.frequencies()[0].keys) <= 100_000
        return most

    assert peak(10_000_000) < 1.2 * peak(1_000_000)


def test_extreme_reals_and_long_texts(info):
    texts = ["x" * 5000 + end for end in "aab"]
    found = info({"x": [-1.7e308, 1.7e308, np.inf], "t": texts, "gap": [np.nan] * 3})["columns"]
    assert found["x"]["most"] == "inf"
    assert sum(found["x"]["fields"][0]["histogram"]["percent"]) == pytest.approx(200 / 3)
    assert found["t"]["fields"][0]["distinct"] == 2
    assert found["t"]["fields"][0]["most_frequent"][0]["value"] == "x" * 100 + "..."
    check_field(found["gap"]["fields"][0], [])


def test_no_rows(info, command):
    empty = {"n": np.zeros(0, int), "lists": fl.Ragged.from_lengths(np.zeros(0), [])}
    assert info(empty, "--against", empty)["against"]["rows_in_both"]["entries"] == 0
    assert command("info", "store0", "--against", "store2", "--plot", "a.png")[0] == 0


def test_text_stays_text_in_the_terminal_and_in_the_plot(info, command):
    import matplotlib

    texts = ["$\\frac{$", "$5 or $6", "\x1b[2J\n", "<b>&", "東京", "\u202e"]
    info({"$\\x$\x07": texts * 2})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        code, out, errors = command("info", "store0", "--against", "store0", "--plot", "a.svg")
    assert (code, errors) == (0, "")
    assert out.replace("\n", "").isprintable() and '"\\x1b[2J\\n" (16.7%)' in out
    drawn = [text.text for text in ElementTree.parse("a.svg").iterfind(".//{*}text")]
    assert {'"$\\frac{$"', '"$5 or $6"', '"<b>&"', '"\\u6771\\u4eac"', '"\\u202e"'} < set(drawn)
    assert "$\\x$\\x07: 6 distinct, lacks 0% of OTHER's" in drawn


def test_bars_suit_the_encoding_of_the_terminal(info, command, monkeypatch):
    info({"n": [1, 1, 3]})
    assert "█ ▄" in command("info", "store0")[1]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    command("info", "store0")
    assert b"@ =" in sys.stdout.buffer.getvalue()


def test_wrong_calls_are_refused_before_any_reading(info, command):
    code, _, errors = command("info", "absent", "--plot", "picture.txt")
    assert (code, ".png" in errors) == (2, True)
    assert command("info", "-", "--against", "-")[0] == 2


def test_headers_in_another_letter_case_are_compared(info, command):
    Path("a.csv").write_text("user,item\n1,2\n3,4\n")
    Path("b.csv").write_text("User,Item\n1,2\n5,6\n")
    assert "also in the data  1 (50%)" in command("info", "a.csv", "--against", "b.csv")[1]
