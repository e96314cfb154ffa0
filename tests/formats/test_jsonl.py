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
from feedline.columns.chunks import chunk_bytes
from feedline.formats.jsonl import blocks as json_blocks
from feedline.formats.jsonl import keys
from feedline.formats.tasks import agreed_options, cut_into_tasks
from feedline.ingest.scanning import Scan
from feedline.sources import blocks


@pytest.fixture(params=[64, 1 << 20], ids=["small blocks", "one block"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)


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
        (b'{"a": 1}{"a": 2}', "expected the line's end"),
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
        (b'{"x": 1e400}', "too large for float64"),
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
    with pytest.raises(fl.FormatError, match=r"more than 10,000 different keys.*columns="):
        read(text)
    assert len(read(text, columns="id")) == 30
    monkeypatch.setattr(json_blocks, "MOST_LINE_BYTES", 100)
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


@pytest.mark.parametrize("text", ['{"4": [1, 2], "83": [4]}', '{"4": "a"}\n{"83": "b"}'])
def test_ids_as_keys_are_refused_with_advice_that_works(text):
    with pytest.raises(fl.FormatError, match=r'keys are ids, such as "4".*to_entries'):
        fl.read(io.BytesIO(text.encode()))
    pairs = [pair for line in text.splitlines() for pair in json.loads(line).items()]
    assert as_dict(read(lines_of({"key": k, "value": v} for k, v in pairs)))["key"] == ["4", "83"]


def test_a_filtered_frame_in_one_object_is_refused():
    with pytest.raises(fl.FormatError, match='orient="records"'):
        fl.read(io.BytesIO(b'{"a":{"5":1,"7":2},"b":{"5":3,"7":4}}'))


def test_numbered_columns_are_no_ids():
    assert as_dict(read('{"0": 1, "1": 2}\n{"0": 3, "1": 4}')) == {"0": [1, 3], "1": [2, 4]}


def test_a_long_list_of_integers_may_end_in_a_real():
    values = read('{"a": [' + "7," * 1_000_000 + "1.5]}")["a"].values
    assert np.array_equal(values, np.append(np.full(1_000_000, 7), 1.5))


def test_a_block_of_rare_keys_is_read_in_parts(tmp_path):
    (path := tmp_path / "a").write_text(lines_of({f"k{row % 1000}": row} for row in range(9000)))
    pieces = list(Scan.of(path, "jsonl").pieces())
    assert max(chunk_bytes(piece.chunk) for piece in pieces) < 40 << 20
    column = np.concatenate([piece.chunk["k7"] for piece in pieces])
    assert np.flatnonzero(column == column).tolist() == list(range(7, 9000, 1000))


def test_one_line_of_many_gaps_is_refused():
    text = lines_of([{"a": 1}, {"l": [{f"k{n % 5000}": 1} for n in range(20_000)]}])
    with pytest.raises(fl.FormatError, match=":2: the objects here lack more than 32 million"):
        read(text, on_error="skip")
    assert len(read(text, columns="l.k7")["l.k7"].values) == 20_000


@pytest.mark.parametrize(
    ("first", "second"), [(2**53 + 1, 0.5), (0.5, -(2**53) - 1), (-1, 2**63), (2**63, -1)]
)
def test_numbers_that_no_one_type_holds(any_blocks, first, second):
    with pytest.raises(fl.FormatError, match=re.escape(f':21: found "{second}" in "a", which had')):
        read(lines_of([{"a": first}] * 20 + [{"a": second}]))


def test_a_gap_does_not_round_large_integers(any_blocks):
    with pytest.raises(fl.FormatError, match='"a" has nulls beside integers too large'):
        read(lines_of([{"a": 2**53 + 1}] * 20 + [{}]))


def test_partition_keys_alone_count_the_records(tmp_path):
    (tmp_path / "day=2").mkdir()
    (tmp_path / "day=2/a.jsonl").write_text('{"a": 1}\n{}\n')
    assert as_dict(fl.read(tmp_path, columns="day")) == {"day": [2, 2]}
