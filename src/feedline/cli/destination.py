"""The output of the commands that write rows: a store, or one file of some format."""

from pathlib import PurePath
from typing import Annotated

import typer

from feedline.cli.output import complain, print_json
from feedline.formats.registry import FORMATS
from feedline.ingest.converting import write_file, write_store
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.urls import without_secrets
from feedline.store.claim import IfExists
from feedline.store.source import RowSource

To = Annotated[str, typer.Option("--to", help="store, or the format of the file to write.")]


def deliver(
    source: RowSource,
    dest: str,
    to: str,
    if_exists: IfExists,
    json: bool,
    shuffle_seed: int | None = None,
) -> None:
    """Write the rows, and say how many there are unless they went to standard output."""
    if to != "store":
        rows = write_file(source, dest, to, if_exists, shuffle_seed)
    elif dest == "-":
        raise WrongArgument("a store is a folder. To write to standard output, pass --to FORMAT.")
    else:
        if (suffix := PurePath(dest).suffix[1:].lower()) in FORMATS:
            complain(
                "warning",
                f"this writes a store, which is a folder. For a file, pass --to {suffix}.",
            )
        rows = len(write_store(source, dest, if_exists, shuffle_seed))
    if dest != "-":
        report_rows(dest, rows, json)


def report_rows(dest: str, rows: int, json: bool) -> None:
    dest = without_secrets(dest)
    if json:
        print_json({"dest": dest, "rows": rows})
    else:
        print(f"{printable(dest)}: {rows:,} rows")
