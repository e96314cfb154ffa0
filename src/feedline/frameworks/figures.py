"""Matplotlib figures that need no display."""

import io
from pathlib import PurePath
from typing import TYPE_CHECKING

from feedline.runtime.arguments import one_of
from feedline.runtime.extras import import_extra
from feedline.sources.destinations import open_destination

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure, whose size is given in inches."""
    figures = import_extra("matplotlib.figure", "plot")
    return figures.Figure((width, height), 150, layout="constrained")


def picture_format(dest: str) -> str:
    """The format that `dest` ends with, such as "svg". "-" gets a PNG."""
    suffix = ".png" if dest == "-" else PurePath(dest).suffix.lower()
    one_of("the ending of a picture's name", suffix, [".png", ".svg", ".pdf", ".jpg", ".jpeg"])
    return suffix[1:]


def save_figure(figure: "Figure", dest: str) -> None:
    """Write `figure` atomically, in the `picture_format` of `dest`."""
    image = io.BytesIO()
    figure.savefig(image, format=picture_format(dest))
    with open_destination(dest) as out:
        out.write(image.getvalue())
