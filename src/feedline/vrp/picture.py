"""Routes of one instance, drawn side by side."""

from __future__ import annotations

from itertools import cycle, pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from feedline.columns.column import Array, Ragged
from feedline.dataset import Dataset, table_of
from feedline.routing.picture import (
    BOLD,
    THIN,
    Edges,
    draw_edges,
    maps_of,
    one_instance,
    one_row,
    points_to_draw,
)
from feedline.vrp.auditing import audit
from feedline.vrp.datasets import label
from feedline.vrp.gaps import labels_of
from feedline.vrp.lengths import broken_rule, route_length
from feedline.vrp.problems import problems_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's, which people with a colour blindness can tell apart, and a grey and a violet.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#52606d", "#7a4fc9")


def plot(data: Dataset, *routes: ArrayLike | Ragged) -> Figure:
    """Draws one instance, with a panel for each of `routes`. It needs the extra `plot`.

    The depot is a square, and each vehicle has a colour. Legs that are not in all panels are bold.
    Infeasible routes are a ValueError.

    Args:
        data: A dataset of one row with "points", such as `data[i : i + 1]`.
        *routes: Each is the routes of all vehicles in one list, with 0 between them.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.

    Examples:
        >>> rows = {"points": [[[0, 0], [3, 4], [0, 4]]], "demand": [[0, 5, 5]], "capacity": [10]}
        >>> plot(Dataset.from_arrays(rows), [1, 0, 2]).axes[0].get_title()
        'length 18, 2 vehicles'
    """
    points = points_to_draw(one_row(data))
    given = [one_instance("routes", one, 1) for one in routes]
    panels = [(one, f"length {_summary(data, one)}") for one in given]
    return _side_by_side(points, panels or [(np.zeros(0, int), f"{len(points) - 1:,} customers")])


def draw(instance: Dataset, title: str, effort: float) -> Figure:
    """A figure of the label of a dataset's one row, which may be infeasible, and the best known."""
    points, table, panels = points_to_draw(instance), table_of(instance), []
    given = labels_of(table).values.astype(np.int64) if "routes" in instance else np.zeros(0, int)
    if given.any():
        found = audit(instance, effort=effort)
        best = found.relabelled["routes"].values
        if len(found.invalid):
            [(_, problem)] = problems_of(table)
            caption = f"label: the routes {broken_rule(problem, given)}".replace(", but", ",\nbut")
        else:
            excess = f", {100 * found.gaps[0]:.3g}% longer" if found.gaps[0] else ""
            caption = f"label: {_summary(instance, given)}{excess}"
        panels.append((given, caption))
    else:
        best = label(instance, effort=effort)["routes"].values
    figure = _side_by_side(points, [*panels, (best, f"best found: {_summary(instance, best)}")])
    figure.suptitle(title, parse_math=False)
    return figure


def _summary(instance: Dataset, routes: Array) -> str:
    length = route_length(instance, routes)
    vehicles = int(np.sum((routes != 0) & (np.append(0, routes[:-1]) == 0)))
    return f"{length:.8g}, {vehicles} vehicle{'s' * (vehicles != 1)}"


def _side_by_side(points: Array, panels: list[tuple[Array, str]]) -> Figure:
    figure = maps_of(points, [caption for _, caption in panels], first_number=0)
    fleets = [_legs_by_vehicle(points, routes) for routes, _ in panels]
    shared = set.intersection(*(set().union(*fleet) for fleet in fleets))
    for axes, fleet in zip(figure.axes, fleets, strict=True):
        for legs, colour in zip(fleet, cycle(COLOURS)):
            draw_edges(axes, points, legs & shared, colour, THIN)
            draw_edges(axes, points, legs - shared, colour, BOLD)
        axes.scatter(*points[0], s=70, marker="s", color="white", edgecolors="black", zorder=4)
    return figure


def _legs_by_vehicle(points: Array, routes: Array) -> list[Edges]:
    """In the order of their directions from the depot, so that panels get much the same colours."""
    known = routes[(routes >= 0) & (routes < len(points))].astype(np.int64)
    parts = [part[part != 0] for part in np.split(known, np.flatnonzero(known == 0)) if part.any()]
    parts.sort(key=lambda part: np.arctan2(*(points[part].mean(axis=0) - points[0])))
    return [{(min(leg), max(leg)) for leg in pairwise([0, *part.tolist(), 0])} for part in parts]
