"""Tours of one instance, drawn side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from feedline.columns.column import Array, Ragged, row_count
from feedline.dataset import Dataset, table_of
from feedline.frameworks.figures import new_figure
from feedline.layouts.numeric import as_batch, as_rows
from feedline.runtime.errors import WrongArgument
from feedline.tsp.auditing import audit
from feedline.tsp.inputs import from_points, instance_columns, points_in
from feedline.tsp.lengths import fault_of, plain_tours, tour_length
from feedline.tsp.solver import solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHARED, ONLY_LABEL, ONLY_SHORTEST = "#52606d", "#d55e00", "#0072b2"
MOST_NUMBERED = 50
Edges = set[tuple[int, int]]


def plot(points: ArrayLike | Ragged | Dataset, *tours: ArrayLike | Ragged) -> Figure:
    """A Matplotlib figure of `points` [cities, 2], or of a Dataset's one row, with its `tours`.

    Each tour, whose cities count from 1, gets a panel with its length. Edges that are not in all
    of them stand out. It needs the `plot` extra.

    >>> figure = plot([[0, 0], [3, 0], [3, 4]], [1, 2, 3])
    >>> figure.axes[0].get_title()
    'length 12'
    """
    if isinstance(points, Dataset) and len(points) != 1:
        raise ValueError(f"plot draws one instance, not {len(points):,}. Pass data[i : i + 1].")
    if isinstance(points, Dataset):
        cities = _points(points)
    else:
        cities = from_points(points_in(_alone("points", points, 2)[None])).values
    panels: list[tuple[Array, str, str]] = []
    for given in tours:
        tour = _alone("tour", given, 1)
        length = tour_length(points if isinstance(points, Dataset) else cities, tour)
        plain = plain_tours(as_rows(tour[None])).values
        panels.append((plain, ONLY_SHORTEST if panels else ONLY_LABEL, f"length {length:.8g}"))
    return _figure(cities, panels or [(np.zeros(0, int), SHARED, f"{len(cities):,} cities")])


def _alone(name: str, given: object, axes: int) -> Array:
    """One instance's array of `axes` axes. It may be given as a batch of one row."""
    batch = as_batch(name, given)
    if isinstance(batch, Ragged) or batch.ndim == axes + 1:
        if (count := row_count(batch)) != 1:
            raise WrongArgument(f"plot draws one instance, but {name} has {count:,} rows")
        batch = as_rows(batch).values
    return batch


def draw(instance: Dataset, title: str, time_limit: float) -> Figure:
    """A Matplotlib figure of a dataset's one row. Edges that the tours do not share stand out."""
    points = _points(instance)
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
    figure = _figure(points, [*panels, (best, ONLY_SHORTEST, f"{name}: {length:.8g}")])
    figure.suptitle(title, parse_math=False)
    return figure


def _figure(points: Array, panels: list[tuple[Array, str, str]]) -> Figure:
    """Draw the panels. Each is a tour, a colour for its unshared edges, and a caption."""
    edges = [_edges(tour, len(points)) for tour, _, _ in panels]
    figure = new_figure(5.5 * len(panels), 6)
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, own, (_, colour, caption) in zip(all_axes, edges, panels, strict=True):
        _draw_tour(axes, points, own, set.intersection(*edges), colour)
        axes.set_title(caption, fontsize=11)
    return figure


def _points(instance: Dataset) -> Array:
    names = instance_columns(table_of(instance).schema)
    points = points_in(instance["points"]).values if "points" in names else np.zeros((0, 2))
    if not len(points):
        raise ValueError("this instance has distances but no points, so there is nothing to draw")
    geographic = "metric" in names and instance["metric"][0].as_py() == "GEO"
    return points[:, ::-1] if geographic else points  # latitude comes first there


def _edges(tour: Array, cities: int) -> Edges:
    ends = np.sort([tour, np.roll(tour, -1)], axis=0) - 1
    return {(a, b) for a, b in ends.T.tolist() if 0 <= a < b < cities}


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
