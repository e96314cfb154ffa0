"""A folder that `feedline prepare clicks --out prepared` finished in a release stays finished."""

import shutil
from pathlib import Path

import feedline as fl

FIRST = Path(__file__).parent / "1"


def test_a_prepared_folder_is_found_finished(command, tmp_path):
    def files(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*.*")}

    out = shutil.copytree(FIRST / "prepared", tmp_path / "prepared")
    assert command("prepare", FIRST / "clicks", "--out", out)[0] == 0
    assert files(out) == files(FIRST / "prepared")
    train = fl.read(out / "train")
    assert train["label"].tolist() == [1, 0, 1, 0]
    assert train["sparse"].tolist() == [[3], [4], [3], [5]]
