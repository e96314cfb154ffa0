import math
import pickle

import numpy as np
import pytest
from plain import as_lists, assert_same

import feedline as fl
from feedline import tsp
from feedline.routing.drawing import DISTRIBUTIONS


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_instances_are_the_points_of_generate_and_load(distribution):
    options = {"seed": 3, "distribution": distribution}
    data, lazy = tsp.generate(200, (1, 9), **options), tsp.instances(10**12, (1, 9), **options)
    assert_same(lazy[:200], data.select("points"))
    assert_same(
        pickle.loads(pickle.dumps(lazy)).take([7, 3, 7]), data.select("points").take([7, 3, 7])
    )
    assert_same(tsp.label(lazy[100:200]), data[100:])
    assert_same(tsp.load((1, 9), "train", count=200, **options), data)
    assert 0 <= data["points"].values.min() < data["points"].values.max() <= 1


def test_a_loader_shuffles_a_trillion_instances():
    data = tsp.instances(10**12, 20, seed=0)
    batch = next(iter(fl.Loader(data, 64, shuffle=True, outputs={"points": fl.pad("points")})))
    assert batch["points"].values.shape == (64, 20, 2)
    assert len(np.unique(batch["points"].values, axis=0)) == 64
    assert tsp.instances(0, 20, seed=0)["points"].values.shape == (0, 2)


def test_gaussian_points_are_normal_within_the_square():
    points = tsp.instances(100, 1000, seed=0, distribution="gaussian")["points"].values
    for z in np.linspace(-3, 3, 25):
        share = (math.erf(z / 2**0.5) / math.erf(3 / 2**0.5) + 1) / 2
        assert (points <= 0.5 + z / 6).mean(axis=0) == pytest.approx([share] * 2, abs=0.005)
    assert abs(np.corrcoef(points.T)[0, 1]) < 0.01


def test_clustered_points_leave_much_of_the_square_empty():
    def cells_used(distribution):
        points = tsp.instances(1, 1000, seed=0, distribution=distribution)["points"].values
        return np.count_nonzero(np.histogram2d(*points.T, bins=16, range=[(0, 1)] * 2)[0])

    assert 30 < cells_used("clustered") < 130 and cells_used("uniform") > 240


@pytest.mark.parametrize(
    ("distribution", "points"),
    [
        ("clustered", [0.5474685430526733, 0.15019060671329498]),
        ("gaussian", [0.26688075065612793, 0.42771413922309875]),
    ],
)
def test_the_streams_are_pinned(distribution, points):
    assert as_lists(tsp.instances(10**12, 1, seed=1, distribution=distribution)[-1:]["points"]) == [
        [points]
    ]


def test_wrong_options():
    with pytest.raises(ValueError, match='"uniform", "clustered", "gaussian"'):
        tsp.instances(1, 5, seed=0, distribution="normal")
    for option in {"distribution": "gaussian"}, {"effort": 1}, {"time_limit": 1}:
        with pytest.raises(ValueError, match="a published file has its own"):
            tsp.load(5, "test", published=True, **option)
