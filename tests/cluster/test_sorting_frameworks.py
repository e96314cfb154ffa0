import pytest
from plain import assert_same
from sortable import in_order, sortable

import feedline as fl
import feedline.ray

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray")]


@pytest.mark.parametrize("names", [["text", "time"], ["real", "wide"], ["same"]], ids=",".join)
def test_the_cluster_sorts_as_one_machine_does(tmp_path, monkeypatch, names):
    monkeypatch.setattr("feedline.ray.tasks.TASK_BYTES", 20_000)
    data = sortable(700)
    fl.write(data, tmp_path / "log", "parquet")
    stored = feedline.ray.convert(tmp_path / "log", tmp_path / "store", sort_by=names)
    assert stored["row"].tolist() == in_order(data, names)
    assert_same(stored, data.sort_by(names))
    assert stored._table.from_sorted_store


def test_no_rows(tmp_path):
    assert_same(feedline.ray.convert(sortable(0), tmp_path, sort_by="few"), sortable(0))
