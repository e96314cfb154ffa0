import time
from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.columns.chunks import chunk_rows
from feedline.dataset import Dataset
from feedline.ingest.reading import load
from feedline.ingest.scanning import Scan
from feedline.loader.loader import Loader


@reads
def bench(
    sources: Sources,
    reading: ReadingFlags,
    batch_size: Annotated[int, typer.Option(min=1, help="Rows a batch.")] = 256,
    seconds: Annotated[float, typer.Option(min=0, help="How long to draw batches.")] = 1.0,
    json: JsonFlag = False,
) -> None:
    """Measure how fast a source is read into memory, and how fast it gives shuffled batches."""
    start = time.perf_counter()
    source = reading.open(sources)
    size = 0
    if isinstance(source, Scan):  # recognising the format is no part of the reading
        size, start = sum(file.size or 0 for file in source.files), time.perf_counter()
    data = load(source)
    read_seconds = time.perf_counter() - start
    megabytes = size / 1e6 / read_seconds if size else None
    rate = _batched_rows_per_second(data, batch_size, seconds)
    if json:
        timed = {"rows": len(data), "read_seconds": read_seconds, "batch_rows_per_second": rate}
        print_json(timed | {"read_mb_per_second": megabytes, "batch_size": batch_size})
        return
    read = f"{read_seconds:.3g} s" + (f", {megabytes:,.0f} MB/s" if megabytes else "")
    rows = [("rows", f"{len(data):,}"), ("open" if source.table else "read", read)]
    if rate is not None:
        rows.append((f"shuffled batches of {batch_size:,}", f"{rate:,.0f} rows/s"))
    print_table(rows)


def _batched_rows_per_second(data: Dataset, batch_size: int, seconds: float) -> float | None:
    """In shuffled batches of all columns but text, drawn for about `seconds`."""
    names = [name for name, kind in data.schema.items() if not kind.text]
    if not (names and len(data)):
        return None
    rows = 0
    with Loader(data.select(names), batch_size, shuffle=True) as loader:
        start = time.perf_counter()
        for batch in loader.repeat():
            rows += chunk_rows(batch)
            if time.perf_counter() - start >= seconds:
                break
        return rows / (time.perf_counter() - start)
