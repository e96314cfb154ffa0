from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, complain, print_json, print_table, readable_size
from feedline.runtime.cache_folder import cache_folder
from feedline.store.cache import entries, remove_entry


class Action(StrEnum):
    """What `feedline cache` can do."""

    list = "list"
    clear = "clear"
    path = "path"


def cache(
    action: Annotated[Action, typer.Argument(help="What to do.")] = Action.list,
    folder: Annotated[Path | None, typer.Option(help="A cache folder other than yours.")] = None,
    json: JsonFlag = False,
) -> None:
    """List what the cache holds, clear it, or print its path."""
    root = folder or cache_folder()
    if action is Action.path:
        print(root)
        return
    found = list(entries(root))
    if action is Action.clear:
        busy = [entry for entry in found if not remove_entry(entry)]
        for entry in busy:
            complain("warning", f"{entry.path} is being built, and stays")
        found = [entry for entry in found if entry not in busy]
    total = sum(entry.bytes for entry in found)
    if json:
        listed = [{"name": entry.path.name, "bytes": entry.bytes} for entry in found]
        print_json({"folder": str(root), "bytes": total, "entries": listed})
        return
    print_table((readable_size(entry.bytes), entry.path.name) for entry in found)
    print(f"{readable_size(total)} {'removed from' if action is Action.clear else 'in'} {root}")
