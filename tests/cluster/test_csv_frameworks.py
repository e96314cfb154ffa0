import pytest
from plain import assert_same

import feedline as fl
import feedline.ray

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray", "small_tasks")]


def test_the_options_and_the_types_of_the_store_reach_the_workers(tmp_path):
    (tmp_path / "a").write_text("x|1.200,5|2024-01-02|0|1|2\ny|?|2024-01-03T10:00|0|3|4\n")
    (tmp_path / "b").write_text("007|3|2024-01-04|0|5|6\n")
    names = ["site", "price", "at", "unused", "*x"]
    format = fl.Csv(names=names, missing=["?"], thousands=".", times={"at": "iso"})
    columns = ["x", "site", "price", "at"]
    feedline.ray.convert(tmp_path / "a", tmp_path / "store", format, columns=columns)
    data = feedline.ray.convert(
        tmp_path / "b", tmp_path / "store", format, columns=columns, append=True
    )
    assert_same(data, fl.read([tmp_path / "a", tmp_path / "b"], format, columns=columns))
