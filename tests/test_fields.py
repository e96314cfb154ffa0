import gzip
import pickle
import warnings

import numpy as np
import pytest
from ragged_data import laid_out

import feedline as fl

CLEAN = "truncate\t0\n1:other\t1\nurl:http://a, b;c\t2\n1:x\t3\n"


def read(tmp_path, content, **options):
    path = tmp_path / "featindex.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return fl.Fields.from_featindex(path, **options)


def test_sizes_give_offsets_and_width():
    fields = fl.Fields(np.array([3, 0, 2]))
    assert (fields.names, fields.offsets, fields.width) == (("0", "1", "2"), (0, 3, 3), 5)
    assert pickle.loads(pickle.dumps(fields)) == fields != fl.Fields([3, 1, 1])


@pytest.mark.parametrize("sizes", [[], [-1], [1.5], 3, "featindex.txt", {1: 2}, [2**62, 2**62]])
def test_wrong_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match=r"size|at least one field"):
        fl.Fields(sizes)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n\n  ").rstrip(),
        CLEAN.replace("\t", "  "),
        CLEAN.replace("\t", ",") + ",\n",
        "".join('"{}";"{}"\n'.format(*line.split("\t")) for line in CLEAN.splitlines()),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_featindex_as_people_save_it(tmp_path, content):
    clean = read(tmp_path, CLEAN)
    assert (clean.names, clean.sizes) == (("truncate", "1", "url"), (1, 2, 1))
    assert read(tmp_path, content) == clean


def test_another_encoding_is_asked_for(tmp_path):
    content = "città:a\t0\n".encode("latin-1")
    with pytest.raises(fl.FormatError, match="encoding="):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding="latin-1").names == ("città",)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1:y", "a tab and an id"),
        ("1:y\t-4", "a tab and an id"),
        ("1:y\t2", "each id once"),
        ("1:y\t4.5", "a whole id"),
        ("1:y\t4.0E+01", "a whole id"),
        ("1:y\t4O1", "a whole id"),
        ("1:y\t4 001", "a whole id"),
        ("bias\t9", "only the bias has no colon"),
        ("1:y\t" + "9" * 19, "18 digits"),
    ],
)
def test_a_bad_line_is_located(tmp_path, line, reason):
    with pytest.raises(fl.FormatError, match=rf"featindex.txt:6: .*{reason}"):
        read(tmp_path, f"{CLEAN}\n{line}\n")


def test_a_row_of_totals_is_no_bias(tmp_path):
    with pytest.raises(fl.FormatError, match=r":3: .*only the bias"):
        read(tmp_path, "a:x\t1\na:y\t2\nTotal\t3\n")


@pytest.mark.parametrize("name", ["ipinyou/featindex.txt", "ipinyou/featindex.fm.txt"])
def test_the_published_files(real_data, expected, name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fields = fl.Fields.from_featindex(real_data / name)
    wanted = expected[name]
    lines = [int(str(warning.message).split(":")[1]) for warning in caught]
    assert (lines, fields.width) == (wanted["malformed_rows"], wanted["rows"])
    every_id = np.arange(fields.width).reshape(1, -1)
    split = laid_out({"ids": every_id, "values": every_id}, fl.by_field(fields))
    found = {key: {"count": len(f.ids), "sum": f.values.sum()} for key, f in split.items()}
    assert list(found.items()) == list(wanted["columns"].items())
    assert all(np.array_equal(field.ids, np.arange(len(field.ids))) for field in split.values())
