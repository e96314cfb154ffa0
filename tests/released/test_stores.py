"""Stores of each version, with appends and options, go on as they began."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from plain import as_dict

import feedline as fl

HERE = Path(__file__).parent


@pytest.fixture(params=[1, 2])
def version(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / f"store_{request.param}", tmp_path / "copy"))
    return request.param


def test_an_append_has_the_options_and_keeps_the_split(version, command):
    before = fl.read("days")
    assert before._table.appended_at == {1: (), 2: (2,)}[version]
    Path("wednesday.csv").write_text("user,site,x\n3,11,-999\n")
    data = fl.convert("wednesday.csv", "days", append=True)
    assert data["site"].tolist() == [0xFF, 0x10, 0x20, 0x11]
    assert np.isnan(data["x"]).tolist() == [True, False, False, True]
    assert data._table.appended_at == (*before._table.appended_at, 3)
    assert json.loads(Path("days/manifest.json").read_text())["version"] == 2
    assert command("check", "days")[0] == 0
    shuffled = fl.convert("wednesday.csv", "shuffled", append=True)
    assert as_dict(shuffled[2:]) == {"user": [3], "site": [0x11]}


def test_version_1_finds_its_input_finished(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "store_1", tmp_path / "copy"))
    manifest, status = Path("shuffled/manifest.json"), Path("monday.csv").stat()
    described = json.loads(manifest.read_text())
    described["origin"][0]["sources"][0] |= {
        "path": str(Path("monday.csv").resolve()),
        "inode": status.st_ino,
        "mtime_ns": status.st_mtime_ns,
        "ctime_ns": status.st_ctime_ns,
    }
    manifest.write_text(text := json.dumps(described))
    format, options = fl.Csv(hex=["site"], missing=["-999"]), {"columns": ["user", "site"]}
    assert len(fl.convert("monday.csv", "shuffled", format, shuffle=True, seed=1, **options)) == 2
    with pytest.raises(FileExistsError):
        fl.convert("monday.csv", "shuffled", format, shuffle=True, seed=2, **options)
    assert manifest.read_text() == text


def test_a_generated_file_is_found_finished(command, tmp_path):
    tours = shutil.copytree(HERE / "store_1", tmp_path / "copy") / "tours.npz"
    out = command("tsp", "generate", tours, "--cities", 5, "--count", 3, "--seed", 1, "--json")[1]
    assert json.loads(out)["solved_now"] == 0


def test_version_2_knows_its_files_and_what_its_columns_mean(tmp_path):
    copy = shutil.copytree(HERE / "store_2", tmp_path / "copy")
    with pytest.warns(UserWarning, match="none added"):
        assert len(fl.convert(copy / "tuesday.csv", copy / "days", append=True)) == 3
    data = fl.read(copy / "histories")
    assert as_dict(data)["history_item"] == [[], [3], []]
    assert data.schema["at"].meaning.zone == "Asia/Tokyo"
    assert data.schema["item"].meaning.ids.reserved
    with pytest.raises(ValueError, match="history_item"):
        data.with_columns(k=[1, 0, 0]).split_at("k", [1])
