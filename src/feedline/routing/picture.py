"""Tours or routes of one instance, drawn side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from feedline.columns.column import Array, Ragged, row_count
from feedline.dataset import Dataset, table_of
from feedline.frameworks.figures import new_figure
from feedline.layouts.numeric import as_batch, as_rows
from feedline.routing.inputs import instance_columns, points_in
from feedline.runtime.errors import WrongArgument

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHARED, ONLY_LABEL, ONLY_SHORTEST = "#52606d", "#d55e00", "#0072b2"
MOST_NUMBERED = 50
Edges = set[tuple[int, int]]


def one_instance(name: str, given: object, axes: int) -> Array:
    """One instance's array of `axes` axes. It may be given as a batch of one row."""
    batch = as_batch(name, given)
    if isinstance(batch, Ragged) or batch.ndim == axes + 1:
        if (count := row_count(batch)) != 1:
            raise WrongArgument(f"plot draws one instance, but {name} has {count:,} rows")
        batch = as_rows(batch).values
    return batch


def side_by_side(points: Array, panels: list[tuple[Array, str, str]]) -> Figure:
    """Draw the panels. Each is a tour, a colour for its unshared edges, and a caption."""
    edges = [_edges(tour, len(points)) for tour, _, _ in panels]
    figure = new_figure(5.5 * len(panels), 6)
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, own, (_, colour, caption) in zip(all_axes, edges, panels, strict=True):
        _draw_tour(axes, points, own, set.intersection(*edges), colour)
        axes.set_title(caption, fontsize=11)
    return figure


def points_to_draw(instance: Dataset) -> Array:
    names = instance_columns(table_of(instance).schema)
    points = points_in(instance["points"]).values if "points" in names else np.zeros((0, 2))
    if not len(points):
        raise ValueError("this instance has distances but no points, so there is nothing to draw")
    geographic = "metric" in names and instance["metric"][0].as_py() == "GEO"
    return points[:, ::-1] if geographic else points  # latitude comes first there


def _draw_tour(axes: Axes, points: Array, edges: Edges, shared: Edges, colour: str) -> None:
    from matplotlib.collections import LineCollection as Lines

    scale = min(1.0, 12 / len(points) ** 0.5)
    for chosen, shade, width in ((shared, SHARED, 1.2), (edges - shared, colour, 2.4)):
        ends = np.array(sorted(chosen), int).reshape(-1, 2)
        axes.add_collection(Lines(points[ends], colors=shade, linewidths=width * scale**0.5))
    axes.scatter(*points.T, s=16 * scale**2, color="black", zorder=3)
    for number, point in enumerate(points if len(points) <= MOST_NUMBERED else (), 1):
        axes.annotate(number, point, (4, 4), textcoords="offset points", fontsize=8)
    centre, reach = (points.min(0) + points.max(0)) / 2, 0.56 * np.ptp(points, axis=0).max() or 1
    low, high = centre - reach, centre + reach
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")


def _edges(tour: Array, cities: int) -> Edges:
    ends = np.sort([tour, np.roll(tour, -1)], axis=0) - 1
    return {(a, b) for a, b in ends.T.tolist() if 0 <= a < b < cities}
