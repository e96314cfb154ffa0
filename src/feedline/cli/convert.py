from typing import Annotated

import typer

from feedline.cli.cluster import RayAddress, connected
from feedline.cli.destination import To, deliver, output_kind
from feedline.cli.output import JsonFlag
from feedline.cli.source import Overwrite, ReadingFlags, Sources, listed_names, reads
from feedline.ingest.converting import reading_of, reordering
from feedline.runtime.errors import WrongArgument
from feedline.store.claim import if_exists_from


@reads
def convert(
    sources: Sources,
    dest: Annotated[str, typer.Argument(help="The store's folder or URL; with --to, a file or -.")],
    reading: ReadingFlags,
    to: To = None,
    overwrite: Overwrite = False,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to a store.")] = False,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle fully, on disk.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**64 - 1, help="Of the shuffle.")] = 0,
    sort_by: Annotated[
        list[str] | None, typer.Option(help="Sort on disk by these columns, as user,time.")
    ] = None,
    ray: RayAddress = None,
    json: JsonFlag = False,
) -> None:
    """Stream files into a store, or into another format. After a kill, run it again to go on."""
    if_exists, to = if_exists_from(overwrite, append), output_kind(dest, to)
    if ray is not None and to != "store":
        raise WrongArgument("--ray writes a store. Convert that to a file in a second step.")
    order = shuffle, seed, listed_names(sort_by) if sort_by else None
    reorder = reordering(*order)
    source = reading.open(sources, like=reading_of(dest) if append and to == "store" else None)
    with connected(ray):
        if ray is not None:
            from feedline.ray.converting import on_ray
            from feedline.ray.sorting import SortedOnRay

            source, reorder = on_ray(source, reading.threads), reordering(*order, SortedOnRay)
        deliver(source, dest, to, if_exists, json, reorder)
