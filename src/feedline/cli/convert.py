from __future__ import annotations

from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, printable
from feedline.cli.source import Overwrite, Reading, Sources, reads
from feedline.converting import write_file, write_store
from feedline.errors import WrongArgument
from feedline.store.claim import if_exists_from


@reads
def convert(
    sources: Sources,
    dest: Annotated[str, typer.Argument(help="The store's folder or URL; with --to, a file or -.")],
    reading: Reading,
    to: Annotated[str, typer.Option(help="store, or the format of the file to write.")] = "store",
    overwrite: Overwrite = False,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to a store.")] = False,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle fully, on disk.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**64 - 1, help="Of the shuffle.")] = 0,
    json: JsonFlag = False,
) -> None:
    """Stream files into a store, or into another format. After a kill, run it again to go on."""
    if_exists = if_exists_from(overwrite, append)
    source, shuffle_seed = reading.open(sources), seed if shuffle else None
    if to != "store":
        rows = write_file(source, dest, to, if_exists, shuffle_seed)
    elif dest == "-":
        raise WrongArgument("a store is a folder. To write to standard output, pass --to FORMAT.")
    else:
        rows = len(write_store(source, dest, if_exists, shuffle_seed))
    if dest == "-":
        return
    if json:
        print_json({"dest": dest, "rows": rows})
    else:
        print(f"{printable(dest)}: {rows:,} rows")
