"""What each format version stored still opens whole. Never rewrite these files; add a folder."""

import json
import shutil
from pathlib import Path

import pytest
from plain import as_dict, as_lists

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


def test_a_seeded_split_has_the_rows_that_the_first_release_gave():
    """Else a model that was trained before would be validated on its training rows."""
    data = fl.Dataset.from_arrays({"row": list(range(12)), "user": [n % 5 for n in range(12)]})
    parts = [*data.split([0.5, 0.25, 0.25], seed=3), data.split([0.6, 0.4], seed=3, by="user")[0]]
    wanted = [[6, 10, 5, 11, 7, 4], [8, 9, 3], [0, 2, 1], [0, 1, 5, 6, 10, 11]]
    assert [part["row"].tolist() for part in parts] == wanted


def test_a_generated_store_is_found_finished(command, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}

    store = shutil.copytree(VERSIONS[0] / "tours", tmp_path / "tours")
    code, out, _ = command(
        "tsp", "generate", store, "--cities", "5-7", "--count", 6, "--seed", 3, "--json"
    )
    assert code == 0
    assert json.loads(out) == {"dest": str(store), "rows": 6, "solved_now": 0, "unproved": 0}
    assert files(store) == files(VERSIONS[0] / "tours")
    assert as_lists(fl.read(store)["tour"])[0] == [1, 4, 6, 2, 3, 5]
