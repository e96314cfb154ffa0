"""A folder that `feedline prepare` finished in a release stays finished."""

import json
import os
import shutil
import warnings
from pathlib import Path

import pytest
from plain import as_dict

import feedline as fl
from feedline.features import Pipeline, Vocabulary

FIRST = Path(__file__).parent / "1"


def files(folder):
    found = (path for path in folder.rglob("[!.]*.*") if path.parent.name != ".prepare")
    return {path.relative_to(folder): path.read_bytes() for path in found}


def test_a_prepared_folder_is_found_finished(command, tmp_path):
    out = shutil.copytree(FIRST / "prepared", tmp_path / "prepared")
    assert command("prepare", FIRST / "clicks", "--out", out)[0] == 0
    assert files(out) == files(FIRST / "prepared")
    train = fl.read(out / "train")
    assert train["label"].tolist() == [1, 0, 1, 0]
    assert train["sparse"].tolist() == [[3], [4], [3], [5]]


@pytest.fixture
def from_files(tmp_path, monkeypatch):
    return moved_copy(FIRST / "from_files", tmp_path, monkeypatch)


def moved_copy(sample, tmp_path, monkeypatch):
    """A copy of what a release made from files, as if it had read the files of this copy."""
    folder = shutil.copytree(sample, tmp_path / "copy")
    monkeypatch.chdir(folder)

    def moved(entry):
        if "inode" not in entry:
            return entry
        facts = Path(entry["path"]).stat()
        times = {"mtime_ns": facts.st_mtime_ns, "ctime_ns": facts.st_ctime_ns}
        return entry | times | {"path": os.path.realpath(entry["path"]), "inode": facts.st_ino}

    for path in folder.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text(), object_hook=moved), indent=1))
    return folder


CALLS = {
    "csv": "prepare train.csv --apply test.csv --out csv --lists genres=| --keep id",
    "criteo": "prepare train.tsv --apply test.tsv --out criteo",
}


@pytest.mark.parametrize("out", CALLS)
def test_a_folder_prepared_from_files_is_found_finished(command, from_files, out):
    before = files(from_files / out)
    assert command(*CALLS[out].split())[0] == 0
    for other in "--min-count 2", "--dtype float64", "--on-error skip":
        code, _, said = command(*CALLS[out].split(), *other.split())
        assert code == 1 and "other settings" in said
    assert files(from_files / out) == before


def test_the_cache_never_serves_rows_of_another_version(tmp_path, monkeypatch):
    def shards():
        fl.read(FIRST / "from_files" / "train.csv", cache=tmp_path)
        return set(tmp_path.rglob("*.arrow"))

    with monkeypatch.context() as earlier:
        earlier.setattr("feedline.store.cache.__version__", "0.1.0")
        old = shards()
        assert old and shards() == old
    assert not shards() & old


def test_files_that_the_release_converted_are_noticed_when_appended(from_files):
    with pytest.warns(UserWarning, match="none added"):
        fl.convert("train.csv", "converted", append=True)


def test_a_folder_of_the_release_is_updated(command, from_files):
    assert "none added" in command("prepare", "train.csv", "--out", "csv", "--update")[2]
    Path("day.csv").write_text("id,click,site,hour,price,genres\n5,1,shop,15,1.5,c|a\n")
    assert command("prepare", "day.csv", "--out", "csv", "--update")[::2] == (0, "")
    assert command(*CALLS["csv"].split())[0] == 0
    train = as_dict(fl.read("csv/train"))
    assert train["sparse"] == [[3, 3], [4, 3], [3, 4], [5, 4]]
    assert train["genres"] == [[4, 3], [], [3], [5, 4]]
    assert fl.read("csv/test")["sparse"].tolist() == [[5, 3]]

    update = "prepare test.tsv --out criteo --update"
    assert "on both sides" in command(*update.split())[2]
    assert command(*update.split(), "--overwrite")[0] == 0
    pipeline, train = Pipeline.load("criteo/pipeline"), fl.read("criteo/train")
    raw = fl.read(["train.tsv", "test.tsv"])["sparse"][:, 25].tolist()
    decoded = pipeline.decode("sparse", train["sparse"][:, 25], field=25)
    assert decoded.fill_null(-1).to_pylist() == raw


def test_a_pipeline_of_the_release_is_updated_and_appends_to_the_store_beside_it(from_files):
    pipeline = Pipeline.load("csv/pipeline")
    row = {"id": [5], "click": [1], "site": ["shop"], "hour": [15], "price": [1.5]}
    day = fl.Dataset.from_arrays(row | {"genres": fl.Ragged.from_lengths(["a"], [1])})
    assert pipeline.update(day).counts("site").tolist() == [0, 0, 0, 2, 1, 1]
    shutil.copytree("csv/train", "alone")
    other = Pipeline([Vocabulary("site", into="sparse")]).fit(day)
    for writer, store in (other, "csv/train"), (pipeline, "alone"):
        with pytest.raises(ValueError, match="no record of the fit"):
            writer.transform(day, dest=store, append=True)
    fl.concat([fl.read("alone"), pipeline.transform(day)]).save("advised")
    advised = pipeline.transform(day, dest="advised", append=True)
    assert advised["sparse"][:, 0].tolist() == [3, 4, 3, 5, 5]
    with warnings.catch_warnings(action="error"):
        pipeline.transform(day, dest="csv/train", append=True)
        train = pipeline.transform(day, dest="csv/train", append=True)
    assert train["sparse"][:, 0].tolist() == [3, 4, 3, 5, 5]


def test_version_2_of_a_pipeline_with_its_store_and_its_update(command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST.parent / "pipeline_2", tmp_path / "copy"))
    assert "none added" in command("prepare", "tuesday.csv", "--out", "week", "--update")[2]
    pipeline = Pipeline.load("week/pipeline")
    served = pipeline([{"item": "d", "history": None, "hour": 9, "at": None, "price": 3}])
    assert as_dict(served) == {"dense": [[1]], "sparse": [[6, 4, 24, 7]], "history": [[]]}
    assert pipeline.counts("history").tolist() == [0, 0, 0, 3, 2, 1, 1]
    day = fl.read("tuesday.csv", fl.Csv(lists={"history": "|"}, times={"at": "iso"}))
    assert len(pipeline.transform(day, dest="week/train", append=True)) == 4


def test_folders_of_the_second_release_stay_finished_and_take_a_day(command, tmp_path, monkeypatch):
    moved_copy(FIRST.parent / "prepared_2", tmp_path, monkeypatch)
    before, flags = files(Path()), "--times at=iso --lists tags=|"
    for call in f"monday.csv --out shared --shared {flags}", "tuesday.csv --out updated --update":
        assert command("prepare", *call.split(), "--apply", "test.csv")[0] == 0
    assert files(Path()) == before

    Path("day.csv").write_text("click,site,at,price,tags\n1,blog,2024-03-07T09:00,2.5,c|d\n")
    call = "prepare day.csv monday.csv --out updated --update --apply test.csv"
    assert command(*call.split())[::2] == (0, "")
    train = as_dict(fl.read("updated/train"))
    assert train["sparse"] == [[4, 9, 0], [3, 14, 1], [5, 9, 2], [6, 9, 3]]
    assert train["tags"] == [[3, 4], [], [5], [5, 6]]
    assert fl.read("updated/test")["sparse"].tolist() == [[5, 23, 5]]


def test_a_folder_of_version_3_knows_its_files_and_how_to_read_more(command, tmp_path):
    out, day = shutil.copytree(FIRST.parent / "prepared_3", tmp_path / "out"), tmp_path / "day.csv"
    day.write_text("click,site,at,price,tags\n1,blog,2024-03-07T09:00,2.5,c|d\n")
    known = [FIRST.parent / "prepared_2" / name for name in ("monday.csv", "tuesday.csv")]
    assert command("prepare", *known, day, "--out", out, "--update")[::2] == (0, "")
    assert as_dict(fl.read(out / "train"))["tags"] == [[3, 4], [], [5], [5, 6]]
