"""The scanner of JSON Lines beside RFC 8259, Python's parser and pyarrow's."""

import io
import json
import random
import warnings

import pyarrow as pa
import pyarrow.json
import pytest
from plain import as_dict, assert_same
from twins.json_lines import parsed, records_of

import feedline as fl
from feedline.sources import blocks

ACCEPTED = [
    *rb"0 -0 -0.0 7 -7 0.5 0e0 0E+1 1e-2 1.25E2 123456789012345678 1e-400 1.7e308".split(),
    *rb"-9223372036854775808 18446744073709551615 0.1234567890123456789012345678901".split(),
    *rb'true false [] [[]] [[],[1]] ["",""] {"b":1} {"b":{"c":[1]}} [{"b":1},{"b":2}]'.split(),
    *rb'"" "\"\\\/\b\f\n\r\t" "\u0000" "\u00e9\u00E9" "\uffff" "\ud83d\ude00" "\\u"'.split(),
    *rb'"]}" "\\" "/**/" Infinity -Infinity'.split(),
    *(f'"{text}"'.encode() for text in ["\x7f", "\x80\u07ff\u0800\ud7ff\ue000", "\U0010ffff"]),
    *('"\u2028"'.encode(), b" \t[ 1 ,\t2 ] ", b'{ "b" : 1 }', b'"' + b"x" * 99 + b'\\n"'),
]
REFUSED = [
    *rb"00 01 -01 +1 - --1 1. .5 -.5 1.e1 1e 1e+ 1e1.5 0x1 1_0 1.2.3 1f -a Inf -NaN".split(),
    *rb"True tru truee nul NULL nan undefined a 'a' /**/1 1//".split(),
    *rb'" "a "\" "\x41" "\a" "\u12" "\u12g4" "\u+123" "\U0041" "a"b" "\ud83d\u"'.split(),
    *rb"[ ] [1 [1,] [,1] [,] [1,,2] [1:2] [1} [1]] [[1] 1, 1}".split(),
    *rb'{ {"b"} {"b":} {"b":1,} {,} {b:1} {1:1} {"b"::1} {"b",1} {"b":1] {"b":1"c":2}'.split(),
    *(b"", b"1 2", b"[1 2]", b"- 1", b'"\t"', b'"\x00"', b'"\x1f"', b"\x0c1", b"\xc2\xa01"),
]
# The grammar allows these, but they are no Unicode text.
NO_TEXT = [
    *rb"\ud800 \udc00 \ud800x \ud800\n \ud800\ud800 \udc00\ud800".split(),
    *b"\x80 \xc0\xaf \xc3 \xe0\x9f\xbf \xe2\x82 \xed\xa0\x80 \xf0\x8f\xbf\xbf \xff".split(b" "),
    *(b"\xf4\x90\x80\x80", b"\xf0\x9f\x98"),
]


def read(text, **options):
    return fl.read(io.BytesIO(text), "jsonl", **options)


def line_with(value):
    return b'{"a":' + value + b',"z":1}'


def from_records(records):
    return fl.Dataset.from_arrow(pa.Table.from_struct_array(pa.array(records)))


@pytest.mark.parametrize("value", ACCEPTED)
def test_what_the_standard_accepts(value):
    record = json.loads(line_with(value))
    if isinstance(record["a"], dict | list):
        assert_same(read(line_with(value)), from_records([record]))
    else:
        assert repr(as_dict(read(line_with(value)))) == repr({"a": [record["a"]], "z": [1]})
    assert as_dict(read(line_with(value), columns="z")) == {"z": [1]}


@pytest.mark.parametrize("columns", [None, "z"])
@pytest.mark.parametrize("value", REFUSED)
def test_what_the_standard_refuses(value, columns):
    with pytest.raises(json.JSONDecodeError):
        parsed(line_with(value))
    with pytest.raises(fl.FormatError, match=":2: this is no JSON"):
        read(b'{"z":0}\n' + line_with(value), columns=columns)


@pytest.mark.parametrize("line", [b'{"a":"%s","z":1}', b'{"%s":0,"z":1}'])
@pytest.mark.parametrize("text", NO_TEXT)
def test_strings_that_are_no_text_matter_only_if_they_are_read(text, line):
    with pytest.raises(fl.FormatError, match="surrogate" if text.isascii() else "encoding="):
        read(line % text)
    assert as_dict(read(line % text, columns="z")) == {"z": [1]}


def test_a_key_is_the_same_however_it_is_spelled():
    text = rb'{"ab":1,"abc":2} {"a\u0062":3} {"abc":4,"ab":5}'.replace(b" ", b"\n")
    assert as_dict(read(text + b'\n{ "ab" : 6}').select("ab")) == {"ab": [1, 3, 5, 6]}
    with pytest.raises(fl.FormatError, match='the key "ab" twice'):
        read(rb'{"ab":null,"a\u0062":1}')


def test_an_error_shows_the_place_in_characters():
    with pytest.raises(fl.FormatError, match=r"""expected ":", found '1}' at character 6\)"""):
        read('{"é" 1}'.encode())


def test_unwanted_keys_may_be_many_and_deep():
    members = ",".join(f'"k{number}":[{number}]' for number in range(150_000))
    text = f'{{{members},"deep":{"[" * 100_000}{"]" * 100_000},"z":1}}\n'.encode()
    assert as_dict(read(text * 2, columns="z")) == {"z": [1, 1]}


def random_value(rng, key, level=0):
    """Each key has a kind of its own, and now and then another."""
    kind = key if rng.random() < 0.97 else rng.choice("abcdef")
    if rng.random() < 0.1 or level > 2:
        return None
    if kind == "e":
        return [random_value(rng, "bf"[level % 2], level + 1) for _ in range(rng.randrange(3))]
    if kind == "f":
        return {k: random_value(rng, k, level + 1) for k in rng.sample("abcde", rng.randrange(4))}
    if kind == "d":
        return "".join(rng.choices('ab"\\\n é€😀', k=rng.choice([0, 3, 40])))
    numbers = {"a": [rng.randrange(-(2**50), 2**50)], "b": [3, rng.gauss(0, 1) * 1e20, 0.25]}
    return rng.choice(numbers.get(kind, [True, False]))


def random_line(rng, row):
    record = {key: random_value(rng, key) for key in "abcdef" if rng.random() < 0.7}
    line = bytearray(json.dumps(record | {"row": row}, ensure_ascii=rng.random() < 0.5).encode())
    if row > 0 and rng.random() < 0.2:
        at = rng.randrange(len(line))
        line[at : at + rng.randrange(2)] = rng.choice([b"", *b'" \\ , ] } { [ 0 - \xc3'.split()])
    return bytes(line)


@pytest.mark.parametrize("seed", range(40))
def test_damaged_lines_give_the_rows_and_faults_of_pythons_parser(seed, monkeypatch, tmp_path):
    rng = random.Random(seed)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", rng.choice([1, 500, 1 << 20]))
    lines = [random_line(rng, row) for row in range(60)]
    (path := tmp_path / "a.jsonl").write_bytes(b"\n".join(lines))
    for wanted in (None, ["a", "d", "row"]):
        records, bad = records_of(lines, wanted)
        expected = from_records(records)
        options = {"on_error": "skip", "columns": wanted, "threads": 3}
        with warnings.catch_warnings(action="ignore"):
            stored = fl.convert(path, tmp_path / f"{bool(wanted)}", "jsonl", **options)
            found = fl.read(path, "jsonl", **options)
        assert [error.line for error in found.skipped] == bad
        assert [error.line for error in stored.skipped] == bad
        assert found.schema.keys() == expected.schema.keys()
        assert_same(found.select(list(expected.schema)), expected)
        assert_same(stored, found)
        with pytest.raises(fl.FormatError, match=f":{bad[0]}: "):
            fl.read(path, "jsonl", columns=wanted, threads=3)


def test_reals_and_text_are_those_of_pyarrow():
    rng = random.Random(0)
    spellings = ["{!r}", "{:.3f}", "{:.17g}", "{:.25e}", "{:E}"]
    lines = []
    for row in range(3000):
        real = rng.choice(spellings).format(rng.gauss(0, 1) * 10.0 ** rng.randrange(-30, 15))
        words = json.dumps(chr(rng.randrange(0xD800)) * rng.randrange(40), ensure_ascii=row % 2)
        lines.append(f'{{"x": {real}, "t": {words}}}\n')
    text = "".join(lines).encode()
    assert_same(read(text), fl.Dataset.from_arrow(pyarrow.json.read_json(io.BytesIO(text))))
