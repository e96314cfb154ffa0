"""The flags and reports that the commands for tours and for vehicles share."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Annotated

import numpy as np
import typer

from feedline.cli.cluster import connected
from feedline.cli.output import print_json
from feedline.dataset import Dataset
from feedline.ingest.converting import check_free
from feedline.routing import files
from feedline.routing.audits import LabelGaps
from feedline.routing.generation import GeneratedRows
from feedline.routing.labelling import OrderedMap, on_threads
from feedline.runtime.errors import WrongArgument, printable
from feedline.runtime.urls import without_secrets
from feedline.store.claim import if_exists_from

Destination = Annotated[str, typer.Argument(help="A store's folder, or a file.")]
Count = Annotated[int, typer.Option(help="How many instances.")]
Split = Annotated[str, typer.Option(help="train or test, which share no instances.")]
Distribution = Annotated[str, typer.Option(help="uniform, clustered or gaussian.")]
Threads = Annotated[int | None, typer.Option(help="By default, all cores.")]
Picture = Annotated[str, typer.Argument(help="The picture: .png, .svg or .pdf.")]
Row = Annotated[int, typer.Option(min=0, help="The instance, counted from 0.")]
ROWS_LISTED = 10


def solving_on(threads: int | None, ray: str | None) -> OrderedMap[range]:
    if ray is None:
        return on_threads(threads)
    from feedline.ray.tours import on_workers

    if threads is not None:
        raise WrongArgument("--ray solves on all cores of the cluster. Leave --threads out.")
    return on_workers


def write_generated(
    rows: GeneratedRows, out: str, kind: str, overwrite: bool, ray: str | None
) -> int:
    """Write the rows that `out` lacks, and count all that are unproved."""
    with connected(ray):
        return files.generate_into(rows, out, kind, if_exists_from(overwrite, False))


def print_generated(rows: GeneratedRows, count: int, out: str, end: str | dict[str, int]) -> None:
    """Say what was written: in a line that ends with `end`, or in JSON with those fields too."""
    if out == "-":
        return
    solved, shown = rows.solved, without_secrets(out)
    if isinstance(end, dict):
        print_json({"dest": shown, "rows": count, "solved_now": solved} | end)
    else:
        earlier = f", {count - solved:,} of them there already" if solved < count else ""
        print(f"{printable(shown)}: {count:,} instances{earlier}, {end}")


def saver_of_fixed(
    data: Dataset, fix: str | None, to: str | None, text: str, overwrite: bool
) -> Callable[[Dataset], None]:
    """Check that --fix can take `data`, before any solving. Gives the function that saves it."""
    if fix is None:
        return lambda fixed: None
    kind = files.kind_of(fix, to, text)
    check_free(fix, kind, if_exists_from(overwrite, False))
    files.check_fits(data, kind)
    return partial(files.save, dest=fix, kind=kind)


def row_to_draw(data: Dataset, row: int, source: str) -> tuple[Dataset, str]:
    """The row that --row names, and a title for its picture."""
    if row >= len(data):
        raise WrongArgument(f"there is no row {row} among {len(data)}; --row counts from 0")
    name = printable(PurePath(without_secrets(source)).name[-50:])
    return data[row : row + 1], name + (f", row {row}" if len(data) > 1 else "")


def audit_fields(found: LabelGaps, own: dict[str, float]) -> dict[str, object]:
    """An audit for JSON, with the fields that only its kind has."""
    return {
        "rows": len(found.gaps),
        "invalid": len(found.invalid),
        **own,
        "mean_gap": found.mean_gap,
        "worst_gap": found.worst_gap,
        "worst_row": _worst_row(found),
        "invalid_rows": found.invalid.tolist(),
    }


def audit_lines(found: LabelGaps, own: tuple[str, str]) -> list[tuple[str, str]]:
    """An audit for a table, with the line that only its kind has."""
    rows, invalid, worst = len(found.gaps), found.invalid, _worst_row(found)
    listed = ", ".join([*map(str, invalid[:ROWS_LISTED]), *["..."] * (len(invalid) > ROWS_LISTED)])
    lines = [
        ("instances", f"{rows:,}"),
        ("invalid", f"{len(invalid):,}" + (f" (rows from 0: {listed})" if listed else "")),
        own,
    ]
    if rows > len(invalid):
        where = "" if worst is None else f" (row {worst})"
        lines.append(("mean gap", f"{100 * found.mean_gap:.3g}%"))
        lines.append(("worst gap", f"{100 * found.worst_gap:.3g}%{where}"))
    return lines


def _worst_row(found: LabelGaps) -> int | None:
    return int(np.nanargmax(found.gaps)) if found.worst_gap > 0 else None
