"""Folders as other programs leave them: with partitions, staging files, copies and old versions."""

import gzip
import io
import zipfile

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl


def parquet(*values):
    pq.write_table(pa.table({"x": values}), out := io.BytesIO())
    return out.getvalue()


@pytest.fixture(params=["", "memory://"])
def folder(request, tmp_path):
    def filled(files):
        for name, content in files.items():
            with fsspec.open(f"{request.param}{tmp_path}/in/{name}", "wb") as out:
                out.write(content)
        return f"{request.param}{tmp_path}/in"

    return filled


@pytest.mark.parametrize("name", ["_tmp.0_0", "_other/a.parquet", "a.parquet._COPYING_", "_a"])
def test_staging_files_beside_parquet_are_no_data(folder, name):
    assert fl.read(folder({"a.parquet": parquet(1), name: parquet(2)}))["x"].tolist() == [1]


def test_an_underscore_alone_does_not_hide_other_files(folder):
    assert len(fl.read(folder({"_a": b"1 1:1\n", "b": b"1 1:1\n", "_tmp.c": b"1 1:1\n"}))) == 2


def test_a_packed_copy_is_read_once_and_a_false_one_refused(folder):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a", "1 1:1\n")
    copies = {"a": b"1 1:1\n", "a.gz": gzip.compress(b"1 1:1\n"), "a.zip": zipped.getvalue()}
    assert len(fl.read(folder(copies))) == 1
    top = folder({"a.gz": gzip.compress(b"1 1:1\n0 1:1\n")})
    with pytest.raises(fl.FormatError, match=r"a\.gz: .*in a list"):
        fl.read(f"{top}/a*")
    assert len(fl.read([f"{top}/a", f"{top}/a.gz"])) == 3


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("Delta Lake", "_delta_log/0.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v1.metadata.json"),
    ],
)
def test_table_formats_are_refused_by_name(folder, name, own):
    top = folder({"data/day=1/a.parquet": parquet(1), own: b"{}"})
    for source in top, f"{top}/data/day=1", f"{top}/**/*.parquet":
        with pytest.raises(fl.FormatError, match=f"/in: this is a table of {name}"):
            fl.read(source, on_error="skip")
    assert len(fl.read(f"{top}/data/day=1/a.parquet")) == 1


def test_a_table_among_plain_folders_is_refused_too(folder):
    top = folder({f"{name}/a.parquet": parquet(1) for name in "abc"} | {"b/_delta_log/0.json": b""})
    for source in top, f"{top}/*/*.parquet":
        with pytest.raises(fl.FormatError, match="/in/b: this is a table of Delta Lake"):
            fl.read(source)


def test_a_description_beside_json_lines_is_no_record(folder):
    top = folder({"a.jsonl.gz": gzip.compress(b'{"x": 1}\n'), "info.json": b'{"rows": 1}'})
    with pytest.raises(ValueError, match=r'info\.json lies.*"\*\.jsonl\*" or "\*\.\*json\*"'):
        fl.read(top)
    assert list(fl.read(f"{top}/*.jsonl*").schema) == ["x"]
    assert len(fl.read(f"{top}/*.*json*")) == 2


@pytest.mark.parametrize("content", [parquet(5), b"x,y\n5,6\n", b'{"x": 5}\n', b"1 5:1\n"])
def test_partition_keys_are_columns_unless_they_are_spelled_out(folder, tmp_path, content):
    top = folder({f"run=a/day={day}/part": content for day in (1, 2**62)})
    both = [f"{top}/run=a/day={day}/part" for day in (1, 2**62)]
    for source in f"{top}/run=a", f"{top}/run=a/*/part", both:
        data = fl.read(source)
        assert data["day"].tolist() == [1, 2**62] and "run" not in data
    assert fl.convert(top, tmp_path / "store")["run"].to_pylist() == ["a", "a"]
    assert "day" not in fl.read(f"{top}/run=a/day=1")


def test_an_append_gives_the_keys_that_the_store_has(folder, tmp_path):
    top = folder({"day=1/part": parquet(1)})
    fl.convert(top, tmp_path / "with")
    fl.convert(f"{top}/day=1", tmp_path / "without")
    folder({"day=2/part": parquet(2)})
    assert fl.convert(f"{top}/day=2", tmp_path / "with", append=True)["day"].tolist() == [1, 2]
    assert list(fl.convert(top, tmp_path / "without", append=True).schema) == ["x"]


def test_a_file_outside_the_partitions_has_a_null_key(folder):
    data = fl.read(folder({"a": b"1 qid:1 5:1\n", "day=1/b": b"", "day=2/c": b"1 qid:2 5:1\n"}))
    assert np.array_equal(data["day"], [np.nan, 2], equal_nan=True)


def test_a_key_fills_the_gaps_of_a_column_of_its_name(folder):
    files = {
        "day=1/k=a/0.jsonl": b'{"x": 1, "day": 7, "k": "z"}\n',
        "day=2/k=b/0.jsonl": b'{"x": 2}\n',
    }
    data = fl.read(folder(files))
    assert data["day"].tolist() == [7, 2] and data["k"].to_pylist() == ["z", "b"]


def test_parts_of_different_widths_take_the_widest(folder, tmp_path):
    def part(**columns):
        pq.write_table(pa.table(columns), out := io.BytesIO())
        return out.getvalue()

    narrow = part(
        id=np.int32([-1]), real=np.float32([0.5]), mixed=np.int32([2**24 + 1]), ids=[np.uint8([3])]
    )
    wide = part(id=[2**40], real=[0.1], mixed=np.float32([0.5]), ids=[np.int16([-4])])
    top = folder({"0.parquet": narrow, "1.parquet": wide})
    for data in fl.read(top), fl.convert(top, tmp_path / "store"):
        assert data.to_arrow().to_pydict() == {
            "id": [-1, 2**40],
            "real": [0.5, 0.1],
            "mixed": [2**24 + 1, 0.5],
            "ids": [[3], [-4]],
        }
        assert data.schema["id"].dtype == np.int64 and data.schema["ids"].dtype == np.int16
    with pytest.raises(fl.FormatError, match="uint64"):
        fl.read(folder({"2.parquet": part(id=np.uint64([1]), real=[0.0], mixed=[0.0], ids=[[1]])}))


@pytest.mark.parametrize(
    "files",
    [
        (b"1 1:1\n", b"1 qid:2 1:1\n"),
        (b"0 0 1 0 1 1 output 1 2 3 1\n", b"0 0 1 0 1 1\n"),
    ],
)
def test_a_key_stays_where_the_files_differ_in_their_columns(folder, tmp_path, files):
    format = "libsvm" if b":" in files[0] else "pointer"
    top = folder({"day=1/a": files[0], "day=2/a": files[1]})
    for data in fl.read(top, format), fl.convert(top, tmp_path / "store", format):
        assert data["day"].tolist() == [1, 2]
