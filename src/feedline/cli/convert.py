from __future__ import annotations

import sys
from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, printable
from feedline.cli.source import Overwrite, Reading, Sources, reads
from feedline.converting import write_store
from feedline.store.claim import if_exists_from


@reads
def convert(
    sources: Sources,
    dest: Annotated[str, typer.Argument(help="The store's folder or URL; with --to, a file or -.")],
    reading: Reading,
    overwrite: Overwrite = False,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to a store.")] = False,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle fully, on disk.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**64 - 1, help="Of the shuffle.")] = 0,
    json: JsonFlag = False,
) -> None:
    """Stream files into a store, or into another format. After a kill, run it again to go on."""
    if_exists = if_exists_from(overwrite, append)
    data = write_store(reading.open(sources), dest, if_exists, seed if shuffle else None)
    if json:
        print_json({"dest": dest, "rows": len(data)})
    else:
        print(f"{printable(dest)}: {len(data):,} rows", file=sys.stderr if dest == "-" else None)
