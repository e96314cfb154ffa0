"""`fl.read`: a source as a Dataset."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feedline.dataset import Dataset, concat, rows_of, stored
from feedline.formats.base import Format
from feedline.formats.remembered import Reading
from feedline.ingest.arrow_streams import ArrowStream, is_arrow_stream
from feedline.ingest.scanning import Scan, checked_columns, warn_of_skipped
from feedline.runtime.errors import WrongArgument
from feedline.runtime.urls import is_url
from feedline.sources.places import matches_of
from feedline.store.cache import cached_files, entry_path
from feedline.store.location import Location, folder_at
from feedline.store.opening import Skipped, Store, is_store, open_store
from feedline.store.source import RowSource


def read(
    source: object,
    format: str | Format | None = None,
    *,
    cache: bool | Location = False,
    threads: int | None = None,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Read files, a store or a data frame as a Dataset.

    All rows are held in memory, except those of a store, which are mapped. For data that is larger
    than memory, use `fl.convert`.

    Args:
        source: A path, glob, folder, URL, binary file object or "-", or a list of these. Or a
            store, a Dataset, or anything with `__arrow_c_stream__`, such as a data frame.
        format: A name such as "libsvm", "csv", "jsonl", "parquet", "arrow" or "npz", or options
            such as `fl.Libsvm(multilabel=True)`. By default it is recognised from the content.
        cache: True, or a folder, keeps the rows in a store that later calls map at once.
        threads: How many threads read; by default one for each core. It never changes the result.
        on_error: "skip" drops bad lines, warns once, and lists their errors in `data.skipped`.
        encoding: The encoding of text files.
        member: What to read from a zip archive: a name, a pattern or a list of these.
        columns: The columns to read, in this order; by default all. They may include the keys of
            partition folders such as `day=3`.

    Returns:
        The rows of all files, in order.

    Raises:
        FormatError: A record is malformed, or a file is not of the format.

    Examples:
        >>> import io
        >>> read(io.BytesIO(b"1 3:0.5 7:1\\n0 2:1\\n"))
        Dataset(2 rows; label: float32, ids: int64[*], values: float32[*])
    """
    rows = open_source(
        source,
        format,
        threads=threads,
        on_error=on_error,
        encoding=encoding,
        member=member,
        columns=columns,
    )
    return load(rows, cache)


def open_source(
    source: object,
    format: str | Format | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    like: Reading | None = None,
    **options: Any,
) -> RowSource:
    """The rows of a Dataset, of stores or of an Arrow stream, or a scan that has not started.

    `like` says how earlier files were read, and gives the options that this call does not.
    """
    wanted = checked_columns(columns)
    if isinstance(source, Dataset):
        parts = [source]
    elif is_arrow_stream(source):
        return ArrowStream(source, wanted)
    elif not (parts := [stored(open_store(place)) for place in store_locations(source)]):
        return Scan.of(source, format, columns=wanted, like=like, **options)
    parts = [part.select(wanted) if wanted else part for part in parts]
    return rows_of(concat(parts) if len(parts) > 1 else parts[0])


def store_locations(source: object) -> list[Location]:
    """The stores that `source` names, or nothing if it names files."""
    sources: list[object] = []
    for place in source if isinstance(source, list | tuple) else [source]:
        sources += (
            matches_of(os.fsdecode(place)) if isinstance(place, str | os.PathLike) else [place]
        )
    stores = [place for place in sources if is_store(place)]
    if 0 < len(stores) < len(sources):
        raise WrongArgument(
            f"{folder_at(stores[0])} is a store, but other sources are not. Read them apart, and "
            "join them with fl.concat."
        )
    return stores


def load(rows: RowSource, cache: bool | Location = False) -> Dataset:
    """Read the rows into a Dataset, through the cache if they come from files."""
    if cache not in (False, None, "") and not rows.table:
        store = _cached(rows, cache)
        warn_of_skipped(Skipped(store))
        return stored(store)
    table, skipped = rows.collect()
    if isinstance(rows, Scan):
        warn_of_skipped(skipped[0])
    return Dataset(table, *skipped)


def _cached(scan: RowSource, cache: bool | Location) -> Store:
    """The scan's store in the cache. The rows of a changed file replace its earlier ones."""
    if not isinstance(scan, Scan):
        raise WrongArgument(
            "an Arrow stream cannot be cached. Write it to a store with fl.convert."
        )
    if not isinstance(cache, bool | str | os.PathLike):
        raise WrongArgument(f"cache must be True, False or a folder, not {cache!r}")
    if is_url(str(cache)):
        raise WrongArgument("the cache is a local folder. Write to a URL with fl.convert.")
    if streams := [file.name for file in scan.inputs() if not file.repeatable]:
        raise WrongArgument(
            f"{streams[0]} cannot be cached: it is a stream, or has no version that would show a "
            "change. Write it to a store with fl.convert."
        )
    root = None if isinstance(cache, bool) else Path(cache).expanduser()
    origin = scan.origin()
    key = origin.reading, [(file.path, file.member) for file in origin.files + origin.side_files]
    return cached_files(entry_path(os.path.basename(scan.files[0].name), key, root), scan)
