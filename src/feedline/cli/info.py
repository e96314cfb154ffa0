import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, complain, print_json, print_table, printed
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.frameworks.figures import new_figure, picture_format, save_figure
from feedline.ingest.scanning import Scan
from feedline.runtime.errors import WrongArgument
from feedline.store.source import RowSource
from feedline.survey import drawing, report
from feedline.survey.comparing import compare
from feedline.survey.source import summarise


@reads
def info(
    sources: Sources,
    reading: ReadingFlags,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="OTHER...", help="Add what differs in this source, as in a test set."),
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw it too: .png, .svg or .pdf.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Show the rows, and each column's type, range, most frequent values and histogram."""
    if "-" in sources and "-" in (against or ()):
        raise WrongArgument("standard input can be only one of the two sources")
    # A wrong name, or a lack of Matplotlib, shows before the pass.
    figure = new_figure(1, 1) if plot is not None and picture_format(plot) else None
    source = reading.open(sources)
    decided, described = _csv_decisions(source)
    comparison = compare(source, reading.open(against)) if against else None
    survey = comparison.data if comparison else summarise(source)
    for own in [survey, comparison.other] if comparison else [survey]:
        if own.bad_lines:
            complain("warning", f"skipped {own.bad_lines:,}; first {own.first_bad_lines[0]}")
    format = "store" if source.table else source.format.name
    with redirect_stdout(sys.stderr if plot == "-" else sys.stdout):
        if json:
            print_json({"format": format, **decided, **report.as_json(survey, comparison)})
        else:
            print_table([("format", format), *described, ("rows", f"{survey.rows:,}")])
            bars = report.BARS if printed(report.BARS) == report.BARS else report.ASCII_BARS
            for table in report.as_tables(survey, comparison, bars):
                print()
                print_table(table)
    if figure and plot:
        drawing.draw(figure, survey, comparison)
        save_figure(figure, plot)


def _csv_decisions(source: RowSource) -> tuple[dict[str, object], list[tuple[str, str]]]:
    """What a CSV's first lines were taken for: as JSON, and as the rows of a table."""
    from feedline.formats.csv.files import first_layout
    from feedline.formats.csv.format import Csv
    from feedline.formats.text.first_lines import shown

    if not (isinstance(source, Scan) and isinstance(source.format, Csv)):
        return {}, []
    if not (found := first_layout(source.files, source.format._stated, source.options.encoding)):
        return {}, []
    header = found.line if found.has_header else None
    passed_over = [{"line": line, "text": text} for line, text in found.passed_over]
    titles = [f"line {line}: {shown(text)}" for line, text in found.passed_over]
    return {"separator": found.delimiter, "header_line": header, "passed_over": passed_over}, [
        ("separator", shown(found.delimiter)),
        ("header", f"line {header}" if header else "none"),
        *(("passed over", title) for title in titles or ["no line"]),
    ]
