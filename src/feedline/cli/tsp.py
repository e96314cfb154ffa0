import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from feedline.cli.cluster import RayAddress
from feedline.cli.output import JsonFlag, complain, print_json, print_table
from feedline.cli.ranges import count_range
from feedline.cli.routing import (
    Count,
    Destination,
    Distribution,
    Picture,
    Row,
    Split,
    Threads,
    audit_fields,
    audit_lines,
    print_generated,
    row_to_draw,
    saver_of_fixed,
    solving_on,
    write_generated,
)
from feedline.cli.seeds import Seed, seed_for
from feedline.cli.source import Overwrite, ReadingFlags, Sources, reads
from feedline.dataset import Dataset, table_of
from feedline.frameworks.figures import save_figure
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan
from feedline.routing import files
from feedline.routing.drawing import InstanceSettings
from feedline.routing.generation import GeneratedRows
from feedline.tsp import auditing, picture
from feedline.tsp.reading import as_instances, format_of, lenient
from feedline.tsp.solver import TIME_LIMIT, Budget, TourSolver, solve_rows

app = typer.Typer(help="Shortest tours, with proof.", no_args_is_help=True)

TimeLimit = Annotated[float, typer.Option(help="Seconds for each instance.")]
OptionalTimeLimit = Annotated[
    float | None, typer.Option(help="Seconds for each instance: 60, or with --effort no limit.")
]
Effort = Annotated[
    float | None,
    typer.Option(help="Search without proof, the same on every machine. 1 is about LKH's quality."),
]
To = Annotated[
    str | None,
    typer.Option(help="store, pointer or npz. By default .txt is pointer, .npz npz, else a store."),
]


@app.command()
def generate(
    out: Destination,
    cities: Annotated[str, typer.Option(help="A number, or a range such as 5-20.")],
    count: Count,
    seed: Seed = None,
    split: Split = "train",
    distribution: Distribution = "uniform",
    to: To = None,
    threads: Threads = None,
    time_limit: OptionalTimeLimit = None,
    effort: Effort = None,
    overwrite: Overwrite = False,
    ray: RayAddress = None,
    json: JsonFlag = False,
) -> None:
    """Write random instances with their shortest tours. After a kill, run it again to go on."""
    drawn = InstanceSettings.checked(
        count, count_range("--cities", cities), seed_for(seed, out, count), split, distribution
    )
    budget = Budget.checked(time_limit, effort)
    tours = GeneratedRows(drawn, TourSolver(budget), solving_on(threads, ray))
    unproved = write_generated(tours, out, files.kind_of(out, to), overwrite, ray)
    if unproved and effort is None:
        complain("warning", f"{unproved:,} tours were not proved shortest {budget.limits}")
    verdict = f"{unproved:,} unproved" if unproved else "all proved"
    verdict = verdict if effort is None else f"searched with effort {effort:g}"
    print_generated(tours, count, out, {"unproved": unproved} if json else verdict)


@app.command()
@reads
def solve(
    sources: Sources,
    reading: ReadingFlags,
    time_limit: OptionalTimeLimit = None,
    effort: Effort = None,
    json: JsonFlag = False,
) -> None:
    """Print each instance's shortest tour, its length, and whether that is proved."""
    budget = Budget.checked(time_limit, effort)
    solved = solve_rows(table_of(_read(reading, sources)), reading.threads, budget)
    tours = solved.pop("tour")
    for row, (length, lower_bound, proved) in enumerate(zip(*solved.values(), strict=True)):
        tour = tours.row(row).tolist()
        if json:
            print_json({"tour": tour} | {name: solved[name][row].item() for name in solved})
        else:
            verdict = "proved" if proved else f"unproved, at least {lower_bound:.15g}"
            print(" ".join(map(str, tour)), f"{length:.15g}", verdict, sep="\t")


@app.command()
@reads
def audit(
    sources: Sources,
    reading: ReadingFlags,
    fix: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write the rows with shortest tours here.")
    ] = None,
    to: To = None,
    time_limit: TimeLimit = TIME_LIMIT,
    overwrite: Overwrite = False,
    json: JsonFlag = False,
) -> None:
    """Count invalid tours, and measure how much too long the others are."""
    data = _read(reading, sources)
    save = saver_of_fixed(data, fix, to, "pointer", overwrite)
    # A file's digits may stand for float32 points, as those that generate writes do.
    found = auditing.audit_within(auditing.FLOAT32_TOLERANCE, data, reading.threads, time_limit)
    save(found.relabelled)
    with redirect_stdout(sys.stderr if fix == "-" else sys.stdout):
        _report(found, json)


@app.command()
@reads
def plot(
    sources: Sources,
    out: Picture,
    reading: ReadingFlags,
    row: Row = 0,
    time_limit: TimeLimit = TIME_LIMIT,
) -> None:
    """Draw an instance's label and its shortest tour side by side."""
    instance, title = row_to_draw(_read(reading, sources), row, sources[0])
    save_figure(picture.draw(instance, title, time_limit), out)


def _read(reading: ReadingFlags, sources: list[str]) -> Dataset:
    opened = reading.open(sources, "tsplib" if "tour_file" in reading.flags else "pointer")
    if not isinstance(opened, Scan):
        return load(opened)
    format = opened.format
    if "format" not in reading.flags:
        format = reading.format(format_of(opened.files, opened.options.encoding))
    return as_instances(load(opened.with_format(lenient(format, reading.flags.get("dtype")))))


def _report(found: auditing.Audit, json: bool) -> None:
    rows, optimal, unproved = len(found.gaps), int(found.optimal.sum()), int((~found.proved).sum())
    if json:
        counts = {"optimal": optimal, "unproved": unproved, "optimal_share": found.optimal_share}
        print_json(audit_fields(found, counts))
        return
    share = f" ({optimal * 1000 // rows / 10}%)" if rows else ""
    lines = audit_lines(found, ("optimal", f"{optimal:,}{share}"))
    if unproved:
        lines.append(("unproved", f"{unproved:,}, whose gaps may be larger"))
    print_table(lines)
