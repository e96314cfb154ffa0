from typing import Annotated, Any

import typer

from feedline.cli.cluster import RayAddress, connected
from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.cli.source import Overwrite, ReadingFlags, listed_names, reads
from feedline.runtime.urls import without_secrets


def _columns(help: str) -> Any:
    return typer.Option(metavar="NAMES", help=help)


@reads
def prepare(
    train: Annotated[list[str], typer.Argument(metavar="TRAIN...", help="What to fit on.")],
    out: Annotated[str, typer.Option(metavar="FOLDER", help="Where the results go.")],
    reading: ReadingFlags,
    apply: Annotated[
        list[str] | None, typer.Option(metavar="TEST...", help="What to transform only.")
    ] = None,
    min_count: Annotated[
        int | None, typer.Option(min=1, help="Rarer values are unknown. By default 1.")
    ] = None,
    max_size: Annotated[int | None, typer.Option(min=3, help="The most ids of a field.")] = None,
    buckets: Annotated[
        int | None,
        typer.Option("--hash", min=1, max=2**31, help="Hash each field to this many ids instead."),
    ] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Add the fields' offsets, for one embedding table.")
    ] = False,
    label: Annotated[str | None, typer.Option(help="By default, label or click.")] = None,
    counts: Annotated[list[str] | None, _columns("Columns to log-scale, as views,age.")] = None,
    keep: Annotated[list[str] | None, _columns("Columns to pass on as they are.")] = None,
    drop: Annotated[list[str] | None, _columns("Columns to leave out, as id is.")] = None,
    one_table: Annotated[
        list[str] | None, _columns("Columns that share their ids, as item,history.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Add new rows to a finished folder. No id changes.")
    ] = False,
    overwrite: Overwrite = False,
    ray: RayAddress = None,
    json: JsonFlag = False,
) -> None:
    """Turn raw Criteo or a table into stores of ids. After a kill, run it again to go on."""
    from feedline.prepare import job as preparing
    from feedline.prepare.folder import PreparedFolder
    from feedline.prepare.plan import Plan

    plan = Plan(
        min_count=min_count,
        max_size=max_size,
        buckets=buckets,
        shared=shared,
        label=label,
        counts=listed_names(counts or []),
        keep=listed_names(keep or []),
        drop=listed_names(drop or []),
        one_table=[names for group in one_table or [] if (names := listed_names([group]))],
    )
    like = PreparedFolder(out).reading(update=update, apply=bool(apply), overwrite=overwrite)
    sources = reading.open(train, like=like), reading.open(apply, like=like) if apply else None
    run = preparing.prepare
    with connected(ray):
        if ray is not None:
            from feedline.ray.preparing import prepare_on_ray as run  # type: ignore[assignment]
        done = run(*sources, out, plan, update=update, overwrite=overwrite, threads=reading.threads)
    stores = {"train": done.train} | ({} if done.test is None else {"test": done.test})
    sizes = {name: dict(zip(f.names, f.sizes, strict=True)) for name, f in done.fit.fields.items()}
    if json:
        print_json({"rows": {name: len(data) for name, data in stores.items()}, "fields": sizes})
        return
    shown = without_secrets(out).rstrip("/")
    print_table((f"{shown}/{name}", repr(data)) for name, data in stores.items())
    fields = [(column, *field) for column, own in sizes.items() for field in own.items()]
    print()
    print_table([("column", "field", "ids"), *((*names, f"{n:,}") for *names, n in fields)])
