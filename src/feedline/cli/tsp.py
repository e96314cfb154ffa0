import sys
from contextlib import redirect_stdout
from pathlib import PurePath
from typing import Annotated

import numpy as np
import typer

from feedline.cli.cluster import RayAddress, connected
from feedline.cli.output import JsonFlag, complain, print_json, print_table
from feedline.cli.ranges import count_range
from feedline.cli.source import Overwrite, ReadingFlags, Sources, reads
from feedline.dataset import Dataset, table_of
from feedline.frameworks.figures import save_figure
from feedline.ingest.converting import check_free
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan
from feedline.routing import files
from feedline.routing.drawing import InstanceSettings
from feedline.routing.generation import GeneratedRows
from feedline.routing.labelling import OrderedMap, on_threads
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.urls import without_secrets
from feedline.store.claim import if_exists_from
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
ROWS_LISTED = 10


@app.command()
def generate(
    out: Annotated[str, typer.Argument(help="A store's folder, or a file.")],
    cities: Annotated[str, typer.Option(help="A number, or a range such as 5-20.")],
    count: Annotated[int, typer.Option(help="How many instances.")],
    seed: Annotated[int, typer.Option(help="With --cities, it fixes every instance.")] = 0,
    split: Annotated[str, typer.Option(help="train or test, which share no instances.")] = "train",
    distribution: Annotated[str, typer.Option(help="uniform, clustered or gaussian.")] = "uniform",
    to: To = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
    time_limit: OptionalTimeLimit = None,
    effort: Effort = None,
    overwrite: Overwrite = False,
    ray: RayAddress = None,
    json: JsonFlag = False,
) -> None:
    """Write random instances with their shortest tours. After a kill, run it again to go on."""
    drawn = InstanceSettings.checked(
        count, count_range("--cities", cities), seed, split, distribution
    )
    budget = Budget.checked(time_limit, effort)
    kind = files.kind_of(out, to)
    ordered_map: OrderedMap[range] = on_threads(threads)
    if ray is not None:
        from feedline.ray.tours import on_workers

        ordered_map = on_workers
        if threads is not None:
            raise WrongArgument("--ray solves on all cores of the cluster. Leave --threads out.")
    tours = GeneratedRows(drawn, TourSolver(budget), ordered_map)
    with connected(ray):
        unproved = files.generate_into(tours, out, kind, if_exists_from(overwrite, False))
    solved, shown = tours.solved, without_secrets(out)
    if unproved and effort is None:
        complain("warning", f"{unproved:,} tours were not proved shortest in {budget.seconds:g} s")
    if json and out != "-":
        print_json({"dest": shown, "rows": count, "solved_now": solved, "unproved": unproved})
    elif out != "-":
        earlier = f", {count - solved:,} of them there already" if solved < count else ""
        verdict = f"{unproved:,} unproved" if unproved else "all proved"
        verdict = verdict if effort is None else f"searched with effort {effort:g}"
        print(f"{printable(shown)}: {count:,} instances{earlier}, {verdict}")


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
    if fix is not None:
        check_free(fix, files.kind_of(fix, to), if_exists_from(overwrite, False))
    found = auditing.audit(_read(reading, sources), threads=reading.threads, time_limit=time_limit)
    if fix is not None:
        files.save(found.relabelled, fix, files.kind_of(fix, to))
    with redirect_stdout(sys.stderr if fix == "-" else sys.stdout):
        _report(found, json)


@app.command()
@reads
def plot(
    sources: Sources,
    out: Annotated[str, typer.Argument(help="The picture: .png, .svg or .pdf.")],
    reading: ReadingFlags,
    row: Annotated[int, typer.Option(min=0, help="The instance, counted from 0.")] = 0,
    time_limit: TimeLimit = TIME_LIMIT,
) -> None:
    """Draw an instance's label and its shortest tour side by side."""
    data = _read(reading, sources)
    if row >= len(data):
        raise WrongArgument(f"there is no row {row} among {len(data)}; --row counts from 0")
    name = printable(PurePath(sources[0]).name[-50:]) + (f", row {row}" if len(data) > 1 else "")
    save_figure(picture.draw(data[row : row + 1], name, time_limit), out)


def _read(reading: ReadingFlags, sources: list[str]) -> Dataset:
    opened = reading.open(sources, "tsplib" if "tour_file" in reading.flags else "pointer")
    if not isinstance(opened, Scan):
        return load(opened)
    format = opened.format
    if "format" not in reading.flags:
        format = reading.format(format_of(opened.files, opened.options.encoding))
    return as_instances(load(opened.with_format(lenient(format, reading.flags.get("dtype")))))


def _report(found: auditing.Audit, json: bool) -> None:
    rows, invalid = len(found.gaps), found.invalid
    optimal, unproved = int(found.optimal.sum()), int((~found.proved).sum())
    worst = int(np.nanargmax(found.gaps)) if found.worst_gap > 0 else None
    if json:
        counts = {"rows": rows, "invalid": len(invalid), "optimal": optimal, "unproved": unproved}
        gaps = {name: getattr(found, name) for name in ("optimal_share", "mean_gap", "worst_gap")}
        print_json(counts | gaps | {"worst_row": worst, "invalid_rows": invalid.tolist()})
        return
    listed = ", ".join([*map(str, invalid[:ROWS_LISTED]), *["..."] * (len(invalid) > ROWS_LISTED)])
    lines = [
        ("instances", f"{rows:,}"),
        ("invalid", f"{len(invalid):,}" + (f" (rows from 0: {listed})" if listed else "")),
        ("optimal", f"{optimal:,}" + (f" ({optimal * 1000 // rows / 10}%)" if rows else "")),
    ]
    if rows > len(invalid):
        where = "" if worst is None else f" (row {worst})"
        lines.append(("mean gap", f"{100 * found.mean_gap:.3g}%"))
        lines.append(("worst gap", f"{100 * found.worst_gap:.3g}%{where}"))
    if unproved:
        lines.append(("unproved", f"{unproved:,}, whose gaps may be larger"))
    print_table(lines)
