"""A folder that `feedline prepare` finished in a release stays finished."""

import json
import os
import shutil
from pathlib import Path

import pytest

import feedline as fl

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
    """A copy of what the release made from files, as if it had read the files of this copy."""
    folder = shutil.copytree(FIRST / "from_files", tmp_path / "copy")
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
        earlier.setattr("feedline.ingest.scanning.__version__", "0.1.0")
        old = shards()
        assert old and shards() == old
    assert not shards() & old
