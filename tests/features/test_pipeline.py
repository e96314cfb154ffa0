import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.dataset import table_of
from feedline.features import (
    Bucketize,
    Hash,
    Log1p,
    MinMax,
    Pipeline,
    Standardize,
    Vocabulary,
    fitting,
)
from feedline.store.location import LocalFolder

STEPS = [
    Vocabulary("words", min_count=2),
    Vocabulary("grid", shared=True, dtype="int32"),
    Hash("user", 50, prefix="u"),
    Log1p("counts"),
    Standardize("counts"),
    MinMax("price", ranges=[2]),
    Bucketize("age", 5),
]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    words = [[f"w{n}" for n in rng.zipf(1.5, rng.integers(4))] for _ in range(900)]
    return fl.Dataset.from_arrays(
        {
            "label": np.arange(900),
            "words": words,
            "grid": rng.zipf(1.5, (900, 3)),
            "user": rng.integers(99, size=900),
            "counts": rng.exponential(99, (900, 2)),
            "price": rng.standard_normal(900),
            "age": rng.uniform(0, 99, 900),
        }
    )


@pytest.fixture
def pipeline(data):
    return Pipeline(STEPS).fit(data)


def saved_bytes(pipeline, folder):
    pipeline.save(folder)
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_fit_is_the_same_for_any_threads_chunks_and_order(
    data, pipeline, threads, tmp_path, monkeypatch
):
    wanted = pipeline.transform(data)
    monkeypatch.setattr("feedline.features.transformed.PIECE_BYTES", 700 * threads)
    shuffled = data.take(np.random.default_rng(threads).permutation(len(data)))
    other = Pipeline(STEPS).fit(shuffled, threads=threads)
    assert saved_bytes(other, tmp_path / "a") == saved_bytes(pipeline, tmp_path / "b")
    assert_same(other.transform(data, threads=threads), wanted)


def test_summaries_of_parts_merge(data, pipeline):
    whole = fitting.FitPass(STEPS, data.schema)
    for start, stop in pairwise([0, 0, 1, 400, 900]):
        part = pickle.loads(pickle.dumps(whole))
        for chunk in table_of(data[start:stop]).chunks():
            part.add(chunk)
        whole.merge(pickle.loads(pickle.dumps(part.export())))
    [chunk] = table_of(data).chunks()
    merged = fitting.FittedPipeline(whole.run(lambda _: None, 1), data.schema)
    assert as_dict(merged(chunk)) == as_dict(pipeline.transform(data))


def test_the_rows_are_read_once_unless_a_step_waits_for_another(data, monkeypatch):
    table, passes = table_of(data), []
    stream = table.stream
    monkeypatch.setattr(table, "stream", lambda names: passes.append(names) or stream(names))
    counts = Pipeline(STEPS).fit(data)(as_dict(data))["counts"]
    np.testing.assert_allclose([counts.mean(0), counts.std(0)], [[0, 0], [1, 1]], atol=1e-5)
    assert passes == [["words", "grid", "counts", "price", "age"]]
    chained = Pipeline([Standardize("age"), MinMax("age")]).fit(data)({"age": data["age"]})["age"]
    assert (passes[1:], chained.min(), chained.max()) == ([["age"], ["age"]], 0, 1)


def test_a_store_a_loader_and_a_request_give_the_same(data, pipeline, tmp_path):
    wanted = pipeline.transform(data)
    assert wanted["label"].tolist() == list(range(900))
    assert_same(pipeline.transform(data, dest=tmp_path / "store"), wanted)
    assert_same(fl.read(tmp_path / "store"), wanted)
    for number, batch in enumerate(fl.Loader(data, 400, transform=pipeline)):
        assert as_dict(batch) == as_dict(wanted[400 * number : 400 * (number + 1)])
    assert as_dict(pipeline(as_dict(data[:30]))) == as_dict(wanted[:30])
    with pytest.raises(ValueError, match="overwrite"):
        pipeline.transform(data, dest=tmp_path / "store")
    assert_same(pipeline.transform(data[:0], dest=tmp_path / "store", overwrite=True), wanted[:0])


def test_it_survives_saving_and_pickling(data, pipeline, tmp_path):
    wanted = pipeline.transform(data)
    pipeline.save(tmp_path)
    for copy in Pipeline.load(tmp_path), pickle.loads(pickle.dumps(pipeline)):
        assert_same(copy.transform(data), wanted)
        assert (repr(copy), copy.fields) == (repr(pipeline), pipeline.fields)
    assert list(pipeline.fields) == ["words", "grid", "user", "age"]


def test_a_vocabulary_is_a_plain_arrow_file(tmp_path):
    Pipeline([Vocabulary("a")]).fit(fl.Dataset.from_arrays({"a": ["x", "y", "y"]})).save(tmp_path)
    [name] = json.loads((tmp_path / "pipeline.json").read_text())["tables"]
    wanted = {"field": [0, 0], "value": ["y", "x"], "count": [2, 1], "id": [3, 4]}
    assert pa.ipc.open_file(tmp_path / name).read_all().to_pydict() == wanted


@pytest.mark.parametrize("written", [0, 1, 2])
def test_a_failed_save_leaves_the_old_pipeline(data, pipeline, tmp_path, monkeypatch, written):
    pipeline.save(tmp_path)
    other, write, allowed = Pipeline(STEPS).fit(data[:99]), LocalFolder.write, iter(range(written))

    def fill_the_disk(*arguments):
        if next(allowed, None) is None:
            raise OSError("the disk is full")
        write(*arguments)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="full"):
        patched.setattr(LocalFolder, "write", fill_the_disk)
        other.save(tmp_path)
    assert_same(Pipeline.load(tmp_path).transform(data), pipeline.transform(data))
    assert len(saved_bytes(other, tmp_path)) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(version=4), "format version 4.*Upgrade"),
        (lambda saved: saved.pop("steps"), "damaged"),
        (lambda saved: saved.update(tables=["../pipeline.json"]), "damaged"),
        (lambda saved: saved["steps"][0].update(step="Pipeline"), "damaged"),
        (lambda saved: saved["steps"][1]["inputs"][0].update(shape=[2**30]), "damaged"),
        (lambda saved: saved["steps"][1].update(table=0), "damaged"),
        (lambda saved: saved["steps"][4]["learned"].update(shifts=[1, 2, 3]), "damaged"),
    ],
)
def test_a_damaged_or_newer_pipeline_is_refused(pipeline, tmp_path, change, message):
    pipeline.save(tmp_path)
    saved = json.loads((tmp_path / "pipeline.json").read_text())
    change(saved)
    (tmp_path / "pipeline.json").write_text(json.dumps(saved))
    with pytest.raises(fl.StoreError, match=message):
        Pipeline.load(tmp_path)


def test_a_changed_vocabulary_is_refused(pipeline, tmp_path):
    pipeline.save(tmp_path)
    for path in tmp_path.glob("*.arrow"):
        path.write_bytes(path.read_bytes().replace(b"w1", b"w0"))
    with pytest.raises(fl.StoreError, match="has changed"):
        Pipeline.load(tmp_path)


def test_mistakes_are_explained(data, pipeline, tmp_path):
    for call, message in [
        (lambda: Pipeline(STEPS).transform(data), "not fitted"),
        (lambda: Pipeline(STEPS).save(tmp_path), "not fitted"),
        (lambda: Pipeline(STEPS).fit(data[:0]), "no rows"),
        (lambda: Pipeline([Log1p("count")]).fit(data), 'no column "count"'),
        (lambda: pipeline.transform(data.select("label")), 'no column "words"'),
        (lambda: pipeline(data), r"use transform\(data\)"),
        (lambda: Pipeline(Log1p("a")), "a list of steps"),
        (lambda: Log1p(["a", "b"]), "one column's name"),
        (lambda: Vocabulary("a", min_count=0), "min_count"),
        (lambda: Vocabulary("a", dtype="int8"), "dtype"),
        (lambda: Hash("a", 0), "buckets"),
        (lambda: MinMax("a", ranges=[1, 0]), "above 0"),
        (lambda: Bucketize("a", [2, 1]), "must rise"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(FileNotFoundError, match="no saved pipeline"):
        Pipeline.load(tmp_path)


def test_a_load_that_a_save_overtakes_gives_the_new_pipeline(tmp_path, monkeypatch):
    old, new = (Pipeline([Vocabulary("a")]).fit(fl.Dataset.from_arrays({"a": [n]})) for n in (1, 2))
    old.save(tmp_path)
    read = LocalFolder.read

    def overtaken(folder, name):
        if name.endswith(".arrow"):
            monkeypatch.undo()
            new.save(tmp_path)
        return read(folder, name)

    monkeypatch.setattr(LocalFolder, "read", overtaken)
    assert Pipeline.load(tmp_path).decode("a", 3).to_pylist() == [2]


@pytest.mark.parametrize("remote", [False, True])
def test_saves_at_once_leave_one_whole_pipeline(tmp_path, remote):
    folder = f"memory://{tmp_path.name}" if remote else tmp_path
    days = (fl.Dataset.from_arrays({"a": [n]}) for n in range(40))
    pipelines = [Pipeline([Vocabulary("a")]).fit(day) for day in days]
    with ThreadPoolExecutor(4) as pool:
        for first in range(0, 40, 4):
            list(pool.map(lambda pipeline: pipeline.save(folder), pipelines[first : first + 4]))
            assert first <= Pipeline.load(folder).decode("a", 3)[0].as_py() < first + 4
