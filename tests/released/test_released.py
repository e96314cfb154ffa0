"""What each format version stored still opens whole. Never rewrite these files; add a folder."""

import json
from pathlib import Path

import pytest
from plain import as_dict

import feedline as fl
from feedline.features import Pipeline

VERSIONS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdecimal())


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def saved(request):
    return request.param, json.loads((request.param / "contents.json").read_text())


def test_a_store_with_every_kind_of_column(saved, command):
    folder, contents = saved
    data = fl.read(folder / "store")
    assert repr(data) == contents["repr"]
    assert as_dict(data) == contents["rows"]
    assert command("check", folder / "store")[0] == 0


def test_a_store_with_skipped_lines(saved):
    folder, contents = saved
    assert list(map(str, fl.read(folder / "skipping").skipped)) == contents["skipped"]


def test_a_fitted_pipeline(saved):
    folder, contents = saved
    served = Pipeline.load(folder / "pipeline")(contents["raw"])
    assert as_dict(served) == contents["served"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("shuffled", {"shuffle": True}),
        ("by_length", {"order": fl.by_length("ids")}),
        ("sample", {"order": fl.sample(range(12))}),
        ("downsample", {"order": fl.downsample("flag", {False: 0.5})}),
        ("by_block", {"order": fl.by_block(block_rows=2, window_blocks=2)}),
    ],
)
def test_a_loader_state(saved, name, options):
    folder, contents = saved
    loader = fl.Loader(fl.read(folder / "store"), 2, outputs={"row": "row"}, **options)
    state, rest = contents["states"][name]
    loader.load_state_dict(state)
    assert [batch["row"].tolist() for batch in loader] == rest
