"""A pipeline that a release saved gives what it gave then."""

import shutil
from pathlib import Path

import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.features import Pipeline

HERE = Path(__file__).parent
SECOND = HERE / "prepared_2"
REQUEST = {"a": ["w", "y"], "seen": [["z"], []], "grid": [[9, 3], [1, 7]], "n": [2.0, 6.0]}


@pytest.mark.parametrize("folder", [SECOND / "steps" / "pipeline", HERE / "pipeline_3"])
def test_every_kind_of_step(folder):
    served = as_dict(Pipeline.load(folder)(REQUEST))
    assert served.pop("n") == pytest.approx([0.3236566, 1])
    assert served == {
        "a": [6, 4],
        "seen": [[5], []],
        "grid": [[5, 3], [3, 2]],
        "hashed": [3, 4],
        "bucket": [1, 1],
    }


@pytest.mark.parametrize("name", ["shared", "hashed"])
def test_a_prepared_tables_pipeline_gives_the_rows_of_its_store(name, tmp_path):
    raw = fl.read(SECOND / "monday.csv", fl.Csv(lists={"tags": "|"}, times={"at": "iso"}))
    Pipeline.load(SECOND / name / "pipeline").save(tmp_path)
    for folder in SECOND / name / "pipeline", tmp_path:
        assert_same(Pipeline.load(folder).transform(raw), fl.read(SECOND / name / "train"))


def test_a_store_of_the_release_takes_its_own_fit_alone(tmp_path):
    store = shutil.copytree(SECOND / "steps" / "store", tmp_path / "store")
    day = fl.Dataset.from_arrays(REQUEST)
    with pytest.raises(ValueError, match="another fit"):
        Pipeline.load(SECOND / "steps" / "pipeline").fit(day).transform(
            day, dest=store, append=True
        )
    other = Pipeline.load(SECOND / "steps" / "pipeline").fit(day)
    with pytest.raises(ValueError, match="a fit that it does not remember"):
        other.transform(day).save(store, append=True)
    updated = Pipeline.load(SECOND / "steps" / "pipeline")
    assert updated.transform(day, dest=store, append=True)["a"].tolist() == [3, 4, 3, 6, 4]
