import sys
from contextlib import redirect_stdout
from typing import Annotated

import numpy as np
import typer

from feedline.cli import routing
from feedline.cli.cluster import RayAddress
from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.cli.ranges import count_range
from feedline.cli.seeds import Seed, seed_for
from feedline.cli.source import Overwrite, ReadingFlags, Sources, reads
from feedline.dataset import Dataset
from feedline.formats.routes import keeping_invalid_routes
from feedline.frameworks.figures import save_figure
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan
from feedline.routing import files
from feedline.routing.generation import GeneratedRows
from feedline.vrp import auditing, datasets, picture
from feedline.vrp.solver import RouteSolver

app = typer.Typer(help="Routes for vehicles with a capacity.", no_args_is_help=True)

Effort = Annotated[float, typer.Option(help="PyVRP's iterations for each instance, in 5,000s.")]
To = Annotated[
    str | None,
    typer.Option(help="store, routes or npz. By default .txt is routes, .npz npz, else a store."),
]


@app.command()
def generate(
    out: routing.Destination,
    customers: Annotated[str, typer.Option(help="A number, or a range such as 10-50.")],
    count: routing.Count,
    seed: Seed = None,
    capacity: Annotated[
        int | None, typer.Option(help="Needed unless there are 10, 20, 50 or 100 customers.")
    ] = None,
    split: routing.Split = "train",
    distribution: routing.Distribution = "uniform",
    to: To = None,
    threads: routing.Threads = None,
    effort: Effort = 1,
    overwrite: Overwrite = False,
    ray: RayAddress = None,
    json: JsonFlag = False,
) -> None:
    """Write random instances with short routes. After a kill, run it again to go on."""
    sizes = count_range("--customers", customers)
    seed = seed_for(seed, out, count)
    drawn = datasets.settings(count, sizes, seed, split, distribution, capacity)
    rows = GeneratedRows(drawn, RouteSolver.checked(effort), routing.solving_on(threads, ray))
    routing.write_generated(rows, out, files.kind_of(out, to, "routes"), overwrite, ray)
    routing.print_generated(rows, count, out, {} if json else f"searched with effort {effort:g}")


@app.command()
@reads
def solve(
    sources: Sources, reading: ReadingFlags, effort: Effort = 1, json: JsonFlag = False
) -> None:
    """Print each instance's best known routes, with 0 between them, and their length."""
    solved = datasets.label(_read(reading, sources), effort=effort, threads=reading.threads)
    labels = solved["routes"]
    for row, length in enumerate(solved["length"].tolist()):
        routes = labels.row(row).tolist()
        if json:
            print_json({"routes": routes, "length": length})
        else:
            print(" ".join(map(str, routes)), f"{length:.15g}", sep="\t")


@app.command()
@reads
def audit(
    sources: Sources,
    reading: ReadingFlags,
    fix: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write the rows with the best routes here.")
    ] = None,
    to: To = None,
    effort: Effort = 1,
    overwrite: Overwrite = False,
    json: JsonFlag = False,
) -> None:
    """Count infeasible labels, and measure how much a search shortens the others."""
    data = _read(reading, sources)
    save = routing.saver_of_fixed(data, fix, to, "routes", overwrite)
    found = auditing.audit(data, effort=effort, threads=reading.threads)
    save(found.relabelled)
    improved = int(np.count_nonzero(found.gaps > 0))
    with redirect_stdout(sys.stderr if fix == "-" else sys.stdout):
        if json:
            print_json(routing.audit_fields(found, {"improved": improved}))
        else:
            print_table(routing.audit_lines(found, ("improved", f"{improved:,}")))


@app.command()
@reads
def plot(
    sources: Sources,
    out: routing.Picture,
    reading: ReadingFlags,
    row: routing.Row = 0,
    effort: Effort = 1,
) -> None:
    """Draw an instance's label and its best known routes side by side."""
    instance, title = routing.row_to_draw(_read(reading, sources), row, sources[0])
    save_figure(picture.draw(instance, title, effort), out)


def _read(reading: ReadingFlags, sources: list[str]) -> Dataset:
    opened = reading.open(sources)
    if isinstance(opened, Scan):
        opened = opened.with_format(keeping_invalid_routes(opened.format))
    return load(opened)
