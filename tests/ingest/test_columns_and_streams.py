"""`columns=`, partition folders, Arrow streams, saved datasets and appending."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.columns.meaning import Meaning
from feedline.formats.tasks import cut_into_tasks
from feedline.ingest.scanning import Scan
from feedline.runtime.errors import SourceChanged
from feedline.sources import blocks


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("format", "text", "columns"),
    [
        ("libsvm", "1 3:1\n" * 30 + "0 qid:4 5:1\n1 2:1\n" + "1 3:1\n" * 30, ["qid", "label"]),
        ("libsvm", "1 3:1\n" * 30 + "0 qid:4 5:1\n", ["qid"]),
        ("slots", "a:1\n" * 30 + "b:2 a:3\n" + "a:1\n" * 30 + "b:0.5\n", ["b"]),
        ("csv", "a,b,c\n1,x,2\n3,y,4.5\n", ["c", "a"]),
        ("ratings", "1,2,3\n4,5,1\n", ["label"]),
        ("jsonl", '{"a": 1}\n' * 30 + '{"b": "x"}\n', ["b"]),
    ],
    ids=range(6),
)
def test_columns_are_those_of_the_whole(tmp_path, monkeypatch, format, text, columns):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    path = saved(tmp_path / "a", text)
    whole = fl.read(path, format, cache=tmp_path / "cache")
    wanted = whole.select(columns)
    whole.save(tmp_path / "whole")
    for source in (path, io.BytesIO(text.encode()), whole, tmp_path / "whole"):
        assert_same(fl.read(source, format, columns=columns), wanted)
    assert_same(fl.read(path, format, columns=columns, cache=tmp_path / "cache"), wanted)
    assert_same(fl.convert(path, tmp_path / "store", format, columns=columns), wanted)
    for source in (path, io.BytesIO(text.encode())):
        with pytest.raises(KeyError, match=f'no column "typo".*"{next(iter(whole.schema))}"'):
            fl.read(source, format, columns=[*columns, "typo"])


@pytest.mark.parametrize("columns", [[], ["a", "a"], [0], {"a"}, 3])
def test_wrong_columns(columns):
    with pytest.raises(ValueError, match="columns"):
        fl.read(io.BytesIO(b"a,b\n1,2\n"), columns=columns)


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_the_keys_of_folders_become_columns(tmp_path, format):
    for x, folder in enumerate(["day=03/city=a%2Fb", "day=10/city=__HIVE_DEFAULT_PARTITION__"]):
        path = saved(tmp_path / folder / "part", f"x\n{x}\n" if format == "csv" else f'{{"x":{x}}}')
        if format == "parquet":
            pq.write_table(pa.table({"x": [x]}), path)
    wanted = {"city": ["a/b", ""], "x": [0, 1], "day": [3, 10]}
    assert as_dict(fl.read(tmp_path, format, columns=list(wanted))) == wanted
    assert as_dict(fl.read(tmp_path, format, columns="day")) == {"day": [3, 10]}


def test_a_stream_is_taken_batch_by_batch_and_may_reuse_its_memory(tmp_path):
    def reader():
        def batches(numbers):
            for day in range(3):
                numbers[:] = day
                yield pa.record_batch({"day": numbers, "gap": [1, None if day else 1]}, schema)

        schema = pa.schema({"day": pa.int64(), "gap": pa.int64()})
        return pa.RecordBatchReader.from_batches(schema, batches(np.empty(2, np.int64)))

    data = fl.convert(reader(), tmp_path / "store")
    assert data["day"].tolist() == [0, 0, 1, 1, 2, 2]
    assert data["gap"].dtype == np.float64
    assert_same(fl.read(reader()), data)
    with pytest.raises(ValueError, match="cannot be cached"):
        fl.read(reader(), cache=True)


def test_a_frame_is_rows_but_a_series_is_paths(tmp_path):
    frame = pl.DataFrame({"tag": ["a", None], "ids": [[1], []]})
    assert as_dict(fl.read(frame)) == {"tag": ["a", ""], "ids": [[1], []]}
    assert fl.read(frame[:0]).schema == fl.read(frame).schema
    assert len(fl.read(pl.Series([str(saved(tmp_path / "a", "1 2:1\n"))] * 2))) == 2


def test_a_folder_of_hugging_face_datasets(tmp_path):
    names = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    train = tmp_path / "train"
    saved(train / "dataset_info.json", "{}")
    saved(train / "state.json", json.dumps({"_data_files": [{"filename": n} for n in names]}))
    for x, name in enumerate([*names, "cache-0f.arrow"]):
        with pa.ipc.new_stream(str(train / name), pa.schema({"x": pa.int64()})) as writer:
            writer.write_table(pa.table({"x": [x]}))
    assert as_dict(fl.read(train)) == {"x": [0, 1]}
    saved(tmp_path / "dataset_dict.json", '{"splits": ["train"]}')
    with pytest.raises(ValueError, match=r"Read one, such as .*train"):
        fl.read(tmp_path)
    (train / names[1]).unlink()
    with pytest.raises(fl.FormatError, match="lacks data-00001"):
        fl.read(train)


def test_lines_are_appended_with_the_types_of_the_store(tmp_path):
    wide = fl.Libsvm(dtype="float64", id_dtype="int32")
    first = fl.convert(io.BytesIO(b"1 qid:7 3:0.5\n"), tmp_path / "store", wide)
    data = fl.convert(io.BytesIO(b"0 4:0.1\n"), tmp_path / "store", append=True)
    assert data.schema == first.schema
    assert data["values"].values.tolist() == [0.5, 0.1]


def test_a_cell_that_does_not_fit_is_an_error_at_its_line(tmp_path):
    format = fl.Ratings(names=["user", "item", "time"])
    fl.convert(io.BytesIO(b"1,2,3\n"), tmp_path / "store", format)
    path = saved(tmp_path / "a", "user,item,time\n1,2,3\n1,2,3.5\n1,2,4\n")
    with pytest.raises(fl.FormatError, match=r'a:3: .*"time", found "3\.5"'):
        fl.convert(path, tmp_path / "store", format, append=True)


@pytest.mark.parametrize(
    ("stored", "fits", "read", "misfit"),
    [
        (np.int32([1]), [2.0], 2, [2**31]),
        (np.int64([1]), np.uint64([2]), 2, np.uint64([2**63])),
        (np.int64([1]), np.int8([2]), 2, pa.array([None], pa.int64())),
        (np.float32([1]), [0.1], float(np.float32(0.1)), [2.0**24 + 1]),
        (np.float64([1]), [2], 2, [2**53 + 1]),
        (["a"], [None], "", [1]),
        ([[1], []], [[]], [], [[0.5]]),
    ],
)
def test_arrow_is_appended_with_the_types_of_the_store(tmp_path, stored, fits, read, misfit):
    store = tmp_path / "store"
    schema = fl.Dataset.from_arrays({"c": stored}).save(store).schema
    pq.write_table(pa.table({"c": fits}), tmp_path / "a")
    for source in (tmp_path / "a", pa.table({"c": fits})):
        data = fl.convert(source, store, append=True)
        assert (data.schema, as_dict(data)["c"][-1]) == (schema, read)
    with pytest.raises(fl.FormatError, match=r'cannot append .* to "c"'):
        fl.convert(pa.table({"c": misfit}), store, append=True)


def test_other_columns_are_refused_before_the_rest_is_read(tmp_path):
    fl.Dataset.from_arrays({"a": [1], "b": [2]}).save(tmp_path / "store")
    batches = iter([pa.record_batch({"a": [1]})] * 3)
    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches)
    with pytest.raises(ValueError, match="cannot append the columns"):
        fl.convert(reader, tmp_path / "store", append=True)
    assert len(list(batches)) == 2


def test_a_side_file_may_not_change(tmp_path):
    groups = saved(tmp_path / "groups", "2\n")
    scan = Scan.of(saved(tmp_path / "a", "1 2:1\n0 3:1\n"), fl.Libsvm(query_file=groups))
    scan.collect()
    groups.unlink()
    saved(groups, "1\n1\n")
    with pytest.raises(SourceChanged):
        scan.collect()


def test_head_shows_accents_under_an_ascii_locale(tmp_path):
    path = saved(tmp_path / "a", "café,n\nZürich,1\n")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "feedline", "head", path]
    shown = subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
    assert rb"caf\xe9  'Z\xfcrich'" in shown


def test_chosen_columns_and_tasks_keep_their_meanings(tmp_path):
    class Zoned(fl.Libsvm):
        def _scan_between(self, *arguments):
            for piece in super()._scan_between(*arguments):
                yield piece._replace(meanings=dict.fromkeys(piece.chunk, Meaning(zone="UTC")))

    (tmp_path / "a").write_text("1 2:3\n" * 100)
    scan = Scan.of(tmp_path / "a", Zoned(), columns="label")
    tasks = cut_into_tasks(scan.format, scan.files, "utf-8", 100)
    pieces = [*scan.pieces(), *(piece for task in tasks for piece in task.pieces(scan.options))]
    assert len(tasks) > 1
    assert all(piece.meanings == {"label": Meaning(zone="UTC")} for piece in pieces)
