"""Matplotlib figures that need no display."""

import io
from pathlib import PurePath
from typing import Any

from feedline.runtime.arguments import one_of
from feedline.runtime.extras import import_extra
from feedline.sources.destinations import open_destination


def new_figure(width: float, height: float) -> Any:
    """A figure of that size in inches."""
    return import_extra("matplotlib.figure", "plot").Figure(
        (width, height), 150, layout="constrained"
    )


def save_figure(figure: Any, dest: str) -> None:
    """Write `figure` atomically, in the format that `dest` ends with. "-" gets a PNG."""
    suffix = ".png" if dest == "-" else PurePath(dest).suffix.lower()
    one_of("the ending of a picture's name", suffix, [".png", ".svg", ".pdf", ".jpg", ".jpeg"])
    image = io.BytesIO()
    figure.savefig(image, format=suffix[1:])
    with open_destination(dest) as out:
        out.write(image.getvalue())
