import time

import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict, assert_same
from records import dataset_of, plain_rows

import feedline as fl
from feedline import features
from feedline.ray import from_ray, to_ray

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray", "small_tasks")]


def blocks(ray, *columns):
    return ray.data.from_arrow([pa.table(block) for block in columns])


def test_every_kind_of_column_comes_back_as_it_was(tmp_path):
    data = dataset_of(plain_rows(100)).with_columns(
        mask=np.arange(200).reshape(100, 2) % 3 == 0,
        when=np.arange(100).astype("datetime64[ms]"),
        half=np.ones((100, 3), np.float16),
        none=np.ones((100, 0), np.float32),
    )
    view = data.save(tmp_path / "store")[::-2]
    for rows in data, view, data[:0]:
        assert_same(from_ray(to_ray(rows)), rows)
    assert_same(from_ray(to_ray(view), dest=tmp_path / "copy"), view)


def test_ray_sees_the_rows_in_order_with_fixed_axes_as_arrays():
    rows = plain_rows(100)
    batch = to_ray(dataset_of(rows)).take_batch(100)
    assert batch["row"].tolist() == rows["row"]
    assert (batch["grid"].dtype, batch["grid"].tolist()) == (np.int16, rows["grid"])
    assert [ids.tolist() for ids in batch["ids"]] == rows["ids"]


def test_order_is_kept_when_the_first_block_is_slow(ray):
    def slow_at_first(batch):
        time.sleep(2 * (batch["id"][0] == 0))
        return batch

    dataset = ray.data.range(60, override_num_blocks=6).map_batches(slow_at_first, batch_size=None)
    assert from_ray(dataset)["id"].tolist() == list(range(60))
    assert not dataset.context.execution_options.preserve_order


def test_the_tensors_that_ray_makes_of_arrays(ray, tmp_path):
    def tensors(batch):
        # The first block's rows are equally long, so Ray gives it a tensor of fixed shape.
        points = [np.full((max(r - 1, 1), 2), r, np.float32) for r in batch["id"]]
        return {"points": points, "grid": np.ones((len(points), 2, 3), np.int8)}

    dataset = blocks(ray, {"id": [0, 1, 2]}, {"id": [3, 4]}).map_batches(tensors, batch_size=None)
    for data in from_ray(dataset), from_ray(dataset, dest=tmp_path / "store"):
        assert repr(data) == "Dataset(5 rows; points: float32[*, 2], grid: int8[2, 3])"
        assert as_dict(data)["points"] == [[[r, r]] * max(r - 1, 1) for r in range(5)]


def test_blocks_of_different_types_agree(ray, tmp_path):
    dataset = blocks(
        ray,
        {"ids": [[]], "name": [None], "n": [1]},
        {"ids": [[2**60 + 1]], "name": ["a"], "n": [2]},
        {"ids": [[]], "name": [None], "n": [None]},
        {"n": [4], "ids": [[3]], "name": ["b"]},
    )
    wanted = {"ids": [[], [2**60 + 1], [], [3]], "name": ["", "a", "", "b"], "n": [1, 2, np.nan, 4]}
    for dest in None, tmp_path / "store":
        assert_same(from_ray(dataset, dest=dest), fl.Dataset.from_arrays(wanted))


def test_what_no_dataset_holds(ray):
    with pytest.raises(ValueError, match="some rows have the columns"):
        from_ray(blocks(ray, {"a": [1]}, {"b": [1]}))
    with pytest.raises(ValueError, match="differ in their types"):
        from_ray(blocks(ray, {"a": [1]}, {"a": ["x"]}))
    assert as_dict(from_ray(blocks(ray, {"a": [{"b": 1}]}, {"a": [{"b": 2}]}))) == {"a.b": [1, 2]}
    images = ray.data.from_items([{"x": np.ones((2, n))} for n in (2, 3)], override_num_blocks=1)
    with pytest.raises(ValueError, match="differ in more than their first axis"):
        from_ray(images)
    with pytest.raises(ValueError, match=r"expected a ray\.data\.Dataset, found list"):
        from_ray([1])
    with pytest.raises(ValueError, match="Pass its folder as dest"):
        from_ray(images, overwrite=True)


def test_columns_remember_their_fit_their_history_and_their_zone(ray):
    zoned = pa.array(range(100), pa.timestamp("s", "Asia/Tokyo"))
    rows = fl.Dataset.from_arrow(
        pa.table({"user": np.arange(100) % 9, "item": range(100), "at": zoned})
    )
    rows = rows.with_history("item", by="user", time="at")
    rows = features.Pipeline([features.Hash("item", 7)]).fit(rows).transform(rows)
    back = from_ray(to_ray(rows).repartition(3))
    assert [k.meaning for k in back.schema.values()] == [k.meaning for k in rows.schema.values()]


def test_blocks_of_dates_and_of_zoned_times_join(ray):
    block = {"day": pa.array([1], pa.date32()), "at": pa.array([1], pa.timestamp("s", "UTC"))}
    assert from_ray(blocks(ray, block, block))["day"].astype(int).tolist() == [86400] * 2


def test_a_limit_counts_rows_and_an_old_ray_is_refused(ray, monkeypatch):
    data = dataset_of(plain_rows(100))
    assert from_ray(to_ray(data).limit(3))["row"].tolist() == data["row"][:3].tolist()
    monkeypatch.setattr(ray, "__version__", "2.52.1")
    with pytest.raises(ImportError, match=r"needs ray 2\.53"):
        to_ray(data)
