import numpy as np

from feedline.packing import Packing
from feedline.packing.picture import draw


def test_each_view_numbers_just_the_items_that_it_shows():
    # A small box behind a large one.
    positions, sizes = np.array([[1.0, 1, 0], [0, 0, 0]]), np.array([[9.0, 9, 9], [1, 1, 1]])
    packing = Packing(np.array([1, 2]), positions, sizes, np.array([10.0, 10, 9]), 280.0)
    figure = draw(packing, "order 5")
    front, back = ([text.get_text() for text in axes.texts] for axes in figure.axes)
    assert (front, back) == (["1"], ["1", "2"])
    assert "area 280, 81% full" in figure.get_suptitle()
