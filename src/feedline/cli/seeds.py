"""The seed of the commands that generate data."""

import os
import zlib
from typing import Annotated

import typer

Seed = Annotated[
    int | None,
    typer.Option(help="It fixes every row. By default it follows the destination and the count."),
]


def seed_for(given: int | None, dest: str, count: int) -> int:
    """With one default for all destinations, a test file would repeat the training file."""
    return zlib.crc32(os.fsencode(f"{count} {os.path.normpath(dest)}")) if given is None else given
