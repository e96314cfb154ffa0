from __future__ import annotations

from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.cli.source import Reading, Sources, reads
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan


@reads
def bench(
    sources: Sources,
    reading: Reading,
    batch_size: Annotated[int, typer.Option(min=1, help="Rows a batch.")] = 256,
    seconds: Annotated[float, typer.Option(min=0, help="How long to draw batches.")] = 1.0,
    json: JsonFlag = False,
) -> None:
    """Measure how fast a source is read into memory, and how fast it gives shuffled batches."""
    from feedline.cli.speed import measure

    source = reading.open(sources)
    is_scan = isinstance(source, Scan)
    size = sum(file.size or 0 for file in source.files) if isinstance(source, Scan) else 0
    speed = measure(
        lambda: load(source) if isinstance(source, Scan) else reading.read(sources),
        batch_size,
        seconds,
    )
    megabytes = size / 1e6 / speed.read_seconds if size else None
    if json:
        print_json(speed._asdict() | {"read_mb_per_second": megabytes, "batch_size": batch_size})
        return
    read = f"{speed.read_seconds:.3g} s" + (f", {megabytes:,.0f} MB/s" if megabytes else "")
    rows = [("rows", f"{speed.rows:,}"), ("read" if is_scan else "open", read)]
    if speed.batch_rows_per_second is not None:
        rate = f"{speed.batch_rows_per_second:,.0f} rows/s"
        rows.append((f"shuffled batches of {batch_size:,}", rate))
    print_table(rows)
