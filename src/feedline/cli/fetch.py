from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.runtime.errors import WrongArgument
from feedline.sources import published


def fetch(
    names: Annotated[list[str] | None, typer.Argument(help="Such as tsp5_train.zip.")] = None,
    list_all: Annotated[bool, typer.Option("--list", help="List the published files.")] = False,
    json: JsonFlag = False,
) -> None:
    """Download published pointer-network files into the cache, once, and print their paths."""
    if not names and not list_all:
        raise WrongArgument("name a file to fetch, or pass --list to see the names")
    paths = {name: published.cached_path(name) for name in names or published.DRIVE_IDS}
    if not list_all:
        for name in paths:
            published.fetch(name)
    found = {name: path if path.exists() else None for name, path in paths.items()}
    if json:
        print_json([{"name": name, "path": path} for name, path in found.items()])
    elif list_all:
        print_table((name, path or "not downloaded") for name, path in found.items())
    else:
        print(*paths.values(), sep="\n")
