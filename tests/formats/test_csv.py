import csv
import gzip
import io
import json
import math
import random
import warnings

import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.formats.base import ScanOptions
from feedline.ingest.scanning import Scan
from feedline.sources import blocks
from feedline.sources.files import resolve
from feedline.store.source import RowSource

NAN = math.nan


@pytest.fixture(params=[1, 23, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)
    monkeypatch.setattr("feedline.formats.csv.files._SAMPLE_BYTES", request.param)


def read(text, on_error="raise", threads=2, encoding="utf-8", **options):
    stream = io.BytesIO(text.encode() if isinstance(text, str) else text)
    with warnings.catch_warnings(action="ignore"):
        return fl.read(
            stream, fl.Csv(**options), on_error=on_error, threads=threads, encoding=encoding
        )


def table_of(cells, separator=","):
    return "".join(
        f"{n}{separator}{cell}\n"
        for n, cell in zip(["n", *range(len(cells))], ["x", *cells], strict=True)
    )


def assert_column(data, dtype, values):
    assert repr(data.schema["x"]) == dtype
    assert repr(as_dict(data)["x"]) == repr(values)


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["1", "+2", "-3", "0", "-0"], "int64", [1, 2, -3, 0, 0]),
        ([-(2**63), 2**63 - 1], "int64", [-(2**63), 2**63 - 1]),
        ([1, 2, 2**64 - 1], "uint64", [1, 2, 2**64 - 1]),
        ([2**24 + 1, -2, "", 2**60, 2**63], "float64", [2.0**24 + 1, -2.0, NAN, 2.0**60, 2.0**63]),
        ([2**24 + 1, "NA", "nan"], "float64", [2.0**24 + 1, NAN, NAN]),
        (["", "", ""], "float64", [NAN] * 3),
        (
            [2**24, "-0", "", ".5", "1E3", "inf"],
            "float32",
            [2.0**24, -0.0, NAN, 0.5, 1e3, math.inf],
        ),
        (["007", "+1", "1.50", "", "NA", "x"], "text", ["007", "+1", "1.50", "", "NA", "x"]),
        (["12345678", "1e100000", "00e00001", "1fbe01fe"], "text", None),
        ([str(2**70), "0x10"], "text", None),
        (["\u22120.5", "1"], "float32", [-0.5, 1.0]),
        (["NA", "null"], "text", None),
        (["true", "2024-01-01", "größe"], "text", None),
    ],
)
def test_the_last_cell_counts_for_the_type(any_block_size, cells, dtype, values):
    assert_column(read(table_of(cells)), dtype, values or cells)


@pytest.mark.parametrize(
    ("cells", "options", "dtype", "values"),
    [
        (["007", "1"], {"types": {"x": str}}, "text", ["007", "1"]),
        (["1", "-3.0", "1e2"], {"types": {"X": np.int8}}, "int8", [1, -3, 100]),
        ([2**53 + 1, ""], {"types": {"x": pa.float64()}}, "float64", [2.0**53, NAN]),
        (["0.1"], {"dtype": "float64"}, "float64", [0.1]),
        ([1, -2], {"id_dtype": "int32"}, "int32", [1, -2]),
        (
            ["12345678", "1e100000", "", " 0xFf"],
            {"hex": ["x"]},
            "int64",
            [0x12345678, 0x1E100000, -1, 255],
        ),
        (["f" * 16], {"hex": ["x"], "types": {"x": "uint64"}}, "uint64", [2**64 - 1]),
        (["a|b c", "", " d | e"], {"lists": {"x": "|"}}, "text[*]", [["a", "b c"], [], ["d", "e"]]),
        (["1|2", "", "3"], {"lists": {"x": "|"}}, "int64[*]", [[1, 2], [], [3]]),
        (['"1, 2"', "0.5"], {"lists": {"x": ","}}, "float32[*]", [[1.0, 2.0], [0.5]]),
        (["a b", "c"], {"lists": {"x": " "}, "hex": ["x"]}, "int64[*]", [[10, 11], [12]]),
    ],
)
def test_options(any_block_size, cells, options, dtype, values):
    assert_column(read(table_of(cells), **options), dtype, values)


@pytest.mark.parametrize(
    ("good", "bad", "options", "message"),
    [
        (1, 2**64, {}, "does not fit int64.*types"),
        (2**63, -1, {}, "does not fit uint64.*types"),
        (1, 2**31, {"id_dtype": "int32"}, "id_dtype"),
        (0.5, "1e39", {"dtype": "float32"}, "too large for float32.*dtype"),
        (0.5, "1e400", {"dtype": "float64"}, "too large for float64"),
        (1, 128, {"types": {"x": "int8"}}, "does not fit int8"),
        (1, "", {"types": {"x": "int64"}}, "is not an integer"),
        (1, 1.5, {"types": {"x": "int64"}}, "is not an integer"),
        (1, "9007199254740993.0", {"types": {"x": "int64"}}, "is not an integer"),
        (1, "abc", {"types": {"x": "float32"}}, '"abc" in column "x" is not a number'),
        ("ff", "fg", {"hex": ["x"]}, "hex digits"),
        ("ff", "f" * 17, {"hex": ["x"]}, "hex digits"),
        ("ff", "f" * 16, {"hex": ["x"]}, "does not fit int64"),
        ("1|2", "3|x|y", {"lists": {"x": "|"}, "types": {"x": "int32"}}, '"x" in column'),
        (1, "a,b", {}, "expected 2 cells, found 3"),
        (1, "2,", {}, "found 3"),
        ("a", '"b"c', {}, "does not close"),
        ("a", '"b', {}, "does not close"),
    ],
)
def test_a_bad_cell_is_located_or_skipped(any_block_size, good, bad, options, message):
    text = "Title\n\n" + table_of([good, good, bad, good]).replace("\n1,", "\n,\n\n1,")
    with pytest.raises(fl.FormatError, match=message) as raised:
        read(text, **options)
    assert (raised.value.path, raised.value.line) == ("<stream>", 8)
    data = read(text, "skip", **options)
    assert [error.line for error in data.skipped] == [8]
    assert data["n"].tolist() == [0, 1, 3]
    assert as_dict(data)["x"] == as_dict(read(table_of([good] * 3), **options))["x"]


def test_large_integers_beside_gaps_are_never_rounded_or_skipped(any_block_size):
    with pytest.raises(fl.FormatError, match=r":3: .*types"):
        read(table_of([1, 2**53 + 1, ""]), "skip")


def test_the_first_bad_line_is_reported_and_counts_quoted_line_ends(any_block_size):
    text = 'n,x\r\n"a\r\nb\nc",ff\r\nd,fg\r\ne\r\n'
    with pytest.raises(fl.FormatError, match=r":5: .*hex"):
        read(text, hex=["x"])
    assert [error.line for error in read(text, "skip", hex=["x"]).skipped] == [5, 6]


def test_decimal_commas_stand_beside_semicolons():
    assert_column(read(table_of(["1,5", "2", "-,25"], ";")), "float32", [1.5, 2.0, -0.25])
    with pytest.raises(fl.FormatError, match=r":3: .*thousands"):
        read(table_of(["1,5", "1.234"], ";"))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_reads_what_python_writes(separator, quoting, any_block_size):
    rng = random.Random(0)

    def text():
        return (
            "a"
            + "".join(rng.choices(['"', "\n", "\r\n", "\r", *" ,;\t|é1\\"], k=rng.randint(0, 4)))
            + "z"
        )

    columns = {
        "id": [rng.getrandbits(64) for _ in range(25)],
        'two\nlines, "quoted"': [text() for _ in range(25)],
        "real": [rng.gauss(0, 1) * 10 ** rng.randint(-30, 30) for _ in range(25)],
        "last": [rng.choice(["", text()]) for _ in range(25)],
    }
    out = io.StringIO(newline="")
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(out, delimiter=separator, quoting=quoting).writerows(rows)
    assert as_dict(read(out.getvalue(), dtype="float64")) == columns


def test_a_block_may_end_at_any_byte(monkeypatch):
    text = 'n,x\r\n1,"a\r\n""b"",\n"\r\n2,5" disk\r\n,\r\n3, " c "\r\n4,"d"e\r\n5,f'
    for size in range(1, len(text) + 1):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        data = read(text, "skip", threads=1 + size % 3)
        assert as_dict(data) == {"n": [1, 2, 3, 5], "x": ['a\r\n"b",\n', '5" disk', " c ", "f"]}
        assert [error.line for error in data.skipped] == [8]


@pytest.mark.parametrize("record", ["1," + "a" * 18, '1,"' + "a\n" * 8 + '"'])
def test_the_limit_holds_for_a_whole_record(any_block_size, record):
    text = f"n,x\n0,a\n{record}\r\n2,b\n"
    assert len(read(text, max_line_bytes=20)) == 3
    with pytest.raises(fl.FormatError, match=r":3: .*max_line_bytes=19"):
        read(text, "skip", max_line_bytes=19)


def test_another_encoding_is_read_or_named():
    text = "n,x\n1,a\n2,größe\n".encode("latin-1")
    assert as_dict(read(text, encoding="latin-1"))["x"] == ["a", "größe"]
    with pytest.raises(fl.FormatError, match=r":3: .*encoding="):
        read(text)
    with pytest.raises(fl.FormatError, match=r":1: .*encoding="):
        read("größe,x\n1,2\n".encode("latin-1"))


def test_files_are_one_table_whatever_their_dialects(tmp_path):
    (tmp_path / "1").write_text("")
    (tmp_path / "2").write_text("a,b\n007,1\n")
    (tmp_path / "3").write_bytes(gzip.compress(b"B;A\n2,5;x\n"))
    assert as_dict(fl.read(tmp_path, "csv")) == {"a": ["007", "x"], "b": [1.0, 2.5]}
    for header in ("a", "a,b,c", "a,A"):
        (tmp_path / "4").write_text(header)
        with pytest.raises(fl.FormatError, match=r"4:1: .*first file"):
            fl.read(tmp_path, "csv")


def test_a_scan_goes_on_from_any_bookmark(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).write_text('\ufeffn,x\n01,"a\nb"\n2\n3,c\nz,d')
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1)

    def scan(after=None):
        pieces = fl.Csv()._scan(resolve(tmp_path), ScanOptions(skip_errors=True), after)
        return [(as_dict(p.chunk), list(map(str, p.skipped)), p.bookmark) for p in pieces]

    pieces = scan()
    assert len(pieces) == 8
    for done, (*_, bookmark) in enumerate(pieces, 1):
        assert scan(json.loads(json.dumps(bookmark))) == pieces[done:]


def test_convert_gives_what_read_gives(tmp_path, any_block_size):
    (tmp_path / "a").write_text("n,x\n01,a|b\n2,\nz,c\n")
    options = fl.Csv(lists={"x": "|"})
    assert_same(
        fl.convert(tmp_path / "a", tmp_path / "store", options), fl.read(tmp_path / "a", options)
    )


def test_a_cell_keeps_a_bom_wherever_blocks_start(any_block_size):
    assert as_dict(read("x,n\na,1\n\ufeffb,2\n"))["x"] == ["a", "\ufeffb"]


def test_no_rows():
    assert not read("").schema
    data = read("a,b,c\n", types={"a": "text"}, lists={"b": "|"})
    assert (len(data), repr(dict(data.schema))) == (0, "{'a': text, 'b': int64[*], 'c': int64}")


def test_an_option_for_an_unknown_column_lists_the_columns():
    with pytest.raises(fl.FormatError, match='no column "y", but "n", "x"'):
        read("n,x\n1,2\n", hex=["y"])


@pytest.mark.parametrize(
    "options",
    [
        {"hex": "site_id"},
        {"types": ["a"]},
        {"types": {"a": "date"}},
        {"types": {"a": None}},
        {"lists": {"a": ""}},
        {"hex": ["a"], "types": {"a": "float32"}},
        {"delimiter": '"'},
        {"delimiter": ""},
    ],
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fl.Csv(**options)


def test_a_wide_table(any_block_size):
    numbers = np.random.default_rng(0).integers(0, 255, (5, 300))
    rows = [[f"pixel{n}" for n in range(300)], *numbers.tolist()]
    data = read("".join(",".join(map(str, row)) + "\n" for row in rows))
    np.testing.assert_array_equal([data[name] for name in rows[0]], numbers.T)


def test_an_endless_line_is_refused_before_a_stream_is_copied_whole():
    stream = io.BytesIO(b"a,b\n1," + b"2" * (20 << 20))
    with pytest.raises(fl.FormatError, match=r":2: .*max_line_bytes"):
        fl.read(stream, fl.Csv(max_line_bytes=1000))
    assert stream.tell() < 10 << 20


@pytest.mark.parametrize("start", ["", "\n"])
@pytest.mark.parametrize("repeated", ["name,", '"', "\n"])
def test_a_header_past_its_limit_is_refused(start, repeated):
    with pytest.raises(fl.FormatError, match=r":1: no header ends in the first 256 KiB"):
        read(start + repeated * 300_000 + "a,b\n1,2\n")


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_one_pass_gives_what_two_give(tmp_path, monkeypatch, on_error):
    def outcome(read):
        with warnings.catch_warnings(record=True, action="always") as told:
            try:
                data = read(path, "csv", on_error=on_error, threads=1)
            except fl.FormatError as error:
                return str(error)
        columns = str(data.to_arrow().to_pydict())
        return dict(data.schema), columns, str(data.skipped), [str(w.message) for w in told]

    def in_two_passes(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Scan, "collect", RowSource.collect)  # which does not promise to keep all
            return fl.read(*arguments, **options)

    monkeypatch.setattr("feedline.sources.blocks.BLOCK_BYTES", 32)
    monkeypatch.setattr("feedline.formats.csv.files._SAMPLE_BYTES", 8)
    cells = ["7", "-7", "7.0", "0.5", "0,5", "", "NA", "x", "1e99", "16777217", "1;2"]
    cells += [str(2**53 + 1), str(2**63), str(2**64)]
    path = tmp_path / "a"
    for usual in (["7"], ["7.0"], ["0.5"], ["0,5"], ["7", ""], [""], ["x"], [str(2**63)]):
        for late in cells:
            path.write_text("n;a\n" + "".join(f"1;{cell}\n" for cell in [*usual * 12, late]))
            assert outcome(fl.read) == outcome(in_two_passes), (usual, late)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_short_numbers_are_pythons_or_refused(dtype):
    rng = random.Random(0)
    letters = "0123456789" * 3 + "..-+/:e"
    cells = ["".join(rng.choices(letters, k=rng.randint(1, 17))) for _ in range(4000)]
    cells = [cell for cell in cells if "e" not in cell[:-2] and cell != "-"]

    def by_python(cell):
        try:
            real = float(cell)
        except ValueError:
            return None
        if dtype != "int64":
            return float(np.dtype(dtype).type(real))
        if cell.lstrip("+-").isdigit():
            return int(cell)
        return int(real) if real.is_integer() and abs(real) < 2**53 else None

    expected = [value for value in map(by_python, cells) if value is not None]
    data = read(table_of(cells), "skip", types={"x": dtype}, header=True)
    assert repr(data["x"].tolist()) == repr(expected)


def test_a_doubled_separator_splits_as_python_does_wherever_it_lies():
    cells = ["", ":", "a:", ":a", "a:b", " a", "a "]
    lines = [f"{'x' * size}::{cell}::z" for size in range(1, 70) for cell in cells]
    data = read("\n".join([*lines, "::::"]), names=["a", "b", "c"], delimiter="::")
    rows = [tuple(cell.strip() for cell in line.split("::")) for line in lines]
    assert list(zip(*as_dict(data).values(), strict=True)) == rows


def test_cells_are_split_alike_wherever_they_lie_in_a_line():
    cells = ["", " a", "b ", '"c,"', ' "d" ', 'e"', "f g", "\t"]
    rows = [["x" * size, cell, "z"] for size in range(1, 70) for cell in cells]
    data = read("a,b,c\n" + "".join(",".join(row) + "\n" for row in rows), header=True)
    assert as_dict(data)["b"] == ["", "a", "b", "c,", "d", 'e"', "f g", ""] * 69


@pytest.mark.parametrize("threads", [1, 5])
def test_workers_read_a_plain_file_as_one_reader_would(tmp_path, monkeypatch, threads):
    cells = [f"{n}" if n % 7 else f"a\n{n}" + "\n" * (n % 90) + "z" for n in range(1, 400)]
    text = "\ufeff" + table_of([f'"{cell}"' for cell in cells]) + "1,2,3\r\n0.5,end"
    (path := tmp_path / "a").write_text(text)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50)
    with pytest.warns(UserWarning, match="skipped"):
        data = fl.read(path, on_error="skip", threads=threads)
    assert as_dict(data) == {"n": [*range(399), 0.5], "x": [*cells, "end"]}
    assert [error.line for error in data.skipped] == [text.count("\n")]
