import sys
from collections import deque
from contextlib import closing

import typer

from feedline.cli.output import JsonFlag, complain, print_json
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.ingest.reading import store_locations
from feedline.ingest.scanning import Scan
from feedline.runtime.threads import thread_count
from feedline.store.opening import open_store
from feedline.survey.source import Survey


@reads
def check(sources: Sources, reading: ReadingFlags, json: JsonFlag = False) -> None:
    """Read everything, and list a file's bad lines or find a store's changed bytes."""
    source = reading.open(sources)
    if isinstance(source, Scan):
        source = source.with_options(skip_errors=True)
    else:
        for location in store_locations(sources):
            open_store(location).verify(thread_count(reading.threads))
    with closing(Survey(source)) as summary:
        deque(summary.chunks(), maxlen=0)
    listed = summary.first_bad_lines
    if json:
        errors = [{"path": bad.path, "line": bad.line, "reason": bad.reason} for bad in listed]
        print_json({"rows": summary.rows, "bad_lines": summary.bad_lines, "errors": errors})
    elif not listed:
        print(f"ok: {summary.rows:,} rows")
    else:
        for bad in listed:
            complain("error", bad)
        if summary.bad_lines > len(listed):
            print(f"and {summary.bad_lines - len(listed):,} more bad lines", file=sys.stderr)
    raise typer.Exit(1 if listed else 0)
