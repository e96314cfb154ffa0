"""A table is read as it was written or refused, and what a refusal advises gives its rows."""

import csv
import io
import random
import re
import warnings
from collections import Counter

import numpy as np
import pytest
from plain import as_dict

import feedline as fl

CALL = re.compile(r'fl\.\w+\((?:"[^"]*"|[^()"])*\)|format="\w+"')


def read(text, format=None):
    with warnings.catch_warnings(action="ignore"):
        return fl.read(io.BytesIO(text.encode()), format, threads=1)


def advised(refused):
    """The formats that the refusal of `refused()` names."""
    with pytest.raises(fl.FormatError) as raised:
        refused()
    calls = CALL.findall(raised.value.reason)
    return {call: eval(call.removeprefix("format="), {"fl": fl}) for call in calls}


def cells_of(data):
    """Each row's values in order, whatever columns they stand in."""

    def flat(value):
        return [x for entry in value for x in flat(entry)] if isinstance(value, list) else [value]

    return [flat(list(row)) for row in zip(*as_dict(data).values(), strict=True)]


@pytest.mark.parametrize(
    ("text", "rows", "wanted"),
    [
        ("u1,i7\nu2,i9\nu3,i7\n", [["u1", "i7"], ["u2", "i9"], ["u3", "i7"]], "names="),
        ("u1,Up\nu2,Heat\n", [["u1", "Up"], ["u2", "Heat"]], "names="),
        ("2024-01-01,a\n2024-01-02,b\n", [["2024-01-01", "a"], ["2024-01-02", "b"]], "names="),
        ("d1 3:0.5 7:1\nd2 4:0.25\n", [["d1", "3:0.5", "7:1"], ["d2", "4:0.25"]], "*items"),
        ("1::5::4::978300761\n2::6::3::9\n", [[1, 5, 4, 978300761], [2, 6, 3, 9]], "names="),
        ("0.5,-1.25,2\n1.5,0.75,3\n", [[0.5, -1.25, 2], [1.5, 0.75, 3]], '["label", "*features"]'),
        ("Stars\n\n1;5;4,5\n2;6;3\n", [[1, 5, 4.5], [2, 6, 3]], "names="),
        ("1\t5\t4.5\n2\t6\t3\n", [[1, 5, 4.5], [2, 6, 3]], '"ratings"'),
        ("1::5::4.5\n2::6::3\n", [[1, 5, 4.5], [2, 6, 3]], '"ratings"'),
        ("1 5 4.5\n2 6 3\n", [[1, 5, 4.5], [2, 6, 3]], '"ratings"'),
        ("7,3,2,1,9\n", [[7, 3, 2, 1, 9]], '"orders"'),
        ("0.5 1 2 4\n", [[0.5, 1, 2, 4]], '"pointer"'),
        ("7\n9\n", [[7], [9]], "names="),
        ("7 1 9\n8 4\n", [[7, 1, 9], [8, 4]], "*items"),
        ("9 8 7 6 5 4 3 2 x1\n", [[9, 8, 7, 6, 5, 4, 3, 2, "x1"]], "header=False"),
        ('a\tb\n"Al" Y\t1\nB\t2\n', [['"Al" Y', 1], ["B", 2]], "quoted=False"),
        ("True,False\nFalse,True\n", [["True", "False"], ["False", "True"]], "names="),
        ("text\nHi, you\nBye\nOk\n", [["Hi, you"], ["Bye"], ["Ok"]], "delimiter="),
        ("name\nDoe, Jo\nRoe, Al\n", [["Doe, Jo"], ["Roe, Al"]], "delimiter="),
    ],
)
def test_each_call_that_a_refusal_names_gives_the_rows(text, rows, wanted):
    calls = advised(lambda: read(text))
    assert any(wanted in call for call in calls)
    for call, format in calls.items():
        data = read(text, format)
        if "binary" in call:
            data = data.select("label", "ids")
        assert cells_of(data) == rows["header=True" in call :], call


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("user item\nA1 B20\n", [[["A1", "B20"]], [["A1", "B20"]], [["A1 B20"]]]),
        ('a\tb\n"x\t1\ny"\t2\n', [[['"x', 1], ['y"', 2]], [["x\t1\ny", 2]]]),
        ("a;b\n3,5;1.500\n", [[[3.5, 1500]], [[3.5, 1.5]]]),
        ("price\n1,5\n2,25\n", [[[1, 5], [2, 25]], [[1.5], [2.25]]]),
        ("items\n1 2 3\n4 5\n", [[[1, 2, 3], [4, 5]], [["1 2 3"], ["4 5"]]]),
    ],
)
def test_a_doubtful_file_gets_a_call_for_each_reading(text, readings):
    calls = advised(lambda: read(text))
    assert [cells_of(read(text, format)) for format in calls.values()] == readings


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id|title\n1|Up\n2|Fly, The\n", {"id": [1, 2], "title": ["Up", "Fly, The"]}),
        ("word,n\nword,3\n", {"word": ["word"], "n": [3]}),
        ("name,city\nAnn,Rome\n", {"name": ["Ann"], "city": ["Rome"]}),
        ("full name\nAda Lovelace\n", {"full name": ["Ada Lovelace"]}),
        ("genres\nA|B\nC\n", {"genres": ["A|B", "C"]}),
        ("title\nUp\nA; B\nHeat\n", {"title": ["Up", "A; B", "Heat"]}),
        ("Sales, May\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("%,#\n1,2\n", {"%": [1], "#": [2]}),
        ("u1,i1\n1,2\n", {"u1": [1], "i1": [2]}),
    ],
)
def test_what_has_evidence_is_read(text, columns):
    assert as_dict(read(text)) == columns


def test_a_first_record_with_an_empty_cell_above_numbers_is_no_header():
    text = "Al,,Rome\nBo,3,Oslo\n"
    calls = advised(lambda: read(text))
    assert [len(read(text, format)) for format in calls.values()] == [2, 1]
    assert as_dict(read(",city\n0,Oslo\n")) == {"column_1": [0], "city": ["Oslo"]}


def test_a_first_record_of_one_of_many_classes_is_no_header():
    topics = [a + b for a in ("art", "law", "war", "sea", "sky") for b in "abcdef"]
    text = "".join(f"{topics[n % 30]}\tOn {'very ' * (n % 7)}old {n} things\n" for n in range(300))
    text = text.replace("old 0 things", "new things")
    calls = advised(lambda: read(text))
    assert [len(read(text, format)) for format in calls.values()] == [300, 299]
    words = "".join(f"{word}\tx\n" for word in [*topics * 2, "word", "word"])
    assert list(read("word\ttag\n" + words).schema) == ["word", "tag"]


KINDS = {
    "id": lambda rng: rng.randrange(3, 1000),
    "price": lambda rng: rng.randrange(-400, 400) / 4 + 0.125 / 2,
    "user": lambda rng: f"u{rng.randrange(100)}",
    "day": lambda rng: f"2024-0{rng.randint(1, 9)}-{rng.randint(10, 28)}",
    "city": lambda rng: rng.choice(["Rome", "Oslo", "New York", "Lima"]),
    "film": lambda rng: rng.choice(["Up", "Fly, The", 'The "Hat"', "A; B", "Either|Or", "Heat 2"]),
}
TITLES = ["", "", "Report\n", "Report\n\n", "Sales, May 2024\n\n", "# made: 2024\n", "A\nB c\n\n"]


def test_a_random_table_is_read_as_written_or_refused():
    rng, outcomes = random.Random(0), Counter()
    for _ in range(400):
        names = rng.sample(list(KINDS), rng.randint(2, 4))
        headed, title = rng.random() < 0.6, rng.choice(TITLES)
        if not headed and set(names) == {"city", "film"}:
            continue  # nothing tells a first record of plain words from a header
        columns = {name: [KINDS[name](rng) for _ in range(6)] for name in names}
        rows = [names] * headed + list(zip(*columns.values(), strict=True))[: rng.randint(2, 6)]
        columns = {name: cells[: len(rows) - headed] for name, cells in columns.items()}
        separator, out = rng.choice([",", ";", "\t", "|", "::"]), io.StringIO()
        csv.writer(out, delimiter=separator[0], lineterminator="\n").writerows(rows)
        text = title + out.getvalue().replace(":", "::")
        for format in (None, fl.Csv(names=names)):
            try:
                assert as_dict(read(text, format)) == columns, (text, format)
                outcomes[headed or bool(format), "read"] += 1
            except fl.FormatError:
                outcomes[headed or bool(format), "refused"] += 1
    assert outcomes[True, "read"] > 15 * outcomes[True, "refused"]
    assert outcomes[False, "refused"] > 100


REAL_FILES = {
    "movies.dat": (3883, {"names": ["item", "title", "genres"], "lists": {"genres": "|"}}),
    "u.item": (1682, {"names": ["item", "title", "date", "video", "url", "*genres"]}),
    "u.data": (2000, {"names": ["user", "item", "rating", "time"]}),
    "yoochoose-clicks.dat": (
        500,
        {"names": ["session", "time", "item", "category"], "times": {"time": "iso"}},
    ),
    "lastfm_artists.dat": (1699, {"quoted": False}),
    "nations.txt": (1592, {"names": ["head", "relation", "tail"]}),
    "binary.test": (500, {"names": ["label", "*features"]}),
    "gowalla_test.txt": (300, {"names": ["user", "*items"]}),
    "video_games.txt": (287_107, {"names": ["user", "item"]}),
    "taobao.csv": (100, {"lists": {"click_sequence": "^"}, "times": {"time_stamp": "iso"}}),
    "ml-100k.inter": (100_000, {}),
    "ml-100k.item": (1682, {}),
    "ml-100k.user": (943, {}),
}


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_logs_read_by_their_call_and_are_never_misread(real_data, name):
    (rows, options), path = REAL_FILES[name], real_data / "logs" / name
    encoding = "latin-1" if name == "u.item" else "utf-8"
    data = fl.read(path, fl.Csv(**options), encoding=encoding)
    lines = path.read_text(encoding).splitlines()[-rows:]
    firsts = [re.split(r"[\t,|: ]", line)[0] for line in lines]
    assert list(map(str, as_dict(data.select(next(iter(data.schema)))).popitem()[1])) == firsts
    if options:
        for call, format in advised(lambda: fl.read(path, encoding=encoding)).items():
            assert len(fl.read(path, format, encoding=encoding)) == rows - ("header=True" in call)
    else:
        assert len(fl.read(path)) == rows


def test_real_rests_have_their_shapes(real_data):
    logs = real_data / "logs"
    data = fl.read(logs / "binary.test", fl.Csv(names=["label", "*features"]))
    expected = np.loadtxt(logs / "binary.test")[:, 1:].astype(np.float32)
    np.testing.assert_array_equal(data["features"], expected, strict=True)
    data = fl.read(logs / "u.item", fl.Csv(**REAL_FILES["u.item"][1]), encoding="latin-1")
    assert data["genres"].shape == (1682, 19)
    data = fl.read(logs / "gowalla_test.txt", fl.Csv(names=["user", "*items"]))
    lines = (logs / "gowalla_test.txt").read_text().splitlines()
    assert as_dict(data)["items"] == [list(map(int, line.split()[1:])) for line in lines]


@pytest.mark.parametrize(
    ("name", "message"), [("ultra_train.feature", "expected a header"), ("ml100k.vw", "Vowpal")]
)
def test_real_files_of_other_formats_are_refused(real_data, name, message):
    with pytest.raises(fl.FormatError, match=message):
        fl.read(real_data / "logs" / name)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "(0,25)\t1064\t174\n(1,7)\t5\n(2,3)\t6\n",
            [["(0,25)", 1064, 174], ["(1,7)", 5], ["(2,3)", 6]],
        ),
        ("a;b,x,y\n", [["a;b", "x", "y"]]),
        ("1,5;2,5;3,5\n", [[1.5, 2.5, 3.5]]),
    ],
)
def test_a_rest_is_split_where_the_cells_are(text, rows):
    assert cells_of(read(text, fl.Csv(names=["first", "*rest"]))) == rows


@pytest.mark.parametrize(
    "text", ["Trip #1: 21 31\nTrip #2: 12\nCost 784\n", "2\n u1\n150 2 1\n42\n69\n"]
)
def test_lines_that_are_no_table_get_no_call(text):
    assert advised(lambda: read(text)) == {}


def test_numbers_beside_words_above_numbers_are_names():
    data = read("click,purchase,101,121,122\n0,0,5,1,9\n1,0,7,1,3\n")
    assert (len(data), list(data.schema)) == (2, ["click", "purchase", "101", "121", "122"])


def test_a_matrix_without_labels_keeps_its_first_ids():
    text = " 24:1 53:1\n 108:1 780:1\n"
    [format] = advised(lambda: read(text)).values()
    assert as_dict(read(text, format))["ids"] == [[24, 53], [108, 780]]


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_matrix_below_its_shape(end):
    rows = {"ids": [[3, 5], [2, 7]], "values": [[1, 1], [1, 0.5]]}
    assert as_dict(read(f"2 9\n3:1 5:1\n2:1 7:0.5{end * 2}")) == rows
    assert as_dict(read(f"3 9\n\n3:1\n2:1{end}"))["ids"] == [[], [3], [2]]
    assert as_dict(read("2 9\n3:1\n\n"))["ids"] == [[3], []]
    with pytest.raises(fl.FormatError, match="states 3 rows, but 2 follow"):
        read(f"3 9\n3:1\n2:1{end}")
    with pytest.raises(fl.FormatError, match=":2: the header states 9 features"):
        read("1 9\n9:1\n")
