"""The suite that every line format passes. The cases are in twins/line_cases.py."""

import gzip
import io
import itertools
import pickle
import random
import warnings
from dataclasses import replace

import pytest
from plain import as_dict, assert_same
from twins.line_cases import CASES
from twins.line_formats import as_columns

import feedline as fl
from feedline._native import scan as native
from feedline.columns.chunks import chunk_rows
from feedline.formats.base import ScanOptions
from feedline.formats.tasks import cut_into_tasks
from feedline.sources import blocks
from feedline.sources.files import resolve
from feedline.tables.chunked import Chunked


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def cut_every(monkeypatch):
    return lambda size: monkeypatch.setattr(blocks, "BLOCK_BYTES", size)


@pytest.fixture(params=["vector", "portable"])
def either_code(request):
    native.allow_vector_code(request.param == "vector")
    yield
    native.allow_vector_code(True)


def good_lines(case, count, seed=0):
    rng = random.Random(seed)
    return [case.line(rng) for _ in range(count)]


def text_of(case, lines):
    return (case.header + "".join(f"{line}\n" for line in lines)).encode()


def read(case, text, **options):
    with warnings.catch_warnings(action="ignore"):
        return fl.read(io.BytesIO(text), case.format, **options)


def assert_holds(data, rows, case):
    # As text, NaN equals itself, and 1 differs from 1.0.
    found, wanted = as_dict(data), as_columns(rows, case.format)
    assert found.keys() == wanted.keys()
    for name in wanted:
        assert list(map(repr, found[name])) == list(map(repr, wanted[name])), name


def with_bad_lines(case):
    """Good lines with the bad ones between, and the line numbers of the latter."""
    lines = good_lines(case, 2 * len(case.bad_lines) + 2)
    places = range(2, 3 * len(case.bad_lines), 3)
    for place, bad in zip(places, case.bad_lines, strict=True):
        lines.insert(place, bad)
    return lines, [place + 1 + case.header.count("\n") for place in places]


def joined(pieces, case, schema):
    chunks = [case.format._conform(p.chunk, schema) for p in pieces if chunk_rows(p.chunk)]
    return fl.Dataset(Chunked(chunks))


def test_equals_its_twin(case, either_code):
    lines = good_lines(case, 300)
    assert_holds(read(case, text_of(case, lines)), [case.row(x, case.format) for x in lines], case)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.strict])
def test_a_mangled_line_is_refused_or_read_as_the_twin_does(name, either_code):
    case, rng = CASES[name], random.Random(1)
    lines, rows, refused = good_lines(case, 1000), [], []
    for number, line in enumerate(lines):
        if number > 1:
            at = rng.randrange(len(line) + 1)
            junk = rng.choice(["", *" \t:.-+,#e09x/\0é", "1" * 12, "nan"])
            lines[number] = line[:at] + junk + line[at + rng.choice([0, 1, 1, 4]) :]
        try:
            rows += filter(None, [case.row(lines[number], case.format)])
        except ValueError:
            refused.append(number + 1 + case.header.count("\n"))
    data = read(case, text_of(case, lines), on_error="skip")
    assert [error.line for error in data.skipped] == refused
    assert_holds(data, rows, case)


def test_a_block_may_end_at_any_byte(case, cut_every):
    text = text_of(case, good_lines(case, 3)).replace(b"\n", b"\r\n")
    whole = read(case, text)
    for size in range(1, len(text) + 2):
        cut_every(size)
        assert_same(read(case, text, threads=1), whole)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_threads_and_files_change_nothing(case, threads, cut_every, tmp_path):
    lines = good_lines(case, 60)
    whole = read(case, text_of(case, lines))
    parts = [b"", text_of(case, lines[:1]), b"\n \n", text_of(case, lines[1:40])]
    parts += [gzip.compress(text_of(case, lines[40:])), b""]
    for number, part in enumerate(parts):
        (tmp_path / f"part-{number}").write_bytes(part)
    cut_every(100)
    assert_same(fl.read(tmp_path, case.format, threads=threads), whole)


VARIANTS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "cr-crlf": lambda text: text.replace(b"\n", b"\r\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "blank-lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n  \n"),
    "blanks-around": lambda text: b" " + text.replace(b"\n", b"  \n "),
    "no-final-newline": lambda text: text[:-1],
    "two-gzip-streams": lambda text: gzip.compress(text[:50]) + gzip.compress(text[50:]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_ordinary_variant_reads_as_the_clean_file(case, variant, cut_every):
    lines = good_lines(case, 12)
    clean = text_of(case, sorted(lines, key=len))
    whole = read(case, clean)
    for size in (1 << 20, 37):
        cut_every(size)
        assert_same(read(case, VARIANTS[variant](clean)), whole)


def test_another_encoding_is_read_or_named(case):
    clean = text_of(case, good_lines(case, 12))
    wide = clean.decode().encode("utf-16")
    assert_same(read(case, wide, encoding="utf-16"), read(case, clean))
    with pytest.raises(fl.FormatError, match="encoding="):
        read(case, wide, on_error="skip")


def test_an_empty_file_is_an_empty_dataset(case):
    assert [len(read(case, text)) for text in (b"", b"\n\n", b"\xef\xbb\xbf")] == [0, 0, 0]


@pytest.mark.parametrize("size", [1, 64, 1 << 20])
def test_bad_lines_are_located_and_leave_no_trace(case, size, cut_every):
    lines, numbers = with_bad_lines(case)
    clean = read(case, text_of(case, [line for line in lines if line not in case.bad_lines]))
    cut_every(size)
    with pytest.raises(fl.FormatError) as raised:
        read(case, text_of(case, lines), threads=3)
    assert (raised.value.path, raised.value.line) == ("<stream>", numbers[0])
    data = read(case, text_of(case, lines), threads=3, on_error="skip")
    assert [error.line for error in data.skipped] == numbers
    assert_same(data, clean)


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_the_line_limit_is_exact_and_never_skipped(case, size, cut_every):
    text = text_of(case, good_lines(case, 5)).replace(b"\n", b"\r\n")
    lengths = [len(line) for line in text.splitlines()]
    cut_every(size)

    def read_within(limit):
        limited = case._replace(format=replace(case.format, max_line_bytes=limit))
        return read(limited, text, on_error="skip")

    assert len(read_within(max(lengths))) == 5
    with pytest.raises(fl.FormatError, match="max_line_bytes") as raised:
        read_within(max(lengths) - 1)
    assert raised.value.line == lengths.index(max(lengths)) + 1


def test_a_scan_goes_on_from_any_bookmark(case, cut_every, tmp_path):
    text = b"\xef\xbb\xbf" + text_of(case, with_bad_lines(case)[0][:12])
    (tmp_path / "a").write_bytes(text)
    (tmp_path / "b").write_bytes(gzip.compress(text))
    cut_every(1)

    def scan(after=None):
        return list(case.format._scan(resolve(tmp_path), ScanOptions(skip_errors=True), after))

    def faults(pieces):
        return [str(error) for piece in pieces for error in piece.skipped]

    pieces, whole = scan(), fl.concat([read(case, text, on_error="skip")] * 2)
    for done, piece in enumerate(pieces, 1):
        rest = scan(piece.bookmark)
        assert faults(rest) == faults(pieces[done:])
        assert_same(joined([*pieces[:done], *rest], case, whole.schema), whole)


@pytest.mark.parametrize("task_bytes", [1, 200, 1 << 20])
def test_tasks_give_the_same_rows_and_line_numbers(case, task_bytes, cut_every, tmp_path):
    lines, numbers = with_bad_lines(case)
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbf" + text_of(case, lines))
    files, options = resolve(tmp_path), ScanOptions(skip_errors=True)
    tasks = pickle.loads(pickle.dumps(cut_into_tasks(case.format, files, "utf-8", task_bytes)))
    assert task_bytes > 1 or len(tasks) >= len(lines)
    cut_every(1)
    found = [list(task.pieces(options)) for task in tasks]
    before = itertools.accumulate((task.lines for task in tasks), initial=0)
    assert numbers == [
        lines + error.line
        for pieces, lines in zip(found, before, strict=False)
        for piece in pieces
        for error in piece.skipped
    ]
    whole = read(case, text_of(case, lines), on_error="skip")
    assert_same(joined(itertools.chain(*found), case, whole.schema), whole)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.writes])
def test_what_is_written_reads_back_equal(name, tmp_path, cut_every):
    case = CASES[name]
    cut_every(3000)
    data = read(case, text_of(case, good_lines(case, 200)))
    for number, rows in enumerate([data, data[::-1]]):
        fl.write(rows, tmp_path / str(number), case.format)
        assert_same(fl.read(tmp_path / str(number), case.format).select(*rows.schema), rows)
