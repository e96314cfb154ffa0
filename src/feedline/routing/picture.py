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
THIN, BOLD = 1.2, 2.4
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
    figure = maps_of(points, [caption for _, _, caption in panels], first_number=1)
    shared = set.intersection(*edges)
    for axes, own, (_, colour, _) in zip(figure.axes, edges, panels, strict=True):
        draw_edges(axes, points, shared, SHARED, THIN)
        draw_edges(axes, points, own - shared, colour, BOLD)
    return figure


def maps_of(points: Array, captions: list[str], first_number: int) -> Figure:
    """A figure that shows the points under each of the captions."""
    figure = new_figure(5.5 * len(captions), 6)
    all_axes = figure.subplots(1, len(captions), sharex=True, sharey=True, squeeze=False)[0]
    centre, reach = (points.min(0) + points.max(0)) / 2, 0.56 * np.ptp(points, axis=0).max() or 1
    low, high = centre - reach, centre + reach
    numbered = points if len(points) + first_number - 1 <= MOST_NUMBERED else ()
    for axes, caption in zip(all_axes, captions, strict=True):
        axes.scatter(*points.T, s=16 * _mark_size(points) ** 2, color="black", zorder=3)
        for number, point in enumerate(numbered, first_number):
            axes.annotate(number, point, (4, 4), textcoords="offset points", fontsize=8)
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axes.set_title(caption, fontsize=11)
    return figure


def draw_edges(axes: Axes, points: Array, edges: Edges, colour: str, width: float) -> None:
    from matplotlib.collections import LineCollection as Lines

    ends = np.array(sorted(edges), int).reshape(-1, 2)
    width *= _mark_size(points) ** 0.5
    axes.add_collection(Lines(points[ends], colors=colour, linewidths=width), autolim=False)


def one_row(data: Dataset) -> Dataset:
    if len(data) != 1:
        raise ValueError(f"plot draws one instance, not {len(data):,}. Pass data[i : i + 1].")
    return data


def points_to_draw(instance: Dataset) -> Array:
    names = instance_columns(table_of(instance).schema)
    points = points_in(instance["points"]).values if "points" in names else np.zeros((0, 2))
    if not len(points):
        raise ValueError("this instance has distances but no points, so there is nothing to draw")
    geographic = "metric" in names and instance["metric"][0].as_py() == "GEO"
    return points[:, ::-1] if geographic else points  # latitude comes first there


def _mark_size(points: Array) -> float:
    return min(1.0, 12 / len(points) ** 0.5)


def _edges(tour: Array, cities: int) -> Edges:
    ends = np.sort([tour, np.roll(tour, -1)], axis=0) - 1
    return {(a, b) for a, b in ends.T.tolist() if 0 <= a < b < cities}
