from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Annotated

import numpy as np
import typer

from feedline import packing
from feedline.cli.destination import To, deliver, output_kind
from feedline.cli.output import JsonFlag, print_json
from feedline.cli.ranges import count_range
from feedline.cli.seeds import Seed, seed_for
from feedline.cli.source import Overwrite, ReadingFlags, Sources, reads
from feedline.dataset import Dataset, rows_of
from feedline.formats.recognition import recognise
from feedline.formats.registry import given_format
from feedline.frameworks.figures import save_figure
from feedline.ingest.converting import check_free
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan
from feedline.packing.datasets import packings
from feedline.packing.picture import draw
from feedline.packing.solver import RULES
from feedline.runtime.arguments import one_of, whole_number
from feedline.runtime.errors import FormatError, printable
from feedline.sources.destinations import refuse_existing
from feedline.store.claim import if_exists_from

app = typer.Typer(help="Generate, pack and draw orders of boxes.", no_args_is_help=True)

Rule = Annotated[
    str,
    typer.Option(
        "--sequence",
        help=f"The rule for the sequence of items: {', '.join(RULES)}.",
        callback=lambda given: one_of("--sequence", given.lower().replace("-", "_"), RULES),
    ),
]


@app.command()
def generate(
    dest: Annotated[str, typer.Argument(help="The store's folder or URL; with --to, a file or -.")],
    items: Annotated[str, typer.Option(help="Boxes in an order: 8, or a range such as 6-10.")],
    count: Annotated[int, typer.Option(help="The number of orders.")],
    seed: Seed = None,
    sequence: Rule = "surface",
    to: To = None,
    overwrite: Overwrite = False,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
    json: JsonFlag = False,
) -> None:
    """Write random orders with their baselines."""
    if_exists, to = if_exists_from(overwrite, False), output_kind(dest, to)
    check_free(dest, to, if_exists)
    seed = seed_for(seed, dest, count)
    data = packing.generate(count, count_range("--items", items), seed=seed, threads=threads)
    if sequence != "surface":
        data = packing.label(data, sequence=sequence, threads=threads)
    deliver(rows_of(data), dest, to, if_exists, json)


@app.command()
@reads
def solve(
    sources: Sources,
    reading: ReadingFlags,
    sequence: Rule = "surface",
    out: Annotated[
        str | None, typer.Option(help="Write the orders there with new baselines, and print none.")
    ] = None,
    to: To = None,
    overwrite: Overwrite = False,
    json: Annotated[bool, typer.Option("--json", help="A line an order, with positions.")] = False,
) -> None:
    """Print each order's area, bin and sequence."""
    if out is not None:
        if_exists, to = if_exists_from(overwrite, False), output_kind(out, to)
        check_free(out, to, if_exists)
        data = packing.label(_orders(reading, sources), sequence=sequence, threads=reading.threads)
        deliver(rows_of(data), out, to, if_exists, json)
        return
    data = _orders(reading, sources)
    with closing(packings(data, sequence, reading.threads)) as results:
        for name, packed in zip(_names(data), results, strict=True):
            if json:
                parts = {key: np.asarray(part).tolist() for key, part in packed._asdict().items()}
                print_json({"order": name, **parts})
            else:
                sides = " x ".join(f"{side:g}" for side in packed.bin)
                numbers = " ".join(map(str, packed.sequence))
                print(f"{_title(name)}: area {packed.area:.7g}, bin {sides}, sequence {numbers}")


@app.command()
@reads
def plot(
    sources: Sources,
    picture: Annotated[str, typer.Argument(help="The .png, .svg, .pdf or .jpg to write.")],
    reading: ReadingFlags,
    row: Annotated[int, typer.Option(help="The order to draw, counted from 0.")] = 0,
    sequence: Rule = "surface",
    overwrite: Overwrite = False,
) -> None:
    """Draw one order's packing in three dimensions."""
    if not overwrite:
        refuse_existing(picture)
    data = _orders(reading, sources)
    if not len(data):
        raise ValueError("there is no order to draw")
    chosen = data.take([whole_number("--row", row, most=len(data) - 1)])
    (packed,), (name,) = packings(chosen, sequence, 1, first_row=row), _names(chosen, row)
    save_figure(draw(packed, _title(name)), picture)


def _orders(reading: ReadingFlags, sources: list[str]) -> Dataset:
    """Read the orders. Text is not left to recognition, which would take it for ratings."""
    opened = reading.open(sources, "orders")
    if isinstance(opened, Scan) and "format" not in reading.flags:
        with suppress(FormatError):
            if (name := recognise(opened.files, "latin-1")) in ("npz", "parquet", "arrow"):
                opened = opened.with_format(reading.format(given_format(name)))
    return load(opened)


def _names(data: Dataset, first_row: int = 0) -> Iterable[object]:
    if "order" in data:
        return np.asarray(data["order"]).tolist()
    return range(first_row, first_row + len(data))


def _title(name: object) -> str:
    return printable(f"order {name}")
