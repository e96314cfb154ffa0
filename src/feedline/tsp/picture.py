"""Tours of one instance, drawn side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from feedline.columns.column import Array, Ragged
from feedline.dataset import Dataset
from feedline.layouts.numeric import as_rows
from feedline.routing.inputs import from_points, points_in
from feedline.routing.picture import (
    ONLY_LABEL,
    ONLY_SHORTEST,
    SHARED,
    one_instance,
    one_row,
    points_to_draw,
    side_by_side,
)
from feedline.routing.tours import fault_of, plain_tours
from feedline.tsp.auditing import audit
from feedline.tsp.lengths import tour_length
from feedline.tsp.solver import solve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(points: ArrayLike | Ragged | Dataset, *tours: ArrayLike | Ragged) -> Figure:
    """Draws tours of one instance side by side. It needs the `plot` extra.

    Each tour gets a panel with its length. Edges that are not in all of them stand out.

    Args:
        points: The cities, [cities, 2], or a dataset of one row.
        *tours: Any number of tours, whose cities count from 1.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> figure = plot([[0, 0], [3, 0], [3, 4]], [1, 2, 3])
        >>> figure.axes[0].get_title()
        'length 12'
    """
    if isinstance(points, Dataset):
        cities = points_to_draw(one_row(points))
    else:
        cities = from_points(points_in(one_instance("points", points, 2)[None])).values
    panels: list[tuple[Array, str, str]] = []
    for given in tours:
        tour = one_instance("tour", given, 1)
        length = tour_length(points if isinstance(points, Dataset) else cities, tour)
        plain = plain_tours(as_rows(tour[None])).values
        panels.append((plain, ONLY_SHORTEST if panels else ONLY_LABEL, f"length {length:.8g}"))
    return side_by_side(cities, panels or [(np.zeros(0, int), SHARED, f"{len(cities):,} cities")])


def draw(instance: Dataset, title: str, time_limit: float) -> Figure:
    """A Matplotlib figure of a dataset's one row. Edges that the tours do not share stand out."""
    points = points_to_draw(instance)
    label = plain_tours(as_rows(instance["tour"])).values if "tour" in instance else np.zeros(0)
    if len(label):
        found = audit(instance, time_limit=time_limit)
        best, length = found.relabelled["tour"].values, found.relabelled["length"][0]
        proved = found.proved[0]
        if len(found.invalid):
            caption = f"label: no tour, as {fault_of(label, len(points))}"
        else:
            verdict = "optimal" if found.optimal[0] else f"{100 * found.gaps[0]:.3g}% too long"
            unsure = not proved and not found.gaps[0]
            caption = f"label: {found.lengths[0]:.8g}" + ("" if unsure else f", {verdict}")
        panels = [(label, ONLY_LABEL, caption)]
    else:
        best, length, _, proved = solve(instance, time_limit=time_limit)
        panels = []
    name = "shortest" if proved else "best found, unproved"
    figure = side_by_side(points, [*panels, (best, ONLY_SHORTEST, f"{name}: {length:.8g}")])
    figure.suptitle(title, parse_math=False)
    return figure
