"""A packing drawn in three dimensions, from two opposite sides.

Matplotlib's 3-D axes paint whole faces from back to front, which shows hidden boxes in front of
visible ones. So each pixel is traced to the first box that it meets.
"""

from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np

from feedline.columns.column import Array
from feedline.frameworks.figures import new_figure
from feedline.packing.solver import Packing
from feedline.runtime.errors import WrongArgument
from feedline.runtime.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Directions towards the eye.
VIEWS = {"front": (0.74, 0.52, 0.43), "back": (-0.74, -0.52, 0.43)}
SHADES = np.array([0.86, 0.72, 1.0])
PIXELS = 900
CORNERS = np.array(list(product((0, 1), repeat=3)))


def plot(packed: Packing) -> "Figure":
    """Draw a packing from the front and from the back. This needs the `plot` extra.

    Args:
        packed: A result of `pack`.

    Returns:
        A Matplotlib figure, whose `savefig` writes a file.

    Examples:
        >>> from feedline import packing
        >>> figure = packing.plot(packing.pack([[2, 1, 1], [1, 1, 1]]))
        >>> [axes.get_title() for axes in figure.axes]
        ['front', 'back']
    """
    if not isinstance(packed, Packing):
        raise WrongArgument(f"plot takes what packing.pack gives, not {type(packed).__name__}")
    return draw(packed, f"an order of {len(packed.sequence)}")


def draw(packing: Packing, title: str) -> "Figure":
    """A Matplotlib figure of the bin, its items numbered from 1."""
    if not len(packing.sequence):
        raise ValueError(f"{title} has no items to draw")
    figure = new_figure(11, 6)
    filled = packing.sizes.prod(axis=1).sum() / packing.bin.prod()
    sides = " \N{MULTIPLICATION SIGN} ".join(f"{side:g}" for side in packing.bin)
    facts = f"bin {sides}, area {packing.area:.7g}, {filled:.0%} full"
    figure.suptitle(f"{title}\n{facts}", parse_math=False)
    for axes, (name, eye) in zip(figure.subplots(1, 2), VIEWS.items(), strict=True):
        _draw_view(axes, packing, np.array(eye) / np.linalg.norm(eye))
        axes.set_title(name, color="dimgrey")
    return figure


def _draw_view(axes: "Axes", packing: Packing, eye: Array) -> None:
    right = np.array([-eye[1], eye[0], 0]) / np.hypot(eye[0], eye[1])
    screen = np.stack([right, np.cross(eye, right)])
    outline = (CORNERS * packing.bin) @ screen.T
    centre, reach = outline.mean(axis=0), 0.52 * np.ptp(outline, axis=0).max()
    across, up = np.linspace(centre - reach, centre + reach, PIXELS).T
    items, faces = _trace(packing, screen, eye, across, up)

    palette = np.array(import_extra("matplotlib", "plot").colormaps["Set3"].colors)
    image = np.ones((PIXELS, PIXELS, 4))
    image[..., :3] = palette[items % len(palette)] * SHADES[faces, None]
    image[..., 3] = items >= 0
    surfaces = 3 * items + faces
    image[np.any(np.gradient(surfaces), axis=0)] = (0.15, 0.15, 0.15, 1)
    axes.imshow(image, origin="lower", extent=(across[0], across[-1], up[0], up[-1]), zorder=2)

    for a, b in combinations(range(len(CORNERS)), 2):
        if np.abs(CORNERS[a] - CORNERS[b]).sum() == 1:
            hidden = any((CORNERS[end] == (eye < 0)).all() for end in (a, b))
            axes.plot(*outline[[a, b]].T, "--", color="grey", lw=0.7, zorder=1 if hidden else 3)
    for item in np.unique(items[items >= 0]):
        rows, columns = np.nonzero(
            surfaces == 3 * item + np.bincount(faces[items == item]).argmax()
        )
        if len(rows) > (PIXELS // 40) ** 2:
            middle = np.argmin(np.hypot(rows - rows.mean(), columns - columns.mean()))
            axes.text(across[columns[middle]], up[rows[middle]], item + 1, ha="center", va="center")
    axes.set_axis_off()


def _trace(
    packing: Packing, screen: Array, eye: Array, across: Array, up: Array
) -> tuple[Array, Array]:
    """For each pixel, the item that it shows or -1, and the axis normal to the face shown."""
    items, faces = np.full((len(up), len(across)), -1), np.zeros((len(up), len(across)), int)
    nearest = np.full(items.shape, -np.inf)
    for item, (corner, size) in enumerate(zip(packing.positions, packing.sizes, strict=True)):
        xs, ys = screen @ (corner + CORNERS * size).T
        columns = slice(*np.searchsorted(across, [xs.min(), xs.max()]))
        rows = slice(*np.searchsorted(up, [ys.min(), ys.max()]))
        rays = across[columns, None] * screen[0] + up[rows, None, None] * screen[1]
        walls = (corner - rays) / eye, (corner + size - rays) / eye
        front, back = np.maximum(*walls), np.minimum(*walls).max(axis=2)
        depth = front.min(axis=2)
        seen = (depth > back) & (depth > nearest[rows, columns])
        nearest[rows, columns][seen] = depth[seen]
        items[rows, columns][seen] = item
        faces[rows, columns][seen] = front.argmin(axis=2)[seen]
    return items, faces
