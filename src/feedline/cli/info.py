import dataclasses

from feedline.cli.output import JsonFlag, complain, print_json, print_table
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.ingest.survey import summarise
from feedline.store.manifest import schema_to_json


@reads
def info(sources: Sources, reading: ReadingFlags, json: JsonFlag = False) -> None:
    """Show the format, the number of rows, and each column's type and range."""
    source = reading.open(sources)
    summary = summarise(source)
    format = "store" if source.table else source.format.name
    if summary.bad_lines:
        complain("warning", f"skipped {summary.bad_lines:,}; first {summary.first_bad_lines[0]}")
    if json:
        columns = {
            column.pop("name"): column | dataclasses.asdict(summary.columns[name])
            for name, column in zip(summary.schema, schema_to_json(summary.schema), strict=True)
        }
        print_json({"format": format, "rows": summary.rows, "columns": columns})
        return
    print_table([("format", format), ("rows", f"{summary.rows:,}")])
    print()
    rows = [("column", "type", "entries", "missing", "least", "most", "longest row")]
    for name, kind in summary.schema.items():
        entries, missing, *others = dataclasses.astuple(summary.columns[name])
        least, most, longest = ("" if value is None else str(value) for value in others)
        rows.append((name, repr(kind), f"{entries:,}", f"{missing:,}", least, most, longest))
    print_table(rows)
