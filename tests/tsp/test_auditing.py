import numpy as np
import pytest
from plain import as_lists

import feedline as fl
from feedline import tsp

FIVE = [[0.1, 0.1], [0.4, 0.4], [0.1, 0.4], [0.4, 0.1], [0.25, 0.05]]


def test_gaps_and_invalid_tours():
    tours = [[1, 2, 3, 4, 5], [4, 2, 3, 1, 5], [1, 2, 2, 4, 5], [1, 2, 3, 4], [], [1, 2, 3, 4, 9]]
    found = tsp.audit(fl.Dataset.from_arrays({"points": [FIVE] * 6, "tour": tours}))
    assert found.invalid.tolist() == [2, 3, 4, 5]
    assert found.lengths[:2] == pytest.approx([1.4647559, 1.2162278])
    assert found.optimal.tolist() == [False, True, False, False, False, False]
    assert found.optimal_share == 1 / 6
    assert (round(found.worst_gap, 3), round(found.mean_gap, 3)) == (0.204, 0.102)
    assert as_lists(found.relabelled["tour"]) == [[1, 3, 2, 4, 5]] * 6


def test_optimal_labels_in_any_rotation_and_direction():
    data = tsp.generate(400, (1, 8), seed=0)
    turned = [np.roll(tour[::-1], 2) for tour in as_lists(data["tour"])]
    found = tsp.audit(data.with_columns(tour=turned))
    assert (found.optimal_share, found.worst_gap) == (1, 0)


def test_one_more_is_a_gap_in_whole_distances():
    matrix = np.full((4, 4), 10**11)
    matrix[0, 1] = matrix[1, 0] = 10**11 + 1
    data = fl.Dataset.from_arrays({"distances": [matrix] * 2, "tour": [[1, 2, 3, 4], [1, 3, 2, 4]]})
    assert tsp.audit(data).optimal.tolist() == [False, True]


def test_a_label_that_beats_an_unfinished_search_is_kept():
    data = tsp.generate(1, 80, seed=0)
    found = tsp.audit(data.with_columns(tour=[data["tour"].values[::-1]]), time_limit=1e-9)
    assert (found.proved[0], found.optimal[0], found.gaps[0]) == (False, False, 0)
    assert as_lists(found.relabelled["tour"]) == as_lists(data["tour"])


def test_published_exact_labels(real_data):
    wide = fl.Pointer(dtype="float64")
    assert tsp.audit(fl.read(real_data / "pointer/tsp_10_test_exact.txt", wide)).optimal.all()
    # These labels are close to the shortest tours, but not all of them are that.
    found = tsp.audit(fl.read(real_data / "pointer/tsp200_test_concorde.txt", wide)[:2])
    assert found.proved.all()
    assert found.worst_gap < 5e-3


@pytest.mark.parametrize("name", ["att48", "bayg29", "berlin52", "gr24", "ulysses16"])
def test_published_tsplib_tours(real_data, name):
    folder = real_data / "tsplib"
    data = fl.read(folder / f"{name}.tsp", fl.Tsplib(tour_file=folder / f"{name}.opt.tour"))
    assert tsp.audit(data).optimal.tolist() == [True]


def test_without_labels_or_rows():
    data = tsp.generate(2, 5, seed=0)
    with pytest.raises(ValueError, match='no column "tour"'):
        tsp.audit(data.select("points"))
    assert np.isnan(tsp.audit(data[:0]).mean_gap)
