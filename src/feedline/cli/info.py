import dataclasses

from feedline.cli.output import JsonFlag, complain, print_json, print_table
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.columns.serialization import schema_to_json
from feedline.ingest.scanning import Scan
from feedline.ingest.survey import summarise
from feedline.store.source import RowSource


@reads
def info(sources: Sources, reading: ReadingFlags, json: JsonFlag = False) -> None:
    """Show the format, the number of rows, and each column's type and range."""
    source = reading.open(sources)
    decided, described = _csv_decisions(source)
    summary = summarise(source)
    format = "store" if source.table else source.format.name
    if summary.bad_lines:
        complain("warning", f"skipped {summary.bad_lines:,}; first {summary.first_bad_lines[0]}")
    if json:
        columns = {
            column.pop("name"): column | dataclasses.asdict(summary.columns[name])
            for name, column in zip(summary.schema, schema_to_json(summary.schema), strict=True)
        }
        print_json({"format": format, **decided, "rows": summary.rows, "columns": columns})
        return
    print_table([("format", format), *described, ("rows", f"{summary.rows:,}")])
    print()
    rows = [("column", "type", "entries", "missing", "least", "most", "longest row")]
    for name, kind in summary.schema.items():
        entries, missing, *others = dataclasses.astuple(summary.columns[name])
        least, most, longest = ("" if value is None else str(value) for value in others)
        rows.append((name, repr(kind), f"{entries:,}", f"{missing:,}", least, most, longest))
    print_table(rows)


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
