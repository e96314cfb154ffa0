"""The output of the commands that write rows: a store, or one file of some format."""

from pathlib import PurePath
from typing import Annotated

import typer

from feedline.cli.output import print_json
from feedline.formats.registry import FORMATS
from feedline.ingest.converting import Reorder, write_file, write_store
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.urls import without_secrets
from feedline.store.claim import IfExists
from feedline.store.source import RowSource

To = Annotated[str | None, typer.Option(help="store (the default), or the format of a file.")]


def output_kind(dest: str, to: str | None) -> str:
    """What --to names, or "store". A name such as rows.parquet is in doubt without the flag."""
    if to is None and (suffix := PurePath(dest).suffix[1:].lower()) in FORMATS:
        raise WrongArgument(f"pass --to {suffix} for a file, or --to store for a store's folder")
    if to in (None, "store") and dest == "-":
        raise WrongArgument("a store is a folder. To write to standard output, pass --to FORMAT.")
    return to or "store"


def deliver(
    source: RowSource,
    dest: str,
    to: str,
    if_exists: IfExists,
    json: bool,
    reorder: Reorder | None = None,
) -> None:
    """Write the rows, in another order if there is a `reorder`, and print how many there are."""
    if to == "store":
        rows = len(write_store(source, dest, if_exists, reorder))
    else:
        rows = write_file(source, dest, to, if_exists, reorder)
    if dest != "-" and json:
        print_json({"dest": without_secrets(dest), "rows": rows})
    elif dest != "-":
        print(f"{printable(without_secrets(dest))}: {rows:,} rows")
