import numpy as np
import pyarrow as pa
import pytest
from twins.tours import matrix_of

import feedline as fl
from feedline import tsp

TRIANGLE = [[0, 0], [3, 0], [3, 4]]


@pytest.fixture(scope="module")
def shuffled():
    """Instances with random tours, and the lengths of those."""
    rng = np.random.default_rng(0)
    points = [rng.random((n, 2)) for n in rng.integers(1, 12, 60)]
    points[3][-1] = 0  # a lawful city that looks like padding
    tours = [rng.permutation(len(row)) for row in points]
    lengths = [matrix_of(p)[t, np.roll(t, 1)].sum() for p, t in zip(points, tours, strict=True)]
    return fl.Dataset.from_arrays({"points": points, "tour": [t + 1 for t in tours]}), lengths


def test_every_layout_of_a_batch_gives_the_same_lengths(shuffled):
    data, wanted = shuffled
    layouts = {
        "right": fl.pad("points"),
        "left": fl.pad("points", side="left", fill=np.nan),
        "filled": fl.pad("points", fill=-1, length=20),
        "stopped": fl.pad("tour", terminal=0),
        "late": fl.pad("tour", side="left"),
    }
    batch = data.batch(layouts)
    plain = batch["right"].values, batch["filled"].values
    for points in data["points"], batch["right"], batch["left"], *plain:
        for tours in data["tour"], batch["stopped"], batch["late"], batch["stopped"].values:
            np.testing.assert_allclose(tsp.tour_length(points, tours), wanted, rtol=1e-14)


@pytest.mark.parametrize("tour", [[1, 2, 3], [2, 1, 3, 2], [3, 1, 2, 0, 0], [1, 2, 3, 1, 0]])
def test_one_instance(tour):
    assert tsp.tour_length(TRIANGLE, tour) == 12
    assert isinstance(tsp.tour_length(TRIANGLE, tour), float)


@pytest.mark.parametrize(
    ("points", "tour", "message"),
    [
        (TRIANGLE, [1, 2, 2], "repeats city 2"),
        (TRIANGLE, [1, 2, 4], "names city 4"),
        (TRIANGLE, [1, -1, 3], "names city -1"),
        (TRIANGLE, [1, 3], "leaves out city 2"),
        (TRIANGLE, [0, 1, 2], "add 1 to cities that count from 0"),
        ([TRIANGLE], [[0, 1, 2]], "row 0 .* add 1"),
        ([[[0, 0], [0, 1], [1, 0], [1, 1]]], [[0, 1, 3, 2]], "row 0 .* add 1"),
        ([TRIANGLE] * 2, [[1, 2, 3], [0, 0, 0]], "row 1 .* leaves out city 1"),
        ([TRIANGLE] * 2, [[1, 2, 3]], "1 tours for 2 instances"),
        ([TRIANGLE], [1, 2, 3], r"shape \[cities\]"),
        (TRIANGLE, [1.0, 2.0, 3.0], "whole numbers"),
        ([[0, 0, 0]], [1], r"shape \[cities, 2\]"),
        ([[0, np.nan]], [1], "finite"),
    ],
)
def test_what_is_no_tour_is_an_error(points, tour, message):
    with pytest.raises(ValueError, match=message):
        tsp.tour_length(points, tour)


def test_lists_of_rows_and_arrow_lists_of_lists():
    points, tours = [TRIANGLE, TRIANGLE[:2]], [[1, 2, 3], [1, 2]]
    assert tsp.tour_length(points, tours).tolist() == [12, 6]
    data = fl.Dataset.from_arrow(pa.table({"points": points, "tour": tours}))
    assert tsp.label(data)["length"].tolist() == tsp.audit(data).lengths.tolist() == [12, 6]
    for wrong in [[[0, 0], [1]]], [[[0, 0, 0]]]:
        with pytest.raises(ValueError, match="points"):
            tsp.label(fl.Dataset.from_arrow(pa.table({"points": wrong})))
