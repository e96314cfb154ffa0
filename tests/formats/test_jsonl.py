"""JSON Lines."""

import gzip
import io
import json
import pickle
import random
import re

import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline._native.scan import count_object_lines
from feedline.formats.jsonl import keys, scan
from feedline.formats.tasks import agreed_options, cut_into_tasks
from feedline.ingest.scanning import Scan
from feedline.sources import blocks


@pytest.fixture(params=[64, 1 << 20], ids=["small blocks", "one block"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(scan, "KEPT_BYTES", 4 * request.param)
    monkeypatch.setattr(scan, "_SAMPLE_BYTES", 1)


def read(text, **options):
    return fl.read(io.BytesIO(text.encode() if isinstance(text, str) else text), "jsonl", **options)


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def random_records(rng):
    values = {
        "id": lambda: rng.randrange(2**40),
        "price": lambda: rng.choice([1, 2.5]),
        "day": lambda: f"2020-01-0{rng.randrange(1, 9)}",
        "ok": lambda: rng.random() < 0.5,
        "tags": lambda: rng.choices(["a", "é", None], k=rng.randrange(3)),
        "grid": lambda: [[1] * rng.randrange(2)] * rng.randrange(2),
        "user": lambda: dict.fromkeys(rng.sample(["age", "zip"], rng.randrange(1, 3)), 7),
        "images": lambda: [rng.choice([{"url": "u"}, {"size": 3}, None])] * rng.randrange(3),
    }
    first = {name: rng.choice([0, rng.randrange(30)]) for name in values}
    return [
        {"row": row}
        | {
            name: value() if row >= first[name] else None
            for name, value in values.items()
            if rng.random() < 0.7
        }
        for row in range(30)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_keys_may_be_absent_null_or_late(tmp_path, any_blocks, seed):
    records = random_records(random.Random(seed))
    wanted = fl.Dataset.from_arrow(pa.Table.from_struct_array(pa.array(records)))
    path = tmp_path / "a"
    path.write_text(lines_of(records))
    whole = fl.read(path, "jsonl", threads=1)
    assert_same(whole.select(list(wanted.schema)), wanted)
    assert whole.schema.keys() == wanted.schema.keys()
    assert_same(fl.read(path, "jsonl", threads=3), whole)
    assert_same(read(gzip.compress(path.read_bytes())), whole)
    assert_same(fl.convert(path, tmp_path / "store", "jsonl"), whole)
    assert_same(fl.convert(io.BytesIO(path.read_bytes()), tmp_path / "piped", "jsonl"), whole)
    some = [name for name in reversed(whole.schema) if "." in name] + ["row"]
    assert_same(fl.read(path, "jsonl", columns=some), whole.select(some))


def test_the_types():
    data = read(
        '{"at": "2020-01-02", "n": 1, "x": 1, "u": 1, "no": null, "l": [{"a": 1}, {"b": "x"}]}\n'
        '{"at": NaN, "n": 9007199254740993, "x": -Infinity, "u": 18446744073709551615, "l": []}\n'
    )
    assert repr(data) == (
        "Dataset(2 rows; at: text, n: int64, x: float64, u: uint64, no: float64, "
        "l.a: float64[*], l.b: text[*])"
    )
    assert as_dict(data.select("at", "n", "x", "u", "l.b")) == {
        "at": ["2020-01-02", ""],
        "n": [1, 2**53 + 1],
        "x": [1, -np.inf],
        "u": [1, 2**64 - 1],
        "l.b": [["", "x"], []],
    }


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n\n  ", "\n\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_save_it(any_blocks, end, encoding):
    text = end.join(f'{{"a": {row}, "b": "é"}}' for row in range(9))
    data = read(text.encode(encoding), encoding=encoding)
    assert as_dict(data) == {"a": list(range(9)), "b": ["é"] * 9}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a": 1', "no JSON"),
        (b'{"a": 1}{"a": 2}', "Extra data"),
        (b"{'a': 1}", "double quotes"),
        (b"null", "one object a line"),
        (b'{"new": 1, "a": "7"}', 'found text in "a", which had a number'),
        (b'{"a": [1]}', 'found a list in "a"'),
        (b'{"b": [1, "x"]}', 'found text in "b"'),
        (b'{"a": 1, "a": 2}', 'the key "a" twice'),
        (b'{"b": "\xe9"}', "encoding="),
        (b'{"b": "\\ud83d"}', "surrogate"),
        (b'{"a": 123456789012345678901}', "more than 64 bits"),
        (b'{"x": 9007199254740993}', "too large"),
        pytest.param(b'{"b": ' + b"[" * 64 + b"]" * 64 + b"}", "64 levels", id="deep"),
        pytest.param(b'{"b":' * 5_000 + b"1" + b"}" * 5_000, "64 levels", id="very deep"),
    ],
)
def test_a_bad_line_is_named_or_skipped(any_blocks, line, cause):
    good = b'{"a": 1, "x": 0.5}\n' * 10
    text = good + b"\n" + line + b"\n" + good
    with pytest.raises(fl.FormatError, match=f"<stream>:12: .*{cause}"):
        read(text)
    with pytest.warns(UserWarning, match="skipped 1 bad line"):
        data = read(text, on_error="skip")
    assert as_dict(data) == {"a": [1] * 20, "x": [0.5] * 20}
    assert data.skipped[0].line == 12


def test_the_limits(tmp_path, monkeypatch):
    assert len(read('{"b": ' + "[" * 63 + "1" + "]" * 63 + "}").save(tmp_path)) == 1
    monkeypatch.setattr(keys, "MOST_COLUMNS", 20)
    text = lines_of({"id": row, "map": {f"k{row}": 1}} for row in range(30))
    with pytest.raises(fl.FormatError, match=r"more than 20 different keys.*columns="):
        read(text)
    assert len(read(text, columns="id")) == 30
    monkeypatch.setattr(scan, "MOST_LINE_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    with pytest.raises(fl.FormatError, match=":2: this line is longer"):
        read(lines_of([{"a": ""}, {"a": "x" * 999}]))


@pytest.mark.parametrize("document", [[{"a": 1}], {"a": 1}])
def test_a_document_is_refused(document):
    with pytest.raises(fl.FormatError, match="jq -c"):
        read(json.dumps(document, indent=1), on_error="skip")


def test_what_is_left_out_is_no_obstacle(tmp_path, any_blocks):
    records = [{"id": 1, "o": {"x": 1, "y": 2}}] * 9 + [{"id": 2, "o": {"x": "-", "z": 3}}]
    (tmp_path / "a").write_text(lines_of(records))
    data = fl.read(tmp_path / "a", "jsonl", columns=["o.z", "id"])
    assert list(data.schema) == ["o.z", "id"]
    assert data["o.z"][-1] == 3
    with pytest.raises(KeyError, match=r'no column "o"\. The columns are: "id"'):
        read(lines_of(records[:9]), columns=["id", "o"])


def test_a_scan_goes_on_from_each_piece_and_tasks_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 512)
    records = random_records(random.Random(1))
    (tmp_path / "a").write_text(lines_of([*records[:20], {"row": "bad", "k": 1}]))
    (tmp_path / "b").write_text(lines_of(records[20:]))
    source = Scan.of(tmp_path, "jsonl", on_error="skip")
    pieces = list(source.pieces())
    assert len(pieces) > 3
    for piece in pieces:
        rest = [row for later in source.pieces(piece.bookmark) for row in later.chunk["row"]]
        assert rest == list(range(piece.chunk["row"][-1] + 1, 30))
    tasks = pickle.loads(pickle.dumps(cut_into_tasks(source.format, source.files, "utf-8", 100)))
    options = agreed_options(tasks, source.files, source.options, map)
    parts = [piece.chunk for task in tasks for piece in task.pieces(options)]
    assert len(tasks) > 5
    assert {tuple(part) for part in parts} == {tuple(pieces[0].chunk)}
    assert [row for part in parts for row in part["row"]] == list(range(30))


def test_appended_records_get_the_types_of_the_store(tmp_path, any_blocks):
    def convert(*records):
        text = io.BytesIO(lines_of(records).encode())
        return fl.convert(text, tmp_path / "store", "jsonl", append=True)

    convert({"n": 1, "x": 0.5, "t": "a", "l": [{"a": 1, "b": "x"}]})
    convert({"n": 2, "l": []})
    data = convert({"n": 3.0, "x": 2, "t": None, "l": [{"a": 5}]})
    assert as_dict(data.select("n", "t", "l.a", "l.b")) == {
        "n": [1, 2, 3],
        "t": ["a", "", ""],
        "l.a": [[1], [], [5]],
        "l.b": [["x"], [], [""]],
    }
    for bad, cause in [({"n": 1.5}, "1.5"), ({}, "a missing value"), ({"n": 1, "t": 7}, "")]:
        with pytest.raises(fl.FormatError, match=f":21: cannot append {cause}"):
            convert(*[{"n": 1}] * 20, bad)
    assert len(fl.read(tmp_path / "store")) == 3


@pytest.mark.parametrize("line", ['{"a": {}}', '{"a": [{}]}', '{"a": {"b": {}}}'])
def test_empty_objects_alone_give_no_column(tmp_path, line):
    (path := tmp_path / "a.jsonl").write_text(line + "\n")
    assert list(fl.read(path).schema) == []


def test_the_count_of_object_lines_is_that_of_a_regular_expression():
    rng, counts = random.Random(0), set()
    for _ in range(2000):
        ends = rng.choices([b"\n", b"\r\n", b"\r", b"\n ", b""], [20, 20, 1, 1, 1], k=4)
        text = b"".join(b"{" * rng.choice([0, 1, 1, 1, 2, 222, 223, 224]) + end for end in ends)
        wanted = text.count(b"\n") if re.fullmatch(rb"(\{[^\r\n]*\r?\n)+", text) else 0
        assert count_object_lines(np.frombuffer(text, np.uint8)) == wanted
        counts.add(wanted)
    assert {0, 3, 4} <= counts
    assert count_object_lines(np.frombuffer(b"{\n" * 1000, np.uint8)) == 1000
